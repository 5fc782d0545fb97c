"""`asrkit augment`."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import click
import numpy as np

from asrkit.archive.reader import BATCH_SECONDS, open_archive
from asrkit.cli import options
from asrkit.cli.clean_speech import clean_speech
from asrkit.cli.options import Number
from asrkit.cli.runner import Run
from asrkit.cli.snrs import Snr, training_range
from asrkit.cli.spelling import imported_as_phones
from asrkit.corpus.noises import noise_files, noise_sources
from asrkit.errors import AsrkitError
from asrkit.frontend.augmentation import at_speed, training_noise, without_outer_pauses
from asrkit.frontend.mixing import NoiseSource, mix, power, seeded
from asrkit.utterance import Batch, Utterance

_NOISE = "varied"
_CLEAN_EVERY = 4  # copies
_TRIMMED_SHARE, _PADDED_SHARE, _WORDLESS_SHARE = 0.25, 0.3, 0.06
_MAX_PADDING = 0.4  # seconds


@click.command()
@options.archive_input
@options.training_noises
@training_range("0:20")
@click.option(
    "--copies",
    default=8,
    type=click.IntRange(2, 100),
    help=f"Of each utterance, with the original. One in {_CLEAN_EVERY} stays clean.",
)
@click.option(
    "--speed",
    default=0.1,
    type=Number(0, 0.3),
    help="The largest share by which a copy is faster or slower; 0 keeps all times as they are.",
)
@options.seed
@options.stage(keep=False)
def command(
    run: Run,
    source: Path | None,
    noises: tuple[str, ...],
    snr: Snr,
    copies: int,
    speed: float,
    seed: int,
) -> None:
    """Make a multi-condition training set from clean speech.

    Each copy of a speaker is a new one, with a speed and pitch of their own. Its noise
    and its SNR are drawn anew for each utterance. Ids and speakers gain a suffix such as -copy2.

    \b
    Example:
      asrkit augment train.h5 --noise noises/ -o multi.h5
    """
    run.protect(map(Path, noises))
    with open_archive(source) as archive:
        stream = archive.schema.streams[archive.require("audio")]
        rate = int(stream.rate)
        if copied := next((u for u in archive.utterances() if re.search(r"-copy\d+$", u.id)), None):
            raise AsrkitError(
                f"utterance {copied.id} is named as a copy, so ids could clash. Give the original "
                "archive, and raise --copies for more."
            )
        recorded = list(noise_sources(noises, rate).values())
        screening = replace(run)  # the closing count is of the copies, and of the failures
        noise = training_noise(clean_speech(screening, archive), recorded, rate)
        run.failed = screening.failed
        has_pauses = not imported_as_phones(archive.provenance.history)
        copier = _Copier(noise, snr, rate, speed, seed, has_pauses)

        def work(rows: range) -> Batch:
            originals = archive.read(rows, needs=["audio"])
            return [
                copier(original, number) if number else original
                for original in originals
                if not original.noise
                for number in range(copies)
            ]

        schema = replace(archive.schema, streams={"audio": stream}, measures=())
        tasks = archive.batches(BATCH_SECONDS / copies)
        files = {_NOISE: [key for keys in noise_files(noises).values() for key in keys]}
        run.write(
            schema, run.provenance(archive.provenance.with_noises(files)), work, tasks, len(archive)
        )


@dataclass(frozen=True)
class _Copier:
    noise: NoiseSource
    snr: Snr
    rate: int
    speed: float
    seed: int
    has_pauses: bool  # whether the recogniser will have a model for an empty transcript

    def __call__(self, original: Utterance, number: int) -> Utterance:
        suffix = f"-copy{number}"
        speaker = original.speaker and original.speaker + suffix
        copy = replace(original, id=original.id + suffix, speaker=speaker, streams={}, video="")
        if original.skipped or original.idle:
            return copy
        audio, rng = original.streams["audio"], seeded(self.seed, copy.id)
        # The pauses vary too: none at all, some that hold only noise, or nothing but those.
        kept, is_noisy, draw = slice(None), number % _CLEAN_EVERY, rng.random()
        if self.speed:
            change = seeded(self.seed, speaker or copy.id).uniform(-self.speed, self.speed)
            audio = at_speed(audio, 1 + change)
            if draw < _TRIMMED_SHARE:
                kept = without_outer_pauses(audio, self.rate)
            elif is_noisy and self.has_pauses and draw > 1 - _PADDED_SHARE:
                padding = rng.integers(int(_MAX_PADDING * self.rate), size=2)
                audio = np.pad(audio, padding.tolist(), constant_values=audio.mean())
        added = self.noise(rng, len(audio)) if is_noisy else audio[:0]
        if len(added) and power(audio) and power(added):
            copy.noise, copy.snr_label = _NOISE, str(self.snr)
            copy.snr = rng.uniform(self.snr.low, self.snr.high)
            ((mixture, copy.gain),) = mix(audio, added, [copy.snr])
            if self.speed and self.has_pauses and copy.has_text and draw > 1 - _WORDLESS_SHARE:
                mixture, copy.text = mixture - np.float32(copy.gain) * audio, ""
            audio = mixture
        copy.streams["audio"] = audio[kept]
        copy.seconds = len(audio[kept]) / self.rate
        return copy
