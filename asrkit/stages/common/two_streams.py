"""What `fuse` and `train-fusion` share: audio features joined to lip features, with both models."""

import math
from functools import cached_property

import numpy as np

from asrkit.acoustic.model import Model
from asrkit.archive.models import load_model
from asrkit.archive.reader import Archive
from asrkit.archive.schema import Stream
from asrkit.archive.trained import Part, Trained
from asrkit.errors import AsrkitError
from asrkit.language.word_graph import word_loop
from asrkit.parallel import Cached
from asrkit.pipeline.flow import Flow
from asrkit.pipeline.run import Data, Run
from asrkit.pipeline.settings import REQUIRED, setting
from asrkit.stages.common.fusing import Fuser, Seen
from asrkit.stages.common.searching import ModelSettings, features_for, make_decoder
from asrkit.utterance import Utterance
from asrkit.visual import FRAME_RATE

NBEST = 10
_CACHED_VIDEOS = 8  # an utterance's noisy copies lie together


class StreamSettings(ModelSettings):
    """The two models, and where the lips come from."""

    model: Part[Model] = setting(REQUIRED, "The audio's model.", option="--model --audio-model")
    video_model: Part[Model] = setting(REQUIRED, "The lips' model.")
    video: Data | None = setting(
        None, "From `featurize --kind lips`.", shown="computed from the utterances' video files"
    )
    nbest: int = setting(NBEST, "Sentences from each stream.", between=(1, 1000))

    @cached_property
    def trained_video(self) -> Trained[Model]:
        """The lips' model."""
        return load_model(self.video_model)


class TwoStreams:
    """Reads each utterance with both models. Noisy copies share one reading of their video."""

    def __init__(self, settings: StreamSettings, audio: Flow, run: Run) -> None:
        trained = settings.trained, settings.trained_video
        allow = settings.allow_mismatch
        self.features = features_for(audio, trained[0], allow_mismatch=allow)
        self.inputs = {"model": trained[0].provenance, "video model": trained[1].provenance}
        lips = Stream(FRAME_RATE, trained[1].front_end)
        self._video = None if settings.video is None else run.archive(settings.video)
        if self._video is not None:
            lips = features_for(Flow.of(self._video), trained[1], allow_mismatch=allow)
            self.inputs["video"] = self._video.provenance
            _require_shared_utterances(audio, self._video)
            firsts: dict[object, int] = {}
            self._first_uses = [
                firsts.setdefault((u.video_key, bool(u.skipped)), row)
                for row, u in enumerate(self._video.utterances())
            ]
        if [x.front_end.analysis.get("kind") == "lips" for x in (self.features, lips)] != [
            False,
            True,
        ]:
            raise AsrkitError(
                f"{audio.name} must hold audio features, and {trained[1].name} be a model of lip "
                "features. Give the lips with --video and --video-model."
            )
        self.reads = ["features", audio.require("level")]
        self._level_rate = audio.stream("level").rate
        self.models = [model.content for model in trained]
        language = settings.word_graph
        graph = language.content if language else word_loop(self.models[0].vocabulary)
        if language and graph.is_ngram:
            self.inputs["lm"] = language.provenance
        decoders = [make_decoder(model, graph, beam=math.inf) for model in trained]
        self.fuser = Fuser(decoders, [self.features, lips], graph, settings.nbest)
        self._lips = lips.front_end
        self._stored = Cached(self._read, _CACHED_VIDEOS)
        self._filmed = Cached(self._film, _CACHED_VIDEOS)

    def seen(self, utterance: Utterance) -> Seen | None:
        """What the video makes of an utterance; None if it is of no use."""
        if self._video is None:
            if not utterance.video:
                return None
            level = utterance.streams.get("level", np.zeros(0)).astype("f").tobytes()
            clip = (
                utterance.video,
                utterance.video_start,
                utterance.seconds,
                level,
                utterance.video_spoiling,
            )
            seen, remark = self._filmed(clip)
            utterance.remark(remark)
            return seen
        row = self._video.row_of(utterance.id, utterance.source)
        return None if row is None else self._stored(self._first_uses[row])

    def _read(self, row: int) -> Seen | None:
        assert self._video is not None
        return self.fuser.watch(*(self._video.rows_at(row, x) for x in ("features", "confidence")))

    def _film(self, clip: tuple[str, float, float, bytes, str]) -> tuple[Seen | None, str]:
        from asrkit.stages.common.watching import watch  # imports scikit-image and PyAV
        from asrkit.visual.lips import Copy, Lips

        utterance = Utterance(
            "", video=clip[0], video_start=clip[1], seconds=clip[2], video_spoiling=clip[4]
        )
        lips = Lips(**{x: y for x, y in self._lips.analysis.items() if x != "kind"})
        level = np.frombuffer(clip[3], "f")  # tells who talks
        level = level[np.arange(0, len(level) - 1, self._level_rate / FRAME_RATE).astype(int)]
        picture = self._lips.hints.get("picture", "auto")
        (remark,) = watch([utterance], [Copy(level)], lips, picture, None)
        streams = utterance.streams
        return self.fuser.watch(
            streams.get("features"), streams.get("confidence", np.zeros(0))
        ), remark


def _require_shared_utterances(audio: Flow, video: Archive) -> None:
    if audio.archive is None:
        return
    if all(video.row_of(u.id, u.source) is None for u in audio.archive.utterances()):
        raise AsrkitError(
            f"{video.name} has none of the utterances of {audio.name}. "
            "Compute both from the same import."
        )
