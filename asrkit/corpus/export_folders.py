"""Folders of exported files: one for each utterance, or a Kaldi data directory."""

import re
from collections import defaultdict
from pathlib import Path
from typing import IO

from asrkit.arrays import Array
from asrkit.corpus.audio import wav_bytes
from asrkit.corpus.export import text_line
from asrkit.corpus.kaldi_lists import ORIGINAL_IDS, UNTRANSCRIBED
from asrkit.errors import some_of
from asrkit.messages import warn
from asrkit.utterance import Utterance

MAX_VIDEO_START = 0.05  # seconds; video.scp cannot say that a video starts elsewhere
_MAX_STEM_BYTES = 200  # file systems allow 255, and a number and a suffix may follow
_UNSAFE = re.compile(r"^[.-]|[^\w.+~\x80-\U0010ffff-]")
_DEVICE = re.compile(r"(?i)^(?=(?:con|prn|aux|nul|(?:com|lpt)\d)(?:\.|$))")  # on Windows
_BARRED = re.compile(r"</?s>|(?<!\w)#0(?!\w)|[\x00-\x1f\x7f-\x9f]")  # from Kaldi's `text`


class FileStems:
    """File names for ids, which stay inside a folder and are distinct even where case is not."""

    def __init__(self) -> None:
        self._taken: set[str] = set()

    def __call__(self, utterance_id: str) -> str:
        """A new name, without a suffix: the id itself, if that is safe."""
        safe = _DEVICE.sub("_", _UNSAFE.sub("_", utterance_id))
        safe = safe.encode()[:_MAX_STEM_BYTES].decode(errors="ignore")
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


def _kaldi_ids(speakers: dict[str, str]) -> dict[str, str]:
    """New ids by old that sort as their speakers do: unchanged, after the speaker, or numbered."""
    order = sorted(speakers, key=lambda key: (speakers[key], key))
    for ids in (order, [f"{speakers[key]}-{key}" for key in order]):
        if ids == sorted(set(ids)) and not any(map(_BARRED.search, ids)):
            return dict(zip(order, ids, strict=True))
    # Even a prefix can fail: speaker "a" is before "a-b", but "a-x" is after "a-b-x".
    digits = len(str(len(order)))
    return {key: f"{i:0{digits}}-{_BARRED.sub('_', key)}" for i, key in enumerate(order)}


class KaldiDirectory:
    """Fills `folder`, whose tables name its files as they will be once it is `final_folder`."""

    def __init__(self, folder: Path, final_folder: Path) -> None:
        self._folder, self._final_folder = folder, final_folder
        self._tables: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        self._stems = FileStems()
        self._drawn: dict[str, str] = {}  # by source, the file made of a video in the archive
        self._matrices: dict[str, tuple[int, int]] = {}  # each one's offset and size in feats.ark

    def add(self, utterance: Utterance) -> None:
        """List an utterance's speaker and transcript."""
        speaker = utterance.speaker or utterance.id  # Kaldi's convention for unknown speakers
        self._tables["utt2spk"][utterance.id] = [speaker]
        if utterance.has_text:
            self._tables["text"][utterance.id] = _BARRED.sub(" ", utterance.text).split()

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

    def add_features(self, utterance: Utterance, frames: Array, rate: float) -> None:
        """Write an utterance's matrix, (frames, dims), of `rate` frames a second."""
        if not self._matrices:
            (self._folder / "frame_shift").write_bytes(f"{1 / rate:.9g}\n".encode())
        with (self._folder / "feats.ark").open("ab") as ark:
            offset = append_to_ark(ark, utterance.id, frames)
            self._matrices[utterance.id] = offset, ark.tell() - offset
        self._name("feats.scp", utterance, f"feats.ark:{offset}")
        self._tables["utt2num_frames"][utterance.id] = [str(len(frames))]

    def write_tables(self) -> None:
        """Finish, with every table sorted as Kaldi requires."""
        speakers = {key: speaker for key, (speaker,) in self._tables["utt2spk"].items()}
        if "text" in self._tables and (lacking := sorted(speakers.keys() - self._tables["text"])):
            warn(
                f"Kaldi needs a line of text for all, so these have an empty one: "
                f"{some_of(lacking)}"
            )
            self._tables["text"] |= {key: [] for key in lacking}
            self._tables[UNTRANSCRIBED] = {key: [] for key in lacking}
        ids = _kaldi_ids(speakers)
        if any(old != new for old, new in ids.items()):
            warn(
                "ids gained a prefix, as Kaldi needs them to sort like their speakers: see "
                f"{ORIGINAL_IDS}"
            )
            self._rename(ids)
        for key, (speaker,) in sorted(self._tables["utt2spk"].items()):
            self._tables["spk2utt"].setdefault(speaker, []).append(key)
        for name, table in self._tables.items():
            with (self._folder / name).open("w", encoding="utf-8", newline="\n") as file:
                file.writelines(text_line(key, table[key]) for key in sorted(table))

    def _rename(self, ids: dict[str, str]) -> None:
        if self._matrices:
            former = (self._folder / "feats.ark").rename(self._folder / "former.ark")
            with former.open("rb") as old, (self._folder / "feats.ark").open("wb") as new:
                for key in sorted(self._matrices, key=ids.__getitem__):
                    offset, size = self._matrices[key]
                    new.write(f"{ids[key]} ".encode())
                    self._tables["feats.scp"][key] = [
                        f"{self._final_folder}/feats.ark:{new.tell()}"
                    ]
                    old.seek(offset)
                    new.write(old.read(size))
            former.unlink()
        self._tables[ORIGINAL_IDS] = {key: [key] for key in ids}
        for name, table in self._tables.items():
            self._tables[name] = {ids[key]: value for key, value in table.items()}

    def _name(self, table: str, utterance: Utterance, file: str) -> None:
        self._tables[table][utterance.id] = [str(self._final_folder / file)]
