"""Tasks that work at a size of their own: which size, and how the result gets back to the picture's."""

from collections.abc import Iterator

import numpy as np

from polcli.errors import PolcliError
from polcli.inference.canvas import Canvas
from polcli.inference.options import Options
from polcli.inference.tiling import TILE_SIDE, Box, Piece, tiles
from polcli.model.header import LargeResult
from polcli.model.task import Task

_LONGEST_WORKING_SIDE = 16  # in working sizes, so that a sliver is not enlarged without end
_CUBIC = -0.75  # the sharpness of OpenCV's bicubic


def working_size(size: tuple[int, int], task: Task, options: Options, name: str = "the picture") -> tuple[int, int]:
    shorter = task.size if options.size is None else options.size
    if not shorter:
        return size
    scale = min(shorter / min(size), max(1, shorter * _LONGEST_WORKING_SIDE / max(size)))
    height, width = (max(1, round(side * scale)) for side in size)
    if scale > 1 and height * width > options.max_megapixels * 1e6:
        raise PolcliError(
            f"At a size of {shorter}, {name} would have {height * width / 1e6:.5g} megapixels, "
            f"over the limit of {options.max_megapixels:g}; give a smaller --size."
        )
    return height, width


def brought_back(canvas: Canvas, before: Canvas, after: Canvas, how: LargeResult, region: Box) -> Iterator[Piece]:
    """`after` is a result made from `before`, which is `canvas` at another size.

    To add only its change keeps the detail of all that did not change.
    """
    small = after.planes(after.whole)
    if how == "add":
        small -= before.planes(before.whole)
    if before.whole.area > canvas.whole.area:
        small = Canvas(small.transpose(1, 2, 0)).resized(*canvas.whole.size).planes(canvas.whole)
    for box in tiles(region, TILE_SIDE):
        (rows, down), (columns, across) = map(_bicubic, small.shape[1:], canvas.whole.size, box.slices())
        planes = down @ small[:, rows[:, None], columns] @ across.T
        yield Piece(box, planes + canvas.planes(box) if how == "add" else planes)


def _bicubic(had: int, wanted: int, part: slice) -> tuple[np.ndarray, np.ndarray]:
    """Enlarging an axis is linear. For a part of the result: the places that it reads, and the matrix on those."""
    centres = (np.arange(part.start, part.stop) + 0.5) * had / wanted - 0.5
    places = np.arange(int(np.floor(centres[0])) - 1, int(np.floor(centres[-1])) + 3)
    d = np.abs(centres[:, None] - places).astype(np.float32)
    near, far = ((_CUBIC + 2) * d - _CUBIC - 3) * d * d + 1, _CUBIC * (((d - 5) * d + 8) * d - 4)
    return places.clip(0, had - 1), np.select([d < 1, d < 2], [near, far], np.float32(0))
