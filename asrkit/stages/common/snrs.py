"""Lists and ranges of SNRs, as settings give them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from asrkit.pipeline.settings import setting
from asrkit.utterance import CLEAN

MAX_SNR = 80.0  # dB either way; beyond it float32 samples could not hold the ratio exactly


@dataclass(frozen=True)
class Snr:
    """An SNR in dB, or a range to draw one from. Infinity leaves the speech clean."""

    low: float
    high: float

    def __str__(self) -> str:
        if self.low == math.inf:
            return CLEAN
        return f"{self.low:g}" if self.low == self.high else f"{self.low:g}:{self.high:g}"


NO_NOISE = Snr(math.inf, math.inf)
Snrs = str | float | Sequence[str | float]


def snr_list(value: Snrs) -> list[Snr]:
    """From numbers, ``LOW:HIGH`` and ``clean``: in a list, or in a string with commas between."""
    text = ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    snrs = []
    for item in text.lower().replace("−", "-").split(","):
        if item.strip() in (CLEAN, "inf"):
            snrs.append(NO_NOISE)
            continue
        try:
            ends = [float(end.strip().removesuffix("db")) + 0.0 for end in item.split(":", 1)]
        except ValueError:
            ends = [math.nan]
        if not all(abs(end) <= MAX_SNR for end in ends):
            raise ValueError(
                f"{item!r} is not an SNR from -{MAX_SNR:g} to {MAX_SNR:g} dB. "
                "Write a list such as clean,20,10 or a range such as 0:20."
            )
        snrs.append(Snr(min(ends), max(ends)))
    return list({str(snr): snr for snr in snrs}.values())


def snr_range(value: Snrs) -> Snr:
    """The one range that a value gives."""
    snrs = snr_list(value)
    if len(snrs) != 1 or snrs[0] == NO_NOISE:
        raise ValueError("give one range, such as 0:20.")
    return snrs[0]


def snr_range_setting(default: str) -> Any:
    """The range that training draws its SNRs from."""
    return setting(default, "The SNRs to draw from, in dB.", parse=snr_range, metavar="LOW:HIGH")
