"""Options that several commands share."""

import functools
import math
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import click
from click.core import ParameterSource

from asrkit.archive.schema import ROLES
from asrkit.cli.messages import note
from asrkit.cli.runner import Run
from asrkit.errors import AsrkitError
from asrkit.frontend.pauses import MIN_PAUSE
from asrkit.parallel import usable_cores
from asrkit.text import text_encoding

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]
_Command = TypeVar("_Command", bound=Callable[..., Any])

# Paths are checked where they are opened, so that every message has the same form.
PATH = click.Path(path_type=Path, readable=False)


class Number(click.FloatRange):
    """A range of floats that, unlike click's, refuses NaN and infinity."""

    name = "number"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        if not math.isfinite(number):
            self.fail(f"{value} is not a finite number.", param, ctx)
        return number


def _dash_as_none(_ctx: click.Context, _param: click.Parameter, path: Path | None) -> Path | None:
    return None if str(path) in ("-", "/dev/stdin", "/dev/stdout", "/dev/fd/1") else path


def _use_encoding(ctx: click.Context, _param: click.Parameter, name: str) -> None:
    try:
        "a".encode(name)
    except (LookupError, UnicodeError) as error:
        raise click.BadParameter(f"{name} is no text encoding. Give one like cp1252.") from error
    ctx.with_resource(text_encoding(name))


def was_given(name: str) -> bool:
    """Whether the user set an option, be it to its default."""
    return click.get_current_context().get_parameter_source(name) != ParameterSource.DEFAULT


def method_settings(method: str, used: Collection[str], values: dict[str, Any]) -> dict[str, Any]:
    """The options that a method uses. Giving one that it would ignore is an error."""
    for name in values:
        if name not in used and was_given(name):
            option = name.replace("_", "-")
            raise AsrkitError(f"--{option} has no effect on --method {method}. Leave it out.")
    return {name: values[name] for name in used}


archive_input = click.argument(
    "source", metavar="[IN]", required=False, type=PATH, callback=_dash_as_none
)
archive_inputs = click.argument(
    "sources",
    metavar="[IN]...",
    nargs=-1,
    type=PATH,
    callback=lambda ctx, param, paths: (
        tuple(_dash_as_none(ctx, param, p) for p in paths) or (None,)
    ),
)
seed = click.option("--seed", default=0, type=click.IntRange(0), help="Seed of the random draws.")
training_noises = click.option(
    "--noise",
    "noises",
    multiple=True,
    metavar="FILE|FOLDER",
    help="Recordings of noise to use, besides invented noises and babble of IN. Repeatable.",
)
allow_mismatch = click.option(
    "--allow-mismatch",
    is_flag=True,
    help="Accept data that was enhanced otherwise than the training data.",
)
model = click.option(
    "--model", "model_path", required=True, type=PATH, help="A model from `train-hmm`."
)
channel = click.option(
    "--channel",
    type=click.IntRange(1),
    help="The channel to take, counting from 1.  [default: that with speech]",
)
min_pause = click.option(
    "--min-pause",
    default=MIN_PAUSE,
    type=Number(0.1, 60),
    help="The shortest to cut at, in seconds.",
)
reject = click.option(
    "--reject/--no-reject",
    default=True,
    help="Give no words for what is no command, if `tune --reject` has set a threshold.",
)
system_names = click.option(
    "--name", "names", multiple=True, help="What to call each system. Repeatable."
)
encoding = click.option(
    "--encoding",
    default="utf-8",
    metavar="NAME",
    callback=_use_encoding,
    expose_value=False,
    help="That of the text files, such as cp1252, gbk or utf-16.",
)
_grammar = click.option("--grammar", type=PATH, help="A JSGF grammar of what may be said.")
_output = click.option(
    "-o",
    "--output",
    type=PATH,
    callback=_dash_as_none,
    help="Where to write.  [default: standard output]",
)
_jobs = click.option(
    "-j",
    "--jobs",
    type=click.IntRange(1, 1024),
    default=usable_cores,
    envvar="ASRKIT_JOBS",
    show_default="ASRKIT_JOBS, or all usable cores",
    help="Batches to work on at once.",
)
_scheduler = click.option(
    "--scheduler",
    metavar="ADDRESS",
    envvar="ASRKIT_SCHEDULER",
    help="Work on a Dask cluster that sees the same files.  [default: ASRKIT_SCHEDULER, or none]",
)
_skip_bad = click.option(
    "--skip-bad",
    is_flag=True,
    help="List bad utterances and go on. They count as errors in the score.",
)
_keep = click.option(
    "--keep",
    multiple=True,
    type=click.Choice([name for name, role in ROLES.items() if role.until]),
    help="Hold a stream for the rest of the chain. Repeatable.",
)


@contextmanager
def _workers(address: str | None) -> Iterator[None]:
    if not address:
        yield
        return
    from asrkit.cluster import connected

    with connected(address) as cluster:
        if not cluster.threads:
            note(f"{address} has no workers yet; waiting for some")
        yield


def grammar(function: _Command) -> _Command:
    """Add --grammar, and --encoding to read it with."""
    return _grammar(encoding(function))


def stage(*, skip_bad: bool = True, keep: bool = True, text: bool = False) -> Decorator:
    """Add -o, --jobs, --scheduler, --skip-bad and --keep, and hand the command one `Run`.

    `text` says that the output is for people, and so may go to a terminal.
    """
    options = [_output, _jobs, _scheduler, *[_skip_bad] * skip_bad, *[_keep] * keep]

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def with_run(**params: Any) -> None:
            names = ("output", "jobs", "skip_bad", "keep")
            run = Run(**{name: params.pop(name) for name in names if name in params})
            run.check_output(text=text)
            with _workers(params.pop("scheduler")):
                function(run, **params)

        for option in reversed(options):
            option(with_run)
        return with_run

    return decorate
