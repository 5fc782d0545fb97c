"""The Python API, used as in a notebook."""

import csv
import inspect
import json
import pydoc
import runpy
import shutil
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import h5py
import numpy as np
import pytest
from helpers import ROOT, hiss, load, pipe, run, shell

import asrkit as ak


def contents(path):
    """Every column, stream and learned value in a file."""
    found = {}

    def add(name, item):
        if isinstance(item, h5py.Dataset) and name != "made_from":
            rows = np.asarray(item[()])
            found.update({(name, x): rows[x] for x in rows.dtype.names or ()} or {name: rows})

    with h5py.File(path) as root:
        root.visititems(add)
    return found


def assert_same(first, second):
    """A chain cuts its batches otherwise than a pipe does, which changes the last digits."""
    ours, theirs = contents(first), contents(second)
    assert ours.keys() == theirs.keys()
    for name, values in ours.items():
        if values.dtype.kind == "f":
            np.testing.assert_allclose(values, theirs[name], rtol=1e-4, atol=1e-6)
        else:
            assert np.array_equal(values, theirs[name]), name


def test_a_pipeline_gives_what_the_pipe_does(system):
    front = ak.AddNoise(np.arange(0, 25, 5)) | ak.TrackNoise() | ak.CombinedMask()
    chain = front | ak.Reconstruct(system.prior) | ak.Mfcc() | ak.Decode(system.model)
    hypotheses = chain(system.test, output="python.h5")
    assert len(list(hypotheses.batches())) > 1
    pipe(
        ("add-noise --snr 0,5,10,15,20", system.test),
        *("estimate-noise", "mask", ("reconstruct --prior", system.prior), "featurize"),
        ("decode -o shell.h5 --model", system.model),
    )
    assert_same("python.h5", "shell.h5")
    assert str(ak.score({"a": hypotheses})) == run("score shell.h5 --name a").stdout.rstrip()
    assert ak.export(hypotheses, format="ctm") == run("export --format ctm shell.h5").stdout


def test_training_gives_what_the_commands_do(system):
    ak.train_hmm(ak.Mfcc()(system.train), gaussians=2).save("model.h5")
    assert_same("model.h5", system.word_model)
    ak.train_prior(system.test, gaussians=4).save("prior.h5")
    run("train-prior --gaussians 4 -o shell.h5", system.test)
    assert_same("prior.h5", "shell.h5")
    ngrams = ak.train_lm(system.train, order=2)
    ngrams.save("lm.arpa")
    assert Path("lm.arpa").read_text() == run("train-lm --order 2", system.train).stdout
    held, stored = (ak.Decode(system.model, lm=lm)(system.test_mfcc) for lm in (ngrams, "lm.arpa"))
    assert ak.export(held) == ak.export(stored)


def test_lips_are_fused_as_by_the_commands(system, av):
    policy = ak.train_fusion(av.dev, system.model, av.video_model, av.dev_lips)
    policy.save("policy.h5")
    assert_same("policy.h5", av.policy)
    ak.Fuse(system.model, av.video_model, av.test_lips, policy=policy)(av.test, output="python.h5")
    run(*av.fuse, "--policy", av.policy, "-o shell.h5")
    assert_same("python.h5", "shell.h5")


def test_the_array_functions_have_the_stages_defaults(system):
    (utterance,) = ak.Reconstruct(system.prior)(system.masked)[-1:]
    prior = ak.load_prior(system.prior).content.covariance
    logmel = ak.log_mel(load(system.noisy)[utterance.id].streams["audio"], ak.Spectrum(16000))
    noise = ak.tracked_noise(logmel, frame_rate=100)
    (restored,) = ak.joint_bound([logmel], [ak.combined_mask(logmel, noise)], prior)
    np.testing.assert_allclose(restored, utterance.streams["restored"], atol=1e-3)
    clean = ak.open_archive(system.masked)[0].streams
    assert np.array_equal(ak.combined_mask(clean["logmel"], clean["noise"]), clean["mask"])
    assert ak.combined_mask(clean["logmel"], clean["noise"], quiet_margin=1000).mean() < 1


def test_a_pipeline_is_saved_as_a_system(system):
    pipeline = ak.Reconstruct(system.prior) | ak.Mfcc() | ak.Decode(system.model)
    pipeline.save("system.h5")
    loaded, noisy = ak.System("system.h5"), ak.open_archive(system.noisy)
    words = loaded(noisy[-1].streams["audio"], 16000)
    assert [x.word for x in words] == list(pipeline(noisy)[-1].streams["words"]["label"]) != []
    assert ak.info(loaded)["parts"] == ak.info("system.h5")["parts"] == ["model", "prior"]
    lines = [ak.plot(x).axes[0].lines[0].get_ydata() for x in (loaded, ak.load_model(system.model))]
    assert np.array_equal(*lines)


