"""The pairs of damaged and clean crops that a paired run learns from."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from polcli.training.data.datasets import Pictures
from polcli.training.data.degradations import Degradation, Line, Pair
from polcli.training.schedule import Position

_MARGIN = 16  # damaged with the crop and then cut off, so that a blur has real neighbours


@dataclass(frozen=True)
class Pairs:
    """Crops have six channels: the damaged picture, then the clean one."""

    degradation: Degradation
    clean: Pictures | None  # for the lines that simulate damage
    real: Pictures | None  # for those that begin with `real`

    def pictures_for(self, line: Line) -> Pictures:
        pictures = self.real if line.is_real else self.clean
        assert pictures
        return pictures

    def sample(self, line: Line, step: int, side: int, rng: Generator) -> np.ndarray:
        pictures, margin = self.pictures_for(line), 0 if line.is_real else _MARGIN
        crop = pictures.sample(step, side + 2 * margin, rng)
        if rng.random() < 0.5:  # most of a photo is flat, and teaches little
            crop = max(crop, pictures.sample(step, side + 2 * margin, rng), key=_detail)
        # Mostly on JPEG's grid, as files are; sometimes off it, as cropped ones are.
        stride = 2 if line.shrinks else 1  # at twice the size, a cell of the embedding is a pixel of the input
        top, left = margin + stride * rng.integers(-4, 4, 2) if margin and rng.random() < 0.25 else (margin, margin)
        crop = _damaged(crop, line, rng)[top : top + side, left : left + side]
        # Turned after the damage, so that a sensor's mosaic and rows lie every way.
        return np.rot90(crop[:, :: rng.choice([-1, 1])], int(rng.integers(4)))

    def batch(self, count: int, side: int, at: Position) -> list[np.ndarray]:
        """For a `Feed`: crops, and the specialist that each is for."""
        rng = at.rng("crops")
        lines = [self.degradation.draw(rng) for _ in range(count)]
        crops = [self.sample(line, at.step, side, rng) for line in lines]
        return [np.stack(crops), np.array([line.specialist for line in lines])]

    def middles(self, side: int) -> Iterator[np.ndarray]:
        """The middle of each picture, with the same damage at every call."""
        rng = np.random.default_rng(0)
        for pictures in filter(None, (self.clean, self.real)):
            for index in range(len(pictures)):
                while self.pictures_for(line := self.degradation.draw(rng)) is not pictures:
                    pass
                yield _damaged(pictures.middle(index, side), line, rng)


def _detail(crop: np.ndarray) -> float:
    return float(np.abs(np.diff(crop[::3, ::3, -2])).mean())


def _damaged(crop: np.ndarray, line: Line, rng: Generator) -> np.ndarray:
    clean = np.ascontiguousarray(crop[..., -3:])
    damaged = np.ascontiguousarray(crop[..., :3]) if line.is_real else clean
    return np.dstack(line(Pair(damaged, clean), rng))
