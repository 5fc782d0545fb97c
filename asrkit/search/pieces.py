"""Cutting a long alignment into utterances that are fit to train on."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from asrkit.arrays import true_runs
from asrkit.search.filler import UNKNOWN
from asrkit.search.long_alignment import LongAlignment

_LEAST_PAUSE, _KEPT_PAUSE = 0.12, 0.3  # seconds: to cut at, and to keep at each end of a piece


class Piece(NamedTuple):
    """Some frames of a recording, and the words of its transcript that they hold."""

    start: int
    stop: int
    words: slice


def trusted_pieces(
    alignment: LongAlignment, *, seconds: float = 8.0, longest: float = 30.0
) -> list[Piece]:
    """Pieces from pause to pause that hold no doubtful or unspelled word and no unknown speech.

    Phrases are joined up to `seconds`. One that runs past `longest` with no pause is left out.
    """
    rate = alignment.frame_rate
    pieces: list[Piece] = []
    for phrase in _trusted_phrases(alignment):
        last = pieces[-1] if pieces else None
        if (
            last
            and last.words.stop == phrase.words.start
            and alignment.in_pause[last.stop : phrase.start].all()
            and phrase.stop - last.start <= seconds * rate
        ):
            pieces[-1] = Piece(last.start, phrase.stop, slice(last.words.start, phrase.words.stop))
        elif phrase.stop - phrase.start <= longest * rate:
            pieces.append(phrase)
    return pieces


def _trusted_phrases(alignment: LongAlignment) -> list[Piece]:
    """The stretches between pauses that hold only trusted words, with some of those pauses."""
    words, in_pause, rate = alignment.words, alignment.in_pause, alignment.frame_rate
    frames, kept = len(in_pause), round(_KEPT_PAUSE * rate)
    pauses = [
        (start, stop)
        for start, stop in true_runs(in_pause).tolist()
        if stop - start >= _LEAST_PAUSE * rate
    ]
    # A word that was not said goes with the phrase in which, or at whose end, it was due.
    stops = np.array([word.stop for word in words])
    phrases = []
    for (before, start), (stop, after) in pairwise([(0, 0), *pauses, (frames, frames)]):
        first, last = np.searchsorted(stops, [start + 1, stop + 1]).tolist()
        own = words[first:last]
        explained = sum(word.stop - word.start for word in own) + in_pause[start:stop].sum()
        trusted = not any(word.doubtful or word.label == UNKNOWN for word in own)
        if own and trusted and explained == stop - start:
            lead = start - before if before == 0 else (start - before) // 2
            tail = after - stop if after == frames else (after - stop) // 2
            phrases.append(
                Piece(start - min(lead, kept), stop + min(tail, kept), slice(first, last))
            )
    return phrases
