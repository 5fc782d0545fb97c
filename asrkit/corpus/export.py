"""Writing utterances in other tools' formats."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from asrkit.corpus.audio import wav_bytes
from asrkit.utterance import Utterance

MAX_VIDEO_START = 0.05  # seconds; video.scp cannot say that a video starts elsewhere


def text_line(utterance_id: str, words: Iterable[str]) -> str:
    """``ID WORD ...``, as in Kaldi's `text`."""
    return " ".join([utterance_id, *words]) + "\n"


def ctm_lines(utterance: Utterance, table: str) -> Iterator[str]:
    """``ID CHANNEL START DURATION LABEL`` for each row of a table, in seconds."""
    for label, start, end in utterance.streams.get(table, ()):
        yield f"{utterance.id} 1 {start:.3f} {end - start:.3f} {label}\n"


def nbest_lines(utterance: Utterance) -> Iterator[str]:
    """``ID RANK SCORE WORD ...`` for each sentence, best first."""
    for rank, (text, score) in enumerate(utterance.streams.get("nbest", ()), 1):
        yield text_line(utterance.id, [str(rank), f"{score:.3f}", *text.split()])


def measure_lines(utterance: Utterance) -> Iterator[str]:
    """``ID NAME VALUE`` for each number that is known of the utterance."""
    for name, value in utterance.measures.items():
        if not math.isnan(value):
            yield f"{utterance.id} {name} {value:.6g}\n"


def write_kaldi_directory(
    utterances: Iterable[Utterance], rate: int, video_rate: float, folder: Path, final_folder: Path
) -> None:
    """Fill `folder` with WAV files and Kaldi's tables, which name them under `final_folder`."""
    (folder / "wav").mkdir()
    tables: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    taken: set[str] = set()
    drawn: dict[str, str] = {}  # by source, the file made of a video that the archive holds
    for utterance in utterances:
        stem = _file_stem(utterance.id, taken)
        name = f"wav/{stem}.wav"
        (folder / name).write_bytes(wav_bytes(utterance.streams["audio"], rate))
        if "video" in utterance.streams:
            from asrkit.corpus.video import write_pictures  # imports PyAV

            if utterance.source not in drawn:
                drawn[utterance.source] = f"wav/{stem}.mkv"
                write_pictures(
                    folder / drawn[utterance.source], utterance.streams["video"], video_rate
                )
            tables["video.scp"][utterance.id] = [str(final_folder / drawn[utterance.source])]
        elif utterance.video and abs(utterance.video_start) <= MAX_VIDEO_START:
            tables["video.scp"][utterance.id] = [utterance.video]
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
