"""Compute MFCC, log-mel, a pretrained encoder's features, or lip features.

MFCC and filterbanks are computed from the reconstructed log-mel if IN has one, or else from its
log-mel, or else from its audio.

Example:
  asrkit featurize train.h5 --window hann -o train.mfcc.h5
"""

from collections.abc import Iterator
from dataclasses import KW_ONLY, asdict, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from asrkit.archive.container import Provenance
from asrkit.archive.frontend import FrontEnd, Settings, check_front_end
from asrkit.archive.schema import Stream
from asrkit.archive.trained import Part, Trained, load_trained
from asrkit.encoder.loading import DEFAULT_ENCODER, load_encoder
from asrkit.encoder.model import FRAME_RATE as ENCODER_FRAME_RATE
from asrkit.encoder.model import Encoder
from asrkit.encoder.spectrum import RATE as ENCODER_RATE
from asrkit.frontend.cepstrum import Features
from asrkit.frontend.spectrum import WINDOWS, Spectrum, log_mel, sound_level
from asrkit.frontend.steadiness import SOUND_MEASURES, sound_measures
from asrkit.messages import warn
from asrkit.pipeline.flow import Flow
from asrkit.pipeline.run import Run
from asrkit.pipeline.settings import setting
from asrkit.pipeline.stage import Step, Transform, each
from asrkit.stages.common.spectra import RECORDED, SPECTRA, SpectralTransform
from asrkit.utterance import Utterance

_DELTAS = "Orders of derivative."


def _spectrum_setting(name: str, help: str, **more: Any) -> Any:
    """None stands for what the input's log-mel has, or else for the default."""
    default = getattr(Spectrum, name)
    return setting(None, help, **{"shown": "yes" if default is True else default} | more)


class _Analysis(SpectralTransform):
    chooser = "kind"

    _: KW_ONLY
    window: str | None = _spectrum_setting("window", "The window function.", choices=list(WINDOWS))
    frame_length: float | None = _spectrum_setting(
        "frame_length", "The frame length, in ms.", between=(1, 500)
    )
    frame_shift: float | None = _spectrum_setting(
        "frame_shift", "The frame shift, in ms.", between=(1, 500)
    )
    bands: int | None = _spectrum_setting("bands", "The number of mel filters.", between=(2, 256))
    low_freq: float | None = setting(
        None, "The filterbank's lower edge, in Hz.", between=(0, None), shown="0"
    )
    high_freq: float | None = setting(
        None, "The filterbank's upper edge, in Hz.", between=(1, None), shown="half the rate"
    )
    fft_size: int | None = setting(
        None,
        "The FFT size, in samples.",
        between=(2, 1 << 18),
        shown="the smallest power of two that holds a frame",
    )
    preemphasis: float | None = _spectrum_setting(
        "preemphasis", "The pre-emphasis coefficient; 0 for none.", between=(0, 1)
    )
    remove_dc: bool | None = _spectrum_setting("remove_dc", "Subtract the audio's mean.")
    fill_silence: bool | None = _spectrum_setting(
        "fill_silence", "Raise digital silence to the recording's background level."
    )

    def spectrum_settings(self) -> Settings:
        names = {field.name for field in fields(Spectrum)}
        return {name: value for name, value in self.changed().items() if name in names}

    def source(self, upstream: Flow) -> str:
        """The stream to start from."""
        name = upstream.require("restored", "logmel")
        streams = list(upstream.schema.streams)  # in the order in which they were written
        if "mask" in (streams if name == "logmel" else streams[streams.index(name) :]):
            warn(f"the mask in {upstream.name} is not used: run `reconstruct` first to apply it")
        return name


class _FrameFeatures(_Analysis):
    _: KW_ONLY
    deltas: int = setting(Features.deltas, _DELTAS, between=(0, 3))
    remove_mean: bool = setting(True, "Subtract each utterance's mean frame.")
    band_floor: float = setting(
        Features.band_floor,
        "Add this share of each band's mean power, so that clean pauses resemble noisy ones.",
        between=(0, 10),
    )

    def step(self, run: Run, upstream: Flow) -> Step:
        own = {
            name: value for name, value in self.own_settings().items() if hasattr(Features, name)
        }
        features, source = Features(self.method, **own), self.source(upstream)
        logmel = upstream.stream(source)
        written = replace(
            logmel,
            front_end=logmel.front_end.analysed(features.settings()),
            shape=(features.dims(logmel.shape[0]),),
            derived_from=frozenset(SPECTRA),  # a later enhancement would leave them out of date
        )
        return Step(
            each(lambda u: u.streams.update(features=features(u.streams[source]))),
            [source],
            {"features": written},
            spends=RECORDED + SPECTRA,
        )


