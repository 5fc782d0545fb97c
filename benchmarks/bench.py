"""Time asrkit's commands as whole processes, and its peers in the same run.

Run it through `make bench`, which prepares the work folder.
"""

import sys
from importlib.util import find_spec
from pathlib import Path

import click
from chains import chain_table
from cluster import cluster_table
from harness import Bench, quoted
from kaldi import Kaldi
from others import one_core_table, training_table, video_table
from peers import peer_table
from stages import core_table, stage_table

_PATH = click.Path(resolve_path=True, path_type=Path)
_TABLES = ("peers", "chains", "pools", "one-core", "train", "video", "stages", "cores", "cluster")


@click.command(help=__doc__)
@click.option("--asrkit", required=True)
@click.option("--work", required=True, type=_PATH)
@click.option("--lexicon", required=True, type=_PATH)
@click.option("--kaldi", "prefix", type=_PATH, help="Where it is installed.")
@click.option("--best", type=_PATH, help="The WORK of the AN4 recipe, with best/system.h5 made.")
@click.option("--commands", type=_PATH, help="A folder of corpora of commands, to time `train`.")
@click.option("--table", "tables", multiple=True, default=_TABLES, type=click.Choice(_TABLES))
@click.option("--hours", multiple=True, default=[3.0, 30.0], type=float)
@click.option("--only", multiple=True, help="A stage to time, with those that it needs.")
@click.option("--rounds", default=1, type=click.IntRange(1), help="Of the table of cores.")
def main(
    asrkit: str,
    work: Path,
    lexicon: Path,
    prefix: Path | None,
    best: Path | None,
    commands: Path | None,
    tables: tuple[str, ...],
    hours: tuple[float, ...],
    only: tuple[str, ...],
    rounds: int,
) -> None:
    bench = Bench(asrkit, work)
    # Untimed, so that numba's one compilation is over.
    bench.run("featurize train.h5 -o train.mfcc.h5")
    bench.run("train-prior train.h5 --gaussians 0 -o prior.h5")
    bench.run(f"train-hmm train.mfcc.h5 --lexicon {quoted(lexicon)} -o am.h5")
    bench.export("train.h5", "wav-train")
    kaldi = None
    if not prefix:
        click.echo("Kaldi is left out: set KALDI, or install micromamba to fetch it.\n")
    elif "peers" in tables or ("stages" in tables and not only):
        kaldi = Kaldi(prefix, lexicon, work / "wav-train", work / "kaldi-train")
        kaldi.features()
        kaldi.train()
    if "peers" in tables:
        click.echo(f"{peer_table(bench, lexicon, kaldi, prefix)}\n")
    if "chains" in tables:
        click.echo(f"{chain_table(bench)}\n")
    if "pools" in tables and sys.platform == "linux":
        bench.run("featurize data/test-conditions.h5 -o conditions.mfcc.h5")
        script = quoted(sys.executable, Path(__file__).with_name("pools.py"))
        click.echo(bench.shell(f"OPENBLAS_NUM_THREADS=1 {script}").output)
    if "train" in tables:
        click.echo(f"{training_table(bench, lexicon, commands)}\n")
    if "one-core" in tables:
        click.echo(f"{one_core_table(bench, best)}\n")
    if "video" in tables and (work / "grid/dev.h5").exists():
        click.echo(f"{video_table(Bench(asrkit, work / 'grid'))}\n")
    if "stages" in tables:
        click.echo(f"{stage_table(bench, lexicon, hours, only, kaldi, prefix)}\n")
    if "cores" in tables:
        click.echo(f"{core_table(bench, lexicon, hours[-1], only, rounds)}\n")
    # Last, since a child's peak memory starts from that of this process, which Dask swells.
    if "cluster" in tables and find_spec("distributed"):
        click.echo(cluster_table(bench, lexicon))


if __name__ == "__main__":
    main()
