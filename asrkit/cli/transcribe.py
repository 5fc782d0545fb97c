"""`asrkit transcribe`."""

import json
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path

import click

from asrkit.archive.container import open_container
from asrkit.archive.files import atomic_output
from asrkit.archive.systems import read_system
from asrkit.cli import options
from asrkit.cli.messages import announce_compilation, note
from asrkit.cli.options import Number
from asrkit.cli.runner import Run
from asrkit.corpus.entry import Entry
from asrkit.corpus.folders import path_id
from asrkit.corpus.loading import Loader
from asrkit.corpus.sources import Layout, list_entries
from asrkit.errors import AsrkitError
from asrkit.frontend.pauses import MAX_PIECE
from asrkit.parallel import bundled
from asrkit.stages.system import Piece, System, Word
from asrkit.text import current_encoding
from asrkit.utterance import Utterance

_Result = tuple[Utterance, list[Word], list[str]]  # the last are remarks
_REJECTED = "rejected"  # a measure: how many of a recording's pieces were


@click.command()
@click.argument("recordings", metavar="RECORDING...", nargs=-1, required=True, type=options.PATH)
@click.option("--system", "system_path", required=True, type=options.PATH, help="From `bundle`.")
@click.option(
    "--json", "as_json", is_flag=True, help="Write a list, with words' times and confidences."
)
@click.option(
    "--one-speaker",
    is_flag=True,
    help="The recordings are of one speaker in one place: adapt to them all together.",
)
@click.option(
    "--split-over",
    default=MAX_PIECE,
    type=Number(0),
    help="Cut a recording of more than this many seconds at its pauses.",
)
@options.min_pause
@options.channel
@options.reject
@options.stage(keep=False, text=True)
def command(
    run: Run,
    recordings: tuple[Path, ...],
    system_path: Path,
    as_json: bool,
    one_speaker: bool,
    channel: int | None,
    split_over: float,
    min_pause: float,
    reject: bool,
) -> None:
    """Print ID WORD ... for audio or video files of any rate, or for folders of them.

    A recording with no words, or one that the system rejects, gives its id alone.

    \b
    Example:
      asrkit transcribe --system system.h5 one.wav two.wav
    """
    announce_compilation()
    if archive := next((path for path in recordings if path.suffix == ".h5"), None):
        raise AsrkitError(f"{archive} is no recording. For an archive, use `featurize | decode`.")
    entries = [entry.for_workers() for entry in _entries(recordings)]
    run.protect(entry.path for entry in entries if entry.path)
    with open_container(system_path, "system") as container:
        bundle, provenance = read_system(container), container.provenance
    system = System(bundle, reject=reject, split_over=split_over, min_pause=min_pause)
    inner_jobs = run.jobs if one_speaker or len(entries) == 1 else 1

    def prepare(entry: Entry) -> tuple[Utterance, list[Piece], list[str]]:
        with Loader(channel, all_voices=True) as loader:
            utterance, sound = loader.load(entry)
        try:
            pieces, problem = system.pieces(utterance, sound, inner_jobs), ""
        except AsrkitError as error:
            pieces, problem = [], str(error)
        utterance.problem, utterance.idle = problem, False
        remarks = list(dict.fromkeys(piece.remark for piece in pieces if piece.remark))
        if sound and system.rate and sound.rate < system.rate:
            remarks.append(
                f"it is at {sound.rate} Hz and the system at {system.rate} Hz, so expect more "
                f"errors than from one trained with `import --rate {sound.rate}`"
            )
        return utterance, pieces, remarks

    def recognise(group: list[Entry]) -> list[_Result]:
        utterances, pieces, remarks = zip(*map(prepare, group), strict=True)
        words = system.words(list(pieces), inner_jobs)
        for utterance, own in zip(utterances, pieces, strict=True):
            utterance.measures[_REJECTED] = sum(map(system.has_rejected, own))
        return list(zip(utterances, words, remarks, strict=True))

    def work(task: list[Entry]) -> list[_Result]:
        return recognise(task) if one_speaker else [recognise([entry])[0] for entry in task]

    tasks = [entries] if one_speaker else bundled(entries, len(entries))
    rejected = 0

    def results() -> Iterator[tuple[Utterance, list[Word]]]:
        nonlocal rejected
        with run.map(work, tasks, len(entries)) as done:
            for utterance, words, remarks in (result for group in done for result in group):
                run.settle([utterance])
                rejected += int(utterance.measures[_REJECTED])
                for remark in remarks:
                    note(f"utterance {utterance.id}: {remark}")
                yield utterance, words
        run.require_some()

    # Lines for a person or a program to read come as they are ready.
    with atomic_output(run.output) if run.output else nullcontext(sys.stdout.buffer) as file:
        if as_json:
            records = [_record(*result) for result in results()]
            file.write(f"{json.dumps(records, ensure_ascii=False, indent=2)}\n".encode())
        for utterance, words in () if as_json else results():
            file.write(f"{' '.join([utterance.id, *(x.word for x in words)])}\n".encode())
            file.flush()
    run.finish(provenance, f"{rejected:,} rejected as no command" * bool(rejected))


def _entries(paths: tuple[Path, ...]) -> list[Entry]:
    """In the order given. Where two would share an id, it is their paths that name them."""
    entries = [
        entry
        for path in dict.fromkeys(paths)
        for entry in (
            list_entries(path, Layout(folders="ignore", encoding=current_encoding())).values()
            if path.is_dir()
            else [Entry(path_id(Path(path.name)), path)]
        )
    ]
    for suffixed in (False, True):
        uses = Counter(entry.id for entry in entries)
        entries = [
            entry._replace(id=path_id(entry.path) + entry.path.suffix * suffixed)
            if entry.path and uses[entry.id] > 1
            else entry
            for entry in entries
        ]
    return entries


def _record(utterance: Utterance, words: list[Word]) -> dict[str, object]:
    rounded = [Word(word, *(round(x, 3) for x in numbers))._asdict() for word, *numbers in words]
    record = {"id": utterance.id, "text": " ".join(x.word for x in words), "words": rounded}
    faults = {"rejected": int(utterance.measures[_REJECTED]), "skipped": utterance.skipped}
    return {**record, **{name: value for name, value in faults.items() if value}}
