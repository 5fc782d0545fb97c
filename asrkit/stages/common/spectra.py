"""Where a stage gets its log-mel spectra: from its input, or else from that one's audio."""

from dataclasses import asdict, replace

from asrkit.archive.frontend import Settings, differences
from asrkit.archive.schema import Stream
from asrkit.errors import AsrkitError
from asrkit.frontend.spectrum import Spectrum, log_mel, mel_weights, sound_level
from asrkit.frontend.steadiness import SOUND_MEASURES, sound_measures
from asrkit.pipeline.flow import Flow
from asrkit.pipeline.run import Run
from asrkit.pipeline.stage import Step, Transform, each
from asrkit.utterance import Utterance

RECORDED = ("audio", "video")
SPECTRA = ("logmel", "noise", "mask", "restored")


class SpectralTransform(Transform):
    """A stage that reads log-mel, and computes it if its input has only audio."""

    def spectrum_settings(self) -> Settings:
        """Those that the user has given."""
        return {}

    def prepared(self, run: Run, upstream: Flow) -> Flow:
        stored = upstream.stream("logmel", "audio")
        spectrum = spectrum_for(stored, upstream.name, self.spectrum_settings())
        if "logmel" in upstream.schema.streams:
            return upstream

        def analyse(utterance: Utterance) -> None:
            logmel = log_mel(audio := utterance.streams["audio"], spectrum)
            utterance.streams |= {"logmel": logmel, "level": sound_level(logmel, spectrum)}
            utterance.measures |= sound_measures(audio, spectrum.rate, logmel, spectrum.frame_rate)

        mel_weights(spectrum)  # bad settings must not be blamed on an utterance
        front_end = stored.front_end.analysed(asdict(spectrum))
        logmel = Stream(spectrum.frame_rate, front_end, (spectrum.bands,))
        writes = {"logmel": logmel, "level": replace(logmel, shape=())}
        step = Step(each(analyse), ["audio"], writes, spends=RECORDED, measures=SOUND_MEASURES)
        return self.applied(step, upstream)


def spectrum_for(stream: Stream, holder: str = "", settings: Settings | None = None) -> Spectrum:
    """The analysis of audio or a spectrum, refusing `settings` that it is too late for."""
    analysis = stream.front_end.analysis
    spectrum = Spectrum(**analysis | (settings or {}))
    if found := differences(analysis, {name: getattr(spectrum, name) for name in analysis}):
        raise AsrkitError(
            f"{holder} was made with other settings than those wanted: {found}. "
            "Give them to `import` or `featurize --kind logmel` at the start of the chain."
        )
    return spectrum
