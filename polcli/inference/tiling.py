"""Rectangles, and ways to cover or sample a picture with them."""

import itertools
from typing import NamedTuple

_SAMPLE_SIDE = 128
_FEWEST_SAMPLES, _MOST_SAMPLES = 6, 20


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

    def within(self, other: "Box") -> "Box":
        return Box(*map(max, self[:2], other[:2]), *map(min, self[2:], other[2:]))

    def slices(self, outer: "Box | None" = None, scale: int = 1) -> tuple[slice, slice]:
        """Rows and columns of this box in an array that holds `outer`, shrunk by `scale`."""
        top, left = outer[:2] if outer else (0, 0)
        return (
            slice((self.top - top) // scale, (self.bottom - top) // scale),
            slice((self.left - left) // scale, (self.right - left) // scale),
        )


def tiles(region: Box, side: int, multiple: int = 1) -> list[Box]:
    """Cover `region` with tiles of about `side`, as alike as can be. A side of 0 is one tile."""

    def cuts(start: int, stop: int) -> list[tuple[int, int]]:
        count = -(-(stop - start) // side) if side else 1
        length = -(-(stop - start) // (count * multiple)) * multiple
        return [(at, min(at + length, stop)) for at in range(start, stop, length)]

    rows, columns = cuts(region.top, region.bottom), cuts(region.left, region.right)
    return [Box(top, left, bottom, right) for (top, bottom), (left, right) in itertools.product(rows, columns)]


def samples(whole: Box, multiple: int) -> list[Box]:
    """Tiles of one size, spread evenly over a picture. They lie on JPEG's grid as the picture does."""
    height, width = (min(side, _SAMPLE_SIDE * max(1, multiple // 8)) for side in whole.size)
    count = min(_MOST_SAMPLES, max(_FEWEST_SAMPLES, whole.area // (12 * height * width)))
    grid = max(16, multiple)
    boxes = []
    for index in range(count):  # a golden-ratio lattice, which no stripe or column of the picture lines up with
        shares = (index + 0.5) / count, (0.5 + index * 0.618034) % 1
        top, left = (
            int(share * (side - length)) // grid * grid
            for share, side, length in zip(shares, whole.size, (height, width), strict=True)
        )
        boxes.append(Box(top, left, top + height, left + width))
    return boxes
