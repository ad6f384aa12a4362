"""Labelled grids of pictures."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from polcli.images.picture import to_bytes

_GAP = 4
_PAPER, _INK, _MARK = "#1c1c1c", "#f0f0f0", "#ffc400"


def labelled(label: str, picture: np.ndarray, marked: bool = False, least_width: int = 150) -> Image.Image:
    """A float (H, W, 3) picture from 0 to 1 above its label, framed if `marked`."""
    height, width = picture.shape[:2]
    text = max(12, width // 24)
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
