"""The noises that `add-noise` can be given: white, pink, a file or a folder."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from asrkit.arrays import Array, content_key
from asrkit.corpus.audio import audio_files, resample
from asrkit.corpus.channels import loudest
from asrkit.corpus.decoding import decode, decode_at_most
from asrkit.errors import AsrkitError
from asrkit.frontend.mixing import NoiseSource, excerpt, pink_noise, white_noise
from asrkit.parallel import Cached
from asrkit.text import as_id

_GENERATED = ("white", "pink")
_KEYED_BYTES = 1 << 16
_KEYED_SECONDS = 2.0
_CACHED_RECORDINGS = 32  # for each noise


def noise_sources(specs: Sequence[str], rate: int) -> dict[str, NoiseSource]:
    """Each noise at `rate` Hz, by the name that its conditions will have."""
    generated: dict[str, NoiseSource] = {
        "white": white_noise,
        "pink": partial(pink_noise, rate=rate),
    }
    sources: dict[str, NoiseSource] = {}
    for spec in dict.fromkeys(specs):
        if (name := condition_of(spec)) in sources:
            raise AsrkitError(f"two noises are called {name}. Rename {spec}, or link to it.")
        sources[name] = generated.get(spec) or _recorded(Path(spec), rate)
    return sources


def noise_files(specs: Sequence[str]) -> dict[str, list[int]]:
    """Two keys for each file of each recorded noise.

    The negative one is of its sound, in whatever lossless format. The positive one is of its
    bytes, which is all that files from asrkit 0.1 know it by.
    """
    return {
        condition_of(spec): [
            key(file) for file in files_at(Path(spec)) for key in (_sound_key, _byte_key)
        ]
        for spec in specs
        if spec not in _GENERATED
    }


def recordings_in(specs: Sequence[str]) -> Iterator[Path]:
    """The files of the noises or rooms that are recorded."""
    return (file for spec in specs if spec not in _GENERATED for file in files_at(Path(spec)))


def _sound_key(file: Path) -> int:
    """Of its first seconds; of all of it if those are mostly digital silence, as others' may be."""
    for end in (_KEYED_SECONDS, None):
        channels = decode_at_most(file, 0.0, end).channels
        if 2 * np.count_nonzero(channels) > channels.size:
            break
    return -content_key(channels[channels != 0])


def _byte_key(file: Path) -> int:
    with file.open("rb") as raw:
        head = raw.read(_KEYED_BYTES)
        tail = raw.seek(max(0, file.stat().st_size - _KEYED_BYTES))
        return content_key(np.frombuffer(b"%d%b%b" % (tail, head, raw.read()), "u1"))


def condition_of(spec: str) -> str:
    """What conditions call a noise or a room."""
    path = Path(spec).absolute()
    return as_id(spec if spec in _GENERATED else path.name if path.is_dir() else path.stem)


def files_at(path: Path) -> list[Path]:
    """A folder's recordings, or the one file."""
    return [*audio_files(path)] if path.is_dir() else [path]


def _recorded(path: Path, rate: int) -> NoiseSource:
    """Excerpts of a file, or of a folder's files picked at random."""
    if not path.exists():
        raise AsrkitError(f"the noise {path} does not exist. Give white, pink, a file or a folder.")
    if not (files := files_at(path.absolute())):
        raise AsrkitError(f"the noise folder {path} has no audio files. Check the path.")

    def read(file: Path) -> Array:
        channels, own_rate, _ = decode(file)
        audio = loudest(channels)
        if audio.min() == audio.max():
            raise AsrkitError(f"the noise {file} is silent, so it can give no SNR. Remove it.")
        return resample(audio, own_rate, rate)

    load = Cached(read, _CACHED_RECORDINGS)

    def draw(rng: np.random.Generator, samples: int) -> Array:
        return excerpt(load(files[rng.integers(len(files))]), rng, samples)

    return draw
