"""From an utterance's audio features and its video to its words."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from asrkit.archive.schema import WORDS
from asrkit.arrays import Array
from asrkit.frontend.steadiness import STEADY
from asrkit.fusion.combination import Candidates
from asrkit.fusion.confidence import is_calibrated, probabilities
from asrkit.fusion.policy import Choice, Cues, Distrust, Policy
from asrkit.fusion.reading import Reading
from asrkit.search.trellis import Sentence
from asrkit.stages.common.judging import NOTHING, Judge, Verdict, record
from asrkit.stages.common.recogniser import Recogniser
from asrkit.stages.common.tables import sentence_table, word_table
from asrkit.stages.common.two_streams import TwoStreams
from asrkit.utterance import Utterance

MEASURES = ("confidence", *Choice._fields, *(f"fusion_{name}" for name in Cues._fields))
_LEAST_SNR = 10  # dB, as estimated, at which the audio may reject what trusted lips accept
_TOLD = (Distrust.NO_VIDEO, Distrust.NO_SOUND, Distrust.STRANGE_LIPS)


@dataclass(frozen=True)
class FusedRecogniser:
    """Recognises from both streams. `weight` is the video's weight if there is no `policy`."""

    streams: TwoStreams
    policy: Policy | None
    weight: float
    reject: bool = True
    strictness: float = 0.0

    @cached_property
    def _recognisers(self) -> list[Recogniser]:
        alone = self.streams.audio, self.streams.video
        return [replace(x, reject=self.reject, strictness=self.strictness) for x in alone]

    @cached_property
    def judges(self) -> list[Judge]:
        """Those of the audio and the video."""
        return [recogniser.judge for recogniser in self._recognisers]

    @property
    def threshold(self) -> float | None:
        """The least `command_score`, a margin over the models' own; None if neither has one."""
        return 0.0 if any(judge.threshold is not None for judge in self.judges) else None

    def adaptation(self, utterances: Iterable[Array]) -> Array | None:
        """The audio's map for one speaker in one condition."""
        return self.streams.audio.adaptation(utterances)

    def __call__(self, utterance: Utterance, adaptation: Array | None = None) -> None:
        """Add the words, the N-best list and the measures, unless neither stream is of use."""
        seen = self.streams.seen(self.streams.lips.of(utterance))
        heard, cues = self.streams.heard(utterance, adaptation), None
        if heard and seen:
            method = self.policy.method if self.policy else "grid"
            cues = self.streams.cues(utterance, heard, seen, method)
            choice = self.policy.choose(cues) if self.policy else Choice(self.weight)
            utterance.measures |= {f"fusion_{name}": x for name, x in cues._asdict().items()}
        elif heard or seen:
            choice = Choice(0.0, Distrust.NO_VIDEO) if heard else Choice(1.0, Distrust.NO_SOUND)
        else:
            _tell(utterance, "neither its sound nor its video is of use; it counts as errors")
            return
        utterance.measures |= {
            x: float(y) for x, y in choice._asdict().items() if not math.isnan(y)
        }
        if choice.distrust in _TOLD:
            _tell(utterance, choice.distrust.reason)
        if choice.video_weight:
            self._fuse(utterance, [heard, seen], choice.video_weight, cues)
        else:
            self._listen(utterance, [heard, seen], adaptation, cues)

    def _listen(
        self,
        utterance: Utterance,
        readings: list[Reading | None],
        adaptation: Array | None,
        cues: Cues | None,
    ) -> None:
        """The lips have no say, so the answer is the very one that `decode` gives."""
        recognise, measures = self._recognisers[0], utterance.measures
        recognise(utterance, adaptation)
        if self.threshold is not None:
            own = recognise.threshold
            measures["command_score"] = 0.0 if own is None else measures["command_score"] - own
        table, verifier = utterance.streams["words"], recognise.decoder.model.verifier
        has_own = verifier and recognise.decoder.task in verifier.calibrations
        if len(table) and not has_own and cues and self.policy and is_calibrated(self.policy):
            verdict = self._verdict(Candidates.of(*readings), 0, tuple(table["label"]), cues)
            table["confidence"], measures["confidence"] = verdict.words, verdict.sentence

    def _fuse(
        self, utterance: Utterance, readings: list[Reading | None], weight: float, cues: Cues | None
    ) -> None:
        heard, seen = readings
        assert seen
        is_synchronous = self.policy is not None and self.policy.is_synchronous
        lips_time = cues is not None and cues.needs_video_times
        candidates = Candidates.of(heard, seen, in_step=is_synchronous and lips_time)
        ranked = candidates.ranked(weight)
        words = next(iter(ranked))
        table, verdict = np.zeros(0, WORDS), NOTHING
        # Speech may lie far under steady noise, so it is the lips that must show it.
        if (not heard or utterance.measures.get(STEADY)) and not _talks(seen, words):
            ranked = {}
        elif words:
            paths = [reading.path(words) if reading else None for reading in readings]
            margins = [
                judge(path, x.features, x.adaptation, utterance, x.scores).score - judge.threshold
                for judge, x, path in zip(self.judges, readings, paths, strict=True)
                if x and path and judge.threshold is not None
            ]
            # In loud noise the audio doubts everything. Lips with no threshold of their own then
            # accept: a policy has given them a say only because they fit a sentence as usual.
            is_drowned = cues is not None and cues.snr < _LEAST_SNR
            if not margins or (is_drowned and self.judges[1].threshold is None):
                margins.append(0.0)
            verdict = self._verdict(candidates, weight, words, cues)._replace(score=max(margins))
            timer = 1 if paths[1] and (lips_time or not paths[0]) else 0
            path = paths[timer]
            assert path
            table = word_table(path, self._recognisers[timer].features, verdict.words)
        record(utterance, table, verdict, self.threshold)
        utterance.streams["nbest"] = sentence_table(ranked)

    def _verdict(
        self, candidates: Candidates, weight: float, words: Sentence, cues: Cues | None
    ) -> Verdict:
        """Without a calibration, a word's confidence is its share among its rivals."""
        if cues and self.policy and is_calibrated(self.policy):
            each, whole = probabilities(self.policy, cues, candidates, weight, words)
        else:
            each = candidates.shares(weight, words)
            whole = float(each.prod())
        return Verdict(each.tolist(), whole, 0.0)


def _talks(seen: Reading, words: Sentence) -> bool:
    """Whether the lips look more like the words than like a pause."""
    model, path = seen.scores.model, seen.path(words)
    if path is None or model.silence is None:
        return path is not None
    scores = seen.scores(np.arange(len(model.mixtures)), slice(None))
    pause = scores[:, model.state_mixture[model.states_of([model.silence])]].max(axis=1)
    own = scores[np.arange(len(scores)), model.state_mixture[path.states]]
    return bool(own.sum() > pause.sum())


def _tell(utterance: Utterance, text: str) -> None:
    """What is known already of a fault in its recording says more."""
    if not utterance.status.reason:
        utterance.remark(text)
