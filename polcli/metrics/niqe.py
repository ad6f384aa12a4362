"""NIQE (Mittal, Soundararajan and Bovik 2013): the distance from the statistics of pristine photos.

It works on BT.601 luma from 16 to 235, in 96 px patches at two scales. Lower is better.
"""

import math
import zipfile
from collections.abc import Iterable
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

import cv2
import numpy as np

from polcli.atomic import writing
from polcli.errors import PolcliError
from polcli.images.samples import to_float

SHIPPED = Path(str(files("polcli.metrics") / "niqe_pristine.npz"))
PATCH = 96
_FEATURES = 36
_SHARP_ENOUGH = 0.75  # of a picture's sharpest patch

_SHAPES = np.arange(0.2, 10.001, 0.001)
_GAMMA_1, _GAMMA_2, _GAMMA_3 = (np.array([math.gamma(k / shape) for shape in _SHAPES]) for k in (1, 2, 3))
_MOMENT_RATIOS = _GAMMA_2**2 / (_GAMMA_1 * _GAMMA_3)
# Bicubic weights stretched to twice their width: MATLAB's imresize by one half, which the reference uses.
_HALVING = np.array([-3, -9, 29, 111, 111, 29, -9, -3]) / 256


def _fit_asymmetric_gaussian(patches: np.ndarray) -> tuple[np.ndarray, ...]:
    """The shape, mean, left scale and right scale of each of (patches, h, w), by matching moments."""
    squares = patches**2
    left, right = (np.sqrt((squares * side).sum((1, 2)) / side.sum((1, 2))) for side in (patches < 0, patches > 0))
    skew = left / right
    ratio = np.abs(patches).mean((1, 2)) ** 2 / squares.mean((1, 2)) * (skew**3 + 1) * (skew + 1) / (skew**2 + 1) ** 2
    best = np.searchsorted((_MOMENT_RATIOS[1:] + _MOMENT_RATIOS[:-1]) / 2, ratio)
    scale = np.sqrt(_GAMMA_1[best] / _GAMMA_3[best])
    return (
        _SHAPES[best],
        (right - left) * scale * _GAMMA_2[best] / _GAMMA_1[best],
        left * scale,
        right * scale,
    )


def _describe(picture: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The features (patches, 36) and sharpness of each patch that is not flat."""
    rows, columns = (side // PATCH for side in picture.shape[:2])
    if not rows * columns:
        return np.empty((0, _FEATURES)), np.empty(0)
    luma = np.rint(to_float(picture[: rows * PATCH, : columns * PATCH]) @ np.array([65.481, 128.553, 24.966]) + 16)
    half = cv2.sepFilter2D(luma, -1, _HALVING, _HALVING, anchor=(3, 3), borderType=cv2.BORDER_REFLECT)[::2, ::2]

    def local_mean(plane: np.ndarray) -> np.ndarray:
        return cv2.GaussianBlur(plane, (7, 7), 7 / 6, borderType=cv2.BORDER_REPLICATE)

    def cut(plane: np.ndarray) -> np.ndarray:
        side = len(plane) // rows
        return plane.reshape(rows, side, columns, side).swapaxes(1, 2).reshape(-1, side, side)

    features, sharpness = [], []
    for plane in (luma, half):
        mean = local_mean(plane)
        spread = np.sqrt(np.abs(local_mean(plane**2) - mean**2))
        patches = cut(np.round(plane - mean, 9) / (spread + 1))
        sharpness.append(cut(spread).mean((1, 2)))
        with np.errstate(invalid="ignore", divide="ignore"):
            shape, _, left, right = _fit_asymmetric_gaussian(patches)
            features += [shape, (left + right) / 2]
            for neighbour in ((0, 1), (1, 0), (1, 1), (1, -1)):
                features += _fit_asymmetric_gaussian(patches * np.roll(patches, neighbour, (1, 2)))
    described = np.stack(features, 1)
    usable = np.isfinite(described).all(1)
    return described[usable], sharpness[0][usable]


@dataclass(frozen=True)
class Niqe:
    """A Gaussian over the features of pristine patches."""

    mean: np.ndarray
    covariance: np.ndarray

    @staticmethod
    def fit(pictures: Iterable[np.ndarray]) -> "Niqe":
        described = (_describe(picture) for picture in pictures)
        sharp = np.concatenate(
            [each[sharpness > _SHARP_ENOUGH * sharpness.max(initial=0)] for each, sharpness in described]
        )
        if len(sharp) <= _FEATURES:
            raise PolcliError(
                f"NIQE's model needs over {_FEATURES} sharp patches and got {len(sharp)}; give more photos."
            )
        return Niqe(sharp.mean(0), np.cov(sharp, rowvar=False))

    @staticmethod
    def load(path: Path = SHIPPED) -> "Niqe":
        """From an .npz with the arrays that the authors' model has."""
        try:
            with np.load(path) as arrays:
                mean, covariance = arrays["mu_pris_param"], arrays["cov_pris_param"]
            return Niqe(mean.reshape(_FEATURES), covariance.reshape(_FEATURES, _FEATURES))
        except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
            raise PolcliError(
                f"{path} is not a NIQE model; give an .npz model or a folder of pristine photos."
            ) from error

    def save(self, path: Path) -> None:
        with writing(path) as file:
            np.savez(file, mu_pris_param=self.mean, cov_pris_param=self.covariance)

    def __call__(self, picture: np.ndarray) -> float | None:
        """None for a picture with fewer than two patches that are not flat."""
        features, _ = _describe(picture)
        if len(features) < 2:
            return None
        gap = self.mean - features.mean(0)
        return float(np.sqrt(gap @ np.linalg.pinv((self.covariance + np.cov(features, rowvar=False)) / 2) @ gap))
