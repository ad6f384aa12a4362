"""Auto-n: the discriminator's choice of how often to apply the block.

A discriminator is a few hundredths of the work and sees only samples, so it runs on the CPU on any device.
"""

from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise

import numpy as np

from polcli.inference.engines import Embedding, Engine
from polcli.inference.ncnn_graph import Compiled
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


def likeness(task: Task, pixels: np.ndarray) -> float:
    """The mean logit that a place belongs to the target domain."""
    short = [(0, max(0, task.discriminator.least_side - side)) for side in pixels.shape[2:]]
    return float(_discriminator(task)(np.pad(pixels.clip(0, 1) * 4 - 2, [(0, 0), (0, 0), *short], "edge")).mean())


def scored(task: Task, engine: Engine, z: Embedding, last: int) -> Iterator[tuple[float, Embedding]]:
    """The score and embedding at each n from 0 to `last`, computed as they are asked for.

    The batch `z` holds tiles of one picture. A restoration task's score is the dB still to gain;
    a translation task's says how much the picture looks like the target.
    """
    path = powers(engine.step, z, last)
    if task.discriminator.kind == "patch":
        yield from ((likeness(task, engine.decode(z)), z) for z in path)
        return
    for n, (before, after) in enumerate(pairwise(path), 1):
        gain_before, gain_after = gains(task, engine.fetch(before), engine.fetch(after))
        if n == 1:
            yield gain_before, before
        yield gain_after, after


def choose(task: Task, engine: Engine, z: Embedding) -> tuple[int, Embedding]:
    """n, and the embedding at n."""
    candidates = enumerate(scored(task, engine, z, task.n_max))
    if task.discriminator.kind == "gain":
        threshold = task.discriminator.threshold
        return next((n, z) for n, (gain, z) in candidates if gain < threshold or n == task.n_max)
    n, (_, z) = max(candidates, key=lambda candidate: candidate[1][0])
    return n, z
