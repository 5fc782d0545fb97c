"""Rejection, confidences, and the test for silence and steady noise."""

import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import corpus_of, hiss, load, pipe, refused, run, score, write_wav
from tiny_whisper import write_tiny_whisper

import asrkit
from asrkit.acoustic.verifier import Calibration
from asrkit.estimation.verification import Trial, choose_thresholds, command_curve, fit_calibration
from asrkit.frontend.mixing import mix, pink_noise, seeded
from asrkit.frontend.steadiness import sound_measures
from asrkit.search.evidence import Evidence
from asrkit.systems.loading import load_system, split

COMMANDS = ["zero", "one", "two", "three", "four", "five"]
TIMES = np.arange(24000) / 16000
STEADY = {
    "silence": np.zeros(16000),
    "offset": np.full(16000, 0.1),
    "white": hiss(9000),
    "pink": pink_noise(seeded(0, "pink"), 80000, rate=16000) / 50,
    "hum": sum(np.sin(2 * np.pi * 49.9 * k * TIMES + k) / (9 * k) for k in range(1, 8)),
    "tone": np.sin(2 * np.pi * 1003 * TIMES) / 2,
    "gated": np.pad(hiss(20000), 4000),
}


def cut_words(system, archive, margin=0.06):
    """Each word's speaker, label and audio."""
    for u in asrkit.Align(system.model)(asrkit.Mfcc(keep="audio")(archive)):
        for word, start, end in u.streams["aligned_words"].tolist():
            span = slice(max(0, round((start - margin) * 16000)), round((end + margin) * 16000))
            yield u.speaker, word, u.streams["audio"][span]


@pytest.fixture(scope="module")
def commands(system, tmp_path_factory):
    folder = tmp_path_factory.mktemp("commands")
    files = SimpleNamespace(
        **{name: folder / name for name in ("train", "test", "encoder", "grammar")},
        system=folder / "system.h5",
        archive=folder / "test.h5",
    )
    for number, (speaker, word, audio) in enumerate(cut_words(system, system.train)):
        if word in COMMANDS:
            write_wav(files.train / word / f"{speaker}_{number}.wav", audio)
    for number, (speaker, word, audio) in enumerate(cut_words(system, system.test)):
        write_wav(files.test / word / f"new{speaker}_{number}.wav", audio)
    files.grammar.write_text("\n".join(COMMANDS))
    run("import --folders words", files.test, "-o", files.archive)
    write_tiny_whisper(files.encoder)
    files.training = "train --folders words --encoder", files.encoder, files.train
    with pytest.MonkeyPatch.context() as patch:
        train_quickly(patch)
        run(*files.training, "-o", files.system)
    return files


def train_quickly(patch):
    patch.setattr("asrkit.training.recipes.copies_for", lambda _: 1)
    patch.setattr("asrkit.training.examples._VARIED_SECONDS", 30)
    patch.setattr("asrkit.training.examples._NON_COMMANDS", {"other": 40, "joined": 9, "noise": 9})


def rates(commands, *options):
    decoding = ("decode", commands.archive, *options)
    counts = score(decoding, options=f"--grammar {commands.grammar}")["rejection"]
    return counts["false_reject_rate"], counts["false_accept_rate"]


def test_train_rejects_other_words_and_strictness_trades_the_errors(commands):
    missed, accepted = rates(commands, "--system", commands.system)
    assert missed < 25 and accepted < 50
    assert rates(commands, "--no-reject --system", commands.system) == (0, 100)
    assert rates(commands, "--strictness 200 --system", commands.system) == (100, 0)
    run("bundle --strictness -300 -o lenient.h5 --system", commands.system)
    assert rates(commands, "--system lenient.h5") == (0, 100)
    files = sorted(commands.test.glob("one/*.wav"))
    assert any(map(asrkit.System(commands.system).transcribe, files))
    assert not any(map(asrkit.System(commands.system, strictness=200).transcribe, files))
    printed = run("transcribe --json --strictness 200 --system", commands.system, files[0]).stdout
    assert json.loads(printed)[0]["rejected"] == 1


