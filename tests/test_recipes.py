"""The make rules and the example recipes."""

import json
import os
import re
import shutil
import tarfile
from pathlib import Path

import pytest
from helpers import ROOT, hiss, load, run, shell, write_wav
from videos import talking_face, write_clip


def stages_run(command):
    return sorted(re.findall(r"^asrkit (\S+): .* done", shell(command).stderr, re.MULTILINE))


def made(command):
    """The files that asrkit is asked for, by their paths in the work folder."""
    return set(re.findall(r"^asrkit .* -o work/(\S+)", shell(command).stdout, re.MULTILINE))


def write_recipe(*lines):
    Path("Makefile").write_text("\n".join([*lines, "include $(shell asrkit rules)\n"]))


def write_older(path, text):
    """As a backup would put it in place: older than anything that was made."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)
    os.utime(path, (1e9 - len(text),) * 2)


def test_the_demo_runs_every_stage_and_says_that_it_is_synthetic():
    result = shell(f"make -j2 -C {ROOT} demo ASRKIT=asrkit WORK={Path.cwd()}")
    assert "paper (synthetic)" in result.stdout and "mean in noise" in result.stdout
    listed = re.findall(r"^  ([a-z-]+)  ", run("--help").stdout.split("Data:")[1], re.MULTILINE)
    shown = set(re.findall(r"(?:(?<=asrkit )|(?<=run ')|(?<=\| ))[a-z-]+", result.stdout))
    assert set(listed) - shown <= {"rules", "train", "listen"}
    wers = {x["system"]: x["noisy"]["wer"] for x in json.loads(Path("results.json").read_text())}
    assert wers["adaptive"] < wers["paper"] < wers["baseline"]
    assert "asrkit " not in shell(f"make -C {ROOT} demo ASRKIT=asrkit WORK={Path.cwd()}").stdout


def test_a_users_recipe_remakes_just_what_changed(system):
    run("export --format kaldi -o train", system.train)
    run("export --format kaldi -o test", system.test)
    write_wav("fan/a b.wav", load(system.train)["synth0-v00-000"].streams["audio"])
    write_recipe("TRAIN = train", "TEST = test", "NOISES = fan", "SNRS = 5", "SYSTEMS = baseline")
    scoring = {"baseline/test-conditions.hyp.h5", "results.txt", "results.json", "report.html"}
    decoding = {*scoring, "baseline/system.h5"}
    assert "am.h5" in made("make")
    assert made("make") == set()
    assert made("make -n DECODE_OPTIONS='--word-penalty 9'") == decoding
    Path("fan/a b.wav").rename("fan/c.wav")
    assert made("TZ=JST-9 make -n") == {"data/test-conditions.h5", *scoring}
    Path("train/text").write_text(Path("train/text").read_text().replace("one", "won"))
    assert {"train.h5", "am.h5", *decoding} <= made("make -n")
    Path("train/text").write_text(Path("train/text").read_text().replace("won", "one"))

    mine = "make work/paper/mine.hyp.h5"
    run("subset --first 2 -o work/data/mine.h5", system.test)
    assert "prior.h5" in made(mine)
    assert len(load("work/paper/mine.hyp.h5")) == 2
    run("subset --first 3 -o work/data/mine.h5", system.test)
    os.utime("work/data/mine.h5", (1e9, 1e9))
    assert made(mine) == {"paper/mine.hyp.h5"}
    assert len(load("work/paper/mine.hyp.h5")) == 3
    assert shell(f"{mine} MASK_OPTIONS=--bad", check=False).returncode != 0


@pytest.fixture
def pretend():
    """Runs make with an asrkit that only writes down what it was asked, and lists those."""
    Path("pretend").write_text(
        'test "$1" = rules && exec asrkit "$@"\n'
        'mkdir -p "$(dirname "${!#}")" && echo "$@" | tee -a asked > "${!#}"'
    )
    for name in ("train.h5", "dev.h5", "test.h5", "data/mine.h5"):
        write_older(f"work/{name}", name)
    write_recipe()

    def make(arguments):
        Path("asked").write_text("")
        said = shell(f"HOME=$PWD/home make ASRKIT='bash pretend' {arguments}").stderr
        return Path("asked").read_text() + said

    return make


HYP, NOISY, BEST = "work/paper/mine.hyp.h5", "work/data/test-conditions.h5", "work/best/mine.hyp.h5"
# A variable, a file that it brings in, and what that file must remake.
WATCHED = [
    ("GRAMMAR='~/g.gram'", "home/g.gram", HYP),
    ("", "home/a/inner.gram", HYP),
    ("RECONSTRUCT_OPTIONS='--prior=~/prior.h5'", "home/prior.h5", HYP),
    ("LEXICON=work/own.txt", "work/own.txt", "work/am.h5"),
    ("NOISES='~/fan work/hum/'", "home/fan/a.wav", NOISY),
    ("", "work/hum/deep/a.wav", NOISY),
    ("ADD_NOISE_OPTIONS='--noise fan.wav'", "fan.wav", NOISY),
    ("TRAIN_MASK_OPTIONS=--noise=rain", "rain/a.wav", "work/mask.h5"),
    ("TRAIN_ROOMS=hall", "hall/a.wav", BEST),
    ("TRAIN_SYSTEM_OPTIONS='--encoder e'", "e/config.json", BEST),
    ("", "work/train.h5", "work/mask.h5"),
]


def test_any_file_that_a_recipe_names_is_watched(pretend):
    for _, file, _ in WATCHED:
        write_older(file, "public <i> = one;")
    Path("home/g.gram").write_text("import <outer.*>; public <s> = <o>;")
    Path("home/outer.gram").write_text("import <a.inner.i>; public <o> = <i>;")
    arguments = " ".join(f"{variable} {target}" for variable, _, target in WATCHED)
    assert "~" not in pretend(arguments)
    assert "-o work/" not in pretend(arguments)
    for _, file, target in WATCHED:
        write_older(file, Path(file).read_text() + " ")
        assert f"-o {target}\n" in pretend(arguments), file


def test_fusion_heeds_the_language_model(pretend):
    asked = pretend(f"{BEST} work/best/system.h5 WITH_LIPS=yes LM=my.arpa").splitlines()
    assert ["--lm my.arpa" in line for line in asked if "--video-model" in line] == [True] * 3


def test_best_says_which_variables_are_not_for_it(pretend):
    goal = "work/best/mine.hyp.h5"
    plain = pretend(goal)
    assert "--no-reject" in plain and "offline" not in plain
    told = pretend(f"{goal} BEST_TRAIN_OPTIONS=--network REJECT=3")
    assert "BEST_TRAIN_OPTIONS REJECT. The system `offline` does" in told
    assert "decode" in told and "--no-reject" not in told


def test_rooms_and_channels_are_test_conditions(system):
    write_recipe(f"TEST = {system.test}", "ROOMS = simulated", "CHANNEL_EFFECTS = telephone")
    shell(f"make {NOISY} SNRS=clean,5")
    noises = {u.noise for u in load(NOISY).values()}
    assert noises == {"simulated+telephone", "simulated+white+telephone"}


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
    assert run("import list.csv --list-files").stderr == ""
    write_wav("audio/a b.wav", hiss(901))
    assert stages_run("make work/train.h5") == ["import"]
