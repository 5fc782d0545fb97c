"""One utterance's streams on one time axis."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Polygon

from asrkit.arrays import Array
from asrkit.frontend.masks import NATS_PER_DB
from asrkit.frontend.spectrum import Spectrum
from asrkit.fusion.policy import Distrust
from asrkit.pictures.figures import PaperFigure, label_in_hertz

_SPECTRA = {
    "logmel": "log-mel spectrogram",
    "noise": "noise estimate",
    "restored": "reconstruction",
}
_IMAGES = ("logmel", "noise", "mask", "restored", "features")
_TIERS = {"aligned_words": "words", "aligned_phones": "phones", "words": "recognised"}
_RANGE = 70  # dB shown
_MAX_COLUMNS, _MAX_LABELS, _CROPS, _PICTURES = 4000, 200, 12, 4
_GROUNDS = {
    "video_weight": "weight of the lips: {:.2f}",
    "audio_reliability": "reliability of the sound: {:.2f}, where 0 is the worst development audio "
    "and 1 the best",
    "video_misfit": "misfit of the lips: {:.1f} standard deviations, where 0 is usual",
}


class Mouth(NamedTuple):
    """A tracked mouth in a few seconds of video."""

    frames: Array  # (frames, rows, columns)
    times: Array
    crops: Array
    corners: Array  # (frames, 4, 2): each crop's outline, as columns and rows
    face_corners: Array
    confidence: Array  # (frames,), of the tracking
    seen: Array  # (frames,): whether that is enough for the frame to be used


def timeline(
    title: str,
    streams: dict[str, Array],
    seconds: float,
    spectra: dict[str, Spectrum],
    mouth: Mouth | None,
    measures: dict[str, float],
) -> Figure:
    """Spectra, mask, features, labels and the mouth, as far as there are any.

    `spectra` describes the streams that have mel bands. The `measures` may be those of `fuse`.
    """
    heights = {name: 1.35 for name in _IMAGES if name in streams}
    heights |= {"confidence": 0.7} if "confidence" in streams or mouth else {}
    heights |= {name: 0.45 for name in _TIERS if name in streams}
    heights |= {"crops": 0.85} if mouth else {}
    heights = {"trust": 0.7} | heights if "distrust" in measures else heights
    size = sum(heights.values()) + 0.9
    figure = PaperFigure((9, size + 2 if mouth else size), layout="constrained")
    figure.suptitle(title, x=0.01, ha="left", fontweight="bold", wrap=False)
    parts = (
        figure.subfigures(2, squeeze=False, height_ratios=[size, 2])[:, 0] if mouth else [figure]
    )
    lower, *upper = parts
    axes = lower.subplots(
        len(heights), sharex=True, height_ratios=[*heights.values()], squeeze=False
    )
    loudest = max((streams[x].max() / NATS_PER_DB for x in _SPECTRA if x in streams), default=0)
    for name, ax in zip(heights, axes[:, 0], strict=True):
        if name in _IMAGES:
            _image(ax, name, streams[name], seconds, loudest)
            if name in spectra:
                label_in_hertz(ax.yaxis, spectra[name])
        elif name in _TIERS:
            _tier(ax, _TIERS[name], streams[name])
        elif name == "trust":
            _trust(ax, measures)
        elif name == "confidence":
            if name in streams:
                ax.plot(np.linspace(0, seconds, len(streams[name])), streams[name])
            elif mouth:
                ax.plot(mouth.times, mouth.confidence)
            ax.set(title="tracking confidence", ylim=(-0.05, 1.05))
        elif mouth:
            _crops(ax, mouth)
    axes[-1, 0].set(xlabel="seconds", xlim=(0, seconds or 1))
    if mouth:
        _faces(upper[0].subplots(1, _PICTURES), mouth)
    return figure


def _trust(ax: Axes, measures: dict[str, float]) -> None:
    """What `fuse` made of the two streams, and the grounds for it."""
    grounds = [text.format(measures[x]) for x, text in _GROUNDS.items() if x in measures]
    reason = Distrust(int(measures["distrust"])).reason
    ax.set_title(f"fusion: {reason}", color="firebrick" if measures["distrust"] else "black")
    ax.text(0, 1, "\n".join(grounds), va="top", size=8.5, transform=ax.transAxes)
    ax.set_axis_off()


def _faces(axes: Array, mouth: Mouth) -> None:
    chosen = np.linspace(0, len(mouth.times) - 1, len(axes)).astype(int)
    for ax, i in zip(axes, chosen, strict=True):
        ax.imshow(mouth.frames[i], cmap="gray", vmin=0, vmax=255)
        ax.autoscale(False)
        is_seen = mouth.seen[i]
        for corners, style in ((mouth.corners, "-"), (mouth.face_corners, "--")):
            colour = "lime" if is_seen else "red"
            ax.add_patch(Polygon(corners[i], fill=False, color=colour, linestyle=style))
        title = f"{mouth.times[i]:.2f} s" + ("" if is_seen else ", mouth not seen")
        ax.set(title=title, xticks=[], yticks=[])


def _image(ax: Axes, name: str, values: Array, seconds: float, loudest: float) -> None:
    values = values[:: 1 + len(values) // _MAX_COLUMNS]
    if name in _SPECTRA:
        title, values = f"{_SPECTRA[name]}, dB", values / NATS_PER_DB - loudest
        colours, low, high = "magma", -_RANGE, 0
    elif name == "mask":
        title, colours, low, high = "mask: white is reliable", "gray", 0, 1
    else:
        title, colours, low, high = "features, in standard deviations", "RdBu_r", -3, 3
        values = (values - values.mean(axis=0)) / (values.std(axis=0) + 1e-6)
    extent = 0, seconds, -0.5, values.shape[1] - 0.5
    image = ax.imshow(values.T, colours, None, aspect="auto", origin="lower", extent=extent)
    image.set(clim=(low, high), interpolation="nearest")
    ax.set(title=title, ylabel="dimension")
    ax.figure.colorbar(image, cax=ax.inset_axes((1.01, 0, 0.012, 1)))


def _tier(ax: Axes, title: str, table: Array) -> None:
    spans = np.column_stack([table["start"], table["end"] - table["start"]]).tolist()
    ax.broken_barh(spans, (0, 1), facecolor="#d6e4f5", edgecolor="white")
    for label, start, end, *_ in table.tolist() if len(table) <= _MAX_LABELS else ():
        size = 7 if title == "phones" else 8.5
        ax.text((start + end) / 2, 0.5, label, ha="center", va="center", size=size, clip_on=True)
    ax.set(yticks=[0.5], yticklabels=[title], ylim=(0, 1))


def _crops(ax: Axes, mouth: Mouth) -> None:
    edges = np.linspace(mouth.times[0], mouth.times[-1] + 1e-3, _CROPS + 1)
    shown = np.searchsorted(mouth.times, (edges[:-1] + edges[1:]) / 2).clip(0, len(mouth.times) - 1)
    extent = edges[0], edges[-1], 0, 1
    ax.imshow(np.hstack(list(mouth.crops[shown])), "gray", aspect="auto", extent=extent)
    ax.set(title="mouth crops", yticks=[])
