"""`asrkit featurize --kind lips`: each video is decoded once, however many copies use it."""

import pickle
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass

from asrkit.archive.frontend import FrontEnd
from asrkit.archive.reader import Archive
from asrkit.archive.schema import Stream
from asrkit.cli.messages import note
from asrkit.cli.runner import Run
from asrkit.errors import AsrkitError
from asrkit.stages.watching import watch
from asrkit.utterance import Batch, Utterance, for_each
from asrkit.visual import FRAME_RATE
from asrkit.visual.lips import Lips

_WRITTEN = ("features", "confidence")
_VIDEO_SECONDS_PER_BATCH = 20.0


@dataclass(frozen=True)
class _Task:
    rows: range
    fresh: set[str]  # the ids of the first utterances to use their videos

    def __len__(self) -> int:
        return len(self.rows)


def featurize_lips(run: Run, archive: Archive, lips: Lips, picture: str) -> None:
    """Write lip features and tracking confidence. A useless video is named, and stops nothing."""
    inline = archive.schema.streams.get("video")
    uses = Counter(u.video_key for u in archive.utterances() if u.video or inline)
    if not uses:
        raise AsrkitError(
            f"{archive.name} has no video. Import video files, or a folder with a video.scp."
        )
    front_end = FrontEnd({"kind": "lips"} | asdict(lips))
    features, confidence = (Stream(FRAME_RATE, front_end, shape) for shape in ((lips.dims,), ()))
    schema = archive.schema.writing(
        {"features": features, "confidence": confidence}, ["tracking"], run.keep
    )
    needed = archive.schema.streams.keys() & {*schema.streams, "video"} - {*_WRITTEN}

    def describe(utterance: Utterance) -> None:
        utterance.remark = watch(utterance, lips, picture, inline.rate if inline else None)

    def tasks() -> Iterator[_Task]:
        seen = set()
        for rows in archive.batches(_VIDEO_SECONDS_PER_BATCH * min(8, len(archive) / len(uses))):
            fresh = set()
            for utterance in archive.read(rows):
                if not utterance.skipped and utterance.video_key not in seen:
                    seen.add(utterance.video_key)
                    fresh.add(utterance.id)
            yield _Task(rows, fresh)

    def work(task: _Task) -> Batch:
        batch = archive.read(task.rows, needed)
        for_each([utterance for utterance in batch if utterance.id in task.fresh], describe)
        return batch

    with tempfile.TemporaryFile() as spool:
        stored: dict[object, int] = {}  # where in the spool a shared video's result lies

        def share(batch: Batch) -> None:
            for utterance in (u for u in batch if not u.skipped):
                if utterance.remark:
                    note(f"utterance {utterance.source}: {utterance.remark}")
                if (key := utterance.video_key) in stored:
                    spool.seek(stored[key])
                    utterance.problem, streams = pickle.load(spool)
                    utterance.streams |= streams
                elif uses[key] > 1:
                    stored[key] = spool.seek(0, 2)
                    streams = {x: y for x, y in utterance.streams.items() if x in _WRITTEN}
                    pickle.dump((utterance.problem, streams), spool)
                trust = utterance.streams.get("confidence")
                utterance.measures["tracking"] = 0.0 if trust is None else float(trust.mean())
                utterance.idle = not (utterance.problem or "features" in utterance.streams)

        run.write(schema, run.provenance(archive.provenance), work, tasks(), len(archive), share)
