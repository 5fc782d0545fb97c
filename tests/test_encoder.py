"""The pretrained encoder: its arithmetic, what it ignores, and where its weights come from."""

import json
import pickle
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from subprocess import run

import numpy as np
import pytest
import soundfile
import soxr
from helpers import ENV, ROOT, corpus_of, hiss, invoke, load
from safetensors import safe_open
from tiny_whisper import reference_layers, tiny_tensors, write_tiny_whisper

from asrkit.encoder.loading import DEFAULT_ENCODER, load_encoder
from asrkit.encoder.model import FRAME_RATE, Encoder
from asrkit.encoder.spectrum import levelled, log_mel
from asrkit.errors import AsrkitError

PINNED = "e37978b90ca9030d5170a5c07aadb050351a65bb"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_tiny_whisper(tmp_path_factory.mktemp("tiny"))


@pytest.fixture(scope="module")
def encoder(folder):
    return load_encoder(folder)


def warble(seconds, rate=16000):
    """A gliding tone over some hiss, the same at any rate."""
    times = np.arange(round(seconds * 16000)) / 16000
    tone = 0.1 * np.sin(2 * np.pi * (1200 * times + 60 * np.sin(11 * times)))
    return soxr.resample((tone + hiss(len(times), level=0.01)).astype("f"), 16000, rate)


def distance(found, wanted):
    """The error, beside how much the frames vary."""
    return np.sqrt(np.mean((found - wanted) ** 2) / wanted.var(axis=0).mean())


@pytest.mark.parametrize(("bands", "shards"), [(80, 1), (128, 3)])
def test_network_matches_the_reference(bands, shards):
    folder = write_tiny_whisper("model", bands=bands, shards=shards)
    mel = log_mel(warble(1), bands)
    wanted = np.hstack(reference_layers(tiny_tensors(bands=bands), mel, 4, 3)[::2])
    assert distance(load_encoder(folder, [1, 3], int8=False).run(mel), wanted) < 1e-4
    assert distance(load_encoder(folder, [1, 3]).run(mel), wanted) < 0.06


def test_weights_cannot_overflow_16_bit_sums(encoder):
    weights = [array for array in encoder.arrays.values() if array.dtype == np.int8]
    assert 2 * 255 * max(np.abs(array.astype(int)).max() for array in weights) < 2**15


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_half_precision_files_are_read(encoder, dtype):
    import ml_dtypes

    halved = load_encoder(write_tiny_whisper("model", dtype=getattr(ml_dtypes, dtype, dtype)))
    assert distance(halved(warble(1), 16000), encoder(warble(1), 16000)) < 0.1


def test_gain_offset_and_digital_silence_change_nothing(folder):
    encoder, audio = load_encoder(folder, int8=False), warble(1)
    plain = encoder(audio, 16000)
    for changed in (audio * 1e-4, audio * 3e4, audio + 0.4):
        assert distance(encoder(changed, 16000), plain) < 1e-3
    padded = encoder(np.pad(audio, (3200, 8000)) + 0.1, 16000)
    assert len(padded) == 85
    assert distance(padded[10:60], plain) < 1e-3
    assert (padded[:10] == padded[-1]).all()


@pytest.mark.parametrize("rate", [22050, 44100, 48000])
def test_rate_changes_little(encoder, rate):
    assert distance(encoder(warble(2, rate), rate), encoder(warble(2), 16000)) < 0.3


