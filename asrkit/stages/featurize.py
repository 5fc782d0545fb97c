"""Compute MFCC, log-mel, a pretrained encoder's features, or lip features.

MFCC and filterbanks come from the most derived of the restored log-mel, the log-mel and the audio.

Example:
  asrkit featurize train.h5 --window hann -o train.mfcc.h5
"""

from collections.abc import Iterator
from dataclasses import KW_ONLY, asdict, fields, replace
from functools import cached_property, partial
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
from asrkit.errors import AsrkitError
from asrkit.frontend.cepstrum import Features
from asrkit.frontend.mixing import seeded
from asrkit.frontend.spectrum import WINDOWS, Spectrum, log_mel, sound_level
from asrkit.frontend.steadiness import SOUND_MEASURES, sound_measures
from asrkit.messages import warn
from asrkit.pipeline.flow import Flow, Task
from asrkit.pipeline.run import Input, Run
from asrkit.pipeline.settings import seed_setting, setting
from asrkit.pipeline.stage import Step, Transform, each
from asrkit.stages.common.spectra import RECORDED, SPECTRA, SpectralTransform
from asrkit.stages.common.video_order import reordered, tasks_by_video, video_order
from asrkit.utterance import Batch, Utterance
from asrkit.visual import FRAME_RATE

_DELTAS = "Orders of derivative."


def _spectrum_setting(name: str, help: str, **more: Any) -> Any:
    """None stands for what the input's log-mel has, or else for the default."""
    default = getattr(Spectrum, name)
    return setting(None, help, **{"shown": "yes" if default is True else default} | more)


class _Analysis(SpectralTransform):
    chooser = "kind"

    _: KW_ONLY
    window: str | None = _spectrum_setting("window", "The taper.", choices=list(WINDOWS))
    frame_length: float | None = _spectrum_setting("frame_length", "In ms.", between=(1, 500))
    frame_shift: float | None = _spectrum_setting("frame_shift", "In ms.", between=(1, 500))
    bands: int | None = _spectrum_setting("bands", "Mel filters.", between=(2, 256))
    low_freq: float | None = setting(None, "Lower edge, Hz.", between=(0, None), shown="0")
    high_freq: float | None = setting(
        None, "Upper edge, Hz.", between=(1, None), shown="half the rate"
    )
    fft_size: int | None = setting(
        None, "In samples.", between=(2, 1 << 18), shown="the least power of two that holds a frame"
    )
    preemphasis: float | None = _spectrum_setting("preemphasis", "0 for none.", between=(0, 1))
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

    cepstra: int = setting(Features.cepstra, "Coefficients, with c0.", between=(1, None))
    lifter: int = setting(Features.lifter, "0 for none.", between=(0, None))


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
        None, "Keep only the few values of a frame that this model uses, to save memory and disk."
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
            writes = {"features": Stream(ENCODER_FRAME_RATE, reduced, projection.matrix.shape[1:])}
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
                streams["features"] = np.concatenate(list(map(projection.reduced, blocks)))
            else:
                streams["features"] = np.concatenate([x.astype(features.dtype) for x in blocks])
                logmel = log_mel(streams["audio"], spectrum)
                streams |= {"level": sound_level(logmel, spectrum), "mfcc": Features()(logmel)}

        # ONNX Runtime frees the GIL, and threads share one copy of the weights.
        spent = RECORDED + SPECTRA
        return Step(each(encode), ["audio"], writes, (), spent, SOUND_MEASURES, may_fork=False)

    def packed(self) -> Self:
        return replace(super().packed(), encoder=self.trained, model=self._model)


