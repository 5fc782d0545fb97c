"""Splitting a corpus so that no recording, and optionally no speaker, is in two parts."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

import numpy as np

from asrkit.errors import AsrkitError
from asrkit.frontend.mixing import seeded
from asrkit.messages import warn
from asrkit.utterance import Utterance


def assign_sides(
    utterances: Iterable[Utterance], shares: list[float], *, by: str, seed: int
) -> dict[str, int]:
    """Each source's side. `by` is "source" or "speaker"; `shares` are of the utterances."""
    leaders: dict[tuple[str, str], tuple[str, str]] = {}

    def leader(key: tuple[str, str]) -> tuple[str, str]:
        while (above := leaders.setdefault(key, key)) != key:
            leaders[key] = leaders[above]
            key = leaders[key]
        return key

    copies: Counter[str] = Counter()
    has_speakers = False
    for utterance in utterances:
        has_speakers = has_speakers or bool(utterance.speaker)
        copies[utterance.source] += 1
        # One recording may have been imported under two ids, and its copies have several speakers.
        keys = [("source", utterance.source)]
        if utterance.recording:
            keys.append(("sound", str(utterance.recording)))
        if by == "speaker":
            if not utterance.speaker:
                raise AsrkitError(
                    f"utterance {utterance.id} has no speaker. Split --by source, or import it "
                    "with --speaker-pattern."
                )
            keys.append(("speaker", _person(utterance.speaker)))
        joined = sorted(map(leader, keys))
        leaders.update(dict.fromkeys(joined, joined[0]))

    sizes: Counter[tuple[str, str]] = Counter()
    for source, count in copies.items():
        sizes[leader(("source", source))] += count
    if len(sizes) < len(shares):
        raise AsrkitError(
            f"{len(shares)} parts need as many {by}s, and there are {len(sizes)}. Ask for fewer"
            f"{', or split --by source' if by == 'speaker' else ''}."
        )
    if not has_speakers:
        warn(
            "no speakers are known, so the split is by recording, and a speaker may be in two parts"
        )
    groups = sorted(sizes)
    groups = [groups[i] for i in seeded(seed, "split").permutation(len(groups))]
    filled = np.cumsum([sizes[group] for group in groups])
    cuts = [0]
    for side, end in enumerate(np.cumsum(shares[:-1]) / sum(shares) * filled[-1], 1):
        nearest = 1 + int(np.abs(filled - end).argmin())
        cuts.append(min(max(nearest, cuts[-1] + 1), len(groups) - len(shares) + side))
    sides = np.searchsorted(cuts, range(len(groups)), side="right") - 1
    side_of = dict(zip(groups, sides.tolist(), strict=True))
    return {source: side_of[leader(("source", source))] for source in copies}


def _person(speaker: str) -> str:
    """Ann and ann are likely one person, and keeping two people together does no harm."""
    letters = unicodedata.normalize("NFKC", speaker).casefold().replace("ı", "i")
    return re.sub(r"[-_.\s\u0307]", "", letters)
