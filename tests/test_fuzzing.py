"""Damaged files give a sound result or a message, whatever the damage."""

import io
from contextlib import suppress
from pathlib import Path

import kaldiio
import numpy as np
import pytest
from helpers import hiss, invoke, load, write_wav
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from asrkit.errors import AsrkitError
from asrkit.language.grammar import read_grammar
from asrkit.language.lexicon import grapheme_lexicon, read_lexicon
from asrkit.text import bare, word_key, words_of

in_one_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
SCRAPS = [
    *(x.encode() for x in [*" \t\n\r,;|\"'.:/\\()[]<>*#=+-0", "-1", "nan", "1e99", "é", "..", "²"]),
    *(b"9" * 30, b"x" * 300, b"\0", b"\xff", b"\xff\xff\xff\x7f", b""),
]


def damaged(original):
    def apply(edits):
        data = original
        for place, dropped, scrap in edits:
            data = data[:place] + scrap + data[place + dropped :]
        return data

    edit = st.tuples(st.integers(0, len(original)), st.integers(0, 4), st.sampled_from(SCRAPS))
    return st.lists(edit, min_size=1, max_size=4).map(apply)


def ark(**form):
    kaldiio.save_ark(buffer := io.BytesIO(), dict.fromkeys("ab", np.eye(2, dtype="f")), **form)
    return buffer.getvalue()


CORPORA = {
    "t.csv": ("t.csv", b'id,path,text,start,end\nu,a.wav,"x, y",0.01,0:00.04\nv,a.wav,z,,\n'),
    "t.tsv": ("t.tsv", b"path\tvideo\tsentence\na.wav\ta.wav\tx y\n"),
    "t.trn": ("t.trn", b"<s> x(2) y </s> (a)\n"),
    "wav.scp": (".", b"a a.wav\nb x.ark:2\n"),
    "feats.scp": (".", b"a x.ark:2[0:1,0:1]\nb x.ark:2\n"),
    "a.phn": ("a.wav", b"0 300 h#\n300 800 a\n"),
    "a.lab": ("a.wav", b"#\n0.02 125 x\n0.05 125 y\n"),
    "x.mlf": ("a.wav --labels x.mlf", b'#!MLF!#\n"*/a.lab"\n0 500000 x -1.5\n.\n'),
    "binary.ark": ("binary.ark", ark()),
    "compressed.ark": ("compressed.ark", ark(compression_method=2)),
    "text.ark": ("text.ark", ark(text=True)),
}


@pytest.mark.parametrize("name", CORPORA)
@settings(in_one_folder, max_examples=settings().max_examples // 3)
@given(data=st.data())
def test_damaged_corpora(name, data):
    source, original = CORPORA[name]
    write_wav("a.wav", hiss(800))
    Path("x.ark").write_bytes(ark())
    Path(name).write_bytes(data.draw(damaged(original)))
    result = invoke("import -o out.h5", source)
    if result.exit_code:
        assert "error: " in result.stderr and "Errno" not in result.stderr
        return
    for key, utterance in load("out.h5").items():
        signal = utterance.streams.get("audio", utterance.streams.get("features"))
        assert key.split() == [key] and signal.size and np.isfinite(signal).all()


@in_one_folder
@given(damaged(b";;; x\nA  AH\nA(2)\tEY # y\nb 0.5 B IY\nC [C] S IY\n"))
def test_damaged_lexicons(data):
    Path("lexicon").write_bytes(data)
    with suppress(AsrkitError):
        lexicon = read_lexicon(Path("lexicon"))
        assert all(phones and phones in lexicon[word] for word, phones in lexicon.entries())


@in_one_folder
@given(damaged(b'#JSGF V1.0;\n<d> = /2/ a {t} | /1/ "b c";\npublic <s> = (<d>+ [e])* f [<s>];'))
def test_damaged_grammars(data):
    Path("grammar").write_bytes(data)
    with suppress(AsrkitError):
        graph = read_grammar(Path("grammar"))
        assert all(arc.weight <= 0 and arc.target < graph.nodes for arc in graph.arcs)


@given(
    st.text(st.sampled_from("aİß/'‘’.…，<>() \u0301\u200e\xad´ﬁ") | st.characters(codec="utf-8"))
)
def test_a_word_is_found_again_under_the_spelling_that_a_model_stores(text):
    words = words_of(text)
    lexicon = grapheme_lexicon(words)
    assert words_of(" ".join(words)) == words
    assert all(word_key(bare(word)) == word_key(word) and all(lexicon[word][0]) for word in words)
