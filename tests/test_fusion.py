"""The lips' model, N-best lists, fusion and its policies."""

import itertools
from pathlib import Path

import numpy as np
import pytest
from helpers import hiss, info, load, pipe, refused, run, score, write_wav
from hypothesis import given
from hypothesis import strategies as st
from test_search import random_hmm
from videos import write_clip

from asrkit.acoustic.transforms import Scatter, delta_transform, estimate_lda
from asrkit.archive.models import load_model
from asrkit.estimation.convert import from_hmmlearn
from asrkit.frontend.cepstrum import with_deltas
from asrkit.fusion.automaton import automaton, grid_search
from asrkit.fusion.policy import SNR_ESTIMATORS
from asrkit.language.word_graph import bigram
from asrkit.search.recognition import Aligner, Decoder


def test_lips_are_learned_from_the_audios_times(av, system):
    assert [t.matrix.shape for t in load_model(av.video_model).content.transforms] == [(751, 24)]
    assert score(("decode --model", av.video_model, av.test_lips))["accuracy"] > 80
    assert "give --alignment" in run("train-hmm --gaussians 1 -o flat.h5", av.train_lips).stderr
    assert score(("decode --model flat.h5", av.test_lips))["accuracy"] > 40
    assert "is not in" in refused("train-hmm --alignment", av.aligned, av.test_lips)
    assert "--kind lips against mfcc" in refused("decode --model", system.model, av.test_lips)


def test_lda_finds_the_direction_that_separates_the_classes():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=4000)
    frames = rng.normal(size=(4000, 3)) * [1, 2, 0.5] + labels[:, None] * [3, 0, 0] + 7
    parts = (Scatter.of(frames[i::2], labels[i::2], 3) for i in (0, 1))
    projected = estimate_lda(parts, np.array([0]), 1)(frames)[:, 0]
    assert abs(np.corrcoef(projected, frames[:, 0])[0, 1]) > 0.999
    assert (projected.mean(), projected[labels == 1].std()) == pytest.approx((0, 1), abs=0.05)
    np.testing.assert_allclose(
        delta_transform(3, 2)(frames)[4:-4], with_deltas(frames, 2)[4:-4], atol=1e-5
    )


@given(st.integers(0, 10_000))
def test_n_best_lists_equal_the_enumeration_of_all_sentences(seed):
    rng = np.random.default_rng(seed)
    model = from_hmmlearn(
        {"a": random_hmm(rng, 2), "b": random_hmm(rng, 3), "<sil>": random_hmm(rng, 2)}
    )
    x, table = rng.normal(100, 2, (4, 5)).astype("f"), rng.dirichlet(np.ones(3), 3)
    aligner, expected = Aligner(model, ["a", "b"]), {}
    for sentence in (s for n in range(5) for s in itertools.product([0, 1], repeat=n)):
        words = tuple("ab"[i] for i in sentence)
        grammar = sum(np.log(table[pair]) for pair in itertools.pairwise([2, *sentence, 2]))
        expected[words] = aligner.align(x, list(words)).score + grammar - len(words)
    trellis = Decoder(model, bigram(["a", "b"], table), penalty=1).trellis(x)
    found = trellis.best(99)
    assert found == pytest.approx(expected)
    assert list(found.values()) == pytest.approx(sorted(expected.values(), reverse=True))
    assert trellis.score(("a",) * 5) == -np.inf


def test_decode_lists_the_n_best(system):
    run("decode --nbest 5 -o hyp.h5 --model", system.model, system.test_mfcc)
    single = load(system.hyp)
    for key, utterance in load("hyp.h5").items():
        texts, scores = utterance.streams["nbest"]["text"], utterance.streams["nbest"]["score"]
        assert len(set(texts)) == 5 and (np.diff(scores) <= 0).all()
        assert (texts[0], pytest.approx(scores[0])) == tuple(single[key].streams["nbest"][0])
    assert run("export hyp.h5 --format nbest").stdout.splitlines()[1].split()[:2] == [
        "synth1-v00-000",
        "2",
    ]


def test_the_extreme_weights_give_the_single_streams(av, system):
    def said(*stage):
        return pipe(stage, "subset --snr clean", "export").stdout

    assert said(*av.fuse, "--weight 0") == said("decode --model", system.model, av.test)
    assert said(*av.fuse, "--weight 1") == said("decode --model", av.video_model, av.test_lips)