def test_functions_become_stages(system):
    @ak.stage(writes="audio")
    def halved(audio):
        return audio / 2

    energy = ak.stage(lambda x: x.sum(axis=1), reads="logmel", writes="energy", columns=0)
    plain, quiet = energy(system.test), (halved | energy)(system.test)
    drop = plain[0].streams["energy"] - quiet[0].streams["energy"]
    np.testing.assert_allclose(drop, 23 * np.log(4), atol=0.01)
    again = ak.stage(lambda logmel: logmel, writes="logmel")
    assert "energy" not in again(plain).schema.streams  # it is out of date

    def own(scale):
        return ak.stage(lambda logmel: scale * ak.Features()(logmel), writes="features", columns=39)

    model = ak.train_hmm(own(1)(system.train), gaussians=1)
    assert ak.score((own(1) | ak.Decode(model))(system.test)).wer < 20
    with pytest.raises(ak.AsrkitError, match="not enhanced like"):
        (own(2) | ak.Decode(model))(system.test)


def test_archives_are_indexed_and_written(system):
    noisy = ak.open_archive(system.noisy)
    ids = [utterance.id for utterance in noisy]
    assert [noisy[1].id, noisy[-1].id, noisy[ids[4]].id] == [ids[1], ids[-1], ids[4]]
    assert [x.id for x in noisy[1:3]] == [x.id for x in ak.Subset(ids=ids[1:3])(noisy)] == ids[1:3]
    assert ids[0] in noisy and "nothing" not in noisy
    pcm = np.array([16384, -32768], np.int16)
    ak.write_archive(
        "a.h5", [ak.Utterance("a", measures={"x": 2}, streams={"audio": pcm})], rate=8000
    )
    written = ak.open_archive("a.h5")["a"]
    assert written.measures == {"x": 2} and list(written.streams["audio"]) == [0.5, -1]


def test_results_are_short_to_print_and_help_lists_the_settings(system):
    model, features = ak.load_model(system.model), ak.open_archive(system.test_mfcc)
    path = ak.Decoder(model.content).decode(features[0].streams["features"])
    pipeline = ak.Mfcc(bands=23) | ak.Decode(model)
    things = model, model.content, ak.load_prior(system.prior).content, features, features[0], path
    for thing in (*things, pipeline, ak.System(pipeline), ak.report(system.hyp)):
        assert len(repr(thing).replace(str(system.hyp.parent), "")) < 200
    assert repr(pipeline[:1]) == "Mfcc(bands=23)" and len(pipeline) == 2
    for thing in (ak.Reconstruct, ak.Mfcc, ak.Decode, ak.train_hmm, ak.score):
        page = pydoc.render_doc(thing, renderer=pydoc.plaintext)
        names = inspect.signature(thing).parameters.keys() - {"data", "jobs", "scheduler"}
        assert names and all(f" {name}: " in page for name in names)
    first, second = ak.score(system.hyp, system.hyp).rows("all")
    assert first["system"] != second["system"] and second["difference"] == 0


def utterance(**fields):
    return ak.Utterance(**{"id": "a", "streams": {"audio": hiss(800)}} | fields)


