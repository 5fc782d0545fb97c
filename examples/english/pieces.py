"""Sentences, phrases and lone words, cut from a read recording by its alignment.

The encoder hears all of a clip at once, so a word said alone gets other frames than it would in a
sentence. It is slower too.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from asrkit.arrays import Array
from asrkit.search.paths import StatePath

RATE = 16_000
HOP = RATE // 100  # samples in a frame of the alignment

_WHOLE_SHARE = 0.3  # of the recordings; the others are cut at their pauses
_PHRASE_PAUSE = 15  # frames
_WORDS_PER_SECOND = 0.9  # that are cut out, of the three or so that are read
_PHONE_FRAMES = 9  # a word whose phones are this long on average was said with care
_BESIDE_PAUSE = 3  # how many times as likely to be chosen, since that edge is a natural one
_KEPT_PAUSE, _ADDED_PAUSE = 20, 35  # frames, at most, at each end
_SLOWEST = 1.7
_FADE = np.linspace(0, 1, HOP, dtype=np.float32)


class Piece(NamedTuple):
    """Audio, and the state in each of its frames."""

    audio: Array
    states: Array

    def cut(self, start: int, stop: int) -> Piece:
        """Some of its frames."""
        return Piece(self.audio[start * HOP : stop * HOP], self.states[start:stop])


def phrases(whole: Piece, path: StatePath, rng: np.random.Generator) -> list[Piece]:
    """The recording, whole or cut within its pauses."""
    if rng.random() < _WHOLE_SHARE:
        return [whole]
    gaps = ((a.stop, b.start) for a, b in pairwise(path.words()))
    cuts = [(start + stop) // 2 for start, stop in gaps if stop - start >= _PHRASE_PAUSE]
    return [whole.cut(*span) for span in pairwise([0, *cuts, len(whole.states)])]


def lone_words(
    whole: Piece, path: StatePath, pause: int, rng: np.random.Generator
) -> Iterator[Piece]:
    """Some of its words, slowed and padded with the state `pause`. Careful ones are preferred."""
    starts, stops = np.array([word[1:] for word in path.words()]).T
    before = starts - np.append(0, stops[:-1])
    after = np.append(starts[1:], len(whole.states)) - stops
    begun = np.append(0, np.cumsum(path.phone_begins))
    pace = (stops - starts) / (begun[stops] - begun[starts])
    odds = np.minimum(pace / _PHONE_FRAMES, 1.3) ** 3 * np.minimum(stops - starts, 30)
    odds *= np.where(before > 0, _BESIDE_PAUSE, 1) * np.where(after > 0, _BESIDE_PAUSE, 1)
    count = min(len(odds), round(_WORDS_PER_SECOND * len(whole.audio) / RATE))
    for i in rng.choice(len(odds), count, replace=False, p=odds / odds.sum()):
        lead, tail = np.minimum([before[i], after[i]], rng.integers(3, _KEPT_PAUSE, size=2))
        word = slowed(whole.cut(starts[i] - lead, stops[i] + tail), rng.uniform(1, _SLOWEST))
        word.audio[:HOP] *= _FADE
        word.audio[-HOP:] *= _FADE[::-1]
        added = rng.integers(_ADDED_PAUSE, size=2)
        yield Piece(
            np.pad(word.audio, added * HOP), np.pad(word.states, added, constant_values=pause)
        )


def slowed(piece: Piece, factor: float) -> Piece:
    """That many times as long at the same pitch, by waveform-similarity overlap-add."""
    frames, size, reach = round(len(piece.states) * factor), 2 * HOP, HOP // 2
    audio = np.pad(piece.audio - piece.audio.mean(), (HOP + reach, 2 * size))
    window = np.hanning(size + 1)[:-1].astype(np.float32)
    result, start = np.zeros((frames + 2) * HOP, np.float32), reach
    for frame in range(frames + 1):
        if frame:  # near where it is due, take what best continues the last window
            due = round(frame * HOP / factor)
            sequel = audio[start + HOP : start + HOP + size]
            start = due + int(np.correlate(audio[due : due + 2 * reach + size], sequel).argmax())
        result[frame * HOP : frame * HOP + size] += window * audio[start : start + size]
    sources = ((np.arange(frames) + 0.5) / factor).astype(int)
    return Piece(result[HOP:-HOP], piece.states.take(sources, mode="clip"))
