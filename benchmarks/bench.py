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
from others import one_core_table, video_table
from peers import peer_table
from stages import core_table, stage_table
from systems import listening_table, system_table, training_table, vocabulary_table

_PATH = click.Path(resolve_path=True, path_type=Path)
_TABLES = (
    "peers",
    "chains",
    "pools",
    "one-core",
    "train",
    "systems",
    "listening",
    "vocabulary",
    "video",
    "stages",
    "cores",
    "cluster",
)


@click.command(help=__doc__)
@click.option("--asrkit", required=True)
@click.option("--work", required=True, type=_PATH)
@click.option("--lexicon", required=True, type=_PATH)
@click.option("--kaldi", "prefix", type=_PATH, help="Where it is installed.")
@click.option("--corpora", required=True, type=_PATH, help="For its commands and LibriSpeech.")
@click.option("--table", "tables", multiple=True, default=_TABLES, type=click.Choice(_TABLES))
@click.option("--hours", multiple=True, default=[3.0, 30.0], type=float)
@click.option("--only", multiple=True, help="A stage to time, with those that it needs.")
@click.option("--rounds", default=1, type=click.IntRange(1), help="Of the table of cores.")
def main(
    asrkit: str,
    work: Path,
    lexicon: Path,
    prefix: Path | None,
    corpora: Path,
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
    if "peers" in tables:
        if not prefix:
            click.echo("Kaldi is left out: set KALDI, or install micromamba to fetch it.\n")
        click.echo(f"{peer_table(bench, lexicon, hours, prefix)}\n")
    if "chains" in tables:
        click.echo(f"{chain_table(bench, hours)}\n")
    if "pools" in tables and sys.platform == "linux":
        bench.run("featurize data/test-conditions.h5 -o conditions.mfcc.h5")
        script = quoted(sys.executable, Path(__file__).with_name("pools.py"))
        click.echo(bench.shell(f"OPENBLAS_NUM_THREADS=1 {script}").output)
    if "train" in tables:
        click.echo(f"{training_table(bench, lexicon, corpora / 'commands')}\n")
    if "systems" in tables:
        click.echo(f"{system_table(bench, lexicon)}\n")
    if "listening" in tables and (corpora / "commands/english").exists():
        click.echo(f"{listening_table(bench, corpora)}\n")
    if "vocabulary" in tables and (corpora / "librispeech").exists():
        click.echo(f"{vocabulary_table(bench, corpora / 'librispeech')}\n")
    if "one-core" in tables:
        click.echo(f"{one_core_table(bench)}\n")
    if "video" in tables and (work / "grid/dev.h5").exists():
        click.echo(f"{video_table(Bench(asrkit, work / 'grid'))}\n")
    if "stages" in tables:
        click.echo(f"{stage_table(bench, lexicon, hours, only)}\n")
    if "cores" in tables:
        click.echo(f"{core_table(bench, lexicon, hours[-1], only, rounds)}\n")
    # Last, since a child's peak memory starts from that of this process, which Dask swells.
    if "cluster" in tables and find_spec("distributed"):
        click.echo(cluster_table(bench, lexicon))


if __name__ == "__main__":
    main()
