"""Stages on a real Dask scheduler and two worker processes, all on loopback."""

import json
import socket
import subprocess
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest
from distributed import Client
from every_stage import assert_same, compare_chain, compare_every_stage
from helpers import ENV, refused, run, shell, started, wait_for


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dask")
    with ExitStack() as stack:

        def start(arguments):
            command = ["dask", *arguments.split(), "--host", "127.0.0.1", "--no-dashboard"]
            command += ["--dashboard-address", "127.0.0.1:0", "--scheduler-file", "address"]
            process = subprocess.Popen(command, env=ENV, cwd=folder, stderr=subprocess.DEVNULL)
            stack.enter_context(process), stack.callback(process.kill)
            return process

        start("scheduler --port 0")
        workers = [
            start(f"worker --nthreads 1 --no-nanny --local-directory {folder}") for _ in "ab"
        ]
        client = stack.enter_context(Client(scheduler_file=folder / "address", timeout=60))
        client.wait_for_workers(2, timeout=60)
        address = json.loads((folder / "address").read_text())["address"]
        yield SimpleNamespace(
            option=f"--scheduler {address}", address=address, client=client, workers=workers
        )


def test_every_stage_equals_the_local_one(system, learned, av, cluster, several_batches):
    compare_every_stage(system, learned, av, lambda *parts: run(*parts, cluster.option))


def test_training_agrees_to_rounding(system, cluster):
    train = "train-hmm --units triphone --lda 20 --sat --gaussians 2 --lexicon", system.lexicon
    before = cluster.client.run(lambda dask_worker: dask_worker.state.executed_count)
    run(*train, system.train_mfcc, "-o here.h5")
    run(*train, system.train_mfcc, cluster.option, "-o there.h5")
    after = cluster.client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert all(after[worker] > count for worker, count in before.items())
    assert_same("here.h5", "there.h5", 1e-4)


def test_a_chain_equals_the_local_pipe(system, learned, cluster, several_batches):
    run("export --format kaldi -o data", system.test)
    front = ["import data", "add-noise --snr 5,0", f"mask --model {learned.mask}", "reconstruct"]
    compare_chain([*front, "featurize", f"decode --model {learned.model}"], cluster.option)
    compare_chain([f"add-noise {system.test} --snr 3", f"merge - {system.train}"], cluster.option)
    compare_chain(["import data", "train-prior --gaussians 2"], cluster.option)


def test_pipes_and_redirections_reach_the_workers(system, cluster):
    shell(
        f"export ASRKIT_SCHEDULER={cluster.address} TMPDIR=$PWD; "
        f"asrkit featurize < {system.test} | asrkit decode --model {system.model} -o out.h5"
    )
    assert_same("out.h5", system.hyp)
    assert [path.name for path in Path().iterdir()] == ["out.h5"]


def test_a_file_that_workers_cannot_see(system, cluster):
    script = f"cp {system.test} gone.h5; exec 3< gone.h5; rm gone.h5; "
    script += f"asrkit featurize /dev/fd/3 {cluster.option} -o out.h5"
    assert "the workers cannot see /dev/fd/3" in shell(script, check=False).stderr
    assert not list(Path().iterdir())


def test_an_unreachable_scheduler(system, monkeypatch):
    monkeypatch.setattr("asrkit.cluster._CONNECT_SECONDS", 1)
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        option = f"--scheduler tcp://127.0.0.1:{unheard.getsockname()[1]}"
        assert "cannot reach a Dask scheduler" in refused("featurize", option, system.test)


def test_a_killed_worker_costs_only_time(system, cluster):
    run("add-noise --snr 20,15,10,5 -o many.h5", system.train)
    Path("f.py").write_text(
        "import os, pathlib, time\n"
        "def slow(logmel):\n"
        f"    pathlib.Path('{Path.cwd()}', f'at-{{os.getpid()}}').touch()\n"
        "    time.sleep(0.005)\n"
        "    return logmel - 1\n"
    )
    stage = "estimate-noise many.h5 --function f.py:slow"
    command = f"asrkit {stage} {cluster.option} -o there.h5".split()
    with started(*command) as process:
        wait_for(Path(f"at-{cluster.workers[0].pid}").exists, process)
        cluster.workers[0].kill()
        process.communicate(timeout=120)
    assert process.returncode == 0
    run(stage, "-o here.h5")
    assert_same("here.h5", "there.h5")
