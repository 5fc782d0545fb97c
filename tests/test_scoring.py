"""Error counts, tables and intervals."""

import json
from pathlib import Path

import pytest
from helpers import corpus_of, hiss, load, pipe, refused, run, score
from hypothesis import given
from hypothesis import strategies as st

from asrkit.evaluation.scoring import Tally, count_errors
from asrkit.utterance import Utterance

sentences = st.lists(st.sampled_from(["a", "b", "cc"]), max_size=8)


@given(sentences, sentences)
def test_counts_add_up_to_the_edit_distance(reference, hypothesis):
    row = list(range(len(hypothesis) + 1))
    for i, word in enumerate(reference, 1):
        above, row = row, [i]
        for j, said in enumerate(hypothesis):
            row.append(min(above[j] + (word != said), above[j + 1] + 1, row[j] + 1))
    substitutions, deletions, insertions = count_errors(reference, hypothesis)
    assert substitutions + deletions + insertions == row[-1]
    assert len(reference) - deletions + insertions == len(hypothesis)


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
