"""Recognise words or phones, with their times and confidences.

By default any training word may follow any other.

Example:
  asrkit decode test.mfcc.h5 --model am.h5 -o test.hyp.h5
"""

from dataclasses import replace
from functools import cached_property
from typing import Self

from asrkit.pipeline.flow import Flow
from asrkit.pipeline.run import Run
from asrkit.pipeline.settings import setting
from asrkit.pipeline.stage import Step, Transform, each
from asrkit.search.recognition import Decoder
from asrkit.stages.common.adapting import Adaptations
from asrkit.stages.common.judging import check_strictness
from asrkit.stages.common.recogniser import Recogniser
from asrkit.stages.common.searching import (
    DecodingSettings,
    ModelSettings,
    features_for,
    make_decoder,
)
from asrkit.stages.common.tables import hypothesis_streams
from asrkit.utterance import Utterance


class Decode(Transform, ModelSettings, DecodingSettings, command="decode"):
    """Recognise words with a model, and a grammar or n-grams if given."""

    nbest: int = setting(1, "The length of the N-best list.", between=(1, 1000))

    @property
    def task(self) -> str:
        """What is searched: "words" (a loop or a grammar), "ngram" or "phones"."""
        return self._decoder.task

    @cached_property
    def _decoder(self) -> Decoder:
        return make_decoder(
            self.trained,
            self.word_graph.content if self.word_graph else None,
            phones=self.phones,
            **self.search_settings(),
        )

    def recogniser(self, run: Run, upstream: Flow) -> Recogniser:
        """What is done to each utterance, once the features have been checked."""
        decoder = self._decoder
        features = features_for(upstream, self.trained, allow_mismatch=self.allow_mismatch)
        recognise = Recogniser(
            decoder, features, self.nbest, self.adapt, self.reject, self.strictness
        )
        check_strictness(self.strictness, recognise.judge)
        return recognise

    def prepared(self, run: Run, upstream: Flow) -> Flow:
        """Adapting to a speaker takes their utterances from wherever they lie."""
        return Flow.of(run.archive(upstream)) if self.recogniser(run, upstream).passes else upstream

    def step(self, run: Run, upstream: Flow) -> Step:
        recognise, adaptations = self.recogniser(run, upstream), None
        if recognise.passes:
            adaptations = Adaptations(run.archive(upstream), recognise, run.workers)

        def decode(utterance: Utterance) -> None:
            recognise(utterance, adaptations.of(utterance) if adaptations else None)

        inputs = {"model": self.trained.provenance}
        if self.word_graph and self.word_graph.content.is_ngram:
            inputs["lm"] = self.word_graph.provenance
        of_phones = self.phones or self.trained.content.lexicon.of_phones
        return Step(
            each(decode),
            ["features"],
            hypothesis_streams(recognise.features, "phone" if of_phones else "word"),
            spends=["features", "level", "mfcc"],
            measures=["confidence", *([] if recognise.threshold is None else ["command_score"])],
            inputs=inputs,
        )

    def packed(self) -> Self:
        return replace(
            super().packed(), model=self.trained, grammar=self.word_graph, lm=None, lexicon=None
        )
