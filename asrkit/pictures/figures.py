"""What all figures share."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

_STYLE = {
    "text.parse_math": False,  # users' text stays text
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "asrkit",
}
_DOTS_PER_INCH = 130


@contextmanager
def styled() -> Iterator[None]:
    """Draw and render within this."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def panels(count: int, columns: int = 2) -> tuple[Figure, list[Axes]]:
    """A figure with that many plots in a grid."""
    columns = min(count, columns)
    rows = -(-count // columns)
    figure = Figure((max(5.6, 4.4 * columns), 3.3 * rows), layout="constrained")
    axes = [figure.add_subplot(rows, columns, i + 1) for i in range(count)]
    for ax in axes:
        ax.grid(alpha=0.25)
    return figure, axes


def rendered(figure: Figure, kind: str) -> bytes:
    """The bytes of a png, svg or pdf file."""
    file = io.BytesIO()
    figure.savefig(file, format=kind, dpi=_DOTS_PER_INCH)
    return file.getvalue()
