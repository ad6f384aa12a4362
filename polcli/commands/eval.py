"""`polcli eval`."""

import json
from pathlib import Path
from typing import Any

import click
from rich.console import Console
from rich.table import Column, Table

from polcli.commands.console import progress_bar, say
from polcli.commands.options import DEVICE
from polcli.text import printable

_ROWS = {
    "pictures": ("Pictures", "d", ""),
    "psnr": ("PSNR (dB)", ".2f", "higher"),
    "ssim": ("SSIM", ".4f", "higher"),
    "niqe": ("NIQE", ".2f", "lower"),
    "psnr_gain": ("PSNR gain (dB)", "+.2f", "higher"),
    "ssim_gain": ("SSIM gain", "+.4f", "higher"),
    "niqe_gain": ("NIQE gain", "+.2f", "higher"),
    "fid": ("FID", ".1f", "lower"),
    "kid": ("KID", ".4f", "lower"),
    "inception_score": ("Inception Score", ".2f", "higher"),
}


@click.command("eval")
@click.argument("outputs", type=Path)
@click.option("--input", "inputs", type=Path, metavar="DIR", help="What they were made from: adds the gain over it.")
@click.option("--reference", type=Path, metavar="DIR", help="Clean pictures of the same stems: adds PSNR and SSIM.")
@click.option(
    "--target",
    type=Path,
    metavar="DIR",
    help="Pictures of the wanted kind: adds FID, KID and Inception Score.",
)
@click.option("--pristine", type=Path, metavar="PATH", help="NIQE's model: an .npz file, or a folder to fit one to.")
@DEVICE
@click.option("--per-picture", is_flag=True, help="Also give a row, or a JSON line, for each picture.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON lines; the last is for the whole folder.")
def eval_(device: str, per_picture: bool, as_json: bool, **given: Any) -> None:
    """Measure the pictures in OUTPUTS. On their own they get NIQE."""
    from polcli.metrics.evaluate import Folders, evaluate

    folders = Folders(**given)
    with progress_bar() as bar:
        whole, each = evaluate(folders, device, lambda items: bar.track(items, description=""))
    if folders.target:
        from polcli.metrics.inception import CAVEAT

        say(CAVEAT)
    if as_json:
        for path, figures in each.items() if per_picture else ():
            click.echo(json.dumps({"picture": str(path), **figures}))
        click.echo(json.dumps(whole))
        return

    console = Console(markup=False, emoji=False, highlight=False)
    if per_picture:
        keys = [key for key in _ROWS if key in next(iter(each.values()))]
        rows = Table(Column("Picture", overflow="fold"), *(_ROWS[key][0] for key in keys), box=None, pad_edge=False)
        for path, figures in each.items():
            name = path.relative_to(folders.outputs) if path != folders.outputs else path
            rows.add_row(printable(str(name)), *(_shown(key, figures[key], "-") for key in keys))
        console.print(rows, "")
    table = Table("Measure", "Value", "Better is", box=None, pad_edge=False)
    for key in (key for key in _ROWS if key in whole):
        table.add_row(_ROWS[key][0], _shown(key, whole[key], "too small or flat"), _ROWS[key][2])
    console.print(table)


def _shown(key: str, value: float | None, missing: str) -> str:
    return missing if value is None else format(value, _ROWS[key][1])
