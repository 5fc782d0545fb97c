"""Sentences from a live stream of samples, soon after each one ends."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import soxr
from numpy.typing import ArrayLike

from asrkit.arrays import Array
from asrkit.corpus.audio import MAX_CHANNELS
from asrkit.corpus.decoding import check_finite
from asrkit.errors import AsrkitError, require_number
from asrkit.frontend.activity import TALKER_MEMORY
from asrkit.search.spotting import Span
from asrkit.systems.system import System, Word

# In seconds. Each look encodes a window, so these set the share of a core that listening takes.
_WINDOW = 2.0
_REVISED = 0.4  # of the last look's frames, which had not heard what came next
_HOP = 0.7  # between looks, unless a sentence's pause will be complete sooner
_LEAST_HOP = 0.1
_LEAST_PAUSE = 0.05  # after a sentence; with less it is probably still being said
_SLACK = 0.04  # the end of a sentence moves a little from one look to the next
_BLOCK = 0.02  # the stream is taken in by this much, so that no result depends on the chunks


class Sentence(NamedTuple):
    """What was heard. Times are in seconds from the start of the stream."""

    text: str
    start: float
    end: float
    confidence: float  # from 0 to 1
    words: list[Word]
    decided: float  # how much of the stream had been heard when it was given out


class Listener:
    """Listens to one stream at `rate` Hz with a `System`, its file, or "english".

    It holds at most about half a minute of sound. Several listeners may share a system.
    """

    def __init__(self, system: System | Path | str, rate: int) -> None:
        require_number("the rate", rate, 1000, 384_000, whole=False)
        self._system = system if isinstance(system, System) else System(system)
        if not (finder := self._system.live_finder):
            raise AsrkitError("the system reads lips. Give a video to `transcribe`.")
        self._finder, self._tracker, self._rate = finder, finder.tracker(), rate
        self._resampler = (
            soxr.ResampleStream(rate, finder.rate, 1, quality="MQ") if rate != finder.rate else None
        )
        self._taken = 0  # samples at the stream's rate
        self._waiting = np.zeros(0, np.float32)  # less than a block of them
        # The rest are at the system's rate.
        self._blocks: list[Array] = []
        self._first = self._heard = 0  # where the blocks begin and end
        self._looked, self._next_look = 0, self._samples(_HOP)
        self._judged = 0  # where the last word ended
        self._is_finished = False

    def accept(self, samples: ArrayLike) -> list[Sentence]:
        """The sentences that these samples finish: (samples,), or (samples, channels) to mix."""
        if self._is_finished:
            raise AsrkitError("the stream has finished. Make a new Listener for the next one.")
        audio, size = np.concatenate([self._waiting, _mono(samples)]), round(_BLOCK * self._rate)
        whole = len(audio) // size * size
        self._waiting = audio[whole:].copy()
        sentences = []
        for block in audio[:whole].reshape(-1, size):
            self._take(block, is_last=False)
            if self._heard >= self._next_look:
                sentences += self._look(is_last=False)
        return sentences

    def finish(self) -> list[Sentence]:
        """End the stream, and give the sentences that were still under way."""
        if self._is_finished:
            return []
        self._is_finished = True
        self._take(self._waiting, is_last=True)
        return self._look(is_last=True) if self._heard else []

    def _samples(self, seconds: float) -> int:
        return round(seconds * self._finder.rate)

    def _take(self, block: Array, *, is_last: bool) -> None:
        self._taken += len(block)
        block = self._resampler.resample_chunk(block, is_last) if self._resampler else block.copy()
        self._blocks.append(block)
        self._heard += len(block)

    def _look(self, *, is_last: bool) -> list[Sentence]:
        finder, tracker, now = self._finder, self._tracker, self._heard
        audio = np.concatenate(self._blocks)
        offset = max(0, now - self._samples(_WINDOW))
        start = max(0, self._looked - self._samples(_REVISED))
        table = finder.table(audio, self._first, offset, slice(start, now))
        spans = tracker.add(finder.frame(start), table, is_last=is_last)
        found = [self._judge(audio, span) for span in spans if span.is_sentence]

        self._looked, self._next_look = now, now + self._wait()
        pending = finder.sample(tracker.first) - self._samples(finder.margin)
        needed = max(self._first, min(pending, now - self._samples(TALKER_MEMORY)))
        self._blocks, self._first = [audio[needed - self._first :]], needed
        return [sentence for sentence in found if sentence]

    def _wait(self) -> int:
        """The samples until the next look: a hop, unless a sentence's pause is under way."""
        finder, end = self._finder, self._tracker.speech_end
        if end is None or self._heard - finder.sample(end) < self._samples(_LEAST_PAUSE):
            return self._samples(_HOP)
        due = finder.sample(end + finder.spotter.pause) + self._samples(_SLACK) - self._heard
        return min(max(due, self._samples(_LEAST_HOP)), self._samples(_HOP + _LEAST_HOP))

    def _judge(self, audio: Array, span: Span) -> Sentence | None:
        """Recognise a span as if it had been cut out by hand."""
        finder, margin = self._finder, self._samples(self._finder.margin)
        start = max(finder.sample(span.start) - margin, self._judged, self._first)
        # What was cut for its length has no pause after it.
        after = min(margin, finder.sample(max(0, self._tracker.first - span.stop)))
        stop = min(finder.sample(span.stop) + after, self._heard)
        if stop <= start:
            return None
        kept = finder.trimmed(audio, slice(start - self._first, stop - self._first))
        piece = self._system.piece(audio, kept, self._first)
        if not (words := self._system.words([[piece]])[0]):
            return None
        self._judged = self._samples(words[-1].end)
        weakest = min(word.confidence for word in words)
        confidence = float(piece.utterance.measures.get("confidence", weakest))
        text, decided = " ".join(word.word for word in words), self._taken / self._rate
        return Sentence(text, words[0].start, words[-1].end, confidence, words, decided)


def _mono(samples: ArrayLike) -> Array:
    """float32, with an integer type's full scale at 1."""
    given = np.asarray(samples)
    is_shaped = given.ndim == 1 or (given.ndim == 2 and 0 < given.shape[1] <= MAX_CHANNELS)
    if not is_shaped or given.dtype.kind not in "iuf":
        raise AsrkitError(
            f"the samples are {given.dtype} of shape {given.shape}. Give numbers of shape "
            "(samples,) or (samples, channels); for bytes, `numpy.frombuffer(data, '<i2')`."
        )
    audio = given.astype(np.float32)
    check_finite("the stream", audio)
    if given.dtype.kind != "f":
        # Wider types, as lists give, seldom use their range, and the gain does not matter.
        audio /= 2 ** min(8 * given.itemsize - 1, 15)
    return audio if audio.ndim == 1 else audio.mean(axis=1)
