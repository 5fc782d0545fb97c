"""Live streams, and finding the speech in long recordings."""

import io
import json
import signal
import struct
import subprocess
import sys
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
import soxr
from helpers import hiss, invoke, load, refused, run, started, wait_for, write_wav
from hypothesis import given
from hypothesis import strategies as st
from rapidfuzz.distance import Levenshtein

import asrkit
from asrkit.corpus.live import LiveSound, piped_sound
from asrkit.frontend.activity import sound_spans
from asrkit.systems.listen import paced


@pytest.fixture(scope="module")
def live(system, tmp_path_factory):
    """A system, and a stream of four sentences a second apart, of which the last ends it."""
    path = tmp_path_factory.mktemp("live") / "system.h5"
    run("bundle -o", path, "--model", system.model)
    run(
        "tune --reject 5 -o",
        rejecting := path.with_name("am.h5"),
        "--model",
        system.model,
        system.test_mfcc,
    )
    prompts = list(load(system.test).values())[::5]
    parts = [x for u in prompts for x in (np.zeros(16000, "f"), u.streams["audio"])]
    audio = np.concatenate(parts)
    return SimpleNamespace(
        path=path,
        rejecting=rejecting,
        system=asrkit.System(path),
        audio=audio + hiss(len(audio), level=3e-4),
        texts=[u.text for u in prompts],
        clips=(np.cumsum(list(map(len, parts))) / 16000).reshape(-1, 2),
    )


def heard(system, audio, rate=16000, cuts=()):
    listener = asrkit.Listener(system, rate)
    return [x for part in np.split(audio, cuts) for x in listener.accept(part)] + listener.finish()


def errors(texts, wanted):
    return Levenshtein.distance(" ".join(texts).split(), " ".join(wanted).split())


def pcm(audio):
    return np.round(audio * 32767).astype("<i2").tobytes()


def wav(audio, rate, subtype="PCM_16", format="WAV"):
    soundfile.write(file := io.BytesIO(), audio, rate, subtype, format=format)
    return file.getvalue()


def lines(result):
    return list(map(json.loads, result.stdout.splitlines()))


def test_each_sentence_is_a_line_soon_after_its_end(live):
    found = lines(run("listen --rate 16000 --system", live.path, input=pcm(live.audio)))
    assert len(found) == len(live.texts) and errors([x["text"] for x in found], live.texts) <= 1
    for line, (start, end) in zip(found, live.clips, strict=True):
        assert start - 0.1 < line["start"] < line["end"] < end + 0.1
        assert 0 < line["confidence"] <= 1 and 0 <= line["decided"] - line["end"] < 0.7
        assert [word["word"] for word in line["words"]] == line["text"].split()


@pytest.mark.parametrize("rate", [16000, 44100])
def test_chunks_of_any_size_give_the_same(live, rate):
    audio = soxr.resample(live.audio, 16000, rate)
    cuts = np.sort([0, 1, 1, *np.random.default_rng(0).integers(len(audio), size=200)])
    whole = heard(live.system, audio, rate)
    assert errors([x.text for x in whole], live.texts) <= 1
    assert heard(live.system, audio, rate, cuts) == whole


def test_silence_and_steady_noise_give_nothing(live):
    audio = np.concatenate([np.zeros(50_000, "f"), hiss(300_000), np.full(50_000, 0.1, "f")])
    assert heard(live.system, audio[50_000:350_000]) == heard(live.system, audio[:0]) == []
    assert heard(live.system, audio[:50_000]) == heard(live.system, audio[-50_000:]) == []


def test_speech_without_a_pause_is_given_out_and_not_hoarded(live):
    sentence = live.audio[slice(*(16000 * live.clips[0]).astype(int))]
    words = live.system(sentence, 16000)
    speech = sentence[round(16000 * words[0].start) : round(16000 * words[-1].end)]
    repeats, listener = 70 * 16000 // len(speech), asrkit.Listener(live.system, 16000)
    found = listener.accept(np.tile(speech, repeats))
    assert len(found) >= 2 and all(x.decided - x.start < 31 for x in found)
    assert sum(map(len, listener._blocks)) < 31 * 16000
    found += listener.finish()
    assert all(a.end <= b.start + 0.02 for a, b in pairwise(found))
    assert errors([x.text for x in found], [live.texts[0]] * repeats) < 0.1 * repeats * len(words)


