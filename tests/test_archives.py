"""The format, the streams' lifetimes, pipes and atomic writes."""

import fcntl
import os
import pty
import shutil
import signal
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest
from helpers import (
    ENV,
    corpus_of,
    hiss,
    info,
    invoke,
    load,
    pipe,
    refused,
    run,
    shell,
    started,
    wait_for,
)

from asrkit.parallel import Workers, ordered_map


def test_plain_h5py_reads_an_archive(system):
    utterances = list(load(system.hyp).values())
    with h5py.File(system.hyp) as file:
        assert (file.attrs["kind"], file.attrs["version"]) == ("utterances", 2)
        assert list(file["columns/id"].asstr()) == [u.id for u in utterances]
        start, stop = file["streams/words/offsets"][3:5]
        labels = file["streams/words/data"][start:stop]["label"]
        assert b" ".join(labels).decode() == utterances[3].text


@pytest.mark.parametrize(
    ("stages", "streams"),
    [
        (["featurize --kind logmel"], "logmel level"),
        (["estimate-noise", "mask"], "logmel level noise mask"),
        (["estimate-noise", "mask", "estimate-noise"], "logmel level noise"),
        (["estimate-noise", "mask", "featurize"], "level features"),
        (["estimate-noise --keep audio", "mask", "featurize"], "audio level features"),
        (["estimate-noise --keep audio", "mask", "add-noise --snr 3"], "audio"),
        (["featurize --keep logmel", "featurize --deltas 0"], "logmel level features"),
    ],
)
def test_streams_travel_until_spent_or_stale(system, stages, streams):
    result = pipe(("subset --first 2", system.test), *stages)
    assert list(info(input=result.stdout_bytes)["streams"]) == streams.split()


def test_blind_snr_travels_until_the_audio_changes(system):
    pipe(("estimate-noise --keep audio", system.test), "featurize -o a.h5")
    run("add-noise a.h5 --snr 0 -o b.h5")
    assert all(u.measures["blind_snr"] > 20 for u in load("a.h5").values())
    assert all(u.measures == {} for u in load("b.h5").values())


def test_history_holds_each_stage_and_the_models_own(system):
    history = info(system.hyp)["history"]
    assert [step["stage"] for step in history] == ["synth", "featurize", "decode"]
    assert history[0]["settings"]["seed"] == 1
    assert history[2]["inputs"]["model"][-1]["stage"] == "train-hmm"
    assert "synthetic: yes" in run("info", system.model).stdout
    assert "kind: prior" in run("info", system.prior).stdout


def test_a_real_pipe_equals_files(system):
    piped = shell(
        f"cat {system.test} | asrkit featurize | "
        f"asrkit decode --model {system.model} | asrkit export"
    )
    assert piped.stdout == run("export", system.hyp).stdout
    assert "asrkit decode: 18 synthetic utterances done" in piped.stderr


def test_a_failure_early_in_a_pipe_leaves_no_output():
    result = shell("asrkit featurize absent.h5 | asrkit mask -o out.h5", check=False)
    assert result.returncode == 1
    assert "absent.h5" in result.stderr and "standard input is empty" in result.stderr
    assert not list(Path().iterdir())


def test_a_closed_pipe_is_quiet(system):
    result = shell(f"asrkit subset {system.train} | head -c 10 > /dev/null", check=False)
    assert (result.returncode, result.stderr) == (1, "")


@pytest.mark.parametrize("blocks", [2, 40, 3000])
def test_a_full_disk_keeps_the_old_file(system, blocks):
    Path("out.h5").write_text("old")
    result = shell(f"ulimit -f {blocks}; asrkit subset {system.train} -o out.h5", check=False)
    assert result.returncode == 1
    assert result.stderr.count("\n") == 1 and "cannot write out.h5" in result.stderr
    assert [(p.name, p.read_text()) for p in Path().iterdir()] == [("out.h5", "old")]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_an_interrupted_stage_cleans_up(number):
    command = ["asrkit", "synth", "--voices", "500", "-o", "out.h5"]
    with started(*command) as process:
        wait_for(lambda: any(path.stat().st_size > 1e6 for path in Path().iterdir()), process)
        process.send_signal(number)
        assert "Traceback" not in process.communicate(timeout=30)[1]
    assert process.returncode != 0
    assert not list(Path().iterdir())


def test_an_output_may_not_be_an_input(system):
    shutil.copy(system.test, "a.h5")
    Path("link.h5").symlink_to("a.h5")
    assert "both input and output" in invoke("featurize a.h5 -o link.h5").stderr
    assert "both input and output" in shell("asrkit featurize -o a.h5 < a.h5", check=False).stderr
    assert Path("a.h5").read_bytes() == system.test.read_bytes()


def test_a_terminal_gets_a_bar_but_no_archive(system):
    def on_terminal(command, stream):
        reader, writer = pty.openpty()
        subprocess.run(command, env=ENV | {"TERM": "xterm"}, **dict.fromkeys(stream, writer))
        shown = os.read(reader, 1 << 16).decode()
        os.close(reader), os.close(writer)
        return shown

    featurize = ["asrkit", "featurize", system.test]
    assert "Name a file with -o" in on_terminal(featurize, ["stdout", "stderr"])
    assert "━" in on_terminal([*featurize, "-o", "out.h5"], ["stderr"])
    assert "\x1b" not in run("featurize", system.test).stderr