MISUSE = {
    "no kind of features 'MFCC'": lambda x: ak.Features("MFCC"),
    "cepstra cannot be -1": lambda x: ak.Features(cepstra=-1),
    "rate cannot be '16000'": lambda x: ak.Spectrum("16000"),
    "spectrum is an int": lambda x: ak.log_mel(hiss(800), 16000),
    "audio has NaN": lambda x: ak.log_mel(np.nan * hiss(800), ak.Spectrum(8000)),
    r"shape \(800,\)": lambda x: ak.tracked_noise(hiss(800), frame_rate=100),
    "natural logs": lambda x: ak.tracked_noise(x.logmel + 1000, frame_rate=100),
    "spectra hold NaN": lambda x: ak.combined_mask(x.logmel, np.nan * x.logmel),
    "threshold cannot be nan": lambda x: ak.combined_mask(x.logmel, x.logmel, threshold=np.nan),
    "do not pair up": lambda x: ak.joint_bound(x.logmel, x.logmel, x.prior.content.covariance),
    "content.covariance": lambda x: ak.joint_bound([x.logmel], [x.logmel], x.prior),
    "model's `content`": lambda x: ak.Decoder(x.model),
    "rate is -1": lambda x: ak.write_archive("a.h5", [utterance()], rate=-1),
    "text of a is a list": lambda x: ak.write_archive("a.h5", [utterance(text=["a"])], rate=8000),
    "utterance is an array": lambda x: ak.write_archive("a.h5", [hiss(800)], rate=8000),
    "a has no streams": lambda x: ak.write_archive("a.h5", [utterance(streams={})], rate=8000),
    "has no mask: it holds": lambda x: x.test.read(range(1), ["mask"]),
    "index is a float": lambda x: x.test[1.5],
    "no utterance 99": lambda x: x.test[99],
    "it is a folder.*asrkit import": lambda x: ak.Mfcc()(Path()),
    "an array was given": lambda x: ak.Mfcc()(hiss(800)),
    "utterances were given": lambda x: ak.Mfcc()(x.test[:2]),
    "path is an int": lambda x: ak.Mfcc()(x.test, output=3),
    "cepstra is an Archive": lambda x: ak.Mfcc(x.test),
    "Did you mean gaussians": lambda x: ak.train_hmm(x.test, gausians=2),
    r"Write Mfcc\(\)": lambda x: ak.Mfcc | ak.Decode(x.model),
    "an Archive is not a stage": lambda x: x.test | ak.Mfcc(),
    r"cannot come after Mfcc\(\)": lambda x: (ak.Mfcc() | ak.TrackNoise())(x.test),
    "cannot come first": lambda x: (ak.CombinedMask() | ak.TrackNoise())(x.test),
    "is a prior": lambda x: (ak.Mfcc() | ak.Decode(x.prior))(x.test),
    "is a model": lambda x: (ak.Mfcc() | ak.Decode(x.model, grammar=x.model))(x.test),
    "no input": lambda x: ak.score([]),
    "Write format='ctm'": lambda x: ak.export(x.test, "ctm"),
    "must end in words": lambda x: ak.System(ak.Mfcc()),
    "never runs code": lambda x: ak.System(
        ak.stage(abs, reads="logmel", writes="restored") | ak.Mfcc() | ak.Decode(x.model)
    ),
    "parameters for streams": lambda x: ak.stage(lambda y: y, writes="audio")(x.test),
    "must give samples": lambda x: ak.stage(lambda logmel: logmel, writes="audio")(x.test),
    "must give mel bands": lambda x: ak.stage(lambda audio: audio, writes="mask")(x.test),
    "ZeroDivisionError": lambda x: ak.stage(lambda logmel: 1 // 0, writes="mask")(x.test),
}


@pytest.mark.parametrize("cause", MISUSE)
def test_misuse_is_told_its_cause(system, cause):
    given = SimpleNamespace(
        test=ak.open_archive(system.test),
        model=ak.load_model(system.word_model),
        prior=ak.load_prior(system.prior),
        logmel=np.zeros((9, 23), "f"),
    )
    with pytest.raises(ak.AsrkitError, match=cause):
        MISUSE[cause](given)
    assert not list(Path().iterdir())


def test_the_experiment_goes_from_recordings_to_a_table_and_a_figure(system):
    with ak.open_archive(system.train) as train:
        spoken = (replace(x, streams={"audio": x.streams["audio"]}) for x in train[::2])
        ak.write_archive("speech.h5", spoken, rate=16000)
    ak.export("speech.h5", "recordings", format="kaldi")
    script = ROOT / "examples/experiment.py"
    runpy.run_path(script)["main"]("recordings", "out")
    rows = csv.DictReader(Path("out/table.csv").read_text().splitlines())
    wer = {row["system"]: float(row["wer"]) for row in rows if row["scope"] == "noisy"}
    assert wer["reconstruction"] < wer["baseline"] != wer["subtraction"]
    assert f"{wer['baseline']:.1f} &" in Path("out/table.tex").read_text()
    assert Path("out/figure.pdf").read_bytes().startswith(b"%PDF")
    assert ak.System("out/system.h5").rate == 16000


def test_a_new_stage_is_one_file(system):
    page = (ROOT / "docs/architecture.md").read_text()
    shutil.copytree(ROOT / "asrkit", "asrkit")
    Path("asrkit/stages/limit.py").write_text(page.split("```python\n")[1].split("```")[0])
    command = f"{sys.executable} -m asrkit"  # which takes the copy, from the current folder
    listed = shell(f"{command} --help; {command} limit --help").stdout
    assert "Clip the waveform" in listed and "--level" in listed
    shell(f"{command} run 'limit {system.test} --level 0.01 | limit' -o limited.h5")
    assert abs(load("limited.h5")["synth1-v00-000"].streams["audio"]).max() == np.float32(0.01)
    facts = json.loads(run("info --json limited.h5").stdout)
    assert [step["settings"]["level"] for step in facts["history"][-2:]] == [0.01, 0.5]
    script = (
        "import asrkit; from asrkit.stages.limit import Limit;"
        f"(Limit(0.2) | asrkit.Mfcc() | asrkit.Decode('{system.model}')).save('system.h5');"
        "print(asrkit.System('system.h5'))"
    )
    assert "Limit(level=0.2) | Mfcc()" in shell(f'{sys.executable} -c "{script}"').stdout
    with pytest.raises(ak.AsrkitError, match="no stage `limit`"):
        ak.System("system.h5")


def test_a_function_may_be_annotated_with_names_that_only_a_type_checker_knows():
    def halve(audio: Samples) -> Samples:  # noqa: F821
        return audio / 2

    assert ak.stage(halve, writes="audio").takes == ("audio",)
