"""Guessed pronunciations, numerals, and lexicons completed with them."""

import itertools
import zlib
from importlib.metadata import distribution

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rapidfuzz.distance import Levenshtein

from asrkit.language.completion import complete_lexicon
from asrkit.language.graphones import align_letters
from asrkit.language.guesser import Guesser
from asrkit.language.lexicon import Lexicon, grapheme_lexicon, read_lexicon
from asrkit.language.ngram_trie import estimate_trie
from asrkit.language.numerals import readings

DIGITS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]


def lexicon_of(**entries):
    return Lexicon((word, tuple(phones.split())) for word, phones in entries.items())


@pytest.fixture(scope="module")
def cmudict():
    path = distribution("pocketsphinx").locate_file("pocketsphinx/model/en-us/cmudict-en-us.dict")
    return read_lexicon(path)


def part(word):
    return zlib.crc32(word.encode()) % 400


@pytest.fixture(scope="module")
def english(cmudict):
    """Learned from a quarter of the dictionary, to be quick, with its letters and numbers."""
    common = [*DIGITS, "yes", "no", "oh", "twenty", "first"]
    entries = [x for x in cmudict.entries() if part(x[0]) >= 300 or x[0] in common or not x[0][1:]]
    return Guesser.from_arrays(Guesser.learn(Lexicon(entries), common).to_arrays())


def test_held_out_english_words(cmudict, english):
    words = [word for word, _ in cmudict.entries() if part(word) < 2]
    closest = [
        min((Levenshtein.distance(english.guess(word)[0], x), len(x)) for x in cmudict[word])
        for word in words
    ]
    errors, phones = np.sum(closest, axis=0)
    assert len(words) > 500 and errors / phones < 0.1


def test_short_and_common_words_come_back_as_they_were_learned(cmudict, english):
    for word in [*DIGITS, "yes", "no", "oh", *"abcdefghijklmnopqrstuvwxyz"]:
        assert english.guess(word)[0] in cmudict[word], word
    assert set(english.guess("a")) == set(cmudict["a"])
    assert english.guess("Café,") == english.guess("cafe") != []


def test_a_corrected_guesser_keeps_the_entries_that_it_gets_wrong(english):
    odd = Lexicon([("colonel", ("K", "ER", "N", "AH", "L")), ("yes", ("Y", "UW"))])
    assert english.guess("colonel") != odd["colonel"]
    stored = Guesser.from_arrays(english.corrected(odd, ["COLONEL", "absent"]).to_arrays())
    assert stored.guess("Colonel") == odd["colonel"]
    assert stored.guess("yes") == english.guess("yes")


@pytest.mark.parametrize(
    "sounds",
    [
        {"к": "k", "а": "a", "я": "j a", "ь": "", "т": "t"},
        {"中": "zh o ng 1", "国": "g u o 2", "人": "r e n 2", "大": "d a 4", "一": "i 1"},
        {"क": "k", "ि": "i", "म": "m", "ा": "a:", "र": "r"},
    ],
)
def test_any_script(sounds):
    words = ["".join(x) for n in (2, 3) for x in itertools.product(sounds, repeat=n)]
    entries = [(word, tuple(" ".join(map(sounds.get, word)).split())) for word in words]
    guesser = Guesser.learn(Lexicon(x for i, x in enumerate(entries) if i % 7 and x[1]))
    assert all(guesser.guess(word)[0] == phones for word, phones in entries[::7] if phones)
    assert guesser.guess("q" + words[0]) == []


def test_a_model_of_letters_spells_new_words():
    lexicon = grapheme_lexicon(["ılık", "kil", "süt", "한국", "<noise>"])
    done = complete_lexicon(lexicon, ["KIL", "tül", "sütlü!", "학", "<laugh>", "kedi", "12"])
    assert done.guessed == ["tül", "sütlü", "학", "kedi"]
    assert done.unspellable == ["<laugh>", "12"]
    assert done.lexicon["SÜTLÜ"] == [tuple("sütlü")]
    assert Guesser.learn(lexicon).guess("SIK") == [tuple("sık")]


