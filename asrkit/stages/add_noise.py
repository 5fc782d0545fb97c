"""Add rooms, noise at exact SNRs, and channel effects.

Each utterance is copied for every combination of room, noise, SNR and channel effect, which are
applied in that order. The SNR is the ratio of powers over the whole utterance, without DC offsets.
A mixture that would clip is scaled down. With several conditions, ids gain a suffix such as
-white-10dB.

Examples:
  asrkit add-noise test.h5 --noise white --noise pink --snr clean,20,10,0 -o noisy.h5
  asrkit add-noise test.h5 --room simulated --channel-effect telephone -o call.h5
"""

from collections.abc import Callable, Collection, Iterator
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from itertools import groupby, product
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

from numpy.random import Generator

from asrkit.arrays import Array
from asrkit.corpus.noises import noise_files, noise_sources, recordings_in
from asrkit.corpus.rooms import room_files, room_sources
from asrkit.errors import AsrkitError
from asrkit.frontend.channels import CHANNEL_EFFECTS
from asrkit.frontend.mixing import NoiseSource, mix, seeded, swinging, within_full_scale
from asrkit.frontend.rooms import RoomSource, reverberate
from asrkit.pipeline.flow import Flow, Log, Task, needing
from asrkit.pipeline.run import Input, Run
from asrkit.pipeline.settings import keep_setting, seed_setting, setting, skip_bad_setting
from asrkit.pipeline.stage import Stage
from asrkit.stages.common.snrs import NO_NOISE, Snr, Snrs, snr_list
from asrkit.utterance import CLEAN, Batch, Utterance, condition_name


class _Condition(NamedTuple):
    """Names are empty for what is not added."""

    room: str
    noise: str
    snr: Snr
    effect: str

    @property
    def name(self) -> str:
        return "+".join(filter(None, (self.room, self.noise, self.effect)))

    @property
    def suffix(self) -> str:
        return f"-{condition_name(self.name, str(self.snr))}" if self.name else ""


class AddNoise(Stage, command="add-noise"):
    """Make a copy of each utterance for each room, noise, SNR and channel effect."""

    snr: Snrs | None = setting(
        None,
        "SNRs in dB, such as 20,10,-5. LOW:HIGH draws one for each utterance; `clean` gives a "
        "copy with no noise.",
        parse=snr_list,
        metavar="LIST",
    )
    noise: tuple[str, ...] = setting(
        (),
        "The noise to add. A folder counts as one noise, whose files are picked at random.",
        metavar="white|pink|FILE|FOLDER",
        shown="white",
    )
    room: tuple[str, ...] = setting(
        (),
        "A room's impulse response. A folder is one room, whose files are picked at random.",
        metavar="simulated|FILE|FOLDER",
    )
    channel_effect: tuple[str, ...] = setting(
        (),
        "A codec or distortion, applied after the room and the noise.",
        choices=list(CHANNEL_EFFECTS),
    )
    swing: float = setting(
        0.0,
        "Vary the SNR within each utterance, between two levels this many dB apart.",
        between=(0, 60),
    )
    swing_seconds: float = setting(
        1.0, "How long each level of --swing lasts.", between=(0.01, None)
    )
    seed: int = seed_setting()
    _: KW_ONLY
    skip_bad: bool = skip_bad_setting()
    keep: tuple[str, ...] = keep_setting()

    def check(self) -> None:
        if self.snr is None and (
            self.noise or self.swing or not (self.room or self.channel_effect)
        ):
            raise AsrkitError("noise needs a level. Give --snr, such as --snr 10.")

    def files(self) -> Iterator[Path]:
        return recordings_in(self.noise + self.room)

    def flow(self, run: Run, *inputs: Input) -> Flow:
        upstream = run.flow(*inputs)
        stream = upstream.stream("audio")
        rate = int(stream.rate)
        noises = noise_sources(self.noise or ["white"], rate)
        if self.swing:
            shape = partial(swinging, decibels=self.swing, hold=self.swing_seconds * rate)
            noises = {
                f"{x}~{self.swing:g}": partial(_shaped, draw, shape) for x, draw in noises.items()
            }
        rooms = room_sources(self.room, rate)
        plan = self._plan(rooms, noises)
        _check_ids(upstream, plan)
        make_input, command, skip_bad = upstream.make, self.command, self.skip_bad

        def tasks(seconds: float) -> Iterator[Task]:
            """A long recording's copies are made a few at a time, as they may not all fit."""
            for count, length, what in upstream.tasks(seconds / len(plan)):
                size = max(1, int(2 * seconds / (length + 0.01))) if count == 1 else len(plan)
                for start in range(0, len(plan), size):
                    part = plan[start : start + size]
                    yield Task(count * len(part), length * len(part), (what, part))

        def make(what: Any, wanted: Collection[str], log: Log) -> Batch:
            batch = []
            for original in needing(make_input(what[0], {"audio", *wanted}, log), ["audio"]):
                copier = _Copier(original, rooms, noises, rate, self.seed)
                batch += copier.copies(what[1], renamed=len(plan) > 1)
            return log.settle(batch, command, skip_bad=skip_bad)

        added = noise_files(self.noise) | room_files(self.room)
        return replace(
            upstream,
            schema=upstream.schema.writing({"audio": stream}, ["audio"], keep=self.keep),
            provenance=self.after(upstream.provenance.with_noises(added)),
            count=upstream.count * len(plan),
            tasks=tasks,
            make=make,
            ids=lambda: (
                key + x.suffix if len(plan) > 1 else key for key in upstream.ids() for x in plan
            ),
            archive=None,
        )

    def _plan(self, rooms: Collection[str], noises: Collection[str]) -> list[_Condition]:
        snrs = snr_list(CLEAN if self.snr is None else self.snr)
        levels = [("", NO_NOISE)] if NO_NOISE in snrs else []
        levels += product(noises, (snr for snr in snrs if snr != NO_NOISE))
        effects = dict.fromkeys(self.channel_effect or [""])
        plan = [
            _Condition(room, noise, snr, effect)
            for room, effect, (noise, snr) in product(rooms or [""], effects, levels)
        ]
        if len({condition.suffix for condition in plan}) < len(plan):
            raise AsrkitError("two conditions would have one name. Rename a room or a noise.")
        return plan