def test_in_a_stream_a_word_must_beat_the_other_commands_clearly(commands, monkeypatch):
    monkeypatch.setattr("asrkit.systems.finding._BY_MARGIN", ((0, 1e9), (1e4, 0)))
    audio = next(u.streams["audio"] for u in load(commands.archive).values() if u.text == "one")
    Path("alike.txt").write_text("won one")

    def heard(grammar, span, **given):
        system = asrkit.System(commands.system, grammar=grammar, strictness=-500, **given)
        return system.words([[system.piece(audio, span)]])[0]

    cut_out, whole = slice(0, len(audio)), slice(0, None)
    assert heard(["one", "two"], whole) and not heard(["one", "two"], cut_out)
    assert heard(["one"], cut_out) and heard(["one", "won"], cut_out, lexicon="alike.txt")


def test_confidences_are_high_for_commands_and_low_for_other_words(commands):
    run("decode --no-reject -o hyp.h5", commands.archive, "--system", commands.system)
    sure = {True: [], False: []}
    for u in load("hyp.h5").values():
        (word,) = u.streams["words"]
        assert word["confidence"] == pytest.approx(u.measures["confidence"], abs=1e-6)
        sure[word["label"] == u.text].append(u.measures["confidence"])
    assert np.mean(sure[True]) > 0.85 and np.mean(sure[False]) < np.mean(sure[True]) - 0.2


def test_development_speech_and_other_speech_are_used(commands, monkeypatch):
    train_quickly(monkeypatch)
    given = "--dev", commands.test, "--other-speech", commands.test / "nine"
    assert "development recordings" in run(*commands.training, *given, "-o own.h5").stderr
    missed, accepted = rates(commands, "--system own.h5")
    assert missed <= 25 and accepted <= 20
    Path("empty").mkdir()
    assert "no audio files" in refused(*commands.training, "--other-speech empty")


def test_a_phonetic_view_is_stored_and_scores_wide_and_kept_frames_alike(commands, monkeypatch):
    # The tiny encoder's own system stands in for the English one.
    train_quickly(monkeypatch)
    lender = load_system(commands.system)
    monkeypatch.setattr("asrkit.training.phonetic.stored_ready_system", lambda _: lender)
    monkeypatch.setattr("asrkit.training.phonetic.DEFAULT_ENCODER", "any/encoder")
    monkeypatch.setattr("asrkit.training.phonetic._DIMS", 7)
    run(*commands.training, "-o viewed.h5")
    last = split(load_system("viewed.h5")[0])[1]
    verifier = last.trained.content.verifier
    assert verifier.phonetic_means.shape[1] == 7
    assert verifier.calibrations["words"].command is not None
    missed, accepted = rates(commands, "--system viewed.h5")
    assert missed < 25 and accepted < 50
    run("decode -o kept.h5 --system viewed.h5", commands.archive)
    wide = last(asrkit.EncoderFeatures(str(commands.encoder))(commands.archive))
    kept = {key: u.measures["command_score"] for key, u in load("kept.h5").items()}
    assert {u.id: u.measures["command_score"] for u in wide} == pytest.approx(kept, abs=0.1)


def test_confidence_falls_with_the_chance_that_the_sound_is_a_command():
    sure = Calibration(np.array([0, 0, 0, 9.0]), np.array([1.0, 0]), command_curve(14))
    low, high = (sure(np.zeros((2, 3)), score) for score in (8, 17))
    assert low[1] <= low[0].min() < 0.05 and high[0].min() >= high[1] > 0.99


