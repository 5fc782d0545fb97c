"""Tables, labels and Kaldi directories, as other tools write and need them."""

import logging
from pathlib import Path

import kaldiio
import numpy as np
import pytest
from helpers import hiss, load, pipe, refused, run, write_wav

from asrkit.archive.schema import SEGMENTS
from asrkit.corpus.export import ctm_lines
from asrkit.corpus.sources import Layout, list_entries
from asrkit.corpus.splitting import assign_sides
from asrkit.utterance import Utterance


@pytest.fixture(autouse=True)
def recording(in_scratch_folder):
    write_wav("f/a.wav", hiss(32000))


def imported(source):
    run("import -o out.h5", source)
    return load("out.h5")


@pytest.mark.parametrize(
    ("headings", "cells"),
    [
        *((x, "0.5,1.5") for x in ("onset,offset", "start_time,stop_time", "tmin,tmax", "from,to")),
        *((x, "0.5,1") for x in ("start,dur", "offset,duration", "Start (s),Duration in seconds")),
        ("xmax,xmin", "1.5,0.5"),
        ("onset_ms,offset_ms", "500,1500"),
        ("Begin Time - msec,End Time - ss.msec", "500,1.5"),
        ("Begin Time - hh:mm:ss.ms,Begin Time - msec,Duration - msec", "00:00:00.500,500,1000"),
    ],
)
def test_time_headings(headings, cells, caplog):
    caplog.set_level(logging.INFO, "asrkit")
    Path("t.csv").write_text(f"file,{headings}\nf/a.wav,{cells}\n")
    assert [(e.start, e.end) for e in list_entries(Path("t.csv")).values()] == [(0.5, 1.5)]
    assert "audio=file, " in caplog.text and "start=" in caplog.text


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("file,start,length\nf/a.wav,0.5,1", "under length"),
        ("file,anfang,end\nf/a.wav,0.5,1", "under anfang"),
        ("file,start_sample,end_sample\nf/a.wav,0,800", "under start_sample"),
        ("file,start,offset\nf/a.wav,0.5,1", "offset could be"),
        ("file,start,onset\nf/a.wav,0.5,1", "could each be the start"),
        ("id,file,von,bis\nx,f/a.wav,0,1\ny,f/a.wav,1,2", "line 2 has the same recording"),
    ],
)
def test_ambiguous_tables(table, cause):
    Path("t.csv").write_text(table)
    assert cause in refused("import t.csv")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t.csv", "path\nann/a.wav\nbob/a.wav"),
        ("wav.scp", "x ann/a.wav\ny bob/a.wav"),
        ("feats.scp", "x ann/a.wav:0\ny bob/a.wav:0"),
        ("t.trn", "x (ann/a)\ny (bob/a)"),
    ],
)
def test_two_listed_files_are_never_one(name, text):
    Path(name).write_text(text)
    assert "would both be f/a" in refused("import --skip-bad --recordings f", name)


RED_CAR = [("red", 0, 0.6), ("car", 0.6, 2)]


@pytest.mark.parametrize(
    ("suffix", "text", "expected"),
    [
        ("lab", "0 red\n6000000 car", RED_CAR),
        ("lab", "0 10 r -1.5 red\n10 6000000 d\n6000000 20000000 k -2 car -9", RED_CAR),
        ("lab", '0 6000000 "red" ; so\n6000000 20000000 car\n ///\n0 1 x', RED_CAR),
        ("txt", "0.0\t0.6\tred\n\\\t100.0\t3000.0\n0.6\t0.6\t\n0.6\t2.0\tcar\n", RED_CAR),
        ("txt", "0.0\t6E-01\tred\n6E-01\t2.0E+00\tcar\n", RED_CAR),
        ("txt", "0,0\t0,6\tred\n0,6\t2,0\tcar\n", RED_CAR),
        (
            "lab",
            "0 5000000 gr\\303\\274n\n5000000 10000000 \\'tis",
            [("grün", 0, 0.5), ("'tis", 0.5, 1)],
        ),
    ],
)
def test_timed_labels(suffix, text, expected):
    Path(f"f/a.{suffix}").write_text(text)
    assert imported("f")["a"].streams["aligned_words"].tolist() == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("red\ncar\n///\nread\ncard", "red car"),
        ("gr\\303\\274n\n\\'tis", "grün 'tis"),
        ("1984 was 'a' year", "1984 was 'a' year"),
        ("gate 5\nrow 6", "gate 5 row 6"),
    ],
)
def test_untimed_labels(text, expected):
    Path("f/a.lab").write_text(text)
    assert imported("f")["a"].text == expected


def test_two_levels_give_phones_too_and_escapes_follow_the_encoding():
    Path("f/a.lab").write_text("0 1000000 y \\374\n1000000 9000000 sp")
    assert "--encoding" in refused("import f")
    found = imported("f --phones --encoding latin-1")["a"]
    assert (found.text, found.streams["aligned_words"].tolist()) == ("y sp", [("ü", 0, 0.1)])


