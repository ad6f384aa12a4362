"""Drawing a photo's colours towards those of some paintings. Pictures are float32 (H, W, 3) from 0 to 1."""

from collections.abc import Sequence

import cv2
import numpy as np

# From RGB to lightness, red against green, and yellow against blue.
OPPONENT = np.array([[1, 1, 1], [3, -3, 0], [1.5, 1.5, -3]], np.float32) / 3
_COLOURS = 32
_REACH = 0.09  # of a colour's pull


class Palette:
    def __init__(
        self, paintings: Sequence[np.ndarray], photos: Sequence[np.ndarray], share: float, boost: float
    ) -> None:
        painted, seen = (np.reshape([x[::8, ::8] for x in each], (-1, 3)) for each in (paintings, photos))
        cv2.setRNGSeed(0)
        stop = cv2.TERM_CRITERIA_MAX_ITER, 10, 0
        self._colours = cv2.kmeans(painted, _COLOURS, np.empty(0), stop, 1, cv2.KMEANS_PP_CENTERS)[2]
        self._share = share
        # Paintings are brighter or paler as a whole, too. The nearest colours alone would not bring that about.
        (light, *chroma), (had_light, *had_chroma) = OPPONENT @ painted.T, OPPONENT @ seen.T
        saturation = np.clip(np.hypot(*chroma).mean() / (np.hypot(*had_chroma).mean() + 1e-3), 0, 2) ** share
        self._saturation, self._boost = saturation, boost
        self._gamma = float(np.log(light.mean().clip(0.2, 0.8)) / np.log(had_light.mean().clip(0.2, 0.8))) ** share

    def __call__(self, photo: np.ndarray) -> np.ndarray:
        pixels = _saturated(photo.clip(0, 1) ** self._gamma, self._saturation).reshape(-1, 3)
        colours = self._colours @ OPPONENT.T / _REACH
        nearness = colours @ OPPONENT @ pixels.T / _REACH - np.square(colours).sum(1, keepdims=True) / 2
        pulls = np.exp(np.maximum(nearness - nearness.max(0), -20))
        nearest = (self._colours.T @ pulls / pulls.sum(0)).T
        return _saturated((pixels + self._share * (nearest - pixels)).reshape(photo.shape), self._boost).clip(0, 1)


def _saturated(picture: np.ndarray, factor: float) -> np.ndarray:
    return cv2.transform(picture, factor * np.eye(3) + (1 - factor) / 3)
