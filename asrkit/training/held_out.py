"""Holding some speakers out of training, and trying a system on them."""

from collections import defaultdict
from typing import Any, NamedTuple

from asrkit.archive.reader import Archive
from asrkit.evaluation.scoring import Tally
from asrkit.evaluation.tokens import Tokenizer
from asrkit.frontend.mixing import seeded
from asrkit.messages import counted
from asrkit.pipeline.run import Run
from asrkit.stages.add_noise import AddNoise
from asrkit.stages.common.judging import command_test
from asrkit.stages.subset import selection
from asrkit.systems.loading import split
from asrkit.systems.system import System
from asrkit.utterance import Utterance

_SHARE, _MOST_SECONDS = 0.2, 300.0  # of the speech
_LEAST_RECORDINGS = 10
_SNR = 10  # dB


class HeldOut(NamedTuple):
    """The recordings that a trial system is not trained on."""

    sources: frozenset[str]
    description: str
    new_voices: bool = False


def choose_held_out(speech: Archive, seed: int) -> HeldOut:
    """Whole speakers if there are several, else single recordings; none of very few recordings."""
    listed = [u for u in speech.utterances() if u.has_text and not u.skipped]
    by_speaker = all(u.speaker for u in listed) and len({u.speaker.casefold() for u in listed}) > 1

    def group(utterance: Utterance) -> str:
        return utterance.speaker.casefold() if by_speaker else utterance.source

    seconds: dict[str, float] = defaultdict(float)
    for utterance in listed:
        seconds[group(utterance)] += utterance.seconds
    whole = sum(seconds.values())
    wanted = min(_SHARE * whole, _MOST_SECONDS) if len(listed) >= _LEAST_RECORDINGS else 0
    names, chosen, total = sorted(seconds), set(), 0.0
    for number in seeded(seed, "held out").permutation(len(names)):
        # Most of the speech must stay, however unequal the speakers are.
        if total < wanted and total + seconds[names[number]] <= whole / 2:
            chosen.add(names[number])
            total += seconds[names[number]]
    sources = frozenset(u.source for u in listed if group(u) in chosen)
    if by_speaker:
        return HeldOut(sources, counted(len(chosen), "speaker"), new_voices=True)
    return HeldOut(
        sources, f"{counted(len(chosen), 'recording')} of voices that training hears too"
    )


def development(dev: Archive, speech: Archive) -> HeldOut:
    """All of a development set, whose voices are taken to be new unless their names say not."""
    listed = [u for u in dev.utterances() if u.has_text and not u.skipped]
    heard = {u.speaker.casefold() for u in speech.utterances() if u.speaker}
    return HeldOut(
        frozenset(u.source for u in listed),
        counted(len(listed), "development recording"),
        heard.isdisjoint(u.speaker.casefold() for u in listed),
    )


def try_on_held_out(
    run: Run, system: System, speech: Archive, held_out: HeldOut, noises: tuple[str, ...]
) -> str:
    """A sentence on the errors that it makes there, each recording alone, clean and in noise."""
    is_command = command_test(split(system.pipeline)[1].word_graph)
    chosen = selection(speech, lambda u: u.source in held_out.sources and is_command(u.text))
    mixing = AddNoise(["clean", _SNR], noises[:1] or ("pink",), skip_bad=True)
    flow = (mixing | System(system.pipeline, reject=False).pipeline).flow(run, chosen)
    tally, tokens = Tally(), Tokenizer("phone" if speech.schema.phone_labels else None)
    for utterance in run.archive(flow):
        words = utterance.streams.get("words")
        text, said = tokens.settled(
            utterance.text, None if words is None else " ".join(words["label"])
        )
        tally.add(utterance, tokens(text), None if said is None else tokens(said))
    clean, noisy = tally.summary(0)["conditions"]
    return (
        f"held out, {held_out.description} ({counted(clean['words'], 'word')}): "
        f"word errors are {_rate(clean)} when clean, and {_rate(noisy)} at {_SNR} dB in "
        f"{f'the noise of {noises[0]}, which training hears too' if noises else 'pink noise'}"
    )


def _rate(result: dict[str, Any]) -> str:
    interval = (
        f" (95 % interval {result['interval'][0]:.0f} to {result['interval'][1]:.0f})"
        if result["interval"]
        else ""
    )
    return f"{result['wer'] or 0:.1f} %{interval}"
