"""Make the pictures of the README with the shipped tasks: python examples/make_results.py"""

from pathlib import Path

import numpy as np
import skimage.data
from PIL import Image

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


def enlarged(picture: np.ndarray) -> np.ndarray:
    return picture.repeat(2, 0).repeat(2, 1)


herd_middle = np.s_[200:456, 400:700]
columns = []
for label, before, shown in [
    ("Real noise in a scan, at 200%", to_float(skimage.data.astronaut()), lambda each: enlarged(each[50:178, 215:365])),
    ("A phone at night, simulated", damaged(horses, "sensor:0.7"), lambda each: each[herd_middle]),
    ("JPEG, quality 10", damaged(horses, "jpeg:10"), lambda each: each[herd_middle]),
    ("Blur, sigma 1.5", damaged(horses, "blur:1.5"), lambda each: each[herd_middle]),
]:
    after = polcli.apply(before, "restore")
    columns.append([labelled(label, shown(before)), labelled("polcli restore", shown(after))])
grid(list(zip(*columns, strict=True))).save(HERE / "before-after.jpg", quality=92, subsampling=0)

sweep = ["sweep", "--task", "zebra", HERE / "horses.webp", "--crop", "340,160,400,330", "-o", HERE / "sweep.jpg"]
cli([*map(str, sweep), "--overwrite"], standalone_mode=False)
sheet = Image.open(HERE / "sweep.jpg")
sheet.thumbnail((1600, 1600))
sheet.save(HERE / "sweep.jpg", quality=85)
