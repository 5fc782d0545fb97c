"""N-gram models, pruning, word confidences and tuning."""

import math
from pathlib import Path

import numpy as np
import pytest
from helpers import info, load, pipe, refused, run, score
from hypothesis import given
from hypothesis import strategies as st

from asrkit.archive.models import load_model
from asrkit.errors import AsrkitError
from asrkit.language.arpa import arpa_lines, ngram_graph, read_arpa
from asrkit.language.lexicon import Lexicon
from asrkit.language.ngrams import estimate_ngrams
from asrkit.language.word_graph import EMPTY
from asrkit.search import recognition

ARPA = """A preamble that mentions \\data\\ and \\end\\.
\\data\\
ngram 1=5
ngram 2=2

\\1-grams:
-99 <s> -0.3
-0.5 </s>
-0.6 ONE -0.2
-0.7 TWO
-0.9 eleventy

\\2-grams:
-0.1 <s> ONE
-0.2 ONE TWO
\\end\\
"""
ABC = Lexicon((word, (word,)) for word in "abc")
sentences = st.lists(
    st.lists(st.sampled_from("abc"), min_size=1, max_size=5), min_size=1, max_size=12
)


def backed_off(model, history, word):
    if (*history, word) in model.probabilities:
        return model.probabilities[*history, word]
    return model.backoffs.get(history, 0) + backed_off(model, history[1:], word)


def best_weight(graph, sentence):
    scores = {0: 0.0}
    for word in [*sentence, None]:
        for source, target, label, weight in sorted(graph.arcs):
            if label == EMPTY and source in scores:
                scores[target] = max(scores.get(target, -math.inf), scores[source] + weight)
        if word:
            arcs = [a for a in graph.arcs if a.word != EMPTY and graph.words[a.word] == word]
            scores = {a.target: scores[a.source] + a.weight for a in arcs if a.source in scores}
    return scores[graph.nodes - 1]


@given(sentences, st.integers(1, 4))
def test_estimates_sum_to_one_and_graphs_score_them(text, order):
    model = estimate_ngrams(text, order)
    for history in [(), *model.backoffs]:
        total = sum(10 ** backed_off(model, history, word) for word in [*model.words, "</s>"])
        assert total == pytest.approx(1)
    marked = ("<s>", *text[0], "</s>")
    exact = sum(backed_off(model, marked[:i], marked[i]) for i in range(1, len(marked)))
    found = best_weight(ngram_graph(model, ABC), text[0]) / math.log(10)
    # Backing off early leads to a shorter history, which beyond bigrams may suit what follows.
    assert found == pytest.approx(exact) if order < 3 else found >= exact - 1e-9


@given(sentences)
def test_a_model_survives_its_file(text):
    model = estimate_ngrams(text, 3)
    Path("lm").write_text("\r\n".join(arpa_lines(model)), "utf-8-sig")
    again = read_arpa(Path("lm"))
    assert again.probabilities == pytest.approx(model.probabilities | {("<s>",): -99}, abs=1e-6)
    assert again.backoffs == pytest.approx(model.backoffs, abs=1e-6)


@given(
    st.lists(
        st.tuples(
            st.integers(0, len(ARPA)),
            st.integers(0, 9),
            st.sampled_from(["", " ", "\n", "nan", "inf", "9", "<s>", "</s>", "\\", "-99"]),
        ),
        max_size=3,
    )
)
def test_a_damaged_model_gives_a_graph_or_a_message(edits):
    text = ARPA
    for place, length, inserted in edits:
        text = text[:place] + inserted + text[place + length :]
    Path("lm").write_text(text)
    try:
        graph = ngram_graph(read_arpa(Path("lm")), Lexicon([("one", ("w",)), ("two", ("t",))]))
    except AsrkitError as error:
        assert str(error).startswith("lm")
    else:
        assert all(math.isfinite(arc.weight) for arc in graph.arcs)
        assert all(arc.source < arc.target for arc in graph.arcs if arc.word == EMPTY)


def test_decoding_keeps_to_the_models_words(system):
    Path("lm").write_text(ARPA)
    result = run("decode --lm lm -o out.h5 --model", system.model, system.test_mfcc)
    assert "left out 1 word of lm" in result.stderr and "eleventy" in result.stderr
    assert {w for u in load("out.h5").values() for w in u.streams["words"]["label"]} == {
        "one",
        "two",
    }
    Path("lm").write_text(ARPA[:-20])
    assert "cut short" in refused("decode --lm lm --model", system.model, system.test_mfcc)


def test_a_wide_beam_changes_nothing_and_a_narrow_one_still_answers(system, monkeypatch):
    run("train-lm -o lm", system.train)
    decode = "decode --lm lm --model", system.model, system.test_mfcc
    exact = pipe(decode, "export --format ctm").stdout
    monkeypatch.setattr(recognition, "PRUNED_NODES", 0)
    assert pipe((*decode, "--beam 400"), "export --format ctm").stdout == exact
    assert score((*decode, "--beam 1"))["undecoded"] == 0
    model = load_model(system.model).content
    decoder = recognition.Decoder(model, ngram_graph(read_arpa(Path("lm")), model.lexicon))
    features = next(iter(load(system.test_mfcc).values())).streams["features"]
    assert next(iter(decoder.trellis(features).best(3).values())) == pytest.approx(
        decoder.decode(features).score
    )


def test_wrong_words_get_less_confidence(system):
    pipe(("featurize", system.noisy), ("decode -o out.h5 --model", system.model))
    sure = {True: [], False: []}
    for utterance in load("out.h5").values():
        for word, _, _, confidence in utterance.streams["words"]:
            sure[word in utterance.text.split()].append(confidence)
    assert 1 >= np.mean(sure[True]) > np.mean(sure[False]) + 0.1 > 0.1


def test_tuning_lowers_the_errors_and_is_stored(system):
    run("featurize -o dev.h5", system.noisy)
    run("train-hmm --word-penalty -150 -o am.h5 --lexicon", system.lexicon, system.train_mfcc)
    run("tune -o tuned.h5 dev.h5 --model am.h5")
    assert info("tuned.h5")["decoding"]["word_penalty"] > -150
    before, after = (score(("decode dev.h5 --model", x)) for x in ("am.h5", "tuned.h5"))
    assert after["errors"] < before["errors"]
    assert after["overlap"]["recordings"] == 18 and before["overlap"] is None
