"""Listen to a live stream, and print each sentence soon after it ends.

Standard input is a WAV stream, or 16-bit little-endian mono samples at --rate. Each sentence is a
line of JSON: its text, start, end, confidence and words, and when it was decided. Times are in
seconds from the start of the stream.

Examples:
  asrkit listen --system system.h5 --rate 16000
  arecord -q -f S16_LE -r 16000 | asrkit listen --system english --grammar phrases.txt
"""

import io
import json
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from typing import cast

import numpy as np

from asrkit.archive.files import write_now
from asrkit.arrays import Array
from asrkit.corpus.live import LiveSound, microphone, piped_sound
from asrkit.errors import AsrkitError
from asrkit.messages import counted, inform, warn
from asrkit.pipeline.run import Input, Run
from asrkit.pipeline.settings import setting
from asrkit.systems.finding import LIVE_NGRAM_PAUSE, LIVE_PAUSE
from asrkit.systems.listener import Listener, Sentence
from asrkit.systems.system import System
from asrkit.systems.transcribe import SystemSettings, word_records

_TOLERATED_LAG = 2.0  # seconds; it is reported again each time that it doubles


class Listen(SystemSettings, command="listen"):
    """Write the sentences of a live stream."""

    inputs, is_binary = 0, False

    rate: int | None = setting(
        None, "In Hz.", between=(1000, 384_000), shown="the WAV header's or the microphone's"
    )
    microphone: bool = setting(False, "Listen to the default input. Needs asrkit[microphone].")
    channel: int | None = setting(
        None, "The channel to take, counting from 1.", between=(1, None), shown="their mean"
    )
    min_pause: float | None = setting(
        None,
        "The pause that sets a sentence off, in seconds.",
        between=(0.1, 60),
        shown=f"{LIVE_PAUSE}, or {LIVE_NGRAM_PAUSE} with an n-gram",
    )

    def check_output(self, run: Run) -> None:
        if run.output:
            raise AsrkitError("its lines are written as they come. Use > or `tee` in place of -o.")

    def write(self, run: Run, *inputs: Input) -> None:
        if not self.microphone and (sys.stdin is None or sys.stdin.isatty()):
            raise AsrkitError(
                "there is no sound. Pipe some to standard input, or use --microphone."
            )
        system = self.loaded(run, min_pause=self.min_pause)
        _warm_up(system)
        with (
            microphone(self.rate)
            if self.microphone
            else nullcontext(piped_sound(cast(io.BufferedIOBase, sys.stdin.buffer), self.rate))
        ) as sound:
            listener, count = Listener(system, sound.rate), 0
            if remark := system.bandwidth_remark(sound.rate):
                warn(f"the stream: {remark}")
            inform(f"listening at {sound.rate} Hz")
            try:
                for chunk in paced(sound):
                    count += _print(listener.accept(self._chosen(chunk)))
                count += _print(listener.finish())
            except KeyboardInterrupt:
                # What is under way stays unsaid: nothing should be acted on after a stop.
                raise SystemExit(130) from None
        inform(f"{counted(count, 'sentence')} heard")

    def _chosen(self, chunk: Array) -> Array:
        if self.channel and self.channel > (count := chunk.shape[1]):
            raise AsrkitError(
                f"the stream has no channel {self.channel}. Give --channel 1 to {count}."
            )
        return chunk[:, self.channel - 1] if self.channel else chunk


def _warm_up(system: System) -> None:
    """Load the kernels and the encoder now, so that the first sentence does not wait for them."""
    rate = system.rate or 16_000
    seconds = np.arange(rate) / rate
    chirp = np.float32(np.sin(3000 * seconds**2) * np.sin(np.pi * seconds) ** 8)
    Listener(system, rate).accept(chirp)
    system(chirp, rate)


def paced(sound: LiveSound, clock: Callable[[], float] = time.monotonic) -> Iterator[Array]:
    """The chunks, with a warning if dealing with them takes longer than they last.

    Time spent waiting for them does not count, so neither a slow source nor a fast one is a lag.
    """
    lag, tolerated = 0.0, _TOLERATED_LAG
    for chunk in sound.chunks:
        started = clock()
        yield chunk
        lag = max(0, lag + clock() - started - len(chunk) / sound.rate)
        if lag > tolerated:
            warn(
                f"{lag:.0f} s behind the stream, so lines are late and the recorder may drop "
                "sound. Read each line promptly, and leave `listen` more of a core."
            )
            tolerated = 2 * lag
        elif not lag:
            tolerated = _TOLERATED_LAG


def _print(sentences: Iterable[Sentence]) -> int:
    count = 0
    for sentence in sentences:
        record = {
            name: round(value, 3) if isinstance(value, float) else value
            for name, value in sentence._asdict().items()
        } | {"words": word_records(sentence.words)}
        write_now(sys.stdout.buffer, f"{json.dumps(record, ensure_ascii=False)}\n".encode())
        count += 1
    return count
