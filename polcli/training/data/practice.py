"""Further pictures on which a gate practises finding its subject. It would learn a thousand photos by heart."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from polcli.training.data.colours import recoloured
from polcli.training.data.datasets import sent

_ZOOM, _TURN = (0.6, 1.4), 0.2  # the turn is in radians


def varied(
    pixels: Tensor, subject: Tensor, elsewhere: Tensor | None, rng: np.random.Generator
) -> tuple[Tensor, Tensor]:
    """At other sizes, angles and colours. A quarter of the subjects are moved into pictures from `elsewhere`."""
    count = len(pixels)
    turn, step = rng.uniform(-_TURN, _TURN, count), np.exp(-rng.uniform(np.log(_ZOOM[0]), np.log(_ZOOM[1]), count))
    cos, sin, zero = step * np.cos(turn), step * np.sin(turn), np.zeros(count)
    matrices = sent(np.stack([cos, -sin, zero, sin, cos, zero], 1).reshape(count, 2, 3), pixels.device)
    grid = F.affine_grid(matrices, list(pixels.shape), align_corners=False)
    moved = F.grid_sample(torch.cat([pixels, subject], 1), grid, padding_mode="reflection", align_corners=False)
    pixels, subject = moved.split(3, 1)
    if elsewhere is not None:
        pasted = min(count // 4, len(elsewhere))
        pixels = torch.cat([elsewhere[:pasted].lerp(pixels[:pasted], subject[:pasted]), pixels[pasted:]])
    return recoloured(pixels, rng), subject
