"""Make the pictures of the README and the gallery with the shipped tasks: python examples/make_results.py"""

from pathlib import Path

import numpy as np
import skimage.data
from PIL import Image, ImageOps

import polcli
from polcli.commands.main import cli
from polcli.images.read import read_rgb
from polcli.images.samples import to_bytes, to_float
from polcli.showing.sheets import grid, labelled
from polcli.training.data.degradations import Degradation

HERE = Path(__file__).parent


def damaged(picture: np.ndarray, line: str) -> np.ndarray:
    return Degradation([line])(to_float(picture), np.random.default_rng(0))[0]


horses = read_rgb(HERE / "horses.webp")
Image.fromarray(to_bytes(damaged(read_rgb(HERE / "guitar.png"), "noise:25"))).save(HERE / "noisy.png")

columns = []
for task, label, line in [
    ("denoise", "Noise, sigma 30", "noise:30"),
    ("deblock", "JPEG, quality 10", "jpeg:10"),
    ("deblur", "Blur, sigma 1.5", "blur:1.5"),
]:
    before = damaged(horses, line)
    pair = {label: before, f"polcli {task}": polcli.apply(before, task)}
    columns.append([labelled(name, picture[200:456, 400:720]) for name, picture in pair.items()])
grid(list(zip(*columns, strict=True))).save(HERE / "before-after.jpg", quality=92, subsampling=0)

sweep = ["sweep", "--task", "zebra", HERE / "horses.webp", "--crop", "340,160,400,330", "-o", HERE / "sweep.jpg"]
cli([*map(str, sweep), "--overwrite"], standalone_mode=False)
sheet = Image.open(HERE / "sweep.jpg")
sheet.thumbnail((1600, 1600))
sheet.save(HERE / "sweep.jpg", quality=85)


def square(picture: np.ndarray, side: int = 256) -> np.ndarray:
    return np.asarray(ImageOps.fit(Image.fromarray(picture), (side, side)))


def in_turn(picture: np.ndarray, *tasks: str) -> list[Image.Image]:
    """The picture, then each task on the result of the one before."""
    cells = [labelled("Input", to_float(picture))]
    for index, task in enumerate(tasks):
        picture = polcli.apply(picture, task)
        cells.append(labelled(f"then {task}" if index else task, to_float(picture)))
    return cells


herd, rocket, coffee = square(horses[100:620, 130:650]), square(skimage.data.rocket()), square(skimage.data.coffee())
cat = square(skimage.data.chelsea()[:, 90:390], 128)
pets = {"Input": cat} | {f"species --to {to}": polcli.apply(cat, "species", to=to) for to in ("dog", "flower")}
rows = [
    in_turn(herd, "photo2monet", "monet2photo")
    + in_turn(herd, "horse2zebra", "zebra2horse")[1:]
    + in_turn(herd, "winter2summer")[1:],
    in_turn(rocket, "photo2vangogh", "vangogh2photo") + in_turn(coffee, "photo2cezanne", "cezanne2photo"),
    in_turn(coffee, "apple2orange", "orange2apple")
    + [labelled(name, to_float(square(each))) for name, each in pets.items()],
]
grid(rows).save(HERE / "gallery.jpg", quality=88)
