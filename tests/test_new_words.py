"""Words that a model was not trained on, given at the time of use."""

from dataclasses import replace
from pathlib import Path

import pytest
from helpers import load, refused, run

from asrkit.acoustic.model import contexts_of
from asrkit.acoustic.new_words import with_words
from asrkit.archive.models import load_model

DIGITS = "zero one two three four five six seven eight nine"


def written(name, text):
    Path(name).write_text(text)
    return Path(name)


def any_of(words):
    rule = " | ".join(words.split())
    return written("any.gram", f"#JSGF V1.0;\ngrammar any;\npublic <any> = ( {rule} )+;\n")


def decoded(system, model, *options):
    """What it said on the way, and the words that it heard, as a list for each utterance."""
    said = run("decode", system.test_mfcc, "--model", model, *options, "-o hyp.h5").stderr
    return said, [list(u.streams["words"]["label"]) for u in load("hyp.h5").values()]


def assert_hears(system, heard, **renamed):
    """Nearly all the test words are right, and the renamed ones come under their new names."""
    texts = [[renamed.get(x, x) for x in u.text.split()] for u in load(system.test).values()]
    assert sum(map(list.__eq__, heard, texts, strict=True)) >= 0.8 * len(texts)
    assert set(renamed.values()) <= {word for words in heard for word in words}


@pytest.fixture(scope="module")
def letters(system, tmp_path_factory):
    path = tmp_path_factory.mktemp("letters") / "model.h5"
    run("train-hmm --graphemes --units triphone --gaussians 2", system.train_mfcc, "-o", path)
    return path


def test_a_model_of_letters_spells_a_new_word(system, letters):
    said, heard = decoded(system, letters, "--grammar", any_of(DIGITS.replace("seven", "sevven")))
    assert "sevven (s e v v e n)" in said
    assert_hears(system, heard, seven="sevven")


def test_an_unheard_triphone_gets_a_unit_of_its_own_phone(letters):
    model = load_model(letters).content
    extended = with_words(model, ["foxen"]).model
    assert not model.contexts.keys() >= set(contexts_of(tuple("foxen")))
    assert [model.units[x].label for x in extended.units_of(tuple("foxen"))] == list("foxen")
    assert extended.contexts.items() >= model.contexts.items()


def test_guesses_are_listed_with_a_warning_if_the_lexicon_is_small(system):
    said, heard = decoded(system, system.model, "--grammar", any_of(DIGITS.replace("six", "sixe")))
    assert "guessed the pronunciation of 1 word: sixe (S IH K S" in said and "small lexicon" in said
    assert_hears(system, heard, six="sixe")


@pytest.mark.parametrize("phones", ["S EH V AH N", "S EH1 V AH0 N", "s eh v ah n"])
def test_an_own_entry_wins_over_a_guess_in_any_notation(system, phones):
    grammar, own = any_of(DIGITS.replace("seven", "nein")), written("own.txt", f"nein {phones}\n")
    said, heard = decoded(system, system.model, "--grammar", grammar, "--lexicon", own)
    assert "guessed" not in said
    assert_hears(system, heard, seven="nein")


def test_an_own_entry_replaces_the_models(system):
    own = written("own.txt", "six F AY V\nfive S IH K S\n")
    _, heard = decoded(system, system.model, "--lexicon", own)
    assert_hears(system, heard, five="six", six="five")


def test_numerals_are_read_out(system):
    grammar = any_of(DIGITS.replace("seven", "7").replace("four", "4"))
    said, heard = decoded(system, system.model, "--grammar", grammar)
    assert "7 (S EH V AH N)" in said
    assert_hears(system, heard, seven="7", four="4")


def test_a_word_with_an_unheard_sound_is_refused_for_that(system):
    own, grammar = written("own.txt", "beige B EY ZH\n"), written("words.txt", "one\nbeige\n")
    decode = "decode", system.test_mfcc, "--model", system.model
    message = refused(*decode, "--grammar", grammar, "--lexicon", own)
    assert "never heard some sounds of beige (B ZH)" in message


def test_a_model_of_whole_words_asks_for_recordings(system):
    grammar = written("words.txt", "one\ntone\n")
    message = refused(
        "decode", system.test_mfcc, "--model", system.word_model, "--grammar", grammar
    )
    assert "tone" in message and "only whole words" in message


def test_a_model_with_no_words_points_to_whisper(system):
    trained = load_model(system.model)
    replace(trained, content=replace(trained.content, vocabulary=[])).save("mute.h5")
    message = refused("decode", system.test_mfcc, "--model mute.h5")
    assert "--grammar" in message and "Whisper" in message
