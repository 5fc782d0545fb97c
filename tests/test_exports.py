"""What `export` writes for other tools."""

import csv
import io
import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import kaldiio
import numpy as np
import pytest
import soundfile
from helpers import corpus_of, hiss, invoke, load, pipe, refused, run, shell

from asrkit.archive.container import TEXT, Provenance
from asrkit.archive.frontend import FrontEnd
from asrkit.archive.packing import pack
from asrkit.archive.schema import Schema, Stream, audio_stream
from asrkit.archive.writer import archive_into
from asrkit.frontend.denoising import denoise
from asrkit.frontend.spectrum import Spectrum, log_mel
from asrkit.utterance import State, Status, Utterance

# In an order of its own, since fields are to be found by name.
WORDS = np.dtype([("confidence", "f4"), ("end", "f8"), ("label", TEXT), ("start", "f8")])


def said(key, text, words, confidences=None):
    """An utterance whose words each last 0.2 s, with 0.1 s before each."""
    labels = words.split()
    rows = [
        (confidences[i] if confidences else np.nan, 0.3 * (i + 1), label, 0.3 * i + 0.1)
        for i, label in enumerate(labels)
    ]
    streams = {"words": np.array(rows, WORDS), "audio": hiss(80)}
    return Utterance(key, key, text=text, has_text=True, seconds=1.0, streams=streams)


def archive_of(*utterances):
    words = Stream(0, FrontEnd(), dtype=WORDS, content="word")
    schema = Schema({"audio": audio_stream(8000), "words": words})
    with Path("said.h5").open("w+b") as file, archive_into(file, schema, Provenance()) as writer:
        writer.append(pack(list(utterances), schema))
    return Path("said.h5")


def table(*parts):
    return list(csv.DictReader(io.StringIO(run("export --format csv", *parts).stdout)))


def test_confidences_are_written_where_they_are_known():
    lost = Utterance("c", "c", status=Status(State.SKIPPED, "featurize: why"))
    path = archive_of(said("a", "x y", "x z", [0.9, 0.4]), said("b", "", "x"), lost)
    assert run("export --format ctm", path).stdout == (
        "a 1 0.100 0.200 x 0.900\na 1 0.400 0.200 z 0.400\nb 1 0.100 0.200 x\n"
    )
    assert [row["confidence"] for row in table(path, "--level word")] == ["0.9", "0.4", ""]
    assert [(r["hypothesis"], r["confidence"], r["skipped"]) for r in table(path)] == [
        ("x z", "0.65", ""),
        ("x", "", ""),
        ("", "", "featurize: why"),
    ]
    a, b, c = json.loads(run("export --format json", path).stdout, parse_constant=pytest.fail)
    assert a["words"][1] == {"label": "z", "start": 0.4, "end": 0.6, "confidence": 0.4}
    assert (b["text"], b["words"]) == ("", [{"label": "x", "start": 0.1, "end": 0.3}])
    assert "text" not in c and "words" not in c


def test_records_hold_conditions_and_measures(system):
    run("subset --snr 5 --first 1 -o one.h5", system.masked)
    (utterance,), (row,) = load("one.h5").values(), table("one.h5")
    (record,) = json.loads(run("export --format json one.h5").stdout)
    assert (record["source"], record["noise"], record["snr"]) == (utterance.source, "white", 5)
    assert float(row["blind_snr"]) == pytest.approx(utterance.measures["blind_snr"])
    assert row["text"] == record["text"] == utterance.text