class Mfcc(_FrameFeatures, command="featurize", method="mfcc"):
    """Mel cepstra with deltas."""

    cepstra: int = setting(
        Features.cepstra, "The number of coefficients, including c0.", between=(1, None)
    )
    lifter: int = setting(
        Features.lifter, "The cepstral lifter's length; 0 for none.", between=(0, None)
    )


class Fbank(_FrameFeatures, command="featurize", method="fbank"):
    """Log-mel with deltas."""


class Logmel(_Analysis, command="featurize", method="logmel"):
    """The plain spectrogram that enhancement starts from."""

    def step(self, run: Run, upstream: Flow) -> Step:
        source = self.source(upstream)
        return Step(
            each(lambda u: u.streams.update(logmel=u.streams[source])),
            [source],
            {"logmel": upstream.stream(source)},
            spends=RECORDED,
        )


class EncoderFeatures(Transform, command="featurize", method="encoder"):
    """The frames of a pretrained Whisper encoder, at 50 Hz.

    They stand rooms, noise and new voices far better than MFCC do.
    """

    chooser, implied_by = "kind", "encoder"

    encoder: str | Trained[Any] = setting(
        DEFAULT_ENCODER,
        "A Whisper model at huggingface.co, which is downloaded once, or a folder that holds one.",
        metavar="NAME_OR_FOLDER",
    )
    layer: tuple[int, ...] = setting(
        (), "The layer whose output is taken.", between=(1, 64), shown="two thirds of the way up"
    )

    model: Part[Any] | None = setting(
        None, "Apply this model's projection now, which makes the archive much smaller."
    )

    @cached_property
    def _model(self) -> Trained[Any] | None:
        return load_trained(self.model, "hmm") if self.model else None

    @cached_property
    def trained(self) -> Trained[Encoder]:
        """The encoder, fetched if need be."""
        if isinstance(self.encoder, Trained):
            return load_trained(self.encoder, "encoder")
        encoder = load_encoder(self.encoder, self.layer or None)
        return Trained(encoder, FrontEnd(), Provenance(), "encoder", self.encoder)

    def files(self) -> Iterator[Path]:
        yield from super().files()
        if isinstance(self.encoder, str):
            for pattern in ("*.json", "*.safetensors"):
                yield from Path(self.encoder).glob(pattern)

    def front_end(self, audio: Stream) -> FrontEnd:
        """The record of its features, before any model's projection."""
        encoder = self.trained.content
        return FrontEnd(
            {"kind": "encoder", "layer": list(encoder.layers), "encoder": encoder.fingerprint},
            audio.front_end.enhancement,
            {"encoder": encoder.name, "rate": min(int(audio.rate), ENCODER_RATE)},
        )

    def step(self, run: Run, upstream: Flow) -> Step:
        audio, encoder = upstream.stream("audio"), self.trained.content
        front_end, spectrum = self.front_end(audio), Spectrum(int(audio.rate))
        features = Stream(ENCODER_FRAME_RATE, front_end, (encoder.dims,), np.dtype("f2"))
        projection = None
        if model := self._model:
            check_front_end(
                front_end, upstream.name, model.front_end, model.name, allow_mismatch=True
            )
            projection = model.content.projection
            reduced = front_end.analysed({"model": projection.fingerprint})
            writes = {"features": Stream(ENCODER_FRAME_RATE, reduced, (projection.kept_dims,))}
        else:
            # `train-hmm` finds its first alignment on MFCC, and `fuse` judges the SNR by the level.
            level = Stream(spectrum.frame_rate, FrontEnd(asdict(spectrum)))
            mfcc = replace(
                level,
                front_end=level.front_end.analysed(Features().settings()),
                shape=(Features().dims(spectrum.bands),),
            )
            writes = {"level": level, "mfcc": mfcc, "features": features}

        def encode(utterance: Utterance) -> None:
            streams = utterance.streams
            utterance.measures |= sound_measures(streams["audio"], spectrum.rate)
            blocks = encoder.blocks(streams["audio"], spectrum.rate)
            if projection:
                streams["features"] = np.concatenate(list(map(projection.kept, blocks)))
            else:
                streams["features"] = np.concatenate([x.astype(features.dtype) for x in blocks])
                logmel = log_mel(streams["audio"], spectrum)
                streams |= {"level": sound_level(logmel, spectrum), "mfcc": Features()(logmel)}

        # ONNX Runtime frees the GIL, and threads share one copy of the weights.
        spent = RECORDED + SPECTRA
        return Step(each(encode), ["audio"], writes, (), spent, SOUND_MEASURES, may_fork=False)

    def packed(self) -> Self:
        return replace(super().packed(), encoder=self.trained, model=self._model)
