"""From an utterance's audio features and lip features to its words."""

import math
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

import numpy as np

from asrkit.acoustic.projection import REPEATS
from asrkit.acoustic.scores import ModelScores
from asrkit.archive.schema import Stream
from asrkit.arrays import Array
from asrkit.errors import AsrkitError
from asrkit.frontend.steadiness import STEADY
from asrkit.fusion.combination import Candidates, Reading
from asrkit.fusion.policy import SNR_ESTIMATORS, Cues, Policy
from asrkit.language.word_graph import WordGraph
from asrkit.search.paths import StatePath
from asrkit.search.recognition import Aligner, Decoder
from asrkit.search.trellis import Sentence
from asrkit.stages.common.judging import NOTHING, Judge, Verdict, record
from asrkit.stages.common.tables import sentence_table, word_table
from asrkit.utterance import Utterance

_LEAST_SNR = 10  # dB, as estimated, at which the audio alone may reject


class Seen(NamedTuple):
    """A video's lip features, and what the lips' model makes of them."""

    features: Array
    reading: Reading


class Fuser:
    """Pairs are of the audio and the video. The decoders search `network` with no beam."""

    def __init__(
        self, decoders: list[Decoder], streams: list[Stream], network: WordGraph, nbest: int
    ) -> None:
        self.task = decoders[0].task
        self._decoders, self._streams = decoders, streams
        self._words, self._nbest = network.words, nbest

    def hear(self, utterance: Utterance) -> Reading | None:
        """What the audio makes of an utterance; None if it is of no use."""
        if (features := utterance.streams.get("features")) is None:
            return None
        frames = len(features) * (REPEATS if self._decoders[0].model.projection else 1)
        return Reading.of(self._decoders[0].trellis(features), self._nbest, np.ones(frames))

    def watch(self, features: Array | None, trust: Array) -> Seen | None:
        """The same for lip features and their tracking confidence."""
        if features is None or not len(features):
            return None
        reading = Reading.of(self._decoders[1].trellis(features, trust), self._nbest, trust)
        return Seen(features, reading) if reading else None

    def cues(self, utterance: Utterance, heard: Reading, seen: Seen, method: str) -> Cues:
        """The blind measures that a policy goes by."""
        snr = SNR_ESTIMATORS[method](utterance.streams["level"], self._streams[0].rate)
        video_ratio = seen.reading.worst_ratio
        return Cues(snr, heard.worst_ratio, heard.word_ratio, heard.margin, video_ratio)

    def __call__(
        self,
        utterance: Utterance,
        seen: Seen | None,
        policy: Policy | None,
        weight: float,
        judges: Sequence[Judge] = (),
    ) -> None:
        """Add the words, the list and the weight used, unless neither stream is of use.

        With each stream's `judges`, what is no command gets no words.
        """
        heard = self.hear(utterance)
        if not (heard or seen):
            return
        used = 0.0 if heard else 1.0
        if heard and seen:
            cues = self.cues(utterance, heard, seen, policy.method if policy else "grid")
            used = policy.weight(cues) if policy else weight
            utterance.measures |= {f"fusion_{name}": x for name, x in cues._asdict().items()}
        candidates = Candidates.of(heard, seen.reading if seen else None)
        scores = candidates.combined(used)
        ranked = {candidates.sentences[i]: scores[i] for i in np.argsort(-scores, kind="stable")}
        words = next(iter(ranked))
        timed_by = 0 if heard and heard.trellis.score(words) > -math.inf else 1
        frames = seen.features if seen and timed_by else utterance.streams["features"]
        path = self._aligners[timed_by].align(frames, list(words))
        confidences = candidates.confidences(used, words)
        table = word_table(path, self._streams[timed_by], confidences)
        verdict = Verdict(confidences, float(np.prod(confidences)), 0.0)
        # Speech may lie far under steady noise, so it is the lips that must show it.
        if utterance.measures.get(STEADY) and not (seen and self._talks(seen, words)):
            table, verdict, ranked = table[:0], NOTHING, {}
        rejects = any(judge.threshold is not None for judge in judges)
        if rejects:
            margin = self._margin(utterance, seen, words, judges) if len(table) else NOTHING.score
            verdict = verdict._replace(score=margin)
        record(utterance, table, verdict, 0.0 if rejects else None)
        utterance.streams["nbest"] = sentence_table(ranked)
        utterance.measures["video_weight"] = used

    def _talks(self, seen: Seen, words: Sentence) -> bool:
        """Whether the lips look more like the words than like a pause."""
        model, path = self._decoders[1].model, self._path(1, seen.features, words)
        if path is None or model.silence is None:
            return True
        scores = ModelScores.of(model, seen.features)(np.arange(len(model.mixtures)), slice(None))
        pause = scores[:, model.state_mixture[model.states_of([model.silence])]].max(axis=1)
        own = scores[np.arange(len(scores)), model.state_mixture[path.states]]
        return bool(own.sum() > pause.sum())

    def _margin(
        self, utterance: Utterance, seen: Seen | None, words: Sentence, judges: Sequence[Judge]
    ) -> float:
        """By how much the words pass the threshold of the stream that is surest of them."""
        features = utterance.streams.get("features"), seen.features if seen else None
        margins = [
            judge(path, frames, None, utterance).score - judge.threshold
            for stream, (judge, frames) in enumerate(zip(judges, features, strict=True))
            if frames is not None and judge.threshold is not None
            if (path := self._path(stream, frames, words))
        ]
        # In loud noise the audio doubts everything, and lips with no threshold can't outvote it.
        is_drowned = utterance.measures.get("fusion_snr", math.inf) < _LEAST_SNR
        if not margins or (is_drowned and judges[1].threshold is None):
            margins.append(0.0)
        return max(margins)

    def _path(self, stream: int, frames: Array, words: Sentence) -> StatePath | None:
        with suppress(AsrkitError):  # too few frames for the words
            return self._aligners[stream].align(frames, list(words))
        return None

    @cached_property
    def _aligners(self) -> list[Aligner]:
        return [Aligner(decoder.model, self._words) for decoder in self._decoders]
