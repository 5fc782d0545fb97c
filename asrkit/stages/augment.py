"""Make a multi-condition training set from clean speech.

Each copy of a speaker counts as a new speaker, with its own speed and pitch. Noise, SNR, room and
channel are drawn anew for each utterance. Ids and speakers gain a suffix such as -copy2.

Example:
  asrkit augment train.h5 --noise noises/ --room simulated -o multi.h5
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import KW_ONLY, dataclass, replace
from pathlib import Path

import numpy as np

from asrkit.arrays import Array
from asrkit.corpus.noises import noise_files, noise_sources, recordings_in
from asrkit.corpus.rooms import room_files, room_sources
from asrkit.errors import AsrkitError
from asrkit.frontend.augmentation import at_speed, training_noise, without_outer_pauses
from asrkit.frontend.channels import CHANNEL_EFFECTS, random_channel
from asrkit.frontend.mixing import NoiseSource, mix, power, seeded, within_full_scale
from asrkit.frontend.rooms import RoomSource, reverberate
from asrkit.pipeline.flow import Flow, Log, Task, needing
from asrkit.pipeline.run import Input, Run
from asrkit.pipeline.settings import seed_setting, setting, skip_bad_setting
from asrkit.pipeline.stage import Stage
from asrkit.stages.common.clean_speech import clean_speech, training_noise_setting
from asrkit.stages.common.snrs import Snrs, snr_range, snr_range_setting
from asrkit.utterance import Batch, Utterance

_NOISE = "varied"
_CLEAN_EVERY = 4  # copies
_TRIMMED_SHARE, _PADDED_SHARE, _WORDLESS_SHARE = 0.25, 0.3, 0.06
_ROOM_SHARE, _CHANNEL_SHARE = 0.5, 0.3
_MAX_PADDING = 0.4  # seconds
_EFFECTS = CHANNEL_EFFECTS | {"any": random_channel}


class Augment(Stage, command="augment"):
    """Make copies of clean speech in varied noise, and in any rooms and channels given."""

    noise: tuple[str, ...] = training_noise_setting()
    room: tuple[str, ...] = setting(
        (),
        f"Room impulse responses, applied to {_ROOM_SHARE:.0%} of the copies.",
        metavar="simulated|FILE|FOLDER",
    )
    channel_effect: tuple[str, ...] = setting(
        (),
        f"Channel effects, applied to {_CHANNEL_SHARE:.0%} of the copies.",
        choices=list(_EFFECTS),
    )
    snr: Snrs = snr_range_setting("0:20")
    copies: int = setting(
        8,
        f"Copies of each utterance, counting the original. One in {_CLEAN_EVERY} has no noise.",
        between=(2, 100),
    )
    speed: float = setting(
        0.1,
        "The largest speed perturbation: 0.1 is up to 10 % faster or slower. 0 keeps the original "
        "timing.",
        between=(0, 0.3),
    )
    seed: int = seed_setting()
    _: KW_ONLY
    skip_bad: bool = skip_bad_setting()

    def files(self) -> Iterator[Path]:
        return recordings_in(self.noise + self.room)

    def flow(self, run: Run, *inputs: Input) -> Flow:
        archive = run.archive(*inputs)  # babble is drawn from all of it
        upstream = Flow.of(archive)
        stream = upstream.stream("audio")
        rate, copies = int(stream.rate), self.copies
        if copied := next((key for key in upstream.ids() if re.search(r"-copy\d+$", key)), None):
            raise AsrkitError(
                f"utterance {copied} is named as a copy, so ids could clash. Give the original "
                "archive, and raise --copies for more."
            )
        speech = clean_speech(run, archive, skip_bad=self.skip_bad)
        noise = training_noise(speech, list(noise_sources(self.noise, rate).values()), rate)
        rooms = list(room_sources(self.room, rate).values())
        copier = _Copier(self, noise, rooms, rate, not archive.schema.phone_labels)

        def tasks(seconds: float) -> Iterator[Task]:
            for count, length, rows in upstream.tasks(seconds / copies):
                yield Task(count * copies, length * copies, rows)

        def make(rows: range, wanted: Collection[str], _: Log) -> Batch:
            return [
                copier(original, number) if number else original
                for original in needing(archive.read(rows, {"audio", *wanted}), ["audio"])
                if not original.noise
                for number in range(copies)
            ]

        added = noise_files(self.noise) | room_files(self.room)
        files = {_NOISE: [key for keys in added.values() for key in keys]}
        return replace(
            upstream,
            schema=replace(archive.schema, streams={"audio": stream}, measures=()),
            provenance=self.after(archive.provenance.with_noises(files)),
            count=len(archive) * copies,
            tasks=tasks,
            make=make,
            archive=None,
        )


@dataclass(frozen=True)
class _Copier:
    stage: Augment
    noise: NoiseSource
    rooms: list[RoomSource]
    rate: int
    has_pauses: bool  # whether the recogniser will have a model for an empty transcript

    def __call__(self, original: Utterance, number: int) -> Utterance:
        suffix, seed, speed = f"-copy{number}", self.stage.seed, self.stage.speed
        speaker = original.speaker and original.speaker + suffix
        copy = replace(original, id=original.id + suffix, speaker=speaker, video="")
        copy.streams, copy.measures = {}, {}
        if not original.is_usable:
            return copy
        audio, rng = original.streams["audio"], seeded(seed, copy.id)
        # The pauses vary too: none at all, some that hold only noise, or nothing but those.
        kept, is_noisy, draw = slice(None), number % _CLEAN_EVERY, rng.random()
        if speed:
            audio = at_speed(audio, 1 + seeded(seed, speaker or copy.id).uniform(-speed, speed))
            if draw < _TRIMMED_SHARE:
                kept = without_outer_pauses(audio, self.rate)
            elif is_noisy and self.has_pauses and draw > 1 - _PADDED_SHARE:
                padding = rng.integers(int(_MAX_PADDING * self.rate), size=2)
                audio = np.pad(audio, padding.tolist(), constant_values=audio.mean())
        audio = self._in_a_room(audio, copy)
        added = self.noise(rng, len(audio)) if is_noisy else audio[:0]
        if len(added) and power(audio) and power(added):
            snr = snr_range(self.stage.snr)
            copy.noise, copy.snr_label, copy.snr = _NOISE, str(snr), rng.uniform(snr.low, snr.high)
            ((mixture, copy.gain),) = mix(audio, added, [copy.snr])
            if speed and self.has_pauses and copy.has_text and draw > 1 - _WORDLESS_SHARE:
                mixture, copy.text = mixture - np.float32(copy.gain) * audio, ""
            audio = mixture
        copy.streams["audio"] = self._through_a_channel(audio, copy)[kept]
        copy.seconds = len(copy.streams["audio"]) / self.rate
        return copy

    def _in_a_room(self, audio: Array, copy: Utterance) -> Array:
        rng = seeded(self.stage.seed, copy.id, "room")
        if not self.rooms or rng.random() > _ROOM_SHARE:
            return audio
        copy.noise = _NOISE
        response = self.rooms[rng.integers(len(self.rooms))](rng)
        return within_full_scale(reverberate(audio, response))[0]

    def _through_a_channel(self, audio: Array, copy: Utterance) -> Array:
        names, rng = self.stage.channel_effect, seeded(self.stage.seed, copy.id, "channel")
        if not names or rng.random() > _CHANNEL_SHARE:
            return audio
        copy.noise = _NOISE
        effect = _EFFECTS[names[rng.integers(len(names))]]
        return within_full_scale(effect(audio, self.rate, rng))[0]
