"""An archive's clean recordings, drawn at random for babble and for training masks."""

import numpy as np

from asrkit.archive.reader import Archive
from asrkit.arrays import Array
from asrkit.cli.runner import Run
from asrkit.frontend.augmentation import SpeechSource
from asrkit.utterance import for_each, require_clean

_MIN_SECONDS = 0.1


def clean_speech(run: Run, archive: Archive) -> SpeechSource:
    """Count the recordings, refusing noisy ones. A recording is read only when it is drawn."""
    rate = archive.schema.streams[archive.require("audio")].rate
    usable = []
    for rows in archive.batches(np.inf):
        seconds = np.diff(archive.offsets("audio", rows)) / rate
        for row, utterance, length in zip(rows, archive.read(rows), seconds.tolist(), strict=True):
            utterance.idle = length < _MIN_SECONDS
            run.settle(for_each([utterance], require_clean))
            usable += [row] * (not (utterance.skipped or utterance.idle))
    run.require_some()

    def draw(rng: np.random.Generator) -> Array:
        row = usable[rng.integers(len(usable))]
        return archive.joined("audio", range(row, row + 1))[0]

    return draw
