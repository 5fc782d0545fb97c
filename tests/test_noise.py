"""Mixing, noise estimates and masks."""

from pathlib import Path

import numpy as np
import pytest
from helpers import corpus_of, hiss, load, pipe, refused, run, write_wav
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import welch

from asrkit.frontend.noise import recursive_noise, tracked_noise


def added(noisy, clean):
    return noisy.streams["audio"].astype(float) / noisy.gain - clean.streams["audio"]


@pytest.mark.parametrize("noise", ["white", "pink", "noises", "noises/short.wav", "noises/gap.wav"])
def test_the_snr_is_exact_and_nothing_clips(noise):
    write_wav("noises/short.wav", hiss(900, 1) + 0.3, 44100)
    write_wav("noises/gap.wav", np.concatenate([np.zeros(400_000), hiss(300, 2)]))
    tone = np.sin(np.arange(9000) / 9)
    clean = corpus_of({"loud": 0.9 * tone, "offset": 0.01 * tone + 0.4})
    run("add-noise", clean, "--noise", noise, "--snr 40,2.5,-15,0:20 -o noisy.h5")
    originals, copies = load(clean), load("noisy.h5").values()
    assert len(copies) == 8 and any(copy.gain < 1 for copy in copies)
    for copy in copies:
        speech = originals[copy.source]
        achieved = 10 * np.log10(speech.streams["audio"].var() / added(copy, speech).var())
        assert achieved == pytest.approx(copy.snr, abs=1e-3)
        assert copy.snr_label == "0:20" or copy.snr == float(copy.snr_label)
        assert np.abs(copy.streams["audio"]).max() < 1


@pytest.mark.parametrize(("noise", "slope"), [("white", 0), ("pink", -1)])
def test_noise_colour(noise, slope):
    clean = corpus_of({"a": hiss(160_000)})
    run("add-noise --snr 0 -o noisy.h5 --noise", noise, clean)
    hertz, power = welch(added(load("noisy.h5")["a"], load(clean)["a"]), 16000)
    assert np.polyfit(np.log(hertz[2:-2]), np.log(power[2:-2]), 1)[0] == pytest.approx(
        slope, abs=0.05
    )


def test_draws_depend_on_seed_and_id_alone(system):
    run("add-noise --snr -5:20 -o all.h5", system.test)
    run("add-noise --snr -5:20 --seed 1 -o other.h5", system.test)
    pipe(("subset --match *3", system.test), "add-noise --snr -5:20 -o some.h5")
    every, other = load("all.h5"), load("other.h5")
    assert every.keys() == load(system.test).keys()
    snrs = {u.snr for u in every.values()}
    assert len(snrs) == 18 and -5 <= min(snrs) < 5 and 10 < max(snrs) <= 20
    for key, utterance in load("some.h5").items():
        assert np.array_equal(utterance.streams["audio"], every[key].streams["audio"])
        assert utterance.snr != other[key].snr


def test_bad_noises_and_snrs(system):
    write_wav("silent.wav", np.zeros(800))
    Path("nothing").mkdir()
    for options, cause in {
        "--snr 0 --noise silent.wav --skip-bad": "silent.wav is silent",
        "--snr 0 --noise nothing": "no audio files",
        "--snr 0 --noise brown": "brown does not exist",
        "--snr nan": "not an SNR",
        "--snr 10,,5": "not an SNR",
    }.items():
        assert cause in refused("add-noise", system.test, options)
    assert "utterance a: it is silent" in refused(
        "add-noise --snr 0", corpus_of({"a": np.zeros(99)})
    )


@given(st.lists(st.integers(1, 40), min_size=1, max_size=5), st.integers(0, 99))
def test_the_recursion_equals_the_corrected_equation(lengths, seed):
    rng = np.random.default_rng(seed)
    logmels = [rng.normal(size=(length, 3)).astype("f") for length in lengths]
    for logmel, estimate in zip(logmels, recursive_noise(logmels), strict=True):
        for band in range(3):
            power = np.exp(logmel[:, band].astype(float))
            noise = power[:10].mean()
            for frame, observed in enumerate(power):
                if observed < 2 * noise:
                    noise = 0.95 * noise + 0.05 * observed
                assert estimate[frame, band] == pytest.approx(np.log(noise), abs=1e-4)


