"""Training, decoding and alignment, through the commands."""

import itertools
from pathlib import Path

import numpy as np
import pytest
from helpers import corpus_of, edited_corpus, hiss, info, load, pipe, refused, run, score

from asrkit.archive.models import load_model


@pytest.mark.parametrize(
    ("options", "units"),
    [("", 25), ("--units monophone", 20), ("--units word", 11), ("--units word --no-silence", 10)],
)
def test_each_kind_of_unit_recognises_new_voices(system, options, units):
    log = run("train-hmm -o am.h5 --lexicon", system.lexicon, options, system.train_mfcc).stderr
    likelihoods = [float(line.split()[-3]) for line in log.splitlines() if "per frame" in line]
    assert f"pass {len(likelihoods)} of {len(likelihoods)}" in log
    assert likelihoods[-1] > likelihoods[0] + 10
    assert info("am.h5")["units"] == units
    assert score(("decode --model am.h5", system.test_mfcc))["wer"] < 5


def test_alignments_nest_and_find_the_pauses(system):
    run("align -o out.h5 --model", system.model, system.test_mfcc)
    lexicon, audio = load_model(system.model).content.lexicon, load(system.test)
    for key, utterance in load("out.h5").items():
        words, phones, states = (
            utterance.streams[f"aligned_{x}s"] for x in ("word", "phone", "state")
        )
        assert " ".join(words["label"]) == utterance.text
        spoken = [phone for phone in phones["label"] if phone != "<sil>"]
        assert spoken == [phone for word in words["label"] for phone in lexicon[word][0]]
        assert np.array_equal(states["start"][1:], states["end"][:-1])
        assert np.array_equal(states["start"][::3], phones["start"])
        assert set(words["start"]) <= set(phones["start"])
        onset = np.flatnonzero(np.abs(audio[key].streams["audio"]) > 0.002)[0] / 16000
        assert words["start"][0] == pytest.approx(onset, abs=0.09)
        assert states["end"][-1] == pytest.approx(utterance.seconds, abs=0.03)


def test_word_times_agree_with_the_alignment(system):
    aligned = pipe(("align --model", system.model, system.test_mfcc), "export --format ctm").stdout
    decoded = run("export --format ctm", system.hyp).stdout
    for ours, theirs in zip(aligned.splitlines(), decoded.splitlines(), strict=True):
        (key, _, start, _, word), other = ours.split(), theirs.split()
        assert (key, word) == (other[0], other[4])
        assert float(start) == pytest.approx(float(other[2]), abs=0.05)


def test_the_spoken_variant_is_chosen_and_unheard_words_can_be_built(system):
    extra = "two(2) S EH V AH N T IY\nnone N AH N\nyes Y EH S\n"
    Path("lexicon").write_text(extra + system.lexicon.read_text())
    assert (
        "left out 1 word" in run("train-hmm --lexicon lexicon -o am.h5", system.train_mfcc).stderr
    )
    phones = pipe(("align --model am.h5", system.test_mfcc), "export --level phone").stdout
    assert "T UW" in phones and "N T IY" not in phones
    Path("g").write_text("public <s> = None+;")
    said = pipe(("decode --model am.h5 --grammar g", system.test_mfcc), "export").stdout
    assert {word for line in said.splitlines() for word in line.split()[1:]} == {"none"}


def test_a_grammar_constrains_the_words(system):
    Path("g").write_text("#JSGF V1.0;\ngrammar g;\npublic <s> = ONE (two | three);")
    said = pipe(("decode --grammar g --model", system.model, system.test_mfcc), "export").stdout
    assert {line.split(None, 1)[1] for line in said.splitlines()} == {"one two", "one three"}
    Path("g").write_text("public <s> = one eleven | twelve;")
    message = refused("decode --grammar g --model", system.model, system.test_mfcc)
    assert "model.h5: not in the model's lexicon: eleven, twelve" in message


def test_phone_recognition(system):
    pipe(("align --model", system.model, system.test_mfcc), "export --level phone -o ref")
    run("decode --phones -o hyp.h5 --model", system.model, system.test_mfcc)
    result = score("subset hyp.h5", options="--ref ref")
    assert result["unit"] == "phone" and result["accuracy"] > 90
    assert "--ref" in refused("score hyp.h5")
    assert "no phones" in refused("decode --phones --model", system.word_model, system.test_mfcc)


def test_the_phone_bigram_counts_the_training_transcripts(system):
    model = load_model(system.model).content
    index, seen = {phone: i for i, phone in enumerate([*model.phones, ""])}, set()
    for utterance in load(system.train_mfcc).values():
        phones = [phone for word in utterance.text.split() for phone in model.lexicon[word][0]]
        seen.update(itertools.pairwise(["", *phones, ""]))
    np.testing.assert_allclose(model.phone_bigram.sum(axis=1), 1)
    assert model.phone_bigram[index["W"], index["AH"]] > 0.95
    assert all(
        model.phone_bigram[index[a], index[b]] < 0.02
        for a in index
        for b in index
        if (a, b) not in seen
    )


