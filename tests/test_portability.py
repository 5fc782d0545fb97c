"""What differs on Windows and in a notebook, acted out here. Neither is really run."""

import builtins
import errno
import io
import ntpath
import os
import pickle
import sys
import tempfile
from pathlib import Path, PureWindowsPath
from types import SimpleNamespace

import pytest
from helpers import Whole, corpus_of, hiss, invoke, load, refused, run, shell, write_wav

import asrkit
from asrkit.archive import files
from asrkit.archive.container import open_container
from asrkit.archive.reader import Archive
from asrkit.corpus import spreadsheet
from asrkit.corpus.audio import read_audio


def as_on_windows(monkeypatch, module):
    """Only for one module, since others would look for Windows's own libraries."""
    monkeypatch.setattr(f"{module}.sys", SimpleNamespace(platform="win32", stdout=sys.stdout))


def test_a_pipe_that_claims_to_be_seekable_is_spooled(monkeypatch):
    class Pipe(io.BufferedReader):
        def seekable(self):
            return True

    reader, writer = os.pipe()
    os.write(writer, b"an archive")
    os.close(writer)
    with Pipe(io.FileIO(reader)) as pipe:
        monkeypatch.setattr("sys.stdin", SimpleNamespace(buffer=pipe))
        with files.seekable_input(None) as file:
            assert file.read() == b"an archive" and file.seek(3) == 3


def test_workers_open_standard_input_by_a_plain_name(system, monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.delattr("tempfile.NamedTemporaryFile")
    with system.test.open("rb") as file:
        monkeypatch.setattr("sys.stdin", SimpleNamespace(buffer=file))
        with open_container(None, shared=True) as container:
            assert Path(container.path).is_relative_to(tmp_path.resolve())
            with pickle.loads(pickle.dumps(Archive(container))) as theirs:
                assert [u.id for u in theirs] == list(load(system.test))
    assert not any(tmp_path.iterdir())


def test_workers_are_not_given_the_name_of_a_windows_temporary_file():
    with tempfile.NamedTemporaryFile() as file:  # which is TemporaryFile there
        assert files.location(file) == ""


def test_a_reader_that_has_gone_is_a_broken_pipe(monkeypatch):
    class Closed(io.BytesIO):
        def write(self, _):
            raise OSError(errno.EINVAL, "Invalid argument")

    monkeypatch.setattr("sys.stdout", SimpleNamespace(buffer=Closed()))
    as_on_windows(monkeypatch, "asrkit.archive.files")
    with pytest.raises(BrokenPipeError), files.atomic_output(None) as file:
        file.write(b"words")


def test_renaming_where_nothing_open_and_no_folder_can_be_replaced(system, monkeypatch):
    def replace(source, target):
        if target.is_dir() or target.name == "open.txt":
            raise PermissionError(errno.EACCES, "Access is denied")
        source.rename(target)

    monkeypatch.setattr(Path, "replace", replace)
    Path("empty").mkdir()
    run("export --format textgrid -o empty", system.hyp)
    assert len(list(Path("empty").glob("*.TextGrid"))) == 18
    Path("open.txt").write_text("old")
    assert "Close it wherever it is open" in invoke("export -o open.txt", system.hyp).stderr
    assert Path("open.txt").read_text() == "old" and not list(Path().glob(".*"))


def test_exported_files_are_not_named_like_windows_devices():
    ids = ["con", "NUL", "aux.1", "com1", "console"]
    run("export --format wav -o out", corpus_of({key: hiss(800) for key in ids}))
    names = {path.stem for path in Path("out").glob("*.wav")}
    assert names == {"_con", "_NUL", "_aux.1", "_com1", "console"}


def test_a_chain_keeps_the_backslashes_of_windows_paths(monkeypatch):
    as_on_windows(monkeypatch, "asrkit.cli.run")
    assert r"cannot read C:\data\test.h5" in refused("run", Whole(r"featurize C:\data\test.h5"))


@pytest.mark.parametrize(
    ("paths", "ids"),
    [
        ([r"clips\a.wav", r"D:\rec\ann\1.wav", r"D:\rec\amy\1.wav"], ["clips/a", "ann/1", "amy/1"]),
        ([r"D:\1.wav", r"E:\1.wav"], ["D:/1", "E:/1"]),
    ],
)
def test_a_table_of_windows_paths_gives_relative_ids(paths, ids, monkeypatch):
    monkeypatch.setattr(spreadsheet, "os", SimpleNamespace(path=ntpath))
    monkeypatch.setattr(spreadsheet, "Path", PureWindowsPath)
    rows = [{"audio": path} for path in paths]
    name = spreadsheet._namer(rows, SimpleNamespace(resolve=lambda: r"C:\corpus"))
    assert list(map(name, rows)) == ids


def test_audio_is_read_without_passing_a_descriptor(monkeypatch):
    write_wav("a.wav", audio := hiss(900))
    as_on_windows(monkeypatch, "asrkit.corpus.decoding")
    with monkeypatch.context() as patch:
        patch.delattr("os.dup")
        assert (read_audio(Path("a.wav")).samples == audio).all()


def test_tables_are_text_in_a_notebook_too(system, monkeypatch):
    outside = str(asrkit.score(system.hyp))
    kernel = type("ZMQInteractiveShell", (), {})  # by which rich knows Jupyter
    monkeypatch.setattr(builtins, "get_ipython", kernel, raising=False)
    assert str(asrkit.score(system.hyp)) == outside and "WER %" in outside


def test_standard_output_stays_open_for_a_profiler():
    output = shell(f"{sys.executable} -m cProfile -m asrkit --version").stdout
    assert asrkit.__version__ in output and "function calls" in output
