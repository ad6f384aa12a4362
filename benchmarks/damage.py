"""Damage to measure on. Mixtures are made with Pillow, and not with the code that made the training data."""

import io

import cv2
import numpy as np
from PIL import Image

from polcli.images.samples import to_bytes, to_float
from polcli.training.data.degradations import Degradation


def noise(picture, sigma, rng):
    return np.rint(picture + rng.normal(0, sigma, picture.shape)).clip(0, 255).astype(np.uint8)


def jpeg(picture, quality):
    """With 4:2:0 chroma."""
    file = io.BytesIO()
    Image.fromarray(picture).save(file, "JPEG", quality=quality)
    return np.asarray(Image.open(file))


def blur(picture, sigma):
    return cv2.GaussianBlur(picture, (0, 0), sigma)


def resized(picture, factor, method=Image.Resampling.LANCZOS):
    return np.asarray(Image.fromarray(picture).resize([round(side * factor) for side in picture.shape[1::-1]], method))


def messenger(clean, rng):
    return jpeg(resized(jpeg(noise(clean, 15, rng), 85), 0.6), 70), resized(clean, 0.6)


def enlarged_jpeg(clean, rng):
    """The reference is the sharp picture from which the small one was made."""
    return resized(jpeg(resized(clean, 0.5), 50), 2, Image.Resampling.BICUBIC), clean


def grain(clean, rng):
    """σ 8, and 4 px across at half height. It is mostly in the brightness."""
    field = blur(rng.standard_normal((*clean.shape[:2], 1)) + 0.4 * rng.standard_normal(clean.shape), 1.7)
    return np.rint(clean + field * 8 / field.std()).clip(0, 255).astype(np.uint8), clean


def hot_pixels(clean, rng):
    """One in a thousand: half of them white, and half stuck in one channel."""
    stuck = (rng.random((*clean.shape[:2], 1)) < 5e-4) | (rng.random(clean.shape) < 5e-4 / 3)
    return np.where(stuck, np.uint8(255), clean), clean


def mounted(clean, rng):
    """Noise of σ 15, on a ninth of a white sheet."""
    margins = [(side, side) for side in clean.shape[:2]] + [(0, 0)]
    return tuple(np.pad(each, margins, constant_values=255) for each in (noise(clean, 15, rng), clean))


def dark_corner(clean, rng):
    """One corner, a sixteenth of the picture, is dark and has noise of σ 10."""
    clean = np.pad(clean, [(0, side) for side in clean.shape[:2]] + [(0, 0)], "symmetric")
    corner = np.s_[-len(clean) // 4 :, : clean.shape[1] // 4]
    clean[corner] //= 4
    damaged = clean.copy()
    damaged[corner] = noise(clean[corner], 10, rng)
    return damaged, clean


def grey_noise(clean, rng):
    return noise(clean[..., 1:2], 25, rng), clean[..., 1:2]


NAMED = {
    "clean": lambda clean, rng: (clean, clean),
    "messenger": messenger,
    "old phone": lambda clean, rng: (jpeg(noise(blur(clean, 1), 8, rng), 70), clean),
    "enlarged JPEG": enlarged_jpeg,
    "soft JPEG": lambda clean, rng: (jpeg(blur(clean, 1.2), 60), clean),
    "scan grain": grain,
    "hot pixels": hot_pixels,
    "white mount": mounted,
    "dark corner": dark_corner,
    "grey noise": grey_noise,
    **{f"JPEG {q}": lambda clean, rng, q=q: (jpeg(clean, q), clean) for q in (10, 20, 30, 40, 75, 90)},
}


def damage(pictures: list[np.ndarray], name: str) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Damaged and clean 8-bit pictures, the same in every run. `name` is one of `NAMED`, or a line of --degrade."""
    rng = np.random.default_rng(0)
    if name in NAMED:
        pairs = [NAMED[name](picture, rng) for picture in pictures]
    else:
        pairs = [tuple(map(to_bytes, Degradation([name])(to_float(picture), rng))) for picture in pictures]
    return [damaged for damaged, _ in pairs], [clean for _, clean in pairs]
