"""Learned masks, multi-condition data, triphones, adaptation and the state network."""

from pathlib import Path

import numpy as np
import pytest
from helpers import corpus_of, edited_corpus, hiss, info, load, pipe, refused, run, score
from scipy.stats import norm, truncnorm

from asrkit.acoustic.adaptation import adapted, estimate_map
from asrkit.archive.models import load_model
from asrkit.archive.reader import open_archive
from asrkit.frontend.bounded import Bounded
from asrkit.frontend.cepstrum import mean_frame
from asrkit.frontend.prior import MixturePrior, speech_level
from asrkit.stages.common.transcripts import Transcripts
from asrkit.training.timings import Timings


def test_a_learned_mask_helps_a_clean_trained_model(system, learned):
    recognise = "featurize", ("decode --model", system.model)
    masked = ("mask", system.noisy, "--model", learned.mask)
    plain = score(("subset", system.noisy), *recognise)["noisy"]["wer"]
    assert score(masked, "reconstruct", *recognise)["noisy"]["wer"] < 0.6 * plain
    bounded = ("reconstruct --method bounded --prior", system.prior)
    assert score(masked, bounded, *recognise)["noisy"]["wer"] < plain


def test_a_learned_mask_ignores_the_gain_and_survives_odd_audio(system, learned):
    audio = next(iter(load(system.test).values())).streams["audio"] / 10
    odd = {"a": audio, "loud": 10 * audio, "one": hiss(1), "zeros": np.zeros(9000)}
    run("mask -o out.h5 --model", learned.mask, corpus_of(odd | {"long": hiss(300_000)}))
    masks = {key: u.streams["mask"] for key, u in load("out.h5").items()}
    np.testing.assert_allclose(masks["a"], masks["loud"], atol=0.01)
    assert all(mask.min() > 0 and mask.max() <= 1 for mask in masks.values())


def test_mask_training_wants_clean_speech_and_ignores_the_jobs(system):
    assert "added noise" in refused("train-mask", system.noisy)
    assert "one range" in refused("train-mask --snr 0,5", system.train)
    for jobs in (1, 2):
        run(f"train-mask --steps 3 --width 8 -j {jobs} -o {jobs}.h5", system.test)
        run(f"mask --model {jobs}.h5 -o out{jobs}.h5", system.test)
    for one, two in zip(load("out1.h5").values(), load("out2.h5").values(), strict=True):
        assert np.array_equal(one.streams["mask"], two.streams["mask"])


def test_bounded_reconstruction_equals_the_truncated_means():
    rng = np.random.default_rng(0)
    means, weights = rng.normal(-3, 1, (3, 4)).astype("f"), np.array([0.5, 0.3, 0.2], "f")
    logmel, mask = rng.normal(0, 1, (30, 4)).astype("f"), rng.integers(2, size=(30, 4)).astype("f")
    prior = MixturePrior(np.array([0]), weights, means, np.ones_like(means))
    z = (logmel - speech_level(logmel))[:, None] - means
    scores = np.where(mask[:, None], norm.logpdf(z), norm.logcdf(z)).sum(axis=2) + np.log(weights)
    shares = np.exp(scores / 2) / np.exp(scores / 2).sum(axis=1, keepdims=True)
    covered = (shares[..., None] * (means + truncnorm.mean(-np.inf, z))).sum(axis=1)
    expected = np.where(mask, logmel, covered + speech_level(logmel))
    np.testing.assert_allclose(Bounded(prior)(logmel, mask), expected, atol=0.1)


def test_trimming_hardly_moves_the_mean_frame():
    speech, pause = np.random.default_rng(0).normal(5, 1, (100, 23)), np.full((20, 23), -5.0)
    spoken = np.vstack([speech, pause, speech])
    whole = np.vstack([pause, spoken, pause])
    np.testing.assert_allclose(mean_frame(whole), whole.mean(axis=0))
    assert np.abs(whole.mean(axis=0) - spoken.mean(axis=0)).min() > 1.2
    assert np.abs(mean_frame(whole) - mean_frame(spoken)).max() < 0.3


