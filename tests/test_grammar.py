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
from asrkit.language.grammar import compile_grammar
from asrkit.language.jsgf import parse_grammar
from asrkit.language.lexicon import read_lexicon
from asrkit.language.word_graph import EMPTY


def network_of(text):
    return compile_grammar(parse_grammar(text, "test.gram"))


def probability(network, words):
    """Of the best path, following empty arcs once and in node order, as the search does."""
    scores = {0: 0.0}
    for word in [*words, None]:
        following = {}
        for arc in sorted(network.arcs, key=lambda arc: (arc.word != EMPTY, arc.target)):
            if arc.source in scores and (arc.word == EMPTY or network.words[arc.word] == word):
                into = scores if arc.word == EMPTY else following
                into[arc.target] = max(
                    into.get(arc.target, -math.inf), scores[arc.source] + arc.weight
                )
        last, scores = scores, following
    return math.exp(last.get(network.nodes - 1, -math.inf))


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
    network = network_of(f"#JSGF V1.0 UTF-8 en;\ngrammar com.g;\n{rules}")
    assert all(probability(network, sentence.split()) for sentence in accepted)
    assert not any(probability(network, sentence.split()) for sentence in rejected)


def test_weights_become_probabilities():
    network = network_of("public <s> = /3/ a (c | d) | /1.0f/ b;")
    assert probability(network, "ac") == pytest.approx(3 / 8)
    assert probability(network, "b") == pytest.approx(1 / 4)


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
    network = network_of(f"public <s> = {pair[0]} a;")
    for words in (w for n in range(6) for w in itertools.product("ab", repeat=n)):
        assert bool(probability(network, words)) == bool(
            re.fullmatch(f"{pair[1]}a", "".join(words))
        )


@given(
    st.lists(st.sampled_from([*'a<>;=|*+()[]{}/"1 \n', "<s>", "<t>", "public", "/2/"]), max_size=12)
)
def test_any_text_gives_a_searchable_network_or_a_message(pieces):
    with contextlib.suppress(AsrkitError):
        network = network_of(f"public <s> = {' '.join(pieces)};")
        assert all(arc.source < arc.target for arc in network.arcs if arc.word == EMPTY)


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
        ("public <s> = /2/ a | b;", "Weigh all or none"),
        ("public <s> = /-1/ a;", "not a weight"),
        ("public <s> = a /* b;", "unclosed"),
        ("import <x.*>;", "imports are not supported"),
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
        network_of(text)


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
