"""What every asrkit file has: a kind, a format version and a history."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Any

import h5py
import numpy as np

from asrkit.archive.files import atomic_output, fork_safe, location, seekable_input
from asrkit.errors import AsrkitError
from asrkit.parallel import is_remote

FORMAT_VERSION = 1
TEXT = h5py.string_dtype()
_METADATA_CACHE_BYTES = 1 << 19  # in the file; they take several times that in memory

_KINDS = {
    "utterances": "an archive of utterances (from `asrkit import`)",
    "prior": "a prior (from `asrkit train-prior`)",
    "mask": "a mask network (from `asrkit train-mask`)",
    "hmm": "a model (from `asrkit train-hmm`)",
    "fusion": "a fusion policy (from `asrkit train-fusion`)",
    "system": "a system (from `asrkit bundle`)",
}


@dataclass(frozen=True)
class Provenance:
    """How a file came to be."""

    history: list[dict[str, Any]] = field(default_factory=list)
    synthetic: bool = False
    # The content keys of the recordings and noise files that it, or what made it, was trained on.
    trained_on: frozenset[int] = frozenset()
    noise_files: dict[str, list[int]] = field(default_factory=dict)  # keys of those added, by noise

    def with_noises(self, added: dict[str, list[int]]) -> "Provenance":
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


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Report whatever HDF5 raises on a damaged file as bad input."""
    try:
        yield
    except (OSError, KeyError, RuntimeError, TypeError, ValueError) as error:
        raise AsrkitError(f"{name} is damaged or cut short ({error}). Make it again.") from error


@contextmanager
def open_container(path: Path | str | None, kind: str | None = None) -> Iterator[Container]:
    """Open a file, or standard input for None, refusing any `kind` but the one given."""
    path = Path(path) if path else None
    name = str(path or "standard input")
    foreign = AsrkitError(f"{name} is not an asrkit file. Expected {_KINDS[kind or 'utterances']}.")
    with ExitStack() as stack:
        file = stack.enter_context(seekable_input(path))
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
            container = replace(member(root, name), path=location(file) if is_remote() else "")
        if (found := container.kind) not in _KINDS or kind not in (None, found):
            raise AsrkitError(
                f"{name} is {_KINDS.get(found, f'of the unknown kind {found!r}')}. "
                f"Give {_KINDS[kind or 'utterances']} in its place."
            )
        yield container


def member(root: h5py.Group, name: str) -> Container:
    """A file's root, or its copy within a system."""
    provenance = Provenance(
        json.loads(root.attrs["history"]),
        bool(root.attrs["synthetic"]),
        frozenset(root["trained_on"][()].tolist()),
        json.loads(root.attrs["noise_files"]),
    )
    return Container(name, root.attrs["kind"], provenance, root)


@contextmanager
def create_container(
    path: Path | str | None, kind: str, provenance: Provenance
) -> Iterator[h5py.File]:
    """Write a file atomically, or to standard output for None."""
    path = Path(path) if path else None
    with atomic_output(path) as file, _hdf5(file, "w") as root:
        root.attrs.update(
            format="asrkit",
            version=FORMAT_VERSION,
            kind=kind,
            history=json.dumps(provenance.history),
            synthetic=provenance.synthetic,
            noise_files=json.dumps(provenance.noise_files),
        )
        root["trained_on"] = np.array(sorted(provenance.trained_on), "i8")
        yield root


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
