"""A picture as the networks take it: in floats, but a region at a time, so that a large one never exists in floats."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from polcli.images.ranges import Range
from polcli.inference.tiling import Box, Piece

_RESIZED_IN_FLOATS = 1 << 22  # pixels; shrinking more than this averages away the rounding


@dataclass(frozen=True, eq=False)
class Canvas:
    pixels: np.ndarray  # (H, W, 1 or 3)
    range: Range | None = None  # None for floats that lie about 0 to 1 already, and must not be clipped
    from_bytes: bool = False  # for such floats: they were made from a picture of 8 bits

    @staticmethod
    def of(pieces: Iterable[Piece], region: Box, from_bytes: bool = False) -> "Canvas":
        pixels = np.empty((*region.size, 3), np.float32)
        for box, planes in pieces:
            pixels[box.slices(region)] = planes.transpose(1, 2, 0)
        return Canvas(pixels, None, from_bytes)

    @property
    def whole(self) -> Box:
        return Box(0, 0, *self.pixels.shape[:2])

    @property
    def is_coarse(self) -> bool:
        return self.from_bytes or self.pixels.dtype == np.uint8

    def _in_floats(self, samples: np.ndarray) -> np.ndarray:
        return self.range.to_shown(samples) if self.range else samples.astype(np.float32, order="C")

    def planes(self, box: Box) -> np.ndarray:
        """A new float32 (3, h, w)."""
        planes = self._in_floats(self.pixels[box.slices()].transpose(2, 0, 1))
        return planes if len(planes) == 3 else planes.repeat(3, 0)

    def batch(self, boxes: Sequence[Box]) -> np.ndarray:
        return self.planes(boxes[0])[None] if len(boxes) == 1 else np.stack([self.planes(box) for box in boxes])

    def resized(self, height: int, width: int) -> "Canvas":
        if (height, width) == self.whole.size:
            return self
        pixels, range = self.pixels, self.range
        if self.whole.area <= _RESIZED_IN_FLOATS or pixels.dtype not in (np.uint8, np.uint16):
            pixels, range = self._in_floats(pixels), None
        method = cv2.INTER_AREA if height * width < self.whole.area else cv2.INTER_LINEAR
        pixels = cv2.resize(pixels, (width, height), interpolation=method).reshape(height, width, -1)
        return Canvas(pixels, range, self.is_coarse)
