"""Other colours for a batch of pictures (..., B, 3, H, W), on the device."""

import numpy as np
from torch import Tensor

from polcli.training.data.datasets import sent


def recoloured(pixels: Tensor, rng: np.random.Generator) -> Tensor:
    """Other saturation and lightness, so that a gate goes by shape and not by hue."""
    saturation = sent(rng.uniform(0.1, 1.3, (len(pixels), 1, 1, 1)), pixels.device)
    return _curved(pixels.mean(1, keepdim=True).lerp(pixels, saturation), rng.uniform(-0.6, 0.5, (len(pixels), 1)))


def tinted(pixels: Tensor, rng: np.random.Generator) -> Tensor:
    """Half of the pictures get other, mostly warmer light than the folders have."""
    count = pixels.shape[-4]
    bends = rng.uniform(-0.3, 0.5, (count, 1)) + rng.normal(0, 0.04, (count, 3))
    bends += rng.uniform(-0.08, 0.25, (count, 1)) * (-1, 0, 1)
    return _curved(pixels, bends * rng.integers(2, size=(count, 1)))


def relit(pixels: Tensor, rng: np.random.Generator) -> Tensor:
    """Half of the pictures are put in shade, or in the strong colours of dawn and dusk."""
    count = pixels.shape[-4]
    warmth = rng.triangular(-0.25, 0.1, 0.65, (count, 1)) * (1, 0, -1) + rng.normal(0, 0.04, (count, 3))
    log_gains = warmth - warmth.max(1, keepdims=True) - rng.triangular(0, 0, 1.1, (count, 1))
    return pixels * sent(np.exp(log_gains * rng.integers(2, size=(count, 1))), pixels.device)[..., None, None]


def _curved(pixels: Tensor, log_gammas: np.ndarray) -> Tensor:
    return pixels.clamp(0, 1) ** sent(np.exp(log_gammas), pixels.device)[..., None, None]
