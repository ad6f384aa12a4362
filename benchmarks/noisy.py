"""`train noisy` beside the shipped `denoise`. It never sees a reference; they serve only to measure.

python benchmarks/noisy.py --fmd DIR --sidd DIR --photos DIR     # DIR/source and DIR/target for the first two
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from common import applied, load, mean_psnr, row
from damage import damage
from PIL import Image

from polcli.model.task import Task


def salt_and_pepper(picture: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    draws = rng.random((*picture.shape[:2], 1))
    return np.select([draws < 0.05, draws < 0.1], [0, 255], picture.astype(int))


def speckle(picture: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """As in a radar picture of four looks: each pixel is multiplied by a gamma variable."""
    return picture * rng.gamma(4, 1 / 4, (*picture.shape[:2], 1))


def cases(given):
    """The name, the noisy pictures and the clean ones."""
    for index, name in enumerate(["Confocal", "Two-photon", "Wide-field"]):
        yield name, *([x[..., 0] for x in load(given.fmd / side)[4 * index :][:4]] for side in ("source", "target"))
    yield "SIDD", load(given.sidd / "source"), load(given.sidd / "target")
    photos, rng = load(given.photos), np.random.default_rng(0)
    yield "Gaussian, σ 25", *damage(photos, "noise:25")
    for name, spoil, clean in [
        ("Salt and pepper", salt_and_pepper, photos),
        ("Speckle", speckle, [x // 2 for x in photos]),
    ]:
        yield name, [np.rint(spoil(each, rng)).clip(0, 255).astype(np.uint8) for each in clean], clean


def measure(noisy: list[np.ndarray], clean: list[np.ndarray], work: Path, steps: int | None) -> list:
    for index, picture in enumerate(noisy):
        Image.fromarray(picture).save(work / f"{index}.png")
    task, began = work / "task.safetensors", time.perf_counter()
    command = ["train", "noisy", "--source", work, "-o", task, *(["--steps", steps] if steps else [])]
    subprocess.run([sys.executable, "-m", "polcli", *map(str, command)], check=True, capture_output=True)
    seconds = round(time.perf_counter() - began)
    noisy, clean = ([np.atleast_3d(each) for each in side] for side in (noisy, clean))
    figures = [mean_psnr([applied(each, name)[0] for each in noisy], clean) for name in ("denoise", task)]
    is_kept = Task.load(task).digest == Task.load("denoise").digest
    last = json.loads((work / "task.run/stats.jsonl").read_text().splitlines()[-1])
    return [mean_psnr(noisy, clean), *figures, last["val_departure"], "kept" if is_kept else "new", seconds]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for folder in ("fmd", "sidd", "photos"):
        parser.add_argument(f"--{folder}", type=Path, required=True)
    parser.add_argument("--only", default="", metavar="REGEX", help="the cases whose names match")
    parser.add_argument("--steps", type=int, help="in place of the three minutes")
    given = parser.parse_args()
    row("Noise", "Input", "denoise", "train noisy", "Departure", "Weights", "Seconds")
    for name, noisy, clean in cases(given):
        if re.search(given.only, name):
            with tempfile.TemporaryDirectory() as work:
                row(name, *measure(noisy, clean, Path(work), given.steps))
