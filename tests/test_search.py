"""Emissions, re-estimation and the search, against scipy, hmmlearn and enumeration."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from helpers import load, run
from hmmlearn.hmm import GMMHMM
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp, softmax
from scipy.stats import norm

from asrkit.acoustic.emissions import accumulate, log_likelihoods, pack
from asrkit.acoustic.mixtures import Mixtures, reestimate, split
from asrkit.acoustic.scores import ModelScores
from asrkit.acoustic.transforms import Transform
from asrkit.archive.models import load_model, save_model
from asrkit.errors import AsrkitError
from asrkit.estimation.convert import from_hmmlearn, to_hmmlearn
from asrkit.language.arpa import ngram_graph
from asrkit.language.lexicon import Lexicon
from asrkit.language.ngrams import estimate_ngrams
from asrkit.language.word_graph import bigram
from asrkit.search import graph_search, pruning, recognition, trellis, viterbi
from asrkit.search.recognition import Aligner, Decoder
from asrkit.search.scores import ScoreTable

seeds = st.integers(0, 10_000)


def random_mixtures(rng, count, size, dims=5):
    weights = rng.dirichlet(np.ones(size), count) * (rng.random((count, size)) < 0.7)
    weights[:, -1] += 0.1
    shape = count, size, dims
    weights /= weights.sum(axis=1, keepdims=True)
    return Mixtures(weights, rng.normal(100, 2, shape), rng.uniform(0.3, 3, shape))


def slow_joint(mixtures, frames):
    densities = norm.logpdf(frames[:, None, None], mixtures.means, mixtures.variances**0.5)
    with np.errstate(divide="ignore"):
        return densities.sum(axis=3) + np.log(mixtures.weights)


def random_hmm(rng, states, size=2):
    hmm, mixtures = GMMHMM(states, size, init_params=""), random_mixtures(rng, states, size)
    hmm.startprob_, hmm.transmat_ = (
        rng.dirichlet(np.ones(states)),
        rng.dirichlet(np.ones(states), states),
    )
    hmm.weights_ = rng.dirichlet(np.ones(size), states)
    hmm.means_, hmm.covars_, hmm.n_features = mixtures.means, mixtures.variances, 5
    return hmm


@pytest.mark.parametrize(("count", "size", "frames"), [(1, 1, 1), (90, 7, 500), (2, 400, 9)])
def test_likelihoods_equal_scipys(count, size, frames):
    rng = np.random.default_rng(count)
    mixtures, x = random_mixtures(rng, count, size), rng.normal(100, 4, (frames, 5)).astype("f")
    wanted = rng.permutation(count)
    expected = logsumexp(slow_joint(mixtures, x), axis=2)[:, wanted]
    np.testing.assert_allclose(log_likelihoods(pack(mixtures), x, wanted), expected, 1e-5, 1e-4)


def test_an_update_equals_textbook_em():
    rng = np.random.default_rng(0)
    mixtures, x = random_mixtures(rng, 3, 3), rng.normal(100, 2, (3000, 5)).astype("f")
    owner, scorer = 2 * rng.integers(2, size=3000), pack(mixtures)
    moments, total = accumulate(scorer, x, np.argsort(owner), np.bincount(owner))
    new = reestimate(mixtures, moments, scorer.centre, variance_floor=np.zeros(5), smoothing=0)
    joint = slow_joint(mixtures, x)[np.arange(3000), owner]
    assert total == pytest.approx(logsumexp(joint, axis=1).sum(), rel=1e-5)
    for m, g in np.argwhere(mixtures.weights).tolist():
        if m == 1:  # it had no frames
            assert np.array_equal(new.means[m, g], mixtures.means[m, g])
            continue
        share, own = softmax(joint, axis=1)[owner == m, g], x[owner == m].astype(float)
        mean = np.average(own, 0, share)
        assert new.weights[m, g] == pytest.approx(share.mean(), rel=1e-3)
        np.testing.assert_allclose(new.means[m, g], mean, atol=1e-3)
        np.testing.assert_allclose(
            new.variances[m, g], np.average((own - mean) ** 2, 0, share), 1e-3
        )


@given(seeds, st.integers(1, 30), st.booleans())
def test_floors_hold_on_any_scrap_of_data(seed, frames, constant):
    rng = np.random.default_rng(seed)
    mixtures = random_mixtures(rng, 3, 2)
    x = rng.normal(0, 0 if constant else 50, (frames, 5)).astype("f")
    owner = np.sort(rng.integers(3, size=frames))
    for _ in range(3):
        mixtures = split(mixtures, np.full(3, 8))
        scorer = pack(mixtures)
        moments, _ = accumulate(scorer, x, np.arange(frames), np.bincount(owner))
        floor = np.full(5, 0.1)
        mixtures = reestimate(mixtures, moments, scorer.centre, variance_floor=floor, smoothing=0)
        assert np.isfinite(mixtures.means).all() and mixtures.variances.min() >= 0.1
        np.testing.assert_allclose(mixtures.weights.sum(axis=1), 1)


@given(seeds, st.integers(1, 6), st.integers(1, 60))
def test_scores_and_paths_equal_hmmlearns(seed, states, frames):
    rng = np.random.default_rng(seed)
    hmm, x = random_hmm(rng, states), rng.normal(100, 2, (frames, 5)).astype("f")
    model = from_hmmlearn({"word": hmm})
    path = Aligner(model, ["word"]).align(x, ["word"])
    expected_score, expected_states = hmm.decode(x)
    assert path.score == pytest.approx(expected_score, rel=1e-5)
    assert np.array_equal(path.states, expected_states)
    assert to_hmmlearn(model, "word").score(x) == pytest.approx(hmm.score(x))


@pytest.mark.parametrize("name", ["model", "word_model"])
def test_trained_models_convert_to_hmmlearn(system, name):
    model = load_model(getattr(system, name)).content
    utterance = next(iter(load(system.test_mfcc).values()))
    features, words = utterance.streams["features"], utterance.text.split()
    path = Aligner(model, words).align(features, words)
    for word, start, stop in path.words():
        hmm, states = (
            to_hmmlearn(model, word),
            model.states_of(model.units_of(model.lexicon[word][0])),
        )
        ours = log_likelihoods(model.scorer, features[start:stop], model.state_mixture[states])
        np.testing.assert_allclose(ours, hmm._compute_log_likelihood(features[start:stop]), 1e-4)
        assert np.mean(states[hmm.predict(features[start:stop])] == path.states[start:stop]) > 0.9


def test_a_model_from_hmmlearn_decodes_through_the_command(system):
    trained = load_model(system.word_model)
    words = {
        word: to_hmmlearn(trained.content, word) for word in [*trained.content.vocabulary, "<sil>"]
    }
    save_model("back.h5", replace(trained, content=from_hmmlearn(words, end_in_last_state=True)))
    run("decode --model back.h5 -o hyp.h5", system.test_mfcc)
    assert run("export hyp.h5").stdout == run("export", system.test).stdout
    words["one"].means_[0, 0, 0] = np.nan
    with pytest.raises(AsrkitError, match="one has NaN"):
        from_hmmlearn(words)


@given(seeds)
def test_decoding_finds_the_best_of_all_sentences(seed):
    rng = np.random.default_rng(seed)
    model = from_hmmlearn(
        {"a": random_hmm(rng, 2), "b": random_hmm(rng, 3), "<sil>": random_hmm(rng, 1)}
    )
    x, table = rng.normal(100, 2, (5, 5)).astype("f"), rng.dirichlet(np.ones(3), 3)
    aligner = Aligner(model, ["a", "b"])

    def total(sentence):
        grammar = sum(np.log(table[pair]) for pair in itertools.pairwise([2, *sentence, 2]))
        return aligner.align(x, ["ab"[i] for i in sentence]).score + 2 * grammar - len(sentence)

    best = max((s for n in range(6) for s in itertools.product([0, 1], repeat=n)), key=total)
    path = Decoder(model, bigram(["a", "b"], table), penalty=1, lm_weight=2).decode(x)
    assert [word.label for word in path.words()] == ["ab"[i] for i in best]
    assert path.score == pytest.approx(total(best))


def test_a_long_recording_is_searched_in_blocks_with_the_same_result(system, monkeypatch):
    decoder = Decoder(load_model(system.model).content)
    features = np.concatenate([u.streams["features"] for u in load(system.test_mfcc).values()])
    whole = decoder.decode(features)
    monkeypatch.setattr(graph_search, "TRELLIS_CELLS", 1)
    monkeypatch.setattr(viterbi, "KERNEL_STEPS", 5000)
    in_blocks = decoder.decode(features)
    assert (
        len(whole.words()) > 50
        and in_blocks.segments("state").listed() == whole.segments("state").listed()
    )
    assert in_blocks.score == pytest.approx(whole.score)


def test_the_search_needs_nothing_but_scores(system):
    model = load_model(system.model).content
    said = [model.units_of(model.lexicon[word][0]) for word in ("two", "nine")]
    states = model.state_mixture[model.states_of(said[0] + said[1])].repeat(3)
    scores = ScoreTable(np.where(states[:, None] == np.arange(len(model.mixtures)), 0, -50))
    decoded = Decoder(model).search(scores)
    aligned = Aligner(model, ["two", "nine"]).search(scores, ["two", "nine"])
    assert [word.label for word in decoded.words()] == ["two", "nine"]
    assert decoded.words() == aligned.words()
    assert np.array_equal(model.state_mixture[aligned.states], states)


@pytest.mark.parametrize("pruned_nodes", [0, 10**9])
def test_a_reweighted_search_equals_one_built_anew(system, monkeypatch, pruned_nodes):
    monkeypatch.setattr(recognition, "PRUNED_NODES", pruned_nodes)
    model = load_model(system.model).content
    features = next(iter(load(system.test_mfcc).values())).streams["features"]
    scores, decoder = ModelScores.of(model, features), Decoder(model, phones=True)
    for penalty, weight in [(-40, 1), (90, 20)]:
        expected = Decoder(model, phones=True, penalty=penalty, lm_weight=weight).decode(features)
        found = decoder.search_with(penalty, weight).best_path(scores)
        assert found.words() == expected.words()
        assert found.score == pytest.approx(expected.score) != decoder.decode(features).score


@pytest.mark.parametrize("order", [0, 1, 3])
@pytest.mark.parametrize("block", [7, 1024])
def test_the_beam_finds_the_exact_path_among_words_that_begin_alike(
    system, monkeypatch, order, block
):
    rng, model = np.random.default_rng(order), load_model(system.model).content
    said = [
        (f"w{i % 150}", tuple(rng.choice(model.phones[:4], rng.integers(1, 5)).tolist()))
        for i in range(180)
    ]
    words = list(dict(said))
    model = replace(model, lexicon=Lexicon(said), vocabulary=words)
    sentences = [rng.choice(words, 6, p=softmax(-np.log(np.arange(1, 151)))) for _ in range(300)]
    lm = estimate_ngrams([x.tolist() for x in sentences], order) if order else None
    graph = ngram_graph(lm, model.lexicon) if lm else None
    monkeypatch.setattr(recognition, "PRUNED_NODES", 10**9)
    exact = Decoder(model, graph)
    monkeypatch.setattr(recognition, "PRUNED_NODES", 0)
    monkeypatch.setattr(pruning, "_BLOCK_FRAMES", block)
    pruned = Decoder(model, graph)
    for _ in range(5):
        units = [x for word in rng.choice(words, 5) for x in model.units_of(model.lexicon[word][0])]
        spoken = model.state_mixture[model.states_of(units).repeat(3)]
        table = rng.normal(0, 4, (len(spoken), len(model.mixtures)))
        table[np.arange(len(spoken)), spoken] += 15
        found, expected = (x.search(ScoreTable(table)) for x in (pruned, exact))
        assert found.score == pytest.approx(expected.score)
        assert found.words() == expected.words()


def test_an_n_best_list_that_outgrows_its_limit_is_refused(system, monkeypatch):
    features = next(iter(load(system.test_mfcc).values())).streams["features"]
    found = Decoder(load_model(system.model).content).trellis(features)
    monkeypatch.setattr(trellis, "MAX_CELLS", 50_000)
    assert len(found.best(2)) == 2
    with pytest.raises(AsrkitError, match="Ask for fewer"):
        found.best(1000)


def test_a_models_transforms_are_stored_and_applied(system):
    trained = load_model(system.model)
    later_and_doubled = Transform(
        np.array([0, 1]), np.vstack([np.zeros((39, 39)), 2 * np.eye(39), np.ones(39)])
    )
    save_model(
        "am.h5", replace(trained, content=replace(trained.content, transforms=(later_and_doubled,)))
    )
    x = np.random.default_rng(0).normal(size=(3, 39))
    np.testing.assert_allclose(
        load_model("am.h5").content.observations(x), 2 * x[[1, 2, 2]] + 1, 1e-6
    )


@pytest.mark.parametrize(
    "features", [np.zeros((9, 13)), np.full((9, 39), np.nan), np.zeros((0, 39))]
)
def test_unfit_arrays_never_reach_the_kernels(system, features):
    with pytest.raises(AsrkitError, match="the features"):
        Decoder(load_model(system.model).content).decode(features)
