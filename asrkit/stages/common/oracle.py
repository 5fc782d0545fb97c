"""The oracle's mask, from the clean speech that `add-noise` was given."""

import math
from typing import Any

from asrkit.archive.reader import Archive
from asrkit.archive.schema import Stream
from asrkit.arrays import Array
from asrkit.errors import AsrkitError
from asrkit.frontend.masks import oracle_mask
from asrkit.frontend.spectrum import log_mel
from asrkit.parallel import Cached
from asrkit.pipeline.settings import setting
from asrkit.stages.common.spectra import spectrum_for
from asrkit.utterance import Utterance

_CACHED = 8  # an utterance's noisy copies lie together


def threshold_setting() -> Any:
    """The local SNR from which a cell is reliable."""
    return setting(
        0.0, "The lowest local SNR at which a cell is reliable, in dB.", between=(-60, 60)
    )


class Oracle:
    """Finds each noisy utterance's clean source. `threshold` is a local SNR in dB."""

    def __init__(self, clean: Archive, noisy: Stream, threshold: float) -> None:
        self._clean, self._threshold = clean, threshold
        self._stream = clean.require("logmel", "audio")
        stored = clean.schema.streams[self._stream]
        self._spectrum = spectrum_for(stored, clean.name, noisy.front_end.analysis)
        self._logmel = Cached(self._read, _CACHED)

    def __call__(self, utterance: Utterance) -> Array:
        """The mask of an utterance that has its log-mel."""
        logmel, speech = utterance.streams["logmel"], self._logmel(utterance.source)
        if speech is None or speech.shape != logmel.shape:
            raise AsrkitError(
                f"{self._clean.name} has no clean {utterance.source} of the same length. "
                "Give --clean the archive that `add-noise` was given."
            )
        speech = speech + 2 * math.log(utterance.gain)
        return oracle_mask(logmel, speech, threshold=self._threshold)

    def _read(self, source: str) -> Array | None:
        if (row := self._clean.row_of(source)) is None:
            return None
        found = self._clean.at(row, [self._stream])
        if found.noise or (data := found.streams.get(self._stream)) is None:
            return None
        return data if self._stream == "logmel" else log_mel(data, self._spectrum)
