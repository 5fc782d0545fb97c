"""A setting, described once: for Python, the command line, the history and a system file."""

import math
import reprlib
from collections.abc import Callable, Collection, Iterator, Set, ValuesView
from dataclasses import dataclass, field
from difflib import get_close_matches
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from types import NoneType
from typing import Any, TypeAliasType, Union, get_args, get_origin

import numpy as np

from asrkit.archive.schema import MAKERS
from asrkit.errors import AsrkitError, a_kind

REQUIRED: Any = ...
_MAX_LISTED = 1000  # values in an array that is taken for a list; a longer one must be a signal


class SettingError(AsrkitError):
    """A value that a setting does not take."""


@dataclass(frozen=True)
class Setting:
    """What `setting` was told. The rest follows from the field's name and annotation."""

    default: Any
    help: str
    between: tuple[float | None, float | None] = (None, None)
    choices: Collection[str] = ()
    parse: Callable[[Any], object] | None = None  # raises ValueError for a value that won't do
    shown: str = ""  # the default in words, where it depends on other things
    metavar: str | None = None
    option: str = ""  # its names on the command line, if they are not the field's
    former: str = ""  # an earlier name on the command line, which works but is not shown
    argument: bool = False  # whether it is a positional argument


def setting(default: Any, help: str, **more: Any) -> Any:
    """A field of an `Operation`. `Setting` lists what else can be said of it."""
    return field(default=default, metadata={"setting": Setting(default, help, **more)})


@dataclass(frozen=True)
class Parameter:
    """A setting of one operation."""

    name: str
    annotation: Any
    setting: Setting

    @property
    def flag(self) -> str:
        """Its name on the command line, such as ``--quiet-margin``."""
        named = self.setting.option.replace("/", " ").split()
        return named[0] if named else f"--{self.name.replace('_', '-')}"

    @property
    def repeats(self) -> bool:
        """Whether it holds any number of values."""
        return get_origin(self.annotation) is tuple

    @property
    def types(self) -> tuple[Any, ...]:
        """What a value may be. A generic class is given without its arguments."""
        return _classes(get_args(self.annotation)[0] if self.repeats else self.annotation)

    @property
    def description(self) -> str:
        """Its help, choices, range and default, for Python's `help`."""
        setting, (low, high) = self.setting, self.setting.between
        facts = [setting.help]
        if setting.choices:
            facts.append(f"Choices: {', '.join(setting.choices)}.")
        if low is not None:
            facts.append(f"At least {low:g}." if high is None else f"From {low:g} to {high:g}.")
        if setting.shown:
            facts.append(f"Default: {setting.shown}.")
        return f"{self.name}: {' '.join(facts)}"

    def checked(self, value: Any) -> Any:
        """A value as the operation holds it. A lone one will do where several may be given."""
        if value is REQUIRED:
            name = self.name if self.setting.argument else self.flag
            wanted = self.setting.help  # of a required setting, it starts with a noun phrase
            raise SettingError(f"{name} is missing. Give {wanted[:1].lower()}{wanted[1:]}")
        if isinstance(value, np.ndarray | np.generic | range) and np.size(value) <= _MAX_LISTED:
            value = np.asarray(value).tolist()
        if not self.repeats:
            return self._checked(value)
        if value is None:
            return ()
        is_several = isinstance(value, list | tuple | Iterator | Set | ValuesView)
        return tuple(map(self._checked, value if is_several else [value]))

    def _checked(self, value: Any) -> Any:
        setting, types = self.setting, self.types
        if value is None and NoneType in types:
            return None
        if setting.parse:
            try:
                setting.parse(value)
            except (TypeError, ValueError) as error:
                raise SettingError(f"{self.flag}: {error}") from error
            return value
        if isinstance(value, str | PathLike) and Path in types:
            return Path(value) if not setting.choices or value not in setting.choices else value
        if isinstance(value, PathLike) and str in types:
            return str(value)
        if setting.choices:
            if not (isinstance(value, str) and value in setting.choices):
                remedy = _one_of(value, setting.choices)
                raise SettingError(f"{self.name} cannot be {reprlib.repr(value)}. {remedy}")
            return value
        if not isinstance(value, bool):
            if int in types and isinstance(value, Integral):
                return self._in_range(int(value))
            if float in types and isinstance(value, Real):
                return self._in_range(float(value))
        if not isinstance(value, types) or (isinstance(value, bool) and bool not in types):
            wanted = " or ".join(a_kind(kind) for kind in types if kind is not NoneType)
            raise SettingError(f"{self.name} is {a_kind(type(value))}. Give {wanted}.")
        return value

    def _in_range(self, number: float) -> float:
        low, high = self.setting.between
        above, below = low is None or number >= low, high is None or number <= high
        if not (above and below and math.isfinite(number)):
            bounds = f"from {low:g} to {high:g}" if high is not None else f"of at least {low}"
            raise SettingError(f"{self.name} cannot be {number}. Give a finite number {bounds}.")
        return number


def unknown_setting(owner: str, name: str, known: Collection[str]) -> SettingError:
    """The error for a misspelt name."""
    return SettingError(f"{owner} has no setting {name}. {_one_of(name, known)}")


def _one_of(value: object, known: Collection[str]) -> str:
    if close := get_close_matches(str(value).lower(), list(known), 1):
        return f"Did you mean {close[0]}?"
    return f"Give one of {', '.join(known)}." if known else "It has none."


# Settings that several operations share.


def skip_bad_setting() -> Any:
    """Whether a bad utterance is skipped."""
    return setting(
        False,
        "Skip bad utterances and list them, instead of stopping. `score` counts them as errors.",
    )


def keep_setting() -> Any:
    """The streams to keep after later stages no longer need them."""
    kept = ", ".join(list(MAKERS)[:8])
    return setting((), f"Keep a stream that later stages would drop: {kept}.", metavar="STREAM")


def seed_setting() -> Any:
    """What random draws depend on, besides ids."""
    return setting(0, "The random seed.", between=(0, None))


def mismatch_setting() -> Any:
    """Whether a trained file may be used on another front end than its own."""
    return setting(False, "Accept data whose enhancement differs from that of the training data.")


def encoding_setting() -> Any:
    """The encoding of the text files that other settings name."""
    return setting(
        "utf-8",
        "The encoding of the text files, such as cp1252, gbk or utf-16.",
        parse=_check_encoding,
        metavar="NAME",
    )


def _check_encoding(name: str) -> None:
    try:
        "a".encode(name)
    except (LookupError, UnicodeError, TypeError) as error:
        raise ValueError(f"{name} is not a text encoding. Give one like cp1252.") from error


def _classes(annotation: Any) -> tuple[Any, ...]:
    """The classes that an annotation allows, with unions and aliases opened."""
    origin = get_origin(annotation) or annotation
    if isinstance(origin, TypeAliasType):
        return _classes(origin.__value__)
    if origin is Union:
        return tuple(kind for member in get_args(annotation) for kind in _classes(member))
    return (origin,)
