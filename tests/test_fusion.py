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

import asrkit
from asrkit.acoustic.scores import ModelScores
from asrkit.acoustic.transforms import Scatter, delta_transform, estimate_lda
from asrkit.archive.models import load_model
from asrkit.archive.trained import load_trained
from asrkit.estimation.convert import from_hmmlearn
from asrkit.frontend.cepstrum import with_deltas
from asrkit.fusion.automaton import WEIGHTS, automaton, grid_search
from asrkit.fusion.policy import SNR_ESTIMATORS, Cues, Distrust, Trials, train_policy
from asrkit.fusion.reading import Reader
from asrkit.language.word_graph import bigram
from asrkit.search.recognition import Aligner, Decoder
from asrkit.visual.lips import Lips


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
    decoder = Decoder(model, bigram(["a", "b"], table), penalty=1)
    trellis = decoder.trellis(x)
    found = trellis.best(99)
    assert found == pytest.approx(expected)
    assert list(found.values()) == pytest.approx(sorted(expected.values(), reverse=True))
    assert trellis.score(("a",) * 5) == -np.inf
    scores = ModelScores.of(model, x)
    alone = {words: decoder.graph_search.path_of(scores, words).score for words in expected}
    assert alone == pytest.approx(expected)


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


def with_other_lips(lips, change):
    """Write other.h5, with each clip's lip features changed."""
    utterances = list(load(lips).values())
    for utterance in utterances:
        utterance.streams["features"] = change(utterance.streams["features"])
    asrkit.write_archive("other.h5", utterances, like=asrkit.open_archive(lips))
    return "--video other.h5"


@pytest.mark.parametrize("is_released", [False, True])
def test_lips_that_the_model_does_not_know_leave_the_words_to_the_audio(av, system, is_released):
    trained = load_trained(av.policy, "fusion")
    if is_released:  # such a policy has not stored how well the lips usually fit
        for name in ("video_likeness", "doubtful_weights", "word_calibration"):
            del trained.content.policy.arrays[name]
    trained.save("policy.h5")
    run(*av.fuse, "--policy policy.h5 -o own.h5")
    own = [u.measures["distrust"] for u in load("own.h5").values()]
    assert own.count(Distrust.STRANGE_LIPS) < 0.1 * len(own) and Distrust.NOISY_SOUND in own
    order = np.random.default_rng(0).permutation(150)
    strange = with_other_lips(av.test_lips, lambda features: features[:, order])
    log = run(*av.fuse, strange, "--policy policy.h5 -o hyp.h5").stderr
    assert Distrust.STRANGE_LIPS.reason in log
    assert {u.measures["distrust"] for u in load("hyp.h5").values()} == {Distrust.STRANGE_LIPS}
    heard = pipe(("decode --model", system.model, av.test), "export").stdout
    assert run("export hyp.h5").stdout == heard != pipe((*av.fuse, strange), "export").stdout


def test_the_weights_for_doubtful_lips_are_learned_from_spoiled_video():
    rng = np.random.default_rng(0)
    spoiled = np.arange(600) % 2 == 1
    cues = rng.normal(1, 0.01, (600, len(Cues._fields)))
    cues[spoiled, -1] -= 0.11
    errors = abs(WEIGHTS - np.where(spoiled, 0.2, 0.8)[:, None])

    def weights(rows):
        trials = Trials(cues[rows], errors[rows], spoiled[rows])
        policy = train_policy("automaton", trials, levels=3, caution=0, seed=0)
        return [policy.choose(Cues(*[1] * 6, x)).video_weight for x in (1, 0.89, 0.84, 0.7)]

    assert weights(slice(None)) == pytest.approx([0.8, 0.2, 0.2, 0])
    assert weights(~spoiled) == pytest.approx([0.8, 2 / 3, 0.375, 0])


def test_spoiled_video_is_matched_to_its_own_audio(av, system):
    pipe("synth --voices 3 --utterances 1 --seed 2", "spoil-video --spoiling blur -o blurred.h5")
    run("featurize blurred.h5 --kind lips -o spoiled.h5")
    run(*av.train_fusion, "--spoiled-video spoiled.h5 -o policy.h5")
    learned, plain = (
        load_trained(x, "fusion").content.policy.arrays for x in ("policy.h5", av.policy)
    )
    assert (learned["video_likeness"] == plain["video_likeness"]).all()
    assert (learned["word_calibration"] != plain["word_calibration"]).any()
    assert "no spoiled video" in refused(*av.train_fusion, "--spoiled-video", av.dev_lips)
    assert "another spoiling" in refused("fuse", av.dev, "--video spoiled.h5", *av.models)


