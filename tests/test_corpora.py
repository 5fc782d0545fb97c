"""The recipes' targets on real speech. The slow ones train the best systems."""

import json
import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr
from helpers import ROOT, corpus_of, load, pipe, run, score, shell, write_wav
from videos import write_clip

from asrkit.frontend.augmentation import without_outer_pauses
from asrkit.fusion.policy import Cues, train_policy

slow = pytest.mark.skipif(not os.environ.get("SLOW"), reason="SLOW is not set")


@pytest.fixture
def make(corpora):
    def recipe(example, goals=""):
        work = Path(os.environ.get("SLOW_WORK", Path.cwd())) / example
        goals = goals.replace("WORK", str(work))
        shell(
            f"make -C {ROOT}/examples/{example} ASRKIT=asrkit CORPORA={corpora} WORK={work} {goals}"
        )
        return work

    return recipe


def results(path):
    return {system["system"]: system for system in json.loads(path.read_text())}


def clean(system):
    return system["conditions"][0]["wer"]


def test_an4(make):
    work = make("an4")
    baseline, paper = results(work / "results.json").values()
    assert baseline["conditions"][0]["words"] == 773 and paper["overlap"] is None
    assert clean(baseline) <= 8.5 and clean(paper) <= clean(baseline) + 1
    assert baseline["noisy"]["wer"] <= 63
    assert paper["noisy"]["accuracy"] >= baseline["noisy"]["accuracy"] + 12.3
    table = results(work / "table1.json").values()
    accuracies = [system["noisy"]["accuracy"] for system in table]
    assert accuracies == sorted(accuracies)
    assert [system["oracle"] for system in table] == [False, False, False, True]
    printed = re.search(r"joint bound +\|.* (\S+) \| +\S+ \|", (work / "table1.txt").read_text())
    assert accuracies[2] == pytest.approx(float(printed[1]), abs=0.06)


def test_fsdd(make):
    baseline, paper = results(make("fsdd", "SYSTEMS='baseline paper'") / "results.json").values()
    assert clean(baseline) <= 1.5
    assert paper["noisy"]["comparison"]["interval"][1] < 0


def test_ten_examples_of_each_command_serve_other_speakers(make):
    work = make("commands", "LANGUAGES=english SET=dev SNRS=clean STREAM_MINUTES=2")
    best = json.loads((work / "english/results.json").read_text())
    assert best["conditions"][0]["words"] == 613 and clean(best) <= 15
    said = (work / "stream/dev-2.txt").read_text().splitlines()
    heard = (work / "stream/dev-2.listen.jsonl").read_text().splitlines()
    assert len(said) / 2 < len(heard) <= len(said) + 2


def test_the_awkward_videos_and_other_faces(corpora):
    if not (samples := corpora.parent / "samples").is_dir():
        pytest.skip("no samples lie beside the corpora")
    for name in ("video", "faces"):
        pipe(("import", samples / name), f"featurize --kind lips -o {name}.h5")
    assert all(u.measures["tracking"] > 0.9 for u in load("faces.h5").values())
    clips = load("video.h5")
    assert "features" not in clips.pop("no-face").streams
    original = clips["original"].streams["features"][60:280, :30]
    for clip in clips.values():
        found = clip.streams["features"][60:280, :30]
        assert np.corrcoef(original.ravel(), found.ravel())[0, 1] > 0.8, clip.id


@slow
def test_an4_best(make):
    work = make("an4", "best")
    systems = results(work / "best.json")
    assert len(systems["best"]["conditions"]) == 31 and systems["best"]["overlap"] is None
    assert clean(systems["best"]) <= 2 and clean(systems["offline"]) <= 5.5
    for name, limit in {"best": 5, "offline": 18, "learned": 22, "invented": 30, "vts": 30}.items():
        assert systems[name]["noisy"]["wer"] <= limit
    for place, limit in {"rooms": 2.5, "noisy-rooms": 7.5, "gsm": 3.5}.items():
        conditions = results(work / f"{place}.json")["best"]["conditions"]
        assert np.mean([x["wer"] for x in conditions]) <= limit, place


@slow
def test_commands(make):
    work = make("commands")
    for language, (quiet, noisy) in {"arabic": (1, 7), "english": (6, 15)}.items():
        best = json.loads((work / language / "results.json").read_text())
        assert len(best["conditions"]) == 7 and best["overlap"] is None
        assert clean(best) <= quiet and best["noisy"]["wer"] <= noisy, language


EDITS = {
    "loud": lambda audio, _: audio * 10,
    "soft": lambda audio, _: audio / 10,
    "offset": lambda audio, _: audio + 0.05,
    "padded": lambda audio, _: np.pad(audio, 3200),
    "trimmed": lambda audio, speech: audio[without_outer_pauses(speech, 16000)],
}


@slow
@pytest.mark.parametrize("edit", EDITS)
def test_how_it_was_recorded_hardly_matters(make, edit):
    work = make("an4", "WORK/data/test-conditions.h5")
    pipe(("subset --snr clean,10", work / "data/test-conditions.h5"), "subset -o plain.h5")
    utterances, rows = load("plain.h5"), ["id,path,text,speaker"]
    for key, u in utterances.items():
        write_wav(
            f"{key}.wav", EDITS[edit](u.streams["audio"], utterances[u.source].streams["audio"])
        )
        rows.append(f"{key},{key}.wav,{u.text},{u.speaker}-{u.condition}")
    Path("list.csv").write_text("\n".join(rows))
    run("import list.csv -o", work / f"data/{edit}.h5")
    for system in ("baseline", "paper", "offline", "best"):
        make("an4", f"WORK/{system}/{edit}.hyp.h5 WORK/{system}/test-conditions.hyp.h5")
        for snr, limit, invert in (("clean", 1, "--invert"), ("10", 3, "")):
            before = score((f"subset --snr {snr}", work / system / "test-conditions.hyp.h5"))
            after = score((f"subset --match *dB {invert}", work / system / f"{edit}.hyp.h5"))
            print(edit, system, snr, before["wer"], after["wer"])
            assert abs(after["wer"] - before["wer"]) <= limit, (system, snr)


