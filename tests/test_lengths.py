"""Files whose headers give no length, or the wrong one, are read to their ends."""

import io
import struct
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile
from helpers import hiss, load, refused, run, shell, write_wav
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from asrkit.corpus.audio import read_audio
from asrkit.corpus.noises import noise_files
from asrkit.errors import AsrkitError
from asrkit.evaluation.checks import Overlap
from asrkit.utterance import Utterance

AUDIO = (hiss(16000) * 32768).astype(np.int16)
LIST = b"LIST\x10\0\0\0INFOINAM\4\0\0\0one\0"
ID3 = b"ID3\3\0\0\0\0\x08\0" + bytes(1024)
ID3V1 = b"TAG" + b"caf\xe9".ljust(125)


class Pipe(io.BytesIO):
    def seekable(self):
        return False


def saved(audio, form, subtype=None, rate=16000):
    soundfile.write(buffer := io.BytesIO(), audio, rate, subtype, format=form)
    return buffer.getvalue()


def piped(audio, form, codec, **tags):
    with av.open(pipe := Pipe(), "w", format=form) as file:
        file.metadata.update(tags)
        stream = file.add_stream(codec, 16000, layout="mono")
        frame = av.AudioFrame.from_ndarray(audio[None], "s16", "mono")
        frame.rate, frame.pts = 16000, 0
        file.mux(stream.encode(frame) + stream.encode())
    return pipe.getvalue()


def read(data, name="file", **times):
    Path(name).write_bytes(data)
    return read_audio(Path(name), **times)


def tone(hertz, seconds, rate=16000):
    return 0.3 * np.sin(2 * np.pi * hertz * np.arange(seconds * rate) / rate)


def pitch(sound):
    return np.abs(np.fft.rfft(sound.samples, 4 * sound.rate)).argmax() / 4


@pytest.mark.parametrize("loud_first", [True, False])
def test_variable_bit_rate_mp3_that_states_no_length(loud_first):
    halves = [hiss(16000, level=0.2), np.zeros(9 * 16000)]
    data = saved(np.concatenate(halves if loud_first else halves[::-1]), "MP3")
    sound = read(data[data.index(data[:2], 100) :])  # without the Xing frame
    assert len(sound.samples) / 16000 == pytest.approx(10, abs=0.15)


@pytest.mark.parametrize("rate", [16000, 48000])
@pytest.mark.parametrize(
    "kind", ["MP3", "OGG VORBIS", "OGG OPUS", "FLAC PCM_16", "WAV PCM_16", "AIFF PCM_16"]
)
def test_joined_files_even_of_other_rates_and_channels(kind, rate):
    first = saved(tone(300, 3), *kind.split())
    second = saved(np.column_stack([tone(700, 3, rate)] * 2), *kind.split(), rate=rate)
    data = ID3 + first + ID3V1 + ID3 + second + ID3V1 if kind == "MP3" else first + second
    whole, late = read(data), read(data, start=4.0, end=5.5)
    assert len(whole.samples) / whole.rate == pytest.approx(6, abs=0.2 if kind == "MP3" else 1e-3)
    assert whole.rate == late.rate == 16000 and len(late.samples) == pytest.approx(24000, abs=2)
    assert (pitch(read(data, end=2.0)), pitch(late)) == (300, 700)
    with pytest.raises(AsrkitError, match="no segment from 5 s to 9 s"):
        read(data, start=5.0, end=9.0)


@pytest.mark.parametrize(("form", "codec"), [("flac", "flac"), ("wav", "pcm_s16le")])
def test_lossless_files_from_a_pipe_with_a_tag_in_latin_1(form, codec):
    audio = np.tile(AUDIO, 3)
    data = piped(audio, form, codec, title="cafX").replace(b"cafX", b"caf\xe9")
    assert np.array_equal(read(data).samples * 32768, audio)
    assert np.array_equal(read(data, start=2.25, end=2.5).samples * 32768, audio[36000:40000])


@pytest.mark.parametrize("size", [0, 4000, 0x7FFFFFFF, 0xFFFFFFFF])
@pytest.mark.parametrize("tail", [b"", LIST])
def test_a_wav_header_that_was_never_finished(size, tail):
    data = bytearray(saved(AUDIO, "WAV"))
    data[4:8], data[40:44] = struct.pack("<I", min(size + 36, 2**32 - 1)), struct.pack("<I", size)
    assert np.array_equal(read(data + tail).samples * 32768, AUDIO)
    assert np.array_equal(read(data + tail, start=0.5).samples * 32768, AUDIO[8000:])


