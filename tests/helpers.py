"""Running the commands as a user would."""

import json
import os
import signal
import subprocess
import sys
import time
from collections import UserString
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import soundfile
from click.testing import CliRunner

from asrkit.archive.reader import open_archive
from asrkit.cli import cli

ROOT = Path(__file__).parents[1]
# A make that runs the tests must not steer the makes that they run.
ENV = {k: v for k, v in os.environ.items() if k not in ("MAKEFLAGS", "MAKELEVEL", "CORPORA")}
ENV["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{ENV['PATH']}"


class Whole(UserString):
    """An argument that is not to be split at its spaces."""


def invoke(*parts, input=None):
    """Run a command in this process. Strings are split at spaces; paths stay whole."""
    args = [x for part in parts for x in (part.split() if isinstance(part, str) else [str(part)])]
    return CliRunner().invoke(cli, args, input=input, catch_exceptions=False)


def run(*parts, input=None):
    result = invoke(*parts, input=input)
    assert result.exit_code == 0, result.stderr
    return result


def pipe(*stages):
    """Run stages, each on the output of the one before; a stage is a string or a tuple."""
    result = None
    for stage in stages:
        parts = [stage] if isinstance(stage, str) else stage
        result = run(*parts, input=result.stdout_bytes if result else None)
    return result


def refused(*parts, input=None):
    """The message of a command that must fail and leave nothing behind."""
    before = set(Path().rglob("*"))
    result = invoke(*parts, "-o refused.out", input=input)
    assert result.exit_code != 0
    assert set(Path().rglob("*")) == before
    return result.stderr


def shell(script, check=True):
    result = subprocess.run(
        ["bash", "-eo", "pipefail", "-c", script], env=ENV, capture_output=True, text=True
    )
    assert not check or result.returncode == 0, result.stderr
    assert "Traceback" not in result.stderr
    return result


def wait_for(condition, process, seconds=60):
    """What `condition` returns once it is true, while a process runs."""
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert process.poll() is None and time.monotonic() < deadline
        time.sleep(0.01)
    return found


@contextmanager
def started(*command, **options):
    """A process in a group of its own, which is killed afterwards whatever has happened."""

    def heed_signals():  # `make test &` ignores SIGINT, and nohup SIGHUP
        for number in (signal.SIGINT, signal.SIGHUP):
            signal.signal(number, signal.SIG_DFL)

    options |= {"env": ENV, "stderr": subprocess.PIPE, "text": True, "process_group": 0}
    with subprocess.Popen(command, preexec_fn=heed_signals, **options) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def load(path):
    with open_archive(path) as archive:
        return {utterance.id: utterance for utterance in archive}


def info(*parts, input=None):
    return json.loads(run("info --json", *parts, input=input).stdout)


def score(*stages, options=""):
    return json.loads(pipe(*stages, f"score --json {options}").stdout)


def write_wav(path, audio, rate=16000, subtype="FLOAT"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, audio, rate, subtype)


def hiss(samples, seed=0, level=0.05):
    return (level * np.random.default_rng(seed).standard_normal(samples)).astype("f")


def corpus_of(recordings, texts=None, rate=16000, name="corpus"):
    """Import recordings, given by id, and return the archive's path."""
    for key, audio in recordings.items():
        write_wav(f"{name}/{key}.wav", audio, rate)
    for key, text in (texts or {}).items():
        Path(f"{name}/{key}.txt").write_text(text, "utf-8")
    run(f"import {name} --rate {rate} -o {name}.h5")
    return Path(f"{name}.h5")


def edited_corpus(path, edit, name="edited"):
    """A copy of an archive's audio and text, after `edit(id, audio, text)` returns both anew."""
    edited = {key: edit(key, u.streams["audio"], u.text) for key, u in load(path).items()}
    audio, texts = ({key: pair[i] for key, pair in edited.items()} for i in (0, 1))
    return corpus_of(audio, texts, name=name)
