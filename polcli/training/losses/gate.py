"""Teaching a gated block to act on the subject alone."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

_STEEPNESS = 2
_ON_THE_SUBJECT = 2.0  # further weight, as neutral pictures alone would make the gate too shy


@contextmanager
def gate_logits(block: nn.Module) -> Iterator[list[Tensor]]:
    """Those of each iteration that is run meanwhile; none if the block has no gate."""
    logits: list[Tensor] = []
    if not hasattr(block, "gate"):
        yield logits
        return
    with block.get_submodule("gate").register_forward_hook(lambda _, __, output: logits.append(output)):
        yield logits


@dataclass(frozen=True)
class GateLoss:
    """The cross-entropy of the gate against the subject's mask.

    The gate is steeper than the odds that it learns, so that a doubtful place gets all of the change, or none.
    """

    weight: float = 4

    def __call__(self, gates: list[Tensor], subject: Tensor) -> Tensor:
        logits = torch.stack(gates).float()
        wanted = F.adaptive_avg_pool2d(subject, logits.shape[3]).expand_as(logits)
        return self.weight * F.binary_cross_entropy_with_logits(
            logits / _STEEPNESS, wanted, 1 + _ON_THE_SUBJECT * wanted
        )
