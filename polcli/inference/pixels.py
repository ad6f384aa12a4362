"""One array of samples on its way: choose, render, and finish into the type that it came in."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from polcli.errors import PolcliError
from polcli.images.ranges import Range, rounded
from polcli.inference.canvas import Canvas
from polcli.inference.chain import Step
from polcli.inference.choose import Choice, choose
from polcli.inference.enlarging import brought_back
from polcli.inference.options import Options
from polcli.inference.render import render
from polcli.inference.resizing import working_size
from polcli.inference.tiling import Box, Piece

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


@dataclass(frozen=True)
class Plan:
    """A picture about which all has been decided. Only the steps of `choice` are still to be rendered."""

    steps: list[Step]  # all of the chain's
    canvas: Canvas
    working: Canvas  # the same, at the size at which those steps work
    choice: Choice

    def pieces(self, region: Box, options: Options) -> Iterator[Piece]:
        if self.working is self.canvas or not any(step.n for step in self.choice.steps):
            return render(self.canvas, self.choice, region, options)
        small = Canvas.of(render(self.working, self.choice, self.working.whole, options), self.working.whole)
        return brought_back(self.canvas, self.working, small, self.steps[-1].task, region)

    def rendered(self, options: Options) -> Canvas:
        return Canvas.of(self.pieces(self.canvas.whole, options), self.canvas.whole, self.canvas.is_coarse)


def groups(steps: Sequence[Step], size: tuple[int, int], options: Options) -> list[list[Step]]:
    """Neighbours that work at one size, and so can share an embedding."""

    def key(step: Step) -> object:
        working = working_size(size, step.task, options)
        return working, working == size or (step.task.large_result, step.task.crisp)

    return [list(group) for _, group in groupby(steps, key)]


@np.errstate(all="ignore")
def decide(canvas: Canvas, steps: Sequence[Step], options: Options) -> Plan:
    """Where a chain changes size, what came before has to be rendered, because the next step is judged on it."""
    plan = None
    for group in groups(steps, canvas.whole.size, options):
        if plan and any(step.n for step in plan.choice.steps):
            canvas = plan.rendered(options)
        working = canvas.resized(*working_size(canvas.whole.size, group[0].task, options))
        choice = choose(working, group, options.device)
        plan = Plan([*(plan.steps if plan else ()), *choice.steps], canvas, working, choice)
    assert plan
    return plan


def changes(steps: Sequence[Step], options: Options) -> bool:
    return bool(options.strength) and any(step.n and step.strength for step in steps)


@np.errstate(all="ignore")
def finish(source: Canvas, plan: Plan, region: Box, options: Options, dtype: np.dtype) -> np.ndarray:
    """`region` of the result, with the channels and the black and white of `source`."""
    range = source.range or Range(0, 1)
    channels = source.pixels.shape[2]
    output = np.empty((*region.size, channels), dtype)
    for box, planes in plan.pieces(region, options):
        if not np.isfinite(planes.sum()):
            most = max(step.n or 0 for step in plan.steps)
            raise PolcliError(f"The task gave values that are not finite at n = {most}; use a smaller n.")
        planes = (planes.mean(0, keepdims=True) if channels == 1 else planes).clip(0, 1)
        if options.grain or options.strength < 1:
            planes = _eased(source.planes(box)[:channels], planes, options)
        values = rounded(range.from_unit(planes, source.pixels[box.slices()].transpose(2, 0, 1)), dtype)
        for channel, plane in enumerate(values):  # plane by plane is several times as fast as transposing
            output[*box.slices(region), channel] = plane
        options.advance(box.area)
    return output


def _eased(before: np.ndarray, after: np.ndarray, options: Options) -> np.ndarray:
    """Grain comes back equally to each channel, which leaves the colour as it is."""
    if options.grain:
        removed = before - after
        after = (after + options.grain * (np.tensordot(_LUMA, removed, 1) if len(after) == 3 else removed)).clip(0, 1)
    return before + options.strength * (after - before)