@pytest.mark.parametrize(
    "tail",
    [LIST, LIST[:-3], b"id3 \x0a\4\0\0" + ID3, b"odd!\2\0\0\0ab", ID3, ID3V1, bytes(300)],
    ids=range(7),
)
def test_what_follows_the_samples_is_no_sound(tail):
    assert np.array_equal(read(saved(AUDIO, "WAV") + tail).samples * 32768, AUDIO)
    assert len(read(saved(AUDIO[:801], "WAV", "PCM_U8") + tail).samples) == 801
    assert len(read(saved(AUDIO, "OGG") + tail).samples) == len(AUDIO)


def test_a_long_file_that_grows_between_readings():
    data = saved(np.tile(AUDIO, 10), "WAV")
    assert len(read(data).samples) == 160_000
    assert len(read(data + AUDIO.tobytes()).samples) == 176_000


@pytest.mark.parametrize("form", ["WAV", "OGG"])
def test_a_joined_file_that_is_cut_short(form):
    with pytest.raises(AsrkitError, match="file is cut short"):
        read((saved(AUDIO, form) * 2)[:-500])


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.sampled_from(["WAV", "AIFF", "OGG", "FLAC", "MP3"]),
    st.integers(0, 80),
    st.binary(max_size=4),
    st.sampled_from([3, 11, 30, 43, None]),
)
def test_damaged_headers_give_sound_or_a_message(form, place, scrap, length):
    data = bytearray(saved(AUDIO[:2000], form))
    data[place : place + len(scrap)] = scrap
    try:
        assert np.isfinite(read(data[:length]).samples[0])
    except AsrkitError as error:
        assert "file" in str(error)


def test_streams_on_standard_input_and_in_a_named_pipe(system):
    run("bundle -o system.h5 --model", system.model)
    key, utterance = next(iter(load(system.test).items()))
    audio = (utterance.streams["audio"] * 32767).astype(np.int16)
    Path("a.wav").write_bytes(piped(audio, "wav", "pcm_s16le"))
    Path("slow.wav").write_bytes(saved(AUDIO, "WAV", rate=8000))
    Path("t.csv").write_text("id,path,start,end\nx,fifo,0,1\ny,fifo,1,2\n")
    result = shell("""
        cat a.wav | timeout 20 asrkit import /dev/stdin -o a.h5
        mkfifo fifo; timeout 20 cp slow.wav fifo & timeout 20 asrkit import t.csv -o b.h5
        cat a.wav | timeout 60 asrkit transcribe --system system.h5 /dev/stdin
        head -c 9000 slow.wav | timeout 20 asrkit import /dev/stdin -o c.h5 || true
    """)
    assert np.array_equal(load("a.h5")["stdin"].streams["audio"] * 32768, audio)
    assert np.array_equal(load("b.h5")["y"].streams["audio"] * 32768, AUDIO[8000:])
    assert result.stdout.split() == ["stdin", *load(system.hyp)[key].streams["words"]["label"]]
    assert "/dev/stdin is cut short" in result.stderr


def test_a_segment_past_the_end_is_refused():
    write_wav("a.wav", hiss(16000))
    Path("t.csv").write_text("id,path,start,end\nx,a.wav,0.5,3\n")
    assert "it lasts 1.00 s" in refused("import t.csv")


def test_a_noise_is_known_in_any_lossless_format_and_counted_once():
    late = np.append(np.zeros(48000, np.int16), AUDIO)
    for name, audio in {"a.flac": late, "b.wav": late, "c.wav": -late}.items():
        write_wav(name, audio, subtype="PCM_16")
    keys = noise_files(["a.flac", "b.wav", "c.wav"])

    def shared(trained_on, noise):
        overlap = Overlap(frozenset(trained_on), keys)
        overlap.add(Utterance("u", "u", noise=noise))
        return (overlap.summary() or {}).get("noise_files", 0)

    assert [shared(keys["a"], noise) for noise in "abc"] == [1, 1, 0]
    assert shared([max(keys["a"])], "a") == 1  # all that version 0.1 stored
