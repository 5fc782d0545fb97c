"""Unusual and degenerate recordings."""

import re
from pathlib import Path

import av
import numpy as np
import pytest
from helpers import corpus_of, hiss, load, refused, run, write_wav


def encode(path, codec, audio, rate=16000):
    with av.open(path, "w") as file:
        stream = file.add_stream(codec, rate, layout="mono")
        frame = av.AudioFrame.from_ndarray(audio[None], "fltp", "mono")
        frame.rate, frame.pts = rate, 0
        file.mux(stream.encode(frame) + stream.encode())


def shortened_sphere(samples):
    """Blocks of 256 Rice-coded 16-bit samples, with no prediction."""

    def rice(value, bits):
        return "0" * (value >> bits) + format(value % (1 << bits) + (1 << bits), "b")

    code = "".join(rice(n.bit_length(), 2) + rice(n, n.bit_length()) for n in (5, 1, 256, 0, 0, 0))
    for block in samples.reshape(-1, 256).tolist():
        code += rice(0, 2) + rice(10, 3) + "".join(rice(2 * n ^ n >> 31, 11) for n in block)
    header = (
        f"NIST_1A\n   1024\nchannel_count -i 1\nsample_count -i {len(samples)}\n"
        "sample_rate -i 16000\nsample_n_bytes -i 2\nsample_byte_format -s2 01\n"
        "sample_coding -s26 pcm,embedded-shorten-v2.00\nend_head\n"
    )
    packed = np.packbits(list(map(int, code + rice(4, 2) + "0" * 32)))
    return header.encode().ljust(1024) + b"ajkg\2" + packed.tobytes()


@pytest.mark.parametrize(("name", "codec"), [("a.wv", "wavpack"), ("a.mka", "flac")])
def test_what_only_ffmpeg_reads(name, codec):
    encode(name, codec, hiss(160_000))
    run("import . -o out.h5")
    step = 2.0 ** (-7 if codec == "wavpack" else -15)  # that encoder takes 8 bits by default
    np.testing.assert_allclose(load("out.h5")["a"].streams["audio"], hiss(160_000), atol=step)
    Path(name).write_bytes(Path(name).read_bytes()[: Path(name).stat().st_size // 2])
    assert re.search(f"{name} is cut short|cannot decode {name}", refused("import", name))


def test_shorten_compressed_sphere():
    samples = (hiss(25600) * 32768).astype(int)
    Path("a.sph").write_bytes(shortened_sphere(samples))
    Path("t.csv").write_text("id,path,start\nall,a.sph,\nend,a.sph,1.5")
    run("import t.csv -o out.h5")
    assert np.array_equal(load("out.h5")["all"].streams["audio"] * 32768, samples)
    assert np.array_equal(load("out.h5")["end"].streams["audio"] * 32768, samples[24000:])
    Path("a.sph").write_bytes(shortened_sphere(samples)[:9000])
    assert "compressed with Shorten" in refused("import a.sph")


def test_degenerate_recordings_are_whole_or_named():
    write_wav("f/sample.wav", np.array([0.5]), 44100)
    write_wav("f/zeros.wav", np.zeros((800, 2)))
    write_wav("f/none.wav", np.zeros(0))
    write_wav("f/infinite.wav", np.array([0, np.inf, 0]))
    Path("f/bytes.wav").touch()
    run("import f --skip-bad -o out.h5")
    found = load("out.h5")
    assert [len(found[key].streams["audio"]) for key in ("sample", "zeros")] == [1, 800]
    assert all("no samples" in found[key].skipped for key in ("none", "bytes"))
    assert "infinite samples" in found["infinite"].skipped


@pytest.mark.parametrize(("name", "codec"), [("a.wav", "pcm_s16le"), ("a.mka", "pcm_s16le")])
def test_the_length_limit(name, codec):
    encode(name, codec, hiss(15_000), rate=1)
    assert "over the limit of 4 hours" in refused("import --rate 16000", name)


def test_short_half_silent_noise_at_another_rate_keeps_its_pitch_and_snr():
    tone = np.sin(2 * np.pi * 1000 * np.arange(4410) / 44100)
    write_wav("hum.wav", np.append(tone, 0 * tone), 44100)
    run("add-noise --noise hum.wav --snr 0 -o out.h5", corpus_of({"a": hiss(16000)}))
    added = load("out.h5")["a"].streams["audio"] - hiss(16000)
    assert np.abs(np.fft.rfft(added)).argmax() == 1000
    assert added.var() == pytest.approx(hiss(16000).var(), rel=1e-3)
