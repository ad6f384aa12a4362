"""A picture at each n of a chain's last step, with the discriminator's scores."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from polcli.inference.canvas import Canvas
from polcli.inference.chain import Step, restores
from polcli.inference.choose import Choice, Evidence, Scored, best
from polcli.inference.embedded import Embedder
from polcli.inference.enlarging import brought_back
from polcli.inference.options import Options
from polcli.inference.pixels import decide, groups
from polcli.inference.render import render
from polcli.inference.resizing import working_size
from polcli.inference.tiling import Box
from polcli.model import formula
from polcli.showing.comparison import busiest_places

_LONGEST_SIDE = 640
_WINDOW = 400  # the side of what is shown of a larger restoration


@dataclass(frozen=True)
class Stop:
    n: int
    score: float
    chosen: bool
    pixels: np.ndarray  # float32 (H, W, 3)


@np.errstate(all="ignore")
def sweep(canvas: Canvas, steps: Sequence[Step], last: int | None, options: Options) -> tuple[Step, list[Stop]]:
    """The swept step, settled, and the stops from n = 0 to `last`, which is by default the largest trained."""
    region = options.region_of(canvas.whole.size)
    shared = groups(steps, canvas.whole.size, options)[-1]
    if earlier := steps[: -len(shared)]:
        canvas = decide(canvas, earlier, options).rendered(options)
    working = canvas.resized(*working_size(canvas.whole.size, steps[-1].task, options))

    evidence = Evidence(working, shared, options.device)
    for step in shared[:-1]:
        evidence.settle(step)
    step = evidence.directed(steps[-1])
    last = last or step.n or step.running.n_max
    path = list(evidence.scored(step, max(last, step.running.n_max)))
    step = replace(step, n=best(step, path).n)

    if restores([step]) and max(region.size) > _LONGEST_SIDE:  # shrinking would hide the damage and its cure
        region = _most_changed(canvas, working, [*evidence.passed, replace(step, n=step.n or 1)], region, options)
    scale = min(1, _LONGEST_SIDE / max(region.size))
    if working is canvas:
        results = _results(evidence, path, replace(step, n=last), region, options)
        shown = (each.resized(*region.scaled(scale).size) for each in results)
    else:
        small, part = canvas.resized(*canvas.whole.scaled(scale).size), region.scaled(scale)
        part = part.within(small.whole)
        results = _results(evidence, path, replace(step, n=last), working.whole, options)
        shown = (Canvas.of(brought_back(small, working, each, step.task, part), part) for each in results)
    stops = [Stop(n, score, n == step.n, each.pixels) for (n, score, _), each in zip(path, shown, strict=False)]
    return step, stops


def _results(evidence: Evidence, path: list[Scored], step: Step, region: Box, options: Options) -> Iterator[Canvas]:
    """`region` of the working picture at each n up to the step's."""
    if evidence.is_whole:  # scoring has done the work
        embedder, embeddings = evidence.embedder, (each.tiles for each in path[: 1 + (step.n or 0)])
    else:
        steps = [*evidence.passed, replace(step, strength=1)]
        embedder = Embedder(evidence.embedder.canvas, steps, options.device)
        every = formula.embeddings(embedder.encode([embedder.needed(region, steps)]), embedder.chain(steps))
        embeddings = (tiles for tiles in islice(every, sum(each.n or 0 for each in evidence.passed), None))
    start, leave = None, embedder.power(step, [], 0).leave
    for tiles in embeddings:
        start = start or tiles
        yield Canvas(embedder.decode(leave(start, tiles)).part(region)[0].transpose(1, 2, 0))


def _most_changed(canvas: Canvas, working: Canvas, steps: list[Step], region: Box, options: Options) -> Box:
    scale = working.whole.bottom / canvas.whole.bottom
    part = region.scaled(scale).within(working.whole)
    change = np.empty(part.size, np.float32)
    for box, planes in render(working, Choice(steps, None), part, options):
        change[box.slices(part)] = np.abs(planes - working.planes(box)).sum(0)
    ((rows, columns),) = busiest_places(change, round(_WINDOW * scale), 1)
    place = Box(rows.start, columns.start, rows.stop, columns.stop).moved(part.top, part.left)
    return place.scaled(1 / scale).within(region)