@slow
def test_grid(make):
    work = make("grid", "all stress best")
    for name in ("results", "stress"):
        found = results(work / f"{name}.json")
        for rows in zip(
            *(found[x]["conditions"] for x in ("audio", "video", "adaptive")), strict=True
        ):
            # The few clips whose lips are refused get the audio's words, however loud the noise.
            assert rows[2]["wer"] <= min(rows[0]["wer"] + 1, rows[1]["wer"] + 1.5)
    for path in (work / "spoiled.json", *work.glob("talkers-*.json")):
        found = results(path)
        for pair in (("audio", "adaptive"), ("best-audio", "best")):
            for alone, fused in zip(*(found[x]["conditions"] for x in pair), strict=True):
                assert fused["wer"] <= alone["wer"] + 2
    audio, video, fixed, adaptive = results(work / "results.json").values()
    assert clean(audio) <= 2 and clean(video) <= 7.5
    spoiled = results(work / "spoiled.json")["video"]["conditions"]
    assert max(condition["wer"] for condition in spoiled) <= clean(video) + 2
    assert adaptive["noisy"]["accuracy"] >= max(94, fixed["noisy"]["accuracy"] + 1.5)
    assert results(work / "best.json")["best"]["noisy"]["accuracy"] >= 96.2

    clips = list(load(work / "test.h5").values())[:20]
    for system in ("audio", "video", "adaptive"):
        expected = load(work / system / "test-conditions.hyp.h5")
        lines = run(
            "transcribe --system", work / system / "system.h5", *(Path(u.video) for u in clips)
        )
        said = [[u.id, *expected[u.id].streams["words"]["label"]] for u in clips]
        assert [line.split() for line in lines.stdout.splitlines()] == said


@slow
def test_grid_with_the_video_blacked_out(make):
    work = make("grid")
    pipe(
        ("subset --snr 5 --noise white", work / "data/test-conditions.h5"),
        "export --format kaldi -o data",
    )
    write_clip("black.mkv", np.zeros((75, 288, 360), np.uint8))
    ids = [line.split()[0] for line in Path("data/wav.scp").read_text().splitlines()]
    Path("data/video.scp").write_text("".join(f"{key} black.mkv\n" for key in ids))
    run("import data -o", work / "data/black.h5")
    make("grid", "WORK/audio/black.hyp.h5 WORK/adaptive/black.hyp.h5")
    audio, fused = (run("export", work / x / "black.hyp.h5").stdout for x in ("audio", "adaptive"))
    assert audio == fused


@slow
def test_grids_automaton_equals_grid_search_for_any_seed(make, monkeypatch):
    work, gaps = make("grid"), []

    def compare(method, trials, **settings):
        def accuracy(method, seed):
            policy = train_policy(method, trials, **settings | {"seed": seed})
            chosen = [round(10 * policy.choose(Cues(*row)).video_weight) for row in trials.cues]
            return 100 - 100 * trials.errors[range(len(chosen)), chosen].mean() / 6

        gaps.extend(accuracy("grid", 0) - accuracy(method, seed) for seed in range(20))
        return train_policy(method, trials, **settings)

    monkeypatch.setattr("asrkit.training.train_fusion.train_policy", compare)
    models = "--model", work / "am.h5", "--video-model", work / "vm.h5"
    run("featurize --window hann --band-floor 0.1 -o dev.h5", work / "data/dev-conditions.h5")
    streams = "dev.h5", "--video", work / "lips/dev-conditions.h5"
    run("train-fusion", *streams, *models, "--grammar", ROOT / "examples/grid/grid.gram")
    print("largest gap", max(gaps))
    assert len(gaps) == 20 and max(gaps) <= 0.5


@slow
def test_fsdd_rejects_noise_and_other_words(make, corpora):
    work, an4 = (
        make("fsdd", "WORK/offline/system.h5 WORK/test.h5"),
        make("an4", "WORK/am.h5 WORK/test.h5"),
    )
    pipe(
        ("featurize --keep audio", an4 / "test.h5"),
        ("align --skip-bad -o a.h5 --model", an4 / "am.h5"),
    )
    digits = "ZERO OH ONE TWO THREE FOUR FIVE SIX SEVEN EIGHT NINE"
    words = [
        u.streams["audio"][round(16000 * start) : round(16000 * end)]
        for u in load("a.h5").values()
        for word, start, end in u.streams.get("aligned_words", ())
        if word not in digits.split()
    ]
    files = sorted((corpora / "noise/test").rglob("*.flac"))
    noises = [
        soundfile.read(x)[0][a:b]
        for x in files
        for a, b in ((0, 8000), (8000, 24000), (24000, 80000))
    ]
    rejected = {}
    sets = {"words": words, "noises": noises}
    for name, clips in sets.items():
        corpus_of(
            {i: soxr.resample(x, 16000, 8000) for i, x in enumerate(clips)}, rate=8000, name=name
        )
    run("export --format wav -o digits", work / "test.h5")
    for name in (*sets, "digits"):
        lines = run(f"transcribe {name} --system", work / "offline/system.h5").stdout.splitlines()
        rejected[name] = 100 * np.mean([" " not in line for line in lines])
        print(name, len(lines), rejected[name])
        shutil.rmtree(name)
    assert rejected["digits"] <= 5 and rejected["noises"] >= 95 and rejected["words"] >= 80
