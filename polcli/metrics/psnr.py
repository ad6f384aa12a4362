"""Peak signal-to-noise ratio."""

import numpy as np

from polcli.images.samples import to_float

IDENTICAL = 100.0


def psnr(picture: np.ndarray, reference: np.ndarray) -> float:
    """In dB, over all RGB samples with no border cut off. Capped at 100, so that means and JSON stay finite."""
    error = np.square(to_float(picture) - to_float(reference)).mean(dtype=np.float64)
    return float(-10 * np.log10(max(error, 10 ** (-IDENTICAL / 10))))
