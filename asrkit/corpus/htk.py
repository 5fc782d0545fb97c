"""The syntax of HTK's label lines and master label files, as chapter 6 of the HTK Book has it."""

import re
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from asrkit.errors import AsrkitError
from asrkit.text import as_id, numbered_lines, unescaped

_STRING = re.compile(r""""(?:\\.|[^"\\])+"(?!\S)|'(?:\\.|[^'\\\s])+'(?!\S)|(?:\\.|\S)+""")
_SCORE = re.compile(r"[-+]?[0-9]+(?:\.[0-9]*)?(?:[eE][-+]?[0-9]+)?")
_PATTERN = re.compile(r'"([^"]+)"(?:\s*([-=]>)\s*"?([^"]+)"?)?')


def names_of(rest: str, encoding: str) -> list[str]:
    """The labels in ``name [score] {auxname [auxscore]} [comment]``, lowest level first."""
    names: list[str] = []
    for token in _STRING.findall(rest):
        if names and token.startswith(";"):
            break
        if not (names and _SCORE.fullmatch(token)):
            is_quoted = len(token) > 2 and token[0] == token[-1] and token[0] in "'\""
            names.append(unescaped(token[1:-1] if is_quoted else token, encoding))
    return names


class Definition(NamedTuple):
    """A pattern of a master label file, with its labels or with a folder to search."""

    name: str  # without a suffix, or a leading */
    body: str = ""
    folder: Path | None = None
    nested: bool = False  # whether the folder has subfolders like the recordings'

    @property
    def is_wild(self) -> bool:
        """Whether it may serve several recordings."""
        return bool(self.folder) or "*" in self.name or "?" in self.name

    def fits(self, path: str) -> bool:
        """Whether its wildcards match a path without its suffix, or an ending of it."""
        return fnmatchcase(f"/{path}", "*/" + self.name.replace("[", "[[]"))


def read_master_labels(path: Path, encoding: str) -> list[Definition]:
    """In the file's order."""
    definitions: list[Definition] = []
    seen: set[str] = set()
    name, body = None, list[str]()
    for number, line in numbered_lines(path, encoding):
        if name is not None and line != ".":
            body.append(line)
        elif name is not None:
            definitions.append(Definition(name, "\n".join(body)))
            name, body = None, []
        elif line != "#!MLF!#":
            if not (match := _PATTERN.fullmatch(line)):
                raise AsrkitError(
                    f'{path}, line {number}: expected a name such as "*/one.lab". Correct the file.'
                )
            if match[2]:
                folder = Path(match[3])
                folder = folder if folder.is_dir() else path.parent / folder
                definitions.append(
                    Definition(_name(match[1], encoding), "", folder, "=" in match[2])
                )
            elif (name := _name(match[1], encoding)) in seen:
                raise AsrkitError(f"{path}, line {number}: {name} appears twice. Keep one.")
            else:
                seen.add(name)
    if name is not None:
        raise AsrkitError(f"{path} is cut short: no full stop ends {name}. Copy it again.")
    return definitions


def _name(pattern: str, encoding: str) -> str:
    if "/" in pattern or not re.search(r"\\(?![23][0-7]{2})", pattern):  # else a Windows path
        with suppress(UnicodeError):
            pattern = unescaped(pattern, encoding)
    return as_id(re.sub(r"^\*?/|\.\w+$", "", re.sub(r"\\+", "/", pattern)))
