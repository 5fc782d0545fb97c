"""Anything that a command does, described once as a frozen dataclass of its settings."""

import inspect
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields
from functools import cache
from pathlib import Path
from typing import (
    Any,
    ClassVar,
    Concatenate,
    Generic,
    ParamSpec,
    Self,
    TypeVar,
    dataclass_transform,
)

from asrkit.archive.container import Provenance
from asrkit.archive.ngrams import Ngrams
from asrkit.archive.reader import Archive
from asrkit.archive.trained import Trained
from asrkit.errors import AsrkitError
from asrkit.pipeline.run import Input, Run
from asrkit.pipeline.settings import Parameter, unknown_setting

Result = TypeVar("Result")
Settings = ParamSpec("Settings")

# By command. The first is its default method.
OPERATIONS: dict[str, list[type["Operation"]]] = defaultdict(list)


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

    def __init_subclass__(cls, *, command: str = "", method: str = "") -> None:
        super().__init_subclass__()
        dataclass(cls, frozen=True, repr=False)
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
        own = sorted(fields(cls), key=lambda field: bool(field.kw_only))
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
        """The files and folders that its settings name."""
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


class Reduction(Operation, Generic[Result]):
    """An operation whose result is not utterances: a trained part, a score or a picture."""

    def result(self, run: Run, *inputs: Input) -> Result:
        """What Python gets."""
        raise NotImplementedError


def as_function(
    name: str, kind: Callable[Settings, Reduction[Result]]
) -> Callable[Concatenate[Any, Settings], Result]:
    """A reduction as ``name(data, **settings)``, which also takes `jobs` and `scheduler`.

    `data` is an archive or its path, or a list of them where the command takes several.
    """

    def function(data: Any, /, *arguments: Any, **settings: Any) -> Result:
        workers = {key: settings.pop(key, None) for key in ("jobs", "scheduler")}
        operation = kind(*arguments, **settings)
        is_several = operation.inputs is None and isinstance(data, list | tuple)
        with Run(**workers) as run:
            operation.start(run)
            return operation.result(run, *map(given, data if is_several else [data]))

    first = inspect.Parameter("data", inspect.Parameter.POSITIONAL_ONLY)
    rest = inspect.signature(kind.__init__).parameters.values()
    function.__signature__ = inspect.Signature([first, *list(rest)[1:]])  # type: ignore[attr-defined]
    function.__name__ = function.__qualname__ = name
    function.__doc__ = kind.__doc__
    return function


def given(data: Any) -> Any:
    """Refuse None, which would wait on standard input."""
    if data is None:
        raise AsrkitError("there is no input. Give an archive, or its path.")
    return data


def plain(value: Any) -> Any:
    """A setting's value as JSON can hold it."""
    if isinstance(value, tuple | list):
        return [plain(item) for item in value]
    if isinstance(value, Trained | Archive | Ngrams):
        return value.name
    if callable(value):
        return getattr(value, "__name__", type(value).__name__)
    return value if isinstance(value, int | float | None) else str(value)
