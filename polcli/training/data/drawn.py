"""Made-up scenes with what photos lack: straight edges, gratings and text. They take their colours from a photo."""

import string
from functools import cache

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFont

from polcli.images.samples import to_bytes, to_float
from polcli.training.data.filters import log_uniform

_FINER = 3  # shapes are drawn this much larger and shrunk, as a lens would see them
_LETTERS = np.array(list(string.ascii_lowercase * 3 + string.ascii_uppercase + string.digits + ".,:/()-" + " " * 18))


def _colour(photo: np.ndarray, rng: Generator) -> list[int]:
    found = photo[rng.integers(photo.shape[0]), rng.integers(photo.shape[1])]
    return to_bytes(found * rng.uniform(0.3, 1.2) + rng.uniform(0, 0.75) ** 2).tolist()


def _facade(side: int, photo: np.ndarray, rng: Generator) -> np.ndarray:
    """A square with up to three sets of bars across it."""
    tile = np.full((side, side, 3), _colour(photo, rng), np.uint8)
    for _ in range(rng.integers(4)):
        period = _FINER * log_uniform(rng, 3, 30)
        bars = (np.arange(side) / period + rng.random()) % 1 < rng.uniform(0.1, 0.6)
        view = tile if rng.random() < 0.5 else tile.swapaxes(0, 1)
        view[bars] = _colour(photo, rng)
    return tile


def drawn(photo: np.ndarray, count: float, rng: Generator) -> np.ndarray:
    """`count` overlapping facades in perspective, over the photo and faintly shaded by it."""
    size = photo.shape[1], photo.shape[0]
    large = size[0] * _FINER, size[1] * _FINER
    canvas = cv2.resize(to_bytes(photo), large)
    for side in sorted((int(max(large) * log_uniform(rng, 0.2, 1.1)) for _ in range(round(count))), reverse=True):
        square = np.array([0, side, side + side * 1j, side * 1j])
        angle = rng.normal(0, 0.12) if rng.random() < 0.5 else rng.uniform(0, np.pi)
        placed = (square - square.mean() + rng.normal(0, 0.1 * side, (4, 2)) @ [1, 1j]) * np.exp(1j * angle)
        placed += rng.uniform(0.15, 0.85, 2) * large @ [1, 1j]
        start, end = (np.stack([each.real, each.imag], 1).astype(np.float32) for each in (square, placed))
        matrix = cv2.getPerspectiveTransform(start, end)
        cv2.warpPerspective(_facade(side, photo, rng), matrix, large, canvas, cv2.INTER_NEAREST, cv2.BORDER_TRANSPARENT)
    shade = photo[..., 1:2] - photo[..., 1].mean()
    scene = to_float(cv2.resize(canvas, size, interpolation=cv2.INTER_AREA))
    return (scene * (1 + rng.uniform(0.1, 0.8) * shade)).clip(0, 1)


@cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


def page(photo: np.ndarray, count: float, rng: Generator, text: tuple[int, int] = (9, 30)) -> np.ndarray:
    """A screenshot: `count` flat panels, most with lines of text of a size within `text`."""
    image = Image.fromarray(to_bytes(photo))
    draw, side = ImageDraw.Draw(image), max(image.size)
    for index in range(round(count)):
        grey = int(rng.choice([255, int(rng.integers(215, 256)), int(rng.integers(60))]))
        paper = (grey,) * 3 if rng.random() < 0.7 else tuple(rng.integers(256, size=3).tolist())
        contrasting = int(rng.integers(90) if sum(paper) > 380 else rng.integers(170, 256))
        ink = (contrasting,) * 3 if rng.random() < 0.7 else tuple(rng.integers(256, size=3).tolist())
        left, top = rng.integers(-side // 2, side * 2 // 3, 2).tolist() if index else (-9, -9)
        width, height = rng.integers(side // 4, side, 2).tolist() if index else (2 * side, 2 * side)
        outline = tuple(_colour(photo, rng)) if rng.random() < 0.6 else None
        draw.rounded_rectangle((left, top, left + width, top + height), int(rng.integers(8)), paper, outline)
        if rng.random() < 0.8:
            size = round(log_uniform(rng, *text))
            first, spacing = top + int(rng.integers(2, 16)), int(size * rng.uniform(1.15, 2.4))
            for row in range(first, min(side, top + height - size), spacing):
                words = "".join(rng.choice(_LETTERS, max(2, min(width, side) * 2 // size)))
                draw.text((left + 5, row), words, ink, _font(size), stroke_width=0.4 * (index % 3 == 2))
    return to_float(np.asarray(image))


def poster(photo: np.ndarray, count: float, rng: Generator) -> np.ndarray:
    """A page with text so large that it can still be read when it is shrunk."""
    return page(photo, count, rng, (20, 70))


def cartoon(photo: np.ndarray, count: float, rng: Generator) -> np.ndarray:
    """A drawing: `count` flat shapes, straight or curved and mostly outlined, and lone strokes."""
    size = photo.shape[1], photo.shape[0]
    paper = [255] * 3 if rng.random() < 0.4 else _colour(photo, rng)
    canvas = np.full((size[1] * _FINER, size[0] * _FINER, 3), paper, np.uint8)
    ink, pen = rng.integers(70, size=3).tolist(), _FINER * log_uniform(rng, 1, 7)
    for _ in range(round(count)):
        radius = len(canvas) * log_uniform(rng, 0.04, 0.6)
        points = rng.uniform(0, len(canvas), 2) + radius * rng.uniform(-1, 1, (rng.integers(3, 7), 2))
        for _ in range(rng.choice([0, 4], p=[0.3, 0.7])):  # cutting off the corners again and again leaves a curve
            edges = np.roll(points, -1, 0) - points
            points = np.stack([points + edges / 4, points + edges * 3 / 4], 1).reshape(-1, 2)
        path, is_shape = np.rint(points * 16).astype(np.int32), bool(rng.random() < 0.65)
        if is_shape:
            colour = _colour(photo, rng) if rng.random() < 0.5 else rng.integers(256, size=3).tolist()
            cv2.fillPoly(canvas, [path], colour, cv2.LINE_AA, 4)
        if not is_shape or rng.random() < 0.7:
            line, width = path if is_shape else path[: len(path) // 2 + 1], round(pen * rng.uniform(0.7, 1.3))
            cv2.polylines(canvas, [line], is_shape, ink, width, cv2.LINE_AA, 4)
    return to_float(cv2.resize(canvas, size, interpolation=cv2.INTER_AREA))