def test_the_tracker_needs_no_leading_pause_and_follows_a_change():
    truth = np.repeat([0.0, 3.0], 1000)[:, None]
    noise = np.exp(truth) * np.random.default_rng(0).gamma(5, 1 / 5, (2000, 23))
    speech = 500.0 * (np.arange(2000) % 100 < 60)[:, None]
    logmel = np.log(noise + speech).astype("f")
    settled = np.r_[0:800, 1400:2000]
    assert np.abs(tracked_noise(logmel, frame_rate=100) - truth)[settled].max() < 0.4
    assert recursive_noise([logmel])[0][:50].min() > 5


@pytest.mark.parametrize("method", ["tracker", "paper"])
def test_the_blind_snr_is_near_the_true_one_in_steady_noise(system, method):
    pipe(
        ("add-noise --snr 15,0 --noise white --noise pink", system.test),
        f"estimate-noise --method {method} -o out.h5",
    )
    errors = [u.measures["blind_snr"] - u.snr for u in load("out.h5").values()]
    assert np.median(np.abs(errors)) < 1.5


@pytest.mark.parametrize(
    ("options", "least_ratio"),
    [
        ("--method negative-energy", 1),
        ("--method snr", 2),
        ("--method combined --threshold 10", 11),
        ("--method snr --threshold -10 --floor 0.5", 0.2),
        ("--method combined --threshold -10 --floor 0.5", 1),
    ],
)
def test_masks_follow_their_rules(system, options, least_ratio):
    run("mask --quiet-margin 1000 -o out.h5", options, system.masked)
    for utterance in load("out.h5").values():
        ratio = np.exp(utterance.streams["logmel"] - utterance.streams["noise"])
        clear = np.abs(ratio / least_ratio - 1) > 1e-4
        assert np.array_equal(utterance.streams["mask"][clear], (ratio > least_ratio)[clear])


def test_clean_speech_is_left_unmasked(system):
    for utterance in load(system.masked).values():
        assert (utterance.streams["mask"].mean() == 1) == (not utterance.noise)


def test_the_oracle_knows_where_the_speech_is_even_if_the_mixture_was_turned_down(system):
    clean = corpus_of({"a": 0.99 * np.sin(np.arange(16000) * 2 * np.pi / 16)})
    pipe(("add-noise --snr -5", clean), ("mask --method oracle -o out.h5 --clean", clean))
    utterance = load("out.h5")["a"]
    reliable = utterance.streams["mask"].mean(axis=0)
    assert utterance.gain < 0.3
    assert reliable[7] > 0.95 and reliable[12:].max() < 0.05
    assert "--clean" in refused("mask --method oracle", system.noisy)
    assert "has no clean" in refused("mask --method oracle --clean", system.train, system.noisy)
    assert "no effect" in refused("mask --clean", system.test, system.masked)


def test_a_swing_varies_the_snr_within_an_utterance_and_keeps_the_whole_exact():
    clean = corpus_of({"a": hiss(64000, level=0.01)})
    run("add-noise --snr 3 --swing 20 -o noisy.h5", clean)
    noisy, speech = load("noisy.h5")["a"], load(clean)["a"]
    noise = added(noisy, speech)
    levels = 10 * np.log10(noise.reshape(-1, 1600).var(axis=1))
    assert np.ptp(np.percentile(levels, [25, 75])) == pytest.approx(20, abs=1)
    assert 10 * np.log10(speech.streams["audio"].var() / noise.var()) == pytest.approx(3, abs=1e-3)
    assert noisy.noise == "white~20"


def test_long_recordings_and_second_rounds_keep_their_ids_apart():
    run("add-noise --snr clean,9,3 -o noisy.h5", corpus_of({"a": hiss(200_000)}, rate=1000))
    assert list(load("noisy.h5")) == ["a", "a-white-9dB", "a-white-3dB"]
    assert "a-white-9dB would appear twice" in refused("add-noise noisy.h5 --snr clean,9")
