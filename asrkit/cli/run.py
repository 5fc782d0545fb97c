"""Run a chain of commands in one process."""

import shlex
import sys
from itertools import groupby
from typing import Any

import click

from asrkit.cli.commands import OperationCommand, execute, run_options, was_given
from asrkit.errors import AsrkitError
from asrkit.pipeline.chain import Call
from asrkit.pipeline.stage import Pipeline


@click.command(
    "run", params=[click.Argument(["chain"], metavar="'STAGE | STAGE ...'"), *run_options()]
)
@click.pass_context
def command(ctx: click.Context, /, chain: str, **params: Any) -> None:
    """Run a chain of commands in one process, with no archives between them.

    The result is that of the same commands in a pipe. Words are split and quoted as in a shell, but
    nothing is expanded. --jobs and --scheduler hold for the whole chain.

    \b
    Example:
      asrkit run 'add-noise test.h5 --snr 10,0 | featurize | decode --model am.h5 | score'
    """
    parsed = _parsed(ctx, chain)
    for own, _ in parsed:
        for name in ("jobs", "scheduler", "output"):
            if was_given(own, name):
                if name == "output" and (params[name] or own is not parsed[-1][0]):
                    raise AsrkitError("a chain has one output. Give -o once, at its end.")
                params[name] = own.params[name]
    execute([call for _, call in parsed], params)


def pipeline_of(ctx: click.Context, chain: str) -> Pipeline:
    """A chain's stages, which must name neither input nor output."""
    parsed = _parsed(ctx, chain)
    for own, call in parsed:
        if any(call.inputs) or was_given(own, "output"):
            raise AsrkitError(f"`{own.info_name}` names an input or output here. Leave that out.")
    operations: list[Any] = [call.operation for _, call in parsed]
    return Pipeline(*operations)


def _parsed(ctx: click.Context, chain: str) -> list[tuple[click.Context, Call]]:
    root, parsed = ctx.find_root(), []
    assert isinstance(root.command, click.Group)
    for words in _commands(chain):
        name, *arguments = words[1:] if words[0] == "asrkit" and words[1:] else words
        stage = root.command.get_command(root, name)
        if not isinstance(stage, OperationCommand):
            raise AsrkitError(f"{name} is not a stage that a chain can run. See `asrkit --help`.")
        own = stage.make_context(name, arguments, root)
        parsed.append((own, stage.call(own)))
    return parsed


def _commands(chain: str) -> list[list[str]]:
    """Each command's words. A bar within quotes is part of its word."""
    lexer = shlex.shlex(chain.replace("\\\n", ""), posix=True, punctuation_chars="|")
    lexer.whitespace_split, lexer.commenters = True, ""
    if sys.platform == "win32":
        lexer.escape = ""  # a backslash is part of a path there
    try:
        words = list(lexer)
    except ValueError as error:
        raise AsrkitError(f"cannot read the chain: {error}. Check its quotes.") from error
    commands = [list(group) for is_bar, group in groupby(words, "|".__eq__) if not is_bar]
    if len(commands) != words.count("|") + 1:
        raise AsrkitError("the chain has an empty stage. Write it as 'STAGE | STAGE ...'.")
    return commands
