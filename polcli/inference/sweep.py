"""A picture at each n, with the discriminator's scores."""

from dataclasses import dataclass

import numpy as np

from polcli.inference.choice import choose, scored
from polcli.inference.engines import engine_for
from polcli.inference.pipeline import evidence, in_range, process, region_of, working_size
from polcli.inference.steps import ChainStep, Options
from polcli.model.task import Task


@dataclass(frozen=True)
class Stop:
    n: int
    score: float
    chosen: bool
    pixels: np.ndarray  # float32 (H, W, 3)


def sweep(pixels: np.ndarray, task: Task, last: int, options: Options, longest_side: int) -> list[Stop]:
    """From n = 0 to `last`. Results are shrunk, where they must be, to `longest_side`."""
    source, engine = in_range(pixels), engine_for(task, options.device)
    height, width = region_of(source.whole.size, options).size
    scale = min(1, longest_side / max(height, width))
    size = working_size(source.whole, task, options)
    z = evidence(source if size == source.whole.size else source.resized(*size), [task], options.device)
    chosen = choose(task, engine, z)[0]
    stops = []
    for n, (score, _) in enumerate(scored(task, engine, z, last)):
        result = in_range(process(pixels, [ChainStep(task, n)], options)[0])
        shown = result.resized(max(1, round(height * scale)), max(1, round(width * scale)))
        stops.append(Stop(n, score, n == chosen, shown.regions([shown.whole])[0].transpose(1, 2, 0)))
    return stops
