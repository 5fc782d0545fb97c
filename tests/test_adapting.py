"""`train --from`: a finished system, adapted to a few recordings."""

from pathlib import Path

import numpy as np
import pytest
from helpers import corpus_of, edited_corpus, load, refused, run, score
from tiny_whisper import write_tiny_whisper

import asrkit


@pytest.fixture(scope="module")
def start(system, tmp_path_factory):
    folder = tmp_path_factory.mktemp("start")
    tiny, model, path = write_tiny_whisper(folder / "tiny"), folder / "am.h5", folder / "start.h5"
    features = run("featurize --encoder", tiny, system.train).stdout_bytes
    run("train-hmm --lexicon", system.lexicon, "-o", model, input=features)
    asrkit.System(asrkit.EncoderFeatures(tiny) | asrkit.Decode(model)).save(path)
    return path


def muffled(audio):
    return np.convolve(audio, np.ones(6, "f") / 6, "same")


def errors(archive, system):
    return score(("decode --no-reject", archive, "--system", system))["conditions"][0]["wer"]


def test_it_learns_a_new_channel_and_keeps_a_word_with_no_recordings(system, start):
    heard = [u for u in load(system.train).values() if "seven" not in u.text][::4]
    few = corpus_of(
        {u.id: muffled(u.streams["audio"]) for u in heard}, {u.id: u.text for u in heard}
    )
    test = edited_corpus(system.test, lambda _, audio, text: (muffled(audio), text))
    digits = " | ".join(line.split()[0] for line in system.lexicon.read_text().splitlines())
    Path("all.gram").write_text(f"#JSGF V1.0; grammar all; public <all> = ({digits} | nix)+;")
    said = run("train", few, "--from", start, "--grammar all.gram -o adapted.h5").stderr
    assert "held out" in said and said.count("guessed the pronunciation") == 1
    assert errors(test, "adapted.h5") < errors(test, start)
    run("decode --no-reject --system adapted.h5", system.test, "-o hyp.h5")
    sevens = [u for u in load("hyp.h5").values() if "seven" in u.text]
    assert sevens and all("seven" in u.streams["words"]["label"] for u in sevens)


def test_what_cannot_be_adapted_is_refused(system, start):
    run("bundle --model", system.model, "-o mfcc.h5")
    assert "cannot be adapted" in refused("train", system.test, "--from mfcc.h5")
    assert "Leave out --features" in refused("train", system.test, "--features mfcc --from", start)
    unspellable = edited_corpus(system.test, lambda _, audio, text: (audio, f"{text} да"))
    assert "да" in refused("train", unspellable, "--from", start)


def test_english_keeps_its_guesser(corpora):
    folder = corpora / "commands/english"
    for word in ("yes", "left"):
        Path("few", word).mkdir(parents=True)
        for path in sorted((folder / "train" / word).iterdir())[:3]:
            Path("few", word, path.name).symlink_to(path)
    asrkit.train("few", start="english").save("adapted.h5")
    adapted = asrkit.System("adapted.h5", grammar=["yes", "left", "stop"], reject=False)
    stops = sorted((folder / "dev/stop").iterdir())[:5]
    assert [adapted.transcribe(path)[0].word for path in stops] == ["stop"] * 5