def test_fused_scores_are_the_weighted_sum(av, system):
    run(*av.fuse, "--weight 0.3 -o hyp.h5")
    key = "synth1-v00-000"
    fused = load("hyp.h5")[f"{key}-white-0dB"]
    heard = Decoder(load_model(system.model).content).trellis(
        load(av.test)[fused.id].streams["features"]
    )
    seen = Decoder(load_model(av.video_model).content).trellis(
        load(av.test_lips)[key].streams["features"]
    )
    listed = {tuple(text.split()): value for text, value in fused.streams["nbest"]}
    assert listed.keys() == {*heard.best(10), *seen.best(10)}
    assert listed == pytest.approx({s: 0.7 * heard.score(s) + 0.3 * seen.score(s) for s in listed})
    assert tuple(fused.streams["words"]["label"]) == max(listed, key=listed.get)
    assert f"{fused.id} video_weight 0.3\n" in run("export hyp.h5 --format measures").stdout


@pytest.mark.parametrize("method", list(SNR_ESTIMATORS))
def test_a_policy_gives_the_lips_more_weight_in_more_noise(av, system, method):
    # The drawn lips are so good that any caution would favour them even in quiet.
    run(*av.train_fusion, "--caution 0 -o policy.h5 --method", method)
    run(*av.fuse, "--policy policy.h5 -o hyp.h5")
    weights = {key: x["mean_video_weight"] for key, x in info("hyp.h5")["conditions"].items()}
    assert weights["clean"] < weights["white--15dB"] >= 0.7
    streams = [(system.model, av.test), (av.video_model, av.test_lips)]
    audio, lips = (score(("decode --model", *stream))["accuracy"] for stream in streams)
    assert score("subset hyp.h5")["accuracy"] > max(audio, lips - 1)


def test_a_policy_belongs_to_its_models(av, system):
    assert "other models" in refused(*av.fuse, "--policy", av.policy, "--model", system.word_model)
    assert "not both" in refused(*av.fuse, "--policy", av.policy, "--weight 1")
    assert "none of the utterances" in refused(*av.fuse, "--video", av.dev_lips)


def test_what_is_left_of_a_broken_clip_decides(av, system):
    original = load(system.test)["synth1-v00-001"]
    audio, frames = original.streams["audio"], original.streams["video"]
    half_hidden = frames.copy()
    half_hidden[: len(frames) // 2] = 0
    Path("f").mkdir()
    write_clip("f/black.mkv", 0 * frames, audio)
    write_clip("f/mute.mkv", frames)
    write_clip("f/half.mkv", half_hidden, audio)
    write_clip(
        "f/static.mkv", np.random.default_rng(0).integers(256, size=frames.shape, dtype="u1"), audio
    )
    write_wav("f/blind.wav", audio)
    Path("f/corrupt.mp4").write_bytes(hiss(999).tobytes())
    pipe("import f", "add-noise --snr 40,30 -o clips.h5")
    run("featurize clips.h5 --kind lips -o lips.h5")
    fuse = "fuse --video lips.h5 -o hyp.h5 --policy", av.policy, *av.models
    log = pipe("featurize clips.h5", fuse).stderr
    assert (
        log.count("black: it has no usable video") == log.count("mute: it has no usable sound") == 1
    )
    results = {u.source: u for u in load("hyp.h5").values()}
    assert "words" not in results.pop("corrupt").streams
    assert {" ".join(u.streams["words"]["label"]) for u in results.values()} == {original.text}
    assert [results[x].measures["video_weight"] for x in ("black", "blind", "mute")] == [0, 0, 1]
    assert results["static"].measures["video_weight"] < 0.1


@given(st.lists(st.integers(0, 30), min_size=11, max_size=11), st.integers(0, 99))
def test_the_automaton_finds_what_grid_search_does(errors, seed):
    errors = np.array(errors)
    assert (
        errors[automaton(errors, np.random.default_rng(seed))[0]]
        == errors[grid_search(errors)]
        == errors.min()
    )


@pytest.mark.parametrize("method", ["grid", "imm", "csmaf"])
def test_blind_snrs_rise_with_the_true_one_whatever_the_gain(method):
    noise = np.random.default_rng(0).gamma(50, 1 / 50, 400)
    speech = np.sin(np.arange(400) * np.pi / 15) ** 8 * (np.arange(400) // 100 % 2)
    for snr in (0, 10):
        levels = 10 * np.log10(noise + speech / speech.mean() * 10 ** (snr / 10))
        assert SNR_ESTIMATORS[method](levels, 100) == pytest.approx(snr, abs=2)
        assert SNR_ESTIMATORS[method](levels + 37, 100) == pytest.approx(snr, abs=2)
