"""Train a statistical model of clean log-mel spectra, for `reconstruct`.

This prior has two parts: the covariances between bands and frames, and a Gaussian mixture. IN holds
clean audio or its log-mel. No transcripts are needed.

Example:
  asrkit train-prior train.h5 -o prior.h5
"""

import pickle
import tempfile
from collections.abc import Iterator
from typing import IO, Any

import numpy as np

from asrkit.archive.priors import Priors
from asrkit.archive.reader import BATCH_SECONDS
from asrkit.archive.trained import Trained
from asrkit.arrays import Array, five_taps
from asrkit.frontend.prior import MixturePrior, estimate_prior, lag_moments, speech_level
from asrkit.messages import progress
from asrkit.parallel import Workers
from asrkit.pipeline.flow import Flow, Log, needing
from asrkit.pipeline.operation import as_function
from asrkit.pipeline.run import Input, Run
from asrkit.pipeline.settings import setting
from asrkit.stages.common.spectra import SpectralTransform
from asrkit.training.trainer import Trainer
from asrkit.utterance import Batch, for_each, require_clean, usable

_FRAMES_PER_GAUSSIAN = 50
_MIXTURE_BATCHES = 32  # about 85 minutes; of a larger corpus the mixture gets an even sample


class TrainPrior(Trainer[Priors], command="train-prior"):
    """Learn the prior that `Reconstruct` fills spectra in from, on clean speech."""

    gaussians: int = setting(
        1024,
        f"The largest number of Gaussians; each needs {_FRAMES_PER_GAUSSIAN} frames. 0 skips the "
        "mixture, which is much quicker and enough for `reconstruct --method joint` or clip.",
        between=(0, 1 << 14),
    )
    splice: int = setting(
        6,
        "The mixture models five spliced frames, which reach this many frames to either side.",
        between=(0, 100),
    )

    def result(self, run: Run, *inputs: Input) -> Trained[Priors]:
        archive = run.archive(*inputs)
        flow = SpectralTransform(skip_bad=self.skip_bad).prepared(run, Flow.of(archive))
        stream, make = flow.stream("logmel"), flow.make
        (bands,) = stream.shape

        def work(what: Any, log: Log) -> tuple[Batch, tuple[list[Array], Array]]:
            batch = for_each(needing(make(what, ["logmel"], log), ["logmel"]), require_clean)
            log.settle(batch, self.command, skip_bad=self.skip_bad)
            logmels = [utterance.streams["logmel"] for utterance in usable(batch)]
            return batch, (logmels if self.gaussians else [], lag_moments(logmels, bands))

        moments, batches, mixture = np.zeros(1), 0, None
        stride = 1 + len(list(archive.batches())) // _MIXTURE_BATCHES
        # Every pass of the mixture reads the spectra again, so they are kept on disk.
        with tempfile.TemporaryFile() as spool:
            with run.map(work, flow.tasks(BATCH_SECONDS), flow.count) as results:
                for number, (logmels, part) in enumerate(results):
                    moments = moments + part
                    if logmels and not (batches and number % stride):
                        pickle.dump([logmel - speech_level(logmel) for logmel in logmels], spool)
                        batches += 1
            run.counts.require_some()
            if self.gaussians:
                size = max(1, min(self.gaussians, int(moments[0, -1, -1]) // _FRAMES_PER_GAUSSIAN))
                mixture = _mixture(spool, batches, bands, size, self.splice, run.workers)
        provenance = run.learned(self.after(archive.provenance), archive)
        priors = Priors(estimate_prior(moments), mixture)
        return Trained(priors, stream.front_end, provenance, "prior", "the prior")


train_prior = as_function("train_prior", TrainPrior)


def _mixture(
    spool: IO[bytes], count: int, bands: int, size: int, splice: int, workers: Workers
) -> MixturePrior:
    from asrkit.acoustic.clustering import growth_passes, train_mixture  # imports numba

    offsets = five_taps(splice)
    with progress("train-prior", count * growth_passes(size)) as advance:

        def batches() -> Iterator[list[Array]]:
            spool.seek(0)
            for _ in range(count):
                yield pickle.load(spool)
                advance(1)

        mixture = train_mixture(batches, offsets, bands, size, workers)
    used = mixture.weights > 0
    return MixturePrior(offsets, *(x[used].astype(np.float32) for x in vars(mixture).values()))
