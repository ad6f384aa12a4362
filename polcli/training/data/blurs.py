"""Kinds of softness. None of them moves the picture."""

import math

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image

from polcli.images.samples import to_bytes, to_float
from polcli.training.data.filters import smooth

_PATH_POINTS = 64
_SHRINKING = {Image.Resampling.BICUBIC: 0.72, Image.Resampling.BOX: 0.16, Image.Resampling.LANCZOS: 0.12}


def _filter(picture: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    return cv2.filter2D(picture, -1, (kernel / kernel.sum()).astype(np.float32))


def _offsets(radius: float) -> np.ndarray:
    return np.arange(-math.ceil(radius), math.ceil(radius) + 1)


def blur(picture: np.ndarray, sigma: float, rng: Generator) -> np.ndarray:
    """Gaussian blur."""
    return smooth(picture, sigma)


def defocus(picture: np.ndarray, radius: float, rng: Generator) -> np.ndarray:
    """A lens out of focus: a disc with a soft edge."""
    offsets = _offsets(radius)
    return _filter(picture, (radius + 0.5 - np.hypot(offsets, offsets[:, None])).clip(0, 1))


def motion(picture: np.ndarray, length: float, rng: Generator) -> np.ndarray:
    """Movement along a straight line at a random angle."""
    offsets = _offsets(length / 2)
    turned = (offsets + 1j * offsets[:, None]) * np.exp(1j * rng.uniform(0, math.pi))
    return _filter(picture, (length / 2 + 0.5 - abs(turned.real)).clip(0, 1) * (1 - abs(turned.imag)).clip(0))


def shake(picture: np.ndarray, length: float, rng: Generator) -> np.ndarray:
    """A hand's movement: a path of that length, which bends and changes its pace."""
    bends = rng.normal(0, 1.6 / _PATH_POINTS) + rng.normal(0, rng.uniform(0.02, 0.22), _PATH_POINTS)
    pace = np.exp(rng.normal(0, rng.uniform(0, 0.1), _PATH_POINTS).cumsum())
    heading = rng.uniform(0, 2 * math.pi) + bends.cumsum()
    path = (np.exp(1j * heading) * pace * (length / pace.sum())).cumsum()
    path -= path.mean()
    offsets = _offsets(abs(path).max())
    rows, columns = ((1 - abs(offsets[:, None] - each)).clip(0) for each in (path.imag, path.real))
    return _filter(picture, rows @ columns.T)


def _shrunk_and_enlarged(picture: np.ndarray, factor: float, enlarging: int) -> np.ndarray:
    height, width = picture.shape[:2]
    small = cv2.resize(picture, (math.ceil(width / factor), math.ceil(height / factor)), interpolation=cv2.INTER_AREA)
    return cv2.resize(small, (width, height), interpolation=enlarging)


def shrink(picture: np.ndarray, factor: float, rng: Generator) -> np.ndarray:
    """Shrink, and enlarge again smoothly."""
    method = rng.choice([cv2.INTER_LINEAR, cv2.INTER_CUBIC, cv2.INTER_LANCZOS4])
    return _shrunk_and_enlarged(picture, factor, int(method))


def pixelate(picture: np.ndarray, factor: float, rng: Generator) -> np.ndarray:
    """Shrink, and enlarge again by nearest neighbour."""
    return _shrunk_and_enlarged(picture, factor, cv2.INTER_NEAREST_EXACT)


def small(picture: np.ndarray, factor: float, rng: Generator) -> np.ndarray:
    """Shrink by a whole factor, as an editor does. The result stays small."""
    scale, method = round(factor), rng.choice(list(_SHRINKING), p=list(_SHRINKING.values()))
    padded = np.pad(to_bytes(picture), [*((0, -side % scale) for side in picture.shape[:2]), (0, 0)], "edge")
    size = padded.shape[1] // scale, padded.shape[0] // scale
    shrunk = to_float(np.asarray(Image.fromarray(padded).resize(size, int(method))))
    if rng.random() < 0.04:  # sharpened for the web
        return shrunk + rng.uniform(0.2, 0.8) * (shrunk - smooth(shrunk, rng.uniform(0.5, 1)))
    return shrunk
