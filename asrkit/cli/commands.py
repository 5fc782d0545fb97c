"""Making a command from the description of its operations."""

import inspect
import math
import sys
from collections import defaultdict
from pathlib import Path
from types import NoneType
from typing import Any

import click
from click.core import ParameterSource

from asrkit.errors import AsrkitError
from asrkit.pipeline.catalog import operations
from asrkit.pipeline.chain import Call, run_chain
from asrkit.pipeline.operation import Operation
from asrkit.pipeline.run import Run
from asrkit.pipeline.settings import REQUIRED, Parameter, SettingError

# Paths are checked where they are opened, so that every message has the same form.
PATH = click.Path(path_type=Path, readable=False)
_STANDARD_STREAMS = ("-", "/dev/stdin", "/dev/stdout", "/dev/fd/1")
_Users = dict[type[Operation], Parameter]  # the methods that have a setting


class Integer(click.IntRange):
    """click's would be shown as INTEGER RANGE, as if the user gave a range."""

    name = "integer"


class Number(click.FloatRange):
    """A range of floats that, unlike click's, refuses NaN and infinity."""

    name = "number"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        if not math.isfinite(number):
            self.fail(f"{value} is not a finite number.", param, ctx)
        return number


class OperationCommand(click.Command):
    """Its options are the settings of all its methods, and its help is their module's docstring."""

    def __init__(self, name: str) -> None:
        self._methods = operations(name)
        self._settings: dict[str, _Users] = defaultdict(dict)
        first = self._methods[0]
        for method in self._methods:
            for parameter in method.parameters().values():
                self._settings[parameter.name][method] = parameter
        params = [*_input_arguments(first.inputs), *self._choice_of_method()]
        for shared in (False, True):
            params += [
                self._option(users)
                for name, users in self._settings.items()
                if (name in ("skip_bad", "keep")) == shared
            ]
        help_text = _as_help(inspect.getdoc(sys.modules[first.__module__]) or "")
        renamed = {
            x.setting.former: x.flag[2:] for x in first.parameters().values() if x.setting.former
        }
        context = {"token_normalize_func": lambda token: renamed.get(token, token)}
        super().__init__(name, context, params=[*params, *run_options()], help=help_text)

    def invoke(self, ctx: click.Context) -> None:
        execute([self.call(ctx)], ctx.params)

    def call(self, ctx: click.Context) -> Call:
        """What a parsed command line asks for."""
        given = {name: ctx.params[name] for name in self._settings if was_given(ctx, name)}
        method = self._method(ctx, given)
        if "chain" in given:
            from asrkit.cli.run import pipeline_of

            given["chain"] = pipeline_of(ctx, given["chain"])
        for name in given:
            if method not in self._settings[name]:
                flag = next(iter(self._settings[name].values())).flag
                chosen = f"--{method.chooser} {method.method}"
                if _is_only_implied(method):
                    chosen = f"--{method.method}"
                raise AsrkitError(f"{flag} has no effect on {chosen}. Leave it out.")
        try:
            operation = method(**given)
        except SettingError as error:
            raise click.UsageError(str(error), ctx) from error
        paths = ctx.params.get("inputs")
        if method.inputs == 0:
            return Call(operation, ())
        return Call(
            operation,
            tuple(map(as_file, paths if isinstance(paths, tuple) else [paths])) or (None,),
        )

    def _method(self, ctx: click.Context, given: dict[str, Any]) -> type[Operation]:
        first = self._methods[0]
        if first.chooser not in self._settings and (named := ctx.params.get(first.chooser)):
            return next(method for method in self._methods if method.method == named)
        return next((x for x in reversed(self._methods) if x.implied_by in given), first)

    def _choice_of_method(self) -> list[click.Parameter]:
        methods = [x for x in self._methods if x.method and not _is_only_implied(x)]
        if len(methods) < 2:
            return []
        summaries = (f"{x.method}: {(x.__doc__ or '').splitlines()[0]}" for x in methods)
        implied = "".join(f", or {x.method} with --{x.implied_by}" for x in methods if x.implied_by)
        return [
            click.Option(
                [f"--{methods[0].chooser}"],
                type=click.Choice([x.method for x in methods]),
                help=f"{' '.join(summaries)}  [default: {methods[0].method}{implied}]",
            )
        ]

    def _option(self, users: _Users) -> click.Parameter:
        parameter = next(iter(users.values()))
        setting, name = parameter.setting, parameter.name
        if setting.argument:
            count = -1 if parameter.repeats else 1
            required = setting.default is REQUIRED
            return click.Argument(
                [name], required, nargs=count, type=_type_of(parameter), metavar=setting.metavar
            )
        text, default, shown = setting.help, setting.default, setting.shown
        methods = [x for x in self._methods if x.method and not _is_only_implied(x)]
        if (own := [x.method for x in users if x in methods]) and len(own) < len(methods):
            text = f"{', '.join(own)}: {text}"
        if any(other.setting.default != default for other in users.values()):
            defaults = ((x.method, other.setting.default) for x, other in users.items())
            shown = ", ".join(f"{value} for {method}" for method, value in defaults)
        text += " Repeatable." if parameter.repeats else ""
        text += f"  [default: {shown}]" if shown else ""
        required = default is REQUIRED and len(users) == len(self._methods)
        described: dict[str, Any] = {"required": required, "help": text}
        if not required:
            described["default"] = None if shown or default is REQUIRED else default
        names = (setting.option or parameter.flag).split()
        if bool in parameter.types:
            if default is not False and not setting.option:
                names = [f"{parameter.flag}/--no-{parameter.flag[2:]}"]
            return click.Option([*names, name], is_flag=True, **described)
        return click.Option(
            [*names, name],
            type=_type_of(parameter),
            multiple=parameter.repeats,
            metavar=setting.metavar,
            **described,
        )


