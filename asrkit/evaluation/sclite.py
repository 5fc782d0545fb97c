"""sclite's notation in references and hypotheses: trn lines, comments and alternatives."""

import re
from collections.abc import Callable
from pathlib import Path
from urllib.parse import unquote

import numpy as np

from asrkit.arrays import Array, offsets_of
from asrkit.errors import AsrkitError
from asrkit.evaluation.edits import FAR, GAP, SUBSTITUTION, sized_for
from asrkit.text import as_id, numbered_lines

MAX_CELLS = 15_000**2
_TRN_LINE = re.compile(r"(.*)\(\s*([^\s()]+)(?:\s+-?\d+)?\s*\)")  # Sphinx adds a score to the id
_ALTERNATIVES = re.compile(r"\{[^{}/]*/[^{}]*\}")
_SYMBOL = re.compile(r"\{[^\s{}/]+\}|[{}/]|[^\s{}/]+")  # {laugh} is a word
_NOTHING = -1  # the token of a node that takes no word
_SCALE = 1000  # of the costs; passing over @ costs 1, so a tie goes to the words, as in sclite


def read_sentences(path: Path, encoding: str = "utf-8") -> dict[str, str]:
    """Sentences by id, from lines of ``ID WORD ...`` or of ``WORD ... (ID)``."""
    lines = {n: line for n, line in numbered_lines(path, encoding) if not line.startswith(";;")}
    ends = {n: match for n, line in lines.items() if (match := _TRN_LINE.fullmatch(line))}
    # Lines of ID WORD ... may all end in a tag such as (laughs), but hardly in different ones.
    is_trn = len(ends) == len(lines) and (
        ".trn" in path.suffixes or 2 * len({end[2] for end in ends.values()}) > len(lines) + 1
    )
    if ".trn" in path.suffixes and ends and not is_trn:
        number = min(lines.keys() - ends.keys())
        raise AsrkitError(f"{path}, line {number}: no id at the end. Write WORD ... (ID).")
    sentences: dict[str, str] = {}
    for number, line in lines.items():
        if is_trn:
            key, text = unquote(ends[number][2]), unquote(ends[number][1].strip())
        else:
            key = line.split(maxsplit=1)[0]
            text = line[len(key) :].strip()
        if (key := as_id(key)) in sentences:
            raise AsrkitError(f"{path}, line {number}: id {key} appears twice. Keep one line.")
        sentences[key] = text
    return sentences


def closest_readings(
    reference: str, hypothesis: str, tokenize: Callable[[str], list[str]]
) -> tuple[str, str]:
    """The two texts, with each ``{ a / b c / @ }`` replaced by the choice that aligns best."""
    if not (_ALTERNATIVES.search(reference) or _ALTERNATIVES.search(hypothesis)):
        return reference, hypothesis
    numbers: dict[str, int] = {}

    def numbered(word: str) -> list[int]:
        return [numbers.setdefault(token, len(numbers)) for token in tokenize(word)]

    wanted, said = _Readings(reference, numbered), _Readings(hypothesis, numbered)
    if (cells := len(wanted.words) * len(said.words)) > MAX_CELLS:
        raise AsrkitError(
            f"the transcript that begins {reference[:40]!r} has {{ a / b }} and is over the limit "
            f"of {MAX_CELLS**0.5:,.0f} words for that. Split it, or choose among the alternatives."
        )
    rows, columns = sized_for(_cheapest_paths, cells)(*wanted.arrays(), *said.arrays())
    return wanted.text(rows), said.text(columns)


class _Readings:
    """A text as a graph. Each node has a token or none, and follows one of some earlier nodes."""

    def __init__(self, text: str, tokenize: Callable[[str], list[int]]) -> None:
        self.words, self._tokens = [""], [_NOTHING]
        self._sources: list[list[int]] = [[]]
        groups: list[tuple[int, list[int]]] = []  # where each open one starts, and its ends
        last, has_groups = 0, bool(_ALTERNATIVES.search(text))
        for word in text.split():
            is_syntax = has_groups and ("{" in word or bool(groups))
            for symbol in _SYMBOL.findall(word) if is_syntax else [word]:
                if is_syntax and symbol == "{":
                    groups.append((last, []))
                elif groups and symbol == "/":
                    groups[-1][1].append(last)
                    last = groups[-1][0]
                elif groups and symbol == "}":
                    last = self._add("", _NOTHING, [*groups.pop()[1], last])
                elif groups and symbol == "@":
                    last = self._add("", _NOTHING, [last])
                else:
                    for i, token in enumerate(tokenize(symbol)):
                        last = self._add("" if i else symbol, token, [last])
        if groups:
            raise AsrkitError(f"the transcript that begins {text[:40]!r} has an open {{. Close it.")

    def _add(self, word: str, token: int, sources: list[int]) -> int:
        self.words.append(word)
        self._tokens.append(token)
        self._sources.append(sources)
        return len(self.words) - 1

    def arrays(self) -> tuple[Array, Array, Array]:
        """The tokens, the nodes' sources end to end, and where each node's begin."""
        sources = np.array([node for nodes in self._sources for node in nodes], np.int64)
        return np.array(self._tokens), sources, offsets_of(self._sources)

    def text(self, visited: Array) -> str:
        return " ".join(filter(None, (self.words[node] for node in np.flatnonzero(visited))))


def _cheapest_paths(
    wanted: Array, above: Array, rows: Array, said: Array, before: Array, columns: Array
) -> tuple[Array, Array]:
    """Which nodes of two `_Readings` lie on their cheapest alignment."""
    cost = np.zeros((len(wanted), len(said)), np.int32)

    def best_step(i: int, j: int) -> tuple[int, int, int]:
        best = FAR, 0, 0
        if wanted[i] != _NOTHING and said[j] != _NOTHING:
            a, b = above[rows[i]], before[columns[j]]
            best = cost[a, b] + (0 if wanted[i] == said[j] else _SCALE * SUBSTITUTION), a, b
        for k in range(columns[j], columns[j + 1]):
            total = cost[i, before[k]] + (1 if said[j] == _NOTHING else _SCALE * GAP)
            if total < best[0]:
                best = total, i, before[k]
        for k in range(rows[i], rows[i + 1]):
            total = cost[above[k], j] + (1 if wanted[i] == _NOTHING else _SCALE * GAP)
            if total < best[0]:
                best = total, above[k], j
        return best

    for i in range(len(wanted)):
        for j in range(0 if i else 1, len(said)):
            cost[i, j] = best_step(i, j)[0]
    visited = np.zeros(len(wanted), np.bool_), np.zeros(len(said), np.bool_)
    i, j = len(wanted) - 1, len(said) - 1
    while i or j:
        visited[0][i] = visited[1][j] = True
        _, i, j = best_step(i, j)
    return visited