def test_unreadable_archives_are_named(system):
    whole = system.test.read_bytes()
    Path("cut.h5").write_bytes(whole[: len(whole) // 2])
    Path("text.h5").write_text("hello")
    h5py.File("foreign.h5", "w").close()
    for name in ("newer.h5", "linked.h5"):
        Path(name).write_bytes(whole)
    with h5py.File("newer.h5", "a") as newer, h5py.File("linked.h5", "a") as linked:
        newer.attrs["version"] = 99
        linked["measures/secret"] = h5py.ExternalLink(system.train, "columns/seconds")
    for name, cause in {
        "absent.h5": "No such file",
        "cut.h5": "cut short",
        "text.h5": "not an asrkit file",
        "foreign.h5": "not an asrkit file",
        "newer.h5": "Upgrade asrkit",
        "linked.h5": "does not follow",
    }.items():
        message = refused("featurize", name)
        assert name in message and cause in message


def test_the_wrong_archive_names_the_stage_to_run(system):
    assert "`asrkit featurize`" in refused("decode", system.test, "--model", system.model)
    assert "`asrkit featurize`" in refused("train-hmm", system.test)
    assert "`asrkit estimate-noise`" in refused("mask", system.test)
    assert "`asrkit mask`" in refused("reconstruct", system.test)
    assert "`asrkit decode`" in refused("score", system.test_mfcc)
    assert "--keep audio" in refused("add-noise --snr 0", system.test_mfcc)
    assert "is a prior" in refused("decode", system.test_mfcc, "--model", system.prior)
    assert "is a model" in refused("featurize", system.model)


def test_jobs_change_nothing(system):
    for jobs in (1, 3):
        pipe(
            (f"add-noise -j {jobs} --snr 0:20", system.train),
            f"featurize -j {jobs}",
            f"train-hmm -j {jobs} --gaussians 2 -o {jobs}.h5",
        )
    with h5py.File("1.h5") as one, h5py.File("3.h5") as three:
        assert np.array_equal(one["mixtures/means"], three["mixtures/means"])


def test_the_map_keeps_order_and_reads_only_a_little_ahead():
    taken = []
    tasks = (taken.append(i) or i for i in range(100))
    for i, result in enumerate(ordered_map(lambda x: x * x, tasks, Workers(3))):
        assert result == i * i and len(taken) <= i + 20


def test_subset_selects(system):
    def ids(options):
        return pipe(("subset", system.noisy, options), "export").stdout.count("\n")

    Path("ids").write_text("synth1-v00-001 extra fields\n")
    assert ids("--snr clean") == 18
    assert ids("--noise white --speaker synth1-v01") == 12
    assert ids("--ids ids") == 3
    assert ids("--ids ids --invert") == 51
    assert ids("--match *-5dB --first 4") == 4
    assert "no speaker nobody" in refused("subset --speaker nobody", system.noisy)
    assert "nothing in" in refused("subset --match zzz", system.noisy)


def test_merge_joins_conditions_and_refuses_what_differs(system):
    pipe(("add-noise --snr 0:20", system.test), ("merge", system.test, "- -o multi.h5"))
    merged = load("multi.h5")
    assert len(merged) == 36
    assert merged["synth1-v00-000-white-0:20dB"].source == "synth1-v00-000"
    assert "would appear twice" in refused("merge", system.test, system.test)
    assert "holds audio" in refused("merge", system.test, system.train_mfcc)
    run("featurize --window hann -o hann.h5", system.test)
    assert "--window hann against hamming" in refused("merge hann.h5", system.train_mfcc)


def test_merge_gives_each_draw_of_a_noise_its_own_id():
    clean = corpus_of({"a": hiss(800)})
    for seed, snrs in enumerate(["10", "10", "10,5", "10"]):
        run(f"add-noise --snr {snrs} --seed {seed} -o {seed}.h5", clean)
    pipe(("merge 0.h5", clean, "1.h5 2.h5"), "merge - 3.h5 -o all.h5")
    merged = load("all.h5")
    suffixes = ["", "-white-5dB", *(f"-white-10dB{x}" for x in ("", "-2", "-3", "-4"))]
    assert sorted(merged) == sorted(f"a{suffix}" for suffix in suffixes)
    assert {u.source for u in merged.values()} == {"a"}
    assert len({u.streams["audio"].tobytes() for u in merged.values()}) == 6
    assert "its own --seed" in refused("merge all.h5 1.h5")
    run("add-noise --snr 10 -o other.h5", corpus_of({"a": hiss(900)}, name="namesake"))
    assert "ids would appear twice: a." in refused("merge 0.h5 other.h5")


def test_a_killed_stage_leaves_nothing_that_looks_complete():
    Path("out.h5").write_text("old")
    with started("asrkit", "synth", "--voices", "500", "-o", "out.h5") as process:
        wait_for(lambda: any(path.stat().st_size > 1e7 for path in Path().iterdir()), process)
        process.kill()
    assert Path("out.h5").read_text() == "old"
    (partial,) = Path().glob(".*")
    assert invoke("info", partial).exit_code == 1


def test_a_locked_archive_is_read(system):
    """HDF5's own locking, which some file systems lack, is never asked for."""
    with system.test.open("rb") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        shell(f"HDF5_USE_FILE_LOCKING=TRUE asrkit subset {system.test} -o out.h5")
    assert len(load("out.h5")) == 18


def test_kernels_run_with_nowhere_to_cache():
    """A file where a folder should be stops even root from writing."""
    Path("install").mkdir(), Path("install/__pycache__").touch(), Path("home").touch()
    Path("install/twice.py").write_text(
        "from asrkit.jit import kernel, uncached\n"
        "@kernel\ndef twice(x):\n    return 2 * x\nprint(twice(21), uncached)"
    )
    printed = shell(
        "unset NUMBA_CACHE_DIR XDG_CACHE_HOME; HOME=$PWD/home python install/twice.py"
    ).stdout
    assert printed == "42 ['twice']\n"
