"""Changes of the scene. They are made to the clean picture too, so they are variety and not damage."""

import cv2
import numpy as np
from numpy.random import Generator

from polcli.training.data.filters import TO_LUMA_CHROMA, TO_RGB, magnify, smooth


def zoom(picture: np.ndarray, factor: float, rng: Generator) -> np.ndarray:
    """Enlarge the middle: at full size, a camera's picture is softer than a published one."""
    return magnify(picture, factor).clip(0, 1)


def resize(picture: np.ndarray, factor: float, rng: Generator) -> np.ndarray:
    """Resize as a messenger or an editor does, with whatever damage came before."""
    if factor < 1:
        picture = smooth(picture, rng.uniform(0.25, 0.5) * (factor**-2 - 1) ** 0.5)
    return magnify(picture, factor, cv2.INTER_CUBIC if rng.random() < 0.8 else cv2.INTER_LINEAR).clip(0, 1)


def dim(picture: np.ndarray, factor: float, rng: Generator) -> np.ndarray:
    return picture * factor


def tone(picture: np.ndarray, gamma: float, rng: Generator) -> np.ndarray:
    """Above 1, bright things stand out from the dark, as they do at night or under a microscope."""
    return picture.clip(0, 1) ** gamma


def sharpen(picture: np.ndarray, amount: float, rng: Generator) -> np.ndarray:
    """A camera's unsharp mask, which sharpens noise too."""
    return (picture + amount * (picture - smooth(picture, rng.uniform(0.7, 1.8)))).clip(0, 1)


def chroma(picture: np.ndarray, sigma: float, rng: Generator) -> np.ndarray:
    """Soften the colour and not the brightness, as demosaicing and chroma subsampling do."""
    planes = cv2.transform(picture, TO_LUMA_CHROMA)
    planes[..., 1:] = smooth(planes[..., 1:].copy(), sigma)
    return cv2.transform(planes, TO_RGB).clip(0, 1)


def grey(picture: np.ndarray, _: float, rng: Generator) -> np.ndarray:
    """Keep one channel, so that noise keeps its strength."""
    return picture[..., 1:2].repeat(3, 2)


def swap(picture: np.ndarray, _: float, rng: Generator) -> np.ndarray:
    """Permute the channels, so that no colour stands for a kind of texture, as green would for foliage."""
    return np.ascontiguousarray(picture[..., rng.permutation(3)])


def corner(size: tuple[int, ...], share: float, rng: Generator) -> np.ndarray:
    """(H, W, 1): true in a corner or along a side, on about `share` of the area."""
    down = share ** rng.choice([0, 0.5, 1])
    mask = np.zeros((*size[:2], 1), bool)
    mask[: round(size[0] * down), : round(size[1] * share / down)] = True
    return mask[:: rng.choice([-1, 1]), :: rng.choice([-1, 1])]


def border(picture: np.ndarray, share: float, rng: Generator) -> np.ndarray:
    """Cover `share` of the picture with a flat mount."""
    colour = rng.choice([np.ones(3), np.zeros(3), rng.random(3)], p=[0.45, 0.35, 0.2])
    return np.where(corner(picture.shape, 1 - share, rng), picture, np.rint(colour * 255).astype(np.float32) / 255)
