"""Label files, and training with no lexicon: from phone labels, or from letters."""

from pathlib import Path

import numpy as np
import pytest
from helpers import edited_corpus, hiss, load, pipe, refused, run, score, write_wav

from asrkit.archive.models import load_model
from asrkit.language.lexicon import grapheme_lexicon

# Symbols that differ only in case or punctuation, as in SAMPA, each with its pitch in Hz.
TONES = {"a": 300, "A": 700, "a:": 1300, "?": 2200, "@": 3500}
QUICK = "train-hmm --gaussians 1"


def tone_corpus(folder, count, seed, suffix=".phn", ticks=1):
    rng = np.random.default_rng(seed)
    for n in range(count):
        labels = ["sil", *rng.permutation(list(TONES))[:4], "sil"]
        edges = np.cumsum([0, *rng.integers(900, 1900, len(labels))])
        pitch = np.repeat([TONES.get(label, 0) for label in labels], np.diff(edges))
        audio = 0.3 * np.sin(2 * np.pi * pitch * np.arange(len(pitch)) / 16000)
        write_wav(f"{folder}/s{n % 3}/u{n}.wav", audio + hiss(len(audio), n, 0.01))
        lines = zip(edges * ticks, edges[1:] * ticks, labels, strict=False)
        text = "".join(f"{start} {end} {label}\n" for start, end, label in lines)
        Path(f"{folder}/s{n % 3}/u{n}{suffix}").write_text(text)


def labelled(options="", rate=16000, **files):
    write_wav("f/a.wav", hiss(rate), rate)
    for suffix, text in files.items():
        Path(f"f/a.{suffix}").write_text(text, "utf-8")
    run("import f -o out.h5", options)
    return load("out.h5")["a"]


def times(utterance, level="word"):
    return utterance.streams[f"aligned_{level}s"].tolist()


@pytest.mark.parametrize(("suffix", "ticks"), [(".phn", 1), (".lab", 625)])
def test_a_phone_labelled_corpus_needs_no_lexicon(suffix, ticks):
    tone_corpus("train", 24, 0, suffix, ticks)
    tone_corpus("test", 6, 1, suffix, ticks)
    assert "read as phones" in run("import train -o train.h5").stderr
    pipe("featurize train.h5", f"{QUICK} --alignment train.h5 -o am.h5")
    model = load_model("am.h5").content
    assert {unit.label: len(unit) for unit in model.units} == dict.fromkeys([*TONES, "sil"], 3)
    assert model.phone_bigram[-1, model.phones.index("sil")] > 0.9

    pipe("import test", "featurize -o test.h5")
    expected = run("export test.h5").stdout
    for options in ("", "--phones"):
        assert pipe(f"decode test.h5 --model am.h5 {options}", "export").stdout == expected
    Path("map").write_text("a: a\n")
    result = score("decode test.h5 --model am.h5 --phones", options="--map map --ignore sil")
    assert (result["words"], result["wer"]) == (24, 0)
    run("align test.h5 --model am.h5 -o aligned.h5")
    for utterance in load("aligned.h5").values():
        assert [row[0] for row in times(utterance, "phone")] == utterance.text.split()


def test_training_starts_from_the_label_times():
    tone_corpus("train", 12, 0)
    pipe("import train -o train.h5", "featurize train.h5 -o mfcc.h5")
    for path in Path("train").rglob("*.phn"):  # the same labels, crowded into the first quarter
        rows = map(str.split, path.read_text().splitlines())
        path.write_text("".join(f"{int(a) // 4} {int(b) // 4} {x}\n" for a, b, x in rows))
    run("import train -o wrong.h5")

    def second_pass(alignment):
        log = run(QUICK, "mfcc.h5 -o am.h5 --alignment", alignment).stderr
        return float(log.split("log-likelihood ")[2].split()[0])

    assert second_pass("train.h5") > second_pass("wrong.h5") + 5


def test_timit_files():
    files = {
        "TXT": "0 32000 She had.\n",
        "PHN": "0 8000 h#\n8000 16000 sh\n16000 32000 iy\n",
        "WRD": "8000 17000 she\n16000 32000 had\n",
    }
    words = labelled(rate=32000, **files)
    assert words.text == "she had"
    assert times(words) == [("she", 0.25, 0.53125), ("had", 0.5, 1)]
    assert labelled("--phones", 32000).text == "h# sh iy"
    Path("f/a.WRD").unlink()
    assert labelled(rate=32000).text == "She had."


