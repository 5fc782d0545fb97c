"""A folder for each word, and LibriSpeech."""

from pathlib import Path

import pytest
from helpers import hiss, load, refused, run, write_wav

from asrkit.corpus.sources import list_entries


def imported(names, options="", seconds=0.1):
    for name in names.split(","):
        write_wav(f"c/{name}.wav", hiss(int(8000 * seconds)), 8000)
    run("import c -o out.h5", options)
    return [(u.text if u.has_text else None, u.speaker) for u in load("out.h5").values()]


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("yes/1,zoom in/1", [("yes", ""), ("zoom in", "")]),
        ("ja/1,zuru\u0308ck/1", [("ja", ""), ("zurück", "")]),
        ("0/x,1/x", [("0", ""), ("1", "")]),
        ("dev/no/1,train/up/1", [("no", ""), ("up", "")]),
        ("bed/0c_nohash_0,bed/1d_nohash_0", [("bed", "0c"), ("bed", "1d")]),
        ("a/0004_1,a/0005_1,b/0004_1,b/0005_1", [(x, y) for x in "ab" for y in ("0004", "0005")]),
        ("a/a-p-1,a/a-q-1,b/b-p-1,b/b-q-1", [(x, y) for x in "ab" for y in "pq"]),
        ("a/1_p,a/2_p,b/1_p,b/2_p", [(x, "") for x in "aabb"]),
        ("a/take_1,a/take_2,b/take_1", [(x, "") for x in "aab"]),
    ],
)
def test_a_folder_for_each_word(names, expected):
    assert imported(names) == expected


@pytest.mark.parametrize(
    ("names", "seconds"),
    [
        ("train/1,test/1", 0.1),
        ("s1/1,s2/1", 0.1),
        ("01/1,02/1", 0.1),
        ("ann/1,ann/2", 0.1),
        ("ann/yes_1,bob/no_1", 0.1),
        ("yes/ann/1,no/bob/1", 0.1),
        ("ann/1,bob/1", 3.3),
    ],
)
def test_other_folders_are_not_words(names, seconds, caplog):
    assert imported(names, seconds=seconds) == [(None, "")] * 2
    assert "no transcripts were found" in caplog.text and "--folders words" in caplog.text


def test_what_is_assumed_is_said_and_can_be_overruled(caplog):
    names = "ann/1,bob/1"
    imported(names)
    assert "(ann, bob)" in caplog.text and "--folders speakers" in caplog.text
    for options in ("--folders speakers", "--speaker-pattern (.+)/"):
        assert imported(names, options) == [(None, "ann"), (None, "bob")]
    assert imported(names, "--folders ignore") == [(None, "")] * 2
    assert imported(names, "--folders words", seconds=4) == [("ann", ""), ("bob", "")]
    assert "no effect" in refused("import c/ann/1.wav --folders words")
    Path("c/ann/1.txt").write_text("hello")
    assert imported(names) == [("hello", ""), (None, "")]


def test_background_noise_is_left_out(caplog):
    assert imported("_background_noise_/tap,no/a_nohash_0") == [("no", "a")]
    assert "left out _background_noise_" in caplog.text


def test_librispeech(caplog):
    Path("c/19/198").mkdir(parents=True)
    lines = "19-198-0000 IT'S  ONE\r\n19-198-0001 TWO\r\n19-198-0002 GONE\r\n"
    Path("c/19/198/19-198.trans.txt").write_text(lines)
    found = imported("19/198/19-198-0000,19/198/19-198-0001,19/198/19-198-0003")
    assert found == [("IT'S ONE", "19"), ("TWO", "19"), (None, "")]
    assert "not there: 19-198-0002" in caplog.text and "for 1 utterance" in caplog.text
    assert "19-198.trans.txt" in run("import c --list-files").stdout
    assert [e.text for e in list_entries(Path("c/19/198/19-198-0001.wav")).values()] == ["TWO"]


@pytest.mark.parametrize(
    ("folder", "texts", "speakers"),
    [("commands/arabic/train", 40, 3), ("librispeech/train-clean-5", 1500, 28)],
)
def test_real_layouts(corpora, folder, texts, speakers):
    entries = list(list_entries(corpora / folder).values())
    assert len({e.text for e in entries}) >= texts and all(e.text for e in entries)
    assert len({e.speaker for e in entries}) == speakers


def test_real_speakers_are_not_words(corpora):
    assert {e.text for e in list_entries(corpora / "an4/wav/an4_clstk").values()} == {None}
