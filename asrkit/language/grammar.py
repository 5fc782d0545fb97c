"""From a grammar, or a list of phrases, to a graph of words."""

import heapq
import math
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from asrkit.errors import AsrkitError
from asrkit.language.jsgf import (
    Choice,
    Expansion,
    Grammar,
    Reference,
    Repeat,
    Sequence,
    is_jsgf,
    parse_grammar,
)
from asrkit.language.jsgf_imports import with_imports
from asrkit.language.spellings import Spellings
from asrkit.language.word_graph import EMPTY, Arc, WordGraph
from asrkit.text import bare, read_text, words_of

MAX_STEPS = 500_000  # pieces of rules written out, and empty arcs followed
MAX_RULE_DEPTH = 100
_START, _END = 0, 1
# In a list of phrases: comments, a bullet, and the threshold of a PocketSphinx keyword.
_NOT_SAID = re.compile(r"^\s*(?:#|;;).*|(?:^|\s)(?://|#\s).*|^\s*[*•]\s|/\s*[-+.,\deE]+\s*/")
_JSGF_MARK = re.compile(r"[|=*<>()\[\]{}]")


class _Piece(NamedTuple):
    """An expansion that has yet to become arcs between two nodes."""

    expansion: Expansion
    source: int
    target: int
    weight: float
    open_rules: dict[str, tuple[int, int]]  # the rules it lies within, with their end nodes


def read_grammar(path: Path, encoding: str = "utf-8") -> WordGraph:
    """The sentences of a JSGF file's public rules, or of a list with one phrase on each line."""
    text = read_text(path, encoding)
    if is_jsgf(text):
        return compile_grammar(with_imports(parse_grammar(text, str(path)), path, encoding))
    phrases = []
    for number, line in enumerate(text.split("\n"), 1):
        phrase = _NOT_SAID.sub("", line)
        if mark := _JSGF_MARK.search(phrase):
            raise AsrkitError(
                f"{path}, line {number}: a list of phrases cannot hold {mark[0]}. Write each "
                "phrase on a line of its own, or write JSGF, as in `public <s> = a [b] | c;`."
            )
        phrases.append(phrase)
    return phrase_graph(phrases, str(path))


def phrase_graph(phrases: Iterable[str], name: str = "the list of phrases") -> WordGraph:
    """Any one of the phrases, all equally likely. `name` is what messages call them."""
    listed = [list(map(bare, words)) for phrase in phrases if (words := words_of(phrase))]
    if not listed:
        raise AsrkitError(f"{name} has no words. Write one phrase on each line.")
    spellings = Spellings(word for words in listed for word in words)
    distinct = dict.fromkeys(tuple(spellings[word] for word in words) for words in listed)
    weight = -math.log(len(distinct))
    return compile_grammar(
        Grammar(name, {}, Choice(tuple((Sequence(x), weight) for x in distinct)))
    )


def compile_grammar(grammar: Grammar) -> WordGraph:
    """Write out every rule where it is used. Right recursion becomes a loop."""
    builder = _Builder(grammar)
    pieces = [_Piece(grammar.top, _START, _END, 0.0, {})]
    while pieces:
        builder.count_step()
        pieces += reversed(builder.lay(pieces.pop()))
    return builder.graph()


class _Builder:
    def __init__(self, grammar: Grammar) -> None:
        self._grammar = grammar
        self._nodes = 2
        self._steps = 0
        self._words: dict[str, int] = {}
        self._spoken: dict[int, list[Arc]] = defaultdict(list)  # by source
        self._empty: dict[int, list[tuple[int, float]]] = defaultdict(list)

    def count_step(self) -> None:
        self._steps += 1
        if self._steps > MAX_STEPS:
            raise AsrkitError(
                f"{self._grammar.name} has over {MAX_STEPS:,} parts once its rules are written "
                "out. Use fewer nested rules and optional items."
            )

    def lay(self, piece: _Piece) -> list[_Piece]:
        """Add a piece's own arcs, and return the pieces inside it."""
        expansion, source, target, weight, open_rules = piece
        match expansion:
            case str():
                word = self._words.setdefault(expansion, len(self._words))
                self._spoken[source].append(Arc(source, target, word, weight))
            case Sequence(()):
                self._empty[source].append((target, weight))
            case Sequence(parts):
                nodes = [source, *(self._node() for _ in parts[1:]), target]
                return [
                    _Piece(part, nodes[i], nodes[i + 1], 0.0 if i else weight, open_rules)
                    for i, part in enumerate(parts)
                ]
            case Choice(options):
                return [_Piece(x, source, target, weight + own, open_rules) for x, own in options]
            case Repeat(body):
                first, last = self._node(), self._node()
                self._empty[source].append((first, weight))
                self._empty[last] += [(first, 0.0), (target, 0.0)]
                return [_Piece(body, first, last, 0.0, open_rules)]
            case Reference():
                return self._enter(expansion, piece)
        return []

    def _enter(self, rule: Reference, piece: _Piece) -> list[_Piece]:
        where = f"{self._grammar.name}, line {rule.line}: <{rule.name}>"
        if rule.name not in self._grammar.rules:
            raise AsrkitError(f"{where} is not defined. Define it, or correct the name.")
        if len(piece.open_rules) > MAX_RULE_DEPTH:
            raise AsrkitError(f"{where} lies over {MAX_RULE_DEPTH} rules deep. Flatten the rules.")
        first, last = piece.open_rules.get(rule.name) or (self._node(), piece.target)
        if last != piece.target:
            raise AsrkitError(
                f"{where} refers to itself other than as its last item. Write it with + or *."
            )
        self._empty[piece.source].append((first, piece.weight))
        if rule.name in piece.open_rules:
            return []
        open_rules = piece.open_rules | {rule.name: (first, last)}
        return [_Piece(self._grammar.rules[rule.name], first, last, 0.0, open_rules)]

    def _node(self) -> int:
        self._nodes += 1
        return self._nodes - 1

    def graph(self) -> WordGraph:
        """Number the nodes after words below those before words, with one empty arc between."""
        after, before = {_START: 0}, dict[int, int]()
        links: list[tuple[int, int, float]] = []
        queue = [_START]
        for node in queue:
            for reached, weight in self._closure(node).items():
                if reached == _END or reached in self._spoken:
                    links.append((node, reached, weight))
                if reached in self._spoken and reached not in before:
                    before[reached] = len(before)
                    for arc in self._spoken[reached]:
                        if arc.target not in after:
                            after[arc.target] = len(after)
                            queue.append(arc.target)
        if not before or all(reached != _END for _, reached, _ in links):
            raise AsrkitError(f"{self._grammar.name} allows no words. Check its public rules.")
        shift = len(after)
        arcs = [
            Arc(shift + index, after[arc.target], arc.word, arc.weight)
            for node, index in before.items()
            for arc in self._spoken[node]
        ]
        before[_END] = len(before)
        arcs += [Arc(after[a], shift + before[b], EMPTY, weight) for a, b, weight in links]
        return WordGraph(list(self._words), shift + len(before), arcs)

    def _closure(self, node: int) -> dict[int, float]:
        """The best weight to each node that empty arcs reach, by Dijkstra's method."""
        best: dict[int, float] = {}
        frontier = [(0.0, node)]
        while frontier:
            self.count_step()
            cost, node = heapq.heappop(frontier)
            if node not in best:
                best[node] = -cost
                for target, weight in self._empty.get(node, ()):
                    heapq.heappush(frontier, (cost - weight, target))
        return best
