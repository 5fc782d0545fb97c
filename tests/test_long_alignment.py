"""Aligning imperfect transcripts, on made-up state scores whose true times are known."""

from itertools import pairwise

import numpy as np
import pytest
from helpers import load

from asrkit.acoustic.mixtures import Mixtures
from asrkit.acoustic.model import Model, Unit, left_to_right
from asrkit.archive.models import load_model
from asrkit.errors import AsrkitError
from asrkit.language.lexicon import SILENCE, grapheme_lexicon
from asrkit.search.anchors import _local_match
from asrkit.search.long_alignment import align_long, align_scores
from asrkit.search.pieces import trusted_pieces
from asrkit.search.recognition import Aligner
from asrkit.search.scores import ScoreTable

LETTERS = list("abcdefghijklmnopqrstuvwxyz")
WORDS = sorted({"".join(row) for row in np.random.default_rng(0).choice(LETTERS, (999, 4))})
UNITS = [Unit(label, "", left_to_right(np.full(3, 0.6))) for label in [*LETTERS, SILENCE]]
STATES = 3 * len(UNITS)
MIXTURES = Mixtures(np.ones((STATES, 1)), np.zeros((STATES, 1, 1)), np.ones((STATES, 1, 1)))
MODEL = Model(UNITS, np.arange(STATES), MIXTURES, grapheme_lexicon(WORDS), WORDS)


def text(count, seed=0):
    return np.random.default_rng(seed).choice(WORDS, count).tolist()


class Spoken(ScoreTable):
    """Words with a pause after every tenth. It notes the blocks of scores that are asked for."""

    def __init__(self, words, scale=1.0):
        rng, pause = np.random.default_rng(1), MODEL.states_of([MODEL.silence]).repeat(10).tolist()
        states, self.times, self.asked = list(pause), [], []
        for i, word in enumerate(words, 1):
            said = MODEL.states_of(MODEL.units_of(tuple(word))).repeat(rng.integers(2, 5, 12))
            self.times.append((len(states), len(states) + len(said)))
            states += said.tolist() + (pause if i % 10 == 0 else [])
        table = rng.normal(0, 8, (len(states), STATES))
        table[:, -3:] = -20
        table[np.arange(len(states)), states] = 24
        super().__init__(scale * (table + rng.normal(0, 30, (len(states), 1))))

    def __call__(self, states, span):
        scores = super().__call__(states, span)
        self.asked.append(len(scores))
        return scores


def near(words, times):
    return np.abs(np.array([word[1:3] for word in words]) - times).max(axis=1) <= 8


@pytest.mark.parametrize("scale", [1, 20])
def test_what_either_side_lacks_is_passed_over_at_any_scale(scale):
    said = text(400)
    scores = Spoken(said, scale)
    written = [*said[:100], *said[130:250], *text(25, 1), *said[250:]]
    found = align_scores(MODEL, scores, written)
    true = found.words[:220] + found.words[245:]
    assert [word.label for word in found.words] == written
    assert near(true, scores.times[:100] + scores.times[130:]).all()
    assert not any(word.doubtful for word in true)
    assert all(word.doubtful and word.start == word.stop for word in found.words[220:245])
    ((_, start, stop),) = found.untranscribed
    assert (start, stop) == pytest.approx((scores.times[100][0], scores.times[129][1]), abs=25)
    phones = [phone for phone in found.path.phones() if phone.label in LETTERS]
    assert "".join(phone.label for phone in phones) == "".join(word.label for word in true)
    assert [phone.start for phone in phones[::4]] == [word.start for word in true]


def test_the_place_is_found_again_after_a_long_jump():
    said = text(400)
    scores = Spoken(said)
    written = [*text(900, 1), *said[:200], *text(700, 2), *said[200:]]
    words = align_scores(MODEL, scores, written).words
    assert near(words[900:1100] + words[1800:], scores.times).all()
    assert all(word.doubtful for word in words[:900] + words[1100:1800])
    assert all(a.stop <= b.start for a, b in pairwise(words))


@pytest.mark.parametrize("count", [3, 150])
def test_a_short_transcript_finds_its_place(count):
    said = text(600)
    scores = Spoken(said)
    found = align_scores(MODEL, scores, said[400 : 400 + count])
    assert near(found.words, scores.times[400 : 400 + count]).all()
    assert not any(word.doubtful for word in found.words)
    assert len(found.untranscribed) == 2


@pytest.mark.parametrize(("said", "written"), [(10, 10), (300, 20), (300, 400), (1, 50)])
def test_another_recordings_transcript_is_doubtful_throughout(said, written):
    found = align_scores(MODEL, Spoken(text(said)), text(written, 1))
    assert len(found.words) == written and all(word.doubtful for word in found.words)
    assert trusted_pieces(found) == []


def test_no_text_and_no_known_text():
    scores = Spoken(text(10))
    found = align_scores(MODEL, scores, [])
    assert found.words == [] and len(found.untranscribed) == 1 and trusted_pieces(found) == []
    assert len(align_scores(MODEL, scores, [None] * 120).words) == 120
    with pytest.raises(AsrkitError, match="nonesuch"):
        align_scores(MODEL, scores, ["nonesuch"])


def test_pieces_hold_only_what_was_said_as_written():
    said = text(200)
    scores = Spoken(said)
    written = said[:150] + said[160:]
    unlike = next(word for word in WORDS if not set(word) & set("".join(said[74:77])))
    written[24], written[75] = None, unlike
    found = align_scores(MODEL, scores, written)
    assert near(found.words[23:26], scores.times[23:26]).all()
    assert [i for i, word in enumerate(found.words) if word.doubtful] == [75]
    pieces = trusted_pieces(found, seconds=9)
    kept = [word for piece in pieces for word in written[piece.words]]
    assert kept == said[:20] + said[30:70] + said[80:150] + said[160:]
    for start, stop, words in pieces:
        heard = [w for w, (a, b) in zip(said, scores.times, strict=True) if b > start and a < stop]
        assert heard == written[words] and stop - start <= 900
    assert len(pieces) < len(kept) / 10 and trusted_pieces(found, longest=1) == []


def test_work_is_linear_and_scores_come_in_blocks():
    short, long = Spoken(text(300)), Spoken(text(1200))
    align_scores(MODEL, short, text(300))
    align_scores(MODEL, long, text(1200))
    assert sum(long.asked) < 4.4 * sum(short.asked) and max(long.asked) < 3000


def test_the_rough_search_equals_its_definition():
    rng = np.random.default_rng(0)
    gains, states = rng.normal(size=(30, 5)).astype("f"), rng.integers(5, size=40, dtype="u4")
    table = np.zeros((31, 41))
    for t, i in np.ndindex(30, 40):
        table[t + 1, i + 1] = gains[t, states[i]] + max(0, table[t, i], table[t, i + 1])
    best = np.full(40, -np.inf, "f")
    _local_match(gains, states, best)
    np.testing.assert_allclose(best, table[1:, 1:].max(axis=0), atol=1e-5)


@pytest.mark.parametrize("name", ["model", "word_model"])
def test_a_right_transcript_gets_the_exact_aligners_times(system, name):
    model = load_model(getattr(system, name)).content
    aligner = Aligner(model, model.vocabulary)
    for utterance in load(system.test_mfcc).values():
        features, words = utterance.streams["features"], utterance.text.split()
        found, exact = align_long(model, features, words), aligner.align(features, words)
        assert [word[:3] for word in found.words] == exact.words()
        assert found.path.segments("state").listed() == exact.segments("state").listed()
        assert not found.untranscribed and not any(word.doubtful for word in found.words)
