"""`plot` and `report`."""

import base64
import io
import json
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
import soundfile
from helpers import edited_corpus, invoke, load, pipe, refused, run
from matplotlib.image import imread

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
    weights = axes["the weight used"].lines[0].get_ydata()
    noisiest = [u.measures["video_weight"] for u in load("fused.h5").values() if u.snr == -15]
    assert weights[0] == pytest.approx(np.mean(noisiest))
    automaton = next(ax for title, ax in drawn(av.policy).items() if "automaton" in title)
    np.testing.assert_allclose(sum(line.get_ydata() for line in automaton.lines), 1, 1e-5)
    likelihoods = next(iter(drawn(system.model).values())).lines[0].get_ydata()
    assert likelihoods[-1] > likelihoods[0]
    assert "correlation" in drawn(system.prior)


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
    heard, denoised, *_ = (
        soundfile.read(io.BytesIO(base64.b64decode(url.split(",")[1])))[0]
        for tag, url in page.sources
        if tag == "audio"
    )
    assert len(heard) == len(denoised) and denoised.std() < 0.9 * heard.std()
    assert "archive that was decoded" in refused("report a.h5 --audio", corpus)
    assert run("plot a.h5 --utt synth1-v00-000").stdout_bytes.startswith(b"\x89PNG")
