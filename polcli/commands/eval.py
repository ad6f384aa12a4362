"""`polcli eval`."""

import json
from pathlib import Path

import click
from rich.console import Console
from rich.table import Table

from polcli.commands.console import progress_bar, say
from polcli.commands.options import DEVICE

_ROWS = {
    "pictures": ("Pictures", "d", ""),
    "psnr": ("PSNR (dB)", ".2f", "higher"),
    "ssim": ("SSIM", ".4f", "higher"),
    "niqe": ("NIQE", ".2f", "lower"),
    "fid": ("FID", ".1f", "lower"),
    "kid": ("KID", ".4f", "lower"),
    "inception_score": ("Inception Score", ".2f", "higher"),
}


@click.command("eval")
@click.argument("outputs", type=Path)
@click.option("--reference", type=Path, metavar="DIR", help="Clean pictures of the same stems: adds PSNR and SSIM.")
@click.option(
    "--target",
    type=Path,
    metavar="DIR",
    help="Pictures of the wanted kind: adds FID, KID and Inception Score.",
)
@click.option("--pristine", type=Path, metavar="PATH", help="NIQE's model: an .npz file, or a folder to fit one to.")
@DEVICE
@click.option("--json", "as_json", is_flag=True, help="Print one JSON line.")
def eval_(
    outputs: Path,
    reference: Path | None,
    target: Path | None,
    pristine: Path | None,
    device: str,
    as_json: bool,
) -> None:
    """Measure the pictures in OUTPUTS. On their own they get NIQE."""
    from polcli.metrics.evaluate import evaluate

    with progress_bar() as bar:
        figures = evaluate(outputs, reference, target, pristine, device, lambda items: bar.track(items, description=""))
    if target:
        from polcli.metrics.inception import CAVEAT

        say(CAVEAT)
    if as_json:
        click.echo(json.dumps(figures))
        return
    table = Table("Measure", "Value", "Better is", box=None, pad_edge=False)
    for key, (name, style, better) in _ROWS.items():
        if key in figures:
            table.add_row(name, "too small or flat" if figures[key] is None else format(figures[key], style), better)
    Console().print(table)
