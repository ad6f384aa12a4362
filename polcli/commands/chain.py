"""`polcli chain`."""

from typing import Any

import click

from polcli.commands.applying import APPLYING, run
from polcli.commands.options import ROUTE


@click.command()
@click.argument("steps")
@ROUTE
@APPLYING
def chain(steps: str, **options: Any) -> None:
    """Run tasks one after another in the embedding.

    STEPS are names or task files with commas between. Each may have its own n and strength, as TASK[:N][@S]:
    denoise@0.6,zebra:20. --n serves the steps that have none.
    """
    run(steps, "chain denoise,zebra", **options)
