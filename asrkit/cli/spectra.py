"""Where a stage gets its log-mel spectra: from the archive, or else from its audio."""

from dataclasses import asdict, replace
from typing import Any

from asrkit.archive.frontend import FrontEnd, differences
from asrkit.archive.reader import Archive
from asrkit.archive.schema import Stream
from asrkit.arrays import Array
from asrkit.errors import AsrkitError
from asrkit.frontend.spectrum import Spectrum, mel_weights
from asrkit.stages.enhancement import Step, analyse
from asrkit.utterance import Utterance, for_each


class Spectra:
    """An archive's most derived log-mel. `settings` are the spectrum options that the user gave."""

    def __init__(
        self, archive: Archive, *, restored: bool = False, settings: dict[str, Any] | None = None
    ) -> None:
        settings = settings or {}
        self.reads = archive.require(*["restored"] * restored, "logmel", "audio")
        stored = archive.schema.streams[self.reads]
        analysis = stored.front_end.analysis
        self.spectrum = Spectrum(**analysis | settings)
        if found := differences(
            analysis, {name: getattr(self.spectrum, name) for name in analysis}
        ):
            raise AsrkitError(
                f"{archive.name} was made with other settings than those wanted: {found}. "
                "Give them to `import` or `featurize --kind logmel` at the start of the chain."
            )
        self.stream = stored
        if self.reads == "audio":
            mel_weights(self.spectrum)  # bad settings must not be blamed on an utterance
            front_end = FrontEnd(asdict(self.spectrum))
            self.stream = Stream(self.spectrum.frame_rate, front_end, (self.spectrum.bands,))

    @property
    def writes(self) -> dict[str, Stream]:
        """The log-mel and each frame's level, if they are being computed."""
        level = replace(self.stream, shape=())
        return {"logmel": self.stream, "level": level} if self.reads == "audio" else {}

    def of(self, utterance: Utterance) -> Array:
        """An utterance's log-mel, (frames, bands). One that is computed joins its streams."""
        if self.reads != "audio":
            return utterance.streams[self.reads]
        return analyse(utterance, self.spectrum)

    def then(self, step: Step) -> Step:
        """`step`, after any log-mel has been computed."""
        return lambda batch: step(for_each(batch, self.of))