def _check_ids(upstream: Flow, plan: list[_Condition]) -> None:
    """Untouched copies keep their ids, which a noisy copy of another utterance could take."""
    if len(plan) == 1 or plan[0].name:
        return
    suffixes = [condition.suffix for condition in plan[1:]]
    taken = {
        key.removesuffix(x): key for key in upstream.ids() for x in suffixes if key.endswith(x)
    }
    if taken and (clash := next(filter(taken.__contains__, upstream.ids()), None)):
        raise AsrkitError(f"the id {taken[clash]} would appear twice. Leave `clean` out of --snr.")


def _shaped(
    draw: NoiseSource, shape: Callable[[Array, Generator], Array], rng: Generator, samples: int
) -> Array:
    return shape(draw(rng, samples), rng)


@dataclass(frozen=True)
class _Copier:
    original: Utterance
    rooms: dict[str, RoomSource]
    noises: dict[str, NoiseSource]
    rate: int
    seed: int

    def copies(self, conditions: list[_Condition], *, renamed: bool) -> Batch:
        """One stretch of noise serves every SNR, so that nothing else differs between them."""
        batch = []
        for (room, noise, effect), group in groupby(
            conditions, attrgetter("room", "noise", "effect")
        ):
            copies = [self._labelled(condition, renamed) for condition in group]
            batch += copies
            if self.original.is_usable and (room or noise or effect):
                try:
                    self._add(copies, room, noise, effect)
                except AsrkitError as error:
                    for copy in copies:
                        copy.fail(str(error))
        return batch

    def _labelled(self, condition: _Condition, renamed: bool) -> Utterance:
        original, level = self.original, condition.snr
        copy = replace(original, streams=dict(original.streams), measures={})
        if condition.name:
            copy.id += condition.suffix if renamed else ""
            copy.noise, copy.snr_label = self._after_earlier(condition.name), str(level)
        if condition.noise:
            copy.snr = level.low
        if level.high > level.low:
            rng = seeded(self.seed, original.id, condition.noise, str(level))
            copy.snr = rng.uniform(level.low, level.high)
        return copy

    def _add(self, copies: Batch, room: str, noise: str, effect: str) -> None:
        speech, key = self.original.streams["audio"], self.original.id
        if room:
            speech = reverberate(speech, self.rooms[room](seeded(self.seed, key, "room", room)))
        if noise:
            samples = self.noises[noise](
                seeded(self.seed, key, self._after_earlier(noise)), len(speech)
            )
            mixtures = mix(speech, samples, [copy.snr for copy in copies])
        else:
            mixtures = [within_full_scale(speech)]
        for copy, (audio, gain) in zip(copies, mixtures, strict=True):
            copy.gain *= gain
            if effect:
                rng = seeded(self.seed, key, "channel", effect)
                audio, gain = within_full_scale(CHANNEL_EFFECTS[effect](audio, self.rate, rng))
                copy.gain *= gain
            copy.streams["audio"] = audio

    def _after_earlier(self, name: str) -> str:
        return f"{self.original.condition}+{name}" if self.original.noise else name