def test_misuse_of_a_listener_is_explained(live):
    listener = asrkit.Listener(live.system, 16000)
    for bad in (b"\0\0", np.zeros((2, 900)), [np.nan]):
        with pytest.raises(asrkit.AsrkitError):
            listener.accept(bad)
    assert listener.finish() == listener.finish() == []
    with pytest.raises(asrkit.AsrkitError, match="has finished"):
        listener.accept([0])


class Trickle(io.RawIOBase):
    def __init__(self, data, size):
        self.file, self.size = io.BytesIO(data), size

    def readable(self):
        return True

    def readinto(self, buffer):
        return self.file.readinto(memoryview(buffer)[: self.size])


@given(
    st.sampled_from(["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW", "ALAW"]),
    st.sampled_from(["WAV", "WAVEX", "RF64"]),
    st.integers(1, 3),
    st.integers(1, 999),
    st.sampled_from([None, 0, 12, 0xFFFFFFFF]),
)
def test_wav_streams_are_read_to_their_end(subtype, format, channels, size, claimed):
    data = wav(hiss(200 * channels).reshape(-1, channels), 11025, subtype, format)
    expected = soundfile.read(io.BytesIO(data), dtype="float32", always_2d=True)[0]
    if claimed is not None:  # a recorder does not know the length
        at = data.index(b"data") + 4
        data = data[:at] + struct.pack("<I", claimed) + data[at + 4 :]
    elif format != "RF64":
        data += b"LIST\4\0\0\0INFO"
    sound = piped_sound(io.BufferedReader(Trickle(data, size)), None)
    assert sound.rate == 11025
    np.testing.assert_array_equal(np.concatenate(list(sound.chunks)), expected)


def test_a_wav_header_overrides_the_rate_and_bad_input_is_refused(live):
    audio = soxr.resample(live.audio[: int(16000 * live.clips[0, 1])], 16000, 48000)
    stereo, listen = wav(np.column_stack([0 * audio, audio]), 48000), ("listen --system", live.path)
    result = run(*listen, "--rate 16000", input=stereo)
    assert [x["text"] for x in lines(result)] == live.texts[:1] and "48000 Hz" in result.stderr
    assert not run(*listen, "--channel 1", input=stereo).stdout
    for options, data, cause in [
        ("", pcm(audio), "Give --rate"),
        ("--rate 8000", wav(audio, 48000, format="FLAC"), "ffmpeg"),
        ("", wav(audio, 48000, "IMA_ADPCM"), "compressed"),
        ("", stereo[:30], "cut short"),
        ("--channel 3", stereo, "--channel 1 to 2"),
        ("-o out", stereo, "in place of -o"),
    ]:
        result = invoke(*listen, options, input=data)
        assert result.exit_code == 1 and cause in result.stderr


@pytest.mark.parametrize(("waiting", "working", "warnings"), [(0, 0.1, 0), (9, 0.9, 0), (0, 2, 3)])
def test_only_a_reader_that_falls_behind_is_told(caplog, waiting, working, warnings):
    clock = SimpleNamespace(now=0)

    def seconds():
        for _ in range(20):
            clock.now += waiting
            yield np.zeros((8000, 1))

    for _ in paced(LiveSound(8000, seconds()), lambda: clock.now):
        clock.now += working
    assert caplog.text.count("behind the stream") == warnings


def test_a_microphone(live, monkeypatch):
    class Stream:
        def __init__(self, rate, size, *, channels, dtype, callback):
            audio = np.pad(soxr.resample(live.audio, 16000, rate), (0, rate))
            for start in range(0, len(audio), size):
                callback(audio[start : start + size, None].astype(dtype), size, None, None)

        def __enter__(self):
            return self

        def __exit__(self, *_):
            closed.append(True)

    closed, device = [], {"default_samplerate": 32000.0}
    mock = SimpleNamespace(
        InputStream=Stream, query_devices=lambda kind: device, PortAudioError=LookupError
    )
    monkeypatch.setitem(sys.modules, "sounddevice", mock)
    monkeypatch.setattr("asrkit.corpus.live._MICROPHONE_TIMEOUT", 0.01)
    result = invoke("listen --microphone --system", live.path)
    assert errors([x["text"] for x in lines(result)], live.texts) <= 1
    assert "32000 Hz" in result.stderr and "has stopped" in result.stderr and closed
    monkeypatch.setitem(sys.modules, "sounddevice", None)
    assert "asrkit[microphone]" in invoke("listen --microphone --system", live.path).stderr


