"""Results for a paper: `plot`, `report`, and `score`'s files."""

import base64
import csv
import io
import json
import re
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
import soundfile
from helpers import edited_corpus, hiss, invoke, load, pipe, refused, run
from matplotlib.image import imread
from videos import MOUTH, talking_face, write_clip

import asrkit as ak
from asrkit.evaluation.details import Details
from asrkit.evaluation.edits import word_errors
from asrkit.fusion.policy import Distrust
from asrkit.results import plot


@pytest.fixture
def drawn(monkeypatch):
    """Runs `plot`, and gives the figure's axes by their titles."""
    figures, render = [], plot.rendered
    monkeypatch.setattr(plot, "rendered", lambda x, kind: figures.append(x) or render(x, kind))

    def draw(*arguments):
        run("plot -o out.png", *arguments)
        assert imread("out.png").std() > 0.05
        return {ax.get_title("left"): ax for ax in figures.pop().axes}

    return draw


def test_spectra_and_words_share_a_time_axis(system, drawn):
    run("reconstruct -o restored.h5 --prior", system.prior, system.masked)
    pipe("featurize restored.h5", ("align -o aligned.h5 --model", system.model))
    key = "synth1-v01-000-white-5dB"
    axes, utterance = drawn("restored.h5 aligned.h5 --utt", key), load("restored.h5")[key]
    assert {"log-mel spectrogram, dB", "noise estimate, dB", "reconstruction, dB"} < axes.keys()
    shown = axes["mask: white is reliable"].images[0].get_array()
    assert np.array_equal(shown, utterance.streams["mask"].T)
    assert {ax.get_xlim() for ax in axes.values()} == {(0, utterance.seconds)}
    assert "S" not in utterance.text and {x.get_text() for x in axes[""].texts} >= {"W", "AH", "N"}


def test_the_mouth_the_curves_and_training(system, av, drawn):
    assert {"mouth crops", "tracking confidence"} < drawn(av.test_lips, system.test).keys()
    run(*av.fuse, "--policy", av.policy, "-o fused.h5")
    axes = drawn("fused.h5")
    conditions = json.loads(run("score --json fused.h5").stdout)["conditions"]
    assert list(axes["white"].lines[0].get_ydata()) == [x["accuracy"] for x in conditions[::-1]]
    bars = [sorted(100 - x.get_segments()[0][:, 1]) for x in axes["white"].collections]
    np.testing.assert_allclose(bars, [x["interval"] for x in conditions[::-1]], atol=1e-6)
    weights = axes["the weight used"].lines[0].get_ydata()
    noisiest = [u.measures["video_weight"] for u in load("fused.h5").values() if u.snr == -15]
    assert weights[0] == pytest.approx(np.mean(noisiest))
    automaton = next(ax for title, ax in drawn(av.policy).items() if "automaton" in title)
    np.testing.assert_allclose(sum(line.get_ydata() for line in automaton.lines), 1, 1e-5)
    likelihoods = next(iter(drawn(system.model).values())).lines[0].get_ydata()
    assert likelihoods[-1] > likelihoods[0]
    assert "correlation" in drawn(system.prior)


def test_the_tracked_face_and_why_the_lips_were_distrusted(av, drawn):
    Path("clips").mkdir()
    write_clip("clips/a.mkv", talking_face(sway=20)[0], hiss(32000))
    run("import clips -o clips.h5")
    pipe("featurize clips.h5", ("fuse -o fused.h5 --policy", av.policy, *av.models))
    axes = drawn("fused.h5")
    measures = load("fused.h5")["a"].measures
    (grounds,) = axes[f"fusion: {Distrust(measures['distrust']).reason}"].texts
    assert measures["distrust"] and f"lips: {measures['video_misfit']:.1f}" in grounds.get_text()
    for title, frame in (("0.00 s", 0), ("0.64 s", 16), ("1.28 s", 32)):
        crop, face = (patch.get_path() for patch in axes[title].patches)
        column = MOUTH[1] + 20 * np.sin(frame / 5)
        assert crop.contains_point((column, MOUTH[0]))
        eyes = column, MOUTH[0] - 45
        assert face.contains_point(eyes) and not crop.contains_point(eyes)
    Path("clips/a.mkv").unlink()
    assert "mouth crops" not in drawn("fused.h5")


