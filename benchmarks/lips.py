"""Time `featurize --kind lips` as a whole process on one core, video decoding included.

Run it through `make lips`, which imports GRID.
"""

import json
import shutil
from pathlib import Path

import av
import click
import numpy as np
from harness import Bench

import asrkit
from asrkit.arrays import Array
from asrkit.evaluation.tables import render

_FRAME_RATE = 25
_WIDTH, _HEIGHT, _BITS_PER_SECOND = 1920, 1080, 8_000_000
_GRAIN = 8  # grey levels; without it an enlarged picture would be unfairly quick to decode
_ENCODED, _REPEATS = 3, 10  # clips, and copies of each file


@click.command(help=__doc__)
@click.option("--asrkit", "program", required=True)
@click.option("--work", required=True, type=click.Path(resolve_path=True, path_type=Path))
@click.option("--clips", default=600, type=click.IntRange(_ENCODED), help="Of GRID's own size.")
def main(program: str, work: Path, clips: int) -> None:
    if not (work / "train.h5").exists():
        raise click.ClickException("GRID is not in CORPORA. `make grid` fetches it.")
    bench, rows = Bench(program, work), []
    bench.run(f"subset train.h5 --first {clips} -o small.h5")
    _list_enlarged(work / "small.h5", work / "1080p")
    bench.run("import 1080p -o 1080p.h5")
    bench.run("subset small.h5 --first 1 | featurize --kind lips -o x.h5")  # numba compiles once
    for name, archive in (("GRID, 360 by 288", "small.h5"), ("1080p, H.264", "1080p.h5")):
        video = json.loads(bench.run(f"info --json {archive}"))["seconds"]
        cost = bench.cost(f"featurize {archive} --kind lips -o x.h5", cores=1)
        for clock, seconds in (("wall", cost.seconds), ("processor", cost.processor_seconds)):
            pace = video / seconds
            rows.append([name, clock, f"{_FRAME_RATE * pace:,.0f}", f"{pace:.1f}"])
    header = ["video", "time", "frames a second", "times real time"]
    click.echo(render(header, rows, text_columns=2))


def _list_enlarged(archive: Path, folder: Path) -> None:
    """A Kaldi folder of some clips' own sound, and their pictures at 1080p."""
    folder.mkdir(exist_ok=True)
    sounds, videos = [], []
    for utterance in list(asrkit.open_archive(archive).utterances())[:_ENCODED]:
        _enlarge(utterance.video, first := folder / f"{utterance.id}.mp4")
        for key in (f"{utterance.id}-{number}" for number in range(_REPEATS)):
            # Utterances that name one file would share its tracking.
            videos.append(f"{key} {shutil.copyfile(first, folder / f'{key}.mp4')}\n")
            sounds.append(f"{key} {utterance.video}\n")
    (folder / "wav.scp").write_text("".join(sounds))
    (folder / "video.scp").write_text("".join(videos))


def _enlarge(source: str, target: Path) -> None:
    rng = np.random.default_rng(0)
    with av.open(source) as small, av.open(target, "w") as large:
        stream = large.add_stream("libx264", _FRAME_RATE, {"preset": "veryfast"})
        codec = stream.codec_context
        codec.width, codec.height, codec.bit_rate = _WIDTH, _HEIGHT, _BITS_PER_SECOND
        for frame in small.decode(video=0):
            width = 2 * round(frame.width * _HEIGHT / frame.height / 2)
            pixels: Array = frame.to_ndarray(width=width, height=_HEIGHT, format="rgb24")
            pixels = np.pad(pixels, ((0, 0), ((_WIDTH - width) // 2,) * 2, (0, 0)), "edge")
            grain = rng.integers(_GRAIN, size=(_HEIGHT, _WIDTH, 1), dtype=np.uint8)
            pixels = np.minimum(pixels, 255 - _GRAIN) + grain
            large.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        large.mux(stream.encode())


if __name__ == "__main__":
    main()
