"""Messages and progress, all on stderr. File names are users' text, so nothing is read as markup."""

import os

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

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
        TextColumn("{task.description}", markup=False),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not console.is_terminal or os.environ.get("RANK", "0") != "0",
    )
