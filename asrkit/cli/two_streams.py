"""What `fuse` and `train-fusion` share: audio features joined to lip features, with both models."""

import functools
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
import numpy as np

from asrkit.archive.models import load_model
from asrkit.archive.reader import Archive, open_archive
from asrkit.arrays import Array
from asrkit.cli import options
from asrkit.cli.messages import announce_compilation, note
from asrkit.cli.searching import features_for, make_decoder
from asrkit.errors import AsrkitError
from asrkit.fusion.combination import Reading
from asrkit.fusion.policy import SNR_ESTIMATORS, Cues
from asrkit.hmm.grammar import read_grammar
from asrkit.hmm.network import word_loop
from asrkit.utterance import Batch, Utterance

_OPTIONS = [
    options.archive_input,
    click.option("--video", required=True, type=options.PATH, help="From `featurize --kind lips`."),
    click.option(
        "--model", "--audio-model", "model", required=True, type=options.PATH, help="The audio's."
    ),
    click.option("--video-model", required=True, type=options.PATH, help="The lips' model."),
    options.grammar,
    click.option(
        "--nbest", default=10, type=click.IntRange(1, 1000), help="Sentences from each stream."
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


class TwoStreams:
    """Reads each utterance with both models. Noisy copies share one reading of their video."""

    def __init__(self, chosen: StreamOptions, audio: Archive, video: Archive, jobs: int) -> None:
        self.audio, self._video, self._nbest = audio, video, chosen.nbest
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
        self.fingerprint = " ".join(model.fingerprint for model in self.models)
        self.inputs = {"video": video.provenance}
        self.inputs |= {"model": trained[0].provenance, "video model": trained[1].provenance}
        grammar = chosen.grammar
        self.network = read_grammar(grammar) if grammar else word_loop(self.models[0].vocabulary)
        self._decoders = [
            make_decoder(model, path, self.network, beam=math.inf)
            for model, path in zip(self.models, paths, strict=True)
        ]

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
        self._watch = functools.lru_cache(2 * jobs)(self._watch_anew)
        self._reported: set[str] = set()

    def read(self, utterance: Utterance) -> tuple[Reading | None, Reading | None]:
        """What the audio and the video each make of an utterance; None where one is of no use."""
        heard = None
        if (features := utterance.streams.get("features")) is not None:
            trellis = self._decoders[0].trellis(features)
            heard = Reading.of(trellis, self._nbest, np.ones(len(features)))
        seen = None if (row := self._row(utterance)) is None else self._watch(row)
        return heard, seen

    def cues(self, utterance: Utterance, heard: Reading, seen: Reading, method: str) -> Cues:
        """The blind measures that a policy goes by."""
        snr = SNR_ESTIMATORS[method](utterance.streams["level"], self.features.rate)
        return Cues(snr, heard.worst_ratio, heard.word_ratio, heard.margin, seen.worst_ratio)

    def lip_features(self, utterance: Utterance) -> Array:
        """The lip features of an utterance whose video has been read."""
        row = self._row(utterance) or 0
        return self._video.joined("features", range(row, row + 1))[0]

    def report(self, batch: Batch, remark: Callable[[Utterance], str]) -> None:
        """Say once for each recording what `remark` has to say about it."""
        for utterance in batch:
            passed = utterance.skipped or utterance.source in self._reported
            if not passed and (text := remark(utterance)):
                self._reported.add(utterance.source)
                note(f"utterance {utterance.source}: {text}")

    def _row(self, utterance: Utterance) -> int | None:
        return self._rows.get(utterance.id, self._rows.get(utterance.source))

    def _watch_anew(self, row: int) -> Reading | None:
        features, trust = (
            self._video.joined(name, range(row, row + 1))[0] for name in ("features", "confidence")
        )
        if not len(features):
            return None
        return Reading.of(self._decoders[1].trellis(features, trust), self._nbest, trust)


@contextmanager
def open_streams(chosen: StreamOptions, jobs: int) -> Iterator[TwoStreams]:
    """Open and check everything that the options name."""
    announce_compilation()
    with open_archive(chosen.video) as video, open_archive(chosen.source) as audio:
        yield TwoStreams(chosen, audio, video, jobs)
