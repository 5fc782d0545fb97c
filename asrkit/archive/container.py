"""What every asrkit file has: a kind, a format version and a history."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import IO, Any

import h5py
import numpy as np

from asrkit import __version__
from asrkit.archive.files import atomic_output, fork_safe, location, seekable_input
from asrkit.archive.protection import NO_FILES, STANDARD_INPUT, file_keys
from asrkit.arrays import Array
from asrkit.errors import AsrkitError, a_kind, as_path

FORMAT_VERSION = 2
TEXT: np.dtype[Any] = h5py.string_dtype()
_METADATA_CACHE_BYTES = 1 << 19  # in the file; they take several times that in memory

_KINDS = {
    "utterances": "an archive of utterances (from `asrkit import`)",
    "prior": "a prior (from `asrkit train-prior`)",
    "mask": "a mask network (from `asrkit train-mask`)",
    "hmm": "a model (from `asrkit train-hmm`)",
    "fusion": "a fusion policy (from `asrkit train-fusion`)",
    "system": "a system (from `asrkit train` or `asrkit bundle`)",
}


@dataclass(frozen=True, repr=False)
class Provenance:
    """How a file came to be."""

    history: list[dict[str, Any]] = field(default_factory=list)
    synthetic: bool = False
    # The content keys of the recordings and noise files that it, or what made it, was trained on.
    trained_on: frozenset[int] = frozenset()
    noise_files: dict[str, list[int]] = field(default_factory=dict)  # keys of those added, by noise
    made_from: Array = field(default_factory=NO_FILES.copy, compare=False)  # the keys of files

    def __repr__(self) -> str:
        return f"Provenance({' | '.join(step['stage'] for step in self.history)})"

    def then(self, stage: str, settings: dict[str, Any], **inputs: Provenance) -> Provenance:
        """This with one more stage, and under it the histories of that stage's other inputs."""
        step: dict[str, Any] = {"stage": stage, "version": __version__, "settings": settings}
        step["inputs"] = {name: other.history for name, other in inputs.items()}
        made = replace(self, history=[*self.history, step])
        for other in inputs.values():
            made = replace(
                made.with_noises(other.noise_files).with_files(other.made_from),
                synthetic=made.synthetic or other.synthetic,
                trained_on=made.trained_on | other.trained_on,
            )
        return made

    def with_files(self, keys: Array) -> Provenance:
        """This, as made from more files."""
        return replace(self, made_from=np.union1d(self.made_from, keys))

    def with_noises(self, added: dict[str, list[int]]) -> Provenance:
        """This, with more noise files."""
        merged = {name: sorted({*self.noise_files.get(name, ()), *added[name]}) for name in added}
        return replace(self, noise_files=self.noise_files | merged)


