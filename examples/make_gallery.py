"""Make the pictures of the gallery with the shipped tasks: python examples/make_gallery.py"""

from pathlib import Path

import numpy as np
import skimage.data
from PIL import Image, ImageOps

import polcli
from polcli.images.read import read_rgb
from polcli.images.samples import to_float
from polcli.showing.sheets import grid, labelled

HERE = Path(__file__).parent
PAINTERS = ["monet", "vangogh", "cezanne"]
WIDTH, HEIGHT = 510, 340


def cell(label: str, picture: np.ndarray) -> Image.Image:
    fitted = ImageOps.pad(Image.fromarray(picture), (WIDTH, HEIGHT), Image.Resampling.LANCZOS, "white")
    return labelled(label, to_float(np.asarray(fitted)))


def in_turn(picture: np.ndarray, *tasks: str) -> list[Image.Image]:
    """The picture, then each task on the result of the one before."""
    cells = [cell("Input", picture)]
    for index, task in enumerate(tasks):
        picture = polcli.apply(picture, task)
        cells.append(cell(f"then {task}" if index else task, picture))
    return cells


horses, portrait = read_rgb(HERE / "horses.webp"), skimage.data.astronaut()[:340]
twelve_megapixels = np.asarray(Image.fromarray(horses[:, :996]).resize((4245, 2830), Image.Resampling.LANCZOS))
painted = {name: polcli.apply(twelve_megapixels, f"photo2{name}") for name in PAINTERS}
rows = [
    [cell(f"photo2{name}", each) for name, each in painted.items()],
    [cell("12 MP, at 100%", each[880 : 880 + HEIGHT, 1330 : 1330 + WIDTH]) for each in painted.values()],
    [cell("A portrait", polcli.apply(portrait, f"photo2{name}")) for name in PAINTERS],
]
grid(rows).save(HERE / "painters.jpg", quality=88)

herd, cat = horses[100:620, 130:910], np.asarray(Image.fromarray(skimage.data.chelsea()[:, 90:390]).resize((128, 128)))
rows = [
    in_turn(herd, "horse2zebra", "zebra2horse"),
    [cell(f"photo2{name}, then {name}2photo", polcli.apply(x, f"{name}2photo")) for name, x in painted.items()],
    in_turn(skimage.data.coffee(), "apple2orange", "orange2apple"),
    in_turn(cat) + [cell(f"species --to {to}", polcli.apply(cat, "species", to=to)) for to in ("dog", "flower")],
    in_turn(herd, "winter2summer"),
]
grid(rows).save(HERE / "gallery.jpg", quality=86)
