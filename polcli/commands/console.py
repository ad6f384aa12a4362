"""Messages and progress, all on stderr. File names are users' text, so nothing is read as markup."""

import os

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn
from rich.table import Column

from polcli.text import printable

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def say(message: str, style: str | None = None) -> None:
    """Print a line. Control characters, which a file name may hold, are shown and not obeyed."""
    console.print(printable(message), style=style)


def progress_bar() -> Progress:
    return Progress(
        BarColumn(bar_width=24),
        TaskProgressColumn(),
        TimeRemainingColumn(),
        # The text gets what room is left, so that a long line of losses squeezes nothing else out.
        TextColumn("{task.description}", markup=False, table_column=Column(ratio=1, no_wrap=True)),
        expand=True,
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not console.is_terminal or os.environ.get("RANK", "0") != "0",
    )