def test_timed_scores_hold_each_word_to_the_other_streams_times(av, system):
    utterance = load(av.test)["synth1-v00-000"]
    decoder, features = Decoder(load_model(system.model).content), utterance.streams["features"]
    heard, said = Reader(decoder, 1, 100, 0)(features), tuple(utterance.text.split())
    free = heard.path(said)
    assert heard.path_timed_by(heard, said).score == pytest.approx(free.score)
    held = heard.path_timed_by(Reader(decoder, 1, 100, -0.1)(features), said)
    assert held.score < free.score
    for word, own in zip(held.words(), free.words(), strict=True):
        assert own.start - 15 <= word.start <= own.start - 5


def test_a_synchronous_policy_takes_the_lips_times_only_in_noise(av):
    run(*av.train_fusion, "--synchronous -o policy.h5")
    run(*av.fuse, "--policy policy.h5 -o hyp.h5")
    trained = load_trained("policy.h5", "fusion")
    del trained.content.policy.arrays["synchronous"]
    trained.save("apart.h5")
    run(*av.fuse, "--policy apart.h5 -o free.h5")
    free, changed = load("free.h5"), []
    for u in load("hyp.h5").values():
        cues = Cues(*(u.measures[f"fusion_{name}"] for name in Cues._fields))
        if u.streams["nbest"].tolist() != free[u.id].streams["nbest"].tolist():
            changed.append(cues.needs_video_times)
        if free[u.id].measures["video_weight"] and cues.needs_video_times:
            times = [x.streams["words"][["label", "start"]].tolist() for x in (u, free[u.id])]
            assert times[0] == times[1] or [x for x, _ in times[0]] != [x for x, _ in times[1]]
    assert changed and all(changed)
    assert score("subset hyp.h5")["accuracy"] >= score("subset free.h5")["accuracy"] - 1


def test_fused_confidences_are_probabilities(av):
    run(*av.fuse, "--policy", av.policy, "-o hyp.h5")
    found = load("hyp.h5").values()
    right = [" ".join(u.streams["words"]["label"]) == u.text for u in found]
    sure = [u.measures["confidence"] for u in found]
    assert np.mean(sure) == pytest.approx(np.mean(right), abs=0.12) and max(sure) < 1


def test_fusion_adapts_and_prunes_as_decode_does(av, system, monkeypatch):
    run("train-lm -o lm.arpa", system.train)
    run("subset --snr 10 --first 6 -o some.h5", av.test)
    fuse = "fuse some.h5 --lm lm.arpa --video", av.test_lips, *av.models

    def tops(*command):
        run(*command, "-o hyp.h5")
        return dict(u.streams["nbest"][0].tolist() for u in load("hyp.h5").values())

    adapted = tops("decode some.h5 --lm lm.arpa --adapt 1 --model", system.model)
    assert tops(*fuse, "--adapt 1 --weight 1e-9") == pytest.approx(adapted)
    assert tops(*fuse, "--weight 1e-9") != pytest.approx(adapted)
    whole = tops(*fuse)
    monkeypatch.setattr("asrkit.search.recognition.PRUNED_NODES", 0)
    assert tops(*fuse, "--beam 1e5") == pytest.approx(whole)


@pytest.mark.parametrize("sound", [np.zeros(24000), hiss(24000), None])
def test_a_mouth_that_says_nothing_gives_no_words_without_speech(av, system, sound):
    resting = load(system.test)["synth1-v00-001"].streams["video"][:1].repeat(38, axis=0)
    grain = np.random.default_rng(0).normal(0, 3, resting.shape)
    write_clip("a.mkv", np.clip(resting + grain, 0, 255).astype("u1"), sound)
    for weighing in (["--weight 0.9"], ["--policy", av.policy]):
        run("bundle -o system.h5", *av.models, *weighing)
        assert run("transcribe --system system.h5 a.mkv").stdout == "a\n"


def test_noisy_copies_share_one_tracking_of_their_video(av, system, monkeypatch):
    original = load(system.test)["synth1-v00-001"].streams
    write_clip("a.mkv", original["video"], original["audio"])
    pipe("import a.mkv", "add-noise --snr 9,0,-9 -o noisy.h5")
    run("export noisy.h5 --format kaldi -o data")
    run("bundle -o system.h5", *av.models)
    tracked, track = [], Lips.of_copies
    monkeypatch.setattr(Lips, "of_copies", lambda *x: tracked.append(len(x[-1])) or track(*x))
    fused = pipe("decode noisy.h5 --system system.h5 --jobs 1", "export").stdout
    said = run("transcribe --jobs 1 --system system.h5 data").stdout
    assert sorted(said.splitlines()) == sorted(fused.splitlines())
    assert tracked == [3, 3]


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
