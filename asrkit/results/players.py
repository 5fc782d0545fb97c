"""What the report plays: an utterance as it was heard, and as a system's front end left it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from asrkit.archive.frontend import FrontEnd
from asrkit.archive.reader import Archive
from asrkit.archive.trained import Trained
from asrkit.corpus.audio import wav_bytes
from asrkit.errors import AsrkitError
from asrkit.evaluation.details import Mistake
from asrkit.frontend.denoising import ATTENUATION, denoise
from asrkit.frontend.spectrum import Spectrum, log_mel
from asrkit.pipeline.flow import Flow, Log
from asrkit.pipeline.run import Run
from asrkit.systems.recorded import PART_MAKERS, front_stages

_PLAYED_SECONDS = 30
_FULL_ATTENUATION = 100.0  # dB: a reconstruction is played as it is
_REMEDY = "Give --audio the archive that was decoded."


@dataclass(frozen=True)
class Player:
    """One system's sounds."""

    note: str  # what its front end did to the speech
    archive: Archive
    enhanced: Flow | None = None  # the archive after that front end, if it can be run again

    @classmethod
    def of(
        cls, run: Run, archive: Archive, front_end: FrontEnd | None, known: dict[str, Trained[Any]]
    ) -> Player:
        """`known` has the trained files at hand, by fingerprint."""
        rate = archive.schema.streams[archive.require("audio")].rate
        if front_end is None:
            return cls("A text file does not say whether its system denoised the speech.", archive)
        if not (stages := front_end.enhancement):
            return cls("This system used no denoising.", archive)
        methods = (f"{name} ({record.get('method', 'default')})" for name, record in stages.items())
        note = f"This system denoised with {', '.join(methods)}."
        if front_end.uses_oracle or any(x.get("method") == "function" for x in stages.values()):
            return cls(f"{note} That takes more than the recording, so it is not played.", archive)
        if (used := front_end.analysis.get("rate", rate)) != rate:
            return cls(f"{note} To hear that, give --audio an archive at {used} Hz.", archive)
        repeatable, parts = {}, {}
        for name, record in stages.items():
            needed = next((x for x in PART_MAKERS if x in record), None)
            if needed and record[needed] not in known:
                note += f" To hear all that, give --part its file from `{PART_MAKERS[needed]}`."
                break
            repeatable[name] = record
            if needed:
                parts[name] = known[record[needed]]
        pipeline = front_stages(replace(front_end, enhancement=repeatable), parts)[:-1]
        flow = pipeline.flow(run, archive)
        return cls(
            note, archive, flow if flow.schema.streams.keys() & {"mask", "restored"} else None
        )

    def sounds(self, mistake: Mistake) -> dict[str, bytes]:
        """WAV files by their captions."""
        archive = self.archive
        row = archive.row_of(mistake.id)
        if row is None or archive.at(row).condition != mistake.condition:
            raise AsrkitError(
                f"{archive.name} has no utterance {mistake.id} in {mistake.condition}. {_REMEDY}"
            )
        if not len(audio := archive.rows_at(row, "audio")):
            return {}
        played = {"as heard": audio}
        if flow := self.enhanced:
            name = flow.require("restored", "mask")
            (utterance,) = flow.make(range(row, row + 1), {name}, Log())
            spectrum = Spectrum(**flow.stream(name).front_end.analysis)
            values = utterance.streams[name]
            if name == "mask":
                played["filtered by its mask alone"] = denoise(
                    audio, values, spectrum, attenuation=ATTENUATION
                )
            else:
                gains = np.exp((values - log_mel(audio, spectrum)) / 2)  # of the amplitudes
                played["as the system denoised it"] = denoise(
                    audio, gains, spectrum, attenuation=_FULL_ATTENUATION
                )
        rate = int(archive.schema.streams["audio"].rate)
        return {x: wav_bytes(sound[: _PLAYED_SECONDS * rate], rate) for x, sound in played.items()}
