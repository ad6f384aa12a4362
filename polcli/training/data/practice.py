"""Further pictures on which a gate practises finding its subject. It would learn a thousand photos by heart."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from polcli.training.data.colours import recoloured, tinted
from polcli.training.data.datasets import sent

_ZOOM, _TURN = (0.65, 1.7), 0.2  # the turn is in radians
_SHARPENING = 2.0
_PASTED_ONE_IN = 8


def varied(pixels: Tensor, subject: Tensor, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
    """At other sizes, angles, colours and sharpness.

    Pictures with no subject must be varied too, or the gate would take the traces of this for its subject.
    """
    count = len(pixels)
    turn, step = rng.uniform(-_TURN, _TURN, count), np.exp(-rng.uniform(np.log(_ZOOM[0]), np.log(_ZOOM[1]), count))
    cos, sin, zero = step * np.cos(turn), step * np.sin(turn), np.zeros(count)
    matrices = sent(np.stack([cos, -sin, zero, sin, cos, zero], 1).reshape(count, 2, 3), pixels.device)
    grid = F.affine_grid(matrices, list(pixels.shape), align_corners=False)
    moved = F.grid_sample(torch.cat([pixels, subject], 1), grid, padding_mode="reflection", align_corners=False)
    pixels, subject = moved.split(3, 1)
    detail = pixels - F.avg_pool2d(pixels, 3, 1, 1, count_include_pad=False)
    pixels = pixels + detail * sent(rng.uniform(0, _SHARPENING, (count, 1, 1, 1)), pixels.device)
    return tinted(recoloured(pixels, rng), rng), subject


def pasted(pixels: Tensor, subject: Tensor, elsewhere: Tensor) -> Tensor:
    """With a few of the subjects moved into pictures from `elsewhere`."""
    count = len(pixels) // _PASTED_ONE_IN
    return torch.cat([elsewhere[:count].lerp(pixels[:count], subject[:count]), pixels[count:]])
