"""Which spellings are one word, and lexicons and n-grams as other toolkits write them."""

import gzip
from pathlib import Path

import pytest
from helpers import edited_corpus, pipe, run, score

from asrkit.errors import AsrkitError
from asrkit.language.arpa import read_arpa
from asrkit.language.lexicon import Lexicon, grapheme_lexicon, read_lexicon


def lexicon_of(text):
    Path("lexicon").write_text(text, "utf-8")
    return read_lexicon(Path("lexicon"))


@pytest.mark.parametrize(
    ("listed", "found"),
    [
        ("ışık ılık", {"Işık": "ışık", "IŞIK": "ışık", "ILIK": "ılık", "ilik": None}),
        ("sik sık", {"SIK": "sık", "SİK": "sik", "sik": "sik", "Sık": "sık"}),
        ("SIK SİK", {"sık": "SIK", "sik": "SİK"}),
        ("SIK sık sik", {"sık": "SIK", "sik": "sik"}),
        ("sık", {"sik": None, "SİK": None}),
        ("ILIK SU", {"ılık": "ILIK"}),
        ("I IS Diyarbakır", {"i": "I", "is": "IS", "Is": "IS", "DİYARBAKIR": "Diyarbakır"}),
        ("i is ılık", {"I": "i", "IS": "is"}),
        ("می\u200cروم ۱۲", {"میروم": "می\u200cروم", "١٢": "۱۲", "12": "۱۲"}),
        ("in. in mr.", {"In,": "in", "IN.": "in.", "in": "in", "Mr.": "mr", "mr": "mr"}),
    ],
)
def test_look_up(listed, found):
    lexicon = Lexicon((word, (word,)) for word in listed.split())
    for again in (lexicon, Lexicon(lexicon.entries(), merge=False)):
        assert {x: again.spelling(x) if x in again else None for x in found} == found


def test_turkish_capitals_are_spelled_with_their_own_letters():
    lexicon = grapheme_lexicon(["ILIK", "İLİK"])
    assert (lexicon["ılık"], lexicon["ilik"]) == ([tuple("ılık")], [tuple("ilik")])


def test_a_stored_lexicon_keeps_words_that_would_now_be_merged():
    entries = [("Işık", ("a",)), ("ışık", ("b",)), ("a\u200cb", ("c",)), ("ab", ("d",))]
    lexicon = Lexicon(entries, merge=False)
    assert [(lexicon.spelling(word), *lexicon[word]) for word, _ in entries] == entries


def test_turkish_words_are_trained_aligned_and_scored(system):
    def renamed(text, names):
        for word, name in zip(("one", "two", "six"), names.split(), strict=True):
            text = text.replace(word, name)
        return text

    Path("lexicon").write_text(renamed(system.lexicon.read_text(), "SIK SİK ılık"), "utf-8")
    corpus = edited_corpus(system.train, lambda _, x, text: (x, renamed(text, "sık sik ILIK")))
    run("featurize -o mfcc.h5", corpus)
    run("train-hmm mfcc.h5 --gaussians 1 --lexicon lexicon -o model.h5")
    aligned = pipe("align mfcc.h5 --model model.h5", "export --format ctm").stdout.split()
    assert {"SIK", "SİK", "ılık"} <= set(aligned)
    assert score("decode mfcc.h5 --model model.h5")["wer"] < 5


def test_an_abbreviation_lends_no_pronunciation_to_a_word():
    lexicon = lexicon_of("in. IH N CH\nin IH N\n.POINT D\nPOINT P\n!ENTER [] sil\nENTER E")
    assert lexicon["in"] == [("IH", "N")]
    assert lexicon["in."] == [("IH", "N", "CH"), ("IH", "N")]  # it may end a sentence
    assert (lexicon["point"], lexicon["enter"]) == ([("P",)], [("E",)])


@pytest.mark.parametrize(
    "line",
    [
        "car [auto] k aa r",
        "car [] k aa r",
        "car [motor car] 0.5 k aa r",
        "car [k aa r]",
        "car 1 k aa r",
        "car 1E-05 k aa r",
        "car 0,5 k aa r",
        "car\t1\t0.4\t1.2\t0.9\tk aa r",
        "car 1 0.4 2 3 k aa r",
        "car k aa r #1",
        "car\xa0k aa r\ncar k aa r\n## x\nred k",
        "## old\n##\n;; Sphinx's\ncar k aa r ## a remark",
        "c\\141r k aa r",
    ],
)
def test_only_phones_become_phones(line):
    lexicon = lexicon_of(f"{line}\nred r eh d\n")
    assert len(lexicon) == 2 and lexicon["car"] == [("k", "aa", "r")]


def test_phones_that_look_like_something_else():
    text = "eux 2\nyl 1 l\nty t 1\n[noise] [noise]\n\\'em m\nNew\xa0York n j"
    assert dict(lexicon_of(text).entries()) == {
        "eux": ("2",),
        "yl": ("1", "l"),
        "ty": ("t", "1"),
        "[noise]": ("[noise]",),
        "'em": ("m",),
        "New\xa0York": ("n", "j"),
    }
    assert lexicon_of("yl 1 1 l\nty 0.5 t 1")["yl"] == [("1", "l")]
    with pytest.raises(AsrkitError, match="octal codes"):
        lexicon_of("gr\\374n g")
    for line in ("car [car]", "car 0.5", "car []"):
        with pytest.raises(AsrkitError, match="line 1: car has no phones"):
            lexicon_of(line)


def arpa(*words):
    lines = "".join(f"-{i + 1}\t{word}\n" for i, word in enumerate(words))
    pair = f"-0.5\t{words[0]} {words[-1]}"
    counts = f"ngram 1={len(words)}\nngram 2=1"
    return f"\\data\\\n{counts}\n\\1-grams:\n{lines}\\2-grams:\n{pair}\n\\end\\\n".encode()


def test_words_of_a_language_model():
    words = ["ENTER", "10\xa0000", "\u3000", "in.", "in", "SIK", "SİK"]
    Path("lm.gz").write_bytes(gzip.compress(arpa("!ENTER", *words, "\\'em", "enter", "!EXIT")))
    model = read_arpa(Path("lm.gz"))
    assert model.words == [*words, "'em"]
    assert (model.probabilities["<s>", "</s>"], model.probabilities["ENTER",]) == (-0.5, -2)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("lm", b"iARPA\n\n" + arpa("a"), "compile-lm"),
        ("lm", b"qARPA 2 256 256\n" + arpa("a"), "qARPA format"),
        ("lm.gz", gzip.compress(arpa("a"))[:-20], "cut-short gzip"),
        ("en.lm.bin", b"Trie Language Model\3\0", "binary"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_arpa_is_named(name, content, cause):
    Path(name).write_bytes(content)
    with pytest.raises(AsrkitError, match=cause):
        read_arpa(Path(name))
