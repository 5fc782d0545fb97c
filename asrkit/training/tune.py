"""Set a model's or a system's word penalty, language-model weight and rejection threshold.

IN holds transcribed development speech, which the model was not trained on and will not be tested
on: its features for --model, and its audio for --system. Give --grammar or --lm as you will to
`decode`. Utterances whose transcripts are empty or outside the grammar are examples of what to
reject.

Example:
  asrkit tune dev.mfcc.h5 --model am.h5 --lm lm.arpa -o tuned.h5
"""

import math
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from asrkit.acoustic.model import Model
from asrkit.archive.reader import Archive
from asrkit.archive.trained import Part, Trained
from asrkit.arrays import Array
from asrkit.errors import AsrkitError
from asrkit.evaluation.edits import word_errors
from asrkit.messages import inform, warn
from asrkit.pipeline.flow import Flow
from asrkit.pipeline.operation import Reduction, as_function
from asrkit.pipeline.run import Input, Run
from asrkit.pipeline.settings import setting, skip_bad_setting
from asrkit.pipeline.stage import through
from asrkit.search.rejection import NO_WORDS
from asrkit.search.tuning import Grid
from asrkit.stages.common.adapting import Adaptations
from asrkit.stages.common.judging import command_test
from asrkit.stages.common.searching import LanguageSettings
from asrkit.stages.common.transcripts import Transcripts
from asrkit.stages.decode import Decode
from asrkit.systems.loading import load_system, packed, split, with_settings
from asrkit.systems.ready import system_setting
from asrkit.systems.system import System
from asrkit.text import phone_word
from asrkit.utterance import Utterance

_Adapter = Callable[[Utterance], Array | None]
_JUST_OVER = 1e-3


