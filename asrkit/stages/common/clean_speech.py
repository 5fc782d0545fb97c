"""An archive's clean recordings, drawn at random for babble and for training masks."""

from typing import Any

import numpy as np

from asrkit.archive.reader import Archive
from asrkit.arrays import Array
from asrkit.frontend.augmentation import SpeechSource
from asrkit.pipeline.run import Run
from asrkit.pipeline.settings import setting
from asrkit.utterance import for_each, require_clean

_MIN_SECONDS = 0.1


def clean_speech(run: Run, archive: Archive, *, skip_bad: bool) -> SpeechSource:
    """Count the recordings, refusing noisy ones. A recording is read only when it is drawn."""
    rate = archive.schema.streams[archive.require("audio")].rate
    usable = []
    run.recount()
    for rows in archive.batches(np.inf):
        seconds = np.diff(archive.offsets("audio", rows)) / rate
        for row, utterance, length in zip(rows, archive.read(rows), seconds.tolist(), strict=True):
            if length < _MIN_SECONDS:
                utterance.pass_over()
            run.settle(for_each([utterance], require_clean), skip_bad=skip_bad)
            if utterance.is_usable:
                usable.append(row)
    run.counts.require_some()

    def draw(rng: np.random.Generator) -> Array:
        return archive.rows_at(usable[rng.integers(len(usable))], "audio")

    return draw


def training_noise_setting() -> Any:
    """The recorded noises that training may use."""
    return setting(
        (),
        "Noise recordings to add, besides synthetic noise and babble made from the training "
        "speech.",
        metavar="FILE|FOLDER",
    )
