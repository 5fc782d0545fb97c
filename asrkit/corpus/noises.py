"""The noises that `add-noise` can be given: white, pink, a file or a folder."""

from collections.abc import Sequence
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from asrkit.arrays import Array
from asrkit.corpus.audio import audio_files, read_audio, resample
from asrkit.errors import AsrkitError
from asrkit.frontend.mixing import NoiseSource, excerpt, pink_noise, white_noise
from asrkit.text import as_id

_CACHED_RECORDINGS = 32  # for each noise


def noise_sources(specs: Sequence[str], rate: int) -> dict[str, NoiseSource]:
    """Each noise at `rate` Hz, by the name that its conditions will have."""
    generated: dict[str, NoiseSource] = {
        "white": white_noise,
        "pink": partial(pink_noise, rate=rate),
    }
    sources: dict[str, NoiseSource] = {}
    for spec in dict.fromkeys(specs):
        path = Path(spec).absolute()
        name = as_id(spec if spec in generated else path.name if path.is_dir() else path.stem)
        if name in sources:
            raise AsrkitError(f"two noises are called {name}. Rename {spec}, or link to it.")
        sources[name] = generated.get(spec) or _recorded(Path(spec), rate)
    return sources


def _recorded(path: Path, rate: int) -> NoiseSource:
    """Excerpts of a file, or of a folder's files picked at random."""
    if not path.exists():
        raise AsrkitError(f"the noise {path} does not exist. Give white, pink, a file or a folder.")
    files = audio_files(path) if path.is_dir() else [path]
    if not files:
        raise AsrkitError(f"the noise folder {path} has no audio files. Check the path.")

    @lru_cache(_CACHED_RECORDINGS)
    def load(file: Path) -> Array:
        audio, own_rate, _ = read_audio(file)
        if audio.min() == audio.max():
            raise AsrkitError(f"the noise {file} is silent, so it can give no SNR. Remove it.")
        return resample(audio, own_rate, rate)

    def draw(rng: np.random.Generator, samples: int) -> Array:
        return excerpt(load(files[rng.integers(len(files))]), rng, samples)

    return draw
