"""Word errors and speed of asrkit, Kaldi, whisper-small and PocketSphinx on the same audio.

Run it through `make bench-errors`, which prepares the systems and the peers.
"""

import json
import os
import random
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import click
import soundfile
from harness import CORES
from kaldi_triphones import LM_WEIGHTS, KaldiTriphones, data_directory
from rapidfuzz import fuzz
from recognise import RATE, RECOGNISERS, Job

import asrkit
from asrkit.evaluation.tables import render
from asrkit.language.numerals import readings

_PATH = click.Path(resolve_path=True, path_type=Path)
_PROMPT_EXAMPLES = 12
# Noisy copies of each recording, tied states and Gaussians.
_KALDI_FOR_COMMANDS, _KALDI_FOR_SENTENCES = (8, 150, 1500), (3, 500, 6000)
# What a recogniser of open English writes for the sound of a task's word.
_HOMOPHONES = {
    "two": "to too",
    "four": "for",
    "one": "won",
    "eight": "ate",
    "b": "be bee",
    "c": "see sea",
    "r": "are",
    "t": "tea tee",
    "u": "you",
    "y": "why",
    "no": "know",
    "right": "write",
}
_SOUNDS_LIKE = {other: word for word, others in _HOMOPHONES.items() for other in others.split()}

Choices = list[list[tuple[str, ...]]]  # for each token, the words that it may stand for


class Sample(NamedTuple):
    """Some recordings in one kind of condition."""

    name: str
    job: Job
    references: list[list[str]]
    seconds: float


def task_of(work: Path, lexicon: Path | None, seed: int) -> Job:
    """What all recognisers may know, from the training set. With no lexicon it is of commands."""
    with asrkit.open_archive(work / "train.h5") as archive:
        texts = sorted({utterance.text.lower() for utterance in archive.utterances()})
    examples = random.Random(seed).sample(texts, min(len(texts), _PROMPT_EXAMPLES))
    shown = (re.sub(r"\b\w\b", lambda letter: letter[0].upper(), text) for text in examples)
    return {
        "train": str(work / "train.h5"),
        "system": str(work / "best/system.h5"),
        "commands": [] if lexicon else texts,
        "lexicon": str(lexicon or ""),
        "lm": str(work / "lm.arpa"),
        "words": sorted({word for text in texts for word in text.split()}),
        "prompt": " ".join(f"{text}." for text in shown),
    }


def sample_of(
    name: str, path: Path, *, noisy: bool, task: Job, size: int, seed: int, folder: Path
) -> Sample:
    """Write a random choice of an archive's clean or noisy utterances, named by number."""
    files, references, seconds = [], [], 0.0
    folder.mkdir(parents=True, exist_ok=True)
    with asrkit.open_archive(path) as archive:
        rows = [i for i, u in enumerate(archive.utterances()) if bool(u.noise) == noisy]
        for number, row in enumerate(random.Random(seed).sample(rows, min(size, len(rows)))):
            utterance = archive[row]
            files.append(str(folder / f"{number}.wav"))
            soundfile.write(files[-1], utterance.streams["audio"], RATE, "PCM_16")
            references.append(utterance.text.lower().split())
            seconds += utterance.seconds
    return Sample(name, task | {"files": files}, references, seconds)


def in_task_words(text: str, task: Job) -> Choices:
    """Whisper's text in the task's spellings, or as the nearest command."""
    tokens = re.findall(r"[\w']+", re.sub(r"rub[- ]out", "rubout", text.lower()))
    if commands := task["commands"]:
        tokens = [_SOUNDS_LIKE.get(token, token) for token in tokens]
        heard = [" ".join(tokens), *tokens]
        nearest = max(product(heard, commands), key=lambda pair: fuzz.ratio(*pair))[1]
        return [[tuple(nearest.split())]]
    return [list(_ways(token, task["words"])) for token in tokens]


def _ways(token: str, words: list[str]) -> Iterator[tuple[str, ...]]:
    yield (token,)
    if token in _SOUNDS_LIKE:
        yield (_SOUNDS_LIKE[token],)
    if token not in words:
        yield from readings(token)
        yield tuple(word for sign in token for word in (readings(sign) or [(sign,)])[0])
    if token == "0":
        yield ("oh",)


def fewest_errors(reference: list[str], hypothesis: Choices) -> int:
    """The edit distance, with whichever choices make it least."""

    def after(costs: list[int], words: tuple[str, ...]) -> list[int]:
        for word in words:
            before, costs = costs, [costs[0] + 1]
            for i, wanted in enumerate(reference):
                costs.append(min(before[i] + (word != wanted), before[i + 1] + 1, costs[i] + 1))
        return costs

    costs = list(range(len(reference) + 1))
    for ways in hypothesis:
        costs = [min(column) for column in zip(*(after(costs, way) for way in ways), strict=True)]
    return costs[-1]


def _runner(peers: Path) -> Callable[[tuple[str, Sample]], Any]:
    def run(pair: tuple[str, Sample]) -> Any:
        name, sample = pair
        python = sys.executable if name == "asrkit" else peers / "bin/python"
        done = subprocess.run(
            [python, Path(__file__).with_name("recognise.py"), name],
            input=json.dumps(sample.job | {"whisper": str(peers / "whisper-small")}),
            env=os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
            stdout=subprocess.PIPE,
            text=True,
            check=True,
        )
        Path(sample.job["files"][0]).with_name(f"{name}.json").write_text(done.stdout)
        return json.loads(done.stdout)

    return run