def test_a_higher_penalty_gives_fewer_words(system):
    result = score(("decode --word-penalty 30000 --model", system.model, system.test_mfcc))
    assert result["deletions"] > 20 and result["insertions"] == 0


def test_another_front_end_is_refused_by_name(system):
    run("featurize --window hann --deltas 1 -o hann.h5", system.test)
    message = refused("decode hann.h5 --allow-mismatch --model", system.model)
    assert "--window hann against hamming; --deltas 1 against 2" in message
    pipe("synth --voices 1 --utterances 1 --rate 8000", "featurize -o slow.h5")
    assert "--rate 8000 against 16000" in refused("align slow.h5 --model", system.model)


def test_a_model_trained_on_one_enhancement_refuses_another(system):
    for name, options in {"joint": "", "few": "--sweeps 2"}.items():
        pipe(
            ("reconstruct --prior", system.prior, options, system.masked), f"featurize -o {name}.h5"
        )
    run("train-hmm joint.h5 --gaussians 1 -o am.h5")
    run("decode joint.h5 --model am.h5")
    assert "reconstruct --sweeps 2 against 20" in refused("decode few.h5 --model am.h5")
    assert "no enhancement against" in refused("decode --model am.h5", system.test_mfcc)
    run("decode few.h5 --model am.h5 --allow-mismatch")


@pytest.mark.parametrize("stage", ["train-hmm", "align"])
def test_unknown_words_and_short_utterances(system, stage):
    def spoil(key, audio, text):
        return {  # in another script, so that no pronunciation can be guessed
            "synth1-v00-000": (audio, "έντεκα one"),
            "synth1-v00-001": (audio, "δώδεκα"),
            "synth1-v00-002": (audio[:900], text),
            "synth1-v00-003": (audio[:2500], ""),
        }.get(key, (audio, text.upper() + "."))

    run("featurize -o all.h5", edited_corpus(system.test, spoil))
    run("subset all.h5 --match *v00-00[01] --invert -o short.h5")
    command = (
        stage,
        *(("--exact --model", system.model) if stage == "align" else ("--lexicon", system.lexicon)),
    )
    assert "lacks 2 words: έντεκα (in synth1-v00-000), δώδεκα" in refused(*command, "all.h5")
    assert "utterance synth1-v00-002: too short" in refused(*command, "short.h5")
    log = run(*command, "all.h5 --skip-bad -o out.h5").stderr
    assert log.count("skipped utterance") == 3 and "done, " in log and ": 15 " in log


def test_training_needs_transcripts():
    run("featurize -o in.h5", corpus_of({"a": hiss(8000)}))
    assert "has no transcripts" in refused("train-hmm in.h5")
    assert "Give --lexicon" in refused("train-hmm in.h5 --units monophone")


@pytest.mark.parametrize("audio", [hiss(3440), np.zeros(3440)], ids=["noise", "zeros"])
def test_twenty_frames_train_a_finite_model(audio):
    run("featurize -o in.h5", corpus_of({"a": audio}, {"a": "word"}))
    run("train-hmm in.h5 --gaussians 8 --frames-per-gaussian 1 -o am.h5")
    mixtures = load_model("am.h5").content.mixtures
    assert all(np.isfinite(array).all() for array in vars(mixtures).values())
    assert score("decode in.h5 --model am.h5")["undecoded"] == 0


def test_skipped_and_unexplained_utterances_count_as_errors(system):
    utterance = load(system.test)["synth1-v00-000"]
    recordings = {"good": utterance.streams["audio"], "tiny": hiss(300), "lost": hiss(9)}
    corpus_of(recordings, {"good": utterance.text, "tiny": "one two", "lost": "one two three"})
    Path("corpus/lost.wav").write_text("broken")
    stages = (
        "add-noise --snr 40,30",
        "estimate-noise",
        "mask",
        ("reconstruct --prior", system.prior),
    )
    decode = "decode -o hyp.h5 --model", system.model
    assert (
        "utterance tiny: it is too short"
        in pipe("import corpus --skip-bad", *stages, "featurize", decode).stderr
    )
    for condition in score("subset hyp.h5")["conditions"]:
        assert (condition["utterances"], condition["undecoded"]) == (3, 2)
        assert condition["errors"] == condition["deletions"] == 5
    assert run("export hyp.h5").stdout.count("\n") == 6


def test_a_flat_start_refuses_a_recording_too_long_to_find_the_words_in():
    run("featurize -o in.h5", corpus_of({"a": hiss(181 * 8000)}, {"a": "word"}, rate=8000))
    assert "utterance a: it lasts 181 s" in refused("train-hmm in.h5")
