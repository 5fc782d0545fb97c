"""Denoised audio for `export`: one archive's masks, on its own audio or an earlier archive's."""

import numpy as np

from asrkit.archive.reader import Archive
from asrkit.arrays import Array
from asrkit.errors import AsrkitError
from asrkit.frontend.denoising import denoise
from asrkit.frontend.spectrum import Spectrum, log_mel
from asrkit.pipeline.flow import needing
from asrkit.utterance import Batch, Utterance, usable

_SAME_LOGMEL = 0.05  # nats, on average; other noise differs by far more, and rounding by far less
_REMEDY = "Give --audio the archive that the mask was computed from."


class Denoiser:
    """Reads utterances whose audio has been filtered by their masks."""

    def __init__(self, archive: Archive, earlier: Archive | None, attenuation: float) -> None:
        streams = archive.schema.streams
        self.stream = streams[archive.require("mask")]
        self._spectrum = Spectrum(**self.stream.front_end.analysis)
        self.rate = self._spectrum.rate
        self._archive, self._earlier, self._attenuation = archive, earlier, attenuation
        if earlier:
            if (rate := earlier.schema.streams[earlier.require("audio")].rate) != self.rate:
                raise AsrkitError(
                    f"{earlier.name} has {rate:g} Hz audio, not {self.rate} Hz. {_REMEDY}"
                )
            self._reads = streams.keys() & {"mask", "logmel"}
        elif "audio" in streams:
            self._reads = {"mask", "audio"}
        else:
            raise AsrkitError(
                f"{archive.name} no longer holds its audio. Give --audio the archive that the mask "
                "was computed from, or pass --keep audio to the first stage after that."
            )

    def read(self, rows: range, streams: set[str]) -> Batch:
        """Some utterances with the named streams. One that has no mask has no audio."""
        batch = needing(self._archive.read(rows, streams - {"audio"} | self._reads), ["mask"])
        for utterance in usable(batch):
            audio = self._noisy_audio(utterance)
            utterance.streams["audio"] = denoise(
                audio, utterance.streams["mask"], self._spectrum, attenuation=self._attenuation
            )
        return batch

    def _noisy_audio(self, utterance: Utterance) -> Array:
        if not (earlier := self._earlier):
            return utterance.streams["audio"]
        if (row := earlier.row_of(utterance.id)) is None:
            raise AsrkitError(f"{earlier.name} has no utterance {utterance.id}. {_REMEDY}")
        found = earlier.at(row, ["audio"])
        if not self._is_origin(found, utterance):
            raise AsrkitError(f"{earlier.name} has other audio for {utterance.id}. {_REMEDY}")
        return found.streams["audio"]

    def _is_origin(self, found: Utterance, masked: Utterance) -> bool:
        """Ids are not enough: the clean speech has the same, as has another draw of the noise."""
        alike = (found.condition, found.seconds) == (masked.condition, masked.seconds)
        if not alike or "audio" not in found.streams:
            return False
        if (logmel := masked.streams.get("logmel")) is None:
            return True
        again = log_mel(found.streams["audio"], self._spectrum)
        return again.shape == logmel.shape and bool(np.abs(again - logmel).mean() < _SAME_LOGMEL)
