"""Finding the speech in audio with a system's own model, window by window."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from asrkit.acoustic.model import Model
from asrkit.acoustic.scores import ModelScores
from asrkit.arrays import Array
from asrkit.frontend.activity import (
    MARGIN,
    MAX_PIECE,
    Surroundings,
    activity,
    with_margins,
    without_hush,
)
from asrkit.parallel import Workers, ordered_map
from asrkit.search.filler import ranked
from asrkit.search.spotting import Span, Spotter, Tracker
from asrkit.utterance import Utterance

_STEP, _CONTEXT = 4.0, 0.6  # seconds of a recording: what a window adds, and hears on each side
# A stream offers many more chances of a false alarm than clips do. So more is asked of a command
# that is hardly louder than the sound beside it, as a word of chatter is, and of one that the
# model hardly prefers to a pause, as a burst of noise is.
_BY_CONTRAST = (1.0, 5.0, 11.0), (7.0, 3.5, 0.0)  # dB, and what each adds to the threshold
_BY_LEAD = (0.5, 2.0, 5.0), (5.0, 1.8, 0.0)  # nats a frame of the filler over a pause, and the same


@dataclass(frozen=True)
class Finder:
    """What long recordings and live streams share."""

    featurize: Callable[[Array], Array | None]  # of audio; None if it is of no use
    model: Model
    spotter: Spotter
    rate: int  # Hz

    def tracker(self) -> Tracker:
        """The state of a new stream."""
        return Tracker(self.spotter, MAX_PIECE - 2 * MARGIN)

    def frame(self, sample: int) -> int:
        """The frame that begins at a sample."""
        return round(sample * self.spotter.rate / self.rate)

    def sample(self, frame: int) -> int:
        """The sample at which a frame begins."""
        return round(frame * self.rate / self.spotter.rate)

    def table(self, window: Array, offset: int, start: int, stop: int) -> Array:
        """The spotter's table for a stream's samples `start` to `stop`.

        `window` holds them with what is heard around them, from the stream's sample `offset` on.
        """
        rows = np.arange(self.frame(start), self.frame(stop)) - self.frame(offset)
        sound = activity(window, self.rate, rows / self.spotter.rate)
        if sound.is_background.all() or (features := self.featurize(window)) is None:
            return self.spotter.background(len(rows))
        observations = self.model.observations(features).take(rows, axis=0, mode="clip")
        return self.spotter.table(ModelScores(self.model, observations), sound)

    def spans(self, audio: Array, workers: Workers) -> list[tuple[slice, bool]]:
        """The samples of each stretch of speech in a recording, and whether it is a sentence."""
        step, context = round(_STEP * self.rate), round(_CONTEXT * self.rate)

        def table(start: int) -> Array:
            stop = min(start + step, len(audio))
            offset = max(0, stop - step - context)
            return self.table(audio[offset : stop + context], offset, start, stop)

        tracker, starts = self.tracker(), range(0, len(audio), step)
        found: list[Span] = []
        for start, rows in zip(starts, ordered_map(table, starts, workers.threads), strict=True):
            found += tracker.add(self.frame(start), rows, is_last=start == starts[-1])
        spans = [(self.sample(span.start), self.sample(span.stop)) for span in found]
        widened = with_margins(spans, round(MARGIN * self.rate), len(audio))
        return [
            (self.trimmed(audio, x), y.is_sentence) for x, y in zip(widened, found, strict=True)
        ]

    def handicap(self, features: Array, words: Array, contrast: float) -> float:
        """What a piece's `command_score` needs beyond the threshold, given its table of words."""
        filler, _, pause = ranked(self.model, ModelScores.of(self.model, features))
        times = (np.arange(len(filler)) + 0.5) / self.spotter.rate
        spoken = words["start"].searchsorted(times) > words["end"].searchsorted(times)
        lead = (filler - pause)[spoken].mean() if spoken.any() else 0
        return float(max(np.interp(contrast, *_BY_CONTRAST), np.interp(lead, *_BY_LEAD)))

    def trimmed(self, audio: Array, piece: slice) -> slice:
        """Hush around a piece would shift its mean, and so all its cepstra. An encoder copes."""
        if self.model.projection or piece.stop <= piece.start:
            return piece
        kept = without_hush(audio[piece], self.rate)
        return slice(piece.start + kept.start, piece.start + kept.stop)


def drop_faint_words(piece: Utterance, start: float, around: Surroundings) -> None:
    """Take the words that are only background out of a piece that begins at `start` seconds."""
    if (words := piece.streams.get("words")) is not None:
        spans = zip(start + words["start"], start + words["end"], strict=True)
        piece.streams["words"] = words[~np.array([around.is_faint(*x) for x in spans], bool)]
