"""A finished system, from recordings to words in one process."""

import math
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from asrkit.acoustic.scores import ModelScores
from asrkit.archive.container import Provenance
from asrkit.archive.ngrams import Ngrams
from asrkit.archive.schema import Schema, audio_stream
from asrkit.arrays import Array
from asrkit.corpus.audio import Sound, as_sound, resample
from asrkit.corpus.entry import Entry
from asrkit.corpus.loading import Loader
from asrkit.errors import AsrkitError, as_path, require_number
from asrkit.frontend.activity import MARGIN, MAX_PIECE, MIN_PAUSE, Surroundings, sound_spans
from asrkit.parallel import ONE_WORKER, Workers, ordered_map
from asrkit.pipeline.flow import Flow, Log
from asrkit.pipeline.run import Run
from asrkit.pipeline.stage import Pipeline, Stage
from asrkit.search.spotting import Spotter
from asrkit.stages.common.fusing import FusedRecogniser
from asrkit.stages.fuse import Fuse
from asrkit.systems.files import parts_of, save_system
from asrkit.systems.finding import LIVE_NGRAM_PAUSE, LIVE_PAUSE, Finder, handicap
from asrkit.systems.loading import load_system, packed, split, with_settings
from asrkit.systems.stray_words import WIDE_MARGIN, without_strays
from asrkit.utterance import USABLE, State, Utterance

_ANY_RATE = 16_000  # for a system that does not listen


class Word(NamedTuple):
    """A recognised word. Times are in seconds, and the confidence is from 0 to 1."""

    word: str
    start: float
    end: float
    confidence: float


class Piece(NamedTuple):
    """A recording, or a part of a long one, with its features."""

    start: float  # seconds
    utterance: Utterance
    surroundings: Surroundings | None = None  # if it was cut out of more


