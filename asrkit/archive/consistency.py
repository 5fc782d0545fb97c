"""Whether the parts of an archive fit together. A ValueError says which do not."""

from dataclasses import fields

import h5py
import numpy as np

from asrkit.archive.schema import COLUMNS, OPTIONAL_COLUMNS, SEGMENTS, SENTENCES, Stream
from asrkit.arrays import Array
from asrkit.frontend.spectrum import Spectrum

_SPECTRA = ("logmel", "noise", "mask", "restored")  # all (frames, bands), cell for cell


def require(holds: object, fault: str) -> None:
    """Raise what `container.reading` reports as damage."""
    if not holds:
        raise ValueError(fault)


def check_layout(root: h5py.Group, streams: dict[str, Stream]) -> None:
    """Check the shapes and types, which takes no longer for a large archive."""
    rows = len(root["columns/id"])
    for name, dtype in COLUMNS.items():
        if name in root["columns"] or name not in OPTIONAL_COLUMNS:
            _check_vector(root["columns"][name], rows, dtype.kind)
    for measure in root["measures"].values():
        _check_vector(measure, rows, "f")
    require(streams, "it has no streams")
    for name, stream in streams.items():
        group = root["streams"][name]
        offsets = group["offsets"]
        _check_vector(offsets, rows + 1, "i")
        _check_vector(group["present"], rows, "b")
        ends = offsets[0], offsets[rows]
        require(ends == (0, len(group["data"])), f"the offsets of {name} do not span its data")
        require(_is_well_formed(name, stream), f"the rows or settings of {name} are wrong")


def check_offsets(name: str, offsets: Array, length: int) -> None:
    """Check some consecutive offsets into a stream of `length` rows."""
    steps = np.diff(offsets, prepend=0, append=length)
    require(steps.min() >= 0, f"the offsets of {name} are out of order")


def check_values(name: str, data: Array) -> None:
    """Check a stretch of a stream. Features are checked where they are used."""
    if name in ("audio", *_SPECTRA) and data.size:
        # Unlike isfinite, these make no copy of a long recording.
        require(np.isfinite([data.min(), data.max()]).all(), f"{name} holds NaN or infinity")


def check_frames(utterance_id: str, streams: dict[str, Array]) -> None:
    """Check that an utterance's spectra line up."""
    lengths = {len(streams[name]) for name in _SPECTRA if name in streams}
    require(len(lengths) < 2 and 0 not in lengths, f"the spectra of {utterance_id} lack frames")


def _check_vector(dataset: h5py.Dataset, length: int, kind: str) -> None:
    fits = dataset.shape == (length,) and dataset.dtype.kind == kind
    require(fits, f"{dataset.name} has the wrong length or type")


def _is_well_formed(name: str, stream: Stream) -> bool:
    if name in ("words", "nbest") or name.startswith("aligned_"):
        wanted = SENTENCES if name == "nbest" else SEGMENTS
        # Only the labels and times are required: a table may have further fields.
        return {*(stream.dtype.names or ())} >= {*(wanted.names or ())} - {"confidence"}
    if name in _SPECTRA:
        analysis = stream.front_end.analysis
        known = analysis.keys() == {field.name for field in fields(Spectrum)}
        if not known or stream.shape != (analysis["bands"],):
            return False
    if name == "audio" and (stream.shape or stream.front_end.analysis.get("rate") != stream.rate):
        return False
    return 0 < stream.rate < np.inf and stream.dtype.kind == ("u" if name == "video" else "f")
