"""Draw an utterance, accuracy curves, or how training went.

The suffix of -o chooses PNG, SVG or PDF. What is drawn depends on IN:

  utterances  one's spectra, mask, features, words, phones and tracked face,
              and why `fuse` distrusted a stream; several archives of the same
              utterances go on one time axis
  hypotheses  in noise or rooms, without --utt: accuracy with 95 % intervals,
              and the video's weight, by condition; with --rejection, misses
              against false accepts
  a model     its likelihood during training
  a policy    its weights, and the automaton's probabilities as it learned
  a prior     its means and correlations

Examples:
  asrkit reconstruct mask.h5 --prior prior.h5 | asrkit plot -o spectra.png
  asrkit plot baseline.hyp.h5 best.hyp.h5 -o accuracy.png
  asrkit plot baseline.hyp.h5 best.hyp.h5 --measure wer --size 3.4x2.6 -o wer.pdf
"""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from asrkit.archive.container import Container, check_kind, member, reading
from asrkit.archive.reader import Archive
from asrkit.archive.schema import Stream
from asrkit.archive.trained import read_trained
from asrkit.errors import AsrkitError
from asrkit.frontend.spectrum import Spectrum, log_mel
from asrkit.language.grammar import read_grammar
from asrkit.messages import inform
from asrkit.pictures import curves
from asrkit.pictures.conditions import condition_curves
from asrkit.pictures.figures import DOTS_PER_INCH, rendered, styled
from asrkit.pictures.timeline import Mouth, timeline
from asrkit.pipeline.operation import Reduction, as_function
from asrkit.pipeline.run import Input, Run
from asrkit.pipeline.settings import encoding_setting, setting
from asrkit.results.hypotheses import archived_hypotheses, command_scores
from asrkit.results.info import container_of
from asrkit.results.score import Scores
from asrkit.results.scoring import Scorer, names_setting, summarise
from asrkit.stages.common.judging import command_test
from asrkit.stages.common.searching import word_graph_part
from asrkit.stages.common.spectra import SPECTRA, spectrum_for
from asrkit.utterance import Utterance

_FORMATS = ("png", "svg", "pdf")
_VIDEO_SECONDS = 4.0
_TITLE_LENGTH = 100
_CM_PER_INCH = 2.54
_MAX_INCHES, _MAX_PIXELS = 50, 10**8


def _inches(size: str | Sequence[float]) -> tuple[float, float]:
    text = size if isinstance(size, str) else "x".join(map(str, size))
    found = re.fullmatch(r"(\d*\.?\d+)[x×,](\d*\.?\d+)(cm|in)?", text.lower().replace(" ", ""))
    if found:
        scale = _CM_PER_INCH if found[3] == "cm" else 1
        width, height = float(found[1]) / scale, float(found[2]) / scale
        if 1 <= min(width, height) <= max(width, height) <= _MAX_INCHES:
            return width, height
    raise ValueError(f"{text} is not a size of 1 to {_MAX_INCHES} inches. Write 3.4x2.6 or 8x6cm.")


