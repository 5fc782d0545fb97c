"""Encode one varied copy of LibriSpeech's phrases and lone words, with their states.

usage: encode.py SPEECH.h5 FIRST.h5 FOLDER [--noise FOLDER]... [--room FOLDER]...
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
from pieces import RATE, Piece, lone_words, phrases

import asrkit
from asrkit.arrays import Array
from asrkit.corpus.noises import noise_sources
from asrkit.corpus.rooms import room_sources
from asrkit.encoder.loading import load_encoder
from asrkit.estimation.copies import Copy, varied_copy
from asrkit.estimation.encoded import Batch
from asrkit.frontend.augmentation import training_noise
from asrkit.frontend.channels import microphone, narrowband
from asrkit.frontend.mixing import power, seeded
from asrkit.parallel import Workers, in_lists, ordered_map, usable_cores
from asrkit.search.recognition import Aligner
from asrkit.training.recipes import any_room

_BATCH_RECORDINGS = 16
_QUIET_SHARE, _QUIET_SNRS = 0.3, (25, 55)  # dB; padding must not be digital silence
_NARROW_SHARE = 0.15  # at 8 kHz, besides the telephones of `varied_copy`
_KINDS_OF_COPY = 4


class Copier:
    """Makes the frames and states of a recording's pieces."""

    def __init__(self, speech: Path, first: Path, noises: list[str], rooms: list[str]) -> None:
        self.speech, self._first = asrkit.open_archive(speech), asrkit.load_model(first).content
        self._aligner, self._encoder = Aligner(self._first, self._first.vocabulary), load_encoder()
        self._noise = training_noise(
            lambda rng: self.speech.rows_at(int(rng.integers(len(self.speech))), "audio"),
            list(noise_sources(noises, RATE).values()),
            RATE,
        )
        self._room = partial(any_room, list(room_sources(rooms, RATE).values()), RATE)

    def __call__(self, row: int, seed: str) -> dict[str, list[Batch]]:
        utterance, first = self.speech.at(row, ["audio"]), self._first
        audio, rng = utterance.streams["audio"], seeded(0, seed, utterance.id)
        mfcc = asrkit.Features()(asrkit.log_mel(audio, asrkit.Spectrum(RATE)))
        path = self._aligner.align(mfcc, utterance.text.split())
        assert first.silence is not None
        whole, pause = Piece(audio, path.states), first.states_of([first.silence])
        pieces = {
            "phrases": phrases(whole, path, rng),
            "words": list(lone_words(whole, path, pause[len(pause) // 2], rng)),
        }
        return {kind: [self._encoded(x, rng) for x in some] for kind, some in pieces.items()}

    def _encoded(self, piece: Piece, rng: np.random.Generator) -> Batch:
        if rng.random() < _QUIET_SHARE:
            copy = Copy(self._in_quiet(piece.audio, rng))
        else:
            turn = int(rng.integers(_KINDS_OF_COPY))
            copy = varied_copy(piece.audio, RATE, turn, rng, noise=self._noise, room=self._room)
        audio = narrowband(copy.audio, RATE, rng) if rng.random() < _NARROW_SHARE else copy.audio
        frames = self._encoder(audio, RATE).astype(np.float16)
        return frames, copy.states(self._first, piece.states, len(frames))

    def _in_quiet(self, audio: Array, rng: np.random.Generator) -> Array:
        noise, snr = self._noise(rng, len(audio)), rng.uniform(*_QUIET_SNRS)
        gain = (power(audio) / (power(noise) + 1e-20)) ** 0.5 * 10 ** (-snr / 20)
        return microphone(audio + noise * np.float32(gain), RATE, rng)


def main() -> None:
    """Write KIND-NUMBER.frames.npy and .states.npy. The folder's name seeds the copy."""
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("speech", "first", "folder"):
        parser.add_argument(name, type=Path)
    for name in ("--noise", "--room"):
        parser.add_argument(name, action="append", default=[])
    given = parser.parse_args()
    copier, folder = Copier(given.speech, given.first, given.noise, given.room), given.folder
    folder.mkdir(parents=True, exist_ok=True)

    def work(rows: list[int]) -> list[dict[str, list[Batch]]]:
        return [copier(row, folder.name) for row in rows]

    order = seeded(0, folder.name).permutation(len(copier.speech)).tolist()
    batches = ordered_map(work, in_lists(order, _BATCH_RECORDINGS), Workers(usable_cores()).threads)
    for number, found in enumerate(batches):
        for kind in found[0]:
            frames, states = zip(*(piece for x in found for piece in x[kind]), strict=True)
            np.save(folder / f"{kind}-{number:03}.frames.npy", np.concatenate(frames))
            np.save(folder / f"{kind}-{number:03}.states.npy", np.concatenate(states))


if __name__ == "__main__":
    main()
