"""PSNR of the restoration tasks, with auto-n, and of their peers, as Markdown rows.

    python benchmarks/restoration.py denoise --cbsd68 DIR --urban DIR --photos DIR --polyu DIR --sidd DIR --fmd DIR
    python benchmarks/restoration.py restore --photos DIR --against denoise deblock deblur deblock,denoise,deblur
    python benchmarks/restoration.py ffdnet --peers DIR --cbsd68 DIR

Cases whose folder is not given are left out. A folder of real pairs holds source/ and target/, or noisy/ and clean/.
"""

import argparse
import re
from collections import Counter
from pathlib import Path

import numpy as np
from common import applied, load, mean_psnr, multiply_adds, row
from damage import damage

from polcli.metrics.psnr import psnr

REAL = [("sidd", "real"), ("polyu", "real"), ("fmd", "real")]
CLEAN = [("photos", "clean"), ("urban", "clean"), ("cbsd68", "clean")]
MIXED = ["messenger", "old phone", "enlarged JPEG", "soft JPEG", "scan grain", "hot pixels"]
SHAKE = "shake:7-13+noise:2"
# The folder, and the damage.
CASES = {
    "denoise": [
        *REAL,
        *(("cbsd68", f"noise:{sigma}") for sigma in (15, 25, 50)),
        ("urban", "noise:30"),
        *(("photos", each) for each in ("noise:3", "noise:5", "noise:25", "grey noise", "white mount", "dark corner")),
        *CLEAN,
    ],
    "deblock": [*(("photos", f"JPEG {q}") for q in (10, 20, 30, 40, 75, 90)), ("screens", "JPEG 40"), *CLEAN[:2]],
    "deblur": [
        *(("urban", each) for each in ("blur:1", "blur:2", "blur:4", SHAKE, "defocus:3", "blur:2+noise:5", "JPEG 40")),
        *(("photos", each) for each in ("blur:1", "blur:2", SHAKE)),
        *CLEAN[:2],
    ],
    "restore": [
        *REAL,
        *(("photos", each) for each in ("noise:5", "noise:25", "JPEG 10", "JPEG 40", "JPEG 75")),
        *(("urban", each) for each in ("noise:30", "blur:1", "blur:2", SHAKE)),
        *(("photos", each) for each in MIXED),
        *CLEAN,
    ],
}
# What FFDNet is told.
SIGMAS = {("cbsd68", f"noise:{sigma}"): sigma for sigma in (15, 25, 50)} | {("urban", "noise:30"): 30, REAL[1]: 15}


def pairs(folder: Path, name: str, every: int):
    if name != "real":
        return damage(load(folder, every), name)
    sides = ("source", "target") if (folder / "source").exists() else ("noisy", "clean")
    return tuple(load(folder / side, every) for side in sides)


def remark(name: str, damaged, results, clean) -> str:
    if name == "clean":
        kept = np.array(list(map(psnr, results, clean)))
        return f"{(kept > 40).sum()} of {len(kept)} above 40 dB, {(kept == 100).sum()} untouched"
    if name == "hot pixels":
        left, had = (
            sum(np.abs(a.astype(int) - c)[d != c].sum() for a, d, c in zip(each, damaged, clean, strict=True))
            for each in (results, damaged)
        )
        return f"{left / had:.0%} of their excess left"
    return ""


def measure(chain: str, name: str, damaged, clean) -> list:
    results, steps = zip(*(applied(each, chain) for each in damaged), strict=True)
    before, after = (np.array(list(map(psnr, each, clean))) for each in (damaged, results))
    cost = np.mean([sum(step.n * multiply_adds(step.running) for step in each) for each in steps])
    routes = Counter(each[-1].running.name for each in steps if each[-1].n and each[-1].task.specialists)
    notes = [remark(name, damaged, results, clean), *(f"{task} {count}" for task, count in routes.most_common())]
    mean_n = f"{np.mean([each[-1].n for each in steps]):.1f}"
    figures = [before.mean(), after.mean(), (after - before).mean(), (after - before).min()]
    return [*figures, mean_n, f"{cost / 1000:.0f}K", "; ".join(filter(None, notes))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("method", choices=[*CASES, "ffdnet", "dncnn"])
    for folder in ("cbsd68", "urban", "polyu", "sidd", "fmd", "photos", "screens", "peers"):
        parser.add_argument(f"--{folder}", type=Path)
    parser.add_argument("--weights", help="a task file or a chain, in place of the shipped task")
    parser.add_argument("--against", nargs="+", default=[], help="tasks or chains whose gains are added as columns")
    parser.add_argument("--every", type=int, default=1, help="use only every so many pictures")
    parser.add_argument("--only", default="", help="only cases whose folder and damage match this pattern")
    given = parser.parse_args()
    cases = [case for case in CASES.get(given.method, SIGMAS) if getattr(given, case[0])]
    if given.method in CASES:
        row("Pictures", "Damage", "Input", "Result", "Gain", "Worst", "Mean n", "Multiply-adds", "", *given.against)
    for folder, name in (case for case in cases if re.search(given.only, " ".join(case))):
        damaged, clean = pairs(getattr(given, folder), name, given.every)
        if given.method in CASES:
            others = [measure(chain, name, damaged, clean)[2] for chain in given.against]
            row(folder, name, *measure(given.weights or given.method, name, damaged, clean), *others)
        else:
            from peers import Denoiser

            peer = Denoiser(given.peers, given.method, quick=True)
            row(folder, name, mean_psnr((peer(each, SIGMAS[folder, name]) for each in damaged), clean))


if __name__ == "__main__":
    main()
