"""The times in an archive from `align`, or from imported label files, to start training from."""

import numpy as np

from asrkit.archive.reader import Archive
from asrkit.archive.schema import Stream
from asrkit.arrays import Array, split_at
from asrkit.errors import AsrkitError
from asrkit.estimation.corpus import Timing
from asrkit.stages.common.transcripts import Transcripts
from asrkit.text import word_key
from asrkit.utterance import Utterance


def timed_stream(transcripts: Transcripts) -> str:
    """The stream that would say when the transcripts' words were spoken."""
    return "aligned_phones" if transcripts.are_phones else "aligned_words"


class Timings:
    """Looks utterances up by id, or else by source, and gives times in frames of `features`."""

    def __init__(self, aligned: Archive, features: Stream, transcripts: Transcripts) -> None:
        self._stream = aligned.require(timed_stream(transcripts))
        self._has_states = "aligned_states" in aligned.schema.streams
        self._aligned, self._features, self._split = aligned, features, transcripts.split

    def check(self, utterance: Utterance) -> bool:
        """False if `align` failed on it. One that is absent, or has other words, is refused."""
        (found,) = self._aligned.read(self._rows_of(utterance), [self._stream])
        if not self._fits(utterance):
            return True
        if (words := found.streams.get(self._stream)) is None:
            return not self._has_states  # a corpus may have label files for only a part
        if "doubtful" in (words.dtype.names or ()) and words["doubtful"].any():
            return False
        timed, written = (self._split(text) for text in (" ".join(words["label"]), utterance.text))
        if list(map(word_key, timed)) != list(map(word_key, written)):
            raise AsrkitError(f"{self._aligned.name} has other words for it. Align it again.")
        return True

    def of(self, utterance: Utterance) -> Timing | None:
        """When each word's states begin and its last one ends; or only when it begins and ends."""
        rows = self._rows_of(utterance)
        words, _ = self._aligned.joined(self._stream, rows)
        if not (len(words) and self._fits(utterance)):
            return None
        edges: list[Array] = []
        timed = words[["label", "start", "end"]]
        for (label, start, end), inner in zip(timed, self._state_starts(words, rows), strict=True):
            if (count := len(self._split(label))) == 1:
                edges.append(np.append(inner, end))
            else:
                even = np.linspace(start, end, count + 1)
                edges += [even[i : i + 2] for i in range(count)]
        return [(times - self._features.start) * self._features.rate for times in edges]

    def _fits(self, utterance: Utterance) -> bool:
        """A copy that was sped up, trimmed or padded starts from no times, and not wrong ones."""
        (seconds,) = self._aligned.column("seconds", self._rows_of(utterance))
        return utterance.id == utterance.source or bool(abs(seconds - utterance.seconds) < 1e-3)

    def _state_starts(self, words: Array, rows: range) -> list[Array]:
        if not self._has_states:
            return list(words["start"])
        starts = self._aligned.joined("aligned_states", rows)[0]["start"]
        spans = np.searchsorted(starts, np.column_stack([words["start"], words["end"]]))
        return split_at(starts, spans.ravel())[::2]

    def _rows_of(self, utterance: Utterance) -> range:
        if (row := self._aligned.row_of(utterance.id, utterance.source)) is None:
            raise AsrkitError(f"it is not in {self._aligned.name}. Align the same utterances.")
        return range(row, row + 1)
