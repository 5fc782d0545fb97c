"""An archive's recordings, drawn at random for training noises and masks."""

import numpy as np

from asrkit.archive.reader import Archive
from asrkit.arrays import Array
from asrkit.frontend.mask_training import SpeechSource


def speech_source(archive: Archive, rows: Array) -> SpeechSource:
    """Draws the audio of one of the rows, reading it only then."""

    def draw(rng: np.random.Generator) -> Array:
        row = int(rng.choice(rows))
        return archive.joined("audio", range(row, row + 1))[0]

    return draw
