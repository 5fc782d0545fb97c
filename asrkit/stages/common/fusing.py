"""From an utterance's audio features and lip features to its words."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from asrkit.acoustic.projection import REPEATS
from asrkit.archive.schema import Stream
from asrkit.arrays import Array
from asrkit.fusion.combination import Candidates, Reading
from asrkit.fusion.policy import SNR_ESTIMATORS, Cues, Policy
from asrkit.language.word_graph import WordGraph
from asrkit.search.recognition import Aligner, Decoder
from asrkit.stages.common.tables import sentence_table, word_table
from asrkit.utterance import Utterance


class Seen(NamedTuple):
    """A video's lip features, and what the lips' model makes of them."""

    features: Array
    reading: Reading


class Fuser:
    """Pairs are of the audio and the video. The decoders search `network` with no beam."""

    def __init__(
        self, decoders: list[Decoder], streams: list[Stream], network: WordGraph, nbest: int
    ) -> None:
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
        self, utterance: Utterance, seen: Seen | None, policy: Policy | None, weight: float
    ) -> None:
        """Add the words, the list and the weight used, unless neither stream is of use."""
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
        utterance.streams["words"] = word_table(path, self._streams[timed_by], confidences)
        utterance.streams["nbest"] = sentence_table(ranked)
        utterance.measures["video_weight"] = used

    @cached_property
    def _aligners(self) -> list[Aligner]:
        return [Aligner(decoder.model, self._words) for decoder in self._decoders]
