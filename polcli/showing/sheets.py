"""Labelled grids of pictures."""

import math
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from polcli.images.formats import Format
from polcli.images.picture import Frame, Picture
from polcli.images.samples import to_bytes
from polcli.images.write import encode

_GAP = 4
_PAPER, _INK, _MARK = "#1c1c1c", "#f0f0f0", "#ffc400"


def labelled(label: str, picture: np.ndarray, marked: bool = False, least_width: int = 150) -> Image.Image:
    """A float (H, W, 3) picture from 0 to 1 above its label, framed if `marked`."""
    height, width = picture.shape[:2]
    text = min(20, max(12, width // 24))
    cell = Image.new("RGB", (max(width, least_width) + 2 * _GAP, height + text + 4 * _GAP), _PAPER)
    draw = ImageDraw.Draw(cell)
    if marked:
        draw.rectangle((0, 0, *cell.size), _MARK)
    cell.paste(Image.fromarray(to_bytes(picture)), (_GAP, _GAP))
    draw.text((_GAP, height + 2 * _GAP - 1), label, _PAPER if marked else _INK, ImageFont.load_default(text))
    return cell


def grid(rows: Sequence[Sequence[Image.Image]]) -> Image.Image:
    width = max(cell.width for row in rows for cell in row)
    height = max(cell.height for row in rows for cell in row)
    sheet = Image.new("RGB", (width * max(map(len, rows)), height * len(rows)), _PAPER)
    for down, row in enumerate(rows):
        for across, cell in enumerate(row):
            sheet.paste(cell, (across * width, down * height))
    return sheet


def wrapped(cells: Sequence[Image.Image]) -> Image.Image:
    """A grid that is about twice as wide as it is high."""
    columns = math.ceil(len(cells) / max(1, math.isqrt(len(cells) // 2)))
    return grid([cells[at : at + columns] for at in range(0, len(cells), columns)])


def stacked(parts: Sequence[Image.Image]) -> Image.Image:
    """One below the other, each at its own height."""
    sheet = Image.new("RGB", (max(part.width for part in parts), sum(part.height for part in parts)), _PAPER)
    top = 0
    for part in parts:
        sheet.paste(part, (0, top))
        top += part.height
    return sheet


def encoded(name: str, images: Sequence[Image.Image], format: Format, milliseconds: Sequence[int] = (0,)) -> bytes:
    """Several images make an animation."""
    frames = [Frame(np.asarray(image), milliseconds=time) for image, time in zip(images, milliseconds, strict=True)]
    return encode(name, Picture(frames, "PNG", lossless=False, animated=len(frames) > 1), format, None, False)[0]
