"""`asrkit featurize`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from asrkit.archive.reader import open_archive
from asrkit.cli import options
from asrkit.cli.messages import note
from asrkit.cli.options import Number
from asrkit.cli.runner import Run
from asrkit.cli.spectra import Spectra
from asrkit.errors import AsrkitError
from asrkit.frontend.cepstrum import Features
from asrkit.frontend.definitions import speech_features
from asrkit.frontend.spectrum import WINDOWS, Spectrum
from asrkit.utterance import Utterance, for_each

_LIP_OPTIONS = ("lip_features", "picture")


@click.command()
@options.archive_input
@click.option(
    "--kind",
    default="mfcc",
    type=click.Choice(["mfcc", "fbank", "logmel", "lips"]),
    help="mfcc and fbank (log-mel with deltas) are for the recogniser; logmel is the plain "
    "spectrogram that `estimate-noise` starts from; lips is from the video.",
)
@click.option("--window", default=Spectrum.window, type=click.Choice(list(WINDOWS)), help="Taper.")
@click.option("--frame-length", default=Spectrum.frame_length, type=Number(1, 500), help="In ms.")
@click.option("--frame-shift", default=Spectrum.frame_shift, type=Number(1, 500), help="In ms.")
@click.option("--bands", default=Spectrum.bands, type=click.IntRange(2, 256), help="Mel filters.")
@click.option("--low-freq", default=Spectrum.low_freq, type=Number(0), help="Lower edge, Hz.")
@click.option("--high-freq", type=Number(1), help="Upper edge, Hz.  [default: half the rate]")
@click.option(
    "--fft-size",
    type=click.IntRange(2, 1 << 18),
    help="In samples.  [default: the least power of two that holds a frame]",
)
@click.option("--preemphasis", default=Spectrum.preemphasis, type=Number(0, 1), help="0 for none.")
@click.option("--remove-dc/--no-remove-dc", default=True, help="Subtract the audio's mean.")
@click.option(
    "--fill-silence/--no-fill-silence",
    default=True,
    help="Raise digital silence to the recording's background level.",
)
@click.option(
    "--cepstra", default=Features.cepstra, type=click.IntRange(1), help="Coefficients, with c0."
)
@click.option("--lifter", default=Features.lifter, type=click.IntRange(0), help="0 for none.")
@click.option(
    "--deltas",
    default=Features.deltas,
    type=click.IntRange(0, 3),
    help="Orders of derivative; 0 for lips.",
)
@click.option(
    "--remove-mean/--no-remove-mean", default=True, help="Subtract each utterance's mean frame."
)
@click.option(
    "--band-floor",
    default=Features.band_floor,
    type=Number(0, 10),
    help="Add this share of each band's mean power, so that clean pauses resemble noisy ones.",
)
@click.option(
    "--lip-features",
    default="dct",
    type=click.Choice(["dct", "profiles"]),
    help="lips: 150 values of the mouth's 2-D DCT, for LDA; or the paper's 32, from two profiles.",
)
@click.option(
    "--picture",
    default="auto",
    type=click.Choice(["auto", "face", "mouth"]),
    help="lips: what the video shows. auto takes a small picture with no face for a mouth.",
)
@options.stage()
def command(run: Run, source: Path | None, kind: str, **settings: Any) -> None:
    """Compute features from video, or from the most derived log-mel or audio.

    \b
    Example:
      asrkit featurize train.h5 --window hann -o train.mfcc.h5
    """
    given = {name: value for name, value in settings.items() if options.was_given(name)}
    if foreign := {x for x in given if (x in _LIP_OPTIONS) != (kind == "lips")} - {"deltas"}:
        option = min(foreign).replace("_", "-")
        raise AsrkitError(f"--{option} has no effect on --kind {kind}. Leave it out.")
    if kind == "lips":
        from asrkit.cli.lip_stage import featurize_lips  # imports scikit-image and PyAV
        from asrkit.visual.lips import Lips

        lips = Lips(settings["lip_features"], given.get("deltas", 0))
        with open_archive(source) as archive:
            featurize_lips(run, archive, lips, settings["picture"])
        return
    own = {name: given.pop(name) for name in list(given) if hasattr(Features, name)}
    if kind == "fbank" and own.keys() & {"cepstra", "lifter"}:
        raise AsrkitError("--kind fbank has no cepstra to count or lifter. Use --kind mfcc.")
    if kind == "logmel" and any(own.values()):
        raise AsrkitError(
            "--kind logmel is the plain spectrogram. For these options use mfcc or fbank."
        )

    with open_archive(source) as archive:
        spectra = Spectra(archive, restored=True, settings=given)
        if spectra.reads == "logmel" and "mask" in archive.schema.streams:
            note(f"the mask in {archive.name} is not used: run `reconstruct` first to apply it")
        features = Features(kind, **own)
        speech_features()  # quicker to import before there are threads
        if kind == "logmel":
            writes = spectra.writes | {"logmel": spectra.stream}
        else:
            front_end = spectra.stream.front_end.analysed(features.settings())
            shape = (features.dims(spectra.spectrum.bands),)
            stream = replace(spectra.stream, front_end=front_end, shape=shape)
            writes = spectra.writes | {"features": stream}

        def step(utterance: Utterance) -> None:
            if kind == "logmel":
                utterance.streams["logmel"] = spectra.of(utterance)
            else:
                utterance.streams["features"] = features(spectra.of(utterance))

        run.transform(
            archive, lambda batch: for_each(batch, step), reads=[spectra.reads], writes=writes
        )
