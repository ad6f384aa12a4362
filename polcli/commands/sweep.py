"""`polcli sweep`."""

from pathlib import Path

import click

from polcli.commands.console import say
from polcli.commands.options import CROP, DEVICE, DOMAINS, OVERWRITE, RANGE, SCALE, SIZE
from polcli.errors import PolcliError

_MILLISECONDS, _MILLISECONDS_ON_CHOICE = 250, 1500


@click.command()
@click.option("--task", required=True, metavar="TASK", help="A task, or a chain, of which the last step is swept.")
@DOMAINS
@SCALE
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
@RANGE
@OVERWRITE
@DEVICE
def sweep(
    task: str,
    to: str | None,
    source: str | None,
    scale: int | None,
    picture: str,
    output: Path | None,
    last: int | None,
    crop: tuple[int, int, int, int] | None,
    size: int | None,
    range: tuple[float, float] | None,
    overwrite: bool,
    device: str,
) -> None:
    """Show a picture at each n, with the discriminator's scores and its choice.

    A large picture's restoration is shown at 100%, where it changes most. A translation is shrunk to 640 px.
    """
    from polcli.atomic import check_writable, real_place, writing
    from polcli.batch.plan import open_source
    from polcli.devices import find_device
    from polcli.images import colour
    from polcli.images.folders import identity
    from polcli.images.formats import format_named
    from polcli.images.picture import Frame
    from polcli.inference import sweep as sweeping
    from polcli.inference.chain import Route, load_chain
    from polcli.inference.frames import canvas_of, last_enlargement, previewed
    from polcli.inference.options import Options
    from polcli.inference.scaling import output_sizes
    from polcli.model.discriminators import GainSpec
    from polcli.showing import sheets

    output = output or Path(picture).parent / f"{Path(picture).stem}.sweep.png"
    format = format_named(output.suffix)
    if output.exists() and identity(real_place(output)) == identity(Path(picture)):
        raise PolcliError(f"The sheet would replace its input {picture}; choose another -o.")
    check_writable(output, overwrite)
    options = Options(find_device(device), crop=crop, size=size, range=range)
    steps, opened = load_chain(task, None, Route(to, source, scale=scale)), open_source(picture)
    header = opened.inspect()
    output_sizes(header.sizes[:1], steps, options, picture)
    frame = opened.read(header, options.given_range).frames[0]
    if frame.is_cmyk:
        frame = colour.cmyk_to_rgb(frame)
    frame, options = previewed(frame, steps, options)
    frame, done = last_enlargement(frame, steps, options)
    steps = steps[len(done) :]
    step, stops = sweeping.sweep(canvas_of(frame, steps), steps, last, options)

    discriminator = step.running.discriminator
    score = "{:+.2f} dB to gain" if isinstance(discriminator, GainSpec) else "score {:+.2f}" if discriminator else ""
    cells = []
    for stop in stops:
        label = f"n = {stop.n}   {score.format(stop.score)}{'   auto' if stop.chosen else ''}"
        seen = colour.as_seen(Frame(stop.pixels.clip(0, 1), tags=frame.tags)).pixels
        cells.append(sheets.labelled(label, seen, stop.chosen, 200))
    if format.name in ("GIF", "WebP"):
        times = [_MILLISECONDS_ON_CHOICE if stop.chosen else _MILLISECONDS for stop in stops]
        data = sheets.encoded(str(output), cells, format, times)
    else:
        data = sheets.encoded(str(output), [sheets.wrapped(cells)], format)
    with writing(real_place(output), overwrite, [opened.content] if isinstance(opened.content, Path) else []) as file:
        file.write(data)
    say(
        f"Wrote {output}." if step.running is step.task else f"Wrote {output}, with the specialist {step.running.name}."
    )
