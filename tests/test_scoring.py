"""Error counts, tables and intervals."""

import json
import time
from pathlib import Path

import numpy as np
import pytest
from helpers import corpus_of, edited_corpus, hiss, load, pipe, refused, run, score
from hypothesis import given
from hypothesis import strategies as st

from asrkit.evaluation.edits import count_errors
from asrkit.evaluation.scoring import Tally
from asrkit.utterance import Utterance

sentences = st.lists(st.sampled_from(["a", "b", "cc"]), max_size=12)


def write_lines(path, texts):
    Path(path).write_text("".join(f"s-{i} {text}\n" for i, text in enumerate(texts)), "utf-8")


def scored(references, hypotheses, options=""):
    write_lines("ref", references)
    write_lines("hyp", hypotheses)
    return json.loads(run("score hyp --ref ref --json", options).stdout)


def edits(result):
    return result["substitutions"], result["deletions"], result["insertions"]


def plain_counts(reference, hypothesis):
    row = [np.array([3 * j, 0, 0, j]) for j in range(len(hypothesis) + 1)]
    substitution, deletion, insertion = np.array([[4, 1, 0, 0], [3, 0, 1, 0], [3, 0, 0, 1]])
    for word in reference:
        above, row = row, [row[0] + deletion]
        for j, said in enumerate(hypothesis):
            pairing = above[j] + (word != said) * substitution
            ways = [pairing, row[j] + insertion, above[j + 1] + deletion]
            row.append(min(ways, key=lambda way: way[0]))
    return tuple(row[-1][1:])


@given(sentences, sentences)
def test_counts_match_a_plain_table_of_costs(reference, hypothesis):
    assert count_errors(reference, hypothesis) == plain_counts(reference, hypothesis)


@pytest.mark.parametrize("kept", [1, 0.9, 0.5, 0])
def test_long_transcripts_give_the_same_counts(kept):
    rng = np.random.default_rng(0)
    reference = list(rng.choice(list("abcd"), 140))
    hypothesis = [
        said
        for word in reference[15:]
        for said in ([word] if rng.random() < kept else rng.choice(list("abcd"), rng.integers(3)))
    ]
    assert count_errors(reference, hypothesis) == plain_counts(reference, hypothesis)


def test_fifty_thousand_words_are_counted_in_seconds():
    reference = [str(i % 5000) for i in range(50_000)]
    hypothesis = [word if i % 10 else "x" for i, word in enumerate(reference) if i % 10 != 5]
    count_errors(reference[:200], hypothesis[:200])  # compiles
    start = time.process_time()
    assert count_errors(reference, hypothesis) == (5000, 5000, 0)
    assert time.process_time() - start < 5


@pytest.mark.parametrize(
    ("reference", "hypothesis", "words", "counts"),
    [
        ("the { red / read / @ } car", "the car", 2, (0, 0, 0)),
        ("the {red/read/@} car", "the READ car", 3, (0, 0, 0)),
        ("the { red / read / @ } car", "the blue car", 2, (0, 0, 1)),
        ("a { b c / { d / e f } } g", "a e f g", 4, (0, 0, 0)),
        ("a { @ / b c } d", "a b d", 4, (0, 1, 0)),
        ("a { b / y } c", "a { x / b } c", 3, (0, 0, 0)),
        ("{laugh} and/or { a / b }", "{laugh} and/or b", 3, (0, 0, 0)),
        ("a { b / c } " * 60, "a c " * 60, 120, (0, 0, 0)),
    ],
    ids=lambda value: str(value)[:30],
)
def test_sclites_alternatives(reference, hypothesis, words, counts):
    result = scored([reference], [hypothesis])
    assert (result["words"], edits(result)) == (words, counts)


def test_trn_files_and_comments():
    Path("ref.trn").write_text(";; a comment\nthe { red / @ } car (a)\n(b)\n")
    Path("hyp").write_text(";; one\n;; two\na the red car\nb oh\n")
    Path("sphinx").write_text("the red car (a -310)\noh (b -7)\n")
    for result in json.loads(run("score hyp sphinx --ref ref.trn --json").stdout):
        assert (result["words"], edits(result)) == (3, (0, 0, 1))
    assert scored(["a (uh)", "b (uh)"], ["a", "b"])["deletions"] == 2
    assert scored(["{ t / @ }"], ["{ t / @ }"], "--unit phone")["words"] == 5


@pytest.mark.parametrize(
    ("reference", "hypothesis", "counts"),
    [
        ("a b", "b c", (0, 1, 1)),
        ("a b c", "c x y", (3, 0, 0)),
        ("a b c d e", "d e x y z", (0, 3, 3)),  # one more than the fewest edits
        ("e d e e d b c b", "b c b f e c", (0, 5, 3)),
        ("e e f f f e e d a e", "c a a a c d d c f f e c", (4, 3, 5)),
        ("", "a b", (0, 0, 2)),
        ("a b", "", (0, 2, 0)),
    ],
)
def test_counts_that_sclite_gave(reference, hypothesis, counts):
    assert edits(scored([reference], [hypothesis])) == counts


