"""Import and export."""

import contextlib
from pathlib import Path

import numpy as np
import pytest
import soundfile
from helpers import corpus_of, hiss, info, invoke, load, pipe, refused, run, shell, write_wav
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from asrkit.corpus.sources import list_entries
from asrkit.errors import AsrkitError
from asrkit.text import word_key, words_of


def kaldi_dir(**tables):
    Path("data").mkdir(exist_ok=True)
    for name, text in tables.items():
        Path("data", name.replace("_", ".")).write_bytes(text.encode())
    return "data"


def test_a_kaldi_directory_as_windows_saves_it():
    write_wav("audio/a b.wav", hiss(8000))
    folder = kaldi_dir(
        wav_scp="\ufeffz\t../audio/a b.wav \r\n\r\nspk/1 audio/a b.wav\r\nmute audio/a b.wav",
        text="\ufeffspk/1\r\nz  Zoë   says\r\n",
        utt2spk="z 007\r\n",
    )
    run("import -o out.h5", folder)
    rows = [(u.id, u.text, u.has_text, u.speaker, u.seconds) for u in load("out.h5").values()]
    assert rows == [
        ("mute", "", False, "", 0.5),
        ("spk/1", "", True, "", 0.5),
        ("z", "Zoë says", True, "007", 0.5),
    ]


def test_segments_cut_the_recording():
    audio = hiss(16000)
    write_wav("a.wav", audio)
    run("import -o out.h5", kaldi_dir(wav_scp="a a.wav", segments="two a 0.5 -1\none a 0.1 0.25"))
    cut = load("out.h5")
    assert np.array_equal(cut["one"].streams["audio"], audio[1600:4000])
    assert np.array_equal(cut["two"].streams["audio"], audio[8000:])
    assert "no segment from 3" in refused("import", kaldi_dir(segments="late a 3 4"))
    assert "RECORDING START END" in refused("import", kaldi_dir(segments="x a 0,5 1"))


def test_a_folder_takes_ids_from_paths_and_ignores_other_files():
    for name in ("f/s1/one.wav", "f/s2/one.WAV", "f/s2/my take.flac"):
        write_wav(name, hiss(800), subtype="PCM_16")
    for name in ("f/notes.pdf", "f/s1/._one.wav", "f/s1/one.txt"):
        Path(name).write_text("two\nlines\n")
    assert pipe("import f", "export").stdout == "s1/one two lines\ns2/my_take\ns2/one\n"
    assert pipe("import f/s1/one.wav", "export").stdout == "one two lines\n"
    write_wav("f/s1/one.flac", hiss(800), subtype="PCM_16")
    assert "share the id s1/one" in refused("import f")


def test_rates():
    write_wav("f/a.wav", np.sin(np.arange(44100) * 2 * np.pi * 440 / 44100), 44100)
    run("import f -o out.h5")
    audio = load("out.h5")["a"].streams["audio"]
    assert (len(audio), np.abs(np.fft.rfft(audio)).argmax()) == (16000, 440)
    write_wav("f/b.wav", hiss(8000), 8000)
    assert "--rate 8000" in refused("import f --skip-bad")
    assert info(input=run("import f --rate 8000").stdout_bytes)["streams"]["audio"]["rows"] == 16000


def test_opposed_channels_do_not_cancel():
    audio = hiss(800)
    write_wav("a.wav", np.column_stack([0 * audio, audio, -audio]))
    run("import a.wav -o loudest.h5")
    run("import a.wav --channel 3 -o third.h5")
    assert np.array_equal(load("loudest.h5")["a"].streams["audio"], audio)
    assert np.array_equal(load("third.h5")["a"].streams["audio"], -audio)


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ("absent.wav", "No such file"),
        ("garbage.wav", "as audio"),
        ("cut.wav", "cut short"),
        ("cut.flac", "cut.flac"),
        ("empty.wav", "no samples"),
        ("nan.wav", "NaN"),
        ("touch ran |", "--allow-commands"),
        ("", "gives no file"),
    ],
)
def test_a_bad_recording_stops_the_import_or_is_listed(value, cause):
    write_wav("good.wav", hiss(8000))
    write_wav("good.flac", hiss(80000), subtype="PCM_16")
    write_wav("empty.wav", hiss(0))
    write_wav("nan.wav", np.full(800, np.nan))
    Path("garbage.wav").write_text("not audio")
    for suffix in ("wav", "flac"):
        Path(f"cut.{suffix}").write_bytes(Path(f"good.{suffix}").read_bytes()[:20000])
    folder = kaldi_dir(wav_scp=f"good good.wav\nbad {value}", text="good one\nbad two")
    message = refused("import", folder)
    assert "utterance bad" in message and cause in message and "--skip-bad" in message
    assert "skipped utterance bad" in run("import --skip-bad -o out.h5", folder).stderr
    assert cause in info("out.h5")["skipped"]["bad"]
    assert load("out.h5")["bad"].text == "two"


