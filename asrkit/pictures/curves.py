"""Pictures of trained parts: how training went, and what was learned."""

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from asrkit.arrays import Array
from asrkit.frontend.prior import Prior
from asrkit.frontend.spectrum import Spectrum
from asrkit.fusion.automaton import WEIGHTS
from asrkit.pictures.figures import label_in_hertz, panels
from asrkit.search.rejection import NO_WORDS

_STRICTNESSES = (-2, -1, 0, 1, 2)


def rejection_curves(systems: dict[str, tuple[Array, Array, float]]) -> Figure:
    """Misses against false accepts, from the scores of commands and others, and the threshold."""
    figure, (ax,) = panels(1)
    for name, (commands, others, threshold) in systems.items():
        scores = np.unique(np.concatenate([commands, others, [np.inf]]))
        thresholds = np.append(scores[scores > NO_WORDS], threshold + np.array(_STRICTNESSES))
        accepted = 100 - 100 * np.sort(others).searchsorted(thresholds) / len(others)
        missed = 100 * np.sort(commands).searchsorted(thresholds) / len(commands)
        marked = len(_STRICTNESSES)
        (line,) = ax.plot(accepted[:-marked], missed[:-marked], label=f" {name}")
        ax.scatter(accepted[-marked:], missed[-marked:], s=16, color=line.get_color())
        for step, x, y in zip(_STRICTNESSES, accepted[-marked:], missed[-marked:], strict=True):
            ax.annotate(f"{step:+d}", (x, y), (4, 4), textcoords="offset points", size=8)
    ax.set(xlabel="other sounds accepted, %", ylabel="commands rejected, %")
    ax.set_title("rejection, with changes of --strictness marked")
    ax.legend()
    return figure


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


def prior_picture(prior: Prior, spectrum: Spectrum) -> Figure:
    """The mean spectrum, and the correlations of the bands within a frame."""
    figure, (left, right) = panels(2)
    spread = np.sqrt(np.diag(prior.covariance[0]) + 1e-9)
    left.errorbar(range(len(spread)), prior.mean, spread, marker="o", markersize=3)
    left.set(title="mean and deviation, nats under the speech level")
    image = right.imshow(prior.covariance[0] / np.outer(spread, spread), origin="lower", vmax=1)
    right.set(title="correlation")
    for axis in (left.xaxis, right.xaxis, right.yaxis):
        label_in_hertz(axis, spectrum)
    right.grid(visible=False)
    figure.colorbar(image)
    return figure
