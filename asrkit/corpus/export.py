"""Writing utterances in other tools' formats."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from asrkit.corpus.audio import wav_bytes
from asrkit.utterance import Utterance


def text_line(utterance_id: str, words: Iterable[str]) -> str:
    """``ID WORD ...``, as in Kaldi's `text`."""
    return " ".join([utterance_id, *words]) + "\n"


def ctm_lines(utterance: Utterance, table: str) -> Iterator[str]:
    """``ID CHANNEL START DURATION LABEL`` for each row of a table, in seconds."""
    for label, start, end in utterance.streams.get(table, ()):
        yield f"{utterance.id} 1 {start:.3f} {end - start:.3f} {label}\n"


def write_kaldi_directory(
    utterances: Iterable[Utterance], rate: int, folder: Path, final_folder: Path
) -> None:
    """Fill `folder` with WAV files and Kaldi's tables, which name them under `final_folder`."""
    (folder / "wav").mkdir()
    tables: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    taken: set[str] = set()
    for utterance in utterances:
        name = f"wav/{_file_stem(utterance.id, taken)}.wav"
        (folder / name).write_bytes(wav_bytes(utterance.streams["audio"], rate))
        speaker = utterance.speaker or utterance.id  # Kaldi's convention for unknown speakers
        tables["wav.scp"][utterance.id] = [str(final_folder / name)]
        tables["utt2spk"][utterance.id] = [speaker]
        tables["spk2utt"][speaker].append(utterance.id)
        if utterance.has_text:
            tables["text"][utterance.id] = utterance.text.split()
    for ids in tables["spk2utt"].values():
        ids.sort()
    for name, table in tables.items():
        with (folder / name).open("w", encoding="utf-8", newline="\n") as file:
            file.writelines(text_line(key, table[key]) for key in sorted(table))


def _file_stem(utterance_id: str, taken: set[str]) -> str:
    """A name that stays inside the folder and is distinct even where case is not."""
    stem = re.sub(r"[^\w-]", "_", utterance_id)[:60]
    while stem.casefold() in taken:
        stem += f"_{len(taken)}"
    taken.add(stem.casefold())
    return stem
