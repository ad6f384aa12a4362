"""The pictures whose style is learned, and which part of them shows how to paint a given part of a photo.

A painter does a sky differently from a tree. If every crop had to look like the whole painting, the same streaks
would lie over all of a photo, in the same colours.
"""

from collections.abc import Sequence
from itertools import product
from pathlib import Path

import cv2
import numpy as np

from polcli.images.ranges import Range
from polcli.images.read import Source, as_rgb
from polcli.images.samples import to_bytes, to_float
from polcli.inference.hidden import filled
from polcli.training.data.palette import OPPONENT

_MOST_PAINTINGS = 64
_MOST_ENLARGED = 3  # beyond this, a tiny picture is mirrored instead
_MOST_WINDOWS = 16  # along a side
_DETAIL_WEIGHT = 0.15  # one standard deviation of detail counts as this much of a difference in colour


class Paintings:
    """Pictures here are float32 (H, W, 3) from 0 to 1. `photos` are typical crops, of the side that windows get."""

    def __init__(self, paths: Sequence[Path], size: int, photos: Sequence[np.ndarray]) -> None:
        side = len(photos[0])
        chosen = paths[:: -(-len(paths) // _MOST_PAINTINGS)]
        self._windows = [window for path in chosen for window in _windows(*_read(path, size, side), side)]
        self._colours = np.array([cv2.mean(window)[:3] for window in self._windows], np.float32) / 255
        self._details = _standardised(np.array([_detail(to_float(window)) for window in self._windows]))
        details = [_detail(photo) for photo in photos]
        self._usual_detail, self._detail_spread = np.mean(details), np.std(details) + 1e-3

    def typical(self, count: int) -> list[np.ndarray]:
        return [to_float(self._windows[index]) for index in np.linspace(0, len(self._windows) - 1, count, dtype=int)]

    def likest(self, photo: np.ndarray) -> np.ndarray:
        """The window that is nearest to a crop in colour and detail, moved to that crop's mean colour."""
        detail = (_detail(photo) - self._usual_detail) / self._detail_spread
        gaps = np.array(cv2.mean(photo)[:3], np.float32) - self._colours
        distances = np.square(gaps @ OPPONENT.T).sum(1) + np.square(_DETAIL_WEIGHT * (self._details - detail))
        nearest = distances.argmin()
        return (to_float(self._windows[nearest]) + gaps[nearest]).clip(0, 1)


def _read(path: Path, size: int, least: int) -> tuple[np.ndarray, np.ndarray]:
    """The painting with a shorter side of `size`, and how visible each pixel is."""
    frame = Source.of(path).read().frames[0]
    pixels, visible = to_bytes(to_float(as_rgb([frame])[0])), frame.visible()
    if visible is None or not visible.any():
        visible = np.ones(pixels.shape[:2], bool)
    else:
        left, top, width, height = cv2.boundingRect(visible.astype(np.uint8))
        pixels, visible = (each[top : top + height, left : left + width] for each in (pixels, visible))
        pixels = filled(pixels, visible, Range.of_type(pixels.dtype))
    scale = min(size / min(visible.shape), _MOST_ENLARGED)
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    both = cv2.resize(np.dstack([pixels, visible * np.uint8(255)]), None, fx=scale, fy=scale, interpolation=method)
    both = np.pad(both, [*((0, max(0, least - side)) for side in both.shape[:2]), (0, 0)], "symmetric")
    return both[..., :3], both[..., 3]


def _windows(pixels: np.ndarray, visible: np.ndarray, side: int) -> list[np.ndarray]:
    """Those that are about as visible as any."""
    starts = (np.unique(np.linspace(0, length - side, _MOST_WINDOWS, dtype=int)) for length in visible.shape)
    places = [np.s_[top : top + side, left : left + side] for top, left in product(*starts)]
    shares = np.array([visible[place].mean() for place in places])
    return [pixels[place] for place, share in zip(places, shares, strict=True) if share >= 0.95 * shares.max()]


def _detail(picture: np.ndarray) -> float:
    grey = np.ascontiguousarray(picture[..., 1])
    return float(np.sqrt(np.abs(cv2.blur(grey, (3, 3)) - cv2.blur(grey, (15, 15))).mean()))


def _standardised(values: np.ndarray) -> np.ndarray:
    return (values - values.mean()) / (values.std() + 1e-3)