def _errors(name: str, sample: Sample, texts: list[str]) -> int:
    errors = 0
    for reference, text in zip(sample.references, texts, strict=True):
        said: Choices = [[tuple(text.lower().split())]]
        if name == "whisper-small":
            said = in_task_words(text, sample.job)
        errors += fewest_errors(reference, said)
    return errors


def _cell(name: str, sample: Sample, result: Any) -> str:
    rate = 100 * _errors(name, sample, result["texts"]) / sum(map(len, sample.references))
    return f"{rate:.1f} / {sample.seconds / result['seconds']:.1f}"


def _kaldi_cells(
    prefix: Path, samples: list[Sample], dictionary: Path, varying: dict[str, Any], work: Path
) -> Iterator[str]:
    """It is trained on each task, in noise and rooms. Each row has the LM weight that suits it."""
    trained: dict[str, KaldiTriphones] = {}
    for number, sample in enumerate(samples):
        job, source = sample.job, sample.job["train"]
        lexicon = Path(job["lexicon"] or dictionary)
        if source not in trained:
            copies, *size = _KALDI_FOR_COMMANDS if job["commands"] else _KALDI_FOR_SENTENCES
            shutil.rmtree(folder := work / f"kaldi-task-{len(trained)}", ignore_errors=True)
            folder.mkdir()
            files: list[Path] = []
            texts = []
            for utterance in asrkit.Augment(copies=1 + copies, **varying)(source):
                files.append(folder / f"{len(files)}.wav")
                soundfile.write(files[-1], utterance.streams["audio"], RATE, "PCM_16")
                texts.append(utterance.text)
            data = data_directory(folder, files, texts)
            trained[source] = KaldiTriphones(prefix, lexicon, data, folder / "model")
            trained[source].train_triphones(
                size[0], size[1], None if job["commands"] else job["lm"]
            )
        folder = work / f"kaldi-sample-{number}"
        data = data_directory(folder, job["files"], ["-"] * len(job["files"]))
        kaldi = KaldiTriphones(prefix, lexicon, data, folder / "heard")
        results = (kaldi.recognise(trained[source], weight) for weight in LM_WEIGHTS)
        texts, cost = min(results, key=lambda result: _errors("Kaldi", sample, result[0]))
        yield _cell("Kaldi", sample, {"texts": texts, "seconds": cost.processor_seconds})


@click.command(help=__doc__)
@click.option("--work", required=True, type=_PATH, help="For the sample, and what was heard.")
@click.option("--peers", required=True, type=_PATH, help="The peers' virtual environment.")
@click.option("--an4", type=_PATH, help="The WORK of the AN4 recipe.")
@click.option("--lexicon", type=_PATH, help="AN4's.")
@click.option("--commands", type=_PATH, help="The WORK of the English commands.")
@click.option("--kaldi", "prefix", type=_PATH, help="Where it is installed.")
@click.option("--noise", multiple=True, help="For Kaldi's training, as asrkit's had.")
@click.option("--room", multiple=True, help="Likewise.")
@click.option("--size", default=200, type=click.IntRange(1), help="Recordings in each row.")
@click.option("--seed", default=0)
def main(
    work: Path,
    peers: Path,
    an4: Path | None,
    lexicon: Path | None,
    commands: Path | None,
    prefix: Path | None,
    noise: tuple[str, ...],
    room: tuple[str, ...],
    size: int,
    seed: int,
) -> None:
    rows = [
        ("AN4, clean", an4, lexicon, "test-noises", False),
        ("AN4, in noise", an4, lexicon, "test-noises", True),
        ("AN4, in rooms with noise", an4, lexicon, "test-noisy-rooms", True),
        ("commands, clean", commands, None, "test-conditions", False),
        ("commands, at 5 dB", commands, None, "test-conditions", True),
    ]
    samples = [
        sample_of(
            name,
            recipe / f"data/{archive}.h5",
            noisy=noisy,
            task=task_of(recipe, words, seed),
            size=size,
            seed=seed + number,
            folder=work / f"sample-{number}",
        )
        for number, (name, recipe, words, archive, noisy) in enumerate(rows)
        if recipe
    ]
    # Whisper goes first, so that the quick ones fill the other core at the end.
    jobs = list(product(sorted(RECOGNISERS, reverse=True), samples))
    with ThreadPoolExecutor(CORES) as pool:
        results = zip(jobs, pool.map(_runner(peers), jobs), strict=True)
        cells = {(name, x.name): _cell(name, x, result) for (name, x), result in results}
    header = ["audio", "words", *RECOGNISERS]
    table = [
        [x.name, str(sum(map(len, x.references))), *(cells[name, x.name] for name in RECOGNISERS)]
        for x in samples
    ]
    if prefix:
        header.append("Kaldi")
        dictionary, varying = (
            next(peers.rglob("cmudict-en-us.dict")),
            {"noise": noise, "room": room},
        )
        for row, cell in zip(
            table, _kaldi_cells(prefix, samples, dictionary, varying, work), strict=True
        ):
            row.append(cell)
    click.echo("Word errors in % / times real time on one core, without loading.")
    click.echo(render(header, table))


if __name__ == "__main__":
    main()
