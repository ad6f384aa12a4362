"""Moving pictures a little, so that no pattern can hold on to the block's grid or to the backbone's."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

_GRID = 16


@dataclass(frozen=True)
class Shift:
    """By default, none."""

    mirrored: bool = False
    top: int = _GRID // 2
    left: int = _GRID // 2

    @staticmethod
    def drawn(rng: np.random.Generator) -> "Shift":
        return Shift(rng.random() < 0.5, int(rng.integers(_GRID)), int(rng.integers(_GRID)))

    def __call__(self, pixels: Tensor) -> Tensor:
        if self == Shift():
            return pixels
        height, width = pixels.shape[2:]
        padded = F.pad(pixels.flip(3) if self.mirrored else pixels, (_GRID // 2,) * 4, "reflect")
        return padded[..., self.top : self.top + height, self.left : self.left + width]


@dataclass(frozen=True)
class ShiftLoss:
    """‖G(moved x) − moved G(x)‖₁. Without it, the block stamps motifs at fixed places, whatever is there."""

    weight: float

    def __call__(self, translate: Callable[..., Tensor], source: Tensor, fake: Tensor, shift: Shift) -> Tensor:
        with torch.no_grad():
            of_moved = translate(source, move=shift)
        return self.weight * F.l1_loss(shift(fake), of_moved)
