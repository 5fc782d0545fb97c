"""Tables, Sphinx lists, commands, encodings, and recordings that have moved."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import hiss, load, pipe, refused, run, write_wav
from videos import write_clip


@pytest.fixture(autouse=True)
def recordings(in_scratch_folder):
    for seed, name in enumerate(["c/wav/s1/a", "c/wav/s2/a", "c/wav/s2/b"]):
        write_wav(f"{name}.wav", hiss(16000, seed))


def imported(name, text, options="", encoding="utf-8"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(text.encode(encoding))
    run("import -o out.h5", name, options)
    return [(u.id, u.text, u.speaker, u.seconds) for u in load("out.h5").values()]


@pytest.mark.parametrize(
    "text",
    [
        'path,text,speaker\nwav/s1/a.wav,"one, ""two""",Zoë\nwav/s2/a.wav,,007\n',
        "\ufeffAudio, March;;\r\n;;\r\nSpeaker;File name;Transcript\r\n"
        'Zoë;wav\\s1\\a.wav;"one,\n""two"""'
        "\r\n007;wav/s2/a.wav\r\n;;\r\n",
        'sep=,\n"Text", "Path", "Speaker",\n"one, ""two""", wav/s1/a.wav, Zoë,\n'
        ", wav/s2/a.wav, 007,",
        'audio\tspk\tsentence\nwav/s1/a.wav\tZoë\tone, "two"\nwav/s2/a.wav\t007\t\n',
    ],
)
def test_a_table_as_spreadsheets_save_it(text):
    assert imported("c/t.csv", text) == [
        ("wav/s1/a", 'one, "two"', "Zoë", 1),
        ("wav/s2/a", "", "007", 1),
    ]


def test_common_voice():
    Path("c/wav/s2").rename("c/clips")
    table = 'client_id\tpath\tsentence\tage\nx\ta.wav\t"Well, no\t\ny\tb.wav\tYes."\t\n'
    assert imported("c/dev.tsv", table) == [("a", '"Well, no', "x", 1), ("b", 'Yes."', "y", 1)]


@pytest.mark.parametrize(
    "rows",
    [
        "start;end\n{0};0,25;0,75\n{0};0:00.5;",
        "Start (ms);End (ms)\n{0};250;750\n{0};500;1000",
        "offset;duration\n{0};2.5E-01;.5\n{0};0.5;0.5",
    ],
)
def test_a_table_cuts_recordings(rows):
    found = imported("c/t.csv", "path;" + rows.format("wav/s1/a.wav"))
    assert [row[0] for row in found] == ["wav/s1/a-00000250", "wav/s1/a-00000500"]
    first, second = (u.streams["audio"] for u in load("out.h5").values())
    assert np.array_equal(first, hiss(16000)[4000:12000])
    assert np.array_equal(second, hiss(16000)[8000:])


def test_headings_in_another_language_and_encoding():
    table, options = "Datei;Äußerung\nD:\\x\\s2\\b.wav;schön", "--recordings c/wav"
    Path("t.csv").write_text(table, "cp1252")
    assert "--encoding" in refused("import t.csv", options)
    assert "--column audio=" in refused("import t.csv --encoding cp1252", options)
    options += " --column audio=datei --column text=Äußerung --encoding"
    for encoding in ("cp1252", "utf-16"):
        assert imported("t.csv", table, f"{options} {encoding}", encoding)[0][1] == "schön"
    assert "not a text encoding" in refused("import t.csv --encoding rot13")


def test_a_grammar_in_another_encoding(system):
    Path("g").write_text("// é\npublic <s> = one;", "cp1252")
    decode = ("decode --grammar g --model", system.model, system.test_mfcc)
    assert "--encoding" in refused(*decode)
    lines = pipe((*decode, "--encoding cp1252"), "export").stdout.splitlines()
    assert {line.split()[1].lower() for line in lines} == {"one"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("path,text\nwav/s1/a.wav,one, two", "line 2: more cells than headings"),
        ('path,text\nwav/s1/a.wav,"one\nwav/s2/a.wav,two', "line 2: a quoted cell"),
        ("path,text\nwav/s1/a.wav,x\nwav/s1/a.wav,y", "line 3: id wav/s1/a appears twice"),
        ('path,end\nwav/s1/a.wav,"1,234"', "line 2: the end '1,234' is not a clear time"),
        ("path,start,end\nwav/s1/a.wav,2,1", "does not end after it starts"),
        ("path,text,text\nwav/s1/a.wav,x,y", "two columns are headed text"),
        ("path,text\nwav/s3/a.wav,x", "--recordings"),
        ("wav/s1/a.wav,one", "Add a row of headings"),
    ],
)
def test_bad_spreadsheets(text, cause):
    Path("c/t.csv").write_text(text)
    assert cause in refused("import c/t.csv")


