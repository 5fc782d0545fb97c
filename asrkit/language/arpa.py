"""Back-off n-gram language models in the ARPA format, and the word graphs that they become."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from asrkit.errors import AsrkitError
from asrkit.language.lexicon import Lexicon
from asrkit.language.spellings import HTK_MARKERS, Spellings, word_in_file
from asrkit.language.word_graph import EMPTY, Arc, WordGraph
from asrkit.text import read_lines, word_key

BEGIN, END = "<s>", "</s>"
MAX_NGRAMS = 5_000_000
MAX_ORDER = 9
_NEVER = -99.0  # the format's log of zero
_LN10 = math.log(10)
_COUNT = re.compile(r"ngram\s+(\d{1,9})\s*=\s*(\d{1,18})")
_RECORDING = re.compile(r"^# recording ([0-7][0-9a-f]{15})$")
_FIELD = re.compile(r"[^ \t]+")
_BINARY_SUFFIXES = (".bin", ".binary", ".dmp", ".blm", ".klm")
_SECTION = re.compile(r"\\(\d{1,9})-grams:")

Ngram = tuple[str, ...]


@dataclass(frozen=True)
class LanguageModel:
    """Base-10 logs of each n-gram's probability given its start, and of back-off weights."""

    probabilities: dict[Ngram, float]
    backoffs: dict[Ngram, float]  # 0 where absent
    trained_on: frozenset[int] = frozenset()  # content keys of the recordings that it transcribes

    @property
    def words(self) -> list[str]:
        """The words that can be predicted."""
        return [g[0] for g in self.probabilities if len(g) == 1 and g[0] not in (BEGIN, END)]


def read_arpa(path: Path, encoding: str = "utf-8") -> LanguageModel:
    """Read a model. Spellings of one word are merged, as `Spellings` says."""
    if path.suffix.lower() in _BINARY_SUFFIXES:
        raise AsrkitError(
            f"{path} is named as a binary language model. Give its ARPA text: for Sphinx's, "
            "`sphinx_lm_convert -ofmt arpa` writes that."
        )
    # Only spaces and tabs part fields: a word may hold a no-break space, or be one.
    stripped = (line.strip(" \t\n") for line in read_lines(path, encoding))
    lines = ((number, line) for number, line in enumerate(stripped, 1) if line)
    # Any text may come first, and CMU's tools write a preamble that mentions the marks.
    keys = []
    for _, line in lines:
        if line == "\\data\\":
            break
        if line.split(" ")[0] in ("iARPA", "qARPA"):
            raise AsrkitError(
                f"{path} is in IRSTLM's {line[:5]} format, whose numbers are not ARPA's. "
                "Give the ARPA model; `compile-lm --text=yes IN OUT` makes one from iARPA."
            )
        keys += [int(key, 16) for key in _RECORDING.findall(line)]
    else:
        raise AsrkitError(f"{path} has no line \\data\\. Give a language model in the ARPA format.")
    model = LanguageModel({}, {}, frozenset(keys))
    words: dict[str, str] = {}  # so that n-grams share their strings
    promised: dict[int, int] = {}
    found: dict[int, int] = {}
    order = 0
    for number, line in lines:
        if line == "\\end\\":
            break
        if not order and (match := _COUNT.fullmatch(line)):
            promised[int(match[1])] = int(match[2])
            if sum(promised.values()) > MAX_NGRAMS or max(promised) > MAX_ORDER:
                raise AsrkitError(
                    f"{path} is over the limit of {MAX_NGRAMS:,} n-grams, or of order "
                    f"{MAX_ORDER}. Prune it."
                )
        elif (match := _SECTION.fullmatch(line)) and int(match[1]) in promised:
            order = int(match[1])
        else:
            fields = _FIELD.findall(line)
            logs = _logs([fields[0], *fields[order + 1 :]])
            if not (order and len(fields) > order and logs):
                raise AsrkitError(
                    f"{path}, line {number}: expected a log probability, {order} words and "
                    "perhaps a back-off weight, or a count or heading. Correct it, or make the "
                    "file again."
                )
            found[order] = found.get(order, 0) + 1
            _add(model, tuple(words.setdefault(w, w) for w in fields[1 : order + 1]), *logs)
    else:
        raise AsrkitError(f"{path} has no line \\end\\, so it is cut short. Copy it again.")
    for order, count in promised.items():
        if found.get(order, 0) != count:
            raise AsrkitError(
                f"{path} promises {count:,} {order}-grams and holds {found.get(order, 0):,}. "
                "Correct the count, or make it again."
            )
    usual = {word: HTK_MARKERS.get(word) or word_in_file(word, path, encoding) for word in words}
    return _respelled(model, usual)


