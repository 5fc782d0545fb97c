"""Cutting a recording of many prompts into utterances, each with its part of the transcript."""

from collections.abc import Callable
from dataclasses import replace

from asrkit.arrays import Array, content_key
from asrkit.corpus.entry import Entry
from asrkit.errors import AsrkitError
from asrkit.text import words_of
from asrkit.utterance import Batch, Utterance

# From audio and its rate in Hz to the samples of each stretch of speech.
SpeechFinder = Callable[[Array, int], list[slice]]


def cut_at_pauses(entry: Entry, whole: Utterance, rate: int, find: SpeechFinder) -> Batch:
    """The pieces of an utterance that has its audio, named for their starts in ms."""
    pieces, audio = [], whole.streams["audio"]
    if not (spans := find(audio, rate)):
        raise AsrkitError("no speech was found in it. Import it without --split.")
    for span in spans:
        start, end = span.start / rate, min(span.stop, len(audio)) / rate
        streams = {
            name: _within(table, start, end)
            for name, table in whole.streams.items()
            if name != "audio"
        }
        key = f"{whole.id}-{round(1000 * start):08}"
        piece = replace(whole, id=key, source=key, seconds=end - start, measures={})
        piece.streams, piece.recording = streams | {"audio": audio[span]}, content_key(audio[span])
        piece.video_start += start
        pieces.append(piece)
    if whole.has_text:
        for piece, text in zip(pieces, _prompts(entry, whole, pieces), strict=True):
            piece.text = text
    return pieces


def _within(table: Array, start: float, end: float) -> Array:
    middles = (table["start"] + table["end"]) / 2
    part: Array = table[(start <= middles) & (middles < end)]
    for edge in ("start", "end"):
        part[edge] = part[edge].clip(start, end) - start
    return part


def _prompts(entry: Entry, whole: Utterance, pieces: Batch) -> list[str]:
    """By the labels' times if there are any; else a line, or a word, for each piece."""
    words = words_of(whole.text)
    for name, table in whole.streams.items():
        if name != "audio" and " ".join(table["label"]).split() == whole.text.split():
            prompts = [" ".join(piece.streams[name]["label"]) for piece in pieces]
            if name == "aligned_phones" or words_of(" ".join(prompts)) == words:
                return prompts
            raise AsrkitError("some of its words lie in pauses. Import it without --split.")
    if len(pieces) == 1 or not words:
        return [whole.text] * len(pieces)
    lines = entry.labels[0].read().split("\n") if entry.labels else []
    prompts = [" ".join(line.split()) for line in lines if words_of(line)]
    if len(prompts := prompts if len(prompts) > 1 else words) != len(pieces):
        raise AsrkitError(
            f"its pauses split it into {len(pieces)} pieces, and its transcript has {len(prompts)} "
            "prompts. Write one on each line, or change --min-pause."
        )
    return prompts
