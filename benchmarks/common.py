"""What the benchmarks share."""

from pathlib import Path
from statistics import fmean

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from polcli.images.folders import list_pictures
from polcli.images.picture import to_bytes, to_float
from polcli.images.read import read_rgb
from polcli.metrics.psnr import psnr
from polcli.model.modules import Block
from polcli.model.task import Task
from polcli.training.data.degradations import Degradation


def load(folder: Path, every: int = 1) -> list[np.ndarray]:
    return [read_rgb(path) for path in list_pictures(folder)[::every]]


def damage(pictures: list[np.ndarray], line: str) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Damaged and clean 8-bit pictures, the same in every run."""
    degrade, rng = Degradation([line]), np.random.default_rng(0)
    pairs = [degrade(to_float(picture), rng) for picture in pictures]
    return [to_bytes(damaged) for damaged, _ in pairs], [to_bytes(clean) for _, clean in pairs]


def mean_psnr(pictures, references) -> float:
    return fmean(psnr(*pair) for pair in zip(pictures, references, strict=True))


def multiply_adds(task: Task) -> int:
    """Per pixel and iteration, counted as direct convolution."""
    with FlopCounterMode(display=False) as counter:
        Block.of(task)(torch.zeros(1, 32, 32, 32))
    return counter.get_total_flops() // 2 // 64**2


def row(*cells) -> None:
    """A line of a Markdown table."""
    print(
        "| " + " | ".join(f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells) + " |",
        flush=True,
    )
