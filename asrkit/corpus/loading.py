"""From a listed recording to an utterance with its sound and labels."""

import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

from asrkit.arrays import content_key
from asrkit.corpus.ark_reading import read_wav_bytes
from asrkit.corpus.audio import Sound, read_audio
from asrkit.corpus.decoding import sample_rate
from asrkit.corpus.entry import Entries, Entry, is_video
from asrkit.corpus.labels import Reading, Span, read_labels
from asrkit.errors import AsrkitError
from asrkit.scratch import temporary_folder
from asrkit.utterance import Utterance

_ASSUMED_RATE = 16_000  # of the labels of a clip without sound
_MAX_STREAM_BYTES = 1 << 32


def utterance_of(entry: Entry) -> Utterance:
    """What the list alone says."""
    text, known = entry.text or "", entry.text is not None
    utterance = Utterance(entry.id, entry.id, entry.speaker, text, known)
    if entry.problem:
        utterance.fail(entry.problem)
    return utterance


def load_labels(
    entry: Entry, reading: Reading, utterance: Utterance, sound: Sound | None
) -> dict[str, list[Span]]:
    """Give the utterance the text of the entry's label files, and return their times by level."""
    rate = sound.rate if sound else _ASSUMED_RATE
    try:
        text, times = read_labels(entry.labels, reading, rate, utterance.seconds)
    except AsrkitError as error:
        if sound or utterance.video:  # else the recording is at fault, which has been noted
            utterance.fail(str(error))
            utterance.has_text = True
        return {}
    if text is not None:
        utterance.text, utterance.has_text = text, True
    return times


class Loader(ExitStack):
    """Reads entries in turn. What a command, ark or pipe gave is kept for the next segment of it.

    A recording with different speech on its channels is a problem, unless `all_voices` says that
    the caller takes every one of `Sound.voices`.
    """

    def __init__(self, channel: int | None, *, all_voices: bool = False) -> None:
        super().__init__()
        self._channel, self._all_voices = channel, all_voices
        self._fetched: tuple[str, Path] | None = None

    def load(self, entry: Entry) -> tuple[Utterance, Sound | None]:
        """An entry's utterance, and its sound if it has any.

        Without sound, the utterance's status says why. A video clip is only passed over, since its
        picture may still serve.
        """
        utterance = utterance_of(entry)
        if entry.problem:
            return utterance, None
        if entry.video:
            if not entry.video.is_file():
                utterance.fail(f"its video {entry.video} does not exist. Check the path.")
                return utterance, None
            utterance.video, utterance.video_start = str(entry.video.absolute()), entry.video_start
        clip = entry.path if entry.path and is_video(entry.path) and entry.path.is_file() else None
        try:
            if clip and not entry.video:
                from asrkit.corpus.video import contents  # imports PyAV

                if (held := contents(clip)).has_picture:
                    utterance.video, utterance.video_start = str(clip.absolute()), entry.start
                    utterance.seconds = max(0, (entry.end or held.seconds) - entry.start)
            path = self._file(entry)
            sound = read_audio(
                path, channel=entry.channel or self._channel, start=entry.start, end=entry.end
            )
        except AsrkitError as error:
            reason = str(error)
            if entry.copy:
                reason = reason.replace(str(entry.copy), origin(entry))
            elif self._fetched:
                name, copy = self._fetched
                reason = reason.replace(str(copy), name)
            if clip:
                utterance.pass_over(reason)
            else:
                utterance.fail(reason)
            return utterance, None
        if len(sound.voices) > 1 and not self._all_voices:
            utterance.fail(
                f"{origin(entry)} has different speech on {len(sound.voices)} channels, and an "
                "utterance holds one. Import each in turn, with --channel 1, --channel 2 and so on."
            )
            return utterance, None
        # A separate picture that is the same clip, or a processed copy of it, has the same delay.
        utterance.video_start += sound.delay
        utterance.seconds = len(sound.samples) / sound.rate
        utterance.recording = content_key(sound.samples)
        return utterance, sound

    def rate(self, entry: Entry) -> int:
        """The sample rate of an entry's recording in Hz; 0 if it has no sound."""
        return sample_rate(self._file(entry))

    def _file(self, entry: Entry) -> Path:
        if entry.copy:
            return entry.copy
        if entry.path and entry.offset is None and not entry.is_piped:
            return entry.path
        name = origin(entry)
        if not self._fetched or self._fetched[0] != name:
            self.close()
            self._fetched = None
            self._fetched = name, self.enter_context(_temporary_copy(entry))
        return self._fetched[1]


@contextmanager
def pipes_copied(entries: Entries) -> Iterator[None]:
    """Let entries that name a pipe be loaded more than once, by giving them a copy meanwhile."""
    with ExitStack() as stack:
        copies: dict[Path, Path] = {}
        for entry in [x for x in entries.values() if x.is_piped] if entries.piped else []:
            assert entry.path
            if entry.path not in copies:
                copies[entry.path] = stack.enter_context(_temporary_copy(entry))
            entries.update(entry.id, entry._replace(copy=copies[entry.path]))
        yield


@contextmanager
def _temporary_copy(entry: Entry) -> Iterator[Path]:
    """A file of what a command, an ark or a pipe gives; closed, or Windows could not open it."""
    with temporary_folder() as folder:
        copy = folder / "recording"
        try:
            with copy.open("wb") as file:
                if not entry.path:
                    _run(entry.command, entry.folder, file)
                elif entry.offset is None:
                    _drain(entry.path, file)
                else:
                    file.write(read_wav_bytes(entry.path, entry.offset))
        except OSError as error:
            raise AsrkitError(
                f"cannot copy {origin(entry)} to {copy.parents[1]}: {error.strerror}. Check the "
                "path, or set TMPDIR to a folder with room."
            ) from error
        yield copy


def _run(command: str, folder: Path | None, output: IO[bytes]) -> None:
    done = subprocess.run(
        command,
        shell=True,
        cwd=folder,
        stdin=subprocess.DEVNULL,
        stdout=output,
        stderr=subprocess.PIPE,
    )
    if done.returncode:
        said = " ".join(done.stderr.decode(errors="replace").split())[-200:]
        raise AsrkitError(
            f"`{command}` failed with status {done.returncode}"
            f"{said and f' ({said})'}. Correct the command."
        )


def _drain(pipe: Path, output: IO[bytes]) -> None:
    with pipe.open("rb") as stream:
        while block := stream.read(1 << 20):
            output.write(block)
            if output.tell() > _MAX_STREAM_BYTES:
                raise AsrkitError(f"{pipe} gives over the limit of 4 GiB. Cut it up.")


def origin(entry: Entry) -> str:
    """What messages call an entry's recording."""
    if entry.command:
        return f"the output of `{entry.command}`"
    return str(entry.path) if entry.offset is None else f"{entry.path}:{entry.offset}"
