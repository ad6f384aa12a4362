"""Fixed noise, from which a block can make texture. In a flat sky it would otherwise have only its own grid."""

from functools import cache

import numpy as np

CHANNELS = 4  # the embedding's last: one value for each pixel of a 2×2 patch
PERIOD = 256  # cells


@cache
def grain_tile() -> np.ndarray:
    """(4, PERIOD, PERIOD). NumPy promises that the numbers of this old generator never change."""
    return np.random.RandomState(0).standard_normal((CHANNELS, PERIOD, PERIOD)).astype(np.float32)


def grain(top: int, left: int, height: int, width: int) -> np.ndarray:
    """For a region of the embedding, in cells. It depends on the place alone, so tiles agree."""
    return grain_tile()[:, np.arange(top, top + height)[:, None] % PERIOD, np.arange(left, left + width) % PERIOD]
