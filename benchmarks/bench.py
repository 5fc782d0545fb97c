"""Time asrkit's commands as whole processes, and its peers in the same run.

Run it through `make bench`, which prepares the work folder.
"""

from pathlib import Path

import click
from harness import Bench, quoted
from peers import peer_table
from stages import stage_table, video_table

_PATH = click.Path(resolve_path=True, path_type=Path)
_TABLES = ("peers", "stages", "video")


@click.command(help=__doc__)
@click.option("--asrkit", required=True)
@click.option("--work", required=True, type=_PATH)
@click.option("--lexicon", required=True, type=_PATH)
@click.option("--peer", type=_PATH, help="The script that trains and times Kaldi's monophones.")
@click.option("--kaldi", type=_PATH)
@click.option("--table", "tables", multiple=True, default=_TABLES, type=click.Choice(_TABLES))
@click.option("--hours", multiple=True, default=[3.0, 30.0], type=float)
@click.option("--only", multiple=True, help="A stage to time, with those that it needs.")
def main(
    asrkit: str,
    work: Path,
    lexicon: Path,
    peer: Path | None,
    kaldi: Path | None,
    tables: tuple[str, ...],
    hours: tuple[float, ...],
    only: tuple[str, ...],
) -> None:
    bench = Bench(asrkit, work)
    # Untimed, so that numba's one compilation is over.
    bench.run("featurize train.h5 -o train.mfcc.h5")
    bench.run("train-prior train.h5 --gaussians 0 -o prior.h5")
    bench.run(f"train-hmm train.mfcc.h5 --lexicon {quoted(lexicon)} -o am.h5")
    if "peers" in tables:
        click.echo("" if peer else "Kaldi was not timed: PEER names no script.\n")
        click.echo(f"{peer_table(bench, lexicon, peer, kaldi)}\n")
    if "stages" in tables:
        click.echo(f"{stage_table(bench, lexicon, hours, only)}\n")
    if "video" in tables and (work / "grid/dev.h5").exists():
        click.echo(video_table(Bench(asrkit, work / "grid")))


if __name__ == "__main__":
    main()
