"""Train a neural network to estimate masks, for `mask --model`.

IN is clean speech, and needs no transcripts. It takes a few minutes, whatever the size of IN. For
other spectrum settings than the defaults, give it the output of
`featurize --kind logmel --keep audio`.

Example:
  asrkit train-mask train.h5 --noise noises/ -o mask.h5
"""

from collections.abc import Iterator
from pathlib import Path

from asrkit.archive.trained import Trained
from asrkit.corpus.noises import noise_files, noise_sources, recordings_in
from asrkit.frontend import mask_training
from asrkit.frontend.augmentation import training_noise
from asrkit.frontend.learned_mask import MaskNetwork
from asrkit.frontend.perceptron import STEP_ROWS
from asrkit.messages import inform, progress
from asrkit.pipeline.flow import Flow
from asrkit.pipeline.operation import as_function
from asrkit.pipeline.run import Input, Run
from asrkit.pipeline.settings import seed_setting, setting
from asrkit.stages.common.clean_speech import clean_speech, training_noise_setting
from asrkit.stages.common.snrs import Snrs, snr_range, snr_range_setting
from asrkit.stages.common.spectra import SpectralTransform, spectrum_for
from asrkit.training.trainer import Trainer

_LAYERS = 3


class TrainMask(Trainer[MaskNetwork], command="train-mask"):
    """Train the network of a `LearnedMask` on clean speech, which it mixes with noise itself."""

    noise: tuple[str, ...] = training_noise_setting()
    snr: Snrs = snr_range_setting("-5:23")
    steps: int = setting(
        1200,
        f"The number of training steps, each on {STEP_ROWS:,} newly mixed frames.",
        between=(1, 1_000_000),
        former="lessons",
    )
    width: int = setting(384, f"Units in each of the {_LAYERS} hidden layers.", between=(1, 4096))
    seed: int = seed_setting()

    def files(self) -> Iterator[Path]:
        return recordings_in(self.noise)

    def result(self, run: Run, *inputs: Input) -> Trained[MaskNetwork]:
        archive = run.archive(*inputs)
        speech = clean_speech(run, archive, skip_bad=self.skip_bad)
        logmel = SpectralTransform().prepared(run, Flow.of(archive)).stream("logmel")
        spectrum, snr = spectrum_for(logmel), snr_range(self.snr)
        recorded = list(noise_sources(self.noise, spectrum.rate).values())
        inform(f"training for {self.steps:,} steps")
        with progress(self.command, self.steps) as advance:
            network = mask_training.train_mask(
                speech,
                training_noise(speech, recorded, spectrum.rate),
                spectrum,
                snrs=(snr.low, snr.high),
                steps=self.steps,
                hidden=(self.width,) * _LAYERS,
                seed=self.seed,
                jobs=run.workers.jobs,
                advance=advance,
            )
        provenance = self.after(archive.provenance.with_noises(noise_files(self.noise)))
        return Trained(
            network, logmel.front_end, run.learned(provenance, archive), "mask", "the mask network"
        )


train_mask = as_function("train_mask", TrainMask)