def test_tune_aims_a_system_at_either_rate(commands):
    tuning = "tune", commands.archive, "--system", commands.system
    run(*tuning, "--false-accepts 10 -o strict.h5")
    assert 0 < rates(commands, "--system strict.h5")[1] <= 10
    run(*tuning, "--reject 30 -o picky.h5")
    assert rates(commands, "--system picky.h5")[0] == pytest.approx(30, abs=4)
    assert "one threshold" in refused(*tuning, "--reject 1 --false-accepts 1")
    assert "--model or --system" in refused("tune", commands.archive)


def test_plot_draws_the_trade(commands):
    run("decode -o hyp.h5", commands.archive, "--system", commands.system)
    (ax,) = asrkit.plot("hyp.h5", rejection=True, grammar=commands.grammar).axes
    accepted, missed = ax.lines[0].get_data()
    assert (accepted[0], missed[0], accepted[-1], missed[-1]) == (100, 0, 0, 100)
    in_use = ax.collections[0].get_offsets()[2].tolist()
    assert in_use[::-1] == pytest.approx(rates(commands, "--system", commands.system), abs=0.01)
    with pytest.raises(asrkit.AsrkitError, match="both commands and other sounds"):
        asrkit.plot("hyp.h5", rejection=True)


def test_no_system_hears_a_word_in_silence_or_steady_noise(system, commands):
    Path("g").write_text("one")
    noises = corpus_of(STEADY)
    plain = ("featurize", noises), ("decode --grammar g --model", system.model), "export"
    assert pipe(*plain).stdout.split() == sorted(STEADY)
    lenient = asrkit.System(commands.system, reject=False)
    assert not any(lenient(audio, 16000) for audio in STEADY.values())
    assert "rejects nothing" in refused(
        "decode --strictness 1 --model", system.model, system.test_mfcc
    )


def test_speech_is_not_steady_when_trimmed_or_in_noise(system):
    for number, (_, _, word) in enumerate(cut_words(system, system.test, margin=0)):
        padded = np.pad(word, 8000)
        assert not sound_measures(word, 16000)["steady"]
        ((noisy, _),) = mix(padded, hiss(len(padded), number), [-5])
        assert not sound_measures(noisy, 16000)["steady"]


def test_fusion_rejects_but_lets_the_lips_speak_in_noise(av, system):
    run("tune --reject 50 -o am.h5 --model", system.model, system.test_mfcc)
    fuse = *av.fuse, "--model am.h5"
    run(*fuse, "-o hyp.h5")
    rejected = [u.snr_label for u in load("hyp.h5").values() if not len(u.streams["words"])]
    assert "clean" in rejected and "-15" not in rejected
    assert score((*fuse, "--no-reject"))["errors"] == score(av.fuse)["errors"]
    noise = ("featurize", corpus_of({"a": hiss(30000)}))
    assert pipe(noise, ("fuse", *av.models), "export").stdout == "a\n"


def test_a_calibration_recovers_the_true_probabilities():
    rng = np.random.default_rng(0)
    likenesses = rng.uniform(8, 18, 3000)
    truth = 1 / (1 + np.exp(13 - likenesses))
    trials = [
        Trial(Evidence(x, 0.0, np.array([x]), np.ones(1)), np.array([right]), right)
        for x, right in zip(likenesses, rng.random(3000) < truth, strict=True)
    ]
    calibration = fit_calibration([(1.0, trials)])
    found = [calibration(trial.evidence.cues)[1] for trial in trials]
    assert np.abs(found - truth).max() < 0.04


def test_the_threshold_rises_only_as_far_as_the_commands_leave_room():
    others = [np.linspace(0, 10, 101)]
    for commands, new_voices, expected in [
        ([18.0] * 200, False, (9.4, 9.4)),
        ([18.0] * 20, True, (9.4, 9.4)),
        ([18.0] * 200, True, (13.3, 15.3)),
        ([10.0] * 30 + [18.0] * 170, True, (9.4, 10)),
        ([5.0] * 200, True, (5, 5)),
        ([30.0] * 20, True, (12, 12)),
    ]:
        assert choose_thresholds(commands, others, new_voices=new_voices) == pytest.approx(expected)
