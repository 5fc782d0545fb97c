"""`train`, the encoder's stage, and finished systems as stages, with a tiny random encoder."""

import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import corpus_of, info, load, pipe, refused, run, score
from tiny_whisper import write_tiny_whisper

import asrkit
from asrkit.pipeline.run import Run
from asrkit.training.fitting import fitted
from asrkit.training.train_hmm import TrainHmm


@pytest.fixture(scope="module")
def trained(system, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    files = SimpleNamespace(encoder=folder / "encoder", system=folder / "system.h5")
    write_tiny_whisper(files.encoder)
    shutil.copytree(files.encoder, gone := folder / "gone")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("asrkit.training.recipes.copies_for", lambda _: 1)
        options = "--lexicon", system.lexicon, "--encoder", gone, "-o", files.system
        files.said = run("train", system.train, *options).stderr
    shutil.rmtree(gone)  # a system needs nothing but its own file
    return files


def test_a_trained_system_recognises_new_voices(system, trained):
    assert score(("decode --system", trained.system, system.test))["wer"] < 20
    assert "trigram" in trained.said and "held out, 2 speakers" in trained.said
    assert info(trained.system)["trained_on"] >= info(system.train)["utterances"]


def test_the_command_python_and_the_stage_agree(system, trained):
    run("export --format wav -o wavs", system.test)
    run("import wavs -o wavs.h5")
    printed = run("transcribe wavs --system", trained.system).stdout
    assert pipe(("decode wavs.h5 --system", trained.system), "export").stdout == printed
    first = load("wavs.h5")[printed.split()[0]]
    words = asrkit.System(trained.system)(first.streams["audio"], 16000)
    assert [word.word for word in words] == printed.splitlines()[0].split()[1:]


def test_a_system_takes_an_archive_at_another_rate(system, trained):
    run("export --format kaldi -o data", system.test)
    assert score("import data --rate 22050", ("decode --system", trained.system))["wer"] < 20


def test_encoder_features_train_and_decode_at_their_own_rate(system, trained):
    encode = "featurize --encoder", trained.encoder
    pipe((*encode, system.train), ("train-hmm -o am.h5 --lexicon", system.lexicon))
    pipe((*encode, system.test), "decode --model am.h5 -o wide.h5")
    pipe((*encode, system.test, "--model am.h5"), "decode --model am.h5 -o narrow.h5")
    assert score("subset wide.h5")["wer"] < 20
    assert run("export wide.h5").stdout == run("export narrow.h5").stdout
    mfcc = load(system.hyp)
    gaps = [
        np.abs(u.streams["words"]["end"] - mfcc[key].streams["words"]["end"])
        for key, u in load("wide.h5").items()
        if len(u.streams["words"]) == len(mfcc[key].streams["words"])
    ]
    assert np.median(np.concatenate(gaps)) < 0.04
    assert "another front end" in refused("decode --model am.h5", system.test_mfcc)


def test_a_list_of_commands_is_the_grammar_and_needs_no_download(system, monkeypatch):
    monkeypatch.setattr("asrkit.training.recipes._MASK_STEPS_PER_SECOND", 0.5)
    aligned = asrkit.Align(system.model)(asrkit.Mfcc(keep="audio")(system.train))
    clips, texts = {}, {}
    for u in aligned:
        for i, (word, start, end) in enumerate(u.streams["aligned_words"].tolist()):
            if word in ("one", "two", "six"):
                span = slice(int(16000 * start), int(16000 * end))
                clips[f"{u.id}-{i}"], texts[f"{u.id}-{i}"] = u.streams["audio"][span], word
    chosen = dict(list(clips.items())[:45])
    corpus_of(chosen, {key: texts[key] for key in chosen})
    trained = asrkit.train("corpus", features="mfcc")
    assert "recordings of voices that training hears too" in trained.held_out
    plain = asrkit.System(trained.pipeline, reject=False)
    heard = {
        key: [word.word for word in plain(clips[key], 16000)]
        for key in clips.keys() - chosen.keys()
    }
    assert all(len(words) <= 1 for words in heard.values())
    assert np.mean([words == [texts[key]] for key, words in heard.items()]) > 0.8


def test_train_refuses_what_it_cannot_use(system, trained):
    corpus_of({"a": load(system.test).popitem()[1].streams["audio"]})
    assert "no transcripts" in refused("train corpus --encoder", trained.encoder)
    assert "--rate has no effect on an archive" in refused("train --rate 8000", system.train)
    assert "no effect" in refused("train --features mfcc --encoder", trained.encoder, system.train)


def joined(utterances):
    """One recording of them all, and the second at which each ends."""
    audio = [u.streams["audio"] for u in utterances]
    return np.concatenate(audio), np.cumsum(list(map(len, audio))) / 16000


def test_a_long_imperfect_transcript_is_aligned_and_its_doubts_marked(system):
    parts = list(load(system.test).values())
    audio, ends = joined(parts)
    gap = max(range(1, len(parts) - 1), key=lambda i: parts[i].seconds)
    texts = [u.text for u in parts]
    texts[gap], texts[-1] = "", f"{texts[-1]} §§"
    corpus_of({"talk": audio}, {"talk": " ".join(texts)})
    run("bundle -o system.h5 --model", system.model)
    said = run("align corpus.h5 --system system.h5 -o aligned.h5").stderr
    assert "unknown speech: §§" in said and "are doubtful" in said
    (record,) = json.loads(run("export aligned.h5 --format json").stdout)
    homes = [i for i, text in enumerate(texts) for _ in text.split()][:-1]
    middles = [(word["start"] + word["end"]) / 2 for word in record["aligned_words"][:-1]]
    assert np.mean(np.searchsorted(ends, middles) == homes) > 0.95
    assert any(
        x["label"] == "untranscribed" and x["start"] < ends[gap] and x["end"] > ends[gap - 1]
        for x in record["aligned_doubts"]
    )
    assert "<unk> 0.000" in run("export aligned.h5 --format ctm").stdout
    assert '"untranscribed"' in run("export aligned.h5 --format textgrid").stdout


def test_training_cuts_long_recordings_and_names_a_wrong_transcript(system):
    parts = list(load(system.train).values())
    short, long = parts[::2], parts[1::2]
    recordings = {u.id: u.streams["audio"] for u in short} | {"talk": joined(long)[0]}
    texts = {u.id: u.text for u in short} | {"talk": " ".join(u.text for u in long)}
    wrong = max(short, key=lambda u: u.seconds)
    texts[wrong.id] = "six two nine one two"
    with Run() as running:
        speech = running.archive(corpus_of(recordings, texts))
        kept = list(fitted(running, speech, TrainHmm(Path(system.lexicon)), may_download=False))
    pieces = [u for u in kept if u.id.startswith("talk-")]
    assert wrong.id not in {u.id for u in kept} and len(kept) - len(pieces) >= len(short) - 2
    assert max(u.seconds for u in pieces) < 30
    assert sum(len(u.text.split()) for u in pieces) > 0.8 * len(texts["talk"].split())
    assert all(u.text in texts["talk"] for u in pieces)