class LipFeatures(Transform, command="featurize", method="lips"):
    """The mouth's shape, from the video.

    Among several faces, the sound tells who talks. A video that is of no use is named, and stops
    nothing.
    """

    chooser = "kind"

    lip_features: str = setting(
        "symmetric",
        "150 values for LDA, of the lips and jaw whatever the mirror or light, or of the mouth's "
        "plain 2-D DCT; or the second paper's 32, from two profiles.",
        choices=("symmetric", "dct", "profiles"),
    )
    picture: str = setting(
        "auto",
        "What the video shows. auto takes a small picture with no face for a mouth.",
        choices=("auto", "face", "mouth"),
    )
    deltas: int = setting(0, _DELTAS, between=(0, 3))
    copies: int = setting(
        1,
        "Of each utterance, with the original. The others' crops are spoiled. Train on 3.",
        between=(1, 100),
    )
    seed: int = seed_setting()

    def prepared(self, run: Run, upstream: Flow) -> Flow:
        if (archive := upstream.archive) is None:
            return upstream
        if "video" not in archive.schema.streams and not any(u.video for u in archive.utterances()):
            raise AsrkitError(
                f"{archive.name} has no video. Import video files, or a folder with a video.scp."
            )
        return replace(upstream, tasks=partial(tasks_by_video, archive))

    def step(self, run: Run, upstream: Flow) -> Step:
        from asrkit.stages.common.watching import watch  # imports scikit-image and PyAV
        from asrkit.visual.lips import Copy, Lips
        from asrkit.visual.talker import loudness

        lips, inline = Lips(self.lip_features, self.deltas), upstream.schema.streams.get("video")
        front_end = FrontEnd({"kind": "lips"} | asdict(lips), hints={"picture": self.picture})
        writes = {
            "features": Stream(FRAME_RATE, front_end, (lips.dims,)),
            "confidence": Stream(FRAME_RATE, front_end),
        }

        audio = upstream.schema.streams.get("audio")

        def copy_of(utterance: Utterance, number: int) -> Copy:
            samples = utterance.streams.get("audio")
            level = loudness(samples, audio.rate) if audio and samples is not None else None
            return Copy(level, seeded(self.seed, utterance.id) if number else None)

        def describe(alike: Batch, copies: list[Copy]) -> None:
            try:
                remarks = watch(alike, copies, lips, self.picture, inline.rate if inline else None)
            except AsrkitError as error:
                for utterance in alike:
                    utterance.fail(str(error))
                return
            for utterance, remark in zip(alike, remarks, strict=True):
                if "features" not in utterance.streams:
                    utterance.pass_over()
                utterance.remark(remark)

        def process(batch: Batch) -> None:
            batch[:] = [_numbered(u, number) for u in batch for number in range(self.copies)]
            videos: dict[object, list[int]] = {}  # noisy copies share their video too
            for i in (i for i, u in enumerate(batch) if not u.skipped):
                videos.setdefault(batch[i].video_key, []).append(i)
            for rows in videos.values():
                describe(
                    [batch[i] for i in rows], [copy_of(batch[i], i % self.copies) for i in rows]
                )
            for utterance in (u for u in batch if not u.skipped):
                trust = utterance.streams.get("confidence")
                utterance.measures["tracking"] = 0.0 if trust is None else float(trust.mean())

        may_read = upstream.schema.streams.keys() & {"audio", "video"}
        return Step(process, (), writes, may_read, RECORDED + SPECTRA, ["tracking"])

    def flow(self, run: Run, *inputs: Input) -> Flow:
        upstream, copies = run.flow(*inputs), self.copies
        if upstream.archive is not None and (order := video_order(upstream.archive)) is not None:
            grouped = run.archive(reordered(upstream.archive, order))
            back = copies * np.argsort(order)[:, None] + np.arange(copies)
            return reordered(run.archive(self.flow(run, grouped)), back.ravel())
        flow = super().flow(run, upstream)

        def tasks(seconds: float) -> Iterator[Task]:
            for count, length, what in flow.tasks(seconds / copies):
                yield Task(count * copies, length * copies, what)

        return replace(flow, count=flow.count * copies, tasks=tasks)

    def packed(self) -> Self:
        return replace(super().packed(), copies=1)


def _numbered(utterance: Utterance, number: int) -> Utterance:
    if not number:
        return utterance
    streams, measures = dict(utterance.streams), dict(utterance.measures)
    return replace(utterance, id=f"{utterance.id}-copy{number}", streams=streams, measures=measures)


def lips_like(front_end: FrontEnd) -> LipFeatures:
    """The stage that gives the features which a front end describes."""
    settings = {name: value for name, value in front_end.analysis.items() if name != "kind"}
    return LipFeatures(**settings, picture=front_end.hints.get("picture", "auto"))