def _add(model: LanguageModel, ngram: Ngram, log: float, backoff: float | None = None) -> None:
    """Of two spellings of an n-gram, the likelier is kept."""
    if log > model.probabilities.get(ngram, -math.inf):
        model.probabilities[ngram] = log
        if backoff is not None:
            model.backoffs[ngram] = backoff


def _respelled(model: LanguageModel, usual: dict[str, str]) -> LanguageModel:
    """The model with one spelling for each word, given how each is usually written."""
    spellings = Spellings([BEGIN, END, *usual.values()])
    names = {word: spellings[x] if word_key(x) else x for word, x in usual.items()}
    if all(word == name for word, name in names.items()):
        return model
    merged = LanguageModel({}, {}, model.trained_on)
    for ngram, log in model.probabilities.items():
        _add(merged, tuple(names[word] for word in ngram), log, model.backoffs.get(ngram))
    return merged


def _logs(fields: list[str]) -> list[float]:
    """One or two logs, or none if the fields are not that."""
    try:
        logs = [max(float(field), _NEVER) for field in fields]
    except ValueError:
        return []
    return logs if len(logs) <= 2 and logs[0] <= 1e-3 and logs[-1] <= -_NEVER else []


def arpa_lines(model: LanguageModel) -> Iterator[str]:
    """The lines of a model's file."""
    orders = range(1, max(map(len, model.probabilities)) + 1)
    sections = [sorted(g for g in model.probabilities if len(g) == n) for n in orders]
    yield from (f"# recording {key:016x}" for key in sorted(model.trained_on))
    yield "\\data\\"
    yield from (f"ngram {n}={len(ngrams)}" for n, ngrams in enumerate(sections, 1))
    for n, ngrams in enumerate(sections, 1):
        yield f"\n\\{n}-grams:"
        for ngram in ngrams:
            backoff = f"\t{model.backoffs[ngram]:.6f}" if ngram in model.backoffs else ""
            yield f"{max(model.probabilities[ngram], _NEVER):.6f}\t{' '.join(ngram)}{backoff}"
    yield "\n\\end\\"


def ngram_graph(model: LanguageModel, known: Lexicon) -> WordGraph:
    """The sentences of `known` words, with a node for each history that something continues.

    All n-grams that lead to one history share one copy of their last word. Backing off is an empty
    arc, so a path may take it even where the longer n-gram exists.
    """
    words = {word: i for i, word in enumerate(w for w in model.words if w in known)}
    ngrams = {
        ngram: log
        for ngram, log in model.probabilities.items()
        if log > _NEVER
        and (ngram[-1] in words or ngram[-1] == END)
        and all(word in words or (word == BEGIN and not i) for i, word in enumerate(ngram[:-1]))
    }
    ngrams.setdefault((END,), 0.0)  # without one, a sentence may stop anywhere
    # Longest first, since empty arcs lead to higher nodes.
    histories = sorted(dict.fromkeys(ngram[:-1] for ngram in ngrams), key=len, reverse=True)
    node = {history: i for i, history in enumerate(histories, 1)}

    def shortened(history: Ngram) -> tuple[int, float]:
        """The node of the longest known end of a history, and what backing off to it costs."""
        log = 0.0
        while history not in node:
            log, history = log + model.backoffs.get(history, 0.0), history[1:]
        return node[history], log

    start, log = shortened((BEGIN,))
    arcs = [Arc(0, start, EMPTY, _LN10 * log)]
    for history in histories[:-1]:
        target, log = shortened(history[1:])
        if (backoff := model.backoffs.get(history, 0.0)) > _NEVER:
            arcs.append(Arc(node[history], target, EMPTY, _LN10 * (backoff + log)))
    before: dict[tuple[str, int], int] = {}
    for ngram, own in ngrams.items():
        if ngram[-1] != END:
            target, log = shortened(ngram)
            entry = before.setdefault((ngram[-1], target), 1 + len(node) + len(before))
            arcs.append(Arc(node[ngram[:-1]], entry, EMPTY, _LN10 * (own + log)))
    last = 1 + len(node) + len(before)
    arcs += [Arc(entry, target, words[word]) for (word, target), entry in before.items()]
    arcs += [Arc(node[g[:-1]], last, EMPTY, _LN10 * x) for g, x in ngrams.items() if g[-1] == END]
    rough = None
    if len(histories[0]) > 1:
        pairs = {ngram: log for ngram, log in model.probabilities.items() if len(ngram) < 3}
        singles = {ngram: log for ngram, log in model.backoffs.items() if len(ngram) < 2}
        rough = ngram_graph(LanguageModel(pairs, singles), known)
    return WordGraph(list(words), last + 1, arcs, is_ngram=True, rough=rough)
