"""Training a mask network on clean speech that is mixed with noise anew for every step."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from asrkit.arrays import Array
from asrkit.frontend.augmentation import SpeechSource, at_speed, without_outer_pauses
from asrkit.frontend.learned_mask import MaskNetwork, mask_inputs, mask_targets
from asrkit.frontend.mixing import NoiseSource, excerpt, mix, power, seeded
from asrkit.frontend.perceptron import STEP_ROWS, MakeBatch, train_perceptron
from asrkit.frontend.spectrum import Spectrum, log_mel

_USED_SHARE = 0.6  # of a mixture's frames; neighbouring frames are nearly redundant
_MAX_SECONDS = 8
_SPEEDS = (0.88, 1.12)
_CLEAN_SHARE, _TRIMMED_SHARE = 0.1, 0.2


def train_mask(
    speech: SpeechSource,
    noise: NoiseSource,
    spectrum: Spectrum,
    *,
    snrs: tuple[float, float],
    steps: int,
    hidden: tuple[int, ...],
    seed: int,
    jobs: int,
    advance: Callable[[int], None],
) -> MaskNetwork:
    """Train for `steps` of STEP_ROWS frames, at `snrs` in dB. `advance` counts them."""

    def make_batch(number: int) -> tuple[Array, Array]:
        rng, parts, frames = seeded(seed, str(number)), [], 0
        while frames < STEP_ROWS:
            parts.append(_examples(speech(rng), noise, snrs, spectrum, rng))
            frames += len(parts[-1][0])
        order = rng.permutation(frames)[:STEP_ROWS]
        inputs, targets = (np.concatenate(side)[order] for side in zip(*parts, strict=True))
        return inputs, targets

    def batches() -> Iterator[MakeBatch]:
        for number in range(steps):
            yield partial(make_batch, number)
            advance(1)

    return MaskNetwork(train_perceptron(batches(), steps, hidden=hidden, seed=seed, jobs=jobs))


def _examples(
    audio: Array,
    noise: NoiseSource,
    snrs: tuple[float, float],
    spectrum: Spectrum,
    rng: np.random.Generator,
) -> tuple[Array, Array]:
    """Inputs and targets from one recording, as another talker might say it in some noise."""
    audio = excerpt(audio, rng, min(len(audio), _MAX_SECONDS * spectrum.rate))
    audio = at_speed(audio, rng.uniform(*_SPEEDS))
    if rng.random() < _TRIMMED_SHARE:
        audio = audio[without_outer_pauses(audio, spectrum.rate)]
    noisy = clean = log_mel(audio, spectrum)
    if rng.random() > _CLEAN_SHARE and len(audio) > spectrum.width:
        added = noise(rng, len(audio))
        if power(audio) and power(added):
            noisy = log_mel(mix(audio, added, [rng.uniform(*snrs)])[0][0], spectrum)
    chosen = rng.permutation(len(clean))[: 1 + int(_USED_SHARE * len(clean))]
    bands = np.linspace(0, 4, spectrum.bands)
    microphone = np.interp(bands, range(5), rng.normal(0, 0.5, 5)).astype(np.float32)
    inputs = mask_inputs(noisy + microphone, np.arange(len(clean)), chosen)
    return inputs, mask_targets(noisy[chosen], clean[chosen])
