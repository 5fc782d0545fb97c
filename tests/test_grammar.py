"""JSGF grammars and lexicons."""

import contextlib
import itertools
import math
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from asrkit.errors import AsrkitError
from asrkit.language.grammar import compile_grammar, phrase_graph, read_grammar
from asrkit.language.jsgf import parse_grammar
from asrkit.language.lexicon import read_lexicon
from asrkit.language.word_graph import EMPTY


def graph_of(text):
    return compile_grammar(parse_grammar(text, "test.gram"))


def probability(graph, words):
    """Of the best path, following empty arcs once and in node order, as the search does."""
    scores = {0: 0.0}
    for word in [*words, None]:
        following = {}
        for arc in sorted(graph.arcs, key=lambda arc: (arc.word != EMPTY, arc.target)):
            if arc.source in scores and (arc.word == EMPTY or graph.words[arc.word] == word):
                into = scores if arc.word == EMPTY else following
                into[arc.target] = max(
                    into.get(arc.target, -math.inf), scores[arc.source] + arc.weight
                )
        last, scores = scores, following
    return math.exp(last.get(graph.nodes - 1, -math.inf))


@pytest.mark.parametrize(
    ("rules", "accepted", "rejected"),
    [
        ("public <s> = a b | c+ d;", ["a b", "c c d"], ["c a b", "d"]),
        ("public <s> = a <s> | b;", ["b", "a a b"], ["a", "b a"]),
        ("public <s> = a <t>; <t> = b [<s>];", ["a b a b"], ["a b a"]),
        (
            "<d> = a|b; public <s> = <d> c <g.d>; public <t> = d;",
            ["a c b", "d"],
            ["a", "a c a c a"],
        ),
        ('public <s> = "a b"* {tag \\} } /* c */ // d\n c;', ["c", "a b a b c"], ["a c"]),
        ("public <s> = a <NULL> | b <VOID> | c;", ["a", "c"], ["b"]),
        ("public <s> = /0/ a | /1/ b;", ["b"], ["a"]),
    ],
)
def test_sentences(rules, accepted, rejected):
    graph = graph_of(f"#JSGF V1.0 UTF-8 en;\ngrammar com.g;\n{rules}")
    assert all(probability(graph, sentence.split()) for sentence in accepted)
    assert not any(probability(graph, sentence.split()) for sentence in rejected)


def test_weights_become_probabilities():
    graph = graph_of("public <s> = /3/ a (c | d) | /1.0f/ b;")
    assert probability(graph, "ac") == pytest.approx(3 / 8)
    assert probability(graph, "b") == pytest.approx(1 / 4)
    assert probability(graph_of("public <s> = /3/ a | b;"), "b") == pytest.approx(1 / 4)


@pytest.mark.parametrize(
    "text",
    [
        "lights on\nstop\n",
        "\ufeff# commands\r\n\r\n  lights \t on.\r\nstop!  // at once\r\nLights on\r\n",
        "lights on /1e-20/\nstop/1.0/\n",
        '- "lights on"\n* stop',
        "public <s> = lights on | stop;",
        "/* no header */ grammar g; <a> = stop; public <s> = lights on | <a>;",
        "#JSGF v1.0 UTF-8 en\ngrammar g;\npublic <s> =\n lights on {on} |\n stop;",
    ],
)
def test_lists_of_phrases_and_jsgf_are_told_apart(text):
    Path("g").write_bytes(text.encode())
    graph = read_grammar(Path("g"))
    assert sorted(graph.words) == ["lights", "on", "stop"]
    for sentence, expected in {"lights on": 0.5, "stop": 0.5, "lights": 0, "stop stop": 0}.items():
        assert probability(graph, sentence.split()) == pytest.approx(expected)


def test_phrases_that_are_not_plain_are_refused():
    assert probability(phrase_graph(["public grammar", "import"]), ["import"]) == pytest.approx(0.5)
    for text, cause in {"go\nyes | no": "line 2: a list", "# none\n": "no words"}.items():
        Path("g").write_text(text)
        with pytest.raises(AsrkitError, match=cause):
            read_grammar(Path("g"))


