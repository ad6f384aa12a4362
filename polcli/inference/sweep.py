"""A picture at each n, with the discriminator's scores."""

from dataclasses import dataclass, replace

import numpy as np

from polcli.inference.choice import choose, scored, with_source
from polcli.inference.engines import engine_for
from polcli.inference.pipeline import evidence, in_range, process, region_of, working_size
from polcli.inference.steps import ChainStep, Options
from polcli.inference.views import Power, hand_over


@dataclass(frozen=True)
class Stop:
    n: int
    score: float
    chosen: bool
    pixels: np.ndarray  # float32 (H, W, 3)


def sweep(pixels: np.ndarray, step: ChainStep, last: int, options: Options, longest_side: int) -> list[Stop]:
    """From n = 0 to `last`. Results are shrunk, where they must be, to `longest_side`."""
    source, engine = in_range(pixels), engine_for(step.task, options.device, step.to)
    height, width = region_of(source.whole.size, options).size
    scale = min(1, longest_side / max(height, width))
    size = working_size(source.whole, step.task, options)
    z = evidence(source if size == source.whole.size else source.resized(*size), [step], options.device)
    step = with_source(step, engine, z)
    hand_over(z, [], Power(step, engine, last))
    chosen = choose(step, engine, z)[0]
    stops = []
    for n, (score, _) in enumerate(scored(step, engine, z, last)):
        result = in_range(process(pixels, [replace(step, n=n)], options)[0])
        shown = result.resized(max(1, round(height * scale)), max(1, round(width * scale)))
        stops.append(Stop(n, score, n == chosen, shown.regions([shown.whole])[0].transpose(1, 2, 0)))
    return stops
