"""A picture at each n, with the discriminator's scores."""

from dataclasses import dataclass

import numpy as np
import torch

from polcli.inference.choice import choose, scored
from polcli.inference.pipeline import device_of, evidence, in_range, process, region_of, working_size
from polcli.inference.steps import ChainStep, Options
from polcli.inference.views import Stored
from polcli.model.task import Task


@dataclass(frozen=True)
class Stop:
    n: int
    score: float
    chosen: bool
    pixels: np.ndarray  # float32 (H, W, 3)


@torch.inference_mode()
def sweep(pixels: np.ndarray, task: Task, last: int, options: Options, longest_side: int) -> list[Stop]:
    """From n = 0 to `last`. Results are shrunk, where they must be, to `longest_side`."""
    device = device_of([ChainStep(task, None)])
    source = Stored(in_range(pixels), device)
    size = working_size(source.whole, task, options)
    z = evidence(source if size == source.whole.size else source.resized(*size), task.block.spec.multiple)
    chosen = choose(task, z)[0]
    height, width = region_of(source.whole.size, options).size
    scale = min(1, longest_side / max(height, width))
    stops = []
    for n, (score, _) in enumerate(scored(task, z, last)):
        result = Stored(process(pixels, [ChainStep(task, n)], options)[0], device)
        shown = result.resized(max(1, round(height * scale)), max(1, round(width * scale)))
        stops.append(
            Stop(n, score, n == chosen, shown.regions([shown.whole])[0].permute(1, 2, 0).cpu().numpy())
        )
    return stops
