"""Commands in varied conditions, and sounds to reject, for trying a system on."""

from collections.abc import Collection, Iterator, Sequence
from functools import partial
from importlib.resources import as_file, files
from pathlib import Path

import numpy as np

from asrkit.archive.container import Provenance
from asrkit.archive.reader import Archive
from asrkit.archive.schema import Schema, audio_stream
from asrkit.arrays import Array
from asrkit.corpus.audio import audio_files, read_audio, resample
from asrkit.corpus.noises import noise_sources
from asrkit.errors import AsrkitError
from asrkit.estimation.copies import varied_copy
from asrkit.estimation.non_commands import as_recorded, joined_halves, piece_of
from asrkit.frontend.augmentation import training_noise, without_outer_pauses
from asrkit.frontend.mixing import excerpt, seeded
from asrkit.frontend.rooms import simulated_response
from asrkit.parallel import Cached
from asrkit.pipeline.flow import Flow, Log, Task
from asrkit.utterance import Batch, Utterance

# The kinds of example, which an utterance has as its `source`.
CLEAN, VARIED, OTHER, GIVEN_OTHER = "clean", "varied", "other", "given"
REVERSED, JOINED, NOISE, CHATTER = "reversed", "joined", "noise", "chatter"
_NON_COMMANDS = {OTHER: 280, REVERSED: 40, JOINED: 40, NOISE: 30}  # how many, of a second each
_MOST_CLEAN_SECONDS, _VARIED_SECONDS = 300, 200
_MOST_COPIES = 10
_VARIED_SHARE = 0.7  # of the non-commands
_LENGTHS = (0.6, 1.4)  # of a piece of other speech, beside a command's
_LONGEST_PIECE, _CHATTER_SECONDS, _CHATTERS = 6.0, 2.0, 20
_TASK_EXAMPLES = 25


def other_speech_files(paths: Sequence[str]) -> list[Path]:
    """The recordings that `--other-speech` names."""
    found: list[Path] = []
    for path in map(Path, paths):
        if not (recordings := list(audio_files(path)) if path.is_dir() else [path]):
            raise AsrkitError(f"{path} has no audio files. Check the path of --other-speech.")
        if not path.exists():
            raise AsrkitError(f"{path} does not exist. Give --other-speech a file or a folder.")
        found += recordings
    return found


class Examples:
    """Made at `rate` Hz from some rows of an archive, whenever and wherever they are needed."""

    def __init__(
        self,
        speech: Archive,
        rows: Sequence[int],
        rate: int,
        *,
        noises: Sequence[str] = (),
        other_speech: Sequence[Path] = (),
        seed: int = 0,
    ) -> None:
        self._speech, self._rate, self._seed, self._given = speech, rate, seed, other_speech
        order = seeded(seed, "examples").permutation(rows)
        seconds = speech.column("seconds", range(len(speech)))[order]
        self._rows = order[: 1 + np.searchsorted(seconds.cumsum(), _MOST_CLEAN_SECONDS)].tolist()
        self._seconds = max(1.0, float(seconds.mean()))
        with as_file(files("asrkit") / "ready" / "other-speech.opus") as path:
            self._shipped = _read(path, rate)
        self._load = Cached(partial(_read, rate=rate), 4)
        noise = training_noise(self._own, list(noise_sources(noises, rate).values()), rate)
        self._noise = noise
        self._vary = partial(varied_copy, noise=noise, room=partial(simulated_response, rate=rate))

    def chatter(self) -> Flow:
        """Some speech at large."""
        return self._flow({CHATTER: _CHATTERS})

    def trials(self, *, with_non_commands: bool) -> Flow:
        """The recordings, copies of them in noise and rooms, and sounds that have no transcript."""
        copies = min(_MOST_COPIES * len(self._rows), round(_VARIED_SECONDS / self._seconds))
        counts = {CLEAN: len(self._rows), VARIED: copies}
        if with_non_commands:
            counts |= {kind: round(n / self._seconds) for kind, n in _NON_COMMANDS.items()}
            counts[GIVEN_OTHER] = counts[OTHER] if self._given else 0
        return self._flow(counts)

    def _flow(self, counts: dict[str, int]) -> Flow:
        listed = [(kind, number) for kind, count in counts.items() for number in range(count)]

        def tasks(_: float) -> Iterator[Task]:
            for start in range(0, len(listed), _TASK_EXAMPLES):
                some = listed[start : start + _TASK_EXAMPLES]
                yield Task(len(some), len(some) * self._seconds, some)

        def make(some: list[tuple[str, int]], wanted: Collection[str], log: Log) -> Batch:
            return [self._example(kind, number) for kind, number in some]

        schema = Schema({"audio": audio_stream(self._rate)})
        return Flow("the examples", schema, Provenance(), len(listed), tasks, make, tuple)

    def _example(self, kind: str, number: int) -> Utterance:
        rng, text = seeded(self._seed, kind, str(number)), ""
        if kind in (CLEAN, VARIED):
            row = self._rows[number % len(self._rows)]
            audio, text = self._audio(row), self._speech.at(row, []).text
            is_varied = kind == VARIED
        elif kind == CHATTER:
            samples = round(_CHATTER_SECONDS * self._rate)
            audio, is_varied = excerpt(self._shipped, rng, samples), False
        else:
            audio, is_varied = self._non_command(kind, rng), rng.random() < _VARIED_SHARE
        if is_varied:
            audio = self._vary(audio, self._rate, int(rng.integers(1 << 16)), rng).audio
        example = Utterance(f"{kind}-{number}", kind, text=text, has_text=True)
        example.seconds = len(audio) / self._rate
        example.streams["audio"] = audio.astype(np.float32)
        return example

    def _non_command(self, kind: str, rng: np.random.Generator) -> Array:
        own, rate = self._own(rng), self._rate
        if kind == REVERSED:
            return own[::-1]
        if kind == NOISE:  # babble of the commands is among its kinds
            return self._noise(rng, len(own))
        if kind == JOINED:  # a reversed half keeps two like commands from making a third
            return as_recorded(joined_halves(own, self._own(rng)[::-1], rate, rng), rate, rng)
        seconds = len(own[without_outer_pauses(own, rate)]) / rate * rng.uniform(*_LENGTHS)
        speech = self._shipped
        if kind == GIVEN_OTHER:
            speech = self._load(self._given[int(rng.integers(len(self._given)))])
        return as_recorded(piece_of(speech, rate, min(seconds, _LONGEST_PIECE), rng), rate, rng)

    def _own(self, rng: np.random.Generator) -> Array:
        return self._audio(self._rows[rng.integers(len(self._rows))])

    def _audio(self, row: int) -> Array:
        stored = int(self._speech.schema.streams["audio"].rate)
        return resample(self._speech.rows_at(row, "audio"), stored, self._rate)


def _read(path: Path, rate: int) -> Array:
    sound = read_audio(path)
    return resample(sound.samples, sound.rate, rate)
