"""Teaching a finished system to reject other sound, and to say how sure it is."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from rapidfuzz.distance import Levenshtein

from asrkit.acoustic.model import Model
from asrkit.acoustic.verifier import Verifier
from asrkit.archive.reader import Archive
from asrkit.arrays import Array
from asrkit.estimation.verification import Trial, choose_thresholds, command_curve, fit_calibration
from asrkit.frontend.steadiness import STEADY
from asrkit.messages import inform, warn
from asrkit.pipeline.flow import Flow
from asrkit.pipeline.run import Run
from asrkit.search.evidence import compared_frames
from asrkit.stages.common.judging import command_test
from asrkit.stages.common.recogniser import Recogniser
from asrkit.stages.common.transcripts import Transcripts
from asrkit.stages.decode import Decode
from asrkit.systems.loading import split
from asrkit.systems.system import System
from asrkit.text import keys_among, phone_word
from asrkit.training.examples import CLEAN, GIVEN_OTHER, OTHER, VARIED, Examples
from asrkit.training.held_out import HeldOut
from asrkit.utterance import Utterance

Trials = defaultdict[str, list[Trial]]  # by the kind of example

_COMMANDS = (CLEAN, VARIED)
_CLEAN_SHARE, _NON_COMMAND_SHARE = 0.6, 0.05  # of the sound that confidences are calibrated for
_AMPLE_CLEAN = 60  # recordings
_SHORTEST_SECONDS = 0.1
_LEAST_TRIALS = 10
_GAIN = 3.0  # points that new voices gain, times the share of the speech that training gains
_OUT_OF_GRAMMAR = "out of grammar"


def calibrated(
    run: Run,
    final: System,
    trial: System,
    speech: Archive,
    held_out: HeldOut,
    *,
    noises: Sequence[str] = (),
    other_speech: Sequence[Path] = (),
    seed: int = 0,
) -> System:
    """The `final` system with what its like, `trial`, shows on recordings that it has not heard.

    If none were held out, those that it was trained on must do.
    """
    rows = [
        row
        for row, u in enumerate(speech.utterances())
        if u.source in held_out.sources or not held_out.sources
        if u.has_text and not u.skipped and u.seconds >= _SHORTEST_SECONDS
    ]
    if not rows:
        return final
    assert final.rate
    inform("setting the confidences, and for a grammar the rejection threshold")
    examples = Examples(
        speech, rows, final.rate, noises=noises, other_speech=other_speech, seed=seed
    )
    judged = with_centre(run, final, examples.chatter())
    trial = judged if trial is final else with_centre(run, trial, examples.chatter())
    task = last_of(trial).task
    found = trials_of(run, trial, examples.trials(with_non_commands=task == "words"))
    if sum(map(len, found.values())) < _LEAST_TRIALS:
        warn("too little was recognised to set the confidences or a threshold. Give more speech.")
        return final
    gain = 0.0 if trial is judged else _GAIN * len(rows) / len(speech)
    model = last_of(judged).trained.content
    return with_model(final, verified(model, task, found, held_out.new_voices, gain))


def verified(model: Model, task: str, found: Trials, new_voices: bool, gain: float = 0) -> Model:
    """A model that has a centre, with a task's calibration, and for a grammar its threshold.

    `gain` is how much higher it will score commands than the model did that was tried.
    """
    if task == "words":
        model = _with_threshold(model, found, new_voices, gain)
    verifier, threshold = model.verifier, model.decoding.rejection_threshold
    assert verifier
    clean, varied, curve = found[CLEAN], found[VARIED], None
    non_commands = [x for kind, group in found.items() if kind not in _COMMANDS for x in group]
    if task == "words" and threshold is not None and verifier.phonetic_means is not None:
        # The curve answers for other sound and for low scores, and the fit for the rest.
        least = threshold - verifier.allowance - gain
        kept = [[x for x in group if x.evidence.score >= least] for group in (clean, varied)]
        if sum(map(len, kept)) >= _LEAST_TRIALS:
            (clean, varied), non_commands, curve = kept, [], command_curve(threshold)
    # A few clean recordings must not decide it by their luck.
    share = _CLEAN_SHARE * len(clean) / max(_AMPLE_CLEAN, len(clean))
    rest = 1 - _NON_COMMAND_SHARE - share
    fitted = fit_calibration([(share, clean), (rest, varied), (_NON_COMMAND_SHARE, non_commands)])
    calibrations = verifier.calibrations | {task: replace(fitted, command=curve)}
    return replace(model, verifier=replace(verifier, calibrations=calibrations))


def _with_threshold(model: Model, found: Trials, new_voices: bool, gain: float) -> Model:
    assert model.verifier
    # Without an encoder, other speech can't be told well, so noisy commands must have a say.
    commands = found[CLEAN] if model.projection else found[CLEAN] + found[VARIED]
    others = [found[kind] for kind in (OTHER, GIVEN_OTHER, _OUT_OF_GRAMMAR)]
    noisy, threshold = choose_thresholds(
        [x.evidence.score + gain for x in commands if x.is_right],
        [[x.evidence.likeness for x in group] for group in others],
        new_voices=new_voices,
    )
    inform(f"scores below {threshold:.2f} will be rejected; --strictness moves that threshold")
    return replace(
        model,
        decoding=replace(model.decoding, rejection_threshold=threshold),
        verifier=replace(model.verifier, allowance=threshold - noisy),
    )


def last_of(system: System) -> Decode:
    """The stage that gives the words of a system that only listens."""
    last = split(system.pipeline)[1]
    assert isinstance(last, Decode)
    return last


def with_model(system: System, model: Model) -> System:
    """The system with other settings in its model, and its own history."""
    last = last_of(system)
    changed = System(
        split(system.pipeline)[0] | replace(last, model=replace(last.trained, content=model))
    )
    changed.provenance = system.provenance
    return changed


def with_centre(run: Run, system: System, chatter: Flow) -> System:
    """The system with a new verifier, whose centre is the mean observation of some speech."""
    model = last_of(system).trained.content

    def mean(utterance: Utterance) -> Array:
        features = utterance.streams["features"]
        frames = compared_frames(model, features, model.observations(features))
        return np.concatenate([x.mean(axis=0) for x in frames])

    flow = split(system.pipeline)[0].flow(run, chatter)
    with run.gather(flow, ["features"], mean, skip_bad=True) as found:
        centre = np.mean([x for batch in found for x in batch], axis=0)
    means = model.verifier.phonetic_means if model.verifier else None
    return with_model(system, replace(model, verifier=Verifier(centre, phonetic_means=means)))


def trials_of(run: Run, system: System, examples: Flow) -> Trials:
    """By kind, the answers with words that a system with a verifier gives, each example alone."""
    flow, last = split(system.pipeline)[0].flow(run, examples), last_of(system)
    recognise, is_command = last.recogniser(run, flow), command_test(last.word_graph)

    def tried(utterance: Utterance) -> tuple[str, Trial] | None:
        is_foreign = utterance.source in _COMMANDS and not is_command(utterance.text)
        trial = None if utterance.measures.get(STEADY) else trial_of(recognise, utterance)
        return (_OUT_OF_GRAMMAR if is_foreign else utterance.source, trial) if trial else None

    by_kind: Trials = defaultdict(list)
    with run.gather(flow, ["features"], tried, skip_bad=True) as found:
        for kind, trial in (x for batch in found for x in batch):
            by_kind[kind].append(trial)
    return by_kind


def trial_of(recognise: Recogniser, utterance: Utterance) -> Trial | None:
    """The answer for an utterance's features, checked by its transcript; None with no words."""
    frames = utterance.streams["features"]
    adaptation = recognise.adaptation([frames])
    path = recognise.decoder.decode(frames, adaptation)
    if not (path and (words := path.words())):
        return None
    transcripts = Transcripts(recognise.decoder.model.lexicon, "", "")
    heard = [phone_word(x.label) if transcripts.are_phones else x.label for x in words]
    said = transcripts.said(utterance)
    keys = keys_among([*heard, *said])
    heard, said = ([keys[word] for word in side] for side in (heard, said))
    right = np.zeros(len(heard), bool)
    for block in Levenshtein.editops(heard, said).as_matching_blocks():
        right[block.a : block.a + block.size] = True
    return Trial(recognise.judge.evidence(path, frames, adaptation), right, heard == said)
