"""Making n a strength for a block that is judged only at its largest n."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from polcli.training.schedule import Position

_EARLY_WEIGHT, _SETTLING_WEIGHT = 4, 0.3
_OCCASIONALLY = 4  # steps between those that teach the block to settle
_FURTHEST = 8  # iterations beyond n_max
_DRIFTED = 0.5  # in the embedding, where black and white are 4 apart


def strength_losses(
    f: Callable[[Tensor], Tensor],
    path: Sequence[Tensor],
    results: Sequence[Tensor],
    at: Position,
    firmness: float = 1,
) -> dict[str, Tensor]:
    """`path` and `results` are the embeddings and the pictures at each n from 0. `f` iterates the first picture.

    `firmness` is a factor on the weight of settling.
    """
    if at.progress < 0.5:  # there is no result yet to be faithful to
        return {}
    losses = {"early": _EARLY_WEIGHT * _early_loss(results)}
    if at.step % _OCCASIONALLY == 1:
        further = int(at.shared_rng("further").integers(_FURTHEST))
        losses["settling"] = firmness * _SETTLING_WEIGHT * _settling_loss(f, path[-1][:1], further)
    return losses


def _early_loss(results: Sequence[Tensor]) -> Tensor:
    """A smaller n goes part of the way to the last result."""
    start, goal, last = results[0], results[-1].detach(), len(results) - 1
    misses = [(results[n] - start.lerp(goal, (n / last) ** 0.5)).square().mean() for n in range(1, last)]
    return sum(misses, start.new_zeros(()))


def _settling_loss(f: Callable[[Tensor], Tensor], finished: Tensor, further: int) -> Tensor:
    """After up to `further` more iterations, the next must lead back to the embedding `finished`."""
    z = finished = finished.detach()
    with torch.no_grad():
        for _ in range(further):  # once it has drifted it stays, as from there it would only overflow
            z = torch.where((z - finished).abs().mean() > _DRIFTED, z, f(z))
    return (f(z) - finished).abs().mean()
