"""The map on this machine's cores, and memory that does not grow with the corpus."""

import multiprocessing
import os
import sys
import time
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from every_stage import assert_same, compare_every_stage
from helpers import hiss, info, refused, run, shell, write_wav
from hypothesis import given
from hypothesis import strategies as st

from asrkit import parallel
from asrkit.corpus.sources import list_entries
from asrkit.parallel import Workers, ordered_map, usable_cores
from asrkit.scratch import DiskDict

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks"),
    # Earlier tests have left idle threads in this process.
    pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning"),
]


@pytest.fixture
def forking(monkeypatch, several_batches):
    """Makes every map that may fork do so after its first tasks."""
    monkeypatch.setattr("threading.active_count", lambda: 1)
    monkeypatch.setattr(parallel, "_LEAST_FORKED_TASKS", 1)


@pytest.mark.parametrize(("count", "jobs", "forks"), [(0, 2, 0), (9, 2, 0), (60, 1, 0), (60, 3, 1)])
def test_a_long_map_moves_to_processes_and_keeps_its_order(monkeypatch, count, jobs, forks):
    def work(task):
        time.sleep(0.002 * (task % 3))
        return np.full(task**3, task), os.getpid()

    monkeypatch.setattr("threading.active_count", lambda: 1)
    results = list(ordered_map(work, range(count), Workers(jobs)))
    assert [int(values.sum()) for values, _ in results] == [task**4 for task in range(count)]
    assert any(pid != os.getpid() for _, pid in results) == forks


@pytest.mark.parametrize("kept", [1, 3, 7])
def test_results_stay_whole_however_long_they_are_kept(forking, kept):
    def work(task):
        sizes = 10, 100_001, 5_000_000 * (task == 9), 70_000
        return [np.full(size, task + i, float) for i, size in enumerate(sizes)]

    results = ordered_map(work, range(30), Workers(2))
    views = {task: [x[1:] for x in parts] for task, parts in enumerate(results) if not task % kept}
    assert all((x == task + i).all() for task, parts in views.items() for i, x in enumerate(parts))


def test_every_stage_equals_that_on_one_core(system, learned, av, forking, monkeypatch):
    monkeypatch.setenv("ASRKIT_JOBS", "1")
    compare_every_stage(system, learned, av, lambda *parts: run(*parts, "--jobs 2"))


def test_training_in_bundles_and_processes_agrees_to_rounding(system, forking, monkeypatch):
    train = "train-hmm --lda 20 --gaussians 2", system.train_mfcc, "--lexicon", system.lexicon
    monkeypatch.setattr("asrkit.archive.reader.BATCH_ROWS", 16)
    run(*train, "--jobs 1 -o plain.h5")
    monkeypatch.setattr(parallel, "_LEAST_BUNDLES", 2)
    run(*train, "--jobs 1 -o one.h5"), run(*train, "--jobs 2 -o two.h5")
    assert_same("one.h5", "two.h5")
    assert_same("plain.h5", "two.h5", 1e-4)


def test_a_workers_fault_is_reported_as_the_commands_own(system, forking):
    for number in range(12):
        write_wav(f"corpus/a{number}.wav", hiss(900))
    write_wav("corpus/b.wav", hiss(900), 8000)
    assert "b.wav is at 8000 Hz" in refused("import corpus --jobs 2")


def test_a_users_function_stays_in_the_commands_process(system, forking):
    Path("f.py").write_text(
        f"import os\ndef f(logmel):\n    assert os.getpid() == {os.getpid()}\n    return logmel"
    )
    assert "done" in run("estimate-noise --function f.py:f --jobs 2 -o x.h5", system.test).stderr


def test_a_forked_map_spares_the_programs_other_children(forking):
    other = multiprocessing.get_context("fork").Process(target=time.sleep, args=(60,))
    other.start()
    try:
        assert len(set(ordered_map(lambda _: os.getpid(), range(9), Workers(2)))) > 1
        with pytest.raises(ZeroDivisionError):
            list(ordered_map(lambda task: 1 / (task - 5), range(9), Workers(2)))
        other.join(0.2)
        assert other.is_alive()
    finally:
        other.kill(), other.join(10)


