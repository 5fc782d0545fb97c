"""Curves: accuracy and the video's weight against the SNR, and how training went."""

from collections.abc import Iterable
from itertools import cycle

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from asrkit.arrays import Array
from asrkit.evaluation.tables import Summary, system_name
from asrkit.frontend.prior import Prior
from asrkit.fusion.automaton import WEIGHTS
from asrkit.pictures.figures import panels

_MARKERS = "os^vD<>ph*"
Weights = dict[tuple[str, str], float]  # the video's mean weight, by noise and SNR label


def _positions(snrs: Iterable[object]) -> dict[object, float]:
    """Where each SNR stands. Ranges follow the numbers, and clean speech (None) comes last."""
    distinct = set(snrs)
    numbers = sorted(snr for snr in distinct if isinstance(snr, float))
    step = (numbers[-1] - numbers[0]) / (len(numbers) - 1) if len(numbers) > 1 else 5
    others = [*sorted(snr for snr in distinct if isinstance(snr, str)), *distinct & {None}]
    last = numbers[-1] if numbers else 0
    return {x: x for x in numbers} | {x: last + step * i for i, x in enumerate(others, 1)}


def _against_snr(ax: Axes, lines: dict[str, dict[object, float]]) -> None:
    places = _positions(snr for line in lines.values() for snr in line)
    for (name, line), marker in zip(lines.items(), cycle(_MARKERS)):
        points = sorted((places[snr], value) for snr, value in line.items())
        # A leading space keeps matplotlib from hiding a name that starts with an underscore.
        ax.plot(*np.reshape(points, (-1, 2)).T, marker=marker, markersize=4, label=f" {name}")
    labels = ["clean" if x is None else x if isinstance(x, str) else f"{x:g}" for x in places]
    ax.set_xticks(list(places.values()), labels)
    ax.set_xlabel("SNR, dB")


def accuracy_curves(
    systems: list[Summary], weights: dict[str, Weights], noises: list[str] | None = None
) -> Figure:
    """A plot for each noise, and one of the video's weight for the systems that fused."""
    noises = noises or list(dict.fromkeys(x["noise"] for s in systems for x in s["noises"])) or [""]
    figure, axes = panels(len(noises) + bool(weights), 2 if len(noises) < 5 else 3)
    for ax, noise in zip(axes, noises, strict=False):
        lines = {
            system_name(system): {
                x["snr"]: x["accuracy"]
                for x in system["conditions"]
                if x["noise"] in (noise, None) and x["words"]
            }
            for system in systems
        }
        _against_snr(ax, lines)
        lowest = min((x for line in lines.values() for x in line.values()), default=0)
        ax.set(title=noise, ylabel=f"{systems[0]['unit']} accuracy, %", ylim=(min(0, lowest), 102))
    axes[0].legend(loc="lower right")
    if weights:
        lines = {
            f"{name}, {noise}" if noise else name: {
                _snr(label): x for (own, label), x in found.items() if own in (noise, "")
            }
            for name, found in weights.items()
            for noise in noises
        }
        _against_snr(axes[-1], lines)
        axes[-1].set(title="the weight used", ylabel="the video's mean weight", ylim=(-0.02, 1.02))
        axes[-1].legend()
    return figure


def _snr(label: str) -> object:
    return None if label == "clean" else label if ":" in label else float(label)


def likelihood_curve(likelihoods: Array) -> Figure:
    """From (passes, 2): the number of Gaussians, and the log-likelihood per frame."""
    figure, axes = panels(2)
    titles = "Gaussians", "log-likelihood per frame; a new transform changes its scale"
    for ax, values, title in zip(reversed(axes), likelihoods.T, titles, strict=True):
        ax.plot(np.arange(1, len(values) + 1), values, marker="o", markersize=3)
        ax.set(title=title, xlabel="training pass")
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    return figure


def policy_curves(arrays: dict[str, Array]) -> Figure:
    """A policy's weights, and at three levels the automaton's probabilities as it learns."""
    weights, learning = arrays["weights"], arrays.get("probabilities")
    levels = [] if learning is None else sorted({0, len(weights) // 2, len(weights) - 1})
    figure, (first, *others) = panels(1 + len(levels))
    middles = (np.arange(len(weights)) + 0.5) / len(weights)
    snrs = np.quantile(arrays["quantiles"][:, 0], middles)
    first.plot(snrs, weights, marker="o", markersize=4, drawstyle="steps-mid")
    first.set(title="the video's weight at each level", ylim=(-0.02, 1.02))
    first.set_xlabel("blind SNR, dB, where the other cues agree with it")
    for ax, level in zip(others, levels, strict=True):
        assert learning is not None
        picked = WEIGHTS[learning[level, -1].argmax()]
        steps = np.linspace(0, arrays["steps"], learning.shape[1])
        for weight, line in zip(WEIGHTS, learning[level].T, strict=True):
            ax.plot(steps, line, color=colormaps["viridis"](weight), label=f"{weight:.1f}")
        ax.set(
            title=f"the automaton at about {snrs[level]:.0f} dB picks {picked:.1f}", xlabel="step"
        )
        ax.set_ylabel("probability of each weight")
    if others:
        figure.legend(handles=others[0].lines, title="weight", loc="outside right center")
    return figure


def prior_picture(prior: Prior) -> Figure:
    """The mean spectrum, and the correlations of the bands within a frame."""
    figure, (left, right) = panels(2)
    spread = np.sqrt(np.diag(prior.covariance[0]) + 1e-9)
    left.errorbar(range(len(spread)), prior.mean, spread, marker="o", markersize=3)
    left.set(title="mean and deviation, nats under the speech level", xlabel="mel band")
    image = right.imshow(prior.covariance[0] / np.outer(spread, spread), origin="lower", vmax=1)
    right.set(title="correlation", xlabel="mel band", ylabel="mel band")
    right.grid(visible=False)
    figure.colorbar(image)
    return figure
