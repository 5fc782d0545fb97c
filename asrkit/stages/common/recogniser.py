"""From an utterance's features to its words."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from asrkit.acoustic.model import MAX_FEATURE
from asrkit.acoustic.scores import ModelScores
from asrkit.archive.schema import WORDS, Stream
from asrkit.arrays import Array
from asrkit.frontend.steadiness import STEADY
from asrkit.search.recognition import Decoder
from asrkit.stages.common.judging import NOTHING, Judge, record
from asrkit.stages.common.tables import sentence_table, word_table
from asrkit.utterance import Utterance

ADAPTATION_SECONDS = 120.0  # more speech than this tells no more of a speaker


@dataclass(frozen=True)
class Recogniser:
    """A decoder with `decode`'s other settings. None stands for the model's own."""

    decoder: Decoder
    features: Stream
    nbest: int = 1
    adapt: int | None = None
    reject: bool = True
    strictness: float = 0.0

    @property
    def passes(self) -> int:
        """Rounds of adaptation."""
        return self.decoder.model.decoding.adaptation_passes if self.adapt is None else self.adapt

    @property
    def judge(self) -> Judge:
        """What rejects, and gives confidences."""
        return Judge(self.decoder.model, self.decoder.task, self.reject, self.strictness)

    @property
    def threshold(self) -> float | None:
        """The least `command_score` that is accepted; None if nothing is rejected."""
        return self.judge.threshold

    def adaptation(self, utterances: Iterable[Array]) -> Array | None:
        """The map for one speaker in one condition, from the first of their features."""
        sample, room = [], int(ADAPTATION_SECONDS * self.features.rate)
        for frames in utterances if self.passes else ():
            # Bad features are reported with their own utterance, and must not spoil the map.
            if room > 0 and len(frames) and np.abs(frames).max() < MAX_FEATURE:
                sample.append(frames[:room])
                room -= len(frames)
        return self.decoder.adapt(sample, self.passes) if sample else None

    def __call__(self, utterance: Utterance, adaptation: Array | None) -> None:
        """Add the words, the N-best list and the measures, unless it is too short for any."""
        frames = utterance.streams["features"]
        if (
            utterance.measures.get(STEADY)
            and self.features.front_end.analysis.get("kind") != "lips"
        ):
            record(utterance, np.zeros(0, WORDS), NOTHING, self.threshold)
            utterance.streams["nbest"] = sentence_table({})
            return
        scores = ModelScores.of(self.decoder.model, frames, adaptation)
        if self.decoder.model.verifier:  # it looks at every state again
            scores = scores.tabulated()
        if not (path := self.decoder.search(scores)):
            utterance.remark("it is too short for any sentence, and counts as errors")
            return
        verdict = self.judge(path, frames, adaptation, utterance, scores)
        words = word_table(path, self.features, verdict.words)
        best = {tuple(words["label"]): path.score}
        if self.nbest > 1:  # the path's own sentence stays first, should another tie with it
            best |= self.decoder.trellis(frames, None, adaptation).best(self.nbest)
        record(utterance, words, verdict, self.threshold)
        utterance.streams["nbest"] = sentence_table(best)[: self.nbest]
