"""Set a model's word penalty, language-model weight and rejection threshold.

IN holds the features of transcribed development speech, which the model was not trained on and
will not be tested on. Give --grammar or --lm as you will to `decode`.

Example:
  asrkit tune dev.mfcc.h5 --model am.h5 --lm lm.arpa -o tuned.h5
"""

import math
from dataclasses import replace

import numpy as np

from asrkit.acoustic.model import Model
from asrkit.archive.models import load_model
from asrkit.archive.trained import Part, Trained
from asrkit.arrays import Array
from asrkit.errors import AsrkitError
from asrkit.evaluation.edits import word_errors
from asrkit.messages import inform, warn
from asrkit.pipeline.flow import Flow
from asrkit.pipeline.operation import as_function
from asrkit.pipeline.run import Input, Run
from asrkit.pipeline.settings import setting
from asrkit.search.rejection import NO_WORDS
from asrkit.search.tuning import Grid
from asrkit.stages.common.adapting import Adaptations
from asrkit.stages.common.recogniser import Recogniser
from asrkit.stages.common.searching import (
    LanguageSettings,
    features_for,
    make_decoder,
    model_setting,
)
from asrkit.stages.common.transcripts import Transcripts
from asrkit.text import phone_word
from asrkit.training.trainer import Trainer
from asrkit.utterance import Utterance


class Tune(Trainer[Model], LanguageSettings, command="tune"):
    """Give a model the word penalty and language-model weight that suit some development speech."""

    model: Part[Model] = model_setting()
    reject: float | None = setting(
        None,
        "Also set the threshold under which `decode` gives no words, so that this share of the "
        "development commands is rejected.",
        between=(0, 99.99),
        metavar="PERCENT",
    )

    def result(self, run: Run, *inputs: Input) -> Trained[Model]:
        trained, language = self.language(load_model(self.model))
        model = trained.content
        graph = language.content if language else None
        decoder = make_decoder(trained, graph)
        grid, transcripts = Grid(decoder), Transcripts(model.lexicon, "", "")
        spelled = phone_word if transcripts.are_phones else str
        archive = run.archive(*inputs)
        features = features_for(
            flow := Flow.of(archive), trained, allow_mismatch=self.allow_mismatch
        )
        if any(u.recording in trained.provenance.trained_on for u in archive.utterances()):
            warn(
                f"{trained.name} has seen some of {archive.name}, so the settings may not "
                "carry over"
            )
        adaptations = Adaptations(archive, Recogniser(decoder, features), run.workers)

        def errors_of(utterance: Utterance) -> Array:
            reference = transcripts.said(utterance)
            sentences = grid.decode(utterance.streams["features"], adaptations.of(utterance))
            wrong = [word_errors(reference, list(map(spelled, s))) for s in sentences]
            return np.reshape(wrong, grid.shape)

        with run.gather(flow, ["features"], errors_of, skip_bad=self.skip_bad) as found:
            total = sum((errors for batch in found for errors in batch), np.zeros(grid.shape))
        run.counts.require_some()
        penalty, weight, before, after = grid.best(total)
        decoding = model.decoding.tuned(decoder.task, penalty, weight)
        inform(
            f"word penalty {penalty:g} and LM weight {weight:g} give {after} errors "
            f"({before} before)"
        )
        if self.reject is not None:
            accepting = replace(model, decoding=replace(decoding, rejection_threshold=-math.inf))
            recognise = Recogniser(
                make_decoder(replace(trained, content=accepting), graph), features
            )
            threshold = self._threshold(run, flow, recognise, adaptations)
            decoding = replace(decoding, rejection_threshold=threshold)
            inform(f"scores below {threshold:.2f} will be rejected")
        provenance = self.after(trained.provenance, development=archive.provenance)
        tuned = replace(model, decoding=decoding)
        return replace(trained, content=tuned, provenance=run.learned(provenance, archive))

    def _threshold(
        self, run: Run, flow: Flow, recognise: Recogniser, adaptations: Adaptations
    ) -> float:
        """The score that so many per cent of the utterances with a transcript fall under."""

        def score_of(utterance: Utterance) -> float:
            if utterance.text:
                recognise(utterance, adaptations.of(utterance))
            return utterance.measures.get("command_score", NO_WORDS)

        with run.gather(flow, ["features"], score_of, skip_bad=self.skip_bad) as found:
            scores = [score for batch in found for score in batch if score > NO_WORDS]
        if not scores:
            raise AsrkitError(f"no command was recognised in {flow.name}. Give one that has some.")
        return float(np.percentile(scores, self.reject or 0))


tune = as_function("tune", Tune)