def test_lines_come_before_the_stream_ends_and_ctrl_c_is_quiet(live):
    command = "asrkit", "listen", "-q", "--rate", "16000", "--system", live.path
    with (
        Path("out").open("w") as out,
        started(*command, stdin=subprocess.PIPE, stdout=out) as process,
    ):
        process.stdin.buffer.write(pcm(live.audio[: int(16000 * live.clips[1, 0])]))
        process.stdin.flush()
        assert json.loads(wait_for(Path("out").read_text, process))["text"] == live.texts[0]
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130 and process.stderr.read() == ""


@pytest.mark.parametrize("trouble", ["knocks", "two levels"])
def test_nothing_loud_hides_quiet_speech(live, trouble):
    audio = live.audio / 30
    if trouble == "knocks":
        for start, _ in live.clips[1::2]:
            at = int(16000 * (start - 0.55))
            audio[at : at + 800] += hiss(800, level=0.5) * np.exp(-np.arange(800) / 200)
    else:
        audio[: int(16000 * live.clips[1, 1])] *= 30
    write_wav("long.wav", audio)
    said = run("transcribe --split-over 1 long.wav --system", live.path).stdout.split()[1:]
    lost = [x for x in Levenshtein.editops(" ".join(live.texts).split(), said) if x.tag != "insert"]
    assert len(lost) <= 1
    for options in (["--split"], ["--system", live.path]):
        run("import long.wav -o pieces.h5", *options)
        spans = [(int(key[-8:]) / 1000, u.seconds) for key, u in load("pieces.h5").items()]
        assert len(spans) >= len(live.texts)
        for line in heard(live.system, live.audio):
            assert any(a <= line.start and line.end <= a + length for a, length in spans)


@pytest.fixture(scope="module")
def crowd(live, system, tmp_path_factory):
    """A system with an n-gram, the sentences, and babble of the same words 15 dB under them."""
    run("train-lm -o", lm := tmp_path_factory.mktemp("crowd") / "lm.arpa", system.train)
    sentences = [live.audio[slice(*(16000 * clip).astype(int))] for clip in live.clips]
    talk = np.concatenate([u.streams["audio"] for u in load(system.train).values()])
    babble = sum(np.resize(np.roll(talk, 70_001 * n), 40 * 16000) for n in range(1, 9))
    babble *= np.concatenate(sentences).std() / babble.std() / 6
    ngram = asrkit.System(live.path, lm=lm, split_over=1)
    return SimpleNamespace(system=ngram, sentences=sentences, babble=babble)


def both_ways(system, audio):
    """The words of a recording, and of the same as a stream."""
    return system(audio, 16000), [word for line in heard(system, audio) for word in line.words]


@pytest.mark.parametrize("pauses", [(40000, 0), (0, 64000)])
def test_faint_talk_between_sentences_gives_no_words(crowd, pauses):
    audio = np.concatenate([np.pad(x, pauses) for x in crowd.sentences])
    starts = np.cumsum([pauses[0], *(len(x) + sum(pauses) for x in crowd.sentences[:-1])]) / 16000
    ends = starts + [len(x) / 16000 for x in crowd.sentences]
    for words in both_ways(crowd.system, audio + crowd.babble[: len(audio)]):
        within = np.array([(starts < word.end) & (word.start < ends) for word in words])
        assert within.any(axis=0).all() and within.any(axis=1).all()


def test_a_quiet_talker_after_a_loud_one_is_heard(live, crowd):
    levels = 1, 0.05, 1, 0.05
    parts = [np.pad(x * level, 8000) for x, level in zip(crowd.sentences, levels, strict=True)]
    audio = np.concatenate(parts)
    for words in both_ways(crowd.system, audio + hiss(len(audio), level=1e-5)):
        assert errors([word.word for word in words], live.texts) <= 1


def test_a_short_pause_parts_the_speech_if_that_is_asked(live, crowd):
    words = live.system(crowd.sentences[0], 16000)
    speech = crowd.sentences[0][round(16000 * words[0].start) : round(16000 * words[-1].end)]
    audio = np.tile(np.pad(speech, 3000), 3)
    write_wav("long.wav", audio + hiss(len(audio), level=3e-4))
    for pause, pieces in ((0.25, 3), (0.8, 1)):
        run("import long.wav -o pieces.h5 --system", live.path, f"--min-pause {pause}")
        assert len(load("pieces.h5")) == pieces


def test_each_second_of_a_stream_is_analysed_only_a_few_times(live, crowd, monkeypatch):
    lengths, piece = [], asrkit.System.piece

    def counted(system, audio, span, offset=0):
        lengths.append(len(audio[span]))
        return piece(system, audio, span, offset)

    monkeypatch.setattr(asrkit.System, "piece", counted)
    heard(crowd.system, live.audio + crowd.babble[: len(live.audio)])
    assert len(live.audio) < sum(lengths) < 4.5 * len(live.audio)