def test_bad_tables():
    assert "no utterance was usable" in refused("import --skip-bad", kaldi_dir(wav_scp="a no.wav"))
    assert "line 2: id a appears twice" in refused("import", kaldi_dir(wav_scp="a x\na y"))
    write_wav("a.wav", hiss(800))
    assert "utterance b: it is in text" in refused(
        "import", kaldi_dir(wav_scp="a a.wav", text="a\nb")
    )
    Path("data/text").write_bytes("a café".encode("cp1252"))
    assert "line 1: not UTF-8" in refused("import data")
    assert "segments is empty" in refused("import", kaldi_dir(text="", segments=""))
    assert "does not exist" in refused("import nowhere")


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.text("ab 1.-|/\n\r\t\ufeff\0é", max_size=30), min_size=3, max_size=3))
def test_any_tables_give_sorted_unique_ids_or_a_message(tables):
    kaldi_dir(wav_scp=tables[0], text=tables[1], segments=tables[2])
    with contextlib.suppress(AsrkitError):
        ids = [entry.id for entry in list_entries(Path("data")).values()]
        assert ids == sorted(set(ids)) and all(key.split() == [key] for key in ids)


def test_kaldi_export_round_trips(system):
    run("export --format kaldi -o out", system.noisy)
    run("import out -o back.h5")
    original, back = load(system.noisy), load("back.h5")
    assert original.keys() == back.keys()
    for key, utterance in original.items():
        assert (back[key].text, back[key].speaker) == (utterance.text, utterance.speaker)
        assert np.abs(back[key].streams["audio"] - utterance.streams["audio"]).max() <= 2**-16
    assert info("back.h5")["synthetic"]
    assert "not an empty folder" in invoke("export --format kaldi -o out", system.test).stderr


def test_exported_files_stay_inside_and_apart_and_do_not_clip():
    write_wav("loud.wav", hiss(800, level=2))
    ids = ["../../up", "A", "a", "x" * 400]
    pipe(
        ("import", kaldi_dir(wav_scp="".join(f"{i} loud.wav\n" for i in ids))),
        "export --format kaldi -o out",
    )
    files = [Path(line.split()[1]) for line in Path("out/wav.scp").read_text().splitlines()]
    assert {file.parent for file in files} == {Path("out/wav").resolve()}
    assert len({file.name.lower() for file in files}) == 4
    assert np.corrcoef(soundfile.read(files[0])[0], hiss(800))[0, 1] > 0.99999


def test_text_export_says_when_it_gives_transcripts(system):
    assert "transcripts" in run("export", system.test).stderr
    assert "transcripts" not in run("export", system.hyp).stderr
    assert run("export", corpus_of({"a": hiss(800)})).stdout == "a\n"


def test_spellings_of_one_word():
    assert word_key("Café,") == word_key("CAFE\u0301") != word_key("cafe")
    assert word_key("it’s") == word_key("IT'S") != word_key("its")
    assert word_key("علي") == word_key("علی")
    assert word_key("‘İyi’") == word_key("\u200eiy\xadi.") != word_key("'iyi")
    assert words_of("<s> yes , - [noise] </s>") == ["yes", "[noise]"]
    assert words_of("你好，世界。well—no") == ["你好", "世界", "well", "no"]


@pytest.mark.parametrize("form", ["NIST", "MP3", "OGG", "AIFF", "AU", "W64", "RF64", "VOC"])
def test_other_formats_are_never_silently_short(form):
    soundfile.write("whole", hiss(160_000), 16000, format=form)
    assert info(input=run("import whole").stdout_bytes)["seconds"] == pytest.approx(10, abs=0.1)
    Path("half").write_bytes(Path("whole").read_bytes()[: Path("whole").stat().st_size // 2])
    assert "half is cut short" in refused("import half")


def test_a_recorder_that_never_wrote_the_length():
    write_wav("a.wav", hiss(8000), subtype="PCM_16")
    whole = Path("a.wav").read_bytes()
    Path("a.wav").write_bytes(whole[:40] + bytes(4) + whole[44:])
    run("import a.wav -o out.h5")
    np.testing.assert_allclose(load("out.h5")["a"].streams["audio"], hiss(8000), atol=1e-4)


def test_files_among_the_inputs_are_not_overwritten():
    corpus = corpus_of({"a": hiss(800)}, {"a": "word"})
    assert "both input and output" in invoke("import corpus -o corpus/a.txt").stderr
    mixing = invoke("add-noise --snr 0 --noise corpus -o corpus/a.wav", corpus)
    assert mixing.exit_code and "corpus/a.wav is a recording" in mixing.stderr
    shell(f"echo kept > log; asrkit export {corpus} -o /dev/stdout >> log")
    assert Path("log").read_text() == "kept\na word\n"
