"""An encoder's frames with their states, kept on disk for training, and the model made of them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from asrkit.acoustic.model import Model
from asrkit.archive.reader import BATCH_SECONDS, Archive
from asrkit.arrays import Array
from asrkit.errors import AsrkitError
from asrkit.estimation.copies import Copy
from asrkit.estimation.encoded import Batch, train_on_frames
from asrkit.frontend.mixing import seeded
from asrkit.messages import progress
from asrkit.pipeline.flow import Log, Task, needing
from asrkit.pipeline.run import Run
from asrkit.scratch import temporary_folder
from asrkit.search.recognition import Aligner
from asrkit.stages.common.transcripts import Transcripts
from asrkit.utterance import Utterance, usable

_BAR_STEPS = 100


class FrameStore(Sequence[Batch]):
    """Batches of float16 frames and their states, in temporary files that go with the run."""

    def __init__(self, run: Run) -> None:
        self._folder = run.enter_context(temporary_folder())
        self._length = 0

    def append(self, utterances: list[Batch]) -> None:
        """Store some utterances as one batch."""
        if utterances:
            for path, parts in zip(
                self._paths(self._length), zip(*utterances, strict=True), strict=True
            ):
                np.save(path, np.concatenate(parts))
            self._length += 1

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, number: Any) -> Any:
        frames, states = self._paths(range(self._length)[number])
        return np.load(frames, mmap_mode="r"), np.load(states)

    def _paths(self, number: int) -> Iterator[Path]:
        return (self._folder / f"{name}{number}.npy" for name in ("frames", "states"))


class Joined(Sequence[Batch]):
    """Several stores as one."""

    def __init__(self, stores: Sequence[FrameStore]) -> None:
        self._places = [(store, number) for store in stores for number in range(len(store))]

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, number: Any) -> Any:
        store, place = self._places[number]
        return store[place]


class StateLabeller:
    """Gives the state of each MFCC frame of an utterance that a model was trained on."""

    def __init__(self, model: Model) -> None:
        self._aligner = Aligner(model, model.vocabulary)
        self._transcripts = Transcripts(model.lexicon, "", "")
        self._known = set(map(model.lexicon.headword, model.vocabulary))
        self._lexicon = model.lexicon
        self._lead = 1 if model.projection else 0  # an encoder's frames begin sooner than MFCC's

    def __call__(self, utterance: Utterance, mfcc: Array) -> Array | None:
        """None for an utterance that the model's training had to leave out, and has named."""
        words = self._transcripts.split(utterance.text)
        if not all(x in self._lexicon and self._lexicon.headword(x) in self._known for x in words):
            return None
        with suppress(AsrkitError):
            if utterance.has_text:
                return self._aligner.align(mfcc, words).states[self._lead :]
        return None


def timed_by(archive: Archive, utterance: Utterance) -> str:
    """The id whose alignment it takes. A copy as long as its clean original takes that one's."""
    row = archive.row_of(utterance.source)
    original = utterance if row is None else archive.at(row)
    is_alike = (original.seconds, original.text) == (utterance.seconds, utterance.text)
    return original.id if is_alike and not (original.noise or original.skipped) else utterance.id


def aligned_frames(run: Run, archive: Archive, first: Model) -> FrameStore:
    """An archive's encoder frames, with the states that a model finds in its MFCC."""
    store, label = FrameStore(run), StateLabeller(first)

    def work(rows: list[int], _: Log) -> tuple[list[Utterance], list[Batch]]:
        batch, found = [archive.at(row, ["features"]) for row in rows], []
        for utterance in usable(needing(batch, ["features"])):
            frames = utterance.streams["features"].astype(np.float16)
            mfcc = archive.rows_at(archive.row_of(timed_by(archive, utterance)) or 0, "mfcc")
            if (states := label(utterance, mfcc)) is None:
                utterance.pass_over()
            else:
                found.append((frames, Copy(frames[:0, 0]).states(first, states, len(frames))))
        return batch, found

    with run.map(
        work, shuffled_tasks(archive, range(len(archive)), BATCH_SECONDS), len(archive)
    ) as results:
        for found in results:
            store.append(found)
    return store


def shuffled_tasks(archive: Archive, rows: Sequence[int], seconds: float) -> Iterator[Task]:
    """The rows in lists of about that length. A network must not meet a corpus word by word."""
    lengths = archive.column("seconds", range(len(archive)))
    chosen, total = [], 0.0
    for row in seeded(0, "order").permutation(rows).tolist():
        chosen.append(row)
        total += lengths[row]
        if total >= seconds:
            yield Task(len(chosen), total, chosen)
            chosen, total = [], 0.0
    if chosen:
        yield Task(len(chosen), total, chosen)


def model_of_frames(run: Run, first: Model, *stores: FrameStore) -> Model:
    """A model of the stored frames, with the units and words of the `first` that aligned them."""
    with progress("training", _BAR_STEPS) as advance:
        shown = 0

        def report(step: int, steps: int) -> None:
            nonlocal shown
            advance(_BAR_STEPS * step // steps - shown)
            shown = _BAR_STEPS * step // steps

        projection, model = train_on_frames(
            first, Joined(stores), jobs=run.workers.jobs, report=report
        )
    return replace(model, projection=projection)
