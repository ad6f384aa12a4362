"""`polcli translate`."""

from typing import Any

import click

from polcli.commands.applying import APPLYING, run
from polcli.commands.options import ROUTE, TASK


@click.command()
@TASK
@ROUTE
@APPLYING
def translate(task: str, **options: Any) -> None:
    """Run any task, such as horse2zebra or one that you trained.

    INPUT is a picture, a folder, or - for stdin.
    """
    run(task, f"translate --task {task}", **options)
