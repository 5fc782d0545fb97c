"""Bundled systems, rejection and long recordings."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soxr
from helpers import corpus_of, hiss, info, invoke, load, pipe, refused, run, score, shell, write_wav
from hypothesis import given
from hypothesis import strategies as st
from rapidfuzz.distance import Levenshtein
from videos import write_clip

import asrkit
from asrkit.errors import AsrkitError
from asrkit.frontend.activity import sound_spans
from asrkit.systems.system import System


@pytest.fixture
def recordings(system):
    pipe(("subset --snr 20", system.noisy), "export --format wav -o wav")
    run("import wav -o wav.h5")
    return sorted(Path("wav").glob("*.wav"))


@pytest.mark.parametrize(
    ("stages", "model", "decoding"),
    [
        ("", "model", "--phones"),
        ("", "word_model", "--grammar g --word-penalty 90"),
        ("estimate-noise --method paper|mask --threshold 3|reconstruct --prior p.h5", "model", ""),
        ("reconstruct --prior p.h5 --passes 1", "model", "--adapt 1"),
        ("mask --model m.h5|reconstruct", "best", "--lm lm"),
        (
            "mask --model m.h5|reconstruct|featurize --kind logmel|reconstruct --prior p.h5",
            "model",
            "",
        ),
    ],
)
def test_transcribe_equals_the_pipeline(system, learned, recordings, stages, model, decoding):
    shutil.copy(learned.model if model == "best" else getattr(system, model), "am.h5")
    shutil.copy(system.prior, "p.h5"), shutil.copy(learned.mask, "m.h5")
    Path("g").write_text("public <s> = (one | two | nine)+;")
    run("train-lm -o lm", system.train)
    chain = [*filter(None, stages.split("|")), "featurize"]
    pipe("subset wav.h5", *chain, f"decode --model am.h5 {decoding} -o hyp.h5")
    parts = " ".join(f"--part {name}" for name in ("p.h5", "m.h5") if name in stages)
    run(f"bundle --like hyp.h5 --model am.h5 {parts} {decoding} -o system.h5")
    for name in ("am.h5", "p.h5", "m.h5", "g", "lm"):
        Path(name).unlink()
    assert run("transcribe --system system.h5", *recordings).stdout == run("export hyp.h5").stdout
    record = json.loads(run("transcribe --json --system system.h5 wav").stdout)[0]
    expected = load("hyp.h5")[record["id"]].streams["words"]
    for field in ("start", "end", "confidence"):
        assert [word[field] for word in record["words"]] == pytest.approx(expected[field], abs=2e-3)
    assert "model" in info("system.h5")["parts"]


def test_python_takes_arrays_of_any_rate_and_type(system):
    run("bundle -o system.h5 --model", system.model)
    recognise, utterance = System("system.h5"), next(iter(load(system.hyp).values()))
    audio, expected = load(system.test)[utterance.id].streams["audio"], utterance.streams["words"]
    stereo = np.column_stack([0 * audio, audio * 32767]).astype(np.int16)
    write_wav("a.flac", soxr.resample(audio, 16000, 44100), 44100, "PCM_24")
    for words in (
        recognise(audio, 16000),
        recognise(stereo, 16000),
        recognise(stereo.tolist(), 16000),
        recognise.transcribe("a.flac"),
    ):
        assert [word.word for word in words] == list(expected["label"])
    assert recognise(np.zeros(1), 8000) == []
    for bad in (np.zeros(0), stereo.T, audio * np.nan, ["a"]):
        with pytest.raises(AsrkitError):
            recognise(bad, 16000)


def test_bad_recordings_and_clashing_names(system, recordings):
    run("bundle -o system.h5 --model", system.model)
    transcribe = "transcribe --system system.h5"
    assert "absent.wav" in refused(transcribe, recordings[0], "absent.wav")
    lines = run(transcribe, "--skip-bad absent.wav", recordings[0]).stdout.splitlines()
    assert lines[0] == "absent" and len(lines[1].split()) > 1
    write_wav("x/a.wav", hiss(9000)), write_wav("y/a.wav", hiss(9000), 8000)
    result = run(transcribe, "x/a.wav y/a.wav")
    assert [line.split()[0] for line in result.stdout.splitlines()] == ["x/a", "y/a"]
    assert "8000 Hz and the system at 16000 Hz" in result.stderr
    assert "x/a.wav is a recording" in invoke(transcribe, "x -o x/a.wav").stderr
    assert "`asrkit bundle`" in refused("transcribe x --system", system.model)


def test_what_cannot_be_bundled(system, learned):
    assert "--part" in refused("bundle --model", learned.model)
    assert "--like" in refused("bundle --model", system.model, "--part", system.prior)
    assert "without --video-model" in refused("bundle --weight 1 --model", system.model)
    oracle = "mask --method oracle --clean", system.test, system.noisy
    pipe(oracle, "reconstruct --method gain", "featurize -o oracle.h5")
    assert "oracle" in refused("bundle --like oracle.h5 --model", system.model)
    Path("f.py").write_text("def same(logmel, mask): return logmel")
    pipe(("reconstruct --function f.py:same", system.test), "featurize -o own.h5")
    assert "never runs code" in refused("bundle --like own.h5 --model", system.model)


def test_noise_and_other_words_are_rejected_and_counted(system):
    Path("g").write_text("public <s> = (zero | one | two | three | four | five | six)+;")
    pipe("synth --seed 5 --voices 6", "featurize -o dev.h5")
    commands = [
        key
        for key, u in load("dev.h5").items()
        if not {"seven", "eight", "nine"} & {*u.text.split()}
    ]
    Path("ids").write_text("\n".join(commands))
    pipe("subset dev.h5 --ids ids", ("tune --grammar g --reject 5 -o am.h5 --model", system.model))
    decode = "decode --model am.h5 --grammar g"
    counts = score(f"{decode} dev.h5", options="--grammar g")["rejection"]
    assert (counts["commands"], counts["others"]) == (len(commands), 120 - len(commands))
    assert counts["false_reject_rate"] < 10 and counts["false_accept_rate"] < 70
    lenient = score(f"{decode} dev.h5 --no-reject", options="--grammar g")["rejection"]
    assert (lenient["false_rejects"], lenient["false_accept_rate"]) == (0, 100)

    noises = corpus_of({"a": hiss(9000), "b": np.cumsum(hiss(20000)) / 99}, {"a": "", "b": ""})
    assert "false accepts" in pipe(("featurize", noises), decode, "score").stdout
    run("bundle --model am.h5 --grammar g -o system.h5")
    result = run("transcribe --system system.h5 corpus")
    assert result.stdout == "a\nb\n" and "done, 2 rejected" in result.stderr


def joined(utterances, pause=1.0):
    gap = np.zeros(int(16000 * pause), "f")
    audio = np.concatenate([x for u in utterances for x in (u.streams["audio"], gap)])
    return audio + hiss(len(audio), level=3e-4)


def test_a_rejected_recording_of_several_commands_gets_a_remedy(system):
    Path("digits").write_text(
        "\n".join(["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"])
    )
    model = asrkit.load_model(system.word_model)
    decoding = replace(model.content.decoding, rejection_threshold=1e6)
    replace(model, content=replace(model.content, decoding=decoding)).save("strict.h5")
    run("bundle --model strict.h5 --grammar digits -o system.h5")
    said = [u.streams["audio"] for u in load(system.test).values()]
    write_wav("long.wav", np.concatenate(said[:5])), write_wav("short.wav", said[0][:16000])
    transcribe = "transcribe --system system.h5"
    assert "pass --split-over 0" in run(transcribe, "long.wav").stderr
    for arguments in ("short.wav", "long.wav --split-over 0", "long.wav --no-reject"):
        assert "--split-over" not in run(transcribe, arguments).stderr


def test_import_cuts_a_recording_of_many_prompts(system):
    prompts = list(load(system.test).values())
    write_wav("long/all.wav", joined(prompts))
    Path("long/all.txt").write_text("\r\n\r\n".join(u.text for u in prompts), "utf-8-sig")
    run("import long --split -o out.h5")
    assert [u.text for u in load("out.h5").values()] == [u.text for u in prompts]
    assert score("featurize out.h5", ("decode --model", system.model))["wer"] < 10
    Path("long/all.txt").write_text("one\ntwo")
    assert "18 pieces, and its transcript has 2 prompts" in refused("import long --split")


@given(st.lists(st.tuples(st.floats(0.4, 40), st.floats(0.1, 3)), min_size=1, max_size=3))
def test_pieces_hold_all_the_sound_in_order_and_are_short(parts):
    loud = np.concatenate([np.repeat([1, 0], [int(1000 * x) for x in part]) for part in parts])
    loud = np.pad(loud * (np.arange(len(loud)) % 900 > 150), 2000)  # speech is never steady
    spans = sound_spans(hiss(len(loud)) * (loud + 0.001), 1000)
    covered = np.zeros(len(loud), int)
    for span in spans:
        covered[span] += 1
        assert 0 < span.stop - span.start <= 30_000
    assert covered.max() == 1 and covered[loud > 0].all()


def test_an_hour_goes_through_in_bounded_memory(system):
    prompts = list(load(system.test).values())
    once = joined(prompts)
    repeats = 1 + 3600 * 16000 // len(once)
    write_wav("hour.wav", np.tile(once, repeats), subtype="PCM_16")
    run("bundle -o system.h5 --model", system.model)
    commands = (
        "asrkit transcribe --system system.h5 hour.wav > split.txt; asrkit import hour.wav | "
        f"asrkit estimate-noise | asrkit mask | asrkit reconstruct --prior {system.prior} | "
        f"asrkit featurize | asrkit decode --model {system.model} | asrkit export > whole.txt"
    )
    Path("peak.py").write_text(
        "import resource, subprocess, sys\n"
        "subprocess.run(['bash', '-eo', 'pipefail', '-c', sys.argv[1]], check=True)\n"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    assert int(shell(f"python peak.py '{commands}'").stdout) < 2_000_000  # kB
    Path("ref").write_text("hour " + " ".join([u.text for u in prompts] * repeats))
    for name in ("split", "whole"):
        assert json.loads(run(f"score {name}.txt --ref ref --json").stdout)["wer"] < 15
    Path("hour.wav").unlink()


@pytest.mark.parametrize("kind", ["video", "fixed", "adaptive"])
def test_systems_that_read_lips(system, av, kind):
    pipe(("subset --first 4", system.test), "add-noise --snr 0", "export --format kaldi -o data")
    run("import data -o data.h5"), run("featurize data.h5 --kind lips -o lips.h5")
    if kind == "video":
        options = "--model", av.video_model
        expected = pipe(("decode lips.h5", *options), "export")
    else:
        options = *av.models, *(["--weight 0.9"] if kind == "fixed" else ["--policy", av.policy])
        expected = pipe("featurize data.h5", ("fuse --video lips.h5", *options), "export")
    run("bundle -o system.h5", *options)
    assert run("transcribe --system system.h5 data").stdout == expected.stdout
    cut = run("transcribe --split-over 0 --system system.h5 data").stdout
    assert Levenshtein.normalized_distance(cut.split(), expected.stdout.split()) < 0.3
    sound = min(Path("data/wav").glob("*.wav"))
    if kind == "video":
        assert "Give it a video" in refused("transcribe --system system.h5", sound)
    else:
        assert len(run("transcribe --system system.h5", sound).stdout.split()) > 1


def test_a_system_remembers_that_its_pictures_are_mouths(system):
    """These are too large to be taken for mouths unasked."""
    for key, utterance in list(load(system.test).items())[:2]:
        frames = utterance.streams["video"]
        times = 1 + 160 // max(frames.shape[1:])
        write_clip(f"{key}.mkv", frames.repeat(times, 1).repeat(times, 2))
    lips = "featurize --kind lips --picture mouth"
    pipe((lips, system.test), "train-hmm --gaussians 1 -o vm.h5")
    run("bundle --model vm.h5 -o system.h5")
    words = run("transcribe --system system.h5 .").stdout
    assert words == pipe("import .", lips, "decode --model vm.h5", "export").stdout
    assert all(line.split()[1:] for line in words.splitlines())
