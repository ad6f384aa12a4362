"""Options that several commands share."""

from collections.abc import Callable
from typing import Any

import click

Decorator = Callable[[Any], Any]


def stack(*decorators: Decorator) -> Decorator:
    """Several options as one, shown in the order given."""

    def decorate(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


DEVICE = click.option("--device", default="auto", metavar="NAME", help="auto, cpu, cuda, cuda:1 or mps.")


def _parse_crop(ctx: click.Context, parameter: click.Parameter, text: str | None) -> tuple[int, ...] | None:
    if text is None:
        return None
    numbers = [part.strip() for part in text.split(",")]
    if len(numbers) != 4 or not all(map(str.isdecimal, numbers)):
        raise click.BadParameter("give X,Y,W,H in pixels, such as 100,50,400,300.")
    return tuple(map(int, numbers))


CROP = click.option(
    "--crop", callback=_parse_crop, metavar="X,Y,W,H", help="Preview this region, with the whole picture's n."
)


def _parse_range(ctx: click.Context, parameter: click.Parameter, text: str | None) -> tuple[float, float] | None:
    if text is None:
        return None
    try:
        low, high = map(float, text.split(","))
    except ValueError:
        raise click.BadParameter("give the values of black and white, such as 0,4095.") from None
    return low, high


RANGE = click.option(
    "--range",
    callback=_parse_range,
    metavar="LOW,HIGH",
    help="The values of black and white; found from the data by default.",
)
SIZE = click.option(
    "--size",
    type=click.IntRange(0, 16384),
    metavar="PIXELS",
    help="The shorter side at which the block works; 0 is the picture's own. The default is the task's.",
)
TASK = click.option("--task", required=True, metavar="TASK", help="A shipped task's name, or a task file.")
DOMAINS = stack(
    click.option("--to", metavar="DOMAIN", help="The target, for a task with domains such as species."),
    click.option("--from", "source", metavar="DOMAIN", help="The source; by default the task detects it."),
)
SCALE = click.option(
    "--scale", type=int, metavar="2|3|4", help="For a task that enlarges; by default its own, 2 for upscale."
)
ROUTE = stack(
    DOMAINS,
    SCALE,
    click.option("--recycle", is_flag=True, help="Feed the output of a task with domains through it again."),
    click.option("--refiner", metavar="FILE", help="Finish with a task from 'polcli train refiner'."),
)
OVERWRITE = click.option("--overwrite", is_flag=True, help="Replace existing outputs.")