@pytest.mark.parametrize("text", ["0.1,0.4,red", "0.1;0.4;red", '"0.1"\t"0.4"\t"red"'])
def test_labels_saved_as_csv_do_not_become_words(text):
    Path("f/a.txt").write_text(text)
    assert "saved as CSV" in refused("import f")


def test_wildcards_in_a_master_label_file():
    for name in ("one.1", "one.2", "s/two"):
        write_wav(f"f/{name}.wav", hiss(800))
    Path("labs/s").mkdir(parents=True)
    Path("labs/s/two.lab").write_text("far")
    Path("m").write_text('#!MLF!#\n"*/one.?.lab"\none\n.\n"*" => "labs"\n"*.lab"\nrest -1.5\n.\n')
    assert [u.text for u in imported("f --labels m").values()] == ["rest", "one", "one", "far"]


def test_sclite_syntax_and_an_encoding():
    Path("t.trn").write_text(";; (x)\nthé { { red / r } one / @ } { @ / uh } car (a)\n", "cp1252")
    (entry,) = list_entries(Path("t.trn"), Layout(encoding="cp1252")).values()
    assert entry.text == "thé red one car"
    Path("t.trn").write_text("{ a / b (a)")
    assert "braces" in refused("import t.trn")


@pytest.mark.parametrize("speakers", [("a", "b", "b"), ("z", "y", "z"), ("a-b", "a", "a+")])
def test_a_kaldi_export_is_valid_and_comes_back(speakers):
    Path("wav.scp").write_text("u f/a.wav\nv f/a.wav\nw f/a.wav\n")
    Path("utt2spk").write_text("u {}\nv {}\nw {}\n".format(*speakers))
    Path("text").write_text("u <s> one </s>\nw\n")
    pipe("import .", "featurize --keep audio", "export --format kaldi -o d")

    def rows(name):
        return [line.split() for line in Path("d", name).read_text().splitlines()]

    pairs = rows("utt2spk")
    assert pairs == sorted(pairs) == sorted(pairs, key=lambda row: row[::-1])
    assert pairs == [[key, speaker] for speaker, *keys in rows("spk2utt") for key in keys]
    for name in ("text", "wav.scp", "feats.scp", "utt2num_frames"):
        assert [row[0] for row in rows(name)] == [key for key, _ in pairs]
    for source in ("d", "d/feats.scp", "d/feats.ark"):
        back = [(u.id, u.speaker, u.text, u.has_text) for u in imported(source).values()]
        assert back == list(zip("uvw", speakers, ["one", "", ""], [True, False, True], strict=True))


def test_frame_shift_and_ranges():
    kaldiio.save_ark("x.ark", {"a": np.ones((10, 2), "f")})
    Path("feats.scp").write_text("a x.ark:2[0:12]")
    Path("frame_shift").write_text("0.03\n")
    assert imported(".")["a"].seconds == pytest.approx(0.3)
    assert imported(". --frame-shift 20")["a"].seconds == pytest.approx(0.2)
    for part, cause in (("0:13", "has 10 rows"), (":,0:2", "has 2 columns")):
        Path("feats.scp").write_text(f"a x.ark:2[{part}]")
        assert cause in refused("import .")
    Path("frame_shift").write_text("10")
    assert "in seconds" in refused("import .")


def test_segments_name_channels():
    write_wav("b.wav", np.column_stack([hiss(800), hiss(800, 1)]))
    Path("wav.scp").write_text("b b.wav")
    Path("segments").write_text("x b 0 -1 0\ny b 0 -1 1")
    for seed, utterance in enumerate(imported(".").values()):
        assert np.array_equal(utterance.streams["audio"], hiss(800, seed))


def test_ctm_is_sorted():
    utterances = [Utterance(key, key) for key in ("b", "B", "a")]
    for utterance in utterances:
        utterance.streams["t"] = np.array([("y", 1, 2), ("x", 0, 1)], SEGMENTS)
    assert [x[0] + x[-2] for x in ctm_lines(utterances, "t")] == [
        "Bx",
        "By",
        "ax",
        "ay",
        "bx",
        "by",
    ]


def test_spellings_of_a_speaker_stay_on_one_side(caplog):
    utterances = [Utterance(x, x, x) for x in ("Ann", "ann", "ANN", "bob")]
    for seed in range(5):
        sides = assign_sides(utterances, [1, 1], by="speaker", seed=seed)
        assert sides["Ann"] == sides["ann"] == sides["ANN"] != sides["bob"]
    assign_sides([Utterance(x, x) for x in "ab"], [1, 1], by="source", seed=0)
    assert "by recording" in caplog.text
