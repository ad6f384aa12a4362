"""Pairs to learn from, made out of noisy pictures alone.

Where a picture is flat, all that varies is noise. Such cells are kept as samples, so they bring along all that no
formula says: how neighbours and channels go together, and how lopsided the noise is. They are laid over denoised
pictures at half their size, which makes those sharper and cleaner. Pictures are float32 (H, W, 3) from 0 to 1.
"""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from polcli.errors import PolcliError
from polcli.training.data.filters import smooth

_CELL = 16
_FLAT_SHARE = 0.15
_FAINT = 1.5 / 255
_NEAR, _FAR = 3, 7  # pixels. Beyond the first, noise differs no more with distance, but detail goes on doing so.
_MOST_GROWTH = 1.3
_RARE = 0.002  # a smaller share of impulses is taken for clipped noise


@dataclass(frozen=True)
class Impulses:
    """Pixels that are white or black whatever the scene."""

    salt: float
    pepper: float
    by_channel: bool

    @staticmethod
    def of(pictures: np.ndarray) -> "Impulses":
        usual = np.stack([cv2.medianBlur(each, 5) for each in pictures])
        white, black = (pictures >= 1) & (usual < 0.5), (pictures <= 0) & (usual > 0.25)
        # Black is no impulse in a picture of few photons, where values just above it are as common.
        is_dim = ((pictures > 0) & (pictures < 0.1) & (usual > 0.25)).sum() > black.sum() / 4
        is_bright = ((pictures < 1) & (pictures > 0.9) & (usual < 0.5)).sum() > white.sum() / 4
        salt = 0 if is_bright else white.sum() / max(1, (usual < 0.5).sum())
        pepper = 0 if is_dim else black.sum() / max(1, (usual > 0.25).sum())
        alone = np.ptp(pictures[(white | black).any(3)], axis=1) > 0
        salt, pepper = (float(each) if each > _RARE else 0.0 for each in (salt, pepper))
        return Impulses(salt, pepper, bool(2 * alone.sum() > alone.size))

    def __bool__(self) -> bool:
        return bool(self.salt or self.pepper)

    def removed(self, picture: np.ndarray) -> np.ndarray:
        hit = (picture >= 1) * bool(self.salt) | (picture <= 0) * bool(self.pepper)
        known = (~hit).astype(np.float32)
        usual = cv2.medianBlur(picture, 5)
        around = (smooth(picture * known, 0.7) + 1e-3 * usual) / (smooth(known, 0.7) + 1e-3)
        return np.where(hit & (picture != usual), around, picture)

    def added(self, picture: np.ndarray, rng: Generator, strength: float) -> np.ndarray:
        draws = rng.random((*picture.shape[:2], 3 if self.by_channel else 1), np.float32) / max(strength, 1e-9)
        return np.select([draws < self.salt, draws < self.salt + self.pepper], [np.float32(1), np.float32(0)], picture)


def _cells(pictures: np.ndarray) -> np.ndarray:
    count = pictures.shape[1] // _CELL
    return pictures.reshape(-1, count, _CELL, count, _CELL, 3).swapaxes(2, 3).reshape(-1, _CELL, _CELL, 3)


def _variation(cells: np.ndarray, distance: int) -> np.ndarray:
    """For each cell, the mean square of the difference between pixels so far apart."""
    down, across = cells[:, distance:] - cells[:, :-distance], cells[:, :, distance:] - cells[:, :, :-distance]
    return down.var((1, 2)).mean(1) + across.var((1, 2)).mean(1)


@dataclass(frozen=True)
class MeasuredNoise:
    scenes: np.ndarray  # the pictures, denoised and halved
    levels: np.ndarray  # how strong the noise was at each of their pixels
    samples: np.ndarray  # cells of noise, in units of that; none if there are only impulses
    impulses: Impulses

    @staticmethod
    def of(pictures: np.ndarray, denoise: Callable[[np.ndarray], np.ndarray]) -> "MeasuredNoise":
        """`denoise` need only be good enough to show where the pictures are flat, and where they are noisier."""
        if impulses := Impulses.of(pictures):
            pictures = np.stack(list(map(impulses.removed, pictures)))
        denoised = np.stack(list(map(denoise, pictures)))
        levels = np.stack([np.sqrt(smooth(each**2, 4)) + 1e-5 for each in pictures - denoised])
        fine = pictures - np.stack([smooth(each, 2.5) for each in denoised])
        raw, varying, level = map(_cells, (pictures, fine, levels))

        is_clipped = ((raw <= 0) | (raw >= 1)).mean((1, 2, 3)) > 0.5
        detail = _cells(denoised).std((1, 2)).mean(1) / level.mean((1, 2, 3))
        flat = np.argsort(np.where(is_clipped, np.inf, detail))[: max(8, round(_FLAT_SHARE * (~is_clipped).sum()))]
        growth = np.median(_variation(raw[flat], _FAR) / (_variation(raw[flat], _NEAR) + 1e-12))
        is_noisy = np.median(varying[flat].std((1, 2, 3))) > _FAINT and growth < _MOST_GROWTH
        if not (is_noisy or impulses):
            raise PolcliError(
                "These pictures have no noise to learn from, or none that can be told from their detail; "
                "give noisy ones that have some even areas."
            )
        samples = (varying / level)[flat] if is_noisy else varying[:0]
        return MeasuredNoise(_halved(denoised if is_noisy else pictures), _halved(levels), samples, impulses)

    def pair(self, index: int, side: int, strength: float, rng: Generator) -> np.ndarray:
        """Six channels: a piece of a scene with new noise, and without. The noise is never turned."""
        top, left = rng.integers(self.scenes.shape[1] - side + 1, size=2)
        both = np.dstack([self.scenes[index], self.levels[index]])[top : top + side, left : left + side]
        clean, levels = np.dsplit(np.rot90(both[:: rng.choice([-1, 1])], int(rng.integers(4))), 2)
        noisy = clean + strength * levels * self._field(clean, rng)
        return np.dstack([self.impulses.added(noisy, rng, strength).clip(0, 1), clean])

    def _field(self, scene: np.ndarray, rng: Generator) -> np.ndarray:
        if not len(self.samples):
            return np.zeros_like(scene)
        side = len(scene)
        count, (top, left) = side // _CELL + 2, rng.integers(_CELL, size=2)
        cells = self.samples[rng.integers(len(self.samples), size=(count, count))]
        field = cells.swapaxes(1, 2).reshape(count * _CELL, -1, 3)[top : top + side, left : left + side]
        return field[..., [1, 1, 1]] if (scene[..., :1] == scene).all() else field


def _halved(pictures: np.ndarray) -> np.ndarray:
    return np.stack([cv2.resize(each, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA) for each in pictures])