def test_a_knock_among_prompts_is_no_piece(live):
    audio = np.append(live.audio, hiss(48000, level=3e-4))
    audio[-20000:-19200] += hiss(800, level=0.5) * np.exp(-np.arange(800) / 200)
    assert len(sound_spans(audio, 16000)) == len(live.texts)


def test_a_command_must_score_higher_beside_sound_as_loud(live):
    first = live.audio[: int(16000 * live.clips[1, 0])]
    run("bundle -o plain.h5 --model", live.rejecting)
    words = live.system(first, 16000)
    start, end = (round(16000 * x) for x in (words[0].start, words[-1].end))
    crowded = first.copy()
    crowded[end + 5000 : end + 7500] += hiss(2500, level=2 * first[start:end].std())
    span, loose = slice(start - 2000, end + 2000), asrkit.System("plain.h5", strictness=-500)
    loose.words([[piece := loose.piece(first, span)]])
    lead = piece.utterance.measures["command_score"] - loose._threshold - 500
    tight = asrkit.System("plain.h5", strictness=lead - 1)
    assert tight.words([[tight.piece(first, span)]])[0]
    assert not tight.words([[tight.piece(crowded, span)]])[0]


def test_a_grammar_is_told_from_other_speech(live):
    Path("g").write_text("\n".join(live.texts[::2]))
    options = {"grammar": "g", "strictness": -500}  # so it is the search that tells them apart
    run("bundle -o plain.h5 --model", live.rejecting)
    system = asrkit.System("plain.h5", split_over=1, **options)
    assert [x.text for x in heard(system, live.audio)] == live.texts[::2]
    assert " ".join(x.word for x in system(live.audio, 16000)) == " ".join(live.texts[::2])


REFERENCES = {
    "ref.txt": "1,0\t2.0\tLights on\n\\\t0\t99\n5 5.5 stop\n9 9.5 go\n12 12.5 no\n",
    "ref.stm": ";; a comment\na 1 ann 1 2 <o,f> lights on\na 1 ann 5 5.5 stop\na 1 ann 6 8\n"
    "a 1 ann 9 9.5 go\na 1 ann 12 12.5 no\n",
    "ref.ctm": "a 1 1 .4 lights\na 1 1.5 .5 on .9\na 1 5 .5 stop\na 1 12 .5 no\na 1 9 .5 go\n",
}


@pytest.mark.parametrize("name", REFERENCES)
def test_a_stream_is_scored_by_its_times(name):
    Path(name).write_text(REFERENCES[name])
    said = [(1.1, 2.1, "lights on", 2.5), (4.6, 5.1, "stop", 5.8), (5.7, 5.9, "stop", 6.4)]
    said += [(7, 7.5, "go", 8), (9, 9.4, "no", 10)]
    records = [dict(zip(("start", "end", "text", "decided"), x, strict=True)) for x in said]
    Path("live").write_text("".join(f"{json.dumps(x)}\n" for x in records))
    words = [{"word": text, "start": start, "end": end} for start, end, text, _ in said]
    Path("whole").write_text(json.dumps([{"id": "a", "words": words}], indent=2))
    Path("none.jsonl").touch()
    score = f"score live whole none.jsonl --ref {name}"
    live, whole, none = json.loads(run(score, "--json --duration 1800").stdout)
    for found in (live, whole):
        counts = [found[x] for x in ("found", "wrong", "missed", "false_alarms")]
        assert counts == [2, 1, 1, 2] and found["false_alarms_per_hour"] == 4
    assert live["median_delay"] == pytest.approx(0.4) and whole["median_delay"] is None
    assert (none["missed"], none["false_alarms"]) == (4, 0)
    assert "50.0" in run(score).stdout


def test_what_cannot_be_scored_as_a_stream():
    Path("live").write_text('{"start": 1, "end": 2, "text": "go"}\n')
    Path("cut").write_text('{"start": 1, "e'), Path("plain").write_text("a go")
    Path("two.stm").write_text("a 1 x 1 2 go\nb 1 x 1 2 go")
    assert "plain, line 1" in refused("score live --ref plain")
    assert "cut short" in refused("score cut --ref two.stm")
    assert "one recording at a time" in refused("score live --ref two.stm")
    assert "--duration" in refused("score plain --ref plain --duration 5")
