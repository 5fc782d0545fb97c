"""What `fuse` and `train-fusion` share: audio features joined to lip features, with both models."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from asrkit.acoustic.model import Model
from asrkit.archive.models import load_model
from asrkit.archive.schema import Stream
from asrkit.archive.trained import Part, Trained
from asrkit.arrays import Array
from asrkit.errors import AsrkitError
from asrkit.fusion.policy import SNR_ESTIMATORS, Cues
from asrkit.fusion.reading import Reader, Reading
from asrkit.language.word_graph import word_loop
from asrkit.parallel import Cached
from asrkit.pipeline.flow import Flow
from asrkit.pipeline.run import Data, Run
from asrkit.pipeline.settings import REQUIRED, setting
from asrkit.stages.common.adapting import Adaptations
from asrkit.stages.common.lip_sources import FilmedLips, LipFrames, StoredLips
from asrkit.stages.common.new_words import able_to_say, lexicon_of
from asrkit.stages.common.recogniser import Recogniser
from asrkit.stages.common.searching import ModelSettings, SearchSettings, features_for, make_decoder
from asrkit.utterance import Utterance
from asrkit.visual import FRAME_RATE

NBEST = 10
_CACHED_VIDEOS = 16  # an utterance's noisy copies lie together


class StreamSettings(ModelSettings, SearchSettings):
    """The two models, and where the lips come from."""

    model: Part[Model] = setting(REQUIRED, "The audio's model.", option="--model --audio-model")
    video_model: Part[Model] = setting(REQUIRED, "The lips' model.")
    video: Data | None = setting(
        None,
        "Lip features of the same utterances, from `featurize --kind lips`.",
        shown="computed from the utterances' video files",
    )
    nbest: int = setting(NBEST, "How many sentences each stream proposes.", between=(1, 1000))

    @cached_property
    def trained_video(self) -> Trained[Model]:
        """The lips' model, with any new words."""
        trained = load_model(self.video_model)
        if not self.word_graph:
            return trained
        missing = [x for x in self.word_graph.content.words if x not in trained.content.lexicon]
        own = lexicon_of(self.lexicon, self.encoding) if missing else None
        return able_to_say(trained, missing, own, required=True)

    def adaptable(self, run: Run, audio: Flow) -> Flow:
        """Adapting to a speaker takes their utterances from wherever they lie."""
        stored = self.trained.content.decoding.adaptation_passes
        adapts = stored if self.adapt is None else self.adapt
        return Flow.of(run.archive(audio)) if adapts else audio


class TwoStreams:
    """Reads each utterance with both models. Noisy copies share one reading of their video."""

    def __init__(self, settings: StreamSettings, audio: Flow, run: Run) -> None:
        trained = settings.trained, settings.trained_video
        allow = settings.allow_mismatch
        self.features = features_for(audio, trained[0], allow_mismatch=allow)
        self.inputs = {"model": trained[0].provenance, "video model": trained[1].provenance}
        lips = Stream(FRAME_RATE, trained[1].front_end)
        video = None if settings.video is None else run.archive(settings.video)
        if video is not None:
            lips = features_for(Flow.of(video), trained[1], allow_mismatch=allow)
            self.inputs["video"] = video.provenance
        if _are_lips(self.features) or not _are_lips(lips):
            raise AsrkitError(
                f"{audio.name} must hold audio features, and {trained[1].name} be a model of lip "
                "features. Give the lips with --video and --video-model."
            )
        self.reads = ["features", audio.require("level")]
        self._level_rate = audio.stream("level").rate
        self.lips = (
            FilmedLips(lips.front_end, self._level_rate)
            if video is None
            else StoredLips(video, audio)
        )
        self.models = [model.content for model in trained]
        language = settings.word_graph
        graph = language.content if language else word_loop(self.models[0].vocabulary)
        if language and graph.is_ngram:
            self.inputs["lm"] = language.provenance
        decoders = [make_decoder(model, graph, **settings.search_settings()) for model in trained]
        # The lips are not adapted: that would make a stranger's look familiar, but no more legible.
        self.audio = Recogniser(decoders[0], self.features, settings.nbest, settings.adapt)
        self.video = Recogniser(decoders[1], lips, settings.nbest, 0)
        self._readers = [
            Reader(x.decoder, settings.nbest, x.features.rate, x.features.start)
            for x in (self.audio, self.video)
        ]
        self._readings = Cached(self._reading, _CACHED_VIDEOS)

    def adaptations(self, run: Run, audio: Flow) -> Callable[[Utterance], Array | None]:
        """What gives each utterance the adaptation of its audio."""
        found = (
            Adaptations(run.archive(audio), self.audio, run.workers) if self.audio.passes else None
        )
        return lambda u: found.of(u) if found and "features" in u.streams else None

    def heard(self, utterance: Utterance, adaptation: Array | None) -> Reading | None:
        """What the audio makes of an utterance; None if it is of no use."""
        features = utterance.streams.get("features")
        return None if features is None else self._readers[0](features, adaptation)

    def seen(self, lips: LipFrames | None) -> Reading | None:
        """What the video makes of it; None if it is of no use."""
        if lips is None or not len(lips.features):
            return None
        # By content, since the sound of each copy has a say in whose lips are read.
        features, trust = (np.asarray(x, np.float32).tobytes() for x in lips)
        return self._readings((features, trust))

    def cues(self, utterance: Utterance, heard: Reading, seen: Reading, method: str) -> Cues:
        """The blind measures that a policy goes by."""
        snr = SNR_ESTIMATORS[method](utterance.streams["level"], self._level_rate)
        audio = heard.worst_ratio, heard.word_ratio, heard.margin, heard.likeness
        return Cues(snr, *audio, seen.worst_ratio, seen.likeness)

    def _reading(self, lips: tuple[bytes, bytes]) -> Reading | None:
        features, trust = (np.frombuffer(x, np.float32).copy() for x in lips)
        return self._readers[1](features.reshape(len(trust), -1), trust=trust)


def _are_lips(features: Stream) -> bool:
    return features.front_end.analysis.get("kind") == "lips"
