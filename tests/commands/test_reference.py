"""docs/commands.md is made from --help. Run this file to write it again."""

from pathlib import Path

import click

from polcli.commands.main import cli

REFERENCE = Path(__file__).parents[2] / "docs" / "commands.md"
# Their options are those of `restore`.
ALIKE = {"denoise", "deblock", "deblur"}


def sections(command, parent=None):
    context = click.Context(command, parent, command.name, terminal_width=100, help_option_names=["-h", "--help"])
    body = (
        f"{command.get_short_help_str()} The options are those of `restore`."
        if command.name in ALIKE
        else f"```\n{command.get_help(context)}\n```"
    )
    yield f"## {context.command_path}\n\n{body}\n"
    for child in getattr(command, "commands", {}).values():
        yield from sections(child, context)


def reference():
    return "\n".join(["# Commands\n\nMade from `--help` by `tests/commands/test_reference.py`.\n", *sections(cli)])


def test_the_reference_is_current():
    assert REFERENCE.read_text("utf-8") == reference()


if __name__ == "__main__":
    REFERENCE.write_text(reference(), "utf-8")
