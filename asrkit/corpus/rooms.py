"""The rooms that `add-noise` can be given: simulated, a file or a folder of impulse responses."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from asrkit.arrays import Array
from asrkit.corpus.audio import resample
from asrkit.corpus.channels import loudest
from asrkit.corpus.decoding import decode
from asrkit.corpus.noises import condition_of, files_at, noise_files
from asrkit.errors import AsrkitError
from asrkit.frontend.rooms import RoomSource, simulated_response
from asrkit.parallel import Cached

SIMULATED = "simulated"
_CACHED_RESPONSES = 256  # for each room
_MAX_SECONDS = 30
_LEAD_SECONDS = 0.01  # kept before the first strong sample, so that resampling spoils no peak
_LEAST_DECAY_DB = 10  # from the start of a response to its last quarter


def room_sources(specs: Sequence[str], rate: int) -> dict[str, RoomSource]:
    """Each room at `rate` Hz, by the name that its conditions will have."""
    sources: dict[str, RoomSource] = {}
    for spec in dict.fromkeys(specs):
        name = SIMULATED if spec == SIMULATED else condition_of(str(Path(spec).absolute()))
        if name in sources:
            raise AsrkitError(f"two rooms are called {name}. Rename {spec}, or link to it.")
        if spec == SIMULATED:
            sources[name] = partial(simulated_response, rate=rate)
        else:
            sources[name] = _measured(Path(spec), rate)
    return sources


def room_files(specs: Sequence[str]) -> dict[str, list[int]]:
    """The content keys of each measured room's files, to tell a test room that was trained in."""
    return noise_files([str(Path(spec).absolute()) for spec in specs if spec != SIMULATED])


def _measured(path: Path, rate: int) -> RoomSource:
    """A file's response, or one of a folder's picked at random."""
    if not path.exists():
        raise AsrkitError(f"the room {path} does not exist. Give {SIMULATED}, a file or a folder.")
    if not (files := files_at(path.absolute())):
        raise AsrkitError(f"the room folder {path} has no audio files. Check the path.")
    load = Cached(partial(_read_response, rate=rate), _CACHED_RESPONSES)
    return lambda rng: load(files[rng.integers(len(files))])


def _read_response(file: Path, *, rate: int) -> Array:
    channels, own_rate, _ = decode(file)
    response = loudest(channels)
    if response.min() == response.max():
        raise AsrkitError(f"the room's response {file} is silent. Remove it.")
    response = response - np.median(response)
    size = np.abs(response)
    onset, lead = int(np.argmax(size >= size.max() / 4)), round(_LEAD_SECONDS * own_rate)
    energy = np.square(response[onset:], dtype=float)
    start, end = energy[:lead].mean(), energy[len(energy) * 3 // 4 :].mean()
    steady = len(energy) > 4 * lead and start < end * 10 ** (_LEAST_DECAY_DB / 10)
    if steady or len(response) > _MAX_SECONDS * own_rate:
        raise AsrkitError(
            f"{file} is not an impulse response: a click that dies away within {_MAX_SECONDS} s. "
            "Give a recording of a room's sound as a noise instead."
        )
    return resample(np.pad(response, lead)[onset:], own_rate, rate)
