"""From a listed recording to an utterance with its sound and labels."""

import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

from asrkit.arrays import content_key
from asrkit.corpus.ark_reading import read_wav_bytes
from asrkit.corpus.audio import Sound, read_audio, sample_rate
from asrkit.corpus.entry import Entry, is_video
from asrkit.corpus.labels import Reading, Span, read_labels
from asrkit.errors import AsrkitError
from asrkit.utterance import Utterance

_ASSUMED_RATE = 16_000  # of the labels of a clip without sound


def utterance_of(entry: Entry) -> Utterance:
    """What the list alone says."""
    text, known = entry.text or "", entry.text is not None
    return Utterance(entry.id, entry.id, entry.speaker, text, known, problem=entry.problem)


def load_labels(
    entry: Entry, reading: Reading, utterance: Utterance, sound: Sound | None
) -> dict[str, list[Span]]:
    """Give the utterance the text of the entry's label files, and return their times by level."""
    rate = sound.rate if sound else _ASSUMED_RATE
    try:
        text, times = read_labels(entry.labels, reading, rate, utterance.seconds)
    except AsrkitError as error:
        if sound or utterance.video:  # else the recording is at fault, which has been noted
            utterance.problem, utterance.idle, utterance.has_text = str(error), False, True
        return {}
    if text is not None:
        utterance.text, utterance.has_text = text, True
    return times


class Loader(ExitStack):
    """Reads entries in turn. What a command or an ark gave is kept for the next segment of it."""

    def __init__(self, channel: int | None) -> None:
        super().__init__()
        self._channel = channel
        self._fetched: tuple[str, Path] | None = None

    def load(self, entry: Entry) -> tuple[Utterance, Sound | None]:
        """An entry's utterance, and its sound if it has any.

        Without sound, the utterance's `problem` says why. If it is a video clip it is also idle,
        which is no reason to stop.
        """
        utterance = utterance_of(entry)
        if entry.problem:
            return utterance, None
        if entry.video:
            if not entry.video.is_file():
                utterance.problem = f"its video {entry.video} does not exist. Check the path."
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
            sound = read_audio(path, channel=self._channel, start=entry.start, end=entry.end)
        except AsrkitError as error:
            utterance.problem, utterance.idle = str(error), bool(clip)
            if self._fetched:
                name, copy = self._fetched
                utterance.problem = utterance.problem.replace(str(copy), name)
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
        if entry.path and entry.offset is None:
            return entry.path
        name = origin(entry)
        if self._fetched and self._fetched[0] == name:
            return self._fetched[1]
        self.close()
        self._fetched = None
        file = self.enter_context(tempfile.NamedTemporaryFile(prefix="asrkit-"))  # noqa: SIM115
        if entry.path:
            file.write(read_wav_bytes(entry.path, entry.offset or 0))
            file.flush()
        else:
            done = subprocess.run(
                entry.command,
                shell=True,
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=subprocess.PIPE,
            )
            if done.returncode:
                said = " ".join(done.stderr.decode(errors="replace").split())[-200:]
                raise AsrkitError(
                    f"`{entry.command}` failed with status {done.returncode}"
                    f"{said and f' ({said})'}. Mend the command."
                )
        self._fetched = name, Path(file.name)
        return Path(file.name)


def origin(entry: Entry) -> str:
    """What messages call an entry's recording."""
    if entry.command:
        return f"the output of `{entry.command}`"
    return str(entry.path) if entry.offset is None else f"{entry.path}:{entry.offset}"
