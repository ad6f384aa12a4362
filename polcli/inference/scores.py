"""What a task's discriminator makes of some tiles of one picture.

A discriminator is a few hundredths of the work and sees only samples, so it runs on the CPU on any device.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from polcli.engines.cpu import Compiled, compiled
from polcli.model.discriminators import GAIN_UNIT, GainSpec, PatchSpec
from polcli.model.task import Task


class Gains(NamedTuple):
    before: float  # dB left to gain before an iteration
    after: float
    shares: np.ndarray  # how likely the task's own block is to be the best, and then each of its specialists


@lru_cache(16)
def _compiled(task: Task) -> Compiled:
    assert task.discriminator
    return compiled(task.discriminator.votes, task.discriminator_weights)


def _votes(task: Task, seen: np.ndarray) -> np.ndarray:
    """(1, channels, places): the tiles are pooled as one picture."""
    votes = _compiled(task)(seen)
    return votes.swapaxes(0, 1).reshape(1, votes.shape[1], -1)


def gains(task: Task, before: np.ndarray, after: np.ndarray) -> Gains:
    """From the embeddings on either side of an iteration."""
    spec = task.discriminator
    assert isinstance(spec, GainSpec)
    estimates = spec.pooled(_votes(task, spec.seen(before, after, np)), np)
    first, second = np.sinh(estimates.gains[0].mean(0).clip(-9, 9)) * GAIN_UNIT
    odds = np.exp(estimates.classes[0].mean(0).clip(-50, 50))
    return Gains(float(first), float(second), odds / odds.sum())


def logits(task: Task, pixels: np.ndarray) -> np.ndarray:
    """Means over tiles, branches and places: that the picture is real, then that it is of each domain."""
    spec = task.discriminator
    assert isinstance(spec, PatchSpec)
    short = [(0, max(0, spec.least_side - side)) for side in pixels.shape[2:]]
    votes = _votes(task, np.pad(spec.seen(pixels.clip(0, 1)), [(0, 0), (0, 0), *short], "edge"))
    return votes.mean(2).reshape(spec.branches, -1).mean(0)


def likeness(task: Task, pixels: np.ndarray, to: str | None) -> float:
    """The logit that the picture belongs to the target domain."""
    real, *domains = logits(task, pixels)
    if to is None:
        return float(real)
    target = domains.pop(task.block.domains.index(to))
    return float(target - np.logaddexp.reduce(domains))
