"""The noises that `add-noise` can be given: white, pink, a file or a folder."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from asrkit.arrays import Array, content_key
from asrkit.corpus.audio import audio_files, read_audio, resample
from asrkit.errors import AsrkitError
from asrkit.frontend.mixing import NoiseSource, excerpt, pink_noise, white_noise
from asrkit.parallel import Cached, is_remote
from asrkit.text import as_id

_GENERATED = ("white", "pink")
_KEYED_BYTES = 1 << 16
_CACHED_RECORDINGS = 32  # for each noise


def noise_sources(specs: Sequence[str], rate: int) -> dict[str, NoiseSource]:
    """Each noise at `rate` Hz, by the name that its conditions will have."""
    generated: dict[str, NoiseSource] = {
        "white": white_noise,
        "pink": partial(pink_noise, rate=rate),
    }
    sources: dict[str, NoiseSource] = {}
    for spec in dict.fromkeys(specs):
        if (name := _name(spec)) in sources:
            raise AsrkitError(f"two noises are called {name}. Rename {spec}, or link to it.")
        sources[name] = generated.get(spec) or _recorded(Path(spec), rate)
    return sources


def noise_files(specs: Sequence[str]) -> dict[str, list[int]]:
    """The content keys of each recorded noise's files. A file goes by its size and both ends."""

    def key(file: Path) -> int:
        with file.open("rb") as raw:
            head = raw.read(_KEYED_BYTES)
            tail = raw.seek(max(0, file.stat().st_size - _KEYED_BYTES))
            return content_key(np.frombuffer(b"%d%b%b" % (tail, head, raw.read()), "u1"))

    return {_name(x): list(map(key, _files(Path(x)))) for x in specs if x not in _GENERATED}


def _name(spec: str) -> str:
    path = Path(spec).absolute()
    return as_id(spec if spec in _GENERATED else path.name if path.is_dir() else path.stem)


def _files(path: Path) -> list[Path]:
    return [*audio_files(path)] if path.is_dir() else [path]


def _recorded(path: Path, rate: int) -> NoiseSource:
    """Excerpts of a file, or of a folder's files picked at random."""
    if not path.exists():
        raise AsrkitError(f"the noise {path} does not exist. Give white, pink, a file or a folder.")
    if not (files := _files(path.absolute() if is_remote() else path)):
        raise AsrkitError(f"the noise folder {path} has no audio files. Check the path.")

    def read(file: Path) -> Array:
        audio, own_rate, _ = read_audio(file)
        if audio.min() == audio.max():
            raise AsrkitError(f"the noise {file} is silent, so it can give no SNR. Remove it.")
        return resample(audio, own_rate, rate)

    load = Cached(read, _CACHED_RECORDINGS)

    def draw(rng: np.random.Generator, samples: int) -> Array:
        return excerpt(load(files[rng.integers(len(files))]), rng, samples)

    return draw
