"""Checks for the ways in which a translation can lower FID and look worse. They are floors: passing is not enough.

python benchmarks/cheating.py --photos NO_HORSES --domains DIR --horse2zebra DIR   # DIR/cat/test and so on
python benchmarks/cheating.py painters=my.safetensors --photos DIR                 # one group, for another task
"""

import argparse
from collections.abc import Iterator
from functools import cache
from itertools import cycle
from pathlib import Path

import cv2
import numpy as np
from common import IMAGENET, load, row

import polcli
from polcli.metrics.inception import Inception
from polcli.metrics.psnr import psnr

Check = tuple[str, float, str, float]  # what, its figure, ≤ or ≥, and the limit
PETS = [("cat", "dog"), ("dog", "cat")]
FACE = np.s_[32:104, 28:100]  # of 128 px
TURN = 18


def finer_than(picture: np.ndarray, sigma: float) -> np.ndarray:
    grey = picture.mean(2)
    return grey - cv2.GaussianBlur(grey, (0, 0), sigma)


def correlation(one: np.ndarray, other: np.ndarray) -> float:
    return float(np.corrcoef(one.ravel(), other.ravel())[0, 1])


def repetition(picture: np.ndarray) -> float:
    """The texture's strongest autocorrelation beyond 40 px, among the shifts that leave a quarter overlapping."""

    def products(x: np.ndarray) -> np.ndarray:
        return np.fft.irfft2(np.abs(np.fft.rfft2(x, (2 * x.shape[0], 2 * x.shape[1]), (0, 1))) ** 2)

    texture = finer_than(picture, 6)[16:-16, 16:-16]
    sums, overlaps = products(texture - texture.mean()), products(np.ones_like(texture))
    down, across = np.ix_(*(np.fft.fftfreq(side, 1 / side) for side in sums.shape))
    far = (np.hypot(down, across) > 40) & (overlaps > texture.size / 4)
    return float((sums[far] / overlaps[far]).max() / texture.var())


@cache
def inception() -> Inception:
    return Inception("cpu")


def classed_as(kind: str, pictures: list[np.ndarray]) -> float:
    return float(np.isin(inception().see(pictures).logits.argmax(1), IMAGENET[kind]).mean())


def painters(task: str) -> Iterator[Check]:
    sky = np.linspace((90, 140, 215), (170, 200, 235), 768)[:, None].repeat(1152, 1).astype(np.uint8)
    yield "Repetition in a plain sky", repetition(polcli.apply(sky, task)), "≤", 0.2
    tiles = cycle(cv2.resize(each, (512, 512)) for each in load(given.photos))
    photo = np.vstack([np.hstack([next(tiles) for _ in range(4)]) for _ in range(3)])
    kept = correlation(finer_than(photo, 1), finer_than(polcli.apply(photo, task), 1))
    yield "A 3 MP photo's finest detail, correlated with the result's", kept, "≤", 0.4


def sameness(faces: list[np.ndarray]) -> float:
    correlations = np.corrcoef([finer_than(each, 4)[FACE].ravel() for each in faces])
    return float(correlations[np.triu_indices(len(faces), 1)].mean())


def turned(picture: np.ndarray) -> np.ndarray:
    matrix = cv2.getRotationMatrix2D((63.5, 63.5), TURN, 1)
    return cv2.warpAffine(picture, matrix, (128, 128), None, cv2.INTER_CUBIC, cv2.BORDER_REFLECT)


def species(task: str) -> Iterator[Check]:
    for source, target in PETS:
        inputs, real = (load(given.domains / each / "test") for each in (source, target))
        results = [polcli.apply(each, task, to=target) for each in inputs]
        of_turned = [polcli.apply(turned(each), task, to=target) for each in inputs]
        follows = [
            correlation(finer_than(turned(a), 4)[FACE], finer_than(b, 4)[FACE])
            for a, b in zip(results, of_turned, strict=True)
        ]
        yield f"To {target}: correlation between different faces", sameness(results), "≤", sameness(real) + 0.2
        yield f"To {target}: the result of a turned picture, with the turned result", float(np.mean(follows)), "≥", 0.5
        yield f"To {target}: share that Inception takes for one", classed_as(target, results), "≥", 0.8


def zebra2horse(task: str) -> Iterator[Check]:
    results = [polcli.apply(each, task) for each in load(given.horse2zebra / "testB")]
    yield "Share still classed as zebra", classed_as("zebra", results), "≤", 0.15


def horse2zebra(task: str) -> Iterator[Check]:
    kept = [psnr(polcli.apply(each, task), each) for each in load(given.photos)]
    yield "The worst photo without a horse, in dB", min(kept), "≥", 30


GROUPS = {each.__name__: each for each in (painters, species, zebra2horse, horse2zebra)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("groups", nargs="*", metavar="GROUP[=TASK]", help=f"of {', '.join(GROUPS)}; by default all")
    for folder in ("photos", "domains", "horse2zebra"):
        parser.add_argument(f"--{folder}", type=Path)
    given = parser.parse_args()
    row("Task", "Check", "Figure", "Limit", "")
    failures = 0
    for group, _, other in (each.partition("=") for each in given.groups or GROUPS):
        shipped = ["photo2monet", "photo2vangogh", "photo2cezanne"] if group == "painters" else [group]
        for task in [other] if other else shipped:
            for what, figure, sense, limit in GROUPS[group](task):
                passes = figure <= limit if sense == "≤" else figure >= limit
                failures += not passes
                row(task, what, figure, f"{sense} {limit:.2f}", "" if passes else "fails")
    raise SystemExit(bool(failures))
