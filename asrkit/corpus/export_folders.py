"""Folders of exported files: one for each utterance, or a Kaldi data directory."""

import re
from collections import defaultdict
from pathlib import Path
from typing import IO

from asrkit.arrays import Array
from asrkit.corpus.audio import wav_bytes
from asrkit.corpus.export import text_line
from asrkit.utterance import Utterance

MAX_VIDEO_START = 0.05  # seconds; video.scp cannot say that a video starts elsewhere
_MAX_STEM_BYTES = 200  # file systems allow 255, and a number and a suffix may follow
_UNSAFE = re.compile(r"^[.-]|[^\w.+~\x80-\U0010ffff-]")


class FileStems:
    """File names for ids, which stay inside a folder and are distinct even where case is not."""

    def __init__(self) -> None:
        self._taken: set[str] = set()

    def __call__(self, utterance_id: str) -> str:
        """A new name, without a suffix: the id itself, if that is safe."""
        safe = _UNSAFE.sub("_", utterance_id).encode()[:_MAX_STEM_BYTES].decode(errors="ignore")
        stem, number = safe or "_", len(self._taken)
        while stem.casefold() in self._taken:
            stem, number = f"{safe}_{number}", number + 1
        self._taken.add(stem.casefold())
        return stem


def append_to_ark(file: IO[bytes], utterance_id: str, frames: Array) -> int:
    """Write (frames, dims) as a binary Kaldi matrix, and return the offset that an scp gives."""
    import kaldiio  # slow to import

    offset = file.tell() + len(f"{utterance_id} ".encode())
    kaldiio.save_ark(file, {utterance_id: frames.reshape(len(frames), -1)})
    return offset


class KaldiDirectory:
    """Fills `folder`, whose tables name its files as they will be once it is `final_folder`."""

    def __init__(self, folder: Path, final_folder: Path) -> None:
        self._folder, self._final_folder = folder, final_folder
        self._tables: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        self._stems = FileStems()
        self._drawn: dict[str, str] = {}  # by source, the file made of a video in the archive

    def add(self, utterance: Utterance) -> None:
        """List an utterance's speaker and transcript."""
        speaker = utterance.speaker or utterance.id  # Kaldi's convention for unknown speakers
        self._tables["utt2spk"][utterance.id] = [speaker]
        self._tables["spk2utt"][speaker].append(utterance.id)
        if utterance.has_text:
            self._tables["text"][utterance.id] = utterance.text.split()

    def add_recording(self, utterance: Utterance, rate: int, video_rate: float) -> None:
        """Write an utterance's audio, and write or name its video."""
        (self._folder / "wav").mkdir(exist_ok=True)
        stem = f"wav/{self._stems(utterance.id)}"
        (self._folder / f"{stem}.wav").write_bytes(wav_bytes(utterance.streams["audio"], rate))
        self._name("wav.scp", utterance, f"{stem}.wav")
        if "video" in utterance.streams:
            from asrkit.corpus.video import write_pictures  # imports PyAV

            if utterance.source not in self._drawn:
                self._drawn[utterance.source] = f"{stem}.mkv"
                write_pictures(self._folder / f"{stem}.mkv", utterance.streams["video"], video_rate)
            self._name("video.scp", utterance, self._drawn[utterance.source])
        elif utterance.video and abs(utterance.video_start) <= MAX_VIDEO_START:
            self._tables["video.scp"][utterance.id] = [utterance.video]

    def add_features(self, utterance: Utterance, frames: Array) -> None:
        """Write an utterance's matrix, (frames, dims)."""
        with (self._folder / "feats.ark").open("ab") as ark:
            offset = append_to_ark(ark, utterance.id, frames)
        self._name("feats.scp", utterance, f"feats.ark:{offset}")
        self._tables["utt2num_frames"][utterance.id] = [str(len(frames))]

    def write_tables(self) -> None:
        """Finish, with every table sorted as Kaldi requires."""
        for ids in self._tables["spk2utt"].values():
            ids.sort()
        for name, table in self._tables.items():
            with (self._folder / name).open("w", encoding="utf-8", newline="\n") as file:
                file.writelines(text_line(key, table[key]) for key in sorted(table))

    def _name(self, table: str, utterance: Utterance, file: str) -> None:
        self._tables[table][utterance.id] = [str(self._final_folder / file)]
