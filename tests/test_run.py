"""`asrkit run` gives what a pipe of the same commands gives."""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from every_stage import assert_same, compare_chain
from helpers import Whole, corpus_of, hiss, load, pipe, refused, run, shell, write_wav

from asrkit import load_model

pytestmark = pytest.mark.usefixtures("several_batches")

CHAINS = {
    "import": "import data | add-noise --snr clean,5 | featurize | decode --model {s.model}",
    "synth": "synth --voices 1 | augment --copies 2 | featurize --kind fbank",
    "paper": "add-noise {s.test} --snr 5 | estimate-noise --method paper | mask "
    "| reconstruct --prior {s.prior} --method clip | featurize",
    "twice": "estimate-noise {s.noisy} | mask | reconstruct --prior {s.prior} "
    "| featurize --kind logmel | reconstruct --prior {s.prior} --passes 1 | featurize",
    "adapt": "add-noise {s.test} --snr 9,3 | mask --model {best.mask} | reconstruct | featurize "
    "| decode --model {best.model} --nbest 2",
    "keep": "import data --keep audio | estimate-noise --keep logmel | mask --keep mask "
    "| reconstruct --prior {s.prior} | featurize --keep features | align --model {s.model} "
    "--allow-mismatch",
    "function": "estimate-noise {s.test} --function f.py:noise | mask --method snr",
    "oracle": "add-noise {s.test} --snr 0 | mask --method oracle --clean {s.test} "
    "| score-mask --clean {s.test}",
    "lips": "add-noise {s.test} --snr 5,0 | featurize --kind lips "
    "| decode --model {av.video_model}",
    "fuse": "add-noise {s.test} --snr 5,-9 | featurize | fuse --video {av.test_lips} "
    "--model {s.model} --video-model {av.video_model} --policy {av.policy}",
    "merge": "add-noise {s.test} --snr 0:20 | merge {s.test} - | subset --first 25 | featurize",
    "split": "import data | subset --split 2,1 --part test | featurize",
    "skip": "import bad --skip-bad | add-noise --snr 9,3 --skip-bad | featurize --skip-bad "
    "| decode --model {s.model}",
    "train-hmm": "import data | featurize | train-hmm --gaussians 2 --lexicon {s.lexicon}",
    "train-prior": "import data | featurize --kind logmel | train-prior --gaussians 2",
    "train-mask": "import data | train-mask --steps 1 --width 4",
    "train-lm": "import data | add-noise --snr 1,2 | train-lm",
    "train-fusion": "add-noise {s.test} --snr 9,-9 | featurize | train-fusion "
    "--video {av.test_lips} --model {s.model} --video-model {av.video_model}",
    "tune": "featurize {s.test} | tune --reject 5 --model {s.model}",
    "score": "import data | featurize | decode --model {s.model} | score --json",
    "ctm": "import data | featurize | align --model {s.model} | export --format ctm",
    "ark": "import data | featurize | export --format ark",
    "info": "import data | featurize | train-hmm --gaussians 1 | info",
    "bundle": "featurize {s.test} | bundle --like - --model {s.model}",
}


@pytest.mark.parametrize("name", CHAINS)
def test_a_chain_equals_the_pipe(system, learned, av, name):
    run("export --format kaldi -o data", system.test)
    Path("f.py").write_text("def noise(logmel): return logmel.astype(float) / 3")
    if name == "skip":
        shutil.copytree("data/wav", "bad")
        write_wav("bad/silent.wav", np.zeros(9000)), Path("bad/broken.wav").write_text("no")
    compare_chain(CHAINS[name].format(s=system, best=learned, av=av).split(" | "))


def test_a_chain_reads_and_writes_the_standard_streams(system):
    chain = f"asrkit featurize | asrkit decode --model '{system.model}'"
    Path("out.h5").write_bytes(
        run("run", Whole(chain), input=system.test.read_bytes()).stdout_bytes
    )
    assert_same("out.h5", system.hyp)


@pytest.mark.parametrize(
    ("chain", "cause"),
    [
        ("featurize {0} | | info", "an empty stage"),
        ("featurize {0} | sort", "sort is not a stage"),
        ("featurize {0} | info {0}", "would not read what comes before it"),
        ("featurize {0} -o a.h5 | info", "one output"),
        ("featurize '{0}", "quotes"),
        ("featurize {0} | mask", "has no"),
    ],
)
def test_a_bad_chain_is_refused(system, chain, cause):
    assert cause in refused("run", Whole(chain.format(system.test)))


def test_a_repeated_warning_is_given_once_with_a_count():
    corpus = corpus_of({f"u{i:02}": np.zeros(4000) if i else hiss(4000) for i in range(12)})
    said = run("add-noise --snr 5,0 --skip-bad -o out.h5", corpus).stderr.splitlines()
    assert len(said) == 3 and "utterance u01" in said[0] and "21 more utterances" in said[1]


@pytest.mark.parametrize("chained", [False, True])
def test_training_starts_from_imported_time_labels(system, chained):

    run("align -o aligned.h5 --model", system.model, system.test_mfcc)
    run("export --format wav -o corpus", system.test)
    for key, utterance in load("aligned.h5").items():
        words = utterance.streams["aligned_words"]
        lines = (f"{int(16000 * a)} {int(16000 * b)} {word}\n" for word, a, b, *_ in words)
        Path(f"corpus/{key}.wrd").write_text("".join(lines))
    stages = "import corpus", "featurize", "train-hmm --gaussians 1 -o piped.h5"
    run("run", Whole("|".join(stages))) if chained else pipe(*stages)
    run("import corpus -o labels.h5"), run("featurize labels.h5 -o features.h5")
    run("train-hmm features.h5 --gaussians 1 --alignment labels.h5 -o given.h5")
    run("train-hmm --gaussians 1 -o flat.h5", system.test_mfcc)
    piped, given, flat = (
        load_model(f"{name}.h5").content.mixtures.means for name in ("piped", "given", "flat")
    )
    np.testing.assert_array_equal(piped, given)
    assert piped.shape != flat.shape or not np.allclose(piped, flat, atol=0.1)


@pytest.mark.parametrize("stage", ["dereverberate", "import", "train-hmm"])
def test_a_system_that_names_an_unknown_stage_is_refused(system, stage):
    run("bundle -o system.h5 --model", system.model), write_wav("a.wav", hiss(9000))
    with h5py.File("system.h5", "r+") as file:
        stages = json.loads(file.attrs["pipeline"])
        added = {"stage": stage, "method": "", "settings": {}}
        file.attrs["pipeline"] = json.dumps([added, *stages])
    assert f"there is no stage `{stage}`" in refused("transcribe --system system.h5 a.wav")


def test_help_imports_no_numpy():
    imports = shell("python -X importtime -m asrkit --help").stderr
    assert " click" in imports and "numpy" not in imports
