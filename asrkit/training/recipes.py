"""The two ways in which `train` gets from clean recordings to a front end and a model."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol

import numpy as np

from asrkit.acoustic.model import Model
from asrkit.archive.reader import BATCH_SECONDS, Archive
from asrkit.archive.trained import Trained
from asrkit.arrays import Array
from asrkit.corpus.noises import noise_files, noise_sources
from asrkit.corpus.rooms import room_files, room_sources
from asrkit.encoder.model import Encoder
from asrkit.estimation.copies import Copy, copies_for, varied_copy
from asrkit.estimation.encoded import Batch as Frames
from asrkit.frontend.augmentation import training_noise
from asrkit.frontend.mixing import seeded
from asrkit.frontend.rooms import RoomSource, simulated_response
from asrkit.messages import inform
from asrkit.pipeline.flow import Flow, Log, needing
from asrkit.pipeline.run import Run
from asrkit.pipeline.stage import Pipeline, through
from asrkit.stages.augment import Augment
from asrkit.stages.common.clean_speech import clean_speech
from asrkit.stages.featurize import EncoderFeatures, Mfcc
from asrkit.stages.mask import LearnedMask
from asrkit.stages.reconstruct import Reconstruct
from asrkit.stages.subset import selection
from asrkit.training.frames import (
    FrameStore,
    Joined,
    StateLabeller,
    model_of_frames,
    shuffled_tasks,
)
from asrkit.training.phonetic import with_phonetic_view
from asrkit.training.train_hmm import TrainHmm
from asrkit.training.train_mask import TrainMask
from asrkit.utterance import Batch

_MEASURED_ROOM_SHARE = 0.4  # of the rooms; a few measured ones are less varied than simulated ones
_MASK_STEPS_PER_SECOND = 2  # of speech, up to `train-mask`'s default


@dataclass(frozen=True)
class Material:
    """What there is to train on."""

    speech: Archive
    held_out: Collection[str]  # source ids
    noises: tuple[str, ...]
    rooms: tuple[str, ...]
    seed: int

    @property
    def seconds(self) -> float:
        """The length of the speech."""
        return float(self.speech.column("seconds", range(len(self.speech))).sum())


class Recipe(Protocol):
    """It does once whatever the trial and the final model can share."""

    front: Pipeline

    def model(self, *, with_held_out: bool) -> Trained[Model]:
        """Train on all the speech, or without what is held out."""


class EncoderRecipe:
    """A small model on a pretrained encoder's frames of noisy, reverberant copies."""

    def __init__(
        self, run: Run, material: Material, trainer: TrainHmm, features: EncoderFeatures
    ) -> None:
        self._run, speech = run, material.speech
        features = features.packed()  # a failure to fetch it comes before any long work
        self.front, self._encoder = Pipeline(features), features.trained.content
        self._front_end = features.front_end(speech.schema.streams["audio"])
        inform("aligning the transcripts")
        mfcc = through(run, Mfcc(skip_bad=trainer.skip_bad), speech)
        trainer.start(run)
        first = trainer.first_model(run, mfcc)
        added = noise_files(material.noises) | room_files(material.rooms)
        self._first = replace(
            first, provenance=run.learned(first.provenance.with_noises(added), speech)
        )
        self._kept, self._held = encoded_copies(
            run, material, features.trained.content, first.content, mfcc, skip_bad=trainer.skip_bad
        )

    def model(self, *, with_held_out: bool) -> Trained[Model]:
        stores = [self._kept, self._held] if with_held_out else [self._kept]
        model = model_of_frames(self._run, self._first.content, *stores)
        model = with_phonetic_view(model, self._encoder, Joined(stores))
        return Trained(model, self._front_end, self._first.provenance)


def encoded_copies(
    run: Run, material: Material, encoder: Encoder, first: Model, clean: Archive, *, skip_bad: bool
) -> list[FrameStore]:
    """Those of the speech that is kept, and of that which is held out.

    Their states are those that `first` finds in its features of the `clean` speech.
    """
    speech, seed = material.speech, material.seed
    rate, copies = int(speech.schema.streams["audio"].rate), copies_for(material.seconds)
    recorded = list(noise_sources(material.noises, rate).values())
    noise = training_noise(clean_speech(run, speech, skip_bad=skip_bad), recorded, rate)
    room = partial(any_room, list(room_sources(material.rooms, rate).values()), rate)
    label = StateLabeller(first)

    def work(rows: list[int], _: Log) -> tuple[Batch, list[Frames]]:
        batch, found = needing([speech.at(row, ["audio"]) for row in rows], ["audio"]), []
        for row, utterance in zip(rows, batch, strict=True):
            if (
                not utterance.is_usable
                or (states := label(utterance, clean.rows_at(row, "features"))) is None
            ):
                utterance.pass_over()
                continue
            audio = utterance.streams["audio"]
            for number in range(1 + copies):
                rng, copy = seeded(seed, utterance.id, str(number)), Copy(audio)
                if number:
                    copy = varied_copy(audio, rate, number + row, rng, noise=noise, room=room)
                frames = encoder(copy.audio, rate).astype(np.float16)
                found.append((frames, copy.states(first, states, len(frames))))
        return batch, found

    inform(f"encoding each recording, and {copies} copies in noise, rooms and channels")
    run.label = "encoding"
    is_held = np.isin(speech.column("source", range(len(speech))), list(material.held_out))
    stores = []
    for chosen in (~is_held, is_held):
        rows = np.flatnonzero(chosen).tolist()
        tasks = shuffled_tasks(speech, rows, BATCH_SECONDS / (1 + copies))
        stores.append(FrameStore(run))
        with run.map(work, tasks, len(rows), may_fork=False) as results:
            for found in results:
                stores[-1].append(found)
    return stores


def any_room(measured: list[RoomSource], rate: int, rng: np.random.Generator) -> Array:
    """The response of a measured room or a simulated one."""
    if measured and rng.random() < _MEASURED_ROOM_SHARE:
        return measured[rng.integers(len(measured))](rng)
    return simulated_response(rng, rate)


class MfccRecipe:
    """A learned mask, and a speaker-adapted model of what it leaves of noisy copies."""

    def __init__(self, run: Run, material: Material, trainer: TrainHmm) -> None:
        self._run, self._held_out = run, material.held_out
        units = "triphone" if trainer.lexicon is not None else None
        self._trainer = replace(trainer, units=units, lda=40, sat=True, gaussians=8, network=True)
        steps = min(TrainMask.steps, math.ceil(_MASK_STEPS_PER_SECOND * material.seconds))
        masking = TrainMask(
            material.noises, steps=steps, seed=material.seed, skip_bad=trainer.skip_bad
        )
        masking.start(run)
        mask = masking.result(run, self._kept(material.speech))
        self.front = LearnedMask(mask) | Reconstruct() | Mfcc()
        copies = Augment(
            material.noises, material.rooms, seed=material.seed, skip_bad=trainer.skip_bad
        )
        self._features = through(run, copies | self.front, material.speech)

    def model(self, *, with_held_out: bool) -> Trained[Model]:
        self._trainer.start(self._run)
        return self._trainer.result(
            self._run, self._features if with_held_out else self._kept(self._features)
        )

    def _kept(self, archive: Archive) -> Flow:
        return selection(archive, lambda utterance: utterance.source not in self._held_out)
