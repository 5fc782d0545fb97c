"""The oracle's mask, from the clean speech that `add-noise` was given."""

import math

from asrkit.archive.reader import Archive
from asrkit.arrays import Array
from asrkit.cli.spectra import Spectra
from asrkit.errors import AsrkitError
from asrkit.frontend.masks import oracle_mask
from asrkit.parallel import Cached
from asrkit.utterance import Utterance

_CACHED = 8  # an utterance's noisy copies lie together


class Oracle:
    """Finds each noisy utterance's clean source. `threshold` is a local SNR in dB."""

    def __init__(self, clean: Archive, noisy: Spectra, threshold: float) -> None:
        self._clean, self._threshold = clean, threshold
        self._spectra = Spectra(clean, settings=noisy.stream.front_end.analysis)
        numbered = enumerate(clean.utterances())
        self._rows = {u.source: row for row, u in numbered if not (u.noise or u.skipped)}
        self._logmel = Cached(self._read, _CACHED)

    def __call__(self, utterance: Utterance) -> Array:
        """The mask of an utterance that has its log-mel."""
        logmel, row = utterance.streams["logmel"], self._rows.get(utterance.source)
        if row is None or (speech := self._logmel(row)).shape != logmel.shape:
            raise AsrkitError(
                f"{self._clean.name} has no clean {utterance.source} of the same length. "
                "Give --clean the archive that `add-noise` was given."
            )
        speech = speech + 2 * math.log(utterance.gain)
        return oracle_mask(logmel, speech, threshold=self._threshold)

    def _read(self, row: int) -> Array:
        name = self._spectra.reads
        data, _ = self._clean.joined(name, range(row, row + 1))
        return self._spectra.of(Utterance("", streams={name: data}))