class Plot(Reduction[Figure], command="plot"):
    """Draw an utterance, systems' results by condition, or something trained, as a figure."""

    inputs = None

    utt: str | None = setting(None, "The utterance to draw.", metavar="ID", shown="the first")
    name: tuple[str, ...] = names_setting()
    measure: str | None = setting(
        None, "What the curves show.", choices=("accuracy", "wer"), shown="accuracy"
    )
    size: str | Sequence[float] | None = setting(
        None,
        "In inches, or such as 8x6cm. The text keeps its size in points.",
        parse=_inches,
        metavar="WIDTHxHEIGHT",
        shown="what the panels need",
    )
    dpi: int = setting(DOTS_PER_INCH, "Dots per inch, of a PNG and of spectra.", between=(30, 1200))
    rejection: bool = setting(False, "Plot false rejects against false accepts.")
    grammar: Path | str | None = setting(
        None,
        "With --rejection, the grammar that says which transcripts are commands.",
        shown="every transcript that is not empty",
    )
    encoding: str = encoding_setting()

    def check(self) -> None:
        if self.grammar and not self.rejection:
            raise AsrkitError("--grammar has no effect without --rejection. Add that.")
        super().check()

    def result(self, run: Run, *inputs: Input | Scores) -> Figure:
        with styled():
            if isinstance(scores := inputs[0], Scores) and len(inputs) == 1:
                figure = condition_curves(scores.summaries, self.measure or scores.measure)
            else:
                figure = self._drawn(run, [container_of(run, given) for given in inputs])
        if self.size is not None:
            figure.set_size_inches(_inches(self.size))
        if figure.get_size_inches().prod() * self.dpi**2 > _MAX_PIXELS:
            raise AsrkitError("the picture would be over 100 megapixels. Lower --size or --dpi.")
        figure.set_dpi(self.dpi)
        return figure

    def _drawn(self, run: Run, files: list[Container]) -> Figure:
        for file in files if self.utt or self.rejection or len(files) > 1 else ():
            check_kind(file.name, file.kind, "utterances")
        if files[0].kind != "utterances":
            figure = _trained(files[0])
        else:
            archives = list(map(Archive, files))
            decoded = all("words" in archive.schema.streams for archive in archives)
            in_conditions = any(u.noise and u.has_text for u in archives[0].utterances())
            if self.rejection:
                figure = self._rejection(archives)
            elif not self.utt and (self.measure or (decoded and in_conditions)):
                figure = _curves(run, archives, self.name, self.measure or "accuracy")
            else:
                figure = _utterance(archives, self.utt)
        if any(file.provenance.synthetic for file in files):
            figure.supxlabel("synthetic speech", x=0.99, ha="right", size=8, color="grey")
        return figure

    def _rejection(self, archives: list[Archive]) -> Figure:
        graph = read_grammar(Path(self.grammar), self.encoding) if self.grammar else None
        is_command = command_test(word_graph_part(graph, "") if graph else None)
        names = [*self.name, *(archive.name for archive in archives[len(self.name) :])]
        return curves.rejection_curves(
            {x: command_scores(y, is_command) for x, y in zip(names, archives, strict=False)}
        )

    def write(self, run: Run, *inputs: Input) -> None:
        kind = run.output.suffix[1:].lower() if run.output else "png"
        if kind not in _FORMATS:
            raise AsrkitError(
                f"{run.output} does not name a picture format. End it in .png, .svg or .pdf."
            )
        figure = self.result(run, *inputs)
        with run.output_file() as file:
            file.write(rendered(figure, kind))
        inform(f"wrote {run.output or 'a picture'}")


plot = as_function("plot", Plot)


def _trained(file: Container) -> Figure:
    if file.kind == "system":
        with reading(file.name):
            file = member(file.root["parts/model"], file.name)
    content = (trained := read_trained(file)).content
    if file.kind == "prior":
        return curves.prior_picture(content.covariance, Spectrum(**trained.front_end.analysis))
    if file.kind == "hmm" and content.likelihoods is not None:
        return curves.likelihood_curve(content.likelihoods)
    if file.kind == "fusion" and "weights" in content.policy.arrays:
        return curves.policy_curves(content.policy.arrays)
    raise AsrkitError(f"{file.name} holds nothing to draw. Plot an archive that was made with it.")


def _curves(run: Run, archives: list[Archive], names: tuple[str, ...], measure: str) -> Figure:
    scorer = Scorer(detailed=True)
    systems = summarise([scorer(archived_hypotheses(run, x)) for x in archives], names, 0)
    weights = {x.summary["system"]: x.details.weights for x in systems if x.details.weights}
    return condition_curves([system.summary for system in systems], measure, weights)


