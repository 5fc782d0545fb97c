"""The make rules and the example recipes."""

import json
import os
import re
import shutil
import tarfile
from pathlib import Path

from helpers import ROOT, hiss, load, run, shell, write_wav
from videos import talking_face, write_clip


def stages_run(command):
    return sorted(re.findall(r"^asrkit (\S+): .* done", shell(command).stderr, re.MULTILINE))


def test_the_demo_runs_every_stage_and_says_that_it_is_synthetic():
    result = shell(f"make -j2 -C {ROOT} demo ASRKIT=asrkit WORK={Path.cwd()}")
    assert "paper (synthetic)" in result.stdout and "mean in noise" in result.stdout
    listed = re.findall(r"^  ([a-z-]+)  ", run("--help").stdout.split("Data:")[1], re.MULTILINE)
    assert {x for x in listed if not re.search(f"asrkit +{x}", result.stdout)} == {"rules"}
    wers = {x["system"]: x["noisy"]["wer"] for x in json.loads(Path("results.json").read_text())}
    assert wers["adaptive"] < wers["paper"] < wers["baseline"]


def test_a_users_recipe_remakes_just_what_changed(system):
    run("export --format kaldi -o train", system.train)
    run("export --format kaldi -o test", system.test)
    write_wav("fan/a b.wav", load(system.train)["synth0-v00-000"].streams["audio"])
    Path("Makefile").write_text(
        "TRAIN = train\nTEST = test\nNOISES = fan\nSNRS = 5\nSYSTEMS = baseline\n"
        "include $(shell asrkit rules)\n"
    )
    scoring = ["decode", "featurize", "report", "score", "score"]
    decoding = sorted([*scoring, "featurize"])  # the second shows `bundle` the front end
    assert "train-hmm" in stages_run("make")
    assert stages_run("make") == []
    assert stages_run("make DECODE_OPTIONS='--word-penalty 9'") == decoding
    Path("fan/a b.wav").rename("fan/c.wav")
    assert stages_run("make") == sorted(["add-noise", "featurize", *decoding])
    for grammar in ("one+", "two+"):  # the second is older than what the first has made
        Path("g").write_text(f"public <s> = {grammar};")
        os.utime("g", (1e9 - ord(grammar[0]),) * 2)
        assert stages_run("TZ=JST-9 make GRAMMAR=g") == decoding
    Path("train/text").write_text(Path("train/text").read_text().replace("one", "won"))
    assert {"import", "train-hmm", "decode"} <= set(stages_run("make"))

    run("subset --first 2 -o work/data/mine.h5", system.test)
    assert "train-prior" in stages_run("make work/paper/mine.hyp.h5")
    assert len(load("work/paper/mine.hyp.h5")) == 2
    assert shell("make work/paper/mine.hyp.h5 MASK_OPTIONS=--bad", check=False).returncode != 0


def test_an4_is_fetched_and_read_in_its_publishers_layout(system):
    Path("an4-main/etc").mkdir(parents=True)
    Path("an4-main/etc/an4.dic").write_text(system.lexicon.read_text())
    for part, form in {"train": "<s> {} </s> ({})\n", "test": "{} ({})\n"}.items():
        utterances = load(getattr(system, part)).values()
        names = [f"an4_clstk/{u.speaker}/{u.id}" for u in utterances]
        for name, utterance in zip(names, utterances, strict=True):
            write_wav(f"an4-main/wav/{name}.wav", utterance.streams["audio"])
        Path(f"an4-main/etc/an4_{part}.fileids").write_text("\n".join(names) + "\n")
        lines = (form.format(u.text, u.id) for u in utterances)
        Path(f"an4-main/etc/an4_{part}.transcription").write_text("".join(lines))
    with tarfile.open("an4.tar.gz", "w:gz") as archive:
        archive.add("an4-main")
    make = (
        f"make -f {ROOT}/examples/an4/Makefile ASRKIT=asrkit CORPORA=corpora "
        f"AN4_URL={Path('an4.tar.gz').resolve().as_uri()} work/train.h5 work/test.h5"
    )
    assert stages_run(make) == ["import", "import"]
    assert stages_run(make) == []
    assert run("export work/train.h5").stdout == run("export", system.train).stdout
    assert load("work/test.h5")["synth1-v02-000"].speaker == "synth1-v02"


def test_fsdd_is_fetched_and_read_in_its_publishers_layout():
    for index in (0, 7, 30):
        write_wav(f"fsdd-main/recordings/3_ann_{index}.wav", hiss(3000, index), 8000, "PCM_16")
    with tarfile.open("fsdd.tar.gz", "w:gz") as archive:
        archive.add("fsdd-main")
    shell(
        f"make -f {ROOT}/examples/fsdd/Makefile ASRKIT=asrkit CORPORA=corpora "
        f"FSDD_URL={Path('fsdd.tar.gz').resolve().as_uri()} work/train.h5 work/dev.h5 work/test.h5"
    )
    for name, index in {"test": 0, "dev": 7, "train": 30}.items():
        (utterance,) = load(f"work/{name}.h5").values()
        assert utterance.id.endswith(f"3_ann_{index}")
        assert (utterance.text, utterance.speaker) == ("three", "ann")


def test_grid_is_fetched_and_read_in_its_publishers_layout():
    Path("s1").mkdir(), Path("alignments/s1").mkdir(parents=True)
    frames, audio = talking_face(5)[0], hiss(8820)
    write_clip("clip.mpg", frames, audio, rate=44100, codecs=("mpeg1video", "mp2"))
    for i in range(10):
        shutil.copy("clip.mpg", f"s1/c{i}.mpg")
        Path(f"alignments/s1/c{i}.align").write_text(
            "0 9 sil\r\n9 20 bin\r\n20 22 sp\r\n22 40 red\r\n"
        )
    for name in ("s1", "alignments"):
        shutil.make_archive(name, "zip", base_dir=name)
    shell(
        f"make -f {ROOT}/examples/grid/Makefile ASRKIT=asrkit CORPORA=corpora "
        f"GRID_URL={Path.cwd().as_uri()} work/train.h5 work/dev.h5 work/test.h5"
    )
    sets = [load(f"work/{name}.h5").values() for name in ("train", "dev", "test")]
    assert list(map(len, sets)) == [7, 1, 2]
    assert all(u.text == "bin red" and u.video for part in sets for u in part)


def test_the_files_that_a_table_names_are_watched_and_the_work_is_not():
    write_wav("audio/a b.wav", hiss(900))
    Path("list.csv").write_text("path,text\naudio/a b.wav,one\n")
    Path("Makefile").write_text("TRAIN = $(CURDIR)/list.csv\ninclude $(shell asrkit rules)\n")
    assert stages_run("make work/train.h5") == ["import"]
    assert stages_run("make work/train.h5") == []
    write_wav("audio/a b.wav", hiss(901))
    assert stages_run("make work/train.h5") == ["import"]
