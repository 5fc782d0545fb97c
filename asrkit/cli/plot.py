"""`asrkit plot`."""

from contextlib import ExitStack
from itertools import takewhile
from pathlib import Path

import click
import numpy as np
from matplotlib.figure import Figure

from asrkit.archive.container import Container, member, open_container, reading
from asrkit.archive.files import atomic_output
from asrkit.archive.policies import read_policy
from asrkit.archive.priors import read_prior
from asrkit.archive.reader import Archive
from asrkit.cli import options
from asrkit.cli.hypotheses import archived_hypotheses
from asrkit.cli.messages import chat
from asrkit.cli.runner import Run
from asrkit.cli.scoring import Scorer, summarise
from asrkit.cli.spectra import Spectra
from asrkit.errors import AsrkitError
from asrkit.pictures import curves
from asrkit.pictures.figures import rendered, styled
from asrkit.pictures.timeline import Mouth, timeline
from asrkit.text import as_id
from asrkit.utterance import Utterance

_FORMATS = ("png", "svg", "pdf")
_VIDEO_SECONDS = 4.0
_TITLE_LENGTH = 100


@click.command()
@options.archive_inputs
@click.option("--utt", metavar="ID", help="The utterance to draw.  [default: the first]")
@options.system_names
@options.stage(skip_bad=False, keep=False)
def command(
    run: Run, sources: tuple[Path | None, ...], utt: str | None, names: tuple[str, ...]
) -> None:
    """Draw what a file holds, as PNG, SVG or PDF according to the suffix of -o.

    \b
    utterances  one's spectra, mask, features, words, phones and mouth; several
                archives of the same utterances go on one time axis
    hypotheses  of noisy speech, without --utt: accuracy and the video's weight
                against the SNR
    a model     its likelihood during training
    a policy    its weights, and the automaton's probabilities as it learned
    a prior     its means and correlations

    \b
    Examples:
      asrkit reconstruct mask.h5 --prior prior.h5 | asrkit plot -o spectra.png
      asrkit plot baseline.hyp.h5 best.hyp.h5 -o accuracy.png
    """
    kind = run.output.suffix[1:].lower() if run.output else "png"
    if kind not in _FORMATS:
        raise AsrkitError(f"{run.output} names no kind of picture. End it in .png, .svg or .pdf.")
    with ExitStack() as stack, styled():
        wanted = "utterances" if utt or len(sources) > 1 else None
        files = [stack.enter_context(open_container(source, wanted)) for source in sources]
        if files[0].kind != "utterances":
            figure = _trained(files[0])
        else:
            archives = list(map(Archive, files))
            decoded = all("words" in archive.schema.streams for archive in archives)
            if (
                decoded
                and not utt
                and any(u.noise and u.has_text for u in archives[0].utterances())
            ):
                figure = _accuracy(run, archives, names)
            else:
                figure = _utterance(archives, utt)
        if any(file.provenance.synthetic for file in files):
            figure.supxlabel("synthetic speech", x=0.99, ha="right", size=8, color="grey")
        picture = rendered(figure, kind)
    with atomic_output(run.output) as file:
        file.write(picture)
    chat(f"wrote {run.output or 'a picture'}")


def _trained(file: Container) -> Figure:
    if file.kind == "system":
        with reading(file.name):
            file = member(file.root["parts/model"], file.name)
    if file.kind == "prior":
        return curves.prior_picture(read_prior(file).content.covariance)
    if file.kind == "hmm" and "likelihoods" in file.root:
        return curves.likelihood_curve(file.root["likelihoods"][()])
    if file.kind == "fusion" and "weights" in (arrays := read_policy(file).content.policy.arrays):
        return curves.policy_curves(arrays)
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
    title = f"{utterance.source} ({utterance.condition}{', oracle' * oracle})  {utterance.text}"
    if not (streams.keys() - {"level", "nbest", "video"} or mouth):
        cause = f"was skipped by {utterance.skipped}" if utterance.skipped else "is empty."
        raise AsrkitError(f"utterance {utterance.id} {cause} Name another with --utt.")
    title = title if len(title) <= _TITLE_LENGTH else f"{title[:_TITLE_LENGTH]}…"
    return timeline(title, streams, utterance.seconds, mouth)


def _find(archive: Archive, key: str | None) -> Utterance:
    """By id, or else the first copy of that source. Audio becomes log-mel."""

    def row_of(field: str) -> int | None:
        rows = enumerate(archive.utterances())
        found = (i for i, u in rows if (getattr(u, field) == as_id(key) if key else not u.skipped))
        return next(found, None)

    if (row := row_of("id")) is None and (row := row_of("source")) is None:
        raise AsrkitError(f"{archive.name} has no utterance {key}. `asrkit export` lists its ids.")
    (utterance,) = archive.read(range(row, row + 1), archive.schema.streams)
    if "audio" in utterance.streams and "logmel" not in utterance.streams:
        Spectra(archive).of(utterance)
    return utterance


def _mouth(archive: Archive, utterance: Utterance) -> Mouth | None:
    """For an archive of recordings or of lip features: the first seconds, tracked anew."""
    streams = archive.schema.streams
    watched = "confidence" in streams or streams.keys() <= {"audio", "video"}
    if not (watched and (utterance.video or "video" in utterance.streams)):
        return None
    from asrkit.stages.watching import pictures_of  # imports scikit-image and PyAV
    from asrkit.visual.lips import find_mouth

    shown = pictures_of(utterance, streams["video"].rate if "video" in streams else None)
    if not (first := list(takewhile(lambda picture: picture[0] < _VIDEO_SECONDS, shown))):
        return None
    times, frames = map(
        np.array, zip(*(x for x in first if x[1].shape == first[0][1].shape), strict=True)
    )
    track = find_mouth(frames, times, "auto")
    return Mouth(frames, times, track.crops, track.boxes) if track else None