@pytest.mark.parametrize(
    ("reference", "hypothesis", "options", "expected"),
    [
        ("今天天气很好", "今天天汽很好", "", ("character", 6, 1)),
        ("今天，「天气」很好。", "今天 天气 很 好", "", ("character", 6, 0)),
        ("コーヒーを飲む", "コーヒーお飲む", "", ("character", 7, 1)),
        ("กิน\u200bข้าว", "กนข้าว", "", ("character", 7, 1)),
        ("我用iPhone，好", "我 用 iphones 好", "", ("token", 4, 1)),
        ("今天 天气", "今天 天汽", "--unit word", ("word", 2, 1)),
        ("Café, noir", "cafe\u0301 soir", "--unit character", ("character", 8, 1)),
        ("یک دو Café", "يك دو cafe\u0301", "", ("word", 3, 0)),
        ("Işık ILIK IŞIK İYİ", "ışık ılık ışık iyi", "", ("word", 4, 0)),
        ("sık SIK sık", "sik SİK SİK", "", ("word", 3, 3)),
        ("I said ılık IS warm", "i said ILIK is warm", "", ("word", 5, 0)),
        ("ILIK SIL", "ılıt", "--unit character --ignore sil", ("character", 4, 1)),
        ("می\u200cروم ۱۲ ۳٫۵", "میروم ١٢ 3.5", "", ("word", 3, 0)),
        ("오늘 날씨", "오늘 날시", "", ("word", 2, 1)),
        ("a: S ?", "a s ?", "--unit phone", ("phone", 3, 2)),
        ("<噪音> 你好 嗯", "你嗯好", "--ignore <噪音> --ignore 嗯", ("character", 2, 0)),
    ],
)
def test_units(reference, hypothesis, options, expected):
    result = scored([reference], [hypothesis], options)
    assert (result["unit"], result["words"], result["errors"]) == expected


def test_the_table_names_the_character_error_rate():
    scored(["今天天气很好"], ["今天天汽很好"])
    table = run("score hyp --ref ref").stdout
    assert "CER %" in table and "16.67" in table


@pytest.mark.parametrize(
    "lines", ["ao aa\nh# sil\nbcl sil\nvcl sil\nq\n", "ao ao aa\r\nh#\tsil\tsil\n\nbcl vcl sil\nq"]
)
def test_phone_maps(lines):
    Path("map").write_text(lines)
    pair = ["h# q ao bcl b iy h#"], ["aa vcl b q ih"]
    result = scored(*pair, "--unit phone --map map --ignore sil")
    assert (result["words"], edits(result)) == (3, (1, 0, 0))
    result = scored(*pair, "--unit phone --map map")
    assert (result["words"], edits(result)) == (6, (1, 2, 0))


def test_a_map_is_applied_once_and_a_bad_one_is_named():
    Path("map").write_text("a b\nb c\n")
    assert scored(["a"], ["b"], "--map map")["errors"] == 1
    for lines, cause in {"a b\na c": "line 2: a already becomes b", "a b c d": "too many"}.items():
        Path("map").write_text(lines)
        assert cause in refused("score hyp --ref ref --map map")
    Path("map").write_text("a,b")
    assert "changed nothing" in run("score hyp --ref ref --map map").stderr


def test_phones_are_scored_against_transcripts_that_are_phones(system):
    pipe(("align --model", system.model, system.test_mfcc), "export --level phone -o ref")
    phones = dict(line.split(maxsplit=1) for line in Path("ref").read_text().splitlines())
    corpus = edited_corpus(system.test, lambda key, audio, _: (audio, f"h# {phones[key]} h#"))
    Path("map").write_text("h# sil\n")
    stages = ("featurize", corpus), ("decode --phones --model", system.model)
    result = score(*stages, options="--map map --ignore sil")
    assert result["words"] == len(" ".join(phones.values()).split())
    assert result["unit"] == "phone" and result["accuracy"] > 90


def test_the_comparison_is_paired():
    """Ten errors fewer in 200 are lost in either system's interval, but plain in the pairs."""
    write_lines("ref", ["a"] * 200)
    write_lines("old", ["x"] * 100 + ["a"] * 100)
    write_lines("new", ["x"] * 90 + ["a"] * 110)
    write_lines("other", ["a"] * 110 + ["x"] * 90)
    Path("new").write_text("".join(reversed(Path("new").read_text().splitlines(keepends=True))))
    old, new, other, same = json.loads(run("score old new other old --ref ref --json").stdout)
    assert (old["comparison"], new["compared_with"]) == (None, "old")
    assert new["interval"][1] > old["wer"]
    assert new["comparison"]["difference"] == other["comparison"]["difference"] == -5
    assert new["comparison"]["interval"] == pytest.approx([-8, -2], abs=0.6)  # the binomial's
    assert new["comparison"]["p_value"] < 0.01 and other["comparison"]["p_value"] > 0.3
    assert same["comparison"] == {"difference": 0, "interval": [0, 0], "p_value": 1}
    table = run("score old new other --ref ref --accuracy").stdout.splitlines()
    assert "+5.00" in table[-2] and "better" in table[-2] and "no clear difference" in table[-1]


