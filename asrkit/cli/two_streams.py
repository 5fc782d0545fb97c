"""What `fuse` and `train-fusion` share: audio features joined to lip features, with both models."""

import functools
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from asrkit.archive.models import load_model
from asrkit.archive.reader import Archive, open_archive
from asrkit.cli import options
from asrkit.cli.messages import announce_compilation, note
from asrkit.cli.options import Number
from asrkit.cli.searching import features_for, make_decoder
from asrkit.errors import AsrkitError
from asrkit.language.grammar import read_grammar
from asrkit.language.word_graph import word_loop
from asrkit.parallel import Cached
from asrkit.stages.fusing import Fuser, Seen
from asrkit.utterance import Batch, Utterance

NBEST = 10
_OPTIONS = [
    options.archive_input,
    click.option("--video", required=True, type=options.PATH, help="From `featurize --kind lips`."),
    click.option(
        "--model", "--audio-model", "model", required=True, type=options.PATH, help="The audio's."
    ),
    click.option("--video-model", required=True, type=options.PATH, help="The lips' model."),
    options.grammar,
    click.option(
        "--nbest", default=NBEST, type=click.IntRange(1, 1000), help="Sentences from each stream."
    ),
    options.allow_mismatch,
]


@dataclass(frozen=True)
class StreamOptions:
    """The command line's choice of streams and models."""

    source: Path | None
    video: Path
    model: Path
    video_model: Path
    grammar: Path | None
    nbest: int
    allow_mismatch: bool


def stream_options(function: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options, and hand them to the command as `chosen`."""

    @functools.wraps(function)
    def with_streams(**params: Any) -> None:
        chosen = StreamOptions(*map(params.pop, StreamOptions.__annotations__))
        function(chosen=chosen, **params)

    for option in reversed(_OPTIONS):
        option(with_streams)
    return with_streams


def weight_options(function: Callable[..., Any]) -> Callable[..., Any]:
    """Add --weight and --policy, of which only one may be given."""

    @functools.wraps(function)
    def checked(*arguments: Any, **params: Any) -> None:
        if params["policy_path"] and options.was_given("weight"):
            raise AsrkitError("a policy chooses the weight. Give --weight or --policy, not both.")
        function(*arguments, **params)

    policy_help = "From `train-fusion`, in place of --weight."
    click.option("--policy", "policy_path", type=options.PATH, help=policy_help)(checked)
    weight = click.option("--weight", default=0.5, type=Number(0, 1), help="The video's, if fixed.")
    return weight(checked)


class TwoStreams:
    """Reads each utterance with both models. Noisy copies share one reading of their video."""

    def __init__(self, chosen: StreamOptions, audio: Archive, video: Archive, jobs: int) -> None:
        self.audio, self._video = audio, video
        paths = chosen.model, chosen.video_model
        trained = [load_model(path) for path in paths]
        self.features, self.lips = (
            features_for(archive, model, path, allow_mismatch=chosen.allow_mismatch)
            for archive, model, path in zip((audio, video), trained, paths, strict=True)
        )
        if [x.front_end.analysis["kind"] == "lips" for x in (self.features, self.lips)] != [0, 1]:
            raise AsrkitError(
                f"{audio.name} must hold audio features, and {video.name} lip features. "
                "Give the lips with --video and --video-model."
            )
        self.reads = ["features", audio.require("level")]
        self.models = [model.content for model in trained]
        self.inputs = {"video": video.provenance}
        self.inputs |= {"model": trained[0].provenance, "video model": trained[1].provenance}
        grammar = chosen.grammar
        network = read_grammar(grammar) if grammar else word_loop(self.models[0].vocabulary)
        decoders = [
            make_decoder(model, path, network, beam=math.inf)
            for model, path in zip(self.models, paths, strict=True)
        ]
        self.fuser = Fuser(decoders, [self.features, self.lips], network, chosen.nbest)

        self._rows: dict[str, int] = {}
        first_use: dict[object, int] = {}
        for row, u in enumerate(video.utterances()):
            self._rows[u.id] = first_use.setdefault((u.video_key, bool(u.skipped)), row)
            self._rows.setdefault(u.source, self._rows[u.id])
        if all(self._row(utterance) is None for utterance in audio.utterances()):
            raise AsrkitError(
                f"{video.name} has none of the utterances of {audio.name}. "
                "Compute both from the same import."
            )
        # An utterance's noisy copies lie together.
        self._watch = Cached(self._watch_anew, 2 * jobs)
        self._reported: set[str] = set()

    def seen(self, utterance: Utterance) -> Seen | None:
        """What the video makes of an utterance; None if it is of no use."""
        return None if (row := self._row(utterance)) is None else self._watch(row)

    def report(self, batch: Batch, remark: Callable[[Utterance], str]) -> None:
        """Say once for each recording what `remark` has to say about it."""
        for utterance in batch:
            passed = utterance.skipped or utterance.source in self._reported
            if not passed and (text := remark(utterance)):
                self._reported.add(utterance.source)
                note(f"utterance {utterance.source}: {text}")

    def _row(self, utterance: Utterance) -> int | None:
        return self._rows.get(utterance.id, self._rows.get(utterance.source))

    def _watch_anew(self, row: int) -> Seen | None:
        features, trust = (
            self._video.joined(name, range(row, row + 1))[0] for name in ("features", "confidence")
        )
        return self.fuser.watch(features, trust)


@contextmanager
def open_streams(chosen: StreamOptions, jobs: int) -> Iterator[TwoStreams]:
    """Open and check everything that the options name."""
    announce_compilation()
    with open_archive(chosen.video) as video, open_archive(chosen.source) as audio:
        yield TwoStreams(chosen, audio, video, jobs)
