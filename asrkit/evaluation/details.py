"""Where one system's errors lie: in which words, speakers and utterances."""

import heapq
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import NamedTuple
from zlib import crc32

from rapidfuzz.distance import Levenshtein

from asrkit.evaluation.edits import count_errors
from asrkit.utterance import Utterance

WORST = 8
Pair = tuple[str, str]  # a reference word and the one given for it; either may be empty


def paired(reference: Sequence[str], hypothesis: Sequence[str]) -> Iterator[Pair]:
    """The words side by side, with the fewest edits."""
    for step in Levenshtein.opcodes(reference, hypothesis):
        wanted, said = (
            reference[step.src_start : step.src_end],
            hypothesis[step.dest_start : step.dest_end],
        )
        yield from zip(wanted or [""] * len(said), said or [""] * len(wanted), strict=True)


class Mistake(NamedTuple):
    """An utterance with errors."""

    errors: int
    words: int
    snr: float  # dB; infinite where no noise was added
    confidence: float  # the mean of the recognised words'; 0 if there is none
    id: str
    source: str
    condition: str
    pairs: list[Pair]

    @property
    def badness(self) -> tuple[float, ...]:
        """Most errors, then fewest words, then least noise to blame, then most confidently wrong.

        What is still tied is drawn by lot, since ids would favour one speaker or word.
        """
        return self.errors, -self.words, self.snr, self.confidence, crc32(self.id.encode())


@dataclass
class Details:
    """Gathered one utterance at a time."""

    confusions: Counter[Pair] = field(default_factory=Counter)
    speaker_errors: Counter[str] = field(default_factory=Counter)
    speaker_words: Counter[str] = field(default_factory=Counter)
    worst: list[Mistake] = field(default_factory=list)  # of different recordings, worst first
    _weights: dict[tuple[str, str], list[float]] = field(default_factory=dict)

    def add(
        self, utterance: Utterance, reference: Sequence[str], hypothesis: Sequence[str]
    ) -> None:
        """Include an utterance."""
        errors = sum(count_errors(reference, hypothesis))
        self.speaker_errors[utterance.speaker] += errors
        self.speaker_words[utterance.speaker] += len(reference)
        if (weight := utterance.measures.get("video_weight", -1)) >= 0:
            sums = self._weights.setdefault((utterance.noise, utterance.snr_label), [0, 0])
            sums[:] = sums[0] + weight, sums[1] + 1
        if errors:
            pairs = list(paired(reference, hypothesis))
            self.confusions.update(pair for pair in pairs if pair[0] != pair[1])
            facts = len(reference), utterance.snr, utterance.measures.get("confidence", 0.0)
            names = utterance.id, utterance.source, utterance.condition
            mistakes = [*self.worst, Mistake(errors, *facts, *names, pairs)]
            by_source = {x.source: x for x in sorted(mistakes, key=attrgetter("badness"))}
            self.worst = heapq.nlargest(WORST, by_source.values(), attrgetter("badness"))

    @property
    def weights(self) -> dict[tuple[str, str], float]:
        """The video's mean weight by noise and SNR label; empty unless the system fused."""
        return {key: total / count for key, (total, count) in self._weights.items()}
