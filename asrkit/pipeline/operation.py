"""Anything that a command does, described once as a frozen dataclass of its settings."""

import inspect
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, fields
from functools import cache
from pathlib import Path
from textwrap import fill
from typing import (
    Any,
    ClassVar,
    Concatenate,
    ParamSpec,
    Self,
    dataclass_transform,
)

from asrkit.archive.container import Provenance
from asrkit.archive.ngrams import Ngrams
from asrkit.archive.reader import Archive
from asrkit.archive.trained import Trained
from asrkit.errors import AsrkitError
from asrkit.pipeline.run import Input, Run
from asrkit.pipeline.settings import REQUIRED, Parameter, unknown_setting
from asrkit.utterance import Utterance

Settings = ParamSpec("Settings")

# By command. The first is its default method.
OPERATIONS: dict[str, list[type[Operation]]] = defaultdict(list)


class _Help:
    """A class's docstring followed by its settings, put together only when it is asked for."""

    def __init__(self, text: str | None) -> None:
        self._text = inspect.cleandoc(text or "")

    def __get__(self, _: object, kind: type[Operation]) -> str:
        settings = (
            fill(x.description, 88, initial_indent="  ", subsequent_indent="      ")
            for x in kind.parameters().values()
        )
        listed = "\n".join(settings)
        return f"{self._text}\n\nSettings:\n{listed}" if listed else self._text


class _Signature:
    """A class's settings with their defaults. Their annotations would fill a screen."""

    def __get__(self, instance: object, kind: type[Operation]) -> inspect.Signature | None:
        if instance is not None:  # whose signature is that of its call
            return None
        settings = map(inspect.signature(kind.__init__).parameters.__getitem__, kind.parameters())
        return inspect.Signature(
            [
                x.replace(
                    annotation=x.empty, default=x.empty if x.default is REQUIRED else x.default
                )
                for x in settings
            ],
            __validate_parameters__=False,  # a required setting may follow one that is not
        )


@dataclass_transform(frozen_default=True)
@dataclass(frozen=True, repr=False)
class Operation:
    """A subclass is a frozen dataclass whose fields are `setting`s.

    With ``command=`` it is that command, or with ``method=`` too one of the command's methods.
    """

    command: ClassVar[str] = ""
    method: ClassVar[str] = ""
    chooser: ClassVar[str] = "method"  # the option that chooses among a command's methods
    implied_by: ClassVar[str] = ""  # a setting whose presence chooses this method
    inputs: ClassVar[int | None] = 1  # how many archives it reads; None for any number
    is_binary: ClassVar[bool] = True  # whether its output is not for a terminal

    __signature__ = _Signature()

    def __init_subclass__(cls, *, command: str = "", method: str = "") -> None:
        super().__init_subclass__()
        text, cls.__doc__ = cls.__doc__, cls.__name__  # or `dataclass` would compose one
        dataclass(cls, frozen=True, repr=False)
        cls.__doc__ = _Help(text)  # type: ignore[assignment]
        if command:
            cls.command, cls.method = command, method
            OPERATIONS[command].append(cls)

    def __new__(cls, *_: Any, **named: Any) -> Self:
        if unknown := named.keys() - cls.parameters().keys():
            raise unknown_setting(cls.__name__, min(unknown), cls.parameters())
        return super().__new__(cls)

    def __post_init__(self) -> None:
        for name, parameter in self.parameters().items():
            object.__setattr__(self, name, parameter.checked(getattr(self, name)))
        self.check()

    def __repr__(self) -> str:
        changed = (f"{name}={plain(value)!r}" for name, value in self.changed().items())
        return f"{type(self).__name__}({', '.join(changed)})"

    @classmethod
    @cache
    def parameters(cls) -> dict[str, Parameter]:
        """Its settings, with those that many share last."""
        own = sorted(fields(cls), key=lambda x: (bool(x.kw_only), x.name in ("skip_bad", "keep")))
        return {x.name: Parameter(x.name, x.type, x.metadata["setting"]) for x in own}

    def check(self) -> None:
        """Refuse settings that don't go together."""

    def changed(self) -> dict[str, Any]:
        """The settings that differ from their defaults."""
        values = (
            (x.name, getattr(self, x.name), x.setting.default) for x in self.parameters().values()
        )
        return {name: value for name, value, default in values if value != default}

    def files(self) -> Iterator[Path]:
        """The files that its settings name, which no output may replace."""
        for name, parameter in self.parameters().items():
            values = getattr(self, name) if parameter.repeats else [getattr(self, name)]
            yield from (value for value in values if isinstance(value, Path))

    def after(self, before: Provenance, **inputs: Provenance) -> Provenance:
        """A history with this operation added."""
        settings = {self.chooser: self.method} if self.method else {}
        for name, parameter in self.parameters().items():
            settings[parameter.flag.lstrip("-")] = plain(getattr(self, name))
        return before.then(self.command, settings, **inputs)

    def reads_pipe(self, inputs: tuple[Input, ...]) -> bool:
        """Whether it takes what comes through a pipe, given those inputs."""
        return any(given is None for given in inputs)

    def check_output(self, run: Run) -> None:
        """Refuse, before any work, an output that won't do."""
        run.check_output(binary=self.is_binary)

    def start(self, run: Run) -> None:
        """Become the running operation."""
        run.label = self.command
        run.protect(self.files())

    def write(self, run: Run, *inputs: Input) -> None:
        """Do what the command does, and write the run's output."""
        raise NotImplementedError