@pytest.mark.parametrize(
    "lack",
    [
        "vars(os).pop('memfd_create', None)",
        "del os.fork",
        # As on Windows. What has asked for the platform already would look for Windows's own parts.
        "import click, h5py, numpy.random, scipy.signal, soundfile, tempfile, threadpoolctl; "
        "del os.fork, os.preadv, os.sched_getaffinity, signal.SIGHUP, signal.pthread_sigmask; "
        "os.process_cpu_count = os.cpu_count; "
        "sys.modules['fcntl'] = None; sys.platform = 'other'",
    ],
    ids=["memfd", "fork", "linux"],
)
def test_a_long_job_needs_nothing_that_some_systems_lack(system, lack):
    Path("main.py").write_text(
        f"import os, random, signal, sys; {lack}\n"
        "import asrkit.archive.reader; asrkit.archive.reader.BATCH_ROWS = 2\n"
        "from asrkit.cli import main; main()"
    )
    shell(f"cat {system.train} | python main.py featurize --jobs 2 | cat > out.h5")
    assert_same("out.h5", system.train_mfcc)


def test_a_lack_of_file_descriptors_leaves_the_work_to_threads(system):
    stage = f"augment {system.test} --copies 60 --jobs 3"
    shell(f"ulimit -n 20; timeout 60 asrkit {stage} -o out.h5")
    assert info("out.h5")["utterances"] == 60 * info(system.test)["utterances"]


@given(st.lists(st.tuples(st.text("ab\u00e9\uffff\U0001f600", max_size=3), st.integers())))
def test_a_disk_dict_is_a_sorted_dict(pairs):
    stored, expected = DiskDict(), {}
    for key, value in pairs:
        assert stored.add(key, value) == (key not in expected) and key in stored
        assert stored.get(key) == expected.setdefault(key, value)
    assert list(stored.items()) == sorted(expected.items()) and list(stored) == sorted(expected)
    assert len(stored) == len(expected) and stored.get("c") is None and "c" not in stored


@pytest.mark.parametrize("source", ["wav.scp", "list.csv"])
def test_listing_ten_times_the_recordings_takes_no_more_memory(source):
    write_wav(path := Path("a.wav").resolve(), hiss(900))
    peaks = []
    for count in (400, 400, 4000):  # the first fills caches
        Path("wav.scp").write_text("".join(f"u{i} {path}\n" for i in range(count)))
        Path("text").write_text("".join(f"u{i} one two\n" for i in range(count)))
        Path("list.csv").write_text("path,start\n" + "".join(f"{path},{i}\n" for i in range(count)))
        tracemalloc.start()
        assert len(list_entries(Path(source))) == count
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < peaks[1] + 100_000


def test_a_table_may_be_a_named_pipe():
    write_wav("a.wav", hiss(900))
    os.mkfifo("t.csv")
    shell("printf 'path,text\\na.wav,one' > t.csv & timeout 20 asrkit import t.csv -o a.h5")
    assert run("export a.h5").stdout == "a one\n"


@pytest.mark.parametrize("newline", [b"\n", b"\r\n", b"\r"])
def test_a_bad_byte_far_into_a_table_is_blamed_on_its_line(newline):
    lines = [f"u{i} a.wav".encode() for i in range(3000)]
    lines[2500] = b"u2500 caf\xe9.wav"
    Path("wav.scp").write_bytes(newline.join(lines))
    assert "wav.scp, line 2501: not UTF-8" in refused("import .")


@pytest.mark.parametrize(
    ("flags", "running", "share"),
    [
        ("", 9, 8),
        ("s -j4 --jobserver-auth=3,4", 1, 8),
        ("s -j4 --jobserver-auth=3,4", 4, 5),
        ("s -j4 --jobserver-auth=3,4", 12, 2),
        (" -j", 12, 1),
    ],
)
def test_under_make_a_stage_takes_its_share_or_the_free_cores(monkeypatch, flags, running, share):
    Path("loadavg").write_text(f"0.50 0.40 0.30 {running}/200 4321\n")
    monkeypatch.setattr("asrkit.parallel._LOAD", Path("loadavg"))
    monkeypatch.setattr("os.cpu_count", lambda: 8)
    monkeypatch.setattr("os.process_cpu_count", lambda: 8)
    monkeypatch.setenv("MAKEFLAGS", flags)
    assert usable_cores() == share
