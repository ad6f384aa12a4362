"""The `polcli` command, and how its failures become messages and exit statuses."""

from typing import Any

import click

from polcli.commands import chain, eval, export, restore, sweep, tasks, train, translate
from polcli.commands.console import printable, say
from polcli.errors import PolcliError, UsageError


class _Polcli(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except UsageError as error:
            raise click.UsageError(printable(str(error))) from error
        except PolcliError as error:
            say(f"Error: {error}", "red")
            ctx.exit(1)
        except OSError as error:
            if not error.filename:
                raise
            say(f"Error: {error.filename} cannot be used ({error.strerror}); check the path.", "red")
            ctx.exit(1)
        except KeyboardInterrupt:
            say("Interrupted.")
            ctx.exit(130)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group("polcli", cls=_Polcli, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="polcli")
def cli() -> None:
    """Restore and translate pictures, offline.

    \b
    polcli denoise photo.jpg
    polcli deblock holiday/ -o cleaned/
    polcli translate --task horse2zebra horse.jpg
    """


for command in (
    restore.denoise,
    restore.deblock,
    restore.deblur,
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
    cli(prog_name="polcli")
