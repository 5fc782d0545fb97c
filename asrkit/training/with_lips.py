"""Whether the lips help a system that `train` has made, and the fused system if they do."""

from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from asrkit.acoustic.model import Model
from asrkit.archive.policies import FittedPolicy, fingerprint_of
from asrkit.archive.reader import Archive
from asrkit.archive.trained import Trained
from asrkit.errors import AsrkitError
from asrkit.messages import counted, inform
from asrkit.pipeline.run import Input, Run
from asrkit.pipeline.stage import Pipeline, through
from asrkit.stages.add_noise import AddNoise
from asrkit.stages.common.judging import command_test
from asrkit.stages.featurize import EncoderFeatures
from asrkit.stages.fuse import Fuse
from asrkit.stages.subset import selection
from asrkit.systems.loading import split
from asrkit.systems.system import System
from asrkit.text import words_of
from asrkit.training.held_out import HeldOut
from asrkit.training.lip_recipes import (
    LipTrial,
    NewLips,
    TooLittleVideoError,
    adapted_lips,
    counted_errors,
)
from asrkit.training.train_fusion import MAX_CAUTION, TrainFusion
from asrkit.training.train_hmm import TrainHmm
from asrkit.utterance import CLEAN, Utterance

_SNRS = 10, 0, -5, -10, -15  # dB, besides clean
_LEAST_CLIPS = 4  # two to learn a policy from, and two to try it on
_MOST_SECONDS = 300.0  # of the clips that the lips are tried on
_CLIPS_PER_LEVEL, _MOST_LEVELS = 3, 10  # of the policy
# A policy from few clips may by chance give the lips too much say over clean sound. So it leans
# towards the sound: by this many errors a word, and by less in proportion beyond this many clips.
_LEANING, _FEW_CLIPS = 0.05, 12
_STANDARD_ERRORS = 1.65  # by which the errors must fall: a one-sided test at 5 %
_CLEAN_LOSS = 0.01  # of the words; the most that the lips may cost with clean sound


class Choice(NamedTuple):
    """A system, and a sentence on why it does or does not read lips."""

    system: System
    reason: str


class Audio(NamedTuple):
    """What the lips are to be added to."""

    final: System
    trial: System  # its like, which has not heard the clips that the lips are tried on
    noises: tuple[str, ...]


def with_new_lips(
    run: Run, audio: Audio, speech: Archive, trainer: TrainHmm, tried_on: Archive, held_out: HeldOut
) -> Choice:
    """Train lips on `speech`, and keep them if they help on the held-out part of `tried_on`."""
    try:
        clips = _clips(run, audio, tried_on, held_out.sources)
        lips = NewLips(run, speech, trainer)
        inform("training the lips")
        first = lips.model(held_out.sources if tried_on is speech else ())
        final = lips.model if tried_on is speech else lambda: first
        return _choice(run, audio, clips, lips.trial(first, clips), final)
    except TooLittleVideoError as error:
        return Choice(audio.final, f"the system uses the sound alone: {error}")
    except AsrkitError as error:
        raise AsrkitError(
            f"the lips cannot be trained: {error} Or pass --no-lips to use the sound alone."
        ) from error


def with_adapted_lips(run: Run, audio: Audio, speech: Archive, start: Trained[Model]) -> Choice:
    """Adapt a lip model to the talker, and learn anew how far to trust it."""
    try:
        clips = _clips(run, audio, speech, {u.source for u in speech.utterances()})
        final, trial, said = adapted_lips(run, start, audio.final, clips)
        system, reason = _choice(run, audio, clips, trial, lambda: final)
    except AsrkitError as error:
        raise AsrkitError(
            f"the lips cannot be adapted: {error} Give more clips with video, or pass --no-lips "
            "for a system of the sound alone."
        ) from error
    return Choice(system, f"{said}; {reason}")


def _clips(run: Run, audio: Audio, speech: Archive, sources: Collection[str]) -> Archive:
    """Those of the sources that have video, and say something that the system can hear."""
    is_command = command_test(split(audio.trial.pipeline)[1].word_graph)

    def suits(u: Utterance) -> bool:
        return bool(u.video) and not u.skipped and u.source in sources and is_command(u.text)

    seconds = [utterance.seconds for utterance in speech.utterances() if suits(utterance)]
    if len(seconds) < _LEAST_CLIPS:
        raise TooLittleVideoError(
            f"the lips must be tried on at least {_LEAST_CLIPS} clips with video, and there "
            f"{'is' if len(seconds) == 1 else 'are'} {len(seconds)}."
        )
    count = max(_LEAST_CLIPS, int(np.searchsorted(np.cumsum(seconds), _MOST_SECONDS)))
    return run.archive(selection(speech, suits, count))


