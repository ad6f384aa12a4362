"""What the discriminator decides: how often to apply the block, and which domain a picture comes from.

A discriminator is a few hundredths of the work and sees only samples, so it runs on the CPU on any device.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise

import numpy as np

from polcli.inference.engines import Embedding, Engine
from polcli.inference.ncnn_graph import Compiled
from polcli.inference.steps import ChainStep
from polcli.model.architecture import CHANGE_SCALE, GAIN_UNIT
from polcli.model.powers import powers
from polcli.model.task import Task


@lru_cache(16)
def _discriminator(task: Task) -> Compiled:
    return Compiled(task.discriminator.votes, task.discriminator_weights)


def gains(task: Task, before: np.ndarray, after: np.ndarray) -> tuple[float, float]:
    """dB left to gain before and after one iteration. The votes of all tiles are pooled as one picture's."""
    seen = np.empty((len(after), 2, *after.shape[1:]), np.float32)
    seen[:, 0], change = after, np.subtract(after, before, out=seen[:, 1])
    change *= CHANGE_SCALE
    np.arcsinh(change, out=change)
    votes = _discriminator(task)(seen.reshape(len(after), -1, *after.shape[2:]))
    logits, values = np.moveaxis(votes, 0, 1).reshape(task.discriminator.branches, 2, 2, -1).swapaxes(0, 1)
    estimates = np.average(values, -1, np.exp(logits - logits.max(-1, keepdims=True))).mean(0)
    first, second = (np.sinh(estimates.clip(-9, 9)) * GAIN_UNIT).tolist()
    return first, second


def _logits(task: Task, pixels: np.ndarray) -> np.ndarray:
    """Means over tiles, branches and places: that it is real, then that it is of each domain."""
    short = [(0, max(0, task.discriminator.least_side - side)) for side in pixels.shape[2:]]
    votes = _discriminator(task)(np.pad(pixels.clip(0, 1) * 4 - 2, [(0, 0), (0, 0), *short], "edge"))
    return votes.mean((2, 3)).reshape(-1, 1 + task.discriminator.classes).mean(0)


def likeness(task: Task, pixels: np.ndarray, to: str | None) -> float:
    """The logit that the picture belongs to the target domain."""
    logits = _logits(task, pixels)
    if to is None:
        return float(logits[0])
    index = task.block.domains.index(to)
    return float(logits[1 + index] - np.logaddexp.reduce(np.delete(logits[1:], index)))


def with_source(step: ChainStep, engine: Engine, z: Embedding) -> ChainStep:
    """`step`, with the domain that the class heads see in `z` unless one was given."""
    if step.to is None or step.source is not None:
        return step
    return replace(step, source=step.task.block.domains[_logits(step.task, engine.decode(z))[1:].argmax()])


def scored(step: ChainStep, engine: Engine, z: Embedding, last: int) -> Iterator[tuple[float, Embedding]]:
    """The score and embedding at each n from 0 to `last`, computed as they are asked for.

    The batch `z` holds tiles of one picture. A restoration task's score is the dB still to gain;
    a translation task's says how much the picture looks like the target.
    """
    task, path = step.task, powers(engine.step, z, last)
    if task.discriminator.kind == "patch":
        yield from ((likeness(task, engine.decode(z), step.to), z) for z in path)
        return
    for n, (before, after) in enumerate(pairwise(path), 1):
        gain_before, gain_after = gains(task, engine.fetch(before), engine.fetch(after))
        if n == 1:
            yield gain_before, before
        yield gain_after, after


def choose(step: ChainStep, engine: Engine, z: Embedding) -> tuple[int, Embedding]:
    """n, and the embedding at n."""
    task = step.task
    candidates = enumerate(scored(step, engine, z, task.n_max))
    if task.discriminator.kind == "gain":
        threshold = task.discriminator.threshold
        return next((n, z) for n, (gain, z) in candidates if gain < threshold or n == task.n_max)
    n, (_, z) = max(candidates, key=lambda candidate: candidate[1][0])
    return n, z
