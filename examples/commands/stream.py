"""Make a long recording of commands among chatter and changing noise, and its timed reference.

It writes OUT.wav, and OUT.txt with a line of START END WORDS for each command. OUT.csv lists the
clips that it used, for `import`. With no COMMANDS it is noise alone, with ten seconds of silence at
the end of each minute.
"""

import csv
import math
from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np

from asrkit.arrays import Array
from asrkit.corpus.audio import audio_files, read_audio, resample, wav_bytes
from asrkit.frontend.augmentation import without_outer_pauses
from asrkit.frontend.mixing import power

RATE = 16_000
GAPS = (1.0, 2.5)  # seconds
NOISE_SECONDS, SILENT_SECONDS = 60, 10  # of one kind, and of those where there is noise alone
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


def read(path: Path) -> Array:
    """A recording at RATE, with a power of 1."""
    sound = read_audio(path)
    audio = resample(sound.samples, sound.rate, RATE)
    audio = audio - audio.mean()
    return audio / math.sqrt(power(audio) or 1)


def shuffled(paths: list[Path], rng: np.random.Generator) -> Iterator[Path]:
    """All of them before any comes again, without end."""
    while True:
        yield from (paths[i] for i in rng.permutation(len(paths)))


def changing_noise(folder: Path, samples: int, rng: np.random.Generator) -> Array:
    """Each minute is of another of the folder's kinds, with a power of 1."""
    kinds = shuffled(sorted(x for x in folder.iterdir() if x.is_dir()), rng)
    minutes, size = [], NOISE_SECONDS * RATE
    for _ in range(math.ceil(samples / size)):
        files, minute = shuffled(list(audio_files(next(kinds))), rng), np.zeros(0, np.float32)
        while len(minute) < size:
            minute = np.append(minute, read(next(files)))
        minutes.append(minute[:size])
    return np.concatenate(minutes)[:samples]


def write(out: str, audio: Array, lines: list[str]) -> None:
    """The recording, and its reference."""
    Path(f"{out}.wav").write_bytes(wav_bytes(0.03 * audio, RATE))
    Path(f"{out}.txt").write_text("".join(lines), encoding="utf-8")


@click.command(help=__doc__)
@click.argument("out")
@click.argument("commands", type=FOLDER, required=False)
@click.option("--chatter", type=FOLDER, help="Sentences, of which one follows two commands.")
@click.option("--noise", type=FOLDER, help="A folder of recordings for each kind.")
@click.option("--snr", default=10.0, help="In dB.")
@click.option("--minutes", default=15.0)
@click.option("--seed", default=0)
def main(
    out: str,
    commands: Path | None,
    chatter: Path | None,
    noise: Path | None,
    snr: float,
    minutes: float,
    seed: int,
) -> None:
    rng = np.random.default_rng(seed)
    if not commands:
        if not noise:
            raise click.UsageError("give COMMANDS, or --noise.")
        audio = changing_noise(noise, round(minutes * 60 * RATE), rng)
        for stop in range(NOISE_SECONDS * RATE, len(audio) + 1, NOISE_SECONDS * RATE):
            audio[stop - SILENT_SECONDS * RATE : stop] = 0
        return write(out, audio, [])
    clips = shuffled(list(audio_files(commands)), rng)
    sentences = shuffled(list(audio_files(chatter)), rng) if chatter else None
    parts: list[Array] = []
    lines: list[str] = []
    used = [("id", "path", "text")]

    def add(sound: Array) -> int:
        """Append a sound after a gap. Returns its first sample."""
        parts.extend([np.zeros(round(rng.uniform(*GAPS) * RATE), np.float32), sound])
        return sum(map(len, parts[:-1]))

    while sum(map(len, parts)) < minutes * 60 * RATE:
        clip = read(path := next(clips))
        first, spoken = add(clip), without_outer_pauses(clip, RATE)
        start, end = (first + spoken.start) / RATE, (first + min(spoken.stop, len(clip))) / RATE
        lines.append(f"{start:.3f}\t{end:.3f}\t{path.parent.name}\n")
        used.append((str(len(lines)), str(path.resolve()), path.parent.name))
        if sentences and len(lines) % 2 == 0:
            add(read(next(sentences)))
    add(np.zeros(0, np.float32))
    audio = np.concatenate(parts)
    if noise:
        audio += changing_noise(noise, len(audio), rng) * 10 ** (-snr / 20)
    with Path(f"{out}.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(used)
    return write(out, audio, lines)


if __name__ == "__main__":
    main()