@pytest.mark.parametrize(
    ("suffix", "text"),
    [
        ("lab", "0 2500000 sil\r\n2500000 5000000 yes -31.5\r\n5000000 10000000 no\r\n///\r\nx"),
        ("lab", "separator ;\n#\n0.25 125 pau\n0.5 125 yes\n1.0 125 no\n"),
        ("txt", "\ufeff0.250000\t0.500000\tyes\n0.500000\t1.000000\tno\n"),
    ],
)
def test_timed_words(suffix, text):
    utterance = labelled(**{suffix: text})
    assert (utterance.text, times(utterance)) == ("yes no", [("yes", 0.25, 0.5), ("no", 0.5, 1)])


def test_digits_are_not_times():
    assert labelled(lab="0 1 2\n3 4 5").text == "0 1 2 3 4 5"


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.phn", "0 800 a\n800 b", "a.phn, line 2"),
        ("a.phn", "0 9000000 a", "end at 562.5 s"),
        ("a.lab", "0 8000 a\n8000 16000 b", "units of 100 ns"),
        ("a.wrd", "900 800 a", "backwards"),
    ],
)
def test_bad_labels(name, text, cause):
    write_wav("a.wav", hiss(16000))
    Path(name).write_text(text)
    assert cause in refused("import a.wav")


def test_labels_kept_apart_from_the_recordings():
    for name in ("s1/a", "s2/a", "s2/b"):
        write_wav(f"f/{name}.wav", hiss(16000))
    master = '#!MLF!#\n"*/s1/a.lab"\none\ntwo\n.\n"/old/s2/a.lab"\n0 9000000 x\n.\n"b.lab"\n.\n'
    Path("all.mlf").write_text(master)
    assert pipe("import f --labels all.mlf", "export").stdout == "s1/a one two\ns2/a x\ns2/b\n"
    Path("all.mlf").write_text('"*/a.lab"\none\n.\n')
    assert "fits both s1/a and s2/a" in refused("import f --labels all.mlf")
    Path("texts").mkdir()
    Path("texts/b.txt").write_text("three")
    assert pipe("import f --labels texts", "export").stdout == "s1/a\ns2/a\ns2/b three\n"


def test_letters_serve_as_phones(system):
    run("train-hmm --graphemes --gaussians 2 -o am.h5", system.train_mfcc)
    assert load_model("am.h5").content.lexicon["Six"] == [("s", "i", "x")]
    assert score(("decode --model am.h5", system.test_mfcc))["wer"] < 15
    assert "only one of" in refused("train-hmm --graphemes --phones", system.train_mfcc)


def test_rare_words_in_an_unspaced_script_are_trained_as_characters(system):
    names = "zero one two three four five six seven eight nine"
    han = dict(zip(names.split(), "零一二三四五六七八九", strict=True))

    def in_chinese(_key, audio, text):
        return audio, "".join(han.get(word, "哦") for word in text.lower().split()) + "。"

    corpus = edited_corpus(system.train, in_chinese)
    run("featurize -o mfcc.h5", corpus)
    assert "letters are trained" in run("train-hmm --gaussians 2 mfcc.h5 -o am.h5").stderr
    assert set(load_model("am.h5").content.vocabulary) <= {*han.values(), "哦"}
    assert score("decode mfcc.h5 --model am.h5")["wer"] < 15
    (
        pipe("subset mfcc.h5 --first 20", "train-hmm --gaussians 1 -o few.h5"),
        run("train-lm mfcc.h5 -o lm"),
    )
    assert score("decode mfcc.h5 --model few.h5 --lm lm")["wer"] < 50


def test_phone_labels_stay_phones_in_every_stage():
    tone_corpus("train", 24, 0), tone_corpus("test", 6, 1)
    for name in ("train", "test"):
        pipe(f"import {name}", f"featurize -o {name}.h5")
    run(f"{QUICK} train.h5 -o am.h5"), run("train-lm train.h5 -o lm")
    for options in ("", "--lm lm"):
        result = score(f"decode test.h5 --model am.h5 {options}")
        assert (result["unit"], result["words"]) == ("phone", 36) and result["errors"] <= 2
        tuned = run(f"tune test.h5 --model am.h5 {options} -o tuned.h5")
        assert f"errors ({result['errors']} before)" in tuned.stderr


def test_spelling_in_other_scripts():
    spelled = dict(grapheme_lexicon(["L'Été,", "की", "한", "<noise>", "&"]).entries())
    assert list(map(len, spelled.values())) == [4, 2, 3, 1, 1]
    assert spelled["L'Été"] == ("l", "é", "t", "é")