def test_imports():
    Path("com").mkdir()
    Path("com/polite.gram").write_text(
        "grammar com.polite; import <main.t>; <x> = p; public <start> = <x>; public <end> = q <t>;"
    )
    rules = "<x> = a; public <t> = z; public <s> = <start> <x> <polite.end>;"
    Path("main.gram").write_text(f"import <com.polite.*>; {rules}")
    graph = read_grammar(Path("main.gram"))
    assert probability(graph, "paqz") and not probability(graph, "aaqz")
    assert not probability(graph, "p")
    for name, cause in {"com.polite.x": "not a public rule", "rude.*": "needs rude.gram"}.items():
        Path("main.gram").write_text(f"import <{name}>; {rules}")
        with pytest.raises(AsrkitError, match=cause):
            read_grammar(Path("main.gram"))


# Pairs of a JSGF expansion and the regular expression that means the same.
expansions = st.recursive(
    st.sampled_from([("a", "a"), ("b", "b"), ("<NULL>", "")]),
    lambda inner: st.builds(
        lambda form, x, y: tuple(form[i].format(x[i], y[i]) for i in (0, 1)),
        st.sampled_from(
            [
                ("({} {})", "(?:{}{})"),
                ("({} | {})", "(?:{}|{})"),
                ("[{}]", "(?:{})?"),
                ("({})+", "(?:{})+"),
                ("({})*", "(?:{})*"),
            ]
        ),
        inner,
        inner,
    ),
    max_leaves=12,
)


@given(expansions)
def test_a_grammar_accepts_what_its_regular_expression_does(pair):
    graph = graph_of(f"public <s> = {pair[0]} a;")
    for words in (w for n in range(6) for w in itertools.product("ab", repeat=n)):
        assert bool(probability(graph, words)) == bool(re.fullmatch(f"{pair[1]}a", "".join(words)))


@given(
    st.lists(st.sampled_from([*'a<>;=|*+()[]{}/"1 \n', "<s>", "<t>", "public", "/2/"]), max_size=12)
)
def test_any_text_gives_a_searchable_graph_or_a_message(pieces):
    with contextlib.suppress(AsrkitError):
        graph = graph_of(f"public <s> = {' '.join(pieces)};")
        assert all(arc.source < arc.target for arc in graph.arcs if arc.word == EMPTY)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("\npublic <s> = a", "line 2: expected ';'"),
        ("public <s> = (a | );", "expected a word"),
        ("public <s> = <t>;", "<t> is not defined"),
        ("public <s> = <s> a | b;", "refers to itself"),
        ("public <s> = a; <s> = b;", "defined twice"),
        ("<s> = a;", "no public rule"),
        ("public <s> = a <VOID>;", "allows no words"),
        ("public <s> = /-1/ a;", "not a weight"),
        ("public <s> = a /* b;", "unclosed"),
        ("public <s> = " + "(" * 5000, "nest over 100"),
        (
            "".join(f"public <r{i}> = <r{i + 1}> <r{i + 1}>;" for i in range(40)) + "<r40> = a;",
            "parts",
        ),
    ],
    ids=lambda value: value[:30],
)
def test_faults_are_named(text, cause):
    with pytest.raises(AsrkitError, match=f"test.gram.*{re.escape(cause)}"):
        graph_of(text)


def test_lexicon_styles():
    lines = (
        ";;; comment\nREAD  R IY D\nREAD(2)\tR EH D # past\n\nread R IY D\nSch 0.5 S s\n#SIGN S\n"
    )
    Path("lexicon").write_bytes(("\ufeff" + lines).replace("\n", "\r\n").encode())
    lexicon = read_lexicon(Path("lexicon"))
    assert list(lexicon.entries()) == [
        ("READ", ("R", "IY", "D")),
        ("READ", ("R", "EH", "D")),
        ("Sch", ("S", "s")),
        ("#SIGN", ("S",)),
    ]
    assert lexicon.spelling("Read.") == "READ"
    Path("lexicon").write_text("a A\nb\n")
    with pytest.raises(AsrkitError, match="line 2: b has no phones"):
        read_lexicon(Path("lexicon"))
