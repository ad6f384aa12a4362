"""The residual block f(z) = z + res(z): a small U-Net on the embedding."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from polcli.model.autoencoder import Autoencoder


@dataclass(frozen=True)
class BlockSpec:
    """The block's shape. Level 0 is the embedding's size, and each further level halves it."""

    widths: tuple[int, ...]  # channels at each level
    units_down: tuple[int, ...]  # residual units at each level from 1, before the deeper levels
    units_up: tuple[int, ...]  # and after them
    gated: bool = False  # a learned mask says where res(z) acts
    step_size: float = 1.0

    @property
    def multiple(self) -> int:
        """What the picture's sides must divide by."""
        return Autoencoder.stride << (len(self.widths) - 1)

    @property
    def reach(self) -> int:
        """How many pixels one iteration sees beyond a region that is aligned to `multiple`."""
        reach = Autoencoder.stride  # the last convolution
        cells = [Autoencoder.stride << level for level in range(1, len(self.widths))]
        for cell, down, up in zip(cells, self.units_down, self.units_up, strict=True):
            reach = -(-reach // cell) * cell + 2 * cell * (down + up)
        return -(-(reach + Autoencoder.stride) // self.multiple) * self.multiple


class Unit(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = nn.Conv2d(width, width, 3, padding=1)
        self.second = nn.Conv2d(width, width, 3, padding=1)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.second(F.relu(self.first(x)))


class Level(nn.Module):
    """Context for the level above, worked out at half its size."""

    def __init__(self, spec: BlockSpec, level: int) -> None:
        super().__init__()
        above, width = spec.widths[level - 1 : level + 1]
        self.shrink = nn.Conv2d(above, width, 2, 2)
        self.down = nn.Sequential(*(Unit(width) for _ in range(spec.units_down[level - 1])))
        self.deeper = Level(spec, level + 1) if level + 1 < len(spec.widths) else None
        self.up = nn.Sequential(*(Unit(width) for _ in range(spec.units_up[level - 1])))
        self.enlarge = nn.ConvTranspose2d(width, above, 2, 2)

    def forward(self, x: Tensor) -> Tensor:
        x = self.down(self.shrink(x))
        if self.deeper:
            x = x + self.deeper(x)
        return self.enlarge(self.up(x))


class Block(nn.Module):
    """It takes no statistics over the picture, so tiles with a margin of `spec.reach` equal the whole."""

    def __init__(self, spec: BlockSpec) -> None:
        super().__init__()
        self.spec = spec
        self.first = nn.Conv2d(Autoencoder.channels, spec.widths[0], 3, padding=1)
        self.context = Level(spec, 1) if len(spec.widths) > 1 else None
        self.last = nn.Conv2d(spec.widths[0], Autoencoder.channels, 3, padding=1)
        self.gate = nn.Conv2d(spec.widths[0], 1, 1) if spec.gated else None
        with torch.no_grad():
            for parameter in self.last.parameters():
                parameter.mul_(0.1)  # near the identity, so that its powers start out stable

    def residual(self, z: Tensor) -> Tensor:
        """res(z) for (B, 32, H, W), before the step size."""
        hidden = self.first(z)
        if self.context:
            hidden = hidden + self.context(F.relu(hidden))
        change = self.last(F.relu(hidden))
        return change * torch.sigmoid(self.gate(hidden)) if self.gate else change

    def forward(self, z: Tensor, stride: float = 1) -> Tensor:
        """f(z). Training may take `stride` iterations' worth in one."""
        return torch.add(z, self.residual(z), alpha=self.spec.step_size * stride)
