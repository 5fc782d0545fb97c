"""Bringing the rules that a JSGF grammar imports from other files into it."""

from pathlib import Path

from asrkit.errors import AsrkitError
from asrkit.language.jsgf import Grammar, Reference, is_jsgf, parse_grammar
from asrkit.text import read_text


def with_imports(main: Grammar, path: Path, encoding: str) -> Grammar:
    """A grammar, read from `path`, with the rules of all that it imports, however indirectly.

    Grammar ``a.b`` is the file ``a/b.gram`` beside the main one, or else ``b.gram``.
    """
    return _resolved(main, path, encoding)[0]


def imported_files(path: Path, encoding: str) -> list[Path]:
    """The other files that a grammar is read from; none for a list of phrases."""
    text = read_text(path, encoding)
    return _resolved(parse_grammar(text, str(path)), path, encoding)[1] if is_jsgf(text) else []


def _resolved(main: Grammar, path: Path, encoding: str) -> tuple[Grammar, list[Path]]:
    rules = dict(main.rules)
    files = {path: ("", main)}  # each with the prefix of its rules' names
    pending = list(files.values())
    for prefix, grammar in pending:
        for wanted in grammar.imports:
            where = f"{grammar.name}, line {wanted.line}: <{wanted.name}>"
            full_name, _, rule = wanted.name.rpartition(".")
            *package, name = full_name.split(".")
            places = [path.parent.joinpath(*folders, f"{name}.gram") for folders in (package, [])]
            if not (file := next(filter(Path.is_file, places), None)):
                raise AsrkitError(f"{where} needs {places[0]}. Put it there, or correct the name.")
            if file not in files:
                theirs = f"{file}: "
                files[file] = theirs, parse_grammar(read_text(file, encoding), str(file), theirs)
                pending.append(files[file])
                rules |= files[file][1].rules
            theirs, imported = files[file]
            public = [x.removeprefix(theirs) for x in imported.public]
            if rule not in (*public, "*"):
                raise AsrkitError(f"{where} is not a public rule of {file}. Make it one.")
            for own in public:
                target = Reference(theirs + own, wanted.line)
                rules[f"{prefix}{full_name}.{own}"] = rules[f"{prefix}{name}.{own}"] = target
                if rule in (own, "*"):
                    rules.setdefault(prefix + own, target)  # a local rule hides an imported one
    return main._replace(rules=rules), list(files)[1:]