class Tune(Reduction[Trained[Model] | System], LanguageSettings, command="tune"):
    """Give a model or a system the settings that suit some development speech."""

    model: Part[Model] | None = setting(None, "An acoustic model from `train-hmm`.")
    reject: float | None = setting(
        None,
        "Also set the rejection threshold, so that this percentage of the development commands is "
        "rejected.",
        between=(0, 99.99),
        metavar="PERCENT",
    )
    false_accepts: float | None = setting(
        None,
        "Or set it so that at most this percentage of the out-of-grammar utterances is accepted.",
        between=(0, 99.99),
        metavar="PERCENT",
    )
    system: Path | str | None = system_setting(None)
    skip_bad: bool = skip_bad_setting()

    def check(self) -> None:
        if (self.model is None) == (self.system is None):
            raise AsrkitError("there must be one thing to tune. Give either --model or --system.")
        if self.reject is not None and self.false_accepts is not None:
            raise AsrkitError("one threshold sets both rates. Give --reject or --false-accepts.")
        super().check()

    def write(self, run: Run, *inputs: Input) -> None:
        tuned = self.result(run, *inputs)
        tuned.save(run.output)
        run.finish(tuned.provenance)

    def result(self, run: Run, *inputs: Input) -> Trained[Model] | System:
        archive = run.archive(*inputs)
        language = {x: y for x, y in self.changed().items() if x in LanguageSettings.parameters()}
        if self.model is not None:
            return self._tuned(run, Decode(self.model, **language), archive)
        assert self.system
        pipeline, provenance = load_system(self.system)
        run.protect_sources(provenance)
        front, last = split(pipeline)
        own = {"word_penalty": None, "lm_weight": None, "reject": True, "strictness": 0.0}
        if not isinstance(last, Decode):
            raise AsrkitError(
                f"{self.system} is an audio-visual system. Tune its two models, and bundle them "
                "again."
            )
        archive.require("audio")
        front, last = split(packed(front | with_settings(last, own | language)))
        assert isinstance(last, Decode)
        tuned = self._tuned(run, last, through(run, front, archive))
        system = System(front | replace(last, model=tuned))
        system.provenance = run.learned(
            self.after(provenance, development=archive.provenance), archive
        )
        return system

    def _tuned(self, run: Run, last: Decode, archive: Archive) -> Trained[Model]:
        trained, flow = last.trained, Flow.of(archive)
        model, recognise = trained.content, last.recogniser(run, flow)
        grid, transcripts = Grid(recognise.decoder), Transcripts(model.lexicon, "", "")
        spelled = phone_word if transcripts.are_phones else str
        if any(u.recording in trained.provenance.trained_on for u in archive.utterances()):
            warn(
                f"{trained.name} was trained on some of {archive.name}, so the settings may not "
                "suit new speech"
            )
        adapt: _Adapter = (  # a system meets each recording alone
            (lambda utterance: recognise.adaptation([utterance.streams["features"]]))
            if self.system
            else Adaptations(archive, recognise, run.workers).of
        )
        is_command = command_test(last.word_graph)
        sets_threshold = self.reject is not None or self.false_accepts is not None
        rejects = sets_threshold or recognise.threshold is not None

        def errors_of(utterance: Utterance) -> Array:
            reference = transcripts.said(utterance)
            if rejects and not is_command(utterance.text):
                return np.zeros(grid.shape)  # it is for the threshold to deal with
            sentences = grid.decode(utterance.streams["features"], adapt(utterance))
            wrong = [word_errors(reference, list(map(spelled, s))) for s in sentences]
            return np.reshape(wrong, grid.shape)

        with run.gather(flow, ["features"], errors_of, skip_bad=self.skip_bad) as found:
            total = sum((errors for batch in found for errors in batch), np.zeros(grid.shape))
        run.counts.require_some()
        penalty, weight, before, after = grid.best(total)
        decoding = model.decoding.tuned(last.task, penalty, weight)
        inform(
            f"word penalty {penalty:g} and LM weight {weight:g} give {after} errors "
            f"({before} before)"
        )
        if sets_threshold:
            accepting = replace(model, decoding=replace(decoding, rejection_threshold=-math.inf))
            scoring = replace(last.packed(), model=replace(trained, content=accepting))
            threshold = self._threshold(run, flow, scoring, adapt)
            decoding = replace(decoding, rejection_threshold=threshold)
        provenance = self.after(trained.provenance, development=archive.provenance)
        tuned = replace(model, decoding=decoding)
        return replace(trained, content=tuned, provenance=run.learned(provenance, archive))

    def _threshold(self, run: Run, flow: Flow, last: Decode, adapt: _Adapter) -> float:
        """The score that gives the wanted share of misses, or of false accepts."""
        recognise, is_command = last.recogniser(run, flow), command_test(last.word_graph)
        if recognise.threshold is None:
            raise AsrkitError("only a grammar's sentences can be rejected here. Give --grammar.")

        def score_of(utterance: Utterance) -> tuple[bool, float] | None:
            recognise(utterance, adapt(utterance))
            score = utterance.measures.get("command_score", NO_WORDS)
            return (is_command(utterance.text), score) if utterance.has_text else None

        with run.gather(flow, ["features"], score_of, skip_bad=self.skip_bad) as found:
            scores = [pair for batch in found for pair in batch]
        commands = np.array([score for wanted, score in scores if wanted and score > NO_WORDS])
        others = np.sort([score for wanted, score in scores if not wanted])[::-1]
        if not len(commands):
            raise AsrkitError(
                f"no commands were recognised in {flow.name}. Give speech that has some."
            )
        if self.false_accepts is None:
            threshold = float(np.percentile(commands, self.reject or 0))
        elif len(others):
            highest_rejected = others[int(self.false_accepts * len(others) / 100)]
            threshold = float(max(highest_rejected + _JUST_OVER, commands.min()))
        else:
            raise AsrkitError(
                f"{flow.name} has only commands, so it shows no false accepts. Add recordings "
                "with empty transcripts, or with words outside the grammar."
            )
        shown = f"{np.sum(commands < threshold)} of {len(commands)} commands"
        if len(others):
            shown += f", and {np.sum(others < threshold)} of {len(others)} other utterances"
        inform(f"scores below {threshold:.2f} will be rejected: here {shown}")
        return threshold


tune = as_function("tune", Tune)