def _is_only_implied(method: type[Operation]) -> bool:
    """Whether a method is nothing without the option of its own name, as with --function."""
    own = method.parameters().get(method.method) if method.method == method.implied_by else None
    return own is not None and own.setting.default is REQUIRED


def _type_of(parameter: Parameter) -> Any:
    setting, types = parameter.setting, [x for x in parameter.types if x is not NoneType]
    # Whole bounds are shown without a point.
    bounds: list[Any] = [x if x is None or x % 1 else int(x) for x in setting.between]
    if setting.parse:
        return click.STRING
    if Path in types:
        return click.STRING if setting.choices else PATH
    if setting.choices:
        return click.Choice(list(setting.choices), case_sensitive=False)
    if float in types:
        return Number(*bounds)
    if int in types:
        return Integer(*bounds)
    return click.STRING


def _input_arguments(count: int | None) -> list[click.Parameter]:
    if count is None:
        return [click.Argument(["inputs"], nargs=-1, type=PATH, metavar="[IN]...")]
    return [click.Argument(["inputs"], False, type=PATH, metavar="[IN]")] if count else []


def _as_help(docstring: str) -> str:
    """click rewraps every paragraph that is not marked, so those with indented lines are."""
    paragraphs = docstring.split("\n\n")
    return "\n\n".join(f"\b\n{text}" if "\n  " in text else text for text in paragraphs)


def run_options() -> list[click.Parameter]:
    """Where the output goes, and where the work is done."""
    return [
        click.Option(
            ["-o", "--output"], type=PATH, help="Where to write.  [default: standard output]"
        ),
        click.Option(
            ["-j", "--jobs"],
            type=Integer(1, 1024),
            help="Number of parallel jobs.  [default: ASRKIT_JOBS, or all usable cores]",
        ),
        click.Option(
            ["--scheduler"],
            metavar="ADDRESS",
            help="Run on the workers of this Dask scheduler, which must see the same files.  "
            "[default: ASRKIT_SCHEDULER, or none]",
        ),
    ]


def execute(calls: list[Call], params: dict[str, Any]) -> None:
    """Run a chain, given the values of the `run_options`."""
    with Run(as_file(params["output"]), params["jobs"], params["scheduler"]) as run:
        run_chain(run, calls)


def was_given(ctx: click.Context, name: str) -> bool:
    """Whether the user set an option, be it to its default."""
    return ctx.get_parameter_source(name) is not ParameterSource.DEFAULT


def as_file(path: Path | None) -> Path | None:
    """None for any name of standard input or output."""
    return None if path is None or path.as_posix() in _STANDARD_STREAMS else path
