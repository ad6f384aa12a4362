"""`polcli sweep`."""

import math
from pathlib import Path

import click

from polcli.commands.console import say
from polcli.commands.options import CROP, DEVICE, DOMAINS, OVERWRITE, SIZE, TASK
from polcli.errors import PolcliError

_LONGEST_SIDE = 640
_MILLISECONDS, _MILLISECONDS_ON_CHOICE = 250, 1500


@click.command()
@TASK
@DOMAINS
@click.argument("picture", metavar="INPUT")
@click.option(
    "-o",
    "--output",
    type=Path,
    metavar="FILE",
    help="A sheet; .gif and .webp animate. INPUT.sweep.png by default.",
)
@click.option(
    "--n",
    "last",
    type=click.IntRange(1, 100),
    metavar="N",
    help="The last n; by default the largest trained.",
)
@CROP
@SIZE
@OVERWRITE
@DEVICE
def sweep(
    task: str,
    to: str | None,
    source: str | None,
    picture: str,
    output: Path | None,
    last: int | None,
    crop: tuple[int, int, int, int] | None,
    size: int | None,
    overwrite: bool,
    device: str,
) -> None:
    """Show a picture at each n, with the discriminator's scores and its choice.

    Each is shown at up to 640 px; use --crop to judge a large photo's noise.
    """
    import numpy as np

    from polcli.atomic import check_writable, writing
    from polcli.devices import find_device
    from polcli.images import colour, sheets
    from polcli.images.folders import identity
    from polcli.images.formats import format_named
    from polcli.images.picture import Frame, Picture
    from polcli.images.write import encode
    from polcli.inference import sweep as sweeping
    from polcli.inference.jobs import open_source, real_place
    from polcli.inference.steps import Options, Route, load_step, routed

    output = output or Path(picture).parent / f"{Path(picture).stem}.sweep.png"
    format = format_named(output.suffix)
    if output.exists() and identity(real_place(output)) == identity(Path(picture)):
        raise PolcliError(f"The sheet would replace its input {picture}; choose another -o.")
    check_writable(output, overwrite)
    (step,) = routed([load_step(task, None)], Route(to, source))
    frame = open_source(picture).read().frames[0]
    pixels = (colour.cmyk_to_rgb(frame) if frame.is_cmyk else colour.to_srgb(frame)).pixels
    stops = sweeping.sweep(
        pixels,
        step,
        last or step.task.n_max,
        Options(find_device(device), crop=crop, size=size),
        _LONGEST_SIDE,
    )

    score = "{:+.2f} dB to gain" if step.task.discriminator.kind == "gain" else "score {:+.2f}"
    cells = [
        sheets.labelled(
            f"n = {stop.n}   {score.format(stop.score)}{'   auto' * stop.chosen}",
            stop.pixels,
            stop.chosen,
            200,
        )
        for stop in stops
    ]
    if format.name in ("GIF", "WebP"):
        times = [_MILLISECONDS_ON_CHOICE if stop.chosen else _MILLISECONDS for stop in stops]
        frames = [Frame(np.asarray(cell), milliseconds=time) for cell, time in zip(cells, times, strict=True)]
    else:
        columns = math.ceil(len(cells) / max(1, math.isqrt(len(cells) // 2)))
        frames = [Frame(np.asarray(sheets.grid([cells[at : at + columns] for at in range(0, len(cells), columns)])))]
    data, _ = encode(str(output), Picture(frames, format.name, False, len(frames) > 1), format, None, False)
    with writing(real_place(output), overwrite) as file:
        file.write(data)
    say(f"Wrote {output}.")
