"""Finding the speech in audio with a system's own model, window by window."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from asrkit.acoustic.model import Model
from asrkit.acoustic.scores import ModelScores
from asrkit.arrays import Array
from asrkit.frontend.activity import (
    MAX_PIECE,
    activity,
    talker_rise,
    with_margins,
    without_hush,
)
from asrkit.parallel import Workers, ordered_map
from asrkit.search.filler import ranked
from asrkit.search.recognition import Decoder
from asrkit.search.spotting import Span, Spotter, Tracker

# Seconds of pause that end a live sentence. A command should be answered soon, but an n-gram's
# sentences are longer, and lose words if they are cut where the talker hesitates.
LIVE_PAUSE, LIVE_NGRAM_PAUSE = 0.4, 0.55
_STEP, _CONTEXT = 4.0, 0.6  # seconds of a recording: what a window adds, and hears on each side
_FLOOR_SECONDS = 4.0  # less may all be speech, and so not show the floor
# A stream offers many more chances of a false alarm than clips do, and acting on the wrong command
# is worse than missing it. So more is asked of a command that is hardly louder than the sound
# beside it, as a word of chatter is; of one that the model hardly prefers to a pause, as a burst
# of noise is; and of a word that it hardly prefers to another command.
_BY_CONTRAST = (1.0, 6.0, 13.0), (7.0, 4.0, 0.0)  # dB, and what each adds to the threshold
_BY_LEAD = (0.5, 1.5, 3.0), (5.0, 2.5, 0.0)  # nats a frame of the filler over a pause, and the same
_BY_MARGIN = (0.0, 60.0, 250.0), (7.0, 3.0, 0.0)  # nats over the runner-up, and the same
_TIE, _RIVALS = 0.01, 4  # nats; commands that are said alike tie, and neither is the other's rival


@dataclass(frozen=True)
class Finder:
    """What long recordings and live streams share."""

    featurize: Callable[[Array], Array | None]  # of audio; None if it is of no use
    model: Model
    spotter: Spotter
    rate: int  # Hz
    margin: float  # seconds of its pauses that a piece keeps

    def tracker(self) -> Tracker:
        """The state of a new stream."""
        return Tracker(self.spotter, MAX_PIECE - 2 * self.margin)

    def frame(self, sample: int) -> int:
        """The frame that begins at a sample."""
        return round(sample * self.spotter.rate / self.rate)

    def sample(self, frame: int) -> int:
        """The sample at which a frame begins."""
        return round(frame * self.rate / self.spotter.rate)

    def table(self, audio: Array, first: int, offset: int, wanted: slice) -> Array:
        """The spotter's table for the `wanted` samples of a stream.

        `audio` begins at the stream's sample `first`. The model hears it from `offset` to its end.
        """
        window = audio[offset - first :]
        rows = np.arange(self.frame(wanted.start), self.frame(wanted.stop)) - self.frame(offset)
        levelled = audio[-max(len(window), round(_FLOOR_SECONDS * self.rate)) :]
        times = rows / self.spotter.rate + (len(levelled) - len(window)) / self.rate
        sound = activity(levelled, self.rate, times, talker_rise(audio, self.rate))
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
            return self.table(audio[: stop + context], 0, offset, slice(start, stop))

        tracker, starts = self.tracker(), range(0, len(audio), step)
        found: list[Span] = []
        for start, rows in zip(starts, ordered_map(table, starts, workers.threads), strict=True):
            found += tracker.add(self.frame(start), rows, is_last=start == starts[-1])
        spans = [(self.sample(span.start), self.sample(span.stop)) for span in found]
        widened = with_margins(spans, round(self.margin * self.rate), len(audio))
        return [
            (self.trimmed(audio, x), y.is_sentence) for x, y in zip(widened, found, strict=True)
        ]

    def trimmed(self, audio: Array, piece: slice) -> slice:
        """Hush around a piece would shift its mean, and so all its cepstra. An encoder copes."""
        if self.model.projection or piece.stop <= piece.start:
            return piece
        kept = without_hush(audio[piece], self.rate)
        return slice(piece.start + kept.start, piece.start + kept.stop)


def handicap(
    decoder: Decoder, features: Array, rate: float, words: Array, contrast: float
) -> float:
    """What a piece's `command_score` needs beyond the threshold, given its table of words.

    The model scores `rate` frames a second.
    """
    scores = ModelScores.of(decoder.model, features).tabulated()
    filler, _, pause = ranked(decoder.model, scores)
    times = (np.arange(len(filler)) + 0.5) / rate
    spoken = words["start"].searchsorted(times) > words["end"].searchsorted(times)
    lead = (filler - pause)[spoken].mean() if spoken.any() else 0
    # Some word of a long sentence always has a close rival. The curve is for encoders' scores.
    margin = _margin(decoder, scores) if len(words) == 1 and decoder.model.projection else np.inf
    cues = (contrast, _BY_CONTRAST), (lead, _BY_LEAD), (margin, _BY_MARGIN)
    return max(float(np.interp(value, *curve)) for value, curve in cues)


def _margin(decoder: Decoder, scores: ModelScores) -> float:
    """By how many nats the best sentence beats the next that sounds different."""
    totals = list(decoder.graph_search.trellis(scores).best(_RIVALS).values())
    return next((totals[0] - x for x in totals if totals[0] - x > _TIE), np.inf)