def _choice(
    run: Run, audio: Audio, clips: Archive, lips: LipTrial, final: Callable[[], Trained[Model]]
) -> Choice:
    inform(f"trying the lips on {counted(len(clips), 'clip')}, clean and in noise")
    front, decode = split(audio.trial.pipeline)
    noisy = AddNoise(["clean", *_SNRS], audio.noises[:1] or ("pink",), skip_bad=True)
    features = through(run, noisy | _for_fusion(front), clips)
    models: dict[str, Any] = {
        "model": decode.trained,
        "video_model": lips.model,
        "video": lips.clean,
        "grammar": decode.word_graph,
        "skip_bad": True,
    }

    words = float(np.mean([len(words_of(utterance.text)) for utterance in clips.utterances()]))

    def policy(on: Input, count: int) -> Trained[FittedPolicy]:
        """From the features of `count` clips."""
        levels = int(np.clip(count // _CLIPS_PER_LEVEL, 2, _MOST_LEVELS))
        caution = -min(_LEANING * words * min(1, _FEW_CLIPS / count), MAX_CAUTION)
        trainer = TrainFusion(**models, spoiled_video=lips.spoiled, levels=levels, caution=caution)
        trainer.start(run)
        return trainer.result(run, on)

    # A policy would flatter itself on its own clips, so each half is fused by the other half's.
    even = {utterance.source for utterance in list(clips.utterances())[::2]}
    halves = [
        selection(features, lambda utterance: utterance.source in even),
        selection(features, lambda utterance: utterance.source not in even),
    ]
    fused: dict[str, tuple[int, int]] = {}
    for one, other in (halves, halves[::-1]):
        fuse = Fuse(**models, policy=policy(one, len(clips) // 2), reject=False)
        fused |= counted_errors(run, fuse, other)
    alone = counted_errors(run, replace(decode, reject=False, skip_bad=True), features)
    helps, figures = _compared(features, alone, fused)
    if not helps:
        return Choice(
            audio.final,
            f"the system uses the sound alone, since the lips do not clearly help: {figures}",
        )
    learned, video_model = policy(features, len(clips)), final()
    front, decode = split(audio.final.pipeline)
    both = fingerprint_of([decode.trained.content, video_model.content])
    learned = replace(learned, content=learned.content._replace(models=both))
    fuse = Fuse(decode.trained, video_model, policy=learned, grammar=decode.word_graph)
    return Choice(System(_for_fusion(front) | fuse), f"the system fuses sound and lips: {figures}")


def _for_fusion(front: Pipeline) -> Pipeline:
    """Fusion needs the sound's level, which an encoder that is cut down for one model omits."""
    return Pipeline(
        *(replace(x, model=None) if isinstance(x, EncoderFeatures) else x for x in front)
    )


def _compared(
    features: Archive, alone: dict[str, tuple[int, int]], fused: dict[str, tuple[int, int]]
) -> tuple[bool, str]:
    """Whether the lips clearly help, and the figures, from each utterance's errors and words."""
    gains: dict[str, int] = defaultdict(int)  # by source, since noisy copies are not independent
    totals = np.zeros((2, 3))  # when clean and in noise: errors alone, errors fused, and words
    for u in features.utterances():
        gains[u.source] += alone[u.id][0] - fused[u.id][0]
        totals[int(u.snr_label != CLEAN)] += alone[u.id][0], *fused[u.id]
    each = np.array(list(gains.values()))
    is_clear = each.mean() > _STANDARD_ERRORS * each.std(ddof=1) / np.sqrt(len(each))
    is_harmless = totals[0, 1] - totals[0, 0] <= max(1, _CLEAN_LOSS * totals[0, 2])
    rates = 100 * totals[:, :2] / np.maximum(totals[:, 2:], 1)
    return bool(is_clear and is_harmless), (
        f"on {counted(len(each), 'clip')}, they take the word errors from {rates[0, 0]:.1f} to "
        f"{rates[0, 1]:.1f} % with clean sound, and from {rates[1, 0]:.1f} to {rates[1, 1]:.1f} % "
        f"in noise at {_SNRS[0]} to {_SNRS[-1]} dB"
    )
