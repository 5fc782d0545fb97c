"""Print the path of the make rules for recipes."""

from importlib.resources import files
from pathlib import Path

import click


@click.command("rules")
@click.option(
    "--imports",
    type=click.Path(path_type=Path, readable=False),
    metavar="GRAMMAR",
    help="Print the files that a grammar imports instead, for the rules to watch.",
)
@click.option("--encoding", default="utf-8", metavar="NAME", help="The grammar's encoding.")
def command(imports: Path | None, encoding: str) -> None:
    """Print the path of the make rules, which a recipe takes with `include $(shell asrkit rules)`.

    \b
    Example:
      asrkit rules
    """
    paths = [Path(str(files("asrkit") / "rules.mk"))]
    if imports:
        from asrkit.language.jsgf_imports import imported_files

        paths = imported_files(imports, encoding)
    for path in paths:
        click.echo(path.as_posix().replace(" ", "\\ "))  # make would split it at a bare space