class Reduction[Result](Operation):
    """An operation whose result is not utterances: a trained part, a score or a picture."""

    def result(self, run: Run, *inputs: Input) -> Result:
        """What Python gets."""
        raise NotImplementedError


def as_function[**Settings, Result](
    name: str, kind: Callable[Settings, Reduction[Result]]
) -> Callable[Concatenate[Any, Settings], Result]:
    """A reduction as ``name(data, **settings)``, which also takes `jobs` and `scheduler`.

    `data` is an archive or its path. Where the command takes several, they may follow one another,
    or stand in a list, or in a dictionary by their names.
    """

    def function(
        data: Any, /, *arguments: Any, jobs: Any = None, scheduler: Any = None, **settings: Any
    ) -> Result:
        if takes_several and isinstance(data, Mapping):
            data, settings = list(data.values()), {"name": list(map(str, data))} | settings
        inputs = listed([data, *arguments]) if takes_several else [given(data)]
        operation = kind(*(() if takes_several else arguments), **settings)
        with Run(None, jobs, scheduler) as run:
            operation.start(run)
            return operation.result(run, *inputs)

    takes_several = kind.inputs is None  # type: ignore[attr-defined]
    function.__signature__ = _function_signature(kind)  # type: ignore[attr-defined, arg-type]
    function.__name__ = function.__qualname__ = name
    function.__module__, function.__doc__ = kind.__module__, kind.__doc__
    return function


def _function_signature(kind: type[Operation]) -> inspect.Signature:
    argument, settings = inspect.Parameter, inspect.signature(kind).parameters.values()
    by_name = [x.replace(kind=x.KEYWORD_ONLY) for x in settings]
    workers = [argument(x, argument.KEYWORD_ONLY, default=None) for x in ("jobs", "scheduler")]
    if kind.inputs is None:
        return inspect.Signature([argument("data", argument.VAR_POSITIONAL), *by_name, *workers])
    data = argument("data", argument.POSITIONAL_ONLY)
    return inspect.Signature([data, *settings, *workers], __validate_parameters__=False)


def given(data: Any) -> Any:
    """Refuse None, which would wait on standard input, and utterances that are in no archive."""
    if data is None:
        raise AsrkitError("there is no input. Give an archive, or its path.")
    if isinstance(data[0] if isinstance(data, list) and data else data, Utterance):
        raise AsrkitError(
            "utterances were given, where an archive is wanted. Choose some of an archive's with "
            "`Subset(ids=[...])`, or store your own with `write_archive`."
        )
    return data


def listed(inputs: Iterable[Any]) -> list[Any]:
    """One input or more, of which some may stand in lists."""
    flat = [given(y) for x in inputs for y in (x if isinstance(x, list | tuple) else [x])]
    return flat or given(None)


def plain(value: Any) -> Any:
    """A setting's value as JSON can hold it."""
    if isinstance(value, tuple | list):
        return [plain(item) for item in value]
    if isinstance(value, Trained | Archive | Ngrams):
        return value.name
    if callable(value):
        return getattr(value, "__name__", type(value).__name__)
    return value if isinstance(value, int | float | None) else str(value)
