"""Training on an encoder's frames, from copies that inherit a clean alignment."""

from functools import partial

import numpy as np
import pytest
from helpers import load
from tiny_whisper import write_tiny_whisper

from asrkit.acoustic.scores import ModelScores
from asrkit.archive.models import load_model
from asrkit.encoder.loading import load_encoder
from asrkit.estimation.copies import Copy, copies_for, varied_copy
from asrkit.estimation.encoded import train_on_frames
from asrkit.evaluation.edits import count_errors
from asrkit.frontend.mixing import seeded, white_noise
from asrkit.frontend.rooms import simulated_response
from asrkit.search.recognition import Aligner, Decoder

vary = partial(varied_copy, noise=white_noise, room=partial(simulated_response, rate=16000))


@pytest.fixture(scope="module")
def material(system, tmp_path_factory):
    encoder = load_encoder(write_tiny_whisper(tmp_path_factory.mktemp("tiny")))
    first = load_model(system.model).content
    aligner, features, batches = Aligner(first, first.vocabulary), load(system.train_mfcc), []
    for number, (key, utterance) in enumerate(load(system.train).items()):
        clean = aligner.align(features[key].streams["features"], utterance.text.split()).states
        audio = utterance.streams["audio"]
        for copy in (Copy(audio), vary(audio, 16000, number, seeded(0, key))):
            frames = encoder(copy.audio, 16000).astype(np.float16)
            batches.append((frames, copy.states(first, clean, len(frames))))
    return encoder, first, batches


def test_new_voices_are_recognised_through_the_encoder(system, material):
    encoder, first, batches = material
    projection, model = train_on_frames(first, batches)
    decoder, errors, words = Decoder(model), 0, 0
    for utterance in load(system.test).values():
        audio = utterance.streams["audio"]
        features = projection(encoder(audio, 16000))
        assert abs(len(features) - len(audio) / 160) < 2
        heard = [word.label for word in decoder.decode(features).words()]
        errors += sum(count_errors(utterance.text.split(), heard))
        words += len(utterance.text.split())
    assert errors < 0.1 * words
    scores, states = ModelScores.of(model, features), np.arange(len(model.mixtures))
    assert np.allclose(scores(states, slice(5, 20)), scores(states, slice(None))[5:20], atol=1e-2)


def test_jobs_and_unheard_states_do_no_harm(material):
    _, first, batches = material
    one, two = (train_on_frames(first, batches[:2], jobs=jobs) for jobs in (1, 2))
    assert np.array_equal(one[0].matrix, two[0].matrix)
    assert all(
        map(np.array_equal, *(x[1].network.perceptron.layers for x in (one, two)), strict=True)
    )
    assert np.isfinite(one[1].mixtures.means).all()


@pytest.mark.parametrize("seed", range(24))
def test_states_follow_the_sound_of_a_copy(material, seed):
    first = material[1]
    audio, clean = np.zeros(32000, "f"), np.full(199, first.states_of([first.silence])[0])
    audio[16000:24000], clean[99:149] = np.sin(np.arange(8000) / 2), 0
    quiet = {"noise": lambda _, samples: np.zeros(samples, "f"), "room": lambda _: np.ones(1)}
    copy = varied_copy(audio, 16000, seed, seeded(seed), **quiet)
    levels = np.pad(copy.audio, (160, 0))[: len(copy.audio) // 320 * 320].reshape(-1, 320).std(1)
    spoken = copy.states(first, clean, len(levels)) == 0
    assert spoken.sum() > 20
    assert (spoken != (levels > levels.max() / 2)).sum() <= 2


def test_larger_corpora_get_fewer_copies():
    assert [copies_for(seconds) for seconds in (1, 600, 2500, 1e6)] == [8, 8, 4, 1]
