"""What critics and patch discriminators are taught with, and teach with."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

_POOL = 50


def frozen(adversary: nn.Module, fake: Any) -> Any:
    """Its logits, with gradients for the block only."""
    adversary.requires_grad_(False)
    logits = adversary(fake)
    adversary.requires_grad_(True)
    return logits


def adversarial_loss(logits: Tensor, real: bool, where: Tensor | None = None) -> Tensor:
    """−log D or −log(1 − D) for (B, branches, h, w), averaged over branches and, weighted by `where`, over places."""
    losses = F.softplus(-logits if real else logits)
    if where is None:
        return losses.mean()
    weights = F.interpolate(where, logits.shape[2:], mode="area")
    return (losses * weights).mean() / weights.mean()


def class_loss(logits: Tensor, domains: Tensor) -> Tensor:
    """The cross-entropy of each branch's class head, for (B, branches, domains, h, w), averaged over branches."""
    means = logits.mean((3, 4)).transpose(1, 2)
    return F.cross_entropy(means, domains[:, None].expand(-1, means.shape[2]))


class Pool:
    """Earlier fakes, which a discriminator would otherwise forget."""

    def __init__(self, fakes: Sequence[Tensor] = ()) -> None:
        self.fakes = list(fakes)

    def exchange(self, fakes: Tensor, rng: np.random.Generator) -> Tensor:
        """Once the pool is full, half of the fakes change places with earlier ones."""
        shown = []
        for fake in fakes.detach():
            if len(self.fakes) < _POOL:
                self.fakes.append(fake.clone())
            elif (index := rng.integers(2 * _POOL)) < _POOL:
                fake, self.fakes[index] = self.fakes[index], fake.clone()
            shown.append(fake)
        return torch.stack(shown)
