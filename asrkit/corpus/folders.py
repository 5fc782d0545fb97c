"""Listing the utterances of a folder of recordings, each with its own transcript files."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from asrkit.corpus.entry import Entry, is_video
from asrkit.corpus.htk import Definition, read_master_labels
from asrkit.corpus.labels import SUFFIXES, LabelFile
from asrkit.errors import AsrkitError
from asrkit.scratch import DiskDict
from asrkit.text import as_id


def path_id(path: Path) -> str:
    """A relative path without its suffix, as an id."""
    name = path.as_posix().removesuffix(path.suffix)
    return as_id(name.encode(errors="replace").decode())  # file names need not be Unicode


def file_entries(paths: Iterable[Path], root: Path) -> Iterator[Entry]:
    """Ids are paths below `root`. A video of the same name may lie beside a recording."""
    entries = DiskDict[Entry]()
    for path in paths:
        key = path_id(path.relative_to(root))
        if entries.add(key, Entry(key, path)):
            continue
        twin = entries.get(key)
        assert twin and twin.path
        if twin.video or is_video(twin.path) == is_video(path):
            other = twin.video if twin.video and is_video(path) else twin.path
            raise AsrkitError(f"{other} and {path} would share the id {key}. Rename one.")
        sound, video = sorted([twin.path, path], key=is_video)
        entries.update(key, Entry(key, sound, video=video))
    return entries.values()


def with_labels(
    entries: Iterable[Entry], root: Path, labels: Path | None, encoding: str
) -> Iterator[Entry]:
    """Add the label files that lie beside the recordings, in the folder `labels`, or in an MLF."""
    if labels is None:
        yield from (
            e._replace(labels=_label_files(e.path, encoding)) if e.path else e for e in entries
        )
        return
    named: dict[str, tuple[LabelFile, ...]]
    wild: list[Definition] = []
    if labels.is_dir():
        paths = (path for path in labels.rglob("*") if path.suffix.lower() in SUFFIXES)
        named = {path_id(path.relative_to(labels)): _label_files(path, encoding) for path in paths}
    else:
        definitions = read_master_labels(labels, encoding)
        wild = [x for x in definitions if x.is_wild]
        named = {
            x.name: (LabelFile(labels, x.body, encoding),) for x in definitions if not x.is_wild
        }
    find = matcher(named, str(labels))
    owners: dict[str, str] = {}
    top, first, any_found = as_id(root.resolve().name), "", False
    for entry in entries:
        name, first = find(f"{top}/{entry.id}"), first or entry.id
        if name and owners.setdefault(name, entry.id) != entry.id:
            raise AsrkitError(
                f"{name} in {labels} fits both {owners[name]} and {entry.id}. Add their folders."
            )
        files = named[name] if name else _by_wildcard(wild, entry.id, top, labels, encoding)
        any_found = any_found or bool(files)
        yield entry._replace(labels=files)
    if first and not any_found:
        raise AsrkitError(f"nothing in {labels} is named like {first}. Check --labels.")


def _by_wildcard(
    definitions: list[Definition], key: str, top: str, master: Path, encoding: str
) -> tuple[LabelFile, ...]:
    """The labels of the first pattern that fits. The top folder's name is tried only after all."""
    for path in (key, f"{top}/{key}"):
        for definition in (x for x in definitions if x.fits(path)):
            if not definition.folder:
                return (LabelFile(master, definition.body, encoding),)
            endings = _endings(path)[::-1]
            for ending in endings if definition.nested else endings[:1]:
                if files := _label_files(definition.folder / f"{ending}.lab", encoding):
                    return files
    return ()


def matcher(names: Iterable[str], where: str) -> Callable[[str], str | None]:
    """A function that finds, of the names with a path's last part, the one that ends most alike."""
    by_ending = defaultdict(list)
    for name in names:
        for ending in _endings(name):
            by_ending[ending].append(name)

    def find(path: str) -> str | None:
        ending = next((ending for ending in _endings(path) if ending in by_ending), None)
        found = by_ending[ending] if ending else []
        if len(found) > 1 and ending not in found:
            raise AsrkitError(
                f"{path} could be {found[0]} or {found[1]} in {where}. Add its folder to the name."
            )
        return found[0] if len(found) == 1 else ending

    return find


def _endings(path: str) -> list[str]:
    parts = path.split("/")
    return ["/".join(parts[i:]) for i in range(len(parts))]


def _is_file(name: str) -> bool:
    """Most guesses are wrong, which this tells in a third of the time that a Path takes."""
    return os.access(name, os.F_OK) and Path(name).is_file()


def _label_files(path: Path, encoding: str) -> tuple[LabelFile, ...]:
    stem = str(path).removesuffix(path.suffix)
    found = (next(filter(_is_file, (stem + x, stem + x.upper())), None) for x in SUFFIXES)
    return tuple(LabelFile(Path(file), None, encoding) for file in found if file)
