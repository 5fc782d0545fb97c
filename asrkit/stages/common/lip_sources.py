"""Where fusion gets an utterance's lip features: from an archive of them, or from its video."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from asrkit.archive.frontend import FrontEnd
from asrkit.archive.reader import Archive
from asrkit.arrays import Array
from asrkit.errors import AsrkitError
from asrkit.pipeline.flow import Flow
from asrkit.utterance import Batch, Utterance, usable
from asrkit.visual import FRAME_RATE

_FEATURES, _TRUST = "lip_features", "lip_confidence"  # streams that are never stored


class LipFrames(NamedTuple):
    """Lip features, which may have no frames, and each frame's tracking confidence."""

    features: Array
    trust: Array


class StoredLips:
    """An archive of lip features, joined to the audio's utterances."""

    def __init__(self, archive: Archive, audio: Flow) -> None:
        self._archive = archive
        self._by_id: dict[str, int] = {}
        self._by_source: dict[str, dict[str, int]] = defaultdict(dict)  # and then by spoiling
        for row, utterance in enumerate(archive.utterances()):
            self._by_id[utterance.id] = row
            if not utterance.skipped:
                self._by_source[utterance.source].setdefault(utterance.video_spoiling, row)
        if audio.archive is not None and all(
            archive.row_of(u.id, u.source) is None for u in audio.archive.utterances()
        ):
            raise AsrkitError(
                f"{archive.name} has none of the utterances of {audio.name}. "
                "Compute both from the same import."
            )

    @property
    def has_spoiled(self) -> bool:
        """Whether any of the video went through `spoil-video`."""
        return any(any(copies) for copies in self._by_source.values())

    def prepare(self, batch: Batch) -> None:
        """There is nothing to compute."""

    def of(self, utterance: Utterance) -> LipFrames | None:
        """Those with its id, or else of a copy that shows the same pictures."""
        copies = self._by_source.get(utterance.source, {})
        row = self._by_id.get(utterance.id, copies.get(utterance.video_spoiling))
        if row is None and copies:
            raise AsrkitError(
                f"{self._archive.name} has its video only with another spoiling. Compute the "
                "audio features and the lip features from the same archive."
            )
        return None if row is None else self._read(row)

    def spoiled(self, utterance: Utterance) -> list[LipFrames]:
        """Those of each spoiled copy of its recording."""
        copies = self._by_source.get(utterance.source, {})
        return [self._read(row) for spoiling, row in copies.items() if spoiling]

    def _read(self, row: int) -> LipFrames:
        return LipFrames(*(self._archive.rows_at(row, x) for x in ("features", "confidence")))


@dataclass(frozen=True)
class FilmedLips:
    """The features that a front end describes, computed from each utterance's video file."""

    front_end: FrontEnd
    level_rate: float  # frames a second of the stream `level`, which tells who talks

    def prepare(self, batch: Batch) -> None:
        """Track each video once for all its copies."""
        videos: dict[object, Batch] = defaultdict(list)
        for u in usable(batch):
            if u.video:
                videos[u.video, u.video_start, u.seconds, u.video_spoiling].append(u)
        for copies in videos.values():
            with suppress(AsrkitError):  # `of` meets it again, and it is then one utterance's fault
                self._watch(copies)

    def of(self, utterance: Utterance) -> LipFrames | None:
        """None if it has no video file."""
        if not utterance.video:
            return None
        if _TRUST not in utterance.streams:
            self._watch([utterance])
        return LipFrames(utterance.streams.pop(_FEATURES), utterance.streams.pop(_TRUST))

    def _watch(self, copies: Batch) -> None:
        from asrkit.stages.common.watching import watch  # imports scikit-image and PyAV
        from asrkit.visual.lips import Copy, Lips

        lips = Lips(**{x: y for x, y in self.front_end.analysis.items() if x != "kind"})
        watched, nothing = [replace(u, streams={}) for u in copies], np.zeros(0, np.float32)
        levels = [u.streams.get("level", nothing) for u in copies]
        step = self.level_rate / FRAME_RATE
        sounds = [Copy(x[np.arange(0, len(x) - 1, step).astype(int)]) for x in levels]
        remarks = watch(watched, sounds, lips, self.front_end.hints.get("picture", "auto"), None)
        for utterance, found, remark in zip(copies, watched, remarks, strict=True):
            utterance.streams[_FEATURES] = found.streams.get("features", nothing)
            utterance.streams[_TRUST] = found.streams.get("confidence", nothing)
            if remark:
                utterance.remark(remark)
