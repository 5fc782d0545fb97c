"""Track the noise spectrum, and judge the SNR blindly.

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

_THRESHOLD = "The power ratio over the noise floor up to which a cell is noise (the paper's beta)."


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
    """Average each band's quiet cells."""

    reach: float = setting(1.5, "Seconds to look either way.", between=(0.1, 60))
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
    """The first paper's recursion, which starts from a leading pause."""

    first_frames: int = setting(10, "Frames of leading pause.", between=(1, None))
    smoothing: float = setting(0.95, "The old estimate's share (lambda).", between=(0, 1))
    threshold: float = setting(2.0, _THRESHOLD, between=(1, 1000))
    find_pause: bool = setting(
        True, "Start from the quietest stretch of a recording that opens with sound."
    )

    def recorded(self) -> Settings:
        record = super().recorded()
        if self.find_pause:  # stored models, which were trained without the setting, still match
            del record["find_pause"]
        return record

    def estimate(self, run: Run, upstream: Flow) -> Step:
        outcome = "its quietest stretch stands in" if self.find_pause else "that is taken for noise"
        remark = f"it opens with sound and not a pause, so {outcome}. --method tracker needs none."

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
