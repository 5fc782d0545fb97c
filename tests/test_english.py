"""The built-in English system."""

import json
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest
from helpers import ROOT, invoke, run

import asrkit
from asrkit.acoustic.new_words import with_words
from asrkit.archive.container import open_container
from asrkit.encoder.loading import DEFAULT_ENCODER, load_encoder
from asrkit.systems.files import read_system

READY = ROOT / "asrkit/ready/english.h5"
POCKETSPHINX_GRAMMAR = """#JSGF V1.0;

/**
 * Moves of a robot
 */

grammar robot;

public <command> = <direction> | <answer> [ please ] | go <direction> 10 ( meter | meters );

<direction> = /2/ left | /2/ right | /1/ down {low};
<answer> = yes | stop;
"""


@pytest.fixture(scope="module")
def shipped():
    with open_container(READY, "system") as container:
        return read_system(container)


@pytest.fixture
def recordings(corpora):
    """Four of each of some commands, with their words, and a grammar.txt of them."""
    words = ["yes", "left", "right", "stop", "down"]
    Path("grammar.txt").write_text("\n".join(words))
    folder = corpora / "commands/english/dev"
    return {path: word for word in words for path in sorted((folder / word).iterdir())[:4]}


def right(recordings, *options):
    records = json.loads(run("transcribe --json --no-reject", *options, *recordings).stdout)
    return sum(x["text"] == word for x, word in zip(records, recordings.values(), strict=True))


def test_it_is_small_and_holds_no_dictionary_encoder_or_path(shipped):
    features, decode = shipped.stages
    model = decode.trained.content
    assert READY.stat().st_size < 5_000_000
    assert (len(model.lexicon), model.vocabulary, features.encoder) == (0, [], DEFAULT_ENCODER)
    with h5py.File(READY) as root:
        assert list(root["parts"]) == ["model"]
        assert not any("/" in x.attrs["history"] for x in (root, root["parts/model"]))
    notice = READY.with_name("NOTICE").read_text()
    assert all(name in notice for name in ("LibriSpeech", "Carnegie Mellon", "Whisper"))


def test_common_words_that_defy_their_spelling_are_said_as_in_the_dictionary(shipped):
    words = ["to", "Us", "one", "b"]
    model = with_words(shipped.stages[-1].trained.content, words).model
    assert [model.lexicon[word][0] for word in words[:2]] == [("T", "UW"), ("AH", "S")]
    assert model.lexicon["b"] == [("B", "IY")]
    assert ("OW", "N") not in model.lexicon["one"]


def test_it_can_say_common_words_made_up_ones_and_numerals(shipped):
    words = ["eight", "kitchen", "zorblat", "42", "don't"]
    model, guessed, unspellable, unheard = with_words(shipped.stages[-1].trained.content, words)
    assert (guessed, unspellable, unheard) == (words, [], {})
    assert " ".join(model.lexicon["42"][0]) == "F AO R T IY T UW"
    assert " ".join(model.lexicon["kitchen"][0]) == "K IH CH AH N"
    for _, phones in model.lexicon.entries():
        assert tuple(model.units[unit].label for unit in model.units_of(phones)) == phones


def test_it_takes_a_pocketsphinx_grammar(recordings):
    Path("robot.gram").write_text(POCKETSPHINX_GRAMMAR)
    assert right(recordings, "--system english --grammar robot.gram") >= 18


def test_it_rejects_other_words_and_is_sure_of_commands(recordings, corpora):
    system = asrkit.System("english", grammar="grammar.txt")
    heard = [word for path in recordings for word in system.transcribe(path)]
    assert len(heard) >= 16 and np.mean([word.confidence for word in heard]) > 0.9
    others = sorted((corpora / "commands/english/other-words-dev").glob("*/*"))[::6]
    assert sum(bool(system.transcribe(path)) for path in others) <= 2


def test_with_no_grammar_it_points_to_whisper(recordings):
    result = invoke("transcribe --system english", next(iter(recordings)))
    assert result.exit_code and "english needs a grammar" in result.stderr
    assert "Whisper" in result.stderr


def test_its_bundle_needs_no_download(recordings, monkeypatch):
    run("bundle --system english --grammar grammar.txt -o offline.h5")
    monkeypatch.delattr("asrkit.stages.featurize.load_encoder")
    assert right(recordings, "--system offline.h5") >= 18


def test_it_accepts_its_encoder_as_another_platform_rounds_it(recordings, monkeypatch):
    encoder = load_encoder()
    weights = encoder.arrays["layer1.up.weight"].copy()
    weights[0] -= np.sign(weights[0])
    other = replace(encoder, arrays=encoder.arrays | {"layer1.up.weight": weights})
    assert other.fingerprint != encoder.fingerprint
    monkeypatch.setattr("asrkit.stages.featurize.load_encoder", lambda *_: other)
    system = asrkit.System("english", grammar=["yes", "stop"], reject=False)
    assert [x.word for x in system.transcribe(next(iter(recordings)))] == ["yes"]
