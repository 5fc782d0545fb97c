"""Finished systems through each interface, and the search of a large vocabulary."""

import json
import sys
from pathlib import Path

import numpy as np
import soundfile
from harness import Bench, quoted

import asrkit
from asrkit.evaluation.tables import render

_RATE = 16_000
_LONG_SECONDS = 600
_STREAM = Path(__file__).parents[1] / "examples/commands/stream.py"
_SAMPLES = "import soundfile; audio, rate = soundfile.read('{}.wav', dtype='int16')"
_LISTENING = (
    "listener = asrkit.Listener({}, rate); "
    "[listener.accept(audio[i : i + 1600]) for i in range(0, len(audio), 1600)]"
)


def system_table(bench: Bench, lexicon: Path) -> str:
    """`english` with AN4's trigram, on one utterance and on many joined into one."""
    bench.run("train-lm train.h5 -o lm.arpa")
    with asrkit.open_archive(bench.work / "train.h5") as archive:
        ends = archive.column("seconds", range(len(archive))).cumsum()
        for name, count in {"short": 1, "long": int(ends.searchsorted(_LONG_SECONDS))}.items():
            joined = archive[:count]
            audio = np.concatenate([u.streams["audio"] - u.streams["audio"].mean() for u in joined])
            soundfile.write(bench.work / f"{name}.wav", audio, _RATE, "PCM_16")
            (bench.work / f"{name}.txt").write_text(" ".join(u.text for u in joined))
            bench.run(f"import {name}.wav -o {name}.h5")
    options = f"--system english --lexicon {quoted(lexicon)}"
    system = f"asrkit.System('english', lm='lm.arpa', lexicon={str(lexicon)!r})"
    commands = {
        "featurize --kind encoder": "featurize {}.h5 --kind encoder -o x.h5",
        "transcribe": f"transcribe {options} --lm lm.arpa {{}}.wav",
        "listen": f"listen {options} --lm lm.arpa < {{}}.wav",
        "align --system": f"align {options} {{}}.h5 -o x.h5",
    }
    scripts = {
        "System, in Python": f"{_SAMPLES}; {system}(audio, rate)",
        "Listener, in Python": f"{_SAMPLES}; {_LISTENING.format(system)}",
    }
    bench.run(commands["transcribe"].format("short"))  # the encoder is fetched, untimed
    rows = []
    for name, job in (commands | scripts).items():
        short, long = (
            bench.python(x, 1) if name in scripts else bench.timed(bench.command(x), 1)
            for x in map(job.format, ("short", "long"))
        )
        pace = _LONG_SECONDS / long.seconds
        rows.append([name, f"{short.seconds:.1f}", f"{pace:.0f}", f"{long.megabytes:.0f}"])
    header = ["on one core", "one utterance, s", "ten minutes, times real time", "MB"]
    return render(header, rows)


def listening_table(bench: Bench, corpora: Path) -> str:
    """What `listen` costs on English commands among chatter and noise, start-up included."""
    commands = corpora / "commands/english"
    sounds = "--chatter", corpora / "librispeech/train-clean-5", "--noise", corpora / "noise/train"
    bench.shell(quoted(sys.executable, _STREAM, "stream", commands / "dev", *sounds))
    seconds = soundfile.info(bench.work / "stream.wav").duration
    words = sorted(folder.name for folder in (commands / "train").iterdir())
    (bench.work / "commands.txt").write_text("\n".join(words))
    bench.run(f"train {quoted(commands / 'train')} --folders words -o commands.h5")
    rows = []
    systems = {"train": "commands.h5", "english": "english --grammar commands.txt"}
    for name, system in systems.items():
        cost = bench.shell(bench.command(f"listen --system {system} < stream.wav"), cores=1)
        rows.append([name, f"1/{seconds / cost.seconds:.0f}", f"{cost.megabytes:.0f}"])
    return render(["listen, with the system of", "share of a core", "MB"], rows)


def vocabulary_table(bench: Bench, librispeech: Path) -> str:
    """`english` and a trigram of its training text, on the features of `dev-other`."""
    train, test = (quoted(librispeech / name) for name in ("train-clean-5", "dev-other"))
    bench.run(f"run {quoted(f'import {train} | train-lm')} -o librispeech.arpa")
    bench.run(f"run {quoted(f'import {test} | featurize --kind encoder')} -o dev-other.h5")
    decoding = "decode dev-other.h5 --system english --lm librispeech.arpa -o x.h5"
    bench.run(f"subset dev-other.h5 --first 1 | {decoding.replace(' dev-other.h5', '')}")
    cost = bench.cost(decoding, cores=1)
    pace = json.loads(bench.run("info --json x.h5"))["seconds"] / cost.seconds
    wer = json.loads(bench.run("score x.h5 --json"))["wer"]
    row = ["decode", f"{wer:.1f}", f"{pace:.0f}", f"{cost.megabytes:.0f}"]
    return render(["LibriSpeech, on one core", "WER %", "times real time", "MB"], [row])


def training_table(bench: Bench, lexicon: Path, commands: Path) -> str:
    """`train` on two cores, with no recordings of noise or rooms. The encoder is fetched first."""
    bench.run("subset train.h5 --first 1 | featurize --kind encoder -o x.h5")
    sources = {"AN4": f"train.h5 --lexicon {quoted(lexicon)}"}
    for folder in sorted(commands.glob("*/train")):
        sources[f"commands, {folder.parent.name}"] = f"{quoted(folder)} --folders words"
    rows = []
    for name, source in sources.items():
        cost = bench.cost(f"train {source} -o x.h5")
        rows.append([name, f"{cost.seconds:.0f}", f"{cost.megabytes:.0f}"])
    return render(["train", "s", "MB"], rows)
