"""The network that draws a picture of one domain from a code of `Parts`."""

from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from polcli.model.modules import Layers
from polcli.model.ops import Conv, Ops, residual_unit
from polcli.training.teacher.parts import DIRECTIONS

ENLARGEMENT = 8
_LEVELS = ((96, 3), (64, 1), (32, 1))  # the width and the residual units at each size


def _network(inputs: int, ops: Ops, x: Any) -> Any:
    for level, (width, units) in enumerate(_LEVELS):
        x = ops.conv(f"level{level}.enter", Conv(inputs, width, repeats=True), ops.doubled(x) if level else x)
        for index in range(units):
            x = residual_unit(ops, f"level{level}.{index}", width, x, repeats=True)
        inputs = width
    return ops.conv("last", Conv(inputs, 12, repeats=True), ops.relu(x, 0.2))


class Drawer(Layers):
    """Each other domain has a code of its own in common with this one, so each has its own input channels."""

    def __init__(self, domains: int) -> None:
        network = partial(_network, DIRECTIONS * domains + 3)
        super().__init__(network)
        self.network, self.domains = network, domains

    def forward(self, codes: Tensor, partners: Tensor) -> Tensor:
        """Pixels (B, 3, H, W), from codes that are shared with the domains `partners`.

        It does not see the subject, whose mask has ears in one domain and a chest in another.
        """
        slots = F.one_hot(partners, self.domains)[:, :, None, None, None] * codes[:, None, :DIRECTIONS]
        x = torch.cat([slots.flatten(1, 2), codes[:, DIRECTIONS:-1]], 1)
        return F.pixel_shuffle(self.network(self, x).float(), 2) + 0.5
