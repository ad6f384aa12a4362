"""Fixed noise, from which a block can make texture. In a flat sky it would otherwise have only its own grid."""

from functools import cache

import numpy as np

_PERIOD = 256  # cells
# For smooth blocks: the σ of each channel's blur, and the periods of the squares that it is the sum of, all in cells.
# The periods are different primes, so that at any distance little repeats.
_SMOOTH = (
    (0.6, (67, 103, 149, 191)),
    (0.6, (71, 107, 151, 193)),
    (1.2, (73, 109, 157, 197)),
    (1.2, (79, 113, 163, 199)),
    (2.4, (83, 127, 173, 211)),
    (2.4, (89, 131, 167, 223)),
    (6, (97, 137, 179, 227)),
    (6, (101, 139, 181, 229)),
)


@cache
def grain_tiles(smooth: bool) -> list[list[np.ndarray]]:
    """For each of the embedding's last channels, squares to repeat and add. The sums have a deviation of 1."""
    generator = np.random.RandomState(0)  # NumPy promises that the numbers of this old one never change
    if not smooth:  # a value for each pixel of a 2×2 patch
        return [[tile] for tile in generator.standard_normal((4, _PERIOD, _PERIOD)).astype(np.float32)]

    def tile(sigma: float, period: int, deviation: float) -> np.ndarray:
        response = np.exp(-2 * (np.pi * sigma * np.fft.fftfreq(period)) ** 2)
        white = generator.standard_normal((period, period))
        blurred = np.fft.ifft2(np.fft.fft2(white) * np.outer(response, response)).real
        return ((blurred - blurred.mean()) * deviation / blurred.std()).astype(np.float32)

    return [[tile(sigma, period, len(periods) ** -0.5) for period in periods] for sigma, periods in _SMOOTH]


def grain(smooth: bool, top: int, left: int, height: int, width: int) -> np.ndarray:
    """For a region of the embedding, in cells. It depends on the place alone, so tiles agree."""
    rows, columns = np.arange(top, top + height), np.arange(left, left + width)
    channels = ([tile[rows % len(tile)][:, columns % len(tile)] for tile in each] for each in grain_tiles(smooth))
    return np.stack([np.sum(each, 0) for each in channels])
