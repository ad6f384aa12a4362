"""A picture before and after: the whole of it, and the places that changed most, at 100%."""

import io
from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from polcli.images import colour
from polcli.images.enlarge import enlarged
from polcli.images.picture import Frame
from polcli.images.samples import to_bytes, to_float

PLACE_SIDE, _PLACES = 256, 3
_WHOLE_SIDE = 784  # as wide as the places in a row
_CELL = 8  # places lie on JPEG's grid


class Pair(NamedTuple):
    """Coded, so that a large batch fits in memory."""

    before: bytes
    after: bytes
    width: int
    height: int


@dataclass(frozen=True)
class Comparison:
    name: str
    caption: str
    whole: Pair
    places: list[Pair]


def busiest_places(change: np.ndarray, side: int, count: int) -> list[tuple[slice, slice]]:
    """The rows and columns of up to `count` squares in which the (H, W) `change` is largest. They hardly overlap."""
    height, width = (min(side, length) for length in change.shape)
    cells = cv2.resize(change, [-(-length // _CELL) for length in change.shape[::-1]], interpolation=cv2.INTER_AREA)
    down, across = max(1, height // _CELL), max(1, width // _CELL)
    means = cv2.boxFilter(cells, cv2.CV_32F, (across, down), anchor=(0, 0))
    means = means[: 1 + (change.shape[0] - height) // _CELL, : 1 + (change.shape[1] - width) // _CELL]
    places: list[tuple[slice, slice]] = []
    while len(places) < count and means.max() > -1:
        row, column = map(int, np.unravel_index(means.argmax(), means.shape))
        places.append((slice(row * _CELL, row * _CELL + height), slice(column * _CELL, column * _CELL + width)))
        means[max(0, row - down + 1) : row + down, max(0, column - across + 1) : column + across] = -1
    return places


def _in_bytes(frame: Frame) -> Frame:
    if frame.pixels.dtype == np.uint8 and frame.measured is None:
        return frame
    alpha = None if frame.alpha is None else to_bytes(to_float(frame.alpha))
    return Frame(to_bytes(frame.levels.shown.to_shown(frame.pixels)), alpha, frame.tags)


def _coded(frame: Frame, quality: int) -> bytes:
    frame = colour.as_seen(frame)
    pixels = to_float(frame.pixels)
    if frame.alpha is not None:
        pixels = 1 + (pixels - 1) * to_float(frame.alpha)
    file = io.BytesIO()
    Image.fromarray(np.broadcast_to(to_bytes(pixels), (*frame.size, 3))).save(
        file, "JPEG", quality=quality, subsampling=0
    )
    return file.getvalue()


def _pair(before: Frame, after: Frame, quality: int) -> Pair:
    return Pair(_coded(before, quality), _coded(after, quality), *before.size[::-1])


def compared(name: str, caption: str, before: Frame, after: Frame) -> Comparison:
    """If `after` was enlarged, `before` is shown enlarged as a viewer would."""
    if after.pixels.dtype == before.pixels.dtype:
        after = replace(after, measured=before.measured)
    frames = [_in_bytes(replace(each, spare=None)) for each in (before, after)]
    if after.size != before.size:
        frames[0] = frames[0].map(lambda samples: enlarged(samples, after.size[0] // before.size[0]))
    if before.pixels.shape[2] != after.pixels.shape[2]:  # an output that was read back from another format
        frames = [
            replace(each, pixels=np.broadcast_to(each.pixels, (*each.size, 3))) for each in map(colour.as_seen, frames)
        ]
    scale = min(1, _WHOLE_SIDE / max(after.size))
    width, height = (max(1, round(side * scale)) for side in after.size[::-1])

    def shrunk(samples: np.ndarray) -> np.ndarray:
        return cv2.resize(samples, (width, height), interpolation=cv2.INTER_AREA).reshape(height, width, -1)

    whole = _pair(frames[0].map(shrunk), frames[1].map(shrunk), 85)
    difference = np.atleast_3d(cv2.absdiff(frames[0].pixels, frames[1].pixels))
    change = cv2.transform(difference, np.ones((1, difference.shape[2])))
    places = busiest_places(change, PLACE_SIDE, _PLACES)
    return Comparison(
        name, caption, whole, [_pair(frames[0].cropped(*at), frames[1].cropped(*at), 95) for at in places]
    )
