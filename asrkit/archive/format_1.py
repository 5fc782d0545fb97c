"""What format version 1 left unsaid, for files that were stored in it."""

import json
from dataclasses import replace
from typing import Any

import h5py

from asrkit.archive.frontend import FrontEnd
from asrkit.archive.schema import Schema, Stream

# It had only these streams, and each counted as derived from all of an earlier group.
_GROUPS = (
    ("audio", "video"),
    ("logmel", "level"),
    ("noise",),
    ("mask",),
    ("restored",),
    ("features", "confidence"),
    ("words", "nbest", "aligned_words", "aligned_phones", "aligned_states"),
)


def schema_of(root: h5py.Group, streams: dict[str, Stream]) -> Schema:
    """An archive's schema, with what its streams were derived from."""
    ordered, earlier = {}, frozenset[str]()
    for group in _GROUPS:
        for name in filter(streams.__contains__, group):
            stream = streams[name]
            is_imported = name.startswith("aligned_") and stream.front_end == FrontEnd()
            ordered[name] = stream if is_imported else replace(stream, derived_from=earlier)
        earlier = earlier.union(group)
    keep, history = (json.loads(root.attrs[name]) for name in ("keep", "history"))
    return Schema(
        ordered | {x: y for x, y in streams.items() if x not in ordered},
        tuple(root["measures"]),
        tuple(keep),
        _has_phone_labels(history),
    )


def _has_phone_labels(history: list[dict[str, Any]]) -> bool:
    if not history:
        return False
    first = history[0]
    if first["stage"] == "import":
        return bool(first["settings"].get("phones"))
    return any(map(_has_phone_labels, first["inputs"].values()))
