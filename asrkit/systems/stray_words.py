"""Words that an n-gram makes of the background between sentences, such as babble.

Sound is worth as many dB as it rises over the background's own bursts. It is worth more for the
model's lead of speech over a pause, in spreads, and for the confidence of its words.
"""

import numpy as np

from asrkit.acoustic.scores import ModelScores
from asrkit.arrays import Array, true_runs
from asrkit.frontend.activity import MIN_PAUSE, Surroundings
from asrkit.search.filler import ranked

# Seconds of its pauses that a piece may keep if its stray words are dropped. A weak word at either
# end of a sentence is often taken for part of the pause.
WIDE_MARGIN = 0.35
_BURSTS = (0.0, 5.0), (0.0, 7.5)  # dB of flutter, and how far such a background alone rises
_PIECE_WEIGHTS, _WORD_WEIGHTS = (10.0, 5.0), (15.0, 2.0)  # of the lead and of the confidence
_LEAST_FLUTTER = 1.5  # dB; a model makes no sentences of a steadier background
_LEAST_PIECE_WORTH = 8.0  # a talker who is no louder than the babble reaches about 10
_TALKER_DROP, _LEAST_WORTH_UNDER_TALKER = 7.0, 13.5  # dB under a recent talker, and what is asked
_WORD_DROP, _LEAST_WORD_WORTH = 7.0, -1.4  # the same for a word under its piece's peak
_DROP_WEIGHT = 0.5  # what a word loses for each dB under that peak
_USUAL_LEAD_SHARE = 0.5  # of the clear words' lead, which differs by model, taken off each word's
_MOST_RISE, _MOST_DROP = 12.0, 16.0  # dB; more tells nothing more of a word


def without_strays(
    words: Array, start: float, around: Surroundings, scores: ModelScores, rate: float
) -> Array:
    """The table of words of a piece that begins at `start` seconds, and has `rate` scores a second.

    The whole piece goes if it hardly clears the background. Otherwise faint words stay only within
    a sentence: between clear ones, with no pause.
    """
    times = np.column_stack([words["start"], words["end"]])
    rises, drops = np.transpose([around.rise_and_drop(*x) for x in start + times])
    filler, spreads, pause = ranked(scores.model, scores)
    leads = (filler - pause) / spreads
    frames = np.round(times * rate).astype(int).clip(0, len(leads) - 1)
    cues = np.column_stack([[leads[a : b + 1].mean() for a, b in frames], words["confidence"]])
    bursts = np.interp(around.flutter, *_BURSTS)

    worth = rises.max() - bursts + cues.mean(axis=0) @ _PIECE_WEIGHTS
    is_under_talker = rises.max() < around.talker - _TALKER_DROP
    least = _LEAST_WORTH_UNDER_TALKER if is_under_talker else _LEAST_PIECE_WORTH
    if around.flutter > _LEAST_FLUTTER and worth < least:
        return words[:0]

    cues[:, 0] -= _USUAL_LEAD_SHARE * cues[rises > rises.max() - _WORD_DROP, 0].mean()
    levels = rises.clip(max=_MOST_RISE) - bursts - _DROP_WEIGHT * drops.clip(max=_MOST_DROP)
    is_faint = (levels + cues @ _WORD_WEIGHTS < _LEAST_WORD_WORTH) & (drops > _WORD_DROP)
    for first, after in true_runs(is_faint):
        if first > 0 and after < len(words):
            is_faint[first:after] = words["start"][after] - words["end"][first - 1] > MIN_PAUSE
    return np.delete(words, is_faint)
