"""Print the path of the make rules for recipes."""

from importlib.resources import files

import click


@click.command("rules")
def command() -> None:
    """Print the path of the make rules, which a recipe takes with `include $(shell asrkit rules)`.

    \b
    Example:
      asrkit rules
    """
    # make would split an include at a bare space.
    click.echo(str(files("asrkit") / "rules.mk").replace(" ", "\\ "))
