"""The tiles from which a large picture is judged. They depend on the picture alone, never on --tile or --crop."""

import numpy as np

from polcli.inference.canvas import Canvas
from polcli.inference.tiling import Box

_SIDE = 128
_FEWEST, _MOST = 6, 20
_CANDIDATES = 80
_PLASTIC = 1.324718  # its powers spread points evenly over a plane, however many are taken
_JPEG_GRID = 16
_CELL, _LOOKED_AT = 8, 64
_FLAT = 0.1 / 255


def samples(canvas: Canvas, multiple: int) -> list[Box]:
    """Most are spread evenly over all that is not flat, as a mount is. Noise can lie in one corner, so the noisiest
    and the darkest place are added.
    """
    whole = canvas.whole
    height, width = (min(side, _SIDE * max(1, multiple // 8)) for side in whole.size)
    count = min(_MOST, max(_FEWEST, whole.area // (12 * height * width)))
    shares = (0.5 + np.arange(_CANDIDATES)[:, None] / [_PLASTIC, _PLASTIC**2]) % 1
    shares = np.vstack([shares, [(0, 0), (0, 1), (1, 0), (1, 1)]])
    grid = max(_JPEG_GRID, multiple)
    corners = (shares * np.subtract(whole.size, (height, width))).astype(int) // grid * grid
    boxes = list(dict.fromkeys(Box(top, left, top + height, left + width) for top, left in corners.tolist()))

    looks = {box: _look(canvas, box) for box in boxes}
    boxes = [box for box in boxes if looks[box][0] > _FLAT] or boxes
    noisiest, darkest = max(boxes, key=lambda box: looks[box][1]), min(boxes, key=lambda box: looks[box][2])
    return list(dict.fromkeys([noisiest, darkest, *boxes]))[:count]


def _look(canvas: Canvas, box: Box) -> tuple[float, float, float]:
    """Of a tile's middle: the roughness of its roughest cell, that of its smooth ones, and its brightness."""
    planes = canvas.planes(box.middle(_LOOKED_AT))
    rows, columns = (side // _CELL for side in planes.shape[1:])
    if not rows or not columns:
        return float(planes.std()), 0, float(planes.mean())
    cells = planes[:, : rows * _CELL, : columns * _CELL].reshape(3, rows, _CELL, columns, _CELL)
    roughness = np.sort(np.abs(np.diff(cells, axis=4)).mean((0, 2, 4)), None)
    return float(roughness[-1]), float(roughness[len(roughness) // 8]), float(planes.mean())