@pytest.mark.parametrize("rate", [8000, 11025, 16000])
@pytest.mark.parametrize("samples", [1, 2, 319, 321, 132_300, 132_301, 192_000, 192_001])
def test_any_length_gives_its_frames(encoder, rate, samples):
    for audio in (hiss(samples), np.zeros(samples, "f")):
        features = encoder(audio, rate)
        assert features.shape == (-(-samples * FRAME_RATE // rate), encoder.dims)
        assert features.dtype == np.float32
        assert np.isfinite(features).all()


def test_windows_keep_time(encoder):
    audio, beeps = hiss(16000 * 45, level=0.001), np.arange(20, 2240, 37)
    for frame in beeps:
        audio[frame * 320 - 80 : frame * 320 + 80] += np.sin(np.arange(160)) * np.hanning(160)
    blocks = list(encoder.blocks(audio, 16000))
    assert max(map(len, blocks)) <= 600
    features = np.concatenate(blocks)
    oddness = np.linalg.norm(features - np.median(features, axis=0), axis=1)
    lags = np.array([oddness[frame - 10 : frame + 10].argmax() - 10 for frame in beeps])
    assert np.abs(lags).max() <= 1
    assert np.median(lags) == 0


@pytest.mark.parametrize("audio", [np.zeros(0), np.zeros((99, 2)), np.array([0, np.nan, 1])])
def test_bad_audio_is_refused(encoder, audio):
    with pytest.raises(AsrkitError, match="the audio"):
        encoder(audio, 16000)


def test_copies_and_threads_give_the_same_features(folder, encoder):
    clips = [warble(seconds) for seconds in (0.3, 1, 2, 0.5)]
    wanted = [encoder(clip, 16000) for clip in clips]
    rebuilt = Encoder(dict(encoder.arrays), **json.loads(json.dumps(encoder.settings)))
    for copy in (rebuilt, pickle.loads(pickle.dumps(encoder))):
        assert copy.fingerprint == encoder.fingerprint
        with ThreadPoolExecutor(4) as pool:
            found = pool.map(copy, clips[::-1], [16000] * 4, timeout=60)
            assert all(map(np.array_equal, found, wanted[::-1], strict=True))
    others = load_encoder(folder, [2]), load_encoder(write_tiny_whisper("other", seed=1))
    assert encoder.fingerprint not in [other.fingerprint for other in others]


def test_bad_models_are_refused(folder):
    with pytest.raises(AsrkitError, match="has 3 layers"):
        load_encoder(folder, [4])
    with pytest.raises(AsrkitError, match="neither a folder nor"):
        load_encoder("./no/such/folder")
    model = write_tiny_whisper("model")
    (model / "model.safetensors").write_bytes(b"cut short")
    with pytest.raises(AsrkitError, match="damaged"):
        load_encoder(model)
    (model / "model.safetensors").unlink()
    with pytest.raises(AsrkitError, match=r"has no model\.safetensors"):
        load_encoder(model)
    (model / "config.json").write_text('{"model_type": "bert"}')
    with pytest.raises(AsrkitError, match="not a Whisper model"):
        load_encoder(model)


def test_with_no_network_the_cache_serves_or_the_message_helps(tmp_path, encoder):
    script = "from asrkit.encoder.loading import *; print(load_encoder().fingerprint)"
    with socket.socket() as closed:  # bound but not listening, so it refuses
        closed.bind(("127.0.0.1", 0))
        env = {k: v for k, v in ENV.items() if not k.lower().endswith("_proxy")}
        env |= {"HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}"}
        env |= {"HF_HUB_CACHE": str(tmp_path), "PYTHONPATH": str(ROOT)}

        def attempt():
            command = [sys.executable, "-c", script]
            return run(command, env=env, capture_output=True, text=True, timeout=20)

        assert "AsrkitError: the encoder openai/whisper-base is not on this" in attempt().stderr
        write_tiny_whisper(tmp_path / "models--openai--whisper-base" / "snapshots" / PINNED)
        assert attempt().stdout.strip() == encoder.fingerprint


@pytest.fixture
def speech(corpora):
    path = sorted((corpora / "an4" / "wav" / "an4_clstk").glob("*/cen1*"))[0]
    audio = soundfile.read(path, dtype="float32")[0]
    return levelled(audio[: len(audio) // 320 * 320])


def test_real_encoder_matches_the_reference(speech):
    from huggingface_hub import hf_hub_download

    encoder, mel = load_encoder(), log_mel(speech, 80)
    with safe_open(
        hf_hub_download(DEFAULT_ENCODER, "model.safetensors", revision=PINNED), "np"
    ) as file:
        names = [name for name in list(file.keys()) if name.startswith("model.encoder.")]
        tensors = {name.removeprefix("model.encoder."): file.get_tensor(name) for name in names}
    wanted = np.hstack(reference_layers(tensors, mel, 8, 4)[1::2])
    assert distance(load_encoder(int8=False).run(mel), wanted) < 1e-4
    assert distance(encoder.run(mel), wanted) < 0.15


@pytest.mark.parametrize("bands", [80, 128])
def test_spectrum_matches_the_publishers(bands):
    extractor = pytest.importorskip("transformers").WhisperFeatureExtractor(feature_size=bands)
    wanted = extractor(warble(2), sampling_rate=16000, padding=False).input_features[0].T
    assert np.abs(log_mel(warble(2), bands) - wanted).max() < 1e-3


def test_real_encoder_matches_the_publishers(speech):
    transformers, torch = pytest.importorskip("transformers"), pytest.importorskip("torch")
    theirs = transformers.WhisperModel.from_pretrained(DEFAULT_ENCODER, revision=PINNED).encoder
    mel = log_mel(speech, 80)
    # It insists on 30 seconds, unless its positions are cut to fit.
    theirs.config.max_source_positions = frames = len(mel) // 2
    theirs.embed_positions = torch.nn.Embedding.from_pretrained(
        theirs.embed_positions.weight[:frames]
    )
    with torch.no_grad():
        hidden = theirs(torch.tensor(mel.T[None]), output_hidden_states=True).hidden_states[4][0]
        wanted = torch.nn.functional.layer_norm(hidden, (512,)).numpy()
    assert distance(load_encoder(layers=[4], int8=False).run(mel), wanted) < 1e-4


def test_featurize_takes_it_as_a_kind(folder):
    corpus = corpus_of({"a": hiss(8000)})
    result = invoke("featurize --kind encoder -o out.h5", corpus, "--encoder", folder)
    assert result.exit_code == 0, result.stderr
    assert len(load("out.h5")["a"].streams["features"]) == FRAME_RATE / 2
