"""Print docs/commands.md from each command's --help."""

import click

from asrkit.cli import COMMANDS, cli

settings = cli.context_settings | {"terminal_width": 100}
root = click.Context(cli, info_name="asrkit", **settings)
print("# Commands\n\n`make docs` writes this page from `--help`.")
for name in COMMANDS:
    command = cli.get_command(root, name)
    assert command is not None
    print(f"\n## {name}\n\n```text\n{click.Context(command, root, name).get_help()}\n```")
