"""What all figures share."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure

from asrkit.frontend.spectrum import Spectrum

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
_TRUE_TYPE = {"pdf.fonttype": 42, "ps.fonttype": 42}  # publishers refuse Type 3, the default
DOTS_PER_INCH, _SCREEN_DOTS_PER_INCH = 200, 100
_HERTZ = (100, 500, 1000, 2000, 4000, 7000, 12000, 20000)


@contextmanager
def styled() -> Iterator[None]:
    """Draw and render within this."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


class PaperFigure(Figure):
    """It keeps its style and TrueType fonts whoever saves it, and shows in a notebook."""

    def savefig(self, fname: Any, **options: Any) -> None:
        # PdfPages embeds its fonts when it is closed, by the settings that hold then.
        fonts = {} if isinstance(fname, PdfPages) else _TRUE_TYPE
        options.setdefault("dpi", self.dpi)
        with styled(), matplotlib.rc_context(fonts):  # type: ignore[arg-type]
            super().savefig(fname, **options)

    def _repr_png_(self) -> bytes:
        self.savefig(file := io.BytesIO(), format="png", dpi=_SCREEN_DOTS_PER_INCH)
        return file.getvalue()


def panels(count: int, columns: int = 2) -> tuple[Figure, list[Axes]]:
    """A figure with that many plots in a grid."""
    columns = min(count, columns)
    rows = -(-count // columns)
    figure = PaperFigure((max(5.6, 4.4 * columns), 3.3 * rows), DOTS_PER_INCH, layout="constrained")
    axes = [figure.add_subplot(rows, columns, i + 1) for i in range(count)]
    for ax in axes:
        ax.grid(alpha=0.25)
    return figure, axes


def rendered(figure: Figure, kind: str) -> bytes:
    """The bytes of a png, svg or pdf file."""
    file = io.BytesIO()
    figure.savefig(file, format=kind)
    return file.getvalue()


def label_in_hertz(axis: Axis, spectrum: Spectrum) -> None:
    """Mark round frequencies along an axis that counts mel bands from 0."""
    from python_speech_features import hz2mel  # imports scipy

    low, high = hz2mel(spectrum.low_freq), hz2mel(spectrum.high_freq)
    places = {x: (hz2mel(x) - low) / (high - low) * (spectrum.bands + 1) - 1 for x in _HERTZ}
    shown = {x: place for x, place in places.items() if -0.5 <= place <= spectrum.bands - 0.5}
    axis.set_ticks(list(shown.values()), list(map(str, shown)))
    axis.set_label_text("frequency, Hz")