def test_augment_keeps_the_originals_and_makes_new_speakers(system):
    run("augment --copies 5 --snr 3:7 -o out.h5", system.test)
    originals, copies = load(system.test), load("out.h5")
    assert len(copies) == 5 * len(originals) and info("out.h5")["speakers"] == 5 * 3
    for key, original in originals.items():
        assert np.array_equal(copies[key].streams["audio"], original.streams["audio"])
        assert copies[f"{key}-copy4"].condition == "clean"
        assert 3 <= copies[f"{key}-copy1"].snr <= 7 and copies[f"{key}-copy1"].source == key
        assert copies[f"{key}-copy2"].text in (original.text, "")
    run("augment --speed 0 -o same.h5", system.test)
    for copy in load("same.h5").values():
        original = originals[copy.source]
        assert (copy.seconds, copy.text) == (original.seconds, original.text)
    assert "added noise" in refused("augment", system.noisy)
    assert "could clash" in refused("augment --skip-bad same.h5")


def test_a_copy_of_another_length_is_not_given_the_originals_times(system):
    pipe(("augment --copies 3", system.test), "featurize -o copies.h5")
    run("align -o aligned.h5 --model", system.model, system.test_mfcc)
    with open_archive("aligned.h5") as aligned, open_archive("copies.h5") as copies:
        timings = Timings(aligned, copies.schema.streams["features"], Transcripts(None, "", ""))
        for copy in copies:
            assert timings.check(copy) and (timings.of(copy) is None) == ("copy" in copy.id)


def test_the_full_system_beats_the_plain_one(system, learned):
    best = score(("decode", learned.noisy, "--model", learned.model))
    plain = score(("featurize", system.noisy), ("decode --model", system.model))
    assert best["noisy"]["wer"] < 0.3 * plain["noisy"]["wer"]
    assert best["conditions"][0]["wer"] <= 5
    facts = info(learned.model)
    assert facts["network"] and facts["decoding"]["adaptation_passes"] == 2
    assert "--allow-mismatch" in refused("decode --model", learned.model, system.test_mfcc)


def test_a_clean_copy_never_helps_a_noisy_one(learned):
    decode, noisy = ("decode --model", learned.model), "subset --snr 5"
    together = pipe((*decode, learned.noisy), noisy, "export --format nbest").stdout
    assert together == pipe((noisy, learned.noisy), decode, "export --format nbest").stdout
    unadapted = pipe((noisy, learned.noisy), (*decode, "--adapt 0"), "export --format nbest")
    assert together != unadapted.stdout


def test_adaptation_is_safe_with_no_speakers_and_next_to_no_speech(system):
    anonymous = edited_corpus(system.test, lambda _, audio, text: (audio, text))
    decode = "decode --adapt 2 --model", system.model
    assert (
        score(("featurize", anonymous), decode)["errors"]
        <= score(("subset", system.hyp))["errors"] + 1
    )
    odd = corpus_of({"one": hiss(1), "short": hiss(800), "zeros": np.zeros(9000)})
    pipe(("featurize", odd), (*decode, "-o out.h5"))
    assert np.isfinite(load("out.h5")["zeros"].streams["nbest"]["score"]).all()


def test_fmllr_undoes_an_affine_distortion(system):
    model, rng = load_model(system.word_model).content, np.random.default_rng(0)
    states = rng.integers(len(model.state_mixture), size=20_000)
    mixtures = model.mixtures.take(model.state_mixture[states])
    chosen = (
        np.arange(len(states)),
        (rng.random((len(states), 1)) > mixtures.weights.cumsum(1)).sum(1),
    )
    frames = rng.normal(mixtures.means[chosen], mixtures.variances[chosen] ** 0.5).astype("f")
    spread = frames.std(axis=0)
    mixing = (np.eye(39) + rng.normal(0, 0.05, (39, 39))) * spread / spread[:, None]
    distorted = (frames @ mixing + 0.5 * spread).astype("f")
    found = adapted(distorted, estimate_map(model, [(distorted, frames, states)]))
    assert ((distorted - frames) / spread).std() > 0.25 > 5 * ((found - frames) / spread).std()


@pytest.mark.parametrize("leaves", [70, 90])
def test_triphones_are_tied_and_can_say_unheard_words(system, leaves):
    lexicon = system.lexicon.read_text()
    phones = lexicon.split("\n")[0].split()[1:]
    Path("lexicon").write_text(f"{lexicon}backwards {' '.join(reversed(phones))}\n")
    run(
        f"train-hmm --units triphone --leaves {leaves} --lexicon lexicon -o am.h5",
        system.train_mfcc,
    )
    model = load_model("am.h5").content
    assert len(model.mixtures) == leaves < len(model.state_mixture)
    units = model.units_of(model.lexicon["backwards"][0])
    assert [model.units[unit].label for unit in units] == phones[::-1]
    assert score(("decode --model am.h5", system.test_mfcc))["wer"] < 10
    assert "--units triphone" in refused("train-hmm --leaves 9", system.train_mfcc)
