"""Bringing a result that was made at a working size back to the picture's own."""

from collections.abc import Iterator

import cv2
import numpy as np

from polcli.inference.canvas import Canvas
from polcli.inference.tiling import TILE_SIDE, Box, Piece, tiles
from polcli.model.task import Task

_CUBIC = -0.75  # the sharpness of OpenCV's bicubic
_STEEPEST = 6
_ACROSS_AN_EDGE = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))
_NEARBY = 1.5  # a σ, in pixels of the working size
_FAINT = 4 / 255
_WITHOUT_GRID = np.array([-1, 4, 10, 4, -1], np.float32) / 16  # takes out what repeats every second pixel


def brought_back(canvas: Canvas, before: Canvas, after: Canvas, task: Task, region: Box) -> Iterator[Piece]:
    """`after` is a result made from `before`, which is `canvas` at another size.

    The outcome is `after` plus a share of the detail that `before` lacks: after + share × (canvas − before).
    """
    had, made = (each.planes(each.whole).transpose(1, 2, 0) for each in (before, after))
    share = _survived(had, made) if task.large_result == "merge" else float(task.large_result == "add")
    scale = canvas.whole.bottom / before.whole.bottom
    steepness = min(scale - 1, _STEEPEST) if task.crisp else 0
    base = made - share * had
    if task.block.smooth and task.large_result == "add" and scale > 1:  # enlarged, the embedding's cells would show
        base = cv2.sepFilter2D(base, -1, _WITHOUT_GRID, _WITHOUT_GRID)
    base, edges = _edges(base, steepness) if steepness > 0 else (base, None)
    if before.whole.area > canvas.whole.area:
        base = _shrunk(base, canvas)
        share = share if isinstance(share, float) else _shrunk(share, canvas)
    for box in tiles(region, TILE_SIDE):
        planes = _resized(base, canvas, box)
        if edges is not None:
            *jump, place = _resized(edges, canvas, box)
            planes += np.array(jump) * (np.tanh(steepness * place) / np.tanh(np.float32(steepness)) - place)
        if task.large_result != "replace":
            planes += (share if isinstance(share, float) else _resized(share, canvas, box)) * canvas.planes(box)
        yield Piece(box, planes)


def _nearby(x: np.ndarray, sigma: float = _NEARBY) -> np.ndarray:
    """The mean of (H, W, C) around each place."""
    return cv2.GaussianBlur(x, (0, 0), sigma).reshape(x.shape)


def _survived(had: np.ndarray, made: np.ndarray) -> np.ndarray:
    """(H, W, 1): how much of the finest detail is still there. What is finer still would have gone with it."""
    old, new = ((each - _nearby(each)).mean(2, keepdims=True) for each in (had, made))
    return _nearby(((_nearby(old * new) + _FAINT**2) / (_nearby(old * old) + _FAINT**2)).clip(0, 1))


def _edges(pixels: np.ndarray, steepness: float) -> tuple[np.ndarray, np.ndarray]:
    """The picture without what only one pixel shows, and (H, W, 4) for making its edges steep after enlarging.

    Those are half of the jump in colour across the nearest edge, and the place in that jump, from −1 to 1.
    """
    pixels = _nearby(pixels, min(0.58, steepness / 4))
    grey = pixels.mean(2)
    low, high = (_nearby(extreme(grey, _ACROSS_AN_EDGE), 0.8) for extreme in (cv2.erode, cv2.dilate))
    half = (high - low) / 2 + 1e-3
    detail = pixels - _nearby(pixels)
    lighter = detail.mean(2, keepdims=True)
    colour = (_nearby(detail * lighter) + 1e-5) / (_nearby(lighter * lighter) + 1e-5)
    return pixels, np.dstack([colour * half[..., None], (grey - (low + high) / 2) / half])


def _shrunk(large: np.ndarray, canvas: Canvas) -> np.ndarray:
    return Canvas(large).resized(*canvas.whole.size).pixels


def _resized(small: np.ndarray, canvas: Canvas, box: Box) -> np.ndarray:
    """The planes of `box`, from (H, W, C) at the size of `canvas`."""
    if small.shape[:2] == canvas.whole.size:
        return small[box.slices()].transpose(2, 0, 1).copy()
    (rows, down), (columns, across) = map(_bicubic, small.shape[:2], canvas.whole.size, box.slices())
    return down @ np.ascontiguousarray(small[rows[:, None], columns].transpose(2, 0, 1)) @ across.T


def _bicubic(had: int, wanted: int, part: slice) -> tuple[np.ndarray, np.ndarray]:
    """Enlarging an axis is linear. For a part of the result: the places that it reads, and the matrix on those."""
    centres = (np.arange(part.start, part.stop) + 0.5) * had / wanted - 0.5
    places = np.arange(int(np.floor(centres[0])) - 1, int(np.floor(centres[-1])) + 3)
    d = np.abs(centres[:, None] - places).astype(np.float32)
    near, far = ((_CUBIC + 2) * d - _CUBIC - 3) * d * d + 1, _CUBIC * (((d - 5) * d + 8) * d - 4)
    return places.clip(0, had - 1), np.select([d < 1, d < 2], [near, far], np.float32(0))
