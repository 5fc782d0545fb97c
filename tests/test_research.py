"""Users' functions, mask accuracy, splits, and overlap with training."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, edited_corpus, hiss, load, pipe, refused, run, score, shell, write_wav
from hypothesis import given
from hypothesis import strategies as st

from asrkit.corpus.splitting import assign_sides
from asrkit.errors import AsrkitError
from asrkit.utterance import Utterance


def test_functions_take_the_place_of_all_three_methods(system):
    Path("own.py").write_text(
        "import numpy as np\nprint('loaded')\n"
        "def noise(logmel):\n    print('chatter')\n    logmel -= 1\n    return logmel\n"
        "def mask(logmel, noise):\n    return (logmel - noise) / 4\n"
        "def restore(logmel, mask):\n    return logmel + mask\n"
    )
    shell(
        f"asrkit estimate-noise {system.test} --function own.py:noise | "
        "asrkit mask --function own.py:mask | "
        "asrkit reconstruct --function own.py:restore -o out.h5"
    )
    for utterance in load("out.h5").values():
        streams = utterance.streams
        np.testing.assert_allclose(streams["restored"], streams["logmel"] + 0.25, atol=1e-4)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("return logmel.T", "the shape"),
        ("return logmel", "0 to 1"),
        ("return logmel * float('nan')", "nan"),
        ("pass", "NoneType"),
        ("return logmel > noise", "f.py, line 2: TypeError"),
        ("return (", "SyntaxError"),
    ],
)
def test_a_functions_faults_are_named(system, body, cause):
    Path("f.py").write_text(f"def mask(logmel, noise):\n    {body}")
    assert cause in refused("mask --function f.py:mask", system.test)


def test_a_function_that_is_not_there(system):
    Path("f.py").write_text("x = 1")
    assert "no function y" in refused("mask --function f.py:y", system.test)
    assert "FILE.py:NAME" in refused("mask --function f.py", system.test)
    assert "no effect" in refused("mask --function f.py:x --method snr", system.test)


def test_masks_are_scored_against_the_oracle(system):
    def judged(*stages):
        return json.loads(pipe(*stages, ("score-mask --json --clean", system.test)).stdout)

    oracle = "mask --method oracle --clean", system.test, system.noisy
    perfect = judged(oracle)
    assert (perfect["hits"], perfect["false_alarms"], perfect["oracle"]) == (100, 0, True)
    assert perfect["conditions"]["clean"]["false_alarms"] is None
    own = "mask --function", Path(f"{ROOT}/examples/own_mask.py:smoothed_snr")
    found = judged(("estimate-noise", system.noisy), own)["conditions"]["white-5dB"]
    run(*oracle, "-o truth.h5"), pipe(("estimate-noise", system.noisy), (*own, "-o own.h5"))
    truth, ours = (
        np.concatenate([u.streams["mask"] for u in load(name).values() if u.snr == 5])
        for name in ("truth.h5", "own.h5")
    )
    assert found["hits"] == pytest.approx(100 * ours[truth > 0].mean())
    assert found["false_alarms"] == pytest.approx(100 * ours[truth == 0].mean())
    assert found["hits_minus_false_alarms"] > 50


@pytest.mark.parametrize("by", ["speaker", "source"])
def test_a_split_keeps_copies_together(system, by):
    run("augment --copies 2 -o all.h5", system.train)
    run(f"subset all.h5 --split 50,25,25 --by {by} -o sets")
    sides = [load(f"sets/{name}.h5").values() for name in ("train", "dev", "test")]
    assert list(map(len, sides)) == [112, 56, 56]
    for field in {by, "source"}:
        values = [{getattr(u, field) for u in side} for side in sides]
        assert len(set.union(*values)) == sum(map(len, values))
    one = pipe(f"subset all.h5 --split 50,25,25 --by {by} --part dev", "export").stdout
    assert one == run("export sets/dev.h5").stdout


def test_splits_that_cannot_be_made(system):
    assert "there are 3" in refused("subset --split 1,1,1,1", system.test)
    assert "--split" in refused("subset --split 80,-20", system.test)
    anonymous = edited_corpus(system.test, lambda _, audio, text: (audio, text))
    assert "no speaker" in refused("subset --split 1,1 --by speaker", anonymous)


@given(
    st.lists(st.tuples(st.integers(0, 15), st.integers(0, 9)), min_size=1),
    st.lists(st.floats(0.1, 100), min_size=2, max_size=4),
)
def test_no_speaker_is_on_two_sides_and_no_side_is_empty(pairs, shares):
    utterances = [Utterance("", str(source), str(speaker)) for source, speaker in pairs]
    try:
        sides = assign_sides(utterances, shares, by="speaker", seed=0)
    except AsrkitError as error:
        assert "need as many" in str(error)
        return
    assert set(sides.values()) == set(range(len(shares)))
    speakers = {u.speaker for u in utterances}
    assert len({(u.speaker, sides[u.source]) for u in utterances}) == len(speakers)


def test_overlap_goes_by_content_and_not_by_name(system):
    decode = "featurize", ("decode --model", system.model)
    assert score(("subset", system.hyp))["overlap"] is None
    for key, utterance in list(load(system.train).items())[:3]:
        write_wav(f"renamed/x{key}.wav", utterance.streams["audio"])
        Path(f"renamed/x{key}.txt").write_text(utterance.text)
    result = pipe("import renamed", "add-noise --snr 20,10", *decode, "score")
    assert "overlaps its training data" in result.stdout and "3 recordings" in result.stderr
    run("train-lm -o lm", system.test)
    leaked = score(("decode --lm lm --model", system.model, system.test_mfcc))
    assert leaked["overlap"] == {"recordings": 18, "noise_files": 0}


def test_a_noise_that_training_heard_is_noticed(system):
    write_wav("heard/fan.wav", hiss(20_000)), write_wav("new/fan.wav", hiss(20_000, seed=1))
    shutil.copy("heard/fan.wav", "copy.wav")
    # --lessons is the former name of --steps.
    run("train-mask --lessons 1 --width 4 --noise heard -o mask.h5", system.train)
    chain = "mask --model mask.h5", "reconstruct", "featurize", ("decode --model", system.model)
    pipe(
        ("add-noise --snr 5 --noise copy.wav --noise new", system.test), *chain, "subset -o hyp.h5"
    )
    assert score("subset hyp.h5")["overlap"] == {"recordings": 0, "noise_files": 1}
    assert score("subset hyp.h5 --noise new")["overlap"] is None
