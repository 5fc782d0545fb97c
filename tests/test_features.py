"""Features against python_speech_features, and their indifference to how audio was recorded."""

import numpy as np
import pytest
import python_speech_features as psf
from helpers import corpus_of, edited_corpus, hiss, load, pipe, refused, run, score, shell


@pytest.mark.parametrize(
    ("rate", "fft", "window", "samples"),
    [
        (16000, 512, "hamming", 50_000),
        (8000, 256, "hann", 3001),
        (11025, 512, "rectangular", 4000),
        (22050, 1024, "hann", 100),
        (44100, 2048, "hamming", 20_000),
    ],
)
def test_equal_to_python_speech_features(rate, fft, window, samples):
    audio = hiss(samples) + 0.01
    options = f"--window {window} --no-remove-dc"
    corpus = corpus_of({"a": audio}, rate=rate)
    run("featurize --no-remove-mean -o mfcc.h5", options, corpus)
    run("featurize --kind logmel -o logmel.h5", options, corpus)
    taper = {"hamming": np.hamming, "hann": np.hanning, "rectangular": np.ones}[window]
    settings = {"samplerate": rate, "nfilt": 23, "nfft": fft, "winfunc": taper}
    static = psf.mfcc(audio.astype(float), appendEnergy=False, **settings)
    expected = np.hstack([static, slope := psf.delta(static, 2), psf.delta(slope, 2)])
    np.testing.assert_allclose(load("mfcc.h5")["a"].streams["features"], expected, atol=2e-3)
    expected = np.log(psf.fbank(audio.astype(float), **settings)[0])
    np.testing.assert_allclose(load("logmel.h5")["a"].streams["logmel"], expected, atol=1e-3)


def test_every_setting_reaches_the_features():
    audio = hiss(9000)
    options = (
        "--frame-length 32 --frame-shift 8 --bands 30 --low-freq 100 --high-freq 7000 "
        "--fft-size 1024 --preemphasis 0.9 --cepstra 20 --lifter 0 --deltas 0"
    )
    run("featurize -o out.h5", options, corpus_of({"a": audio}))
    expected = psf.mfcc(
        audio - audio.mean(),
        16000,
        0.032,
        0.008,
        20,
        30,
        1024,
        100,
        7000,
        0.9,
        0,
        False,
        np.hamming,
    )
    found = load("out.h5")["a"].streams["features"]
    np.testing.assert_allclose(found - found[0], expected - expected[0], atol=1e-3)


def test_features_from_stored_log_mel_equal_those_from_audio(system):
    pipe(("featurize --kind logmel", system.test), "featurize -o out.h5")
    direct = load(system.test_mfcc)
    for key, utterance in load("out.h5").items():
        assert np.array_equal(utterance.streams["features"], direct[key].streams["features"])


def test_log_mel_is_taken_from_the_reconstruction(system):
    run("reconstruct -o restored.h5 --prior", system.prior, system.masked)
    run("featurize restored.h5 --kind logmel -o out.h5")
    restored = load("restored.h5")
    for key, utterance in load("out.h5").items():
        assert set(utterance.streams) == {"logmel", "level"}
        assert np.array_equal(utterance.streams["logmel"], restored[key].streams["restored"])


def test_filterbank_features_can_be_recognised(system):
    pipe(("featurize --kind fbank", system.train), "train-hmm --gaussians 2 -o am.h5")
    assert score(("featurize --kind fbank", system.test), "decode --model am.h5")["wer"] < 10


@pytest.mark.parametrize(
    "edit",
    [
        lambda audio: audio * 10,
        lambda audio: audio / 10,
        lambda audio: audio + 0.2,
        lambda audio: np.pad(audio + 0.1, 3200),
    ],
    ids=["louder", "softer", "offset", "digital silence"],
)
def test_gain_offset_and_digital_silence_do_not_matter(system, edit):
    def wer(corpus):
        stages = ("estimate-noise", corpus), "mask", ("reconstruct --prior", system.prior)
        return score(*stages, "featurize", ("decode --model", system.model))["wer"]

    run("add-noise --snr 12 -o noisy.h5", system.test)
    edited = edited_corpus("noisy.h5", lambda _, audio, text: (edit(audio), text))
    assert wer(edited) <= wer("noisy.h5") + 2


@pytest.mark.parametrize("method", ["joint", "clip --span 2"])
def test_degenerate_audio_gives_finite_features(system, method):
    corpus = corpus_of(
        {
            "sample": hiss(1),
            "frame": hiss(400),
            "zeros": np.zeros(9000),
            "huge": hiss(900, level=3e4),
        }
    )
    restore = "reconstruct --method", method, "--prior", system.prior
    pipe(("estimate-noise", corpus), "mask", restore, "featurize -o out.h5")
    for utterance in load("out.h5").values():
        assert np.isfinite(utterance.streams["features"]).all()
        assert np.isfinite(utterance.measures["blind_snr"])


def test_impossible_settings(system):
    assert "Lower --bands" in refused("featurize --bands 200", system.test)
    assert "Lower --cepstra" in refused("featurize --cepstra 24", system.test)
    assert "--high-freq <= 8000" in refused("featurize --high-freq 9000", system.test)
    assert "--fft-size" in refused("featurize --fft-size 128", system.test)
    assert "--window hamming against hann" in refused("featurize --window hann", system.masked)


def test_features_import_little_and_leave_python_speech_features_whole():
    script = (
        "import sys, numpy as np; from asrkit.frontend import cepstrum, spectrum; "
        "cepstrum.Features()(spectrum.log_mel(np.arange(999.0), spectrum.Spectrum(8000))); "
        "assert not {'scipy.signal', 'numba'} & sys.modules.keys(); "
        "import python_speech_features as psf; print(psf.mfcc(np.arange(999.0))[0, 1])"
    )
    assert float(shell(f'python -c "{script}"').stdout) == psf.mfcc(np.arange(999.0))[0, 1]
