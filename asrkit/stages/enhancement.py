"""The enhancing stages, each built from the settings that a `FrontEnd` records for it."""

from collections.abc import Callable
from functools import partial

from asrkit.archive.frontend import Settings
from asrkit.archive.priors import Priors
from asrkit.arrays import Array
from asrkit.frontend import masks
from asrkit.frontend.bounded import Bounded
from asrkit.frontend.learned_mask import MaskNetwork, apply_gain
from asrkit.frontend.noise import blind_snr, recursive_noise, tracked_noise
from asrkit.frontend.reconstruction import joint_bound, solve_and_clip
from asrkit.frontend.spectrum import Spectrum, log_mel, sound_level
from asrkit.frontend.vts import vts
from asrkit.utterance import Batch, Utterance, for_each, usable

# Adds a stream to the usable utterances of a batch, which all have their log-mel.
Step = Callable[[Batch], Batch]

_MASK_RULES: dict[str, Callable[..., Array]] = {
    "combined": masks.combined_mask,
    "snr": masks.snr_mask,
    "negative-energy": masks.negative_energy_mask,
}


def analyse(utterance: Utterance, spectrum: Spectrum) -> Array:
    """Add the audio's log-mel and each frame's level, and return the log-mel."""
    logmel = log_mel(utterance.streams["audio"], spectrum)
    utterance.streams |= {"logmel": logmel, "level": sound_level(logmel, spectrum)}
    return logmel


def noise_step(method: str, settings: Settings, spectrum: Spectrum) -> Step:
    """`estimate-noise`, without the blind SNR."""
    if method == "paper":
        return _together("noise", partial(recursive_noise, **settings), "logmel")
    track = partial(tracked_noise, frame_rate=spectrum.frame_rate, **settings)
    return _singly("noise", track, "logmel")


def measure_snr(utterance: Utterance, spectrum: Spectrum) -> None:
    """Add the blind SNR to an utterance that has a noise estimate."""
    levels = (sound_level(utterance.streams[name], spectrum) for name in ("logmel", "noise"))
    utterance.measures["blind_snr"] = blind_snr(*levels)


def mask_step(method: str, settings: Settings, network: MaskNetwork | None) -> Step:
    """`mask`, by a network if there is one, else by a rule."""
    if network:
        return _singly("mask", network, "logmel")
    blind = partial(masks.blind_mask, rule=_MASK_RULES[method], **settings)
    return _singly("mask", blind, "logmel", "noise")


def reconstruct_step(method: str, settings: Settings, priors: Priors | None) -> Step:
    """`reconstruct`. The priors hold what the method needs."""
    if priors is None:
        return _singly("restored", apply_gain, "logmel", "mask")
    if method in ("joint", "clip"):
        solve: Callable[..., list[Array]] = joint_bound if method == "joint" else solve_and_clip
        solve = partial(solve, prior=priors.covariance, **settings)
        return _together("restored", solve, "logmel", "mask")
    assert priors.mixture
    if method == "vts":
        return _singly("restored", partial(vts, prior=priors.mixture, **settings), "logmel")
    return _singly("restored", Bounded(priors.mixture), "logmel", "mask")


def _singly(written: str, compute: Callable[..., Array], *reads: str) -> Step:
    def step(utterance: Utterance) -> None:
        utterance.streams[written] = compute(*(utterance.streams[name] for name in reads))

    return partial(for_each, step=step)


def _together(written: str, compute: Callable[..., list[Array]], *reads: str) -> Step:
    """For methods that are vectorised across utterances."""

    def step(batch: Batch) -> Batch:
        if chosen := usable(batch):
            results = compute(*([u.streams[name] for u in chosen] for name in reads))
            for utterance, result in zip(chosen, results, strict=True):
                utterance.streams[written] = result
        return batch

    return step
