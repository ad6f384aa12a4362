"""Cutting a large picture into tiles, which bound the memory that its embedding takes."""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

TILE_SIDE = 768  # for work that needs no margins
_SMALLEST_TILE = 64


class Box(NamedTuple):
    top: int
    left: int
    bottom: int
    right: int

    @property
    def size(self) -> tuple[int, int]:
        return self.bottom - self.top, self.right - self.left

    @property
    def area(self) -> int:
        return self.size[0] * self.size[1]

    def grown(self, margin: int, multiple: int = 1) -> "Box":
        """Larger by `margin`, and then outwards to the next multiples."""
        low = ((each - margin) // multiple * multiple for each in self[:2])
        high = (-(-(each + margin) // multiple) * multiple for each in self[2:])
        return Box(*low, *high)

    def moved(self, down: int, across: int) -> "Box":
        return Box(self.top + down, self.left + across, self.bottom + down, self.right + across)

    def scaled(self, factor: float) -> "Box":
        """Never empty."""
        top, left = int(self.top * factor), int(self.left * factor)
        return Box(top, left, top + max(1, round(self.size[0] * factor)), left + max(1, round(self.size[1] * factor)))

    def middle(self, side: int) -> "Box":
        top, left = (start + max(0, length - side) // 2 for start, length in zip(self[:2], self.size, strict=True))
        return Box(top, left, top + side, left + side).within(self)

    def within(self, other: "Box") -> "Box":
        return Box(*map(max, self[:2], other[:2]), *map(min, self[2:], other[2:]))

    def slices(self, outer: "Box | None" = None, scale: int = 1) -> tuple[slice, slice]:
        """Rows and columns of this box in an array that holds `outer`, shrunk by `scale`."""
        top, left = outer[:2] if outer else (0, 0)
        return (
            slice((self.top - top) // scale, (self.bottom - top) // scale),
            slice((self.left - left) // scale, (self.right - left) // scale),
        )


class Piece(NamedTuple):
    box: Box
    planes: np.ndarray  # float32 (3, h, w)


def tiles(region: Box, side: int) -> list[Box]:
    """Cover `region` with tiles of about `side`, as alike as can be. A side of 0 is one tile."""

    def cuts(start: int, stop: int) -> list[tuple[int, int]]:
        count = -(-(stop - start) // side) if side else 1
        length = -(-(stop - start) // count)
        return [(at, min(at + length, stop)) for at in range(start, stop, length)]

    rows, columns = cuts(region.top, region.bottom), cuts(region.left, region.right)
    return [Box(top, left, bottom, right) for (top, bottom), (left, right) in itertools.product(rows, columns)]


def in_tiles(
    compute: Callable[[Sequence[Box]], np.ndarray],
    layout: Callable[[Box], Any],
    region: Box,
    side: int,
    batch_size: int,
) -> Iterator[Piece]:
    """All of `region`. Out of memory, it goes on with smaller tiles.

    Tiles of equal `layout` can share a batch. Those of the greatest go first, so that their buffers serve the rest.
    """
    alike = defaultdict(list)
    for box in tiles(region, side):
        alike[layout(box)].append(box)
    waiting = [
        alike[key][at : at + batch_size] for key in sorted(alike) for at in range(0, len(alike[key]), batch_size)
    ]
    too_large = math.inf
    while waiting:
        batch = waiting.pop()
        area = len(batch) * batch[0].area
        if area < too_large:
            try:
                yield from map(Piece, batch, compute(batch))
                continue
            except MemoryError:
                if area <= _SMALLEST_TILE**2:
                    raise
                too_large = max(area * 0.75, _SMALLEST_TILE**2 + 1)
        smaller = batch if len(batch) > 1 else tiles(batch[0], -(-max(batch[0].size) // 2))
        waiting += [[box] for box in smaller]
