"""Checks and times applying and training on a GPU, beside the same machine's CPU.

python benchmarks/gpu.py --photos DIR

A result that is more than one level from the CPU's ends it with an error.
"""

import argparse
import signal
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from common import load, row

import polcli
from polcli.devices import find_device, usable_cores
from polcli.team import Team
from polcli.training.feed import usual_workers
from polcli.training.inputs import Inputs
from polcli.training.setup import Request, prepared

WARM_UP_STEPS = 8


def noisy_mosaic(photos: list[np.ndarray], height: int, width: int) -> np.ndarray:
    side = min(min(each.shape[:2]) for each in photos)
    columns, rows = -(-width // side), -(-height // side)
    squares = np.array([photos[index % len(photos)][:side, :side] for index in range(rows * columns)])
    mosaic = np.vstack([np.hstack(each) for each in np.split(squares, rows)])[:height, :width]
    noise = 25 * np.random.default_rng(0).standard_normal(mosaic.shape, np.float32)
    return np.rint(mosaic + noise).clip(0, 255).astype(np.uint8)


def timed(picture: np.ndarray, chain: str, device: str) -> tuple[np.ndarray, float]:
    """The median of three rounds, the first of which also loads the task."""
    seconds = []
    for _ in range(3):
        began = time.perf_counter()
        result = polcli.apply(picture, chain, device=device)
        seconds.append(time.perf_counter() - began)
    return result, statistics.median(seconds)


def applying(photos: Path, device: str) -> None:
    large = noisy_mosaic(load(photos)[:48], 3000, 4000)
    row("polcli.apply", "GPU, s", "CPU, s", "Levels apart")
    for chain, picture in [("denoise", large), ("zebra:20", large[:256, :256]), ("photo2monet", large[:768, :1024])]:
        (result, fast), (wanted, slow) = (timed(picture, chain, each) for each in (device, "cpu"))
        apart = int(np.abs(result.astype(np.int16) - wanted).max())
        row(f"{chain}, {picture.shape[1]} × {picture.shape[0]}", f"{fast:.3f}", f"{slow:.3f}", apart)
        if apart > 1:
            raise SystemExit("The GPU gives another picture.")


def pixels_per_second(objective: str, inputs: Inputs, flags: dict, device: str, seconds: float) -> float:
    """With the defaults that the device gets."""
    times: list[float] = []

    def watch(*_) -> None:
        times.append(time.perf_counter())
        if len(times) > WARM_UP_STEPS and times[-1] - times[WARM_UP_STEPS - 1] > seconds:
            signal.raise_signal(signal.SIGINT)

    request, team = Request(objective, inputs, flags=flags, device=device), Team(device, workers=usual_workers(device))
    with tempfile.TemporaryDirectory() as folder, prepared(request, Path(folder, "t.safetensors"), team) as run:
        run.train(watch)
    times = times[WARM_UP_STEPS - 1 : -1]  # the last step also saves
    pixels = run.recipe.batch * getattr(run.recipe, "turns", 1) * run.recipe.crop**2
    return pixels * (len(times) - 1) / (times[-1] - times[0])


def training(photos: Path, device: str, seconds: float) -> None:
    cases = {
        "paired": (Inputs.given(clean=photos), {"degrade": ["noise:5-50", "jpeg:10-60"], "progressive": 0}),
        "unpaired": (Inputs.given(source=photos, target=photos), {}),
    }
    row("polcli train", "GPU, megapixels a second", "CPU")
    for objective, (inputs, flags) in cases.items():
        row(objective, *(pixels_per_second(objective, inputs, flags, each, seconds) / 1e6 for each in (device, "cpu")))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--photos", type=Path, required=True)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--seconds", type=float, default=5, help="of training, for each figure")
    given = parser.parse_args()
    device = find_device(given.device)
    print(torch.cuda.get_device_name(device) if "cuda" in device else device, f"and {usable_cores()} cores")
    applying(given.photos, device)
    training(given.photos, device, given.seconds)
