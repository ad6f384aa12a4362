"""Auto-n: the discriminator's choice of how often to apply the block."""

from collections.abc import Iterator
from itertools import pairwise

from torch import Tensor

from polcli.inference.engines import engine_for
from polcli.model.discriminator import GainDiscriminator
from polcli.model.generator import powers
from polcli.model.task import Task, shared_autoencoder


def scored(task: Task, z: Tensor, last: int) -> Iterator[tuple[float, Tensor]]:
    """The score and embedding at each n from 0 to `last`, computed as they are asked for.

    The batch `z` holds tiles of one picture. A restoration task's score is the dB still to gain;
    a translation task's says how much the picture looks like the target.
    """
    discriminator = task.discriminator
    if not isinstance(discriminator, GainDiscriminator):
        for each in powers(engine_for(task.block), z, last):
            yield discriminator.score(shared_autoencoder(z.device).decode(each)), each
        return
    for n, (before, after) in enumerate(pairwise(powers(engine_for(task.block), z, max(1, last))), 1):
        gain_before, gain_after = discriminator.gains(before, after)
        if n == 1:
            yield gain_before, before
        if n <= last:
            yield gain_after, after


def choose(task: Task, z: Tensor) -> tuple[int, Tensor]:
    """n, and the embedding at n."""
    candidates = enumerate(scored(task, z, task.n_max))
    if isinstance(task.discriminator, GainDiscriminator):
        threshold = task.discriminator.spec.threshold
        return next((n, z) for n, (gain, z) in candidates if gain < threshold or n == task.n_max)
    n, (_, z) = max(candidates, key=lambda candidate: candidate[1][0])
    return n, z
