"""A command that is stopped ends at once, and leaves no workers and no files."""

import os
import signal
import stat
import sys
import time
from pathlib import Path

import pytest
from helpers import info, started, wait_for

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it finds the workers in /proc")


def forked_workers(process):
    children = Path(f"/proc/{process.pid}/task/{process.pid}/children")
    wait_for(lambda: len(children.read_text().split()) == 2, process)
    return list(map(int, children.read_text().split()))


def waiting_stage(system, *options):
    """A command whose tasks last until the file `go` exists, or for a minute."""
    Path("f.py").write_text(
        "import pathlib, time\n"
        "END = time.monotonic() + 60\n"
        "def wait(logmel):\n"
        "    pathlib.Path('waiting').touch()\n"
        "    while not pathlib.Path('go').exists() and time.monotonic() < END:\n"
        "        time.sleep(0.01)\n"
        "    return logmel\n"
    )
    return "asrkit", "estimate-noise", system.test, "--function=f.py:wait", "-oout/a.h5", *options


@pytest.mark.parametrize(
    ("whom", "number", "said"),
    [
        ("worker", signal.SIGKILL, "a worker process was killed"),
        ("group", signal.SIGINT, "Aborted!"),
        ("group, twice", signal.SIGINT, ""),  # the second may cut the message short
        ("group, busy", signal.SIGINT, "Aborted!"),
        ("group", signal.SIGTERM, ""),
        ("group", signal.SIGHUP, ""),
        ("command", signal.SIGKILL, ""),
    ],
)
def test_a_stopped_command_leaves_no_workers_and_no_output(system, whom, number, said):
    with started("asrkit", "augment", system.train, "--copies=100", "-j2", "-oout.h5") as process:
        workers = forked_workers(process)
        target = {"worker": workers[0], "command": process.pid}.get(whom, -process.pid)
        if "," in whom:
            for worker in workers:  # as if they had long tasks
                os.kill(worker, signal.SIGSTOP)
        if whom == "group, twice":
            os.kill(target, number), time.sleep(0.01)
        os.kill(target, number)
        # The workers share standard error, so it ends only when they have.
        message = process.communicate(timeout=10)[1]
    assert process.returncode and said in message and "Traceback" not in message
    assert not list(Path().glob("out.h5" if whom == "command" else "*"))


@pytest.mark.parametrize(
    ("jobs", "number"), [(1, signal.SIGINT), (2, signal.SIGINT), (2, signal.SIGHUP)]
)
def test_a_stop_does_not_wait_for_long_tasks_in_threads(system, jobs, number):
    with started(*waiting_stage(system, f"--jobs={jobs}")) as process:
        wait_for(Path("waiting").exists, process)
        process.send_signal(number)
        message = process.communicate(timeout=2)[1]
    assert process.returncode and "Traceback" not in message
    assert not list(Path("out").iterdir())


def test_nohup_outlives_a_hangup_and_a_private_file_stays_private(system):
    Path("out").mkdir(), Path("out/a.h5").touch(0o600)
    with started("nohup", *waiting_stage(system)) as process:
        wait_for(Path("waiting").exists, process)
        assert [stat.S_IMODE(x.stat().st_mode) for x in Path("out").iterdir()] == [0o600] * 2
        os.killpg(process.pid, signal.SIGHUP), Path("go").touch()
        process.communicate(timeout=60)
    assert process.returncode == 0 and "noise" in info("out/a.h5")["streams"]
    assert stat.S_IMODE(Path("out/a.h5").stat().st_mode) == 0o600
