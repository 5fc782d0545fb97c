"""Features and recordings from Kaldi arks."""

from pathlib import Path

import kaldiio
import numpy as np
import pytest
from helpers import hiss, load, refused, run, score

MATRICES = {"b": hiss(120, 1, 5).reshape(40, 3), "a": hiss(36, 2, 5).reshape(12, 3)}


def features(source):
    run("import -o out.h5", source)
    return {key: u.streams["features"] for key, u in load("out.h5").items()}


@pytest.mark.parametrize(
    "form", [{}, {"text": True}, *({"compression_method": n} for n in (2, 3, 5))]
)
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_every_kind_of_matrix(form, dtype):
    matrices = {key: matrix.astype(dtype) for key, matrix in MATRICES.items()}
    kaldiio.save_ark("x.ark", matrices, scp="feats.scp", **form)
    expected = dict(kaldiio.load_ark("x.ark"))
    for source in ("x.ark", "feats.scp", "."):
        found = features(source)
        assert found.keys() == expected.keys()
        assert all(np.allclose(found[key], expected[key]) for key in expected)


def test_ranges_and_matrices_that_start_with_an_integer():
    Path("x.ark").write_text("a  [\n 0 1.5\n 2 3\n 4 5 ]\n")
    Path("x.scp").write_text("a x.ark:2[1:2]\nb x.ark:2[0:0,:]\n")
    found = {key: matrix.tolist() for key, matrix in features("x.scp").items()}
    assert found == {"a": [[2, 3], [4, 5]], "b": [[0, 1.5]]}


def test_imported_cepstra_train_and_decode(system):
    for name, archive in (("train", system.train_mfcc), ("test", system.test_mfcc)):
        Path(name).mkdir()
        cepstra = {key: u.streams["features"][:, :13] for key, u in load(archive).items()}
        kaldiio.save_ark(f"{name}/x.ark", cepstra, scp=f"{name}/feats.scp")
        run(f"export -o {name}/text", archive)
        run(f"import {name} -o {name}.h5")
    run("train-hmm train.h5 --gaussians 1 -o am.h5 --lexicon", system.lexicon)
    assert score("decode test.h5 --model am.h5")["wer"] < 10
    assert "another front end" in refused("decode --model am.h5", system.test_mfcc)


def test_wav_arks():
    samples = {key: (hiss(8000, seed) * 32768).astype("i2") for seed, key in enumerate("ab")}
    kaldiio.save_ark("x.ark", {key: (8000, x) for key, x in samples.items()}, scp="wav.scp")
    for source in ("x.ark", "."):
        run("import -o out.h5", source)
        assert np.array_equal(load("out.h5")["b"].streams["audio"] * 32768, samples["b"])
    Path("segments").write_text("x b 0.5 -1")
    run("import . -o out.h5")
    assert np.array_equal(load("out.h5")["x"].streams["audio"] * 32768, samples["b"][4000:])


class MakesAFile:
    def __reduce__(self):
        return open, ("unpickled", "w")


def test_nothing_is_unpickled_or_run():
    kaldiio.save_ark("x.ark", {"a": MakesAFile()}, scp="feats.scp", write_function="pickle")
    for source in ("x.ark", "feats.scp"):
        assert "no matrix or WAV file" in refused("import", source)
    for value in ("touch ran |", "| touch ran", "touch ran |:0"):
        Path("feats.scp").write_text(f"a {value}")
        assert "utterance a" in refused("import feats.scp")


@pytest.mark.parametrize(
    ("matrix", "cause"),
    [
        (np.ones((4, 2)), "has 2 columns"),
        (np.full((4, 3), np.nan), "NaN"),
        (np.ones((0, 3)), "empty"),
    ],
)
def test_bad_matrices(matrix, cause):
    kaldiio.save_ark("x.ark", MATRICES | {"c": matrix})
    assert "utterance c" in (message := refused("import x.ark")) and cause in message
    Path("x.ark").write_bytes(Path("x.ark").read_bytes()[:200])
    assert "cut short" in refused("import x.ark")