class System:
    """A pipeline from audio to words, its file, or "english". Load it once; threads may share it.

    `grammar` (a file, or a list of phrases) or `lm` replaces what it may hear, and `lexicon` gives
    pronunciations. A recording of over `split_over` seconds is cut at pauses of `min_pause`,
    by default those of `transcribe`; a `Listener` has those of `listen`.
    """

    def __init__(
        self,
        source: Path | str | Pipeline | Stage,
        *,
        grammar: Path | str | list[str] | None = None,
        lm: Ngrams | Path | str | None = None,
        lexicon: Path | str | None = None,
        encoding: str = "utf-8",
        reject: bool = True,
        strictness: float | None = None,
        split_over: float = MAX_PIECE,
        min_pause: float | None = None,
    ) -> None:
        require_number("split_over", split_over, 0, math.inf, whole=False)
        if min_pause is not None:
            require_number("min_pause", min_pause, 0, math.inf, whole=False)
        pipeline, stored = (
            (Pipeline(source), None)
            if isinstance(source, Pipeline | Stage)
            else load_system(source)
        )
        front, last = split(pipeline)
        given = {"grammar": grammar, "lm": lm, "lexicon": lexicon}
        if changes := {name: value for name, value in given.items() if value is not None}:
            last = with_settings(last, changes | {"encoding": encoding})
        if not reject:
            last = with_settings(last, {"reject": False})
        if strictness is not None:
            last = with_settings(last, {"strictness": strictness})
        self.pipeline = packed(front | last)
        front, last = split(self.pipeline)
        inputs = {name: part.provenance for name, part in parts_of(self.pipeline).items()}
        self.provenance = stored or Provenance().then(
            "bundle", {"chain": repr(self.pipeline)}, **inputs
        )
        self.held_out = ""  # what `train` found when it tried the system
        self._split_over, self._min_pause = split_over, min_pause
        trained_on = last.trained.front_end
        # The sample rate in Hz that audio is brought to; None if the system only reads lips.
        self.rate: int | None = (trained_on.hints | trained_on.analysis).get("rate")
        self._needs_bandwidth = (
            "rate" in trained_on.analysis
        )  # an encoder's training has telephones
        self._watches = isinstance(last, Fuse) or trained_on.analysis.get("kind") == "lips"
        schema = Schema({"audio": audio_stream(self.rate or _ANY_RATE)})
        audio = Flow(
            "the front end", schema, Provenance(), 0, lambda _: (), lambda batch, *_: batch, tuple
        )
        run = Run(jobs=1)
        self._front = front.flow(run, audio)
        self._recognise = last.recogniser(run, self._front)

    def __repr__(self) -> str:
        return f"System({self.pipeline!r})"

    def __call__(self, audio: ArrayLike, rate: int) -> list[Word]:
        """The words in samples at `rate` Hz: (samples,), or (samples, channels)."""
        if isinstance(audio, str | Path):
            raise AsrkitError(f"{audio} is a name, not samples. Give it to `transcribe`.")
        require_number("the rate", rate, 1000, 384_000, whole=False)
        sound = as_sound(audio, rate)
        utterance = Utterance("audio", "audio", seconds=len(sound.samples) / rate)
        return self.words([self.pieces(utterance, sound)])[0]

    def transcribe(self, path: Path | str) -> list[Word]:
        """The words in an audio or video file."""
        with Loader(None, all_voices=True) as loader:
            return self.words([self.pieces(*loader.load(Entry(str(path), as_path(path))))])[0]

    def save(self, path: Path | str | None) -> None:
        """Write it as one file; None means standard output."""
        save_system(path, self.pipeline, self._front.stream("features").front_end, self.provenance)

    @property
    def may_fork(self) -> bool:
        """Whether its stages can be worked on in forked processes."""
        return self._front.may_fork

    def bandwidth_remark(self, rate: int) -> str:
        """A warning if audio at `rate` Hz lacks frequencies that the system needs; else empty."""
        if not (self._needs_bandwidth and self.rate and rate < self.rate):
            return ""
        return (
            f"it is at {rate} Hz and the system at {self.rate} Hz, so expect more errors than "
            f"from one trained with `import --rate {rate}`"
        )

    @cached_property
    def finder(self) -> Finder | None:
        """What finds the speech in long audio at `rate`; None if the system only reads lips."""
        return self._finder(self._pause(MIN_PAUSE))

    @cached_property
    def live_finder(self) -> Finder | None:
        """The same for a stream, where every answer waits for its pause."""
        return self._finder(self._pause(LIVE_NGRAM_PAUSE if self._hears_babble else LIVE_PAUSE))

    def _pause(self, default: float) -> float:
        return default if self._min_pause is None else self._min_pause

    def _finder(self, min_pause: float) -> Finder | None:
        if not self.rate:
            return None
        recognise = self._recognise
        if isinstance(recognise, FusedRecogniser):
            model, features, grammar = recognise.streams.models[0], recognise.streams.features, None
        else:
            decoder, features = recognise.decoder, recognise.features
            # Unless it may reject, a system must be given all speech, in its grammar or not.
            model, grammar = decoder.model, None if self._threshold is None else decoder.word_graph
        spotter = Spotter(model, grammar, features.rate, min_pause)
        margin = WIDE_MARGIN if self._hears_babble else MARGIN
        return Finder(self._features, model, spotter, self.rate, margin)

    def piece(self, audio: Array, span: slice, offset: int = 0) -> Piece:
        """The features of a span of mono audio at `rate`, which begins at a stream's `offset`."""
        whole = Utterance("audio", "audio", streams={"audio": audio})
        return self._piece(whole, self.rate or _ANY_RATE, span, offset)

    def pieces(
        self, utterance: Utterance, sound: Sound | None, workers: Workers = ONE_WORKER
    ) -> list[Piece]:
        """The features of a recording, as a `Loader` gives it."""
        watchable = self._watches and utterance.video and utterance.status.state is not State.FAILED
        if not (watchable or (sound and self.rate)):
            raise AsrkitError(utterance.status.reason or "the system reads lips. Give it a video.")
        utterance = replace(utterance, status=USABLE)
        if not sound:
            return [self._piece(utterance, 1, slice(0, None))]
        rate = self.rate or sound.rate
        pieces: list[Piece] = []
        voices = sound.voices if self.rate else [sound.samples]
        for voice in voices:
            audio = resample(voice, sound.rate, rate)
            whole = replace(utterance, seconds=len(audio) / rate, streams={"audio": audio})
            is_cut = whole.seconds > self._split_over or len(voices) > 1
            if not is_cut:
                spans = [slice(0, None)]
            elif self.finder:
                spans = [x for x, is_sentence in self.finder.spans(audio, workers) if is_sentence]
            else:
                spans = sound_spans(audio, rate, self._pause(MIN_PAUSE))
            pieces += ordered_map(partial(self._piece, whole, rate), spans, workers.threads)
        return pieces

    def watch(self, pieces: list[Piece]) -> None:
        """Have a fused system track the lips now, once for all pieces that show the same video."""
        if isinstance(self._recognise, FusedRecogniser):
            self._recognise.streams.lips.prepare([piece.utterance for piece in pieces])

    def words(
        self, recordings: list[list[Piece]], workers: Workers = ONE_WORKER
    ) -> list[list[Word]]:
        """The words of some recordings of one speaker, to whom the model may adapt."""
        pieces = [piece for recording in recordings for piece in recording]
        featured = (x.utterance.streams for x in pieces)
        adaptation = self._recognise.adaptation(x["features"] for x in featured if "features" in x)

        def recognise(piece: Piece) -> list[Word]:
            if "features" in piece.utterance.streams or (self._watches and self.rate):
                self._recognise(piece.utterance, adaptation)
            if self._is_doubtful(piece):
                piece.utterance.streams["words"] = piece.utterance.streams["words"][:0]
            self._drop_strays(piece)
            rows = piece.utterance.streams.get("words", np.zeros(0)).tolist()
            return [Word(w, piece.start + a, piece.start + b, sure) for w, a, b, sure in rows]

        found = iter(list(ordered_map(recognise, pieces, workers.threads)))
        said = ([word for _ in recording for word in next(found)] for recording in recordings)
        return [sorted(words, key=lambda word: word.start) for words in said]

    def _is_doubtful(self, piece: Piece) -> bool:
        """Whether a command that was found in a stream falls short of what is asked there."""
        streams, threshold = piece.utterance.streams, self._threshold
        words = streams.get("words", np.zeros(0))
        if threshold is None or not (piece.surroundings and len(words)):
            return False
        contrast = piece.surroundings.contrast(
            piece.start + words["start"][0], piece.start + words["end"][-1]
        )
        assert not isinstance(self._recognise, FusedRecogniser)
        decoder, rate = self._recognise.decoder, self._recognise.features.rate
        needed = threshold + handicap(decoder, streams["features"], rate, words, contrast)
        return bool(piece.utterance.measures["command_score"] < needed)

    def _drop_strays(self, piece: Piece) -> None:
        """Take out the words that are only the background of a piece that was found in a stream."""
        streams = piece.utterance.streams
        words = streams.get("words", np.zeros(0))
        if self._hears_babble and piece.surroundings and len(words):
            assert not isinstance(self._recognise, FusedRecogniser)
            scores = ModelScores.of(self._recognise.decoder.model, streams["features"])
            rate = self._recognise.features.rate
            streams["words"] = without_strays(words, piece.start, piece.surroundings, scores, rate)

    @property
    def _hears_babble(self) -> bool:
        """Whether it is of the kind that makes words of the babble between a stream's sentences."""
        recognise = self._recognise
        if isinstance(recognise, FusedRecogniser) or not self.rate:
            return False
        return recognise.decoder.task == "ngram"

    @property
    def _threshold(self) -> float | None:
        """The least score of a command, if the sound alone decides what is one."""
        recognise = self._recognise
        if isinstance(recognise, FusedRecogniser) or recognise.decoder.task != "words":
            return None
        return recognise.threshold if self.rate else None

    def _features(self, audio: Array) -> Array | None:
        return self.piece(audio, slice(0, None)).utterance.streams.get("features")

    def _piece(self, whole: Utterance, rate: int, span: slice, offset: int = 0) -> Piece:
        start, around = (offset + span.start) / rate, None
        part = replace(whole, streams={}, measures={}, video_start=whole.video_start + start)
        if "audio" in whole.streams:
            part.streams["audio"] = whole.streams["audio"][span]
            part.seconds = len(part.streams["audio"]) / rate
            if span.stop is not None and (self._threshold is not None or self._hears_babble):
                around = Surroundings.of(whole.streams["audio"], rate, span, offset)
        (part,) = self._front.make([part], self._front.schema.streams, log := Log())
        part.remark("; ".join(text for _, text in log.remarks))
        return Piece(start, part, around)


def is_rejected(piece: Piece) -> bool:
    """Whether `System.words` found that a piece matches no command."""
    utterance = piece.utterance
    return "command_score" in utterance.measures and not len(utterance.streams["words"])
