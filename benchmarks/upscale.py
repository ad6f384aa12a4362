"""`upscale` beside SPAN and Real-ESRGAN's small model.

python benchmarks/upscale.py quality --cbsd68 DIR --urban DIR --peers DIR
python benchmarks/upscale.py speed --photos DIR --peers DIR
python benchmarks/upscale.py sheet --peers DIR --output upscale.jpg
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import fmean, median

import cv2
import numpy as np
import skimage.data
from common import applied, load, mean_psnr, row
from peers import Upscaler
from PIL import Image

from polcli.images.enlarge import enlarged
from polcli.inference.chain import Route
from polcli.showing.sheets import grid, labelled
from polcli.training.data.compression import jpeg_at


def resized(picture: np.ndarray, height: int, width: int) -> np.ndarray:
    return np.asarray(Image.fromarray(picture).resize((width, height), Image.Resampling.BICUBIC))


def shrunk(picture: np.ndarray, scale: int, quality: int | None) -> np.ndarray:
    small = resized(picture, picture.shape[0] // scale, picture.shape[1] // scale)
    return np.rint(jpeg_at(small / np.float32(255), quality) * 255).astype(np.uint8) if quality else small


def quality() -> None:
    span = Upscaler(given.peers, "span_x2")
    row("Case", "Bicubic", "upscale", "Mean n", "SPAN")
    for name in filter(vars(given).get, ("cbsd68", "urban", "photos")):
        clean = [each[: len(each) // 12 * 12, : each.shape[1] // 12 * 12] for each in load(vars(given)[name])]
        for scale, jpeg in [(2, None), (2, 50), (3, None), (4, None)]:
            inputs = [shrunk(each, scale, jpeg) for each in clean]
            results, steps = zip(*(applied(each, given.task, Route(scale=scale)) for each in inputs), strict=True)
            row(
                f"{name}, {scale}×" + (f", JPEG {jpeg}" if jpeg else ""),
                mean_psnr((enlarged(each, scale) for each in inputs), clean),
                mean_psnr(results, clean),
                f"{fmean(step.n for (step,) in steps):.1f}",
                mean_psnr(map(span, inputs), clean) if scale == 2 else "",
            )


def speed() -> None:
    """One megapixel. The peers get it in the tiles that suit ncnn, with no margin."""
    squares = [cv2.resize(each, (500, 500), interpolation=cv2.INTER_AREA) for each in load(given.photos)[:4]]
    tiles = [part for each in squares for half in np.vsplit(each, 2) for part in np.hsplit(half, 2)]
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "small.jpg")
        Image.fromarray(np.vstack([np.hstack(squares[:2]), np.hstack(squares[2:])])).save(source, quality=92)
        command = [sys.executable, "-m", "polcli", "upscale", str(source), "--overwrite", "--device", "cpu"]
        span, esrgan = (Upscaler(given.peers, name) for name in ("span_x2", "realesr_general_x4"))
        cases = {
            "polcli upscale": lambda: subprocess.run(command, check=True),
            "polcli upscale --n 1": lambda: subprocess.run([*command, "--n", "1"], check=True),
            "SPAN": lambda: list(map(span, tiles)),
            "Real-ESRGAN": lambda: list(map(esrgan, tiles)),
        }
        for name, run in cases.items():
            seconds = []
            for _ in range(3):
                began = time.perf_counter()
                run()
                seconds.append(time.perf_counter() - began)
            row(name, median(seconds))


def sheet() -> None:
    """Parts of scikit-image's free pictures, at the size in which they are published."""
    span, esrgan = (Upscaler(given.peers, name) for name in ("span_x2", "realesr_general_x4"))
    pictures = [
        skimage.data.chelsea()[80:190, 120:250],
        skimage.data.rocket()[110:220, 255:385],
        np.dstack([skimage.data.page()[:110, 120:250]] * 3),
    ]
    methods = {
        "Bicubic": lambda picture: enlarged(picture, 2),
        "polcli upscale": lambda picture: applied(picture, given.task)[0],
        "SPAN": span,
        "Real-ESRGAN, halved": lambda picture: resized(esrgan(picture), 220, 260),
    }
    rows = [[labelled(name, run(each) / np.float32(255)) for name, run in methods.items()] for each in pictures]
    grid(rows).save(given.output, quality=92, subsampling=0)


if __name__ == "__main__":
    parts = {each.__name__: each for each in (quality, speed, sheet)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=parts)
    for option in ("cbsd68", "urban", "photos", "peers", "output"):
        parser.add_argument(f"--{option}", type=Path, required=option == "peers")
    parser.add_argument("--task", default="upscale")
    given = parser.parse_args()
    parts[given.part]()