@given(st.lists(st.tuples(*[st.text("abc", min_size=1, max_size=9)] * 2), min_size=1, max_size=8))
def test_graphones_spell_the_word_and_its_phones(pairs):
    aligned = align_letters([(word, tuple(phones)) for word, phones in pairs])
    assert [
        ("".join(letter for letter, _ in x), "".join(p for _, phones in x for p in phones))
        for x in aligned
    ] == pairs


@pytest.mark.parametrize("size", [30, 10_000])
def test_ngrams_sum_to_one_whether_pruned_or_not(size):
    rng = np.random.default_rng(0)
    sequences = [rng.integers(1, 4, rng.integers(1, 12)).tolist() for _ in range(60)]
    trie = estimate_trie(sequences, rng.integers(1, 5, 60), size)
    assert len(trie.token) < 1.2 * size
    for sequence in [*sequences[:5], [3] * 12]:
        history = trie.start()[None]
        for token in sequence:
            history = trie.extended(history, np.array([token]))
            assert np.exp(-trie.costs(history, 0, 4)).sum() == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize(
    ("token", "first", "other"),
    [
        ("0", "zero", "oh"),
        ("21st,", "twenty first", None),
        ("112th", "one hundred twelfth", "a hundred and twelfth"),
        ("105", "one hundred five", "one oh five"),
        ("1,500", "one thousand five hundred", "fifteen hundred"),
        ("2000003", "two zero zero zero zero zero three", "two million and three"),
        ("1984", "nineteen eighty four", "one thousand nine hundred and eighty four"),
        ("1905", "nineteen oh five", "nineteen hundred and five"),
        ("2007", "two thousand seven", "twenty oh seven"),
        ("1960s", "nineteen sixties", None),
        ("3.14", "three point one four", "three point fourteen"),
        (".5", "zero point five", "point five"),
        ("-4°", "minus four degrees", "negative four degrees"),
        ("$1", "one dollar", "a dollar"),
        ("$3.50", "three dollars and fifty cents", "three fifty"),
        ("£0.01", "one penny", None),
        ("€2.5m", "two point five million euros", None),
        ("50%", "fifty percent", "fifty per cent"),
        ("9:05pm", "nine oh five p m", None),
        ("3/4", "three quarters", "three fourths"),
        ("10-15", "ten to fifteen", "ten fifteen"),
        ("555-0123", "five five five zero one two three", "five five five oh one two three"),
        ("MP3", "m p three", None),
    ],
)
def test_numerals(token, first, other):
    ways = [" ".join(way) for way in readings(token)]
    assert ways[0] == first and (other or first) in ways


@given(st.lists(st.sampled_from([*"0019,.-:/$%'s#²½٣a", "th", "000", "pm"]), max_size=14))
def test_any_token_is_read_in_words_or_not_at_all(pieces):
    for way in readings("".join(pieces)):
        assert way and all(word.replace("'", "").isalpha() for word in way)


def test_completion_with_no_dictionary(cmudict, english):
    own = lexicon_of(Yes="Y AE")
    words = ["yes", "no.", "No", "21st", "one-two", "USB", "[noise]", "東京", "5*"]
    done = complete_lexicon(Lexicon([]), words, english, own=own, english=True)
    assert done.guessed == ["no", "21st", "one-two", "USB"]
    assert done.unspellable == words[-3:]
    assert done.lexicon["yes"] == [("Y", "AE")]
    for word, parts in {"21st": ["twenty", "first"], "one-two": DIGITS[1:3], "USB": "usb"}.items():
        assert sum((cmudict[x][0] for x in parts), ()) in done.lexicon[word]


def test_own_entries_replace_the_lexicons():
    done = complete_lexicon(lexicon_of(a="x", b="y"), ["a"], own=lexicon_of(A="z"))
    assert (dict(done.lexicon.entries()), done.guessed) == ({"A": ("z",), "b": ("y",)}, [])


def test_numerals_are_read_only_in_english_and_whole_words_make_no_others():
    done = complete_lexicon(Lexicon((word, (word,)) for word in DIGITS), ["42", "07", "tone"])
    assert (done.lexicon["07"], done.unspellable) == ([("zero", "seven")], ["42", "tone"])
    assert complete_lexicon(lexicon_of(zwei="ts v ai", two="t u"), ["2"]).unspellable == ["2"]
