"""Parsing grammars in the JSpeech Grammar Format (JSGF 1.0)."""

import math
import re
from dataclasses import dataclass
from typing import NamedTuple

from asrkit.errors import AsrkitError
from asrkit.text import words_of

MAX_CHARACTERS = 1 << 20
MAX_NESTING = 100

_TOKEN = re.compile(
    r"""
      (?P<skip> \s+ | //[^\n]* | /\*.*?\*/ | \{(?:\\.|[^\\}])*\} )
    | (?P<header> \#(?i:JSGF)\b[^;\n]*;? )
    | (?P<rule> <[^<>\s]+> )
    | (?P<weight> /[^/*\n]+/ )
    | (?P<quoted> "(?:\\.|[^\\"\n])*" )
    | (?P<mark> [;=|*+()\[\]] )
    | (?P<word> [^\s;=|*+()\[\]<>{}/"]+ )
    | (?P<stray> . )
    """,
    re.VERBOSE | re.DOTALL,
)
# A header, a grammar's name, an import or the start of a rule.
_SYNTAX = re.compile(r"#JSGF|^[ \t]*(?:grammar\s+\S+\s*;|(?:public|import)\s*<)|>\s*=", re.I | re.M)


@dataclass(frozen=True)
class Reference:
    """A use of a rule."""

    name: str
    line: int


@dataclass(frozen=True)
class Sequence:
    """Its parts one after another; with none, it matches silence."""

    parts: tuple[Expansion, ...]


@dataclass(frozen=True)
class Choice:
    """One of its options, each with a log probability; with none, it matches nothing."""

    options: tuple[tuple[Expansion, float], ...]


@dataclass(frozen=True)
class Repeat:
    """Its body once or more."""

    body: Expansion


Expansion = str | Reference | Sequence | Choice | Repeat


class Grammar(NamedTuple):
    """Rules by name, and a choice of the public ones."""

    name: str  # for messages
    rules: dict[str, Expansion]
    top: Expansion
    public: tuple[str, ...] = ()
    imports: tuple[Reference, ...] = ()  # such as com.acme.numbers.digit, or numbers.*


class _Token(NamedTuple):
    kind: str  # a group of _TOKEN, or the mark itself
    text: str
    line: int


def is_jsgf(text: str) -> bool:
    """Whether a text is meant as JSGF, with or without a header."""
    return bool(_SYNTAX.search(text))


def parse_grammar(text: str, name: str, prefix: str = "") -> Grammar:
    """Parse a grammar's text; `name` is what messages call it. Tags are read and ignored.

    The names of its rules, and of those that it uses, are given the `prefix`.
    """
    if len(text) > MAX_CHARACTERS:
        raise AsrkitError(f"{name} is over the limit of {MAX_CHARACTERS:,} characters. Shorten it.")
    return _Parser(text, name, prefix).grammar()


def _optional(expansion: Expansion) -> Expansion:
    return Choice(((expansion, 0.0), (Sequence(()), 0.0)))


