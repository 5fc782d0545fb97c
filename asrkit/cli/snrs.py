"""Lists of SNRs on the command line."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import click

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


class SnrList(click.ParamType):  # type: ignore[type-arg]
    """Comma-separated items, each a number, ``LOW:HIGH`` or ``clean``."""

    name = "list"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> list[Snr]:
        snrs = []
        for item in value.lower().replace("−", "-").split(","):
            if item.strip() in (CLEAN, "inf"):
                snrs.append(Snr(math.inf, math.inf))
                continue
            try:
                ends = [float(end.strip().removesuffix("db")) + 0.0 for end in item.split(":", 1)]
            except ValueError:
                ends = [math.nan]
            if not all(abs(end) <= MAX_SNR for end in ends):
                self.fail(
                    f"{item!r} is not an SNR from -{MAX_SNR:g} to {MAX_SNR:g} dB. "
                    "Write a list such as clean,20,10 or a range such as 0:20.",
                    param,
                    ctx,
                )
            snrs.append(Snr(min(ends), max(ends)))
        return list({str(snr): snr for snr in snrs}.values())


def training_range(default: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """The option --snr, as one range to draw from."""

    def only(_ctx: click.Context, _param: click.Parameter, snrs: list[Snr]) -> Snr:
        if len(snrs) != 1 or snrs[0].low == math.inf:
            raise click.BadParameter(f"give one range, such as {default}.")
        return snrs[0]

    return click.option(
        "--snr",
        default=default,
        type=SnrList(),
        callback=only,
        metavar="LOW:HIGH",
        help="The SNRs to draw from, in dB.",
    )