@dataclass(frozen=True)
class Container:
    """An open asrkit file of any kind."""

    name: str
    kind: str
    provenance: Provenance
    root: h5py.Group
    path: str = ""  # where other processes can open it

    @property
    def version(self) -> int:
        """The format's version."""
        return int(self.root.attrs["version"])


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Report whatever HDF5 raises on a damaged file as bad input."""
    try:
        yield
    except (OSError, KeyError, RuntimeError, TypeError, ValueError) as error:
        raise AsrkitError(f"{name} is damaged or cut short ({error}). Make it again.") from error


@contextmanager
def open_container(
    path: Path | str | None, kind: str | None = None, *, shared: bool = False
) -> Iterator[Container]:
    """Open a file, or standard input for None, refusing any `kind` but the one given.

    A pipe that is `shared` is spooled where a cluster's workers can open it.
    """
    wanted = _KINDS[kind or "utterances"]
    if not isinstance(path, str | PathLike | None):
        raise AsrkitError(f"{a_kind(type(path))} was given. Give {wanted}, or its path.")
    if path is not None and as_path(path).is_dir():
        raise AsrkitError(f"cannot read {path}: it is a folder. Give {wanted} in its place.")
    with (
        seekable_input(Path(path) if path else None, shared=shared) as file,
        container_in(file, str(path or "standard input"), kind) as container,
    ):
        keys = file_keys([Path(path) if path else STANDARD_INPUT])
        yield replace(container, provenance=container.provenance.with_files(keys))


@contextmanager
def container_in(file: IO[bytes], name: str, kind: str | None = None) -> Iterator[Container]:
    """The asrkit file in an open one."""
    foreign = AsrkitError(f"{name} is not an asrkit file. Expected {_KINDS[kind or 'utterances']}.")
    with ExitStack() as stack:
        file.seek(0)
        if file.read(8) != b"\x89HDF\r\n\x1a\n":
            raise foreign
        with reading(name):
            root = stack.enter_context(_hdf5(fork_safe(file), "r"))
            if str(root.attrs.get("format")) != "asrkit":
                raise foreign
            if (version := root.attrs["version"]) > FORMAT_VERSION:
                raise AsrkitError(
                    f"{name} has format version {version}, and this asrkit reads up to "
                    f"{FORMAT_VERSION}. Upgrade asrkit."
                )
            _refuse_links(root, name)
            container = replace(member(root, name), path=location(file))
        check_kind(name, container.kind, kind)
        yield container


def check_kind(name: str, found: str, wanted: str | None) -> None:
    """Refuse a file of another kind than the one wanted; None wants any that is known."""
    if wanted != found and (wanted or found not in _KINDS):
        raise AsrkitError(
            f"{name} is {_KINDS.get(found, f'of the unknown kind {found!r}')}. "
            f"Give {_KINDS.get(wanted or 'utterances', f'the {wanted}')} in its place."
        )


def member(root: h5py.Group, name: str) -> Container:
    """A file's root, or its copy within a system."""
    provenance = Provenance(
        json.loads(root.attrs["history"]),
        bool(root.attrs["synthetic"]),
        frozenset(root["trained_on"][()].tolist()),
        json.loads(root.attrs["noise_files"]),
        root["made_from"][()] if "made_from" in root else NO_FILES,
    )
    return Container(name, root.attrs["kind"], provenance, root)


@contextmanager
def create_container(
    path: Path | str | None, kind: str, provenance: Provenance
) -> Iterator[h5py.File]:
    """Write a file atomically, or to standard output for None."""
    with (
        atomic_output(path, provenance.made_from) as file,
        container_into(file, kind, provenance) as root,
    ):
        yield root


@contextmanager
def container_into(file: IO[bytes], kind: str, provenance: Provenance) -> Iterator[h5py.File]:
    """Write into an open file."""
    try:
        with _hdf5(file, "w") as root:
            write_header(root, kind, provenance)
            yield root
    except SystemError as error:
        # HDF5 goes on closing a file after a write has failed, which buries the reason.
        cause = error.__cause__
        while isinstance(cause, SystemError):
            cause = cause.__cause__
        raise cause if isinstance(cause, OSError) else error from None


def write_header(root: h5py.Group, kind: str, provenance: Provenance) -> None:
    """What `member` reads."""
    root.attrs.update(
        format="asrkit",
        version=FORMAT_VERSION,
        kind=kind,
        history=json.dumps(provenance.history),
        synthetic=provenance.synthetic,
        noise_files=json.dumps(provenance.noise_files),
    )
    root["trained_on"] = np.array(sorted(provenance.trained_on), "i8")
    root["made_from"] = provenance.made_from


def _hdf5(file: IO[bytes], mode: str) -> h5py.File:
    """Archives are gone through in order, so HDF5's caches would only add a copy and fill up."""
    root = h5py.File(file, mode, rdcc_nbytes=0)
    cache = root.id.get_mdc_config()
    cache.set_initial_size = True
    cache.min_size = cache.initial_size = cache.max_size = _METADATA_CACHE_BYTES
    root.id.set_mdc_config(cache)
    return root


def _refuse_links(root: h5py.File, name: str) -> None:
    """HDF5 can point into other files, which would copy them into our output unasked."""
    links: list[bytes] = []
    root.id.links.visit(links.append)
    for link in links:
        outside = root.id.links.get_info(link).type != h5py.h5l.TYPE_HARD
        if not outside and isinstance(item := h5py.h5o.open(root.id, link), h5py.h5d.DatasetID):
            storage = item.get_create_plist()
            outside = storage.get_external_count() or storage.get_layout() == h5py.h5d.VIRTUAL
        if outside:
            raise AsrkitError(
                f"{name}: {link.decode()} is a link to other data, which asrkit does not follow. "
                "Make the file again with asrkit."
            )
