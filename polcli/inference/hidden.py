"""What a block sees in place of hidden pixels. It depends on the visible ones alone."""

import cv2
import numpy as np

from polcli.images.ranges import Range, rounded

_MIRRORED = 32  # pixels
_CELL = 4


def filled(pixels: np.ndarray, visible: np.ndarray, range: Range) -> np.ndarray:
    """The visible part's mirror image, because beside a flat area noise passes for texture; further off, its mean."""
    result = _with_means(pixels, visible, range)
    if not visible.any():
        return result
    hidden = (~visible).astype(np.uint8)
    distances, labels = cv2.distanceTransformWithLabels(hidden, cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL)
    near = np.nonzero((distances <= _MIRRORED) & ~visible)
    nearest = np.unravel_index(np.flatnonzero(visible)[labels[near].astype(int) - 1], visible.shape)
    rows, columns = (
        (2 * edge - at).clip(0, side - 1) for edge, at, side in zip(nearest, near, visible.shape, strict=True)
    )
    result[near] = result[rows, columns]
    return result


def _with_means(pixels: np.ndarray, visible: np.ndarray, range: Range) -> np.ndarray:
    height, width = visible.shape
    small = -(-width // _CELL), -(-height // _CELL)
    weights = cv2.resize(visible.astype(np.float32), small, interpolation=cv2.INTER_AREA)
    result = pixels.copy()
    for plane in np.moveaxis(result, 2, 0):
        sums = cv2.resize(range.to_shown(plane) * visible, small, interpolation=cv2.INTER_AREA)
        means = cv2.resize(_spread(sums, weights), (width, height))[~visible].astype(np.float64)
        plane[~visible] = rounded(range.to_samples(means, pixels.dtype), pixels.dtype)
    return result


def _spread(sums: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Weighted means, which take the means at half the size wherever weight is missing."""
    if weights.size == 1:
        return sums / np.maximum(weights, 1e-20)
    half = [-(-side // 2) for side in weights.shape[::-1]]
    coarse = _spread(*(cv2.resize(each, half, interpolation=cv2.INTER_AREA) for each in (sums, weights)))
    return sums + (1 - weights) * cv2.resize(coarse, weights.shape[::-1])
