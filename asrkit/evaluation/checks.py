"""What a score must say besides its error rates: rejections, and overlap with training."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from asrkit.text import words_of
from asrkit.utterance import Utterance


@dataclass
class Rejections:
    """Counts commands that gave no words, and other sounds that gave some."""

    allowed: Callable[[list[str]], bool] | None  # with None, any words are a command
    _counts: Counter[tuple[bool, bool]] = field(default_factory=Counter)

    def add(self, reference: str, hypothesis: str | None) -> None:
        """Count an utterance."""
        words = words_of(reference)
        is_command = bool(words) and (self.allowed is None or self.allowed(words))
        self._counts[is_command, bool(hypothesis)] += 1

    def summary(self) -> dict[str, Any]:
        """Counts, and rates in per cent; a rate of nothing is None."""
        result: dict[str, Any] = {}
        for is_command, kind, fault in ((True, "commands", "reject"), (False, "others", "accept")):
            wrong = self._counts[is_command, not is_command]
            total = wrong + self._counts[is_command, is_command]
            rate = round(100 * wrong / total, 4) if total else None
            result |= {kind: total, f"false_{fault}s": wrong, f"false_{fault}_rate": rate}
        return result


@dataclass
class Overlap:
    """Counts the recordings and noise files of a test set that training has seen."""

    trained_on: frozenset[int]
    noise_files: dict[str, list[int]]
    _recordings: set[int] = field(default_factory=set)
    _noises: set[str] = field(default_factory=set)

    def add(self, utterance: Utterance) -> None:
        """Include an utterance."""
        self._noises.add(utterance.noise)
        if utterance.recording in self.trained_on:
            self._recordings.add(utterance.recording)

    def summary(self) -> dict[str, int] | None:
        """None if nothing is shared."""
        # A condition's noise may be several in turn, or swinging: "rain-5dB+fan~20".
        named = " ".join(f"+{noise}~" for noise in self._noises)
        files = {
            key
            for name, keys in self.noise_files.items()
            if any(f"+{name}{end}" in named for end in "~-+")
            for key in keys
        }
        # A file has a negative key for its sound and a positive one for its bytes: count it once.
        shared = Counter(key < 0 for key in files & self.trained_on)
        noises = max(shared.values(), default=0)
        counts = {"recordings": len(self._recordings), "noise_files": noises}
        return counts if any(counts.values()) else None
