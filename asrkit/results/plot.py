"""Draw an utterance, accuracy curves, or how training went.

The suffix of -o chooses PNG, SVG or PDF. What is drawn depends on IN:

  utterances  one's spectra, mask, features, words, phones and mouth; several
              archives of the same utterances go on one time axis
  hypotheses  of noisy speech, without --utt: accuracy and the video's weight
              against the SNR
  a model     its likelihood during training
  a policy    its weights, and the automaton's probabilities as it learned
  a prior     its means and correlations

Examples:
  asrkit reconstruct mask.h5 --prior prior.h5 | asrkit plot -o spectra.png
  asrkit plot baseline.hyp.h5 best.hyp.h5 -o accuracy.png
"""

from itertools import takewhile
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from asrkit.archive.container import Container, member, reading
from asrkit.archive.reader import Archive
from asrkit.archive.trained import Trained, read_trained
from asrkit.errors import AsrkitError
from asrkit.frontend.spectrum import log_mel
from asrkit.messages import inform
from asrkit.pictures import curves
from asrkit.pictures.figures import rendered, styled
from asrkit.pictures.timeline import Mouth, timeline
from asrkit.pipeline.operation import Reduction, as_function
from asrkit.pipeline.run import Input, Run
from asrkit.pipeline.settings import setting
from asrkit.results.hypotheses import archived_hypotheses
from asrkit.results.scoring import Scorer, names_setting, summarise
from asrkit.stages.common.spectra import spectrum_for
from asrkit.utterance import Utterance

_FORMATS = ("png", "svg", "pdf")
_VIDEO_SECONDS = 4.0
_TITLE_LENGTH = 100


class Plot(Reduction[Figure], command="plot"):
    """Draw an utterance, systems' accuracy against the SNR, or something trained."""

    inputs = None

    utt: str | None = setting(None, "The utterance to draw.", metavar="ID", shown="the first")
    name: tuple[str, ...] = names_setting()

    def result(self, run: Run, *inputs: Input | Trained[Any]) -> Figure:
        wanted = "utterances" if self.utt or len(inputs) > 1 else None
        files = [x if isinstance(x, Trained) else run.container(x, kind=wanted) for x in inputs]
        with styled():
            if files[0].kind != "utterances":
                figure = _trained(files[0])
            else:
                archives = [Archive(file) for file in files if isinstance(file, Container)]
                decoded = all("words" in archive.schema.streams for archive in archives)
                if (
                    decoded
                    and not self.utt
                    and any(u.noise and u.has_text for u in archives[0].utterances())
                ):
                    figure = _accuracy(run, archives, self.name)
                else:
                    figure = _utterance(archives, self.utt)
            if any(file.provenance.synthetic for file in files):
                figure.supxlabel("synthetic speech", x=0.99, ha="right", size=8, color="grey")
        return figure

    def write(self, run: Run, *inputs: Input) -> None:
        kind = run.output.suffix[1:].lower() if run.output else "png"
        if kind not in _FORMATS:
            raise AsrkitError(
                f"{run.output} names no kind of picture. End it in .png, .svg or .pdf."
            )
        figure = self.result(run, *inputs)
        with styled(), run.output_file() as file:
            file.write(rendered(figure, kind))
        inform(f"wrote {run.output or 'a picture'}")


plot = as_function("plot", Plot)


def _trained(file: Container | Trained[Any]) -> Figure:
    if isinstance(file, Container) and file.kind == "system":
        with reading(file.name):
            file = member(file.root["parts/model"], file.name)
    content = (read_trained(file) if isinstance(file, Container) else file).content
    if file.kind == "prior":
        return curves.prior_picture(content.covariance)
    if file.kind == "hmm" and content.likelihoods is not None:
        return curves.likelihood_curve(content.likelihoods)
    if file.kind == "fusion" and "weights" in content.policy.arrays:
        return curves.policy_curves(content.policy.arrays)
    raise AsrkitError(f"{file.name} holds nothing to draw. Plot an archive that was made with it.")


def _accuracy(run: Run, archives: list[Archive], names: tuple[str, ...]) -> Figure:
    scorer = Scorer(detailed=True)
    systems = summarise([scorer(archived_hypotheses(run, x)) for x in archives], names, 0)
    weights = {x.summary["system"]: x.details.weights for x in systems if x.details.weights}
    return curves.accuracy_curves([system.summary for system in systems], weights)


def _utterance(archives: list[Archive], key: str | None) -> Figure:
    """The first archive chooses the utterance, and the others add what it lacks."""
    utterance = _find(archives[0], key)
    others = [_find(archive, utterance.id) for archive in archives[1:]]
    streams, mouth = dict(utterance.streams), _mouth(archives[0], utterance)
    for archive, other in zip(archives[1:], others, strict=True):
        streams, mouth = other.streams | streams, mouth or _mouth(archive, other)
    oracle = any(x.front_end.uses_oracle for a in archives for x in a.schema.streams.values())
    condition = f"{utterance.condition}, oracle" if oracle else utterance.condition
    title = f"{utterance.source} ({condition})  {utterance.text}"
    if not (streams.keys() - {"level", "nbest", "video"} or mouth):
        cause = f"was skipped by {utterance.skipped}" if utterance.skipped else "is empty."
        raise AsrkitError(f"utterance {utterance.id} {cause} Name another with --utt.")
    title = title if len(title) <= _TITLE_LENGTH else f"{title[:_TITLE_LENGTH]}…"
    return timeline(title, streams, utterance.seconds, mouth)


def _find(archive: Archive, key: str | None) -> Utterance:
    """By id, or else the first copy of that source. Audio becomes log-mel."""

    usable = (row for row, utterance in enumerate(archive.utterances()) if not utterance.skipped)
    utterance = archive[key or next(usable, 0)]
    if "audio" in utterance.streams and "logmel" not in utterance.streams:
        spectrum = spectrum_for(archive.schema.streams["audio"])
        utterance.streams["logmel"] = log_mel(utterance.streams["audio"], spectrum)
    return utterance


def _mouth(archive: Archive, utterance: Utterance) -> Mouth | None:
    """For an archive of recordings or of lip features: the first seconds, tracked anew."""
    streams = archive.schema.streams
    watched = "confidence" in streams or streams.keys() <= {"audio", "video"}
    if not (watched and (utterance.video or "video" in utterance.streams)):
        return None
    from asrkit.stages.common.watching import pictures_of  # imports scikit-image and PyAV
    from asrkit.visual.lips import find_mouths
    from asrkit.visual.talker import loudness

    shown = pictures_of(utterance, streams["video"].rate if "video" in streams else None)
    if not (first := list(takewhile(lambda picture: picture[0] < _VIDEO_SECONDS, shown))):
        return None
    times, frames = map(
        np.array, zip(*(x for x in first if x[1].shape == first[0][1].shape), strict=True)
    )
    audio = utterance.streams.get("audio")
    level = None if audio is None else loudness(audio, streams["audio"].rate)
    (track,) = find_mouths(frames, times, "auto", [level])
    return Mouth(frames, times, track.crops, track.corners) if track else None
