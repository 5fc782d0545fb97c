"""Where bytes come from and go to: files or pipes, never half written."""

import errno
import io
import os
import secrets
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from asrkit.archive.protection import NO_FILES, refuse_precious, refuse_source
from asrkit.arrays import Array
from asrkit.errors import AsrkitError, as_path
from asrkit.scratch import temporary_folder

_COPY_BYTES = 1 << 20
_READ_AHEAD_BYTES = 1 << 13  # HDF5 reads small pieces far apart, so more would be wasted


@contextmanager
def seekable_input(path: Path | None, *, shared: bool = False) -> Iterator[IO[bytes]]:
    """Open a file, or standard input for None. A pipe is spooled, since HDF5 needs to seek.

    With `shared`, the result has a name by which a cluster's workers can open it.
    """
    with ExitStack() as stack:
        try:
            file: IO[bytes] = stack.enter_context(path.open("rb")) if path else sys.stdin.buffer
        except OSError as error:
            raise AsrkitError(f"cannot read {path}: {error.strerror}. Check the path.") from error
        if file.isatty():
            raise AsrkitError("no input. Name an archive, or pipe one in.")
        if not _is_regular(file) or (shared and not path):
            spool = stack.enter_context(temporary_file(shared=shared))
            with _writing("the piped input to TMPDIR"):
                _widen(file)
                shutil.copyfileobj(file, spool, _COPY_BYTES)
                spool.flush()
            file = spool
        if file.seek(0, 2) == 0:
            remedy = "Make it again." if path else "An earlier stage may have failed: see above."
            raise AsrkitError(f"{path or 'standard input'} is empty. {remedy}")
        file.seek(0)
        yield file


def _is_regular(file: IO[bytes]) -> bool:
    """`seekable` cannot tell, since Windows says yes for a pipe."""
    return isinstance(file, io.BufferedReader) and stat.S_ISREG(os.fstat(file.fileno()).st_mode)


@contextmanager
def temporary_file(*, shared: bool) -> Iterator[IO[bytes]]:
    """A file in TMPDIR.

    Only one that is `shared` with other processes has a name, since a killed process leaves that
    behind. It is not a NamedTemporaryFile, which Windows would not let them open.
    """
    if shared:
        with temporary_folder() as folder, (folder / "archive").open("w+b") as file:
            yield file
    else:
        with tempfile.TemporaryFile(prefix="asrkit-") as nameless:
            yield nameless


def write_now(sink: IO[bytes], data: bytes) -> None:
    """Write and flush. If the reader of a pipe has gone, raise BrokenPipeError on any system."""
    try:
        sink.write(data)
        sink.flush()
    except OSError as error:
        if sys.platform == "win32" and error.errno == errno.EINVAL:
            raise BrokenPipeError(errno.EPIPE, os.strerror(errno.EPIPE)) from error
        raise


def _widen(pipe: IO[bytes]) -> None:
    """A pipe of the usual 64 kB passes data at a third of the speed."""
    if sys.platform == "linux":
        import fcntl

        with suppress(OSError):  # it is no pipe, or the user's quota is spent
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _COPY_BYTES)


def fork_safe(file: IO[bytes]) -> IO[bytes]:
    """A reader of an open file that keeps its own position, which forked workers would share."""
    if sys.platform != "linux":
        return file
    return io.BufferedReader(_OwnPosition(file), _READ_AHEAD_BYTES)


class _OwnPosition(io.RawIOBase):
    def __init__(self, file: IO[bytes]) -> None:
        self._descriptor, self._position = file.fileno(), 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        size = os.fstat(self._descriptor).st_size if whence == os.SEEK_END else 0
        self._position = offset + (self._position if whence == os.SEEK_CUR else size)
        return self._position

    def readinto(self, buffer: Any) -> int:
        count = os.preadv(self._descriptor, [buffer], self._position)
        self._position += count
        return count


def location(file: IO[bytes]) -> str:
    """The absolute path by which another process can open a file; empty if there is none."""
    # On Windows a TemporaryFile is a wrapper, with a name that cannot be opened a second time.
    name = getattr(file, "name", None) if isinstance(file, io.IOBase) else None
    return os.path.realpath(name) if isinstance(name, str) and name != "<stdin>" else ""


@contextmanager
def atomic_output(
    path: Path | str | None, made_from: Array = NO_FILES, *, is_recording: bool = False
) -> Iterator[IO[bytes]]:
    """A file whose contents reach `path`, or standard output for None, only on success.

    `made_from` has the keys of the files that it must not replace.
    """
    path = None if path is None else as_path(path)
    if path is None or (path.exists() and not path.is_file()):
        # A rename would replace a device or a named pipe, so these are fed like standard output.
        with _writing(path or "standard output"), ExitStack() as stack:
            sink = stack.enter_context(path.open("wb")) if path else sys.stdout.buffer
            with _writing("the output through TMPDIR"), tempfile.TemporaryFile() as spool:
                yield spool
                spool.seek(0)
                with _writing(path or "standard output"):
                    _widen(sink)
                    while block := spool.read(_COPY_BYTES):
                        write_now(sink, block)
    else:
        refuse_source(path, made_from)
        refuse_precious(path, is_recording=is_recording)
        with _renamed_to(path) as (partial, mode):
            partial.touch(mode & 0o666, exist_ok=False)
            with partial.open("r+b") as file:
                yield file


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """A folder that becomes `path` only on success. Nothing that exists is overwritten."""
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise AsrkitError(f"{path} exists and is not an empty folder. Remove it, or name another.")
    if path.exists() and path.samefile("."):  # replacing it would strand the user's shell
        raise AsrkitError(f"{path} is the current folder. Name a new one.")
    with _renamed_to(path) as (partial, mode):
        partial.mkdir(mode)
        yield partial


@contextmanager
def _renamed_to(path: Path) -> Iterator[tuple[Path, int]]:
    """A hidden name to write to, and a mode that is no more open than the replaced file's."""
    target = Path(os.path.realpath(path))  # so that a symbolic link is written through
    partial = target.parent / f".{target.name[:50]}.{secrets.token_hex(4)}.partial"
    with _writing(path):
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield partial, 0o700 if target.exists() else 0o777
            if target.exists():
                shutil.copymode(target, partial)
            if target.is_dir():
                target.rmdir()  # Windows does not rename over a folder, even an empty one
            try:
                partial.replace(target)
            except PermissionError as error:
                raise AsrkitError(
                    f"cannot replace {path}: {error.strerror}. Close it wherever it is open, which "
                    "Windows requires, or give the output another name."
                ) from error
        finally:
            if partial.is_dir():
                shutil.rmtree(partial)
            partial.unlink(missing_ok=True)


@contextmanager
def _writing(what: Path | str) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise AsrkitError(
            f"cannot write {what}: {error.strerror or error}. "
            "Check the path, its permissions and the free space."
        ) from error
