"""PSNR of the restoration tasks and of their peers, as Markdown rows.

    python benchmarks/restoration.py denoise --cbsd68 DIR --urban DIR --polyu DIR --photos DIR
    python benchmarks/restoration.py ffdnet --peers DIR --cbsd68 DIR ...

Cases whose folder is not given are left out. --polyu holds noisy/ and clean/.
"""

import argparse
import re
from pathlib import Path

import numpy as np
from common import damage, load, mean_psnr, multiply_adds, row
from peers import Denoiser

from polcli.images.picture import from_float, to_bytes, to_float
from polcli.inference.engines import engine_for
from polcli.inference.pipeline import settle
from polcli.inference.steps import ChainStep, Options
from polcli.inference.views import Stored, embed
from polcli.metrics.psnr import psnr
from polcli.model.powers import powers
from polcli.model.task import Task
from polcli.training.data.compression import jpeg_at

# The folder, the damage, the σ that FFDNet is told, and whether to go on to twice the trained n.
CASES = {
    "denoise": [
        ("cbsd68", "noise:15", 15, False),
        ("cbsd68", "noise:25", 25, True),
        ("cbsd68", "noise:50", 50, False),
        ("urban", "noise:30", 30, True),
        ("polyu", "real", 15, False),
        ("polyu", "real, amplified", 20, False),
        ("photos", "noise:3", None, False),
        ("photos", "noise:5", None, False),
        ("photos", "noise:20+420:90", None, False),
        ("photos", "grey+noise:25", None, False),
        ("photos", "camera:6", None, False),
    ],
    "deblock": [("photos", f"420:{quality}", None, quality == 10) for quality in (10, 25, 40, 75, 90)],
    "deblur": [
        ("urban", line, None, line == "blur:2")
        for line in (
            "blur:1",
            "blur:2",
            "blur:4",
            "defocus:3",
            "motion:5",
            "blur:2+noise:5",
            "blur:2+420:75",
            "noise:10",
            "420:40",
        )
    ],
}
CLEAN_FLOOR = {"denoise": 40, "deblock": 40, "deblur": 35}
AMPLIFIED_TO = 33


def pairs(folder: Path, line: str, every: int):
    if line.startswith("real"):
        noisy, clean = load(folder / "noisy", every), load(folder / "clean", every)
        if line != "real":  # a noisier camera: the same real noise, scaled up; every third picture
            noisy, clean = noisy[::3], clean[::3]
            gain = 10 ** ((mean_psnr(noisy, clean) - AMPLIFIED_TO) / 20)
            noisy = [
                to_bytes(to_float(c) + gain * (to_float(n) - to_float(c))) for n, c in zip(noisy, clean, strict=True)
            ]
        return noisy, clean
    first, _, quality = line.partition("420:")
    damaged, clean = damage(load(folder, every), first.rstrip("+") or "clean")
    if quality:
        damaged = [to_bytes(jpeg_at(to_float(each), int(quality))) for each in damaged]
    if "grey" in line:
        return [each[..., :1] for each in damaged], [each[..., :1] for each in clean]
    return damaged, clean


def at_each_n(task: Task, picture: np.ndarray, clean: np.ndarray, last: int) -> list[float]:
    engine, view = engine_for(task, "cpu"), Stored(picture)
    figures = []
    for z in powers(engine.step, embed(view, [view.whole], engine, task.block.multiple), last):
        result = engine.decode(z)[0, :, *view.whole.slices()].transpose(1, 2, 0)
        figures.append(
            psnr(
                from_float(result.mean(2, keepdims=True) if clean.shape[2] == 1 else result, clean.dtype),
                clean,
            )
        )
    return figures


def auto_n(task: Task, picture: np.ndarray) -> int:
    return settle(picture, [ChainStep(task, None)], Options())[0].n


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("method", choices=[*CASES, "ffdnet", "dncnn"])
    for folder in ("cbsd68", "urban", "polyu", "photos", "peers", "weights"):
        parser.add_argument(f"--{folder}", type=Path)
    parser.add_argument("--every", type=int, default=1, help="use only every so many pictures")
    parser.add_argument("--only", default="", help="only cases that match this pattern")
    given = parser.parse_args()
    cases = [
        case
        for case in CASES.get(given.method, CASES["denoise"])
        if getattr(given, case[0]) and re.search(given.only, case[1])
    ]

    if given.method not in CASES:
        peer = Denoiser(given.peers, given.method, quick=True)
        for folder, line, sigma, _ in (case for case in cases if case[2]):
            damaged, clean = pairs(getattr(given, folder), line, given.every)
            row(folder, line, mean_psnr((peer(each, sigma) for each in damaged), clean))
        return

    task = Task.load(given.weights or given.method)
    print(f"{multiply_adds(task):,} multiply-adds per pixel and iteration")
    row("Pictures", "Damage", "Input", "Auto-n", "Gain", "Mean n", "Best n", "n = N", "n = 2N", "Worst gain")
    for folder, line, _, twice in cases:
        damaged, clean = pairs(getattr(given, folder), line, given.every)
        table = np.array(
            [at_each_n(task, *pair, task.n_max * (1 + twice)) for pair in zip(damaged, clean, strict=True)]
        )
        counts = np.array([auto_n(task, each) for each in damaged])
        auto, before = table[np.arange(len(table)), counts], table[:, 0]
        best, at_n = table[:, : task.n_max + 1].max(1).mean(), table[:, task.n_max].mean()
        row(
            folder,
            line,
            before.mean(),
            auto.mean(),
            (auto - before).mean(),
            counts.mean(),
            best,
            at_n,
            table[:, -1].mean() if twice else "",
            (auto - before).min(),
        )

    for folder in ("photos", "cbsd68", "urban"):
        if getattr(given, folder) and re.search(given.only, "clean"):
            pictures = load(getattr(given, folder), given.every)
            kept = np.array([at_each_n(task, each, each, auto_n(task, each))[-1] for each in pictures])
            floor = CLEAN_FLOOR[given.method]
            above, untouched = (kept > floor).sum(), (kept == 100).sum()
            print(f"Clean {folder}: {above} of {len(kept)} above {floor} dB, {untouched} untouched")


if __name__ == "__main__":
    main()