def test_what_cannot_be_drawn(system, learned):
    assert "no utterance x" in invoke("plot --utt x -o a.png", system.test).stderr
    assert "nothing to draw" in invoke("plot -o a.png", learned.mask).stderr
    assert ".png" in refused("plot", system.test)
    assert not list(Path().iterdir())


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.sources, self.text = set(), [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [(tag, value) for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += f"{data} "


def test_a_report_stands_alone_and_keeps_text_as_text(system):
    hostile = "<script>$\\bad{$</script>"
    corpus = edited_corpus(system.test, lambda _, audio, text: (audio, f"{text} {hostile}"))
    run("add-noise --snr 20,0 -o noisy.h5", corpus)
    for name, model in {"a": system.model, "b": system.word_model}.items():
        pipe("featurize noisy.h5", (f"decode -o {name}.h5 --model", model))
    systems = f"a.h5 b.h5 --name {hostile} --name _b"
    page = Page(run(f"report {systems} --audio noisy.h5").stdout)
    assert "script" not in page.tags and hostile in page.text and "train-hmm" in page.text
    assert all(url.startswith(("data:", "#")) for _, url in page.sources)
    for result in json.loads(run(f"score --json {systems}").stdout):
        assert "{:.1f} to {:.1f}".format(*result["interval"]) in page.text
    assert "used no denoising" in page.text and "denoised" not in page.text
    assert "archive that was decoded" in refused("report a.h5 --audio", corpus)
    assert run("plot a.h5 --utt synth1-v00-000").stdout_bytes.startswith(b"\x89PNG")


@pytest.fixture(scope="module")
def rivals(system):
    """Two systems' hypotheses in noise, in a room, and in both."""
    few = ak.Subset(first=8)(system.test)
    noisy = ak.Merge()(*(ak.AddNoise(["clean", 10, 0], room=x)(few) for x in ((), "simulated")))
    plain = ak.Mfcc() | ak.Decode(system.model)
    return noisy, {"plain": plain(noisy), "vts": (ak.Reconstruct(system.prior) | plain)(noisy)}


def test_a_report_names_the_winner_and_plays_its_own_denoising(system, rivals):
    noisy, systems = rivals
    first, best = ak.score(systems).summaries
    html = ak.report(systems, audio=noisy, part=system.prior)
    opening = re.search('class="verdict">(.*)', html)[1]
    assert "vts (synthetic) wins" in opening
    assert f"{first['wer'] - best['wer']:.1f} points under the {first['wer']:.1f} %" in opening
    assert "no clear winner" in ak.report(systems["vts"], systems["vts"])
    curve = base64.b64decode(re.search('svg.xml;base64,(.*?)"', html)[1]).decode()
    assert "word error rate, %" in curve and "Word error rate, %" in html

    of_plain, of_vts = html.split('id="worst"')[1].split("<details")[1:3]
    assert "used no denoising" in of_plain and "denoised it" not in of_plain
    url = re.search('denoised it.*?base64,(.*?)"', of_vts)[1]
    played = ak.log_mel(soundfile.read(io.BytesIO(base64.b64decode(url)))[0], ak.Spectrum(16000))
    used = ak.Reconstruct(system.prior)(noisy)[re.search("<div><bdi>(.*?)<", of_vts)[1]].streams
    to_restored, to_noisy = (np.median(abs(played - used[x])) for x in ("restored", "logmel"))
    assert to_restored < 0.3 * to_noisy
    without_prior = ak.report(systems, audio=noisy)
    assert "give --part" in without_prior and "denoised it" not in without_prior


def test_the_worst_of_equals_are_the_least_noisy_and_most_confident():
    details = Details()
    for key, snr, confidence in (("z", 0, 0.9), ("a", 20, 0.2), ("m", 20, 0.8), ("b", 0, 0.1)):
        utterance = ak.Utterance(key, key, snr=snr, measures={"confidence": confidence})
        details.add(utterance, ["yes"], ["no"])
    assert [mistake.id for mistake in details.worst] == ["m", "a", "z", "b"]


def test_rooms_stand_apart_from_noises(rivals):
    scores = ak.score(rivals[1])
    rows = {(x["noise"], x["snr"]): x for x in scores.rows() if x["system"] == "plain"}
    in_noise = sum(row["errors"] for (_, snr), row in rows.items() if snr is not None)
    assert scores.rows("noisy")[0]["errors"] == in_noise
    room = rows["simulated", None]["wer"]
    assert room != rows[None, None]["wer"]
    assert re.search(rf"simulated\+white \| +{room:.1f} ", str(scores))
    assert re.search(rf"simulated \| +{room:.1f} ", str(scores).split("room and channel")[1])
    axes = {ax.get_title("left"): ax for ax in scores.plot().axes}
    assert axes["simulated+white"].lines[0].get_ydata()[-1] == room
    assert axes["no added noise"].lines[0].get_ydata()[1] == room
    assert axes["white"].xaxis_inverted()
    assert len({line.get_linestyle() for line in axes["white"].lines}) == 2


def test_scores_are_written_as_the_suffix_says(system):
    name = r"=a_b&\input{c}%"
    for suffix in ("csv", "tex", "json", "md"):
        run("score", system.hyp, f"--name {name} -o t.{suffix}")
        run("score-mask --clean", system.test, system.masked, f"-o m.{suffix}")
    text = {path.name: path.read_text() for path in Path().iterdir()}
    *_, row = csv.DictReader(text["t.csv"].splitlines())
    assert row["system"] == f"'{name}" and float(row["wer"]) == json.loads(text["t.json"])["wer"]
    assert r"=a\_b\&\textbackslash{}input\{c\}\% (synthetic) &" in text["t.tex"]
    assert text["t.md"] == run("score", system.hyp, "--name", name).stdout
    *_, row = csv.DictReader(text["m.csv"].splitlines())
    assert float(row["hits"]) == json.loads(text["m.json"])["hits"]
    assert f"all & {float(row['hits']):.1f} &" in text["m.tex"]
    assert "as .xlsx" in invoke("score -o t.xlsx", system.hyp).stderr
    assert "does not suit" in invoke("score --json -o u.csv", system.hyp).stderr


def test_figures_suit_a_printed_page(system):
    run("plot --size 5.08x7.62cm --dpi 50 -o a.png", system.prior)
    assert imread("a.png").shape[:2] == (150, 100)
    assert "not a size" in invoke("plot --size 800x600 -o b.png", system.prior).stderr
    tone = hiss(8000, level=1e-3) + 0.5 * np.sin(2 * np.pi * 2000 / 16000 * np.arange(8000))
    ak.write_archive("tone.h5", [ak.Utterance("a", streams={"audio": tone})], rate=16000)
    figure = ak.plot("tone.h5")
    ax = figure.axes[0]
    ticks = {label.get_text(): label.get_position()[1] for label in ax.get_yticklabels()}
    assert abs(ax.images[0].get_array().mean(axis=1).argmax() - ticks["2000"]) <= 0.6
    figure.savefig("own.pdf")
    assert b"/Type3" not in (pdf := Path("own.pdf").read_bytes()) and b"/FontFile2" in pdf


def test_the_papers_noise_estimate_notices_a_missing_pause():
    burst, pause = hiss(4000, 1, level=0.2), hiss(4000, 2, level=0.002)
    sounds = {"late": [pause, burst, pause], "abrupt": [burst, pause]}
    utterances = [ak.Utterance(x, streams={"audio": np.hstack(y)}) for x, y in sounds.items()]
    ak.write_archive("a.h5", utterances, rate=16000)
    for option, excess in (("", 0), ("--no-find-pause", np.log(100**2))):
        warned = run(f"estimate-noise a.h5 --method paper {option} -o b.h5").stderr
        assert "abrupt: it has no leading pause" in warned and "late" not in warned
        late, abrupt = (x.streams["noise"][0].mean() for x in load("b.h5").values())
        assert abrupt - late == pytest.approx(excess, abs=0.5)


def test_turkish_capitals_count_alike_everywhere(system):
    said = np.array([("ılık", 0, 1, 1)], ak.open_archive(system.hyp)[0].streams["words"].dtype)
    utterance = ak.Utterance("a", text="ILIK", seconds=1, streams={"words": said})
    ak.write_archive("a.h5", [utterance], like=ak.open_archive(system.hyp))
    assert ak.score("a.h5").wer == word_errors(["ILIK"], ["ılık"]) == 0
    lines = (ak.export("a.h5", format="trn", transcripts=x) for x in (True, False))
    assert set(lines) == {"ılık (a)\n"}
