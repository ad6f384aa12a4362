"""What the benchmarks share."""

from functools import cache
from pathlib import Path
from statistics import fmean

import numpy as np

from polcli.images.folders import list_pictures
from polcli.images.picture import Frame
from polcli.images.read import read_rgb
from polcli.inference.chain import Route, Step, load_chain
from polcli.inference.frames import process_frame
from polcli.inference.options import Options
from polcli.metrics.psnr import psnr
from polcli.model.task import Task

IMAGENET = {"cat": range(281, 286), "dog": range(151, 269), "zebra": [340]}  # its classes


def load(folder: Path, every: int = 1) -> list[np.ndarray]:
    return [read_rgb(path) for path in list_pictures(folder)[::every]]


def applied(picture: np.ndarray, chain: str | Path, route: Route | None = None) -> tuple[np.ndarray, list[Step]]:
    """With auto-n on the CPU: the result, and what was chosen."""
    frame, steps = process_frame(Frame(picture), load_chain(chain, None, route), Options())
    return frame.pixels, steps


def mean_psnr(pictures, references) -> float:
    return fmean(psnr(*pair) for pair in zip(pictures, references, strict=True))


@cache
def multiply_adds(task: Task) -> int:
    """Per pixel and iteration, counted as direct convolution."""
    import torch
    from torch.utils.flop_counter import FlopCounterMode

    from polcli.model.modules import Block

    with FlopCounterMode(display=False) as counter:
        Block.of(task)(torch.zeros(1, 32, 32, 32))
    return counter.get_total_flops() // 2 // 64**2


def row(*cells) -> None:
    """A line of a Markdown table."""
    print(
        "| " + " | ".join(f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells) + " |", flush=True
    )
