"""Make the pictures of the README and the gallery with the shipped tasks: python examples/make_results.py"""

from pathlib import Path

import numpy as np
import skimage.data
from PIL import Image, ImageOps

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


def fitted(picture: np.ndarray, size: tuple[int, int] = (384, 256)) -> np.ndarray:
    return np.asarray(ImageOps.fit(Image.fromarray(picture), size))


def there_and_back(picture: np.ndarray, names: list[str]) -> list[list[Image.Image]]:
    """Each task on a photo, and below it the reverse task on that result."""
    there = [polcli.apply(picture, name) for name in names]
    reverses = ["2".join(name.split("2")[::-1]) for name in names]
    return [
        [labelled(*each) for each in zip(["Input", *names], [picture, *there], strict=True)],
        [Image.new("RGB", (0, 0))]
        + [labelled(f"then {name}", polcli.apply(each, name)) for name, each in zip(reverses, there, strict=True)],
    ]


painters = there_and_back(fitted(horses), ["photo2monet", "photo2vangogh", "photo2cezanne"])
grid(painters).save(HERE / "painters.jpg", quality=88)
