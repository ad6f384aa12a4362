"""Kinds of noise. Each takes a picture, a strength and a random generator, and gives a new picture."""

import cv2
import numpy as np
from numpy.random import Generator

from polcli.training.data.filters import TO_RGB, log_uniform, magnify, smooth, with_deviation

_DEMOSAICED_DOT = np.array([[0.25, 0.5, 0.25], [0.5, 1, 0.5], [0.25, 0.5, 0.25]], np.float32)


def noise(picture: np.ndarray, sigma: float, rng: Generator) -> np.ndarray:
    """White Gaussian noise, in levels of 255."""
    return picture + rng.standard_normal(picture.shape, np.float32) * (sigma / 255)


def camera(picture: np.ndarray, sigma: float, rng: Generator) -> np.ndarray:
    """Sensor noise after a camera's processing: stronger in shadows, in grains, with coarser colour blotches."""
    grain, blotch = rng.uniform(0.3, 1.2), rng.uniform(0.5, 4)
    white = rng.standard_normal(picture.shape, np.float32)
    luma = smooth(white[..., 0].copy(), grain)
    luma = luma + rng.uniform(-0.6, 1.0) * smooth(luma, 2 * grain)  # sharpened, or left by a noise filter
    chroma = smooth(white[..., 1:].copy(), blotch)
    chroma = chroma + rng.uniform(0, 0.25) * smooth(white[..., 1:].copy(), grain)
    colour = log_uniform(rng, 0.2, 1.2) * rng.uniform(0.7, 1.3, 2).astype(np.float32)
    field = np.dstack([luma / (luma.std() + 1e-6), chroma / (chroma.std() + 1e-6) * colour])
    field = cv2.transform(field, TO_RGB)

    # Shot and read noise arise in linear light, and the tone curve's slope carries them to the screen.
    shown = picture.clip(0, 1)
    shown = shown + rng.uniform(0, 1) * (cv2.transform(shown, np.full((3, 3), 1 / 3)) - shown)
    linear = shown**2.2 + rng.uniform(0.003, 0.04)
    strength = np.sqrt(linear + rng.uniform(0, 0.3) ** 2) * linear**-0.545 * (1 - rng.uniform(0, 0.8) * shown)
    strength *= np.minimum(1, 0.3 + shown / rng.uniform(0.01, 0.12))  # the curve's toe
    return picture + with_deviation(field * strength, sigma)


def shot(picture: np.ndarray, sigma: float, rng: Generator) -> np.ndarray:
    """Counted photons, as in a microscope, with `sigma` at the picture's mean brightness.

    A detector's gain varies from photon to photon, adds read noise, and may smear a count over its neighbours.
    """
    light = picture.clip(0, 1)
    photon = (sigma / 255) ** 2 / max(float(light.mean()), 0.03) + 1e-7
    counts = rng.poisson(light / photon).astype(np.float32)
    spread = np.sqrt(counts * rng.uniform(0, 0.6) ** 2 + (rng.uniform(0, 0.8) ** 2 * sigma / 255 / photon) ** 2)
    field = (counts + spread * rng.standard_normal(picture.shape, np.float32)) * photon - light
    if rng.random() < 0.4:
        down, across = rng.uniform(0.3, 0.9, 2)
        field = cv2.GaussianBlur(field, (5, 5), across, sigmaY=down if rng.random() < 0.3 else across)
    return picture + with_deviation(field, sigma)


def grain(picture: np.ndarray, sigma: float, rng: Generator) -> np.ndarray:
    """The grain of scanned film: 1.5 to 6 px across, with little colour, and sometimes strongest in the midtones."""
    across = rng.uniform(1.5, 6)
    white = rng.standard_normal(picture.shape, np.float32)
    field = smooth(white, across / 2.4) if rng.random() < 0.65 else magnify(white, across * 0.85)
    if rng.random() < 0.6:
        shared = smooth(rng.standard_normal(picture.shape[:2], np.float32), across / 2.4)[..., None]
        field = shared / shared.std() + field * (rng.uniform(0, 0.8) ** 2 / float(field.std()))
    elif rng.random() < 0.6:
        field = field[..., :1] + rng.uniform(0, 0.5) * field
    if rng.random() < 0.3:
        tone = picture.clip(0, 1)
        field = field * (0.1 + tone * (1 - tone))
    return picture + with_deviation(field, sigma)


def hot(picture: np.ndarray, per_thousand: float, rng: Generator) -> np.ndarray:
    """Stuck pixels: white or of one colour, alone or spread by demosaicing. A few are dead instead."""
    height, width = picture.shape[:2]
    count = rng.poisson(per_thousand * height * width / 1000)
    colours = np.eye(3)[rng.integers(3, size=count)] if rng.random() < 0.5 else np.ones((count, 3))
    excess = rng.uniform(0.2, 1.5, (count, 1)) * np.where(rng.random((count, 1)) < 0.08, -1, 1)
    dots = np.zeros_like(picture)
    dots[rng.integers(height, size=count), rng.integers(width, size=count)] = colours * excess
    if rng.random() < 0.25:
        dots = cv2.filter2D(dots, -1, _DEMOSAICED_DOT ** rng.uniform(1, 2))
    return (picture + dots).clip(0, 1)