def _utterance(archives: list[Archive], key: str | None) -> Figure:
    """The first archive chooses the utterance, and the others add what it lacks."""
    utterance = _find(archives[0], key)
    others = [_find(archive, utterance.id) for archive in archives[1:]]
    streams, measures = dict(utterance.streams), dict(utterance.measures)
    for other in others:
        streams, measures = other.streams | streams, other.measures | measures
    # An archive with the sound goes first, since that tells who talks.
    found = zip(archives, [utterance, *others], strict=True)
    mouths = (_mouth(*x) for x in sorted(found, key=lambda x: "audio" not in x[1].streams))
    mouth = next(filter(None, mouths), None)
    oracle = any(x.front_end.uses_oracle for a in archives for x in a.schema.streams.values())
    condition = f"{utterance.condition}, oracle" if oracle else utterance.condition
    title = f"{utterance.source} ({condition})  {utterance.text}"
    if not (streams.keys() - {"level", "nbest", "video"} or mouth):
        cause = f"was skipped by {utterance.skipped}" if utterance.skipped else "is empty."
        raise AsrkitError(f"utterance {utterance.id} {cause} Name another with --utt.")
    title = title if len(title) <= _TITLE_LENGTH else f"{title[:_TITLE_LENGTH]}…"
    spectra = {name: y for x in reversed(archives) for name, y in _spectra(x).items()}
    return timeline(title, streams, utterance.seconds, spectra, mouth, measures)


def _spectra(archive: Archive) -> dict[str, Spectrum]:
    """The analysis behind each stream of mel bands that `_find` gives."""
    streams = archive.schema.streams
    from_audio = {"logmel": spectrum_for(streams["audio"])} if "audio" in streams else {}
    return from_audio | {name: spectrum_for(streams[name]) for name in SPECTRA if name in streams}


def _find(archive: Archive, key: str | None) -> Utterance:
    """By id, or else the first copy of that source. Audio becomes log-mel."""
    usable = (row for row, utterance in enumerate(archive.utterances()) if not utterance.skipped)
    utterance = archive[key or next(usable, 0)]
    if "audio" in utterance.streams and "logmel" not in utterance.streams:
        spectrum = spectrum_for(archive.schema.streams["audio"])
        utterance.streams["logmel"] = log_mel(utterance.streams["audio"], spectrum)
    return utterance


def _mouth(archive: Archive, utterance: Utterance) -> Mouth | None:
    """For an archive of recordings, lip features or fused words."""
    streams = archive.schema.streams
    if not (utterance.video or "video" in utterance.streams):
        return None
    if "confidence" in streams or streams.keys() <= {"audio", "video"}:
        return _tracked(streams, utterance)
    with suppress(AsrkitError):  # a video that cannot be read may be just why it was distrusted
        return _tracked(streams, utterance) if "distrust" in utterance.measures else None
    return None


def _tracked(streams: Mapping[str, Stream], utterance: Utterance) -> Mouth | None:
    """The first seconds of the video, tracked anew."""
    from asrkit.stages.common.watching import pictures_of  # imports scikit-image and PyAV
    from asrkit.visual.lips import find_mouths
    from asrkit.visual.talker import loudness
    from asrkit.visual.tracking import TRUSTED

    shown = pictures_of(utterance, streams["video"].rate if "video" in streams else None)
    if not (first := list(takewhile(lambda picture: picture[0] < _VIDEO_SECONDS, shown))):
        return None
    times, frames = map(
        np.array, zip(*(x for x in first if x[1].shape == first[0][1].shape), strict=True)
    )
    audio = utterance.streams.get("audio")
    level = None if audio is None else loudness(audio, streams["audio"].rate)
    (track,) = find_mouths(frames, times, "auto", [level])
    if not track:
        return None
    outlines = track.corners, track.face_corners
    return Mouth(
        frames, times, track.crops, *outlines, track.confidence, track.confidence >= TRUSTED
    )
