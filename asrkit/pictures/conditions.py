"""Error rates and the video's weight by condition, in the order of `score`'s tables."""

from collections.abc import Iterable
from itertools import cycle
from textwrap import fill
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from asrkit.evaluation.conditions import Summary, at_snrs, interval_of, noise_names, without_noise
from asrkit.evaluation.scoring import snr_value
from asrkit.evaluation.tables import measure_name, system_name
from asrkit.pictures.figures import panels

# Dashes, markers and lightness all differ, so that lines can be told apart in grey.
_COLOURS = ("#000000", "#d55e00", "#0072b2", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
_DASHES = ("-", "--", "-.", ":", (0, (6, 2, 1, 2, 1, 2)))
_MARKERS = "os^vD<>ph*X"
_LABEL_WIDTH = 30  # characters; a wider legend would not fit in one column of a page
_DODGE = 0.012  # of the axis, between two systems' intervals
_LONE_SPAN = 10  # dB along an axis that has only one SNR

Weights = dict[tuple[str, str], float]  # the video's mean weight, by noise and SNR label
NO_NOISE = ""  # in place of a noise's name: the panel of clean speech, rooms and channels


class _Point(NamedTuple):
    value: float
    interval: list[float] | None = None


_Lines = list[tuple[str, dict[object, _Point]]]  # each one's name, and its points by condition


def panel_names(systems: list[Summary]) -> list[str]:
    """The noises, and NO_NOISE if there are rooms or channels, or nothing but clean speech."""
    noises = noise_names(systems)
    has_rooms = any(x["noise"] for system in systems for x in without_noise(system))
    return [*noises, NO_NOISE] if has_rooms or not noises else noises


def condition_curves(
    systems: list[Summary],
    measure: str,
    weights: dict[str, Weights] | None = None,
    names: list[str] | None = None,
) -> Figure:
    """A panel for each of `names`, with 95 % intervals, and one of the video's `weights`."""
    names = names or panel_names(systems)
    count = len(names) + 1 if weights else len(names)
    figure, axes = panels(count, 2 if count < 5 else 3)
    for ax, name in zip(axes, names, strict=False):
        lines: _Lines = []
        for system in systems:
            if name == NO_NOISE:
                results = {x["noise"] or "clean": x for x in without_noise(system)}
            else:
                results = at_snrs(system, name)
            points = {
                x: _Point(y[measure], interval_of(y, measure))
                for x, y in results.items()
                if y["words"]
            }
            lines.append((system_name(system), points))
        if name == NO_NOISE:
            _by_name(ax, lines)
        else:
            in_room = any(at_snrs(system, name).get(None, {}).get("noise") for system in systems)
            _against_snr(ax, lines, "no noise" if in_room else "clean")
        ax.set(title=name or "no added noise", ylabel=f"{measure_name(systems, measure)}, %")
    _share_scale(axes[: len(names)], measure)
    axes[0].legend(handlelength=3)
    if weights:
        _weight_curves(axes[-1], weights, [name for name in names if name] or [""])
    return figure


def _share_scale(axes: list[Axes], measure: str) -> None:
    low, high = min(ax.dataLim.y0 for ax in axes), max(ax.dataLim.y1 for ax in axes)
    limits = (min(0, low), 102) if measure == "accuracy" else (0, max(1, 1.05 * high))
    for ax in axes:
        ax.set_ylim(limits)


def _weight_curves(ax: Axes, weights: dict[str, Weights], noises: list[str]) -> None:
    lines: _Lines = [
        (
            f"{name}, {noise}" if noise else name,
            {
                snr_value(label): _Point(x)
                for (own, label), x in found.items()
                if own in (noise, "")
            },
        )
        for name, found in weights.items()
        for noise in noises
    ]
    _against_snr(ax, lines)
    ax.set(title="the weight used", ylabel="the video's mean weight", ylim=(-0.02, 1.02))
    ax.legend(handlelength=3)


def _positions(snrs: Iterable[object]) -> dict[object, float]:
    """Where each SNR stands: no noise (None) beyond the highest, and ranges beyond the lowest."""
    distinct = set(snrs)
    numbers = sorted(snr for snr in distinct if isinstance(snr, float))
    step = (numbers[-1] - numbers[0]) / (len(numbers) - 1) if len(numbers) > 1 else 5
    lowest, highest = min(numbers, default=0), max(numbers, default=0)
    ranges = sorted(snr for snr in distinct if isinstance(snr, str))
    places: dict[object, float] = {x: x for x in numbers}
    places |= {x: lowest - step * i for i, x in enumerate(ranges, 1)}
    return places | {None: highest + step} if None in distinct else places


def _against_snr(ax: Axes, lines: _Lines, quiet: str = "clean") -> None:
    places = _positions(snr for _, line in lines for snr in line)
    _draw(ax, lines, places, joined=True)
    labels = [quiet if x is None else x if isinstance(x, str) else f"{x:g}" for x in places]
    ax.set_xticks(list(places.values()), labels)
    ax.set_xlabel("SNR, dB")
    if len(places) == 1:
        (middle,) = places.values()
        ax.set_xlim(middle - _LONE_SPAN / 2, middle + _LONE_SPAN / 2)
    ax.invert_xaxis()  # the noise grows to the right, as in the tables


def _by_name(ax: Axes, lines: _Lines) -> None:
    names = dict.fromkeys(name for _, line in lines for name in line)
    _draw(ax, lines, {name: float(i) for i, name in enumerate(names)}, joined=False)
    labels = [str(name).replace("+", "\n+") for name in names]
    ax.set_xticks(range(len(names)), labels, rotation=90 if len(names) > 5 else 0)
    ax.set_xlim(-0.5, len(names) - 0.5)


def _draw(ax: Axes, lines: _Lines, places: dict[object, float], *, joined: bool) -> None:
    spread = max(places.values(), default=0) - min(places.values(), default=0)
    dodge = -_DODGE * (spread or _LONE_SPAN) if joined else 0.5 / len(lines)
    styles = zip(cycle(_COLOURS), cycle(_DASHES), cycle(_MARKERS))
    for i, ((name, line), (colour, dashes, marker)) in enumerate(zip(lines, styles, strict=False)):
        keys = sorted(line, key=places.__getitem__)
        xs = np.array([places[key] for key in keys]) + dodge * (i - (len(lines) - 1) / 2)
        ax.plot(
            xs,
            [line[key].value for key in keys],
            color=colour,
            linestyle=dashes if joined else "none",
            linewidth=1.3,
            marker=marker,
            markersize=4.5,
            markerfacecolor="white" if i % 2 else colour,
            clip_on=False,
            # The space keeps matplotlib from hiding a name such as _old.
            label=fill(name, _LABEL_WIDTH, initial_indent=" ", subsequent_indent=" "),
        )
        for x, key in zip(xs, keys, strict=True):
            if interval := line[key].interval:
                ax.vlines(x, interval[0], interval[1], color=colour, linewidth=0.8, zorder=1.9)
