"""Make the README's pictures with the shipped tasks: python examples/make_results.py"""

from pathlib import Path

import numpy as np
from PIL import Image

import polcli
from polcli.commands.main import cli
from polcli.images.picture import to_bytes, to_float
from polcli.images.read import read_rgb
from polcli.images.sheets import grid, labelled
from polcli.training.degradations import Degradation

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
