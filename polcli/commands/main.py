"""The `polcli` command, and how its failures become messages and exit statuses."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from polcli.commands import chain, eval, export, restore, sweep, tasks, train, translate
from polcli.commands.console import say
from polcli.commands.streams import guard_streams
from polcli.errors import PolcliError, UsageError
from polcli.text import printable


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except click.exceptions.NoArgsIsHelpError:
        raise
    except click.UsageError as error:  # Click quotes arguments, which a wildcard can fill with any file's name
        raise click.UsageError(printable(error.format_message()), error.ctx) from error
    except UsageError as error:
        raise click.UsageError(printable(str(error))) from error
    except PolcliError as error:
        say(f"Error: {error}", "red")
        raise click.exceptions.Exit(1) from error
    except OSError as error:
        subject = f"{error.filename} cannot be used" if error.filename else "A file or stream cannot be used"
        say(f"Error: {subject} ({error.strerror or error}); check the path.", "red")
        raise click.exceptions.Exit(1) from error
    except KeyboardInterrupt:
        say("Interrupted.")
        raise click.exceptions.Exit(130) from None


class _Polcli(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _explained():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with _explained():
            return super().invoke(ctx)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group("polcli", cls=_Polcli, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="polcli")
def cli() -> None:
    """Restore and translate pictures, offline.

    \b
    polcli restore holiday/ --compare holiday.html
    polcli denoise photo.jpg
    polcli upscale small.jpg --scale 4
    polcli translate --task horse2zebra horse.jpg
    """


for command in (
    restore.restore,
    restore.denoise,
    restore.deblock,
    restore.deblur,
    restore.upscale,
    translate.translate,
    chain.chain,
    sweep.sweep,
    tasks.tasks,
    train.train,
    eval.eval_,
    export.export,
):
    cli.add_command(command)


def main() -> None:
    guard_streams()
    cli(prog_name="polcli")
