"""The `asrkit` command. Each subcommand lives in its own module, imported only when it runs."""

import ctypes
import gc
import importlib
import os
import signal
import sys
from typing import TYPE_CHECKING, Any

import click

from asrkit import __version__
from asrkit.errors import AsrkitError

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # glibc's names for two settings

# In pipeline order. The summaries stand here so that --help imports nothing.
_GROUPS = {
    "Data": {
        "import": "Read recordings: a folder, a spreadsheet or Kaldi files.",
        "synth": "Make a small synthetic audio-visual corpus of digits.",
        "add-noise": "Mix in noise at exact SNRs.",
        "augment": "Make a multi-condition training set.",
    },
    "Front end": {
        "estimate-noise": "Track the noise spectrum, and judge the SNR blindly.",
        "train-mask": "Train a network that tells speech from noise.",
        "mask": "Mark the time-frequency cells that speech dominates.",
        "train-prior": "Learn what clean spectra look like.",
        "reconstruct": "Restore the masked cells from the others.",
        "featurize": "Compute MFCC, log-mel or lip features.",
    },
    "Recognition": {
        "train-hmm": "Train a model of speech or lips from transcripts.",
        "train-lm": "Estimate an n-gram language model from transcripts.",
        "tune": "Set a model's penalty, weight and rejection threshold.",
        "decode": "Recognise words or phones.",
        "align": "Find the times of a transcript's words, phones and states.",
    },
    "Audio and lips together": {
        "train-fusion": "Learn how far to trust the lips, given the noise.",
        "fuse": "Recognise words from the audio and the lips together.",
    },
    "Results": {
        "score": "Count errors, by noise and SNR.",
        "score-mask": "Compare a mask with the oracle's.",
        "plot": "Draw an utterance, accuracy curves or how training went.",
        "report": "Compare systems on one HTML page.",
    },
    "Putting it to work": {
        "bundle": "Pack a whole system into one file.",
        "transcribe": "Print the words of recordings, with a bundled system.",
    },
    "Any archive": {
        "info": "Describe an archive or a trained file.",
        "subset": "Select utterances, or split a corpus.",
        "merge": "Join archives.",
        "export": "Write text, time marks, tables, audio or Kaldi files.",
    },
    "Recipes": {"rules": "Print the path of the make rules for recipes."},
}
COMMANDS = {name: summary for group in _GROUPS.values() for name, summary in group.items()}


def _be_quiet(ctx: click.Context, _param: click.Parameter, quiet: bool) -> None:
    if quiet:
        ctx.meta["asrkit.quiet"] = True


_quiet = click.option(
    "-q",
    "--quiet",
    is_flag=True,
    envvar="ASRKIT_QUIET",
    expose_value=False,
    callback=_be_quiet,
    help="Say only what went wrong.",
)


class _Stages(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = "import_" if cmd_name == "import" else cmd_name.replace("-", "_")
        command: click.Command = importlib.import_module(f"asrkit.cli.{module}").command
        return command if command.params and command.params[-1].name == "quiet" else _quiet(command)

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list["CompletionItem"]:
        from click.shell_completion import CompletionItem

        # click's own would import every command, for its summary.
        names = [CompletionItem(x, help=y) for x, y in COMMANDS.items() if x.startswith(incomplete)]
        return names + click.Command.shell_complete(self, ctx, incomplete)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, COMMANDS))
        for title, group in _GROUPS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), text) for name, text in group.items()])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click exits quietly: the reader has gone, and will have said why
        except (AsrkitError, OSError) as error:
            message = str(error)
        except MemoryError:
            message = "out of memory. Use fewer --jobs, or shorter recordings."
        click.echo(f"asrkit {ctx.invoked_subcommand}: error: {message}", err=True)
        raise click.exceptions.Exit(1)


@click.group(
    "asrkit",
    cls=_Stages,
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
)
@click.version_option(__version__, prog_name="asrkit")
@_quiet
def cli() -> None:
    """Speech recognition in noise.

    A stage reads an archive from IN or standard input, and writes one to -o or standard output:

    \b
      asrkit import data/test | asrkit featurize | asrkit decode --model am.h5 | asrkit score
    """


def _reuse_memory() -> None:
    """glibc hands each large array back to the system, and the next one must be paged in anew."""
    if mallopt := sys.platform == "linux" and getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_MMAP_THRESHOLD, 32 << 20)
        mallopt(_TRIM_THRESHOLD, 128 << 20)


def main() -> None:
    """Run the command as a process of its own."""
    # Each job has one BLAS thread, so starting more is wasted time.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    _reuse_memory()
    # Unwind when asked to stop, so that temporary files are removed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    # Importing numba and scipy makes many lasting objects, which are slow to search for garbage.
    gc.set_threshold(200_000)
    try:
        cli(prog_name="asrkit")
    finally:
        gc.freeze()
