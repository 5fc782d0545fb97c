"""Make a small synthetic audio-visual corpus of digits.

It is for demos and tests. Each seed has its own voices, and whatever is made from the corpus is
labelled synthetic.

Example:
  asrkit synth --seed 1 --voices 4 -o test.h5
"""

from collections.abc import Collection, Iterator

import numpy as np

from asrkit.archive.container import Provenance
from asrkit.archive.frontend import FrontEnd
from asrkit.archive.schema import Schema, Stream, audio_stream
from asrkit.arrays import content_key
from asrkit.corpus.synth import lexicon_text, synthesize
from asrkit.corpus.synth_mouth import FRAME_RATE, SHAPE
from asrkit.errors import AsrkitError
from asrkit.pipeline.flow import Flow, Log, Task
from asrkit.pipeline.run import Input, Run
from asrkit.pipeline.settings import keep_setting, seed_setting, setting
from asrkit.pipeline.stage import Stage
from asrkit.utterance import Batch

_ALLOWED_SECONDS = 5.0  # for an utterance, which takes long to make for its length


class Synth(Stage, command="synth"):
    """Synthetic English digit strings with a talking mouth, for demos and tests."""

    inputs = 0

    voices: int = setting(8, "Number of voices.", between=(1, 10_000))
    utterances: int = setting(20, "Digit strings per voice.", between=(1, 10_000))
    rate: int = setting(16_000, "Sample rate, Hz.", between=(8000, 48_000))
    seed: int = seed_setting()
    print_lexicon: bool = setting(False, "Only print the digits' pronunciations.")
    keep: tuple[str, ...] = keep_setting()

    def check_output(self, run: Run) -> None:
        run.check_output(binary=not self.print_lexicon)

    def write(self, run: Run, *inputs: Input) -> None:
        if self.print_lexicon:
            run.write_text([lexicon_text()])
        else:
            super().write(run)

    def flow(self, run: Run, *inputs: Input) -> Flow:
        if self.print_lexicon:
            raise AsrkitError("--print-lexicon gives no archive. Use it only in a command alone.")
        every = range(self.voices * self.utterances)

        def tasks(seconds: float) -> Iterator[Task]:
            size = max(1, int(seconds / _ALLOWED_SECONDS))
            for start in every[::size]:
                rows = every[start : start + size]
                yield Task(len(rows), len(rows) * _ALLOWED_SECONDS, rows)

        def make(rows: range, wanted: Collection[str], log: Log) -> Batch:
            places = (divmod(row, self.utterances) for row in rows)
            batch = [synthesize(*place, seed=self.seed, rate=self.rate) for place in places]
            for utterance in batch:
                utterance.recording = content_key(utterance.streams["audio"])
            return batch

        video = Stream(FRAME_RATE, FrontEnd(), SHAPE, np.dtype("u1"))
        schema = Schema({"audio": audio_stream(self.rate), "video": video}, keep=self.keep)
        provenance = self.after(Provenance(synthetic=True))
        return Flow("the synthetic corpus", schema, provenance, len(every), tasks, make, tuple)
