"""Listing the utterances of a folder of recordings, each with its own transcript files."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from asrkit.corpus.entry import Entry, is_video
from asrkit.corpus.labels import SUFFIXES, LabelFile, read_master_labels
from asrkit.errors import AsrkitError
from asrkit.text import as_id


def path_id(path: Path) -> str:
    """A relative path without its suffix, as an id."""
    name = path.as_posix().removesuffix(path.suffix)
    return as_id(name.encode(errors="replace").decode())  # file names need not be Unicode


def file_entries(paths: list[Path], root: Path) -> list[Entry]:
    """Ids are paths below `root`. A video of the same name may lie beside a recording."""
    entries: dict[str, Entry] = {}
    for path in sorted(paths, key=is_video):
        key = path_id(path.relative_to(root))
        if not ((twin := entries.get(key)) and twin.path):
            entries[key] = Entry(key, path)
        elif twin.video or is_video(twin.path) or not is_video(path):
            raise AsrkitError(f"{twin.path} and {path} would share the id {key}. Rename one.")
        else:
            entries[key] = replace(twin, video=path)
    return list(entries.values())


def with_labels(entries: list[Entry], root: Path, labels: Path | None) -> list[Entry]:
    """Add the label files that lie beside the recordings, in the folder `labels`, or in an MLF."""
    if labels is None:
        return [replace(e, labels=_label_files(e.path)) if e.path else e for e in entries]
    named: dict[str, tuple[LabelFile, ...]]
    if labels.is_dir():
        paths = (path for path in labels.rglob("*") if path.suffix.lower() in SUFFIXES)
        named = {path_id(path.relative_to(labels)): _label_files(path) for path in paths}
    else:
        named = {name: (file,) for name, file in read_master_labels(labels).items()}
    find = matcher(named, str(labels))
    owners: dict[str, str] = {}
    labelled = []
    for entry in entries:
        name = find(f"{as_id(root.resolve().name)}/{entry.id}")
        if name and owners.setdefault(name, entry.id) != entry.id:
            raise AsrkitError(
                f"{name} in {labels} fits both {owners[name]} and {entry.id}. Add their folders."
            )
        labelled.append(replace(entry, labels=named[name]) if name else entry)
    if entries and not owners:
        raise AsrkitError(f"nothing in {labels} is named like {entries[0].id}. Check --labels.")
    return labelled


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


def _label_files(path: Path) -> tuple[LabelFile, ...]:
    choices = ((path.with_suffix(suffix), path.with_suffix(suffix.upper())) for suffix in SUFFIXES)
    found = (next(filter(Path.is_file, pair), None) for pair in choices)
    return tuple(LabelFile(file) for file in found if file)