class _Parser:
    def __init__(self, text: str, name: str, prefix: str) -> None:
        self._name, self._prefix = name, prefix
        self._own_names = {""}
        self._tokens: list[_Token] = []
        line = 1
        for match in _TOKEN.finditer(text):
            kind = match[0] if match.lastgroup == "mark" else str(match.lastgroup)
            if kind == "stray":
                raise self._error(line, f"stray or unclosed {match[0]}", "Close it or remove it")
            if kind not in ("skip", "header"):
                self._tokens.append(_Token(kind, match[0], line))
            line += match[0].count("\n")
        self._tokens.append(_Token("end", "the end of the file", line))
        self._tokens.reverse()

    def grammar(self) -> Grammar:
        rules: dict[str, Expansion] = {
            f"{self._prefix}NULL": Sequence(()),
            f"{self._prefix}VOID": Choice(()),
        }
        public, imports = [], []
        if self._keyword("grammar"):
            full_name = self._expect("word", "the grammar's name").text
            self._own_names |= {full_name, full_name.rpartition(".")[2]}
            self._expect(";", "';'")
        while not self._take("end"):
            if self._keyword("import"):
                token = self._expect("rule", "a name such as <grammar.rule>")
                imports.append(Reference(token.text[1:-1], token.line))
                self._expect(";", "';'")
                continue
            is_public = self._keyword("public")
            rule = self._reference(self._expect("rule", "a rule such as `public <name> = a | b;`"))
            if rule.name in rules:
                raise self._error(rule.line, f"<{rule.name}> is defined twice", "Rename one")
            self._expect("=", "'='")
            rules[rule.name] = self._choice(0)
            self._expect(";", f"';' to end <{rule.name}>")
            if is_public:
                public.append(rule)
        if not public:
            raise AsrkitError(f"{self._name} has no public rule. Put `public` before the main one.")
        top = Choice(tuple((rule, 0.0) for rule in public))
        return Grammar(self._name, rules, top, tuple(x.name for x in public), tuple(imports))

    def _choice(self, depth: int) -> Expansion:
        line = self._tokens[-1].line
        if depth > MAX_NESTING:
            raise self._error(line, f"brackets nest over {MAX_NESTING} deep", "Flatten the rule")
        weights, options = [self._weight()], [self._sequence(depth)]
        while self._take("|"):
            weights.append(self._weight())
            options.append(self._sequence(depth))
        # The standard wants all weighed or none. PocketSphinx gives the others a weight of 1.
        given = [1.0 if weight is None else weight for weight in weights]
        if len(options) == 1 and given[0]:
            return options[0]
        total = sum(given)
        weighted = zip(options, given, strict=True)
        return Choice(tuple((x, math.log(w) - math.log(total)) for x, w in weighted if w))

    def _weight(self) -> float | None:
        if not (token := self._take("weight")):
            return None
        try:
            weight = float(token.text[1:-1].strip().removesuffix("f"))
        except ValueError:
            weight = math.nan
        if not 0 <= weight < 1e100:
            raise self._error(token.line, f"{token.text} is not a weight", "Write one like /2.5/")
        return weight

    def _sequence(self, depth: int) -> Expansion:
        parts = [self._item(depth)]
        while self._tokens[-1].kind in ("word", "quoted", "rule", "(", "["):
            parts.append(self._item(depth))
        return parts[0] if len(parts) == 1 else Sequence(tuple(parts))

    def _item(self, depth: int) -> Expansion:
        item: Expansion
        if self._take("("):
            item = self._choice(depth + 1)
            self._expect(")", "')'")
        elif self._take("["):
            item = _optional(self._choice(depth + 1))
            self._expect("]", "']'")
        elif token := self._take("rule"):
            item = self._reference(token)
        elif token := self._take("quoted"):
            item = Sequence(tuple(words_of(re.sub(r"\\(.)", r"\1", token.text[1:-1]))))
        else:
            item = Sequence(tuple(words_of(self._expect("word", "a word, rule or bracket").text)))
        repeats = set()
        while token := self._take("+") or self._take("*"):
            repeats.add(token.kind)
        if repeats:
            item = Repeat(item)
        return _optional(item) if "*" in repeats else item

    def _reference(self, token: _Token) -> Reference:
        grammar, _, rule = token.text[1:-1].rpartition(".")
        name = rule if grammar in self._own_names else token.text[1:-1]
        return Reference(self._prefix + name, token.line)

    def _keyword(self, word: str) -> _Token | None:
        return self._take("word") if self._tokens[-1].text.lower() == word else None

    def _take(self, kind: str) -> _Token | None:
        return self._tokens.pop() if self._tokens[-1].kind == kind else None

    def _expect(self, kind: str, wanted: str) -> _Token:
        if token := self._take(kind):
            return token
        found = self._tokens[-1]
        raise self._error(
            found.line, f"expected {wanted}, found {found.text}", "Correct the grammar"
        )

    def _error(self, line: int, cause: str, remedy: str) -> AsrkitError:
        return AsrkitError(f"{self._name}, line {line}: {cause}. {remedy}.")
