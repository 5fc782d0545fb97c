"""A talker on each channel, against one sound on several."""

import json

import numpy as np
import pytest
from helpers import hiss, load, refused, run, write_wav
from scipy.signal import fftconvolve

from asrkit import System
from asrkit.corpus.channels import voices


@pytest.fixture(scope="module")
def talkers(system):
    """Two speakers' audio, and the words that are recognised in each."""
    test, heard = load(system.test), load(system.hyp)
    keys = min(test), max(test)
    return [(test[x].streams["audio"], list(heard[x].streams["words"]["label"])) for x in keys]


def call(talkers, start, leak=0.0):
    """The first talker is on channel 2, and the second starts `start` samples later."""
    (first, _), (second, _) = talkers
    both = np.zeros((max(len(first), start + len(second)), 2), "f")
    both[: len(first), 1], both[start : start + len(second), 0] = first, second
    return both + np.float32(leak) * both[:, ::-1]


def in_room(audio, seed):
    response = hiss(6000, seed) * np.logspace(0, -3, 6000)
    response[40 * seed] += 1
    return fftconvolve(audio, response)[: len(audio)]


STEREO = {
    "opposed": lambda x: (x, -x),
    "delayed": lambda x: (x, 0.2 * np.roll(x, 900)),
    "reverberant": lambda x: (in_room(x, 1), in_room(x, 2)),
    "near and far": lambda x: (x, 0.2 * in_room(x, 3)),
    "noisy": lambda x: (x + hiss(len(x), 1, 0.01), x + hiss(len(x), 2, 0.01)),
    "dead": lambda x: (0 * x, x),
    "hissing": lambda x: (hiss(len(x), level=0.3), x),
}


@pytest.mark.parametrize("kind", STEREO)
def test_ordinary_stereo_is_one_voice(talkers, kind):
    channels = np.column_stack(STEREO[kind](talkers[0][0])).astype("f")
    (voice,) = voices(channels, 16000)
    right = [1] if kind in ("dead", "hissing") else [0, 1]
    assert any(np.array_equal(voice, channels[:, number]) for number in right)


@pytest.mark.parametrize(("overlapping", "leak"), [(False, 0), (False, 0.05), (True, 0)])
def test_a_call_is_transcribed_whole_and_in_order(system, talkers, overlapping, leak):
    run("bundle -o system.h5 --model", system.model)
    both = call(talkers, 2000 if overlapping else len(talkers[0][0]) + 8000, leak)
    write_wav("call.wav", both)
    (record,) = json.loads(run("transcribe --json --system system.h5 call.wav").stdout)
    said, expected = record["text"].split(), talkers[0][1] + talkers[1][1]
    assert sorted(said) == sorted(expected) and (overlapping or said == expected)
    starts = [word["start"] for word in record["words"]]
    assert starts == sorted(starts)
    for words in (System("system.h5")(both, 16000), System("system.h5").transcribe("call.wav")):
        assert [word.word for word in words] == said


def test_import_asks_which_channel_of_a_call(talkers):
    write_wav("call.wav", both := call(talkers, 8000))
    assert "--channel 1" in refused("import call.wav")
    run("import call.wav --channel 2 -o out.h5")
    assert np.array_equal(load("out.h5")["call"].streams["audio"], both[:, 1])
