"""Underpaintings: a photo redone in plain brush strokes, for a block to copy before it learns a painter's surface.

From statistics of features alone, minutes of training give a pattern that lies over the photo. These strokes replace
it and follow its contours. They depend only on the photo and the block's grain, so the block can learn each one.

Pictures here are float32 (H, W, 3) from 0 to 1, and slopes are in those units per pixel.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from polcli.training.recipe import StyleRecipe

_GRAIN_WIDTHS = (3, 6, 12)  # of the specks in each pair of the grain's channels, in pixels
_BUSY_SLOPE = 0.02  # where the photo is steeper, strokes get short and keep to its colours
_SMEARS = (1 / 8, 1 / 4, 1 / 2, 1 / 8)  # shares of a stroke's length; together they cover it evenly
_COVERING = 0.75  # per pixel of width: how fully a stroke hides those below it
_CRISPNESS = 0.8
_EDGE = 0.035  # the difference of two blurs at a clear contour
_INK = np.array([0.04, 0.07, 0.16], np.float32)


def _blurred(x: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(x, (0, 0), sigma, borderType=cv2.BORDER_REPLICATE)


def _structure(picture: np.ndarray, fine: float, coarse: float) -> np.ndarray:
    """The mean square of the slope as a complex number. Its angle is twice the slope's, so a line's two sides agree."""
    soft = _blurred(picture, fine)
    across, down = (cv2.Sobel(soft, -1, *order, scale=1 / 8) for order in ((1, 0), (0, 1)))
    parts = [cv2.transform(each, np.full((1, 3), 1 / 3)) for each in (across**2 - down**2, 2 * across * down)]
    return _blurred(np.dstack(parts), coarse).view(np.complex64)[..., 0]


@dataclass(frozen=True)
class Brush:
    recipe: StyleRecipe
    habit: complex  # the structure of strokes where the photo gives them no direction
    colours: np.ndarray  # (2, 3): the two chief ways in which a stroke differs from its neighbours

    @staticmethod
    def of(paintings: Sequence[np.ndarray], recipe: StyleRecipe) -> "Brush":
        """With the direction and the colours that these parts of paintings show."""
        directions = np.array([_structure(each, 1, 3) for each in paintings])
        mean = complex(np.mean(directions / (np.abs(directions) + 1e-9)))
        details = np.reshape([_blurred(each, 1) - _blurred(each, 6) for each in paintings], (-1, 3))
        variances, axes = np.linalg.eigh(np.cov(details.T))
        colours = (axes * np.sqrt(variances.clip(0))).T[[2, 1]] * [[recipe.stroke_contrast], [recipe.stroke_hue]]
        habit = (0.004 + 0.012 * (1 - recipe.stroke_waviness) ** 2) ** 2 * mean / (abs(mean) + 1e-9)
        return Brush(recipe, habit, colours.astype(np.float32))

    def paint(self, photo: np.ndarray, grain: np.ndarray) -> np.ndarray:
        """`grain` is that of a smooth block, for the photo's embedding."""
        height, width = photo.shape[:2]
        noise = [cv2.resize(each, (width, height), interpolation=cv2.INTER_CUBIC) for each in grain]
        calm = 1 / (1 + np.abs(_structure(photo, 1, 2)) / _BUSY_SLOPE**2)
        order, shade, hue = (self._specks([noise[i] for i in each]) for each in ((0, 2, 4), (1, 3, 5), (3, 1, 1)))

        variation = cv2.transform(np.dstack([shade, hue]), self.colours.T)
        lightness = _blurred(photo[..., 1], 3).clip(0, 0.6)
        paint = _blurred(photo, 0.7) + ((0.3 + 0.7 * calm) * (0.35 + lightness))[..., None] * variation
        dark_side = np.tanh(((_blurred(photo, 3.5) - _blurred(photo, 1.5)).mean(2) / _EDGE).clip(0) ** 2)
        paint += self.recipe.outline * dark_side[..., None] * (_INK - paint)
        # Each speck of paint is drawn out along the contour. Where they meet, the one of highest order covers the rest.
        weight = np.exp(_COVERING * self.recipe.stroke_width * (0.5 + 0.5 * calm) * order)[..., None]
        smeared = _smeared(np.dstack([paint * weight, weight]), self._strokes(photo, noise[7]) * (0.35 + 0.65 * calm))
        painted = smeared[..., :3] / smeared[..., 3:]
        return (painted + _CRISPNESS * (painted - _blurred(painted, 2))).clip(0, 1)

    def _specks(self, noises: Sequence[np.ndarray]) -> np.ndarray:
        """Noise of about the strokes' width."""
        shares = np.array([np.interp(self.recipe.stroke_width, _GRAIN_WIDTHS, each) for each in np.eye(len(noises))])
        return np.tensordot((shares / np.linalg.norm(shares)).astype(np.float32), np.array(noises), 1)

    def _strokes(self, photo: np.ndarray, noise: np.ndarray) -> np.ndarray:
        """Each pixel's stroke as a complex number: across + i × down."""
        structure = _structure(photo, 1.2, 3) + _structure(photo, 3, 8) / 4
        structure = structure + self.habit * np.exp(1j * self.recipe.stroke_waviness * noise)
        return self.recipe.stroke_length * 1j * np.exp(0.5j * np.angle(structure))


def _smeared(layers: np.ndarray, strokes: np.ndarray) -> np.ndarray:
    """Sums along each pixel's stroke, both ways. Short steps come first, so that the strokes bend."""
    places = np.indices(strokes.shape, np.float32)[::-1].transpose(1, 2, 0)
    steps = np.dstack([strokes.real, strokes.imag]).astype(np.float32)
    for share in _SMEARS:
        ends = (places + way * share * steps for way in (-1, 1))
        layers = layers + sum(
            cv2.remap(layers, end, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE) for end in ends
        )
    return layers
