"""From a listed recording to an utterance and its sound."""

from asrkit.corpus.audio import Sound, read_audio
from asrkit.corpus.sources import Entry, is_video
from asrkit.errors import AsrkitError
from asrkit.utterance import Utterance


def load_entry(entry: Entry, channel: int | None) -> tuple[Utterance, Sound | None]:
    """An entry's utterance, and its sound if it has any.

    Without sound, the utterance's `problem` says why. If it is a video clip it is also idle,
    which is no reason to stop.
    """
    text, known = entry.text or "", entry.text is not None
    utterance = Utterance(entry.id, entry.id, entry.speaker, text, known, problem=entry.problem)
    if entry.path is None:
        return utterance, None
    if entry.video:
        if not entry.video.is_file():
            utterance.problem = f"its video {entry.video} does not exist. Check the path."
            return utterance, None
        utterance.video, utterance.video_start = str(entry.video.absolute()), entry.video_start
    is_clip = is_video(entry.path) and entry.path.is_file()
    try:
        if is_clip and not entry.video:
            from asrkit.corpus.video import contents  # imports PyAV

            held = contents(entry.path)
            if held.has_picture:
                utterance.video, utterance.video_start = str(entry.path.absolute()), entry.start
                utterance.seconds = max(0, (entry.end or held.seconds) - entry.start)
        sound = read_audio(entry.path, channel=channel, start=entry.start, end=entry.end)
    except AsrkitError as error:
        utterance.problem, utterance.idle = str(error), is_clip
        return utterance, None
    # A separate picture that is the same clip, or a processed copy of it, has the same delay.
    utterance.video_start += sound.delay
    return utterance, sound
