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


def cell(label: str, picture: np.ndarray, size: tuple[int, int]) -> Image.Image:
    return labelled(label, to_float(np.asarray(ImageOps.fit(Image.fromarray(picture), size, Image.Resampling.LANCZOS))))


def save(name: str, rows: list[list[Image.Image]]) -> None:
    grid([[Image.fromarray(np.hstack(row))] for row in rows]).save(HERE / name, quality=86)


def in_turn(picture: np.ndarray, size: tuple[int, int], *tasks: str) -> list[Image.Image]:
    """The picture, then each task on the result of the one before."""
    cells = [cell("Input", picture, size)]
    for index, task in enumerate(tasks):
        picture = polcli.apply(picture, task)
        cells.append(cell(f"then {task}" if index else task, picture, size))
    return cells


horses, astronaut = read_rgb(HERE / "horses.webp"), skimage.data.astronaut()
twelve_megapixels = np.asarray(Image.fromarray(horses).resize((4304, 2791), Image.Resampling.LANCZOS))
rows, painted = [], {}
for painter in PAINTERS:
    task = f"photo2{painter}"
    painted[painter] = large = polcli.apply(twelve_megapixels, task)
    rows.append(
        [
            cell(task, large, (740, 480)),
            cell("12 MP, at 100%", large[760:1240, 1330:1730], (400, 480)),
            cell("A portrait", polcli.apply(astronaut, task), (400, 480)),
        ]
    )
save("painters.jpg", rows)

herd, coffee = horses[100:620, 130:910], skimage.data.coffee()
cat = np.asarray(Image.fromarray(skimage.data.chelsea()[:, 90:390]).resize((128, 128)))
wide = 510, 340
save(
    "gallery.jpg",
    [
        in_turn(herd, wide, "horse2zebra", "zebra2horse"),
        [
            cell(f"then {name}2photo", polcli.apply(each[::4, ::4], f"{name}2photo"), wide)
            for name, each in painted.items()
        ],
        in_turn(coffee, wide, "apple2orange", "orange2apple"),
        [cell("Input", cat, (340, 340))]
        + [cell(f"species --to {to}", polcli.apply(cat, "species", to=to), (340, 340)) for to in ("dog", "flower")]
        + in_turn(herd, wide, "winter2summer")[1:],
    ],
)
