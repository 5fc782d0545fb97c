"""Find the times of a transcript's words, phones and states.

Example:
  asrkit align test.mfcc.h5 --model am.h5 | asrkit export --format ctm --level phone
"""

from asrkit.acoustic.model import Model
from asrkit.archive.models import load_model
from asrkit.archive.trained import Part
from asrkit.pipeline.flow import Flow
from asrkit.pipeline.run import Run
from asrkit.pipeline.settings import mismatch_setting
from asrkit.pipeline.stage import Step, Transform, each
from asrkit.search.paths import StatePath
from asrkit.search.recognition import Aligner
from asrkit.stages.common.searching import features_for, model_setting
from asrkit.stages.common.tables import segment_stream, segment_table
from asrkit.stages.common.transcripts import Transcripts
from asrkit.utterance import Utterance

_LEVELS = {"word": StatePath.words, "phone": StatePath.phones, "state": StatePath.state_runs}


class Align(Transform, command="align"):
    """Find when each word, phone and state of the transcript was said."""

    model: Part[Model] = model_setting()
    allow_mismatch: bool = mismatch_setting()

    def prepared(self, run: Run, upstream: Flow) -> Flow:
        """All the transcripts' words are looked up first."""
        return Flow.of(run.archive(upstream))

    def step(self, run: Run, upstream: Flow) -> Step:
        trained = load_model(self.model)
        model = trained.content
        features = features_for(upstream, trained, allow_mismatch=self.allow_mismatch)
        remedy = "Correct the text, or train again with them."
        transcripts = Transcripts(model.lexicon, f"the lexicon of {trained.name}", remedy)
        words = transcripts.vocabulary(run.archive(upstream), skip_bad=self.skip_bad)
        aligner = Aligner(model, words or model.vocabulary)

        def align(utterance: Utterance) -> None:
            path = aligner.align(utterance.streams["features"], transcripts.words(utterance))
            for level, segments in _LEVELS.items():
                utterance.streams[f"aligned_{level}s"] = segment_table(segments(path), features)

        writes = {f"aligned_{level}s": segment_stream(features, level) for level in _LEVELS}
        return Step(each(align), ["features"], writes, inputs={"model": trained.provenance})
