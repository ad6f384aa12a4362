"""Small operations that several kinds of damage use. Pictures are float32 (H, W, 3) RGB from 0 to 1."""

import math

import cv2
import numpy as np
from numpy.random import Generator

TO_LUMA_CHROMA = np.array([[0.299, 0.587, 0.114], [-0.169, -0.331, 0.5], [0.5, -0.419, -0.081]], np.float32)
TO_RGB = np.linalg.inv(TO_LUMA_CHROMA)


def smooth(picture: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(picture, (0, 0), sigma) if sigma > 0.1 else picture


def magnify(picture: np.ndarray, factor: float, method: int = cv2.INTER_CUBIC) -> np.ndarray:
    """Scale about the middle, keeping the array's size. What shrinking leaves empty is mirrored."""
    height, width = picture.shape[:2]
    matrix = cv2.getRotationMatrix2D((width / 2, height / 2), 0, factor)
    return cv2.warpAffine(picture, matrix, (width, height), flags=method, borderMode=cv2.BORDER_REFLECT)


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def with_deviation(field: np.ndarray, sigma: float) -> np.ndarray:
    """`field`, scaled to a standard deviation of `sigma` levels of 255."""
    return field * (sigma / 255 / (float(field.std()) + 1e-6))
