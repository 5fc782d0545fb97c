"""Whether a path's words are a command at all, and how likely they are to be right."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from asrkit.acoustic.model import Model
from asrkit.acoustic.scores import ModelScores
from asrkit.archive.trained import Trained
from asrkit.arrays import Array
from asrkit.errors import AsrkitError
from asrkit.frontend.steadiness import CONTRAST
from asrkit.language.word_graph import WordGraph, acceptor
from asrkit.search.evidence import Evidence, evidence_for
from asrkit.search.paths import StatePath
from asrkit.search.rejection import NO_WORDS, command_score
from asrkit.text import words_of
from asrkit.utterance import Utterance

# A command stands out of its noise, unless the recording is trimmed to hold nothing else.
_FLAT_CONTRASTS, _FLAT_COSTS, _TRIMMED_SECONDS = (2, 8), (3, 0), 0.8


class Verdict(NamedTuple):
    """Probabilities of being right, and the measure `command_score`."""

    words: list[float]
    sentence: float
    score: float


NOTHING = Verdict([], 0.0, NO_WORDS)


@dataclass(frozen=True)
class Judge:
    """A model's means of judging, for a decoder's task."""

    model: Model
    task: str
    reject: bool = True
    strictness: float = 0.0  # added to the model's threshold

    @property
    def threshold(self) -> float | None:
        """The least `command_score` that is accepted; None if nothing is rejected."""
        stored = self.model.decoding.rejection_threshold
        # N-grams allow any sentence, but a model with no verifier has always rejected there too.
        tasks = ("words",) if self.model.verifier else ("words", "ngram")
        if stored is None or not self.reject or self.task not in tasks:
            return None
        return stored + self.strictness

    def evidence(
        self,
        path: StatePath,
        features: Array,
        adaptation: Array | None,
        scores: ModelScores | None = None,
    ) -> Evidence:
        """For a path with words, and a model with a verifier. `scores` are the features' own."""
        if scores is None:
            scores = ModelScores.of(self.model, features, adaptation)
        return evidence_for(path, scores, features, alone=self.task == "words")

    def __call__(
        self,
        path: StatePath,
        features: Array,
        adaptation: Array | None,
        utterance: Utterance,
        scores: ModelScores | None = None,
    ) -> Verdict:
        """Without a calibration, a word's confidence is its share among its rivals."""
        if not (shares := path.confidences()):
            return NOTHING
        verifier, rejects = self.model.verifier, self.threshold is not None
        calibration = verifier.calibrations.get(self.task) if verifier else None
        plain = Verdict(shares, float(np.prod(shares)), 0.0)
        if not (calibration or rejects):
            return plain
        if not verifier:
            return plain._replace(score=command_score(path, features, adaptation))
        evidence = self.evidence(path, features, adaptation, scores)
        contrast = utterance.measures.get(CONTRAST, np.inf)
        score = evidence.score + verifier.allowance_at(contrast)
        if utterance.seconds > _TRIMMED_SECONDS:
            score -= float(np.interp(contrast, _FLAT_CONTRASTS, _FLAT_COSTS))
        if not calibration:
            return plain._replace(score=score)
        words, sentence = calibration(evidence.cues, score)
        return Verdict(words.tolist(), sentence, score)


def record(utterance: Utterance, words: Array, verdict: Verdict, threshold: float | None) -> None:
    """Give an utterance its measures, and its table of words: an empty one if it is rejected."""
    utterance.measures["confidence"] = verdict.sentence
    if threshold is not None:
        utterance.measures["command_score"] = verdict.score
        words = words if verdict.score >= threshold else words[:0]
    utterance.streams["words"] = words


def command_test(language: Trained[WordGraph] | None) -> Callable[[str], bool]:
    """Tells whether a transcript has words, and is a sentence of the grammar if there is one."""
    if language is None or language.content.is_ngram:
        return lambda text: bool(text.strip())
    allowed = acceptor(language.content)
    return lambda text: bool(words := words_of(text)) and allowed(words)


def check_strictness(strictness: float, *judges: Judge) -> None:
    """Refuse a strictness where nothing is rejected."""
    if strictness and all(judge.reject and judge.threshold is None for judge in judges):
        raise AsrkitError(
            "--strictness has no effect, since the model rejects nothing here. Use a grammar, "
            "and a system from `train` or a model from `tune --reject`."
        )
