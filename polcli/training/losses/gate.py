"""Teaching a gated block to act on the subject alone."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F


@contextmanager
def gate_logits(block: nn.Module) -> Iterator[list[Tensor]]:
    """Those of each iteration that is run meanwhile; none if the block has no gate."""
    logits: list[Tensor] = []
    if not hasattr(block, "gate"):
        yield logits
        return
    with block.get_submodule("gate").register_forward_hook(lambda _, __, output: logits.append(output)):
        yield logits


def recoloured(pixels: Tensor, rng: np.random.Generator) -> Tensor:
    """So that the gate goes by shape and not by hue."""
    saturation = pixels.new_tensor(rng.uniform(0.1, 1.3, (len(pixels), 1, 1, 1)))
    gamma = pixels.new_tensor(np.exp(rng.uniform(-0.6, 0.5, (len(pixels), 1, 1, 1))))
    return pixels.mean(1, keepdim=True).lerp(pixels, saturation).clamp(0, 1) ** gamma


@dataclass(frozen=True)
class GateLoss:
    """The cross-entropy of the gate against the subject's mask."""

    weight: float = 4

    def __call__(self, gates: list[Tensor], subject: Tensor) -> Tensor:
        logits = torch.stack(gates).float()
        wanted = F.adaptive_avg_pool2d(subject, logits.shape[3]).expand_as(logits)
        return self.weight * F.binary_cross_entropy_with_logits(logits, wanted)