def test_text_is_compared_with_an_archive_in_its_conditions(system):
    pipe(("featurize", system.noisy), ("decode -o hyp.h5 --model", system.model))
    run("export -o ref", system.test)
    run("export -o perfect", system.noisy)
    text, ours = json.loads(run("score perfect hyp.h5 --ref ref --json").stdout)
    assert [c["snr"] for c in text["conditions"]] == [None, 20, 5]
    for result in (ours, ours["noisy"], *ours["conditions"]):
        assert result["comparison"]["difference"] == result["wer"]
        assert result["comparison"]["interval"] == result["interval"]
    assert "| noisy " in run("score perfect hyp.h5 --ref ref").stdout

    for selection, cause in {
        "--first 6": "only one of them has utterance",
        "--snr clean,20": "only one of them has white-5dB",
        "--first 53": "different copies of utterance",
    }.items():
        result = pipe(f"subset hyp.h5 {selection}", "score hyp.h5 - --json")
        assert "not compared" in result.stderr and cause in result.stderr
        assert json.loads(result.stdout)[1]["comparison"] is None


def test_text_hypotheses_must_cover_the_references():
    result = scored(["a b", ""], ["a b", "c"])
    assert (result["wer"], result["insertions"]) == (50, 1)
    assert scored(["", ""], ["a", ""])["wer"] is None
    assert "too few utterances" in run("score hyp hyp --ref ref").stdout
    write_lines("hyp", ["a"])
    assert "no utterance for 1 reference: s-1" in refused("score hyp --ref ref")
    write_lines("hyp", [])
    assert "hyp is empty" in refused("score hyp --ref ref")


def test_known_errors(system):
    said = {key: list(u.streams["words"]["label"]) for key, u in load(system.hyp).items()}
    first, second, third, fourth = list(said.values())[:4]
    first[0] = "other"
    second += ["more", "more"]
    inserted = len(third)
    third.clear()
    fourth[0] = f'"{fourth[0].upper()},'
    Path("ref").write_text("".join(f"{key} {' '.join(words)}\n" for key, words in said.items()))
    result, words = score(("subset", system.hyp), options="--ref ref"), sum(map(len, said.values()))
    assert [result[x] for x in ("substitutions", "deletions", "insertions")] == [1, 2, inserted]
    assert result["words"] == words
    assert result["wer"] == pytest.approx(100 * (3 + inserted) / words, abs=1e-3)
    assert result["accuracy"] == pytest.approx(100 - result["wer"])


def test_intervals_resample_recordings_and_not_their_copies():
    def interval(copies):
        tally = Tally()
        for i in range(400):
            for snr in range(copies):
                utterance = Utterance(f"{i}-{snr}", str(i), noise="white", snr_label=str(snr))
                tally.add(utterance, ["a"], ["a"] if i % 5 else ["b"])
        return tally.summary(0)["interval"]

    assert interval(1) == pytest.approx([20 - 1.96 * 2, 20 + 1.96 * 2], abs=0.6)  # the binomial's
    assert interval(9) == interval(1)


def test_the_table_by_noise_and_snr(system):
    mixing = "add-noise --noise white --noise pink --snr 0,clean,10", system.test
    pipe(mixing, "featurize", ("decode -o hyp.h5 --model", system.model))
    result = json.loads(run("score hyp.h5 --json").stdout)
    wers = {(c["noise"], c["snr"]): c["wer"] for c in result["conditions"]}
    assert list(wers) == [(None, None), ("pink", 10), ("pink", 0), ("white", 10), ("white", 0)]
    assert result["noisy"]["wer"] == pytest.approx(sum(list(wers.values())[1:]) / 4, abs=1e-3)
    table = run("score hyp.h5", system.hyp, "--name [b]x --name y").stdout
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines()]
    assert ["system", "noise", "clean", "10 dB", "0 dB", "mean in noise", "95 % interval"] in rows
    expected = [f"{wers[key]:.1f}" for key in [(None, None), ("white", 10), ("white", 0)]]
    assert ["[b]x (synthetic)", "white", *expected] in [row[:5] for row in rows]


def test_a_missing_reference_is_an_error_and_an_empty_one_is_not(system):
    corpus = corpus_of({"a": hiss(8000), "b": hiss(8000)}, {"a": ""})
    pipe(("featurize", corpus), ("decode -o hyp.h5 --model", system.model))
    assert "utterance b has no reference" in refused("score hyp.h5")
    result = score("subset hyp.h5 --transcribed")
    assert (result["utterances"], result["words"], result["wer"]) == (1, 0, None)


def test_a_reference_without_an_utterance_does_not_vanish(system):
    Path("ref").write_text(run("export", system.test).stdout + "lost one two\n")
    assert "no utterance for 1 reference: lost" in refused("score --ref ref", system.hyp)
    assert score(("subset", system.hyp), options="--ref ref --present-only")["utterances"] == 18
