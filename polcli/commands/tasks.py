"""`polcli tasks`."""

import json

import click
from rich.console import Console
from rich.table import Table

from polcli.text import printable


@click.command()
@click.argument("task", required=False)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON line for each task.")
def tasks(task: str | None, as_json: bool) -> None:
    """List the shipped tasks, or describe one task or task file."""
    from polcli.model.catalogue import find_task, shipped_tasks
    from polcli.model.header import read_header

    table = Table("Task", "Aliases", "Trained n", "Size", "Parameters", "Description", box=None, pad_edge=False)
    for path in [find_task(task)] if task else shipped_tasks():
        about = read_header(path)
        domains = about.block.domains
        if as_json:
            keys = (
                "name",
                "aliases",
                "n_min",
                "n_max",
                "parameters",
                "size",
                "description",
                "purpose",
                "specialists",
                "scale",
            )
            line = {key: getattr(about, key) for key in keys} | {"domains": domains, "path": str(path.absolute())}
            click.echo(json.dumps(line))
        row = (
            about.name,
            ", ".join(about.aliases),
            f"{about.n_min} to {about.n_max}",
            f"{about.size} px" if about.size else "own",
            f"{about.parameters:,}",
            about.description + (f" Domains: {', '.join(domains)}." if domains else ""),
        )
        table.add_row(*map(printable, row))
        table.caption = printable(str(path)) if task else None
    if not as_json:
        Console(markup=False, emoji=False, highlight=False).print(table)