def test_a_folder_points_to_its_table_and_takes_speakers_from_a_pattern(caplog):
    Path("c/t.csv").write_text("path,text")
    run("import c --speaker-pattern /(.+)/ -o out.h5")
    assert "if c/t.csv has them" in caplog.text
    assert [u.speaker for u in load("out.h5").values()] == ["s1", "s2", "s2"]
    assert "finds nothing in the id wav/s1/a" in refused("import c --speaker-pattern s2")
    assert "not a regular expression" in refused("import c --speaker-pattern (")


def test_sphinx_transcriptions():
    name = "c/etc/x.transcription"
    assert imported(name, "<s> ONE(2) <sil> TWO </s> (b)\r\n") == [("b", "ONE TWO", "", 1)]
    Path(name).write_text("ONE (a)\n(a)\nTWO (b)\n")
    assert "could be s1/a or s2/a" in refused("import", name)
    Path("c/etc/x.fileids").write_text("s2/a\ns1/a\ns2/b\n")
    assert pipe(f"import {name}", "export").stdout == "b TWO\ns1/a\ns2/a ONE\n"
    Path("c/etc/x.fileids").write_text("s2/a\ns1/a\ns1/b\n")
    assert "has no recording s1/b" in refused("import", name)
    Path(name).write_text("b ONE")
    assert "line 1: no id ends the line" in refused("import", name)


def test_commands_run_only_if_allowed():
    Path("c/wav.scp").write_text("r touch ran; cat c/wav/s1/a.wav |\n")
    Path("c/segments").write_text("x r 0 0.5\ny r 0.5 -1\n")
    assert "--allow-commands" in refused("import c")
    run("import c --allow-commands -o out.h5")
    assert np.array_equal(load("out.h5")["y"].streams["audio"], hiss(16000)[8000:])
    Path("c/wav.scp").write_text("r echo broken >&2; exit 3 |\n")
    assert "status 3 (broken)" in refused("import c --allow-commands")
    Path("c/wav.scp").write_text("r head -c 9000 c/wav/s1/a.wav |\n")
    assert "a.wav` is cut short" in refused("import c --allow-commands")


def test_separate_videos_can_be_moved_and_pointed_to_again():
    for speaker in ("s1", "s2"):
        write_clip(f"c/wav/{speaker}/a.mkv", np.zeros((25, 32, 48), np.uint8))
    rows = "".join(f"wav/{x}/a.wav,wav/{x}/a.mkv,0.2\n" for x in ("s1", "s2"))
    imported("c/t.csv", f"audio,video,start\n{rows}")
    Path("c/wav").rename("moved")
    assert "--recordings NEW_FOLDER" in refused("featurize out.h5 --kind lips")
    assert "lacks 2 videos" in refused("import out.h5 --recordings c")
    assert "would both be" in refused("import out.h5 --recordings moved/s1")
    run("import out.h5 --recordings moved -o new.h5")
    assert [(u.video, u.video_start) for u in load("new.h5").values()] == [
        (str(Path(f"moved/{x}/a.mkv").resolve()), 0.2) for x in ("s1", "s2")
    ]
    shutil.rmtree("moved")
    assert "is an archive already" in refused("import out.h5")


def test_the_awkward_samples(corpora):
    if not (samples := corpora.parent / "samples").is_dir():
        pytest.skip("the samples are absent")
    log = run("import --rate 16000 --skip-bad -o audio.h5", samples / "audio").stderr
    seconds = {key: u.seconds for key, u in load("audio.h5").items() if not u.skipped}
    assert "truncated.wav is cut short" in log and len(seconds) == 12
    assert seconds == pytest.approx(dict.fromkeys(seconds, 3.3), abs=0.05)
    run("import -o table.h5", samples / "text/excel.csv")
    assert [u.speaker for u in load("table.h5").values()] == ["Zoë", "Zoë"]
    run("import -o kaldi.h5", samples / "text/windows-kaldi-dir")
    assert list(load("kaldi.h5")) == ["13_1", "1_2", "spk/1_4"]
