"""The map on this machine's cores, and memory that does not grow with the corpus."""

import os
import signal
import subprocess
import sys
import time
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from every_stage import compare_every_stage
from helpers import ENV, hiss, info, refused, run, shell, write_wav
from hypothesis import given
from hypothesis import strategies as st

from asrkit import parallel
from asrkit.archive.models import load_model
from asrkit.corpus.sources import list_entries
from asrkit.parallel import ordered_map, usable_cores
from asrkit.scratch import DiskDict

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks"),
    # Earlier tests have left idle threads in this process.
    pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning"),
]


@pytest.fixture
def forking(monkeypatch):
    """Makes every map that may fork do so at once."""

    def nothing_first(tasks, waiting, jobs):
        waiting.extend(tasks)
        return ()

    monkeypatch.setattr("threading.active_count", lambda: 1)
    monkeypatch.setattr(parallel, "_until_a_fork_pays", nothing_first)


@pytest.mark.parametrize(("count", "jobs", "forks"), [(0, 2, 0), (9, 2, 0), (60, 1, 0), (60, 3, 1)])
def test_a_long_map_moves_to_processes_and_keeps_its_order(monkeypatch, count, jobs, forks):
    def work(task):
        time.sleep(0.002 * (task % 3))
        return np.full(task**3, task), os.getpid()

    monkeypatch.setattr("threading.active_count", lambda: 1)
    monkeypatch.setattr(parallel, "_THREAD_SECONDS", 0)
    results = list(ordered_map(work, range(count), jobs))
    assert [int(values.sum()) for values, _ in results] == [task**4 for task in range(count)]
    assert any(pid != os.getpid() for _, pid in results) == forks


@pytest.mark.parametrize("kept", [1, 3, 7])
def test_results_stay_whole_however_long_they_are_kept(forking, kept):
    def work(task):
        sizes = 10, 100_001, 5_000_000 * (task == 9), 70_000
        return [np.full(size, task + i, float) for i, size in enumerate(sizes)]

    results = ordered_map(work, range(30), 2)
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
    plain, one, two = (
        load_model(f"{x}.h5").content.mixtures.means for x in ("plain", "one", "two")
    )
    np.testing.assert_array_equal(one, two)
    np.testing.assert_allclose(plain, two, atol=1e-4)


def test_a_workers_fault_is_reported_as_the_commands_own(system, forking):
    write_wav("corpus/a.wav", hiss(900)), write_wav("corpus/b.wav", hiss(900), 8000)
    assert "b.wav is at 8000 Hz" in refused("import corpus --jobs 2")


def test_a_users_function_stays_in_the_commands_process(system, forking):
    Path("f.py").write_text(
        f"import os\ndef f(logmel):\n    assert os.getpid() == {os.getpid()}\n    return logmel"
    )
    assert "done" in run("estimate-noise --function f.py:f --jobs 2 -o x.h5", system.test).stderr


@pytest.mark.parametrize(
    ("whom", "number", "said"),
    [
        ("worker", signal.SIGKILL, "a worker process was killed"),
        ("group", signal.SIGINT, "Aborted!"),
        ("group, twice", signal.SIGINT, "Aborted!"),
        ("group", signal.SIGTERM, ""),
        ("command", signal.SIGKILL, ""),
    ],
)
def test_a_stopped_command_leaves_no_workers_and_no_output(system, whom, number, said):
    command = ["asrkit", "augment", system.train, "--copies=100", "--jobs=2", "--output=out.h5"]
    with subprocess.Popen(command, env=ENV, stderr=subprocess.PIPE, process_group=0) as process:
        children = Path(f"/proc/{process.pid}/task/{process.pid}/children")
        while len(workers := children.read_text().split()) < 2:
            assert process.poll() is None
            time.sleep(0.01)
        target = {"worker": int(workers[0]), "command": process.pid}.get(whom, -process.pid)
        if whom == "group, twice":
            for worker in workers:  # as if they had long tasks
                os.kill(int(worker), signal.SIGSTOP)
            os.kill(target, number), time.sleep(0.5)
        os.kill(target, number)
        # The workers share standard error, so it ends only when they have.
        message = process.communicate(timeout=30)[1].decode()
    assert process.returncode and said in message and "Traceback" not in message
    assert not list(Path().glob("out.h5" if whom == "command" else "*"))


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
    ("flags", "share"), [("", 8), ("s -j4 --jobserver-auth=3,4", 2), (" -j", 1)]
)
def test_make_shares_out_the_cores(monkeypatch, flags, share):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(8), raising=False)
    monkeypatch.setenv("MAKEFLAGS", flags)
    assert usable_cores() == share