def test_a_transcript_never_becomes_a_formula():
    texts = ["=1+1", " @SUM(A1)", "-2", "+x", "\t=1", "a;=1", 'Zoë, "a-b"\nc']
    path = archive_of(*(replace(said(f"={i}", x, "-y"), snr=-5.0) for i, x in enumerate(texts)))
    run("export --format csv -o out.csv", path)
    assert Path("out.csv").read_bytes().startswith(b"\xef\xbb\xbfid,")
    with Path("out.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    safe = ["'=1+1", "' @SUM(A1)", "'-2", "'+x", "'\t'=1", "a;'=1", texts[-1]]
    assert [row["text"] for row in rows] == safe
    assert (rows[0]["id"], rows[0]["hypothesis"], rows[0]["snr"]) == ("'=0", "'-y", "-5.0")
    assert table(path, "--level word")[0]["label"] == "'-y"


def test_trn_holds_the_tokens_that_are_scored():
    path = archive_of(said("s-(1)", "Été, {a} 你好", "@ b"), said("s-2", "", ""))
    assert run("export --format trn", path).stdout == "%40 b (s-%281%29)\n(s-2)\n"
    references = run("export --format trn --transcripts", path).stdout
    assert references == "été %7Ba%7D 你 好 (s-%281%29)\n(s-2)\n"


@pytest.mark.skipif(not shutil.which("sctk"), reason="NIST's sctk is not installed")
def test_sclite_counts_the_same():
    rng = np.random.default_rng(0)
    words = ["a", "É,", "é", "@", "{", "a;b", "a*", "**", "(uh)", "你好", "/", "a\\"]
    texts = (" ".join(rng.choice(words, rng.integers(14))) for _ in range(800))
    path = archive_of(*(said(f"s-{i}", next(texts), next(texts)) for i in range(400)))
    run("export --format trn -o hyp.trn", path)
    run("export --format trn --transcripts -o ref.trn", path)
    report = shell("sctk sclite -r ref.trn trn -h hyp.trn trn -i rm -o pra stdout").stdout
    theirs = np.array(re.findall(r"#I\) \d+ (\d+) (\d+) (\d+)", report), int).sum(axis=0)
    ours = json.loads(run("score --json", path).stdout)
    assert [ours[x] for x in ("substitutions", "deletions", "insertions")] == theirs.tolist()


def tiers_of(text):
    tiers = {}
    for tier in text.split('class = "IntervalTier"')[1:]:
        found = re.findall(r'xmin = (\S+)\s+xmax = (\S+)\s+text = "(.*)"', tier)
        assert f"intervals: size = {len(found)}\n" in tier
        tiers[re.search('name = "(.*)"', tier)[1]] = [(float(a), float(b), x) for a, b, x in found]
    return tiers


def test_textgrid_intervals_cover_the_recording(system):
    text = run("export --format textgrid", archive_of(said("a", "", 'é "b'))).stdout
    assert tiers_of(text) == {
        "words": [(0, 0.1, ""), (0.1, 0.3, "é"), (0.3, 0.4, ""), (0.4, 0.6, '""b'), (0.6, 1, "")]
    }
    pipe(("align --model", system.model, system.test_mfcc), "export --format textgrid -o grids")
    for key, utterance in load(system.test_mfcc).items():
        tiers = tiers_of(Path(f"grids/{key}.TextGrid").read_text())
        assert list(tiers) == ["words", "phones"]
        assert [word for *_, word in tiers["words"] if word] == utterance.text.split()
        for starts, ends, _ in (zip(*tier, strict=True) for tier in tiers.values()):
            assert starts == (0, *ends[:-1]) and ends[-1] == pytest.approx(utterance.seconds, 0.01)


@pytest.mark.parametrize("form", ["wav", "TextGrid"])
def test_an_id_never_becomes_a_path(form):
    ids = ["../up", "/tmp/x", "..", "a\\b", "A", "a", "a_5", "é" * 300, "é" * 301, "हिंदी.1"]
    path = archive_of(*(said(key, "", "x") for key in ids))
    run(f"export --format {form} -o deep/out", path)
    renamed = dict(map(str.split, Path("deep/out/renamed-ids").read_text("utf-8").splitlines()))
    files = {Path("deep/out", renamed.get(key, f"{key}.{form}")) for key in ids}
    assert files == set(Path().rglob(f"*.{form}")) == set(Path("deep/out").glob(f"[!.]*.{form}"))
    assert len({file.name.casefold() for file in files}) == len(ids) and ids[-1] not in renamed


def test_kaldi_matrices(system):
    run("export --format kaldi -o data", system.test_mfcc)
    run("export --format ark --stream mask -o mask.ark", system.masked)
    listed, expected = kaldiio.load_scp("data/feats.scp"), load(system.test_mfcc)
    assert list(listed) == sorted(expected) and not Path("data/wav.scp").exists()
    for key, utterance in expected.items():
        assert np.array_equal(listed[key], utterance.streams["features"])
    masks = dict(kaldiio.load_ark("mask.ark"))
    assert all(np.array_equal(masks[k], u.streams["mask"]) for k, u in load(system.masked).items())
    assert "`asrkit featurize`" in refused("export --format ark", system.test)

    corpus = corpus_of({"é": hiss(800)})
    pipe(("featurize --keep audio", corpus), "export --format kaldi -o both")
    assert kaldiio.load_scp("both/feats.scp")["é"].shape == (4, 39)
    assert Path("both/utt2num_frames").read_text("utf-8") == "é 4\n"
    assert Path("both/wav.scp").exists()


@pytest.mark.parametrize("samples", [1, 399, 200_001])
@pytest.mark.parametrize(
    "spectrum", [Spectrum(16000), Spectrum(11025, frame_length=10, low_freq=300, bands=8)]
)
def test_an_even_mask_is_a_plain_gain(samples, spectrum):
    audio = hiss(samples)
    ones = np.ones_like(log_mel(audio, spectrum))
    for mask, gain in ((1, 1), (0.5, 0.5), (0, 0.1)):
        result = denoise(audio, mask * ones, spectrum, attenuation=20)
        np.testing.assert_allclose(result, gain * audio, atol=1e-6)


def test_a_mask_acts_at_its_own_time_and_frequency():
    spectrum, time = Spectrum(16000), np.arange(16000) / 16000
    low, high = (np.sin(2 * np.pi * hertz * time, dtype="f") for hertz in (500, 4000))
    mask = np.zeros_like(log_mel(low, spectrum))
    mask[:50, :12] = 1
    result = denoise(low + high, mask, spectrum, attenuation=200)
    np.testing.assert_allclose(result[500:7500], low[500:7500], atol=0.01)
    assert np.abs(result[8500:]).max() < 1e-6
    half_way = (49 * 160 + 50 * 160 + 400) // 2  # between the centres of frames 49 and 50
    near = slice(half_way - 16, half_way + 16)
    assert result[near] @ low[near] / (low[near] @ low[near]) == pytest.approx(0.5, abs=0.02)


def test_denoised_audio_is_nearer_the_clean_speech(system):
    run("subset --first 1 -o clean.h5", system.test)
    run("add-noise clean.h5 --snr 0 -o noisy.h5")
    run("add-noise clean.h5 --snr 0 --seed 1 -o other.h5")
    pipe("estimate-noise noisy.h5", "mask -o mask.h5")
    pipe("estimate-noise noisy.h5 --keep audio", "mask", "export --format wav --denoise -o a.wav")
    run("export mask.h5 --format kaldi --denoise --audio noisy.h5 -o data")
    ((key, noisy),) = load("noisy.h5").items()
    assert Path(f"data/wav/{key}.wav").read_bytes() == Path("a.wav").read_bytes()
    speech = noisy.gain * load("clean.h5")[key].streams["audio"]
    assert 10 * np.log10(np.var(speech) / np.var(soundfile.read("a.wav")[0] - speech)) > 6

    denoising = "export mask.h5 --format wav --denoise"
    assert "--keep audio" in refused(denoising)
    assert "has other audio" in refused(denoising, "--audio clean.h5")
    assert "has other audio" in refused(denoising, "--audio other.h5")
    assert f"has no utterance {key}" in refused(denoising, "--audio", system.train)
    assert "`asrkit mask`" in refused("export noisy.h5 --format wav --denoise")


def test_options_that_would_do_nothing_are_refused(system):
    assert "no effect on --format text" in refused("export --denoise", system.masked)
    assert "without --denoise" in refused("export --format wav --attenuation 6", system.test)
    assert "Name a folder" in invoke("export --format wav -o all.wav", system.test).stderr
