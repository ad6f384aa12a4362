"""The crops that runs without pairs learn from."""

from collections.abc import Mapping
from dataclasses import dataclass

import cv2
import numpy as np
from torch import Tensor

from polcli.model.block import rounded_up
from polcli.training.data.datasets import Pictures, to_batch
from polcli.training.schedule import Position

_OWN_SCALE_SIDE = 128


@dataclass(frozen=True)
class Domains:
    source: Pictures
    val: Pictures  # held-back source pictures
    target: Pictures
    neutral: Pictures | None


class Cropper:
    """`jitter` moves, turns and scales each crop, so that aligned faces teach no fixed places."""

    def __init__(self, crop: int, size: int, jitter: float, least: int, multiple: int, device: str) -> None:
        self.side = rounded_up(max(least, min(crop, size or crop)), multiple)
        self.val_side = rounded_up(max(least, size or _OWN_SCALE_SIDE), multiple)
        self.jitter, self.device = jitter, device

    def one(self, pictures: Pictures, step: int, rng: np.random.Generator) -> np.ndarray:
        crop = pictures.sample(step, self.side, rng, upright=True)
        if not self.jitter:
            return crop
        down, across, turn, zoom = rng.uniform(-1, 1, 4) * self.jitter
        matrix = cv2.getRotationMatrix2D((self.side / 2, self.side / 2), np.degrees(2 * turn), np.exp(1.5 * zoom))
        matrix[:, 2] += (across * self.side, down * self.side)
        layers = np.dsplit(crop, range(4, crop.shape[2], 4))  # the most that OpenCV takes at once
        moved = [cv2.warpAffine(x, matrix, crop.shape[:2], None, cv2.INTER_CUBIC, cv2.BORDER_REFLECT) for x in layers]
        return np.dstack(moved).clip(0, 1)

    def draw(self, sets: list[Pictures], step: int, rng: np.random.Generator) -> Tensor:
        """A batch of one upright crop from each of `sets`, with any masks as further channels."""
        return to_batch([self.one(each, step, rng) for each in sets], self.device)

    def batches(self, wanted: Mapping[str, tuple[Pictures, int]], at: Position) -> list[np.ndarray]:
        """For a `Feed`: so many crops of each set, drawn from the random stream of its name."""
        streams = ((pictures, count, at.rng(name)) for name, (pictures, count) in wanted.items())
        return [np.stack([self.one(each, at.step, rng) for _ in range(count)]) for each, count, rng in streams]

    def middle(self, pictures: Pictures, index: int) -> Tensor:
        """A batch of one, for validation."""
        return to_batch([pictures.middle(index, self.val_side)], self.device)
