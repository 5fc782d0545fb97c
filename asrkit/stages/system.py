"""A finished system, from recordings to words in one process."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from asrkit import visual
from asrkit.archive.container import reading
from asrkit.archive.frontend import FrontEnd
from asrkit.archive.schema import Stream
from asrkit.archive.systems import Bundle, load_system
from asrkit.corpus.audio import Sound, as_sound, resample
from asrkit.corpus.entry import Entry
from asrkit.corpus.loading import Loader
from asrkit.errors import AsrkitError
from asrkit.frontend.cepstrum import Features
from asrkit.frontend.pauses import MAX_PIECE, MIN_PAUSE, speech_spans
from asrkit.frontend.spectrum import Spectrum
from asrkit.language.word_graph import word_loop
from asrkit.parallel import ordered_map
from asrkit.search.recognition import Decoder
from asrkit.stages.decoding import Recogniser
from asrkit.stages.enhancement import Step, analyse, mask_step, noise_step, reconstruct_step
from asrkit.stages.fusing import Fuser
from asrkit.utterance import Utterance

Settings = TypeVar("Settings")


class Word(NamedTuple):
    """A recognised word. Times are in seconds, and the confidence is from 0 to 1."""

    word: str
    start: float
    end: float
    confidence: float


class Piece(NamedTuple):
    """A recording, or a part of a long one, with its features."""

    start: float  # seconds
    heard: Utterance  # whose features are the lips', in a system that only watches
    lips: Utterance | None
    remark: str  # on what was wrong with its sound or picture


class System:
    """What `asrkit bundle` wrote. Load it once; several threads may call it at once.

    A recording of over `split_over` seconds is cut at pauses of `min_pause` seconds or more.
    """

    def __init__(
        self,
        source: Path | str | Bundle,
        *,
        reject: bool = True,
        split_over: float = MAX_PIECE,
        min_pause: float = MIN_PAUSE,
    ) -> None:
        bundle = source if isinstance(source, Bundle) else load_system(source)
        self._split_over, self._min_pause = split_over, min_pause
        with reading("the system" if source is bundle else str(source)):
            self._assemble(bundle, reject)

    def __call__(self, audio: ArrayLike, rate: int) -> list[Word]:
        """The words in samples at `rate` Hz: (samples,), or (samples, channels)."""
        sound = as_sound(audio, rate)
        utterance = Utterance("audio", "audio", seconds=len(sound.samples) / rate)
        return self.words([self.pieces(utterance, sound)])[0]

    def transcribe(self, path: Path | str) -> list[Word]:
        """The words in an audio or video file."""
        with Loader(None, all_voices=True) as loader:
            return self.words([self.pieces(*loader.load(Entry(str(path), Path(path))))])[0]

    def pieces(self, utterance: Utterance, sound: Sound | None, jobs: int = 1) -> list[Piece]:
        """The features of a recording, as a `Loader` gives it."""
        watchable = self._lips and utterance.video
        if not watchable and (utterance.problem or not self._spectrum):
            raise AsrkitError(utterance.problem or "the system reads lips. Give it a video.")
        if not sound:
            return [self._piece(utterance, 1, slice(0, None))]
        rate = self.rate or sound.rate
        pieces: list[Piece] = []
        voices = sound.voices if self._spectrum else [sound.samples]
        for voice in voices:
            audio = resample(voice, sound.rate, rate)
            whole = replace(utterance, seconds=len(audio) / rate, streams={"audio": audio})
            is_cut = whole.seconds > self._split_over or len(voices) > 1
            spans = speech_spans(audio, rate, self._min_pause) if is_cut else [slice(0, None)]
            pieces += ordered_map(partial(self._piece, whole, rate), spans, jobs, local=True)
        return pieces

    def words(self, recordings: list[list[Piece]], jobs: int = 1) -> list[list[Word]]:
        """The words of some recordings of one speaker, to whom the model may adapt."""
        pieces = [piece for recording in recordings for piece in recording]
        featured = [x.heard.streams["features"] for x in pieces if "features" in x.heard.streams]
        adaptation = None if self._fuser else self._recogniser.adaptation(featured)

        def recognise(piece: Piece) -> list[Word]:
            if self._fuser:
                lips = piece.lips.streams if piece.lips else {}
                seen = self._fuser.watch(lips.get("features"), lips.get("confidence", np.zeros(0)))
                self._fuser(piece.heard, seen, self._policy, self._weight)
            elif "features" in piece.heard.streams:
                self._recogniser(piece.heard, adaptation)
            rows = piece.heard.streams.get("words", np.zeros(0)).tolist()
            return [Word(w, piece.start + a, piece.start + b, sure) for w, a, b, sure in rows]

        found = iter(list(ordered_map(recognise, pieces, jobs, local=True)))
        said = ([word for _ in recording for word in next(found)] for recording in recordings)
        return [sorted(words, key=lambda word: word.start) for words in said]

    def has_rejected(self, piece: Piece) -> bool:
        """Whether `words` took a piece for no command."""
        return "command_score" in piece.heard.measures and not len(piece.heard.streams["words"])

    @property
    def rate(self) -> int | None:
        """The sample rate in Hz that audio is brought to; None if the system only reads lips."""
        return self._spectrum.rate if self._spectrum else None

    def _assemble(self, bundle: Bundle, reject: bool) -> None:
        analysis, parts, settings = bundle.front_end.analysis, bundle.parts, dict(bundle.settings)
        self._spectrum = self._lips = self._fuser = None
        stream = Stream(visual.FRAME_RATE, bundle.front_end)
        if analysis["kind"] == "lips":
            self._lips = analysis
        else:
            self._spectrum, self._features = _pick(Spectrum, analysis), _pick(Features, analysis)
            self._steps = list(_steps(bundle, self._spectrum))
            stream = replace(stream, rate=self._spectrum.frame_rate)
        model = parts["model"].content
        if video := parts.get("video_model"):
            self._lips, self._weight = video.front_end.analysis, settings["weight"]
            self._policy = parts["policy"].content.policy if "policy" in parts else None
            network = bundle.network or word_loop(model.vocabulary)
            decoders = [Decoder(x, network, beam=math.inf) for x in (model, video.content)]
            streams = [stream, Stream(visual.FRAME_RATE, FrontEnd())]
            self._fuser = Fuser(decoders, streams, network, settings["nbest"])
        else:
            adapt, reject = settings.pop("adapt"), settings.pop("reject") and reject
            decoder = Decoder(model, bundle.network, **settings)
            self._recogniser = Recogniser(decoder, stream, adapt=adapt, reject=reject)

    def _piece(self, whole: Utterance, rate: int, span: slice) -> Piece:
        start, remark, lips = span.start / rate, whole.problem, None
        heard = replace(whole, streams={}, measures={}, problem="", idle=False)
        if "audio" in whole.streams:
            heard.streams["audio"] = whole.streams["audio"][span]
            heard.seconds = len(heard.streams["audio"]) / rate
        if self._lips and whole.video:
            from asrkit.stages.watching import watch  # imports scikit-image and PyAV
            from asrkit.visual.lips import Lips

            lips = replace(heard, streams={}, video_start=whole.video_start + start)
            remark = watch(lips, _pick(Lips, self._lips), "auto", None) or remark
        if not self._spectrum:
            return Piece(start, lips or heard, None, remark)
        if "audio" in heard.streams:
            analyse(heard, self._spectrum)
            for step in self._steps:
                step([heard])
                # A second round of enhancement starts from the first one's result.
                heard.streams["logmel"] = heard.streams.pop("restored", heard.streams["logmel"])
            features = self._features(heard.streams["logmel"])
            heard.streams = {"features": features, "level": heard.streams["level"]}
        return Piece(start, heard, lips, remark)


def _pick(kind: type[Settings], analysis: dict[str, Any]) -> Settings:
    names: Iterable[str] = (field.name for field in fields(kind))  # type: ignore[arg-type]
    return kind(**{name: analysis[name] for name in names if name in analysis})


def _steps(bundle: Bundle, spectrum: Spectrum) -> Iterator[Step]:
    for name, recorded in bundle.front_end.enhancement.items():
        method, part = recorded["method"], bundle.parts.get(name)
        settings = {k: v for k, v in recorded.items() if k not in ("method", "model", "prior")}
        if method in ("function", "oracle"):
            raise AsrkitError(
                f"`{name} --{'method oracle' if method == 'oracle' else method}` needs more than "
                "a recording, and a system never runs code. Use the stages in a pipe instead."
            )
        content: Any = part.content if part else None
        if name.startswith("mask"):
            yield mask_step(method, settings, content)
        elif name.startswith("reconstruct"):
            yield reconstruct_step(method, settings, content)
        else:
            yield noise_step(method, settings, spectrum)
