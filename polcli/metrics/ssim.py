"""Structural similarity (Wang et al. 2004)."""

import numpy as np

from polcli.errors import import_extra
from polcli.images.samples import to_float

WINDOW = 11


def ssim(picture: np.ndarray, reference: np.ndarray) -> float | None:
    """The mean over R, G and B, with an 11 px Gaussian window of σ 1.5. None for a picture smaller than that."""
    if min(picture.shape[:2]) < WINDOW:
        return None
    compare = import_extra("skimage.metrics", "eval", "SSIM").structural_similarity
    options = {"data_range": 1, "gaussian_weights": True, "use_sample_covariance": False}
    return float(compare(to_float(picture), to_float(reference), channel_axis=2, **options))
