"""Estimate the noise spectrum and the SNR from the noisy speech alone.

If IN has only audio, its log-mel is computed with `featurize`'s defaults.

Example:
  asrkit estimate-noise noisy.h5 -o noise.h5
"""

from dataclasses import replace

from asrkit.archive.frontend import Settings
from asrkit.frontend.noise import blind_snr, pause_start, recursive_noise, tracked_noise
from asrkit.frontend.spectrum import sound_level
from asrkit.pipeline.flow import Flow
from asrkit.pipeline.run import Run
from asrkit.pipeline.settings import setting
from asrkit.pipeline.stage import Step, each
from asrkit.stages.common.functions import FileFunction
from asrkit.stages.common.spectra import SpectralTransform, spectrum_for
from asrkit.utterance import Batch, Utterance, usable

_THRESHOLD = (
    "A time-frequency cell counts as noise if its power is under this many times the noise floor."
)


class _NoiseEstimate(SpectralTransform):
    reads, writes = ("logmel",), "noise"

    def estimate(self, run: Run, upstream: Flow) -> Step:
        """The step, without the blind SNR."""
        return super().step(run, upstream)

    def step(self, run: Run, upstream: Flow) -> Step:
        estimate, spectrum = self.estimate(run, upstream), spectrum_for(upstream.stream("logmel"))

        def process(batch: Batch) -> None:
            estimate.process(batch)
            for utterance in usable(batch):
                levels = (sound_level(utterance.streams[x], spectrum) for x in ("logmel", "noise"))
                utterance.measures["blind_snr"] = blind_snr(*levels)

        return replace(estimate, process=process, measures=["blind_snr"])


class TrackNoise(_NoiseEstimate, command="estimate-noise", method="tracker"):
    """Average the cells near each band's running minimum."""

    reach: float = setting(
        1.5,
        "How far to look before and after a frame for the minimum, in seconds.",
        between=(0.1, 60),
    )
    threshold: float = setting(3.0, _THRESHOLD, between=(1, 1000))

    def estimate(self, run: Run, upstream: Flow) -> Step:
        rate = upstream.stream("logmel").rate

        def track(utterance: Utterance) -> None:
            utterance.streams["noise"] = tracked_noise(
                utterance.streams["logmel"],
                frame_rate=rate,
                reach=self.reach,
                threshold=self.threshold,
            )

        return replace(super().estimate(run, upstream), process=each(track))


class RecursiveNoise(_NoiseEstimate, command="estimate-noise", method="paper"):
    """The recursive average of Mohammadnejad et al., which starts from a leading pause."""

    first_frames: int = setting(
        10, "How many frames at the start are taken for noise.", between=(1, None)
    )
    smoothing: float = setting(
        0.95, "The weight of the previous estimate in each update.", between=(0, 1)
    )
    threshold: float = setting(2.0, _THRESHOLD, between=(1, 1000))
    find_pause: bool = setting(
        True, "If a recording has no leading pause, start from its quietest stretch."
    )

    def recorded(self) -> Settings:
        record = super().recorded()
        if self.find_pause:  # stored models, which were trained without the setting, still match
            del record["find_pause"]
        return record

    def estimate(self, run: Run, upstream: Flow) -> Step:
        outcome = "its quietest stretch" if self.find_pause else "its first frames anyway"
        remark = (
            f"it has no leading pause, so the noise estimate starts from {outcome}. "
            "--method tracker needs no pause."
        )

        def process(batch: Batch) -> None:
            if not (chosen := usable(batch)):
                return
            logmels = [utterance.streams["logmel"] for utterance in chosen]
            pauses = [pause_start(logmel, self.first_frames) for logmel in logmels]
            noises = recursive_noise(
                logmels,
                first_frames=self.first_frames,
                smoothing=self.smoothing,
                threshold=self.threshold,
                pauses=pauses if self.find_pause else None,
            )
            for utterance, noise, pause in zip(chosen, noises, pauses, strict=True):
                utterance.streams["noise"] = noise
                if pause:
                    utterance.remark(remark)

        return replace(super().estimate(run, upstream), process=process)


class _NoiseFunction(_NoiseEstimate, FileFunction, command="estimate-noise", method="function"):
    pass
