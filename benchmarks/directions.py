"""Every shipped translation on test pictures, with auto-n. --sheets saves some inputs and outputs to look at.

python benchmarks/directions.py --domains DIR --horse2zebra DIR --sheets DIR   # DIR/monet/test and so on
"""

import argparse
from functools import cache
from itertools import permutations
from pathlib import Path

import cv2
import numpy as np
from common import IMAGENET, applied, load, row
from PIL import Image

from polcli.inference.chain import Route
from polcli.metrics.inception import CAVEAT, Inception, compare
from polcli.model.catalogue import shipped_tasks
from polcli.model.task import Task

SHOWN = 6


def layout(one: np.ndarray, other: np.ndarray) -> float:
    """The correlation of two pictures in grey at 16 × 16."""
    small = [cv2.resize(each.mean(2), (16, 16), interpolation=cv2.INTER_AREA).ravel() for each in (one, other)]
    return float(np.corrcoef(*small)[0, 1])


@cache
def pictures(domain: str, split: str = "test") -> list[np.ndarray]:
    side = {"horse": "A", "zebra": "B"}.get(domain)
    return load(given.horse2zebra / f"{split}{side}" if side else given.domains / domain / split)


@cache
def floor(domain: str, count: int) -> float:
    """The FID that as many real pictures get, which a perfect translation would get too."""
    real = pictures(domain, "train")
    return compare(inception.see(real[:: len(real) // count][:count]), seen(domain))["fid"]


@cache
def seen(domain: str):
    return inception.see(pictures(domain))


def measure(task: str, source: str, target: str, route: Route | None = None) -> None:
    inputs = pictures(source)
    outputs, settled = zip(*(applied(each, task, route) for each in inputs), strict=True)
    judged = inception.see(outputs)
    before, after = compare(seen(source), seen(target)), compare(judged, seen(target))
    kept = [layout(*pair) for pair in zip(inputs, outputs, strict=True)]
    more = []
    if route:
        classed = np.isin(judged.logits.argmax(1), IMAGENET.get(target, []))
        detected = np.mean([step.source == source for (step,) in settled])
        more = [f"{classed.mean():.0%} classed as {target}" if target in IMAGENET else "", f"{detected:.0%} detected"]
    row(
        f"{source} to {target}",
        f"{before['fid']:.1f} → {after['fid']:.1f}",
        f"{after['fid'] / before['fid'] - 1:+.0%}",
        f"{floor(target, len(inputs)):.1f}",
        f"{before['kid']:.3f} → {after['kid']:.3f}",
        f"{np.mean(kept):.2f} ({min(kept):.2f})",
        f"{np.mean([step.n for (step,) in settled]):.0f}",
        *more,
    )
    if given.sheets:
        shown = slice(0, None, len(inputs) // SHOWN + 1)
        sheet = Image.fromarray(np.vstack([np.hstack(each[shown]) for each in (inputs, outputs)]))
        sheet.thumbnail((1200, 1200))
        sheet.save(given.sheets / f"{source}2{target}.jpg", quality=82)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tasks", nargs="*", help="names like apple2orange, or species; by default all")
    for folder in ("domains", "horse2zebra", "sheets"):
        parser.add_argument(f"--{folder}", type=Path, required=folder != "sheets")
    given = parser.parse_args()
    inception = Inception("cpu")
    print(CAVEAT)
    row("Direction", "FID", "Change", "Real pictures", "KID", "Layout (least)", "Mean n")
    for task in given.tasks or [path.stem for path in shipped_tasks()]:
        name = Path(task).stem
        if "2" in name:
            measure(task, *name.split("2"))
        for source, target in permutations(Task.load(task).block.domains, 2):
            measure(task, source, target, Route(target))
