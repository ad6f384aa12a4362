"""Measuring a folder of pictures."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from polcli.errors import PolcliError
from polcli.images.folders import list_pictures, match_pairs
from polcli.images.read import read_alike, read_rgb
from polcli.metrics.niqe import Niqe
from polcli.metrics.psnr import psnr
from polcli.metrics.ssim import ssim

Figures = dict[str, float | None]  # a measure is None if a picture is too small or too flat for it


@dataclass(frozen=True)
class Folders:
    outputs: Path
    inputs: Path | None = None
    reference: Path | None = None
    target: Path | None = None
    pristine: Path | None = None


def evaluate(
    folders: Folders, device: str, track: Callable[[list[Any]], Iterable[Any]]
) -> tuple[Figures, dict[Path, Figures]]:
    """The figures of the whole folder, and those of each picture."""
    paths, pristine = list_pictures(folders.outputs), folders.pristine
    references = dict(match_pairs(folders.outputs, folders.reference)) if folders.reference else {}
    inputs = dict(match_pairs(folders.outputs, folders.inputs)) if folders.inputs else {}
    of_sets = _compare_sets(folders.outputs, folders.target, device, track) if folders.target else {}
    if pristine and pristine.is_dir():
        niqe = Niqe.fit(map(read_rgb, track(list_pictures(pristine))))
    else:
        niqe = Niqe.load(pristine) if pristine else Niqe.load()

    each = {path: _measure(path, inputs.get(path), references.get(path), niqe) for path in track(paths)}
    means: Figures = {"pictures": len(paths)}
    for name in each[paths[0]]:
        known = [value for figures in each.values() if (value := figures[name]) is not None]
        means[name] = fmean(known) if known else None
    return means | of_sets, each


def _measure(output: Path, input: Path | None, reference: Path | None, niqe: Niqe) -> Figures:
    paths = [path for path in (reference, input, output) if path]
    pictures = dict(zip(paths, read_alike(paths), strict=True))

    def figures_of(picture: np.ndarray) -> Figures:
        figures = {"niqe": niqe(picture)}
        if reference:
            figures |= {"psnr": psnr(picture, pictures[reference]), "ssim": ssim(picture, pictures[reference])}
        return figures

    figures = figures_of(pictures[output])
    for name, before in (figures_of(pictures[input]) if input else {}).items():
        after, better = figures[name], -1 if name == "niqe" else 1
        figures[f"{name}_gain"] = None if before is None or after is None else better * (after - before)
    return figures


def _compare_sets(outputs: Path, target: Path, device: str, track: Callable[[list[Any]], Iterable[Any]]) -> Figures:
    from polcli.devices import find_device
    from polcli.metrics.inception import Inception, compare

    sets = [list_pictures(outputs), list_pictures(target)]
    for folder, found in zip((outputs, target), sets, strict=True):
        if len(found) < 2:
            raise PolcliError(f"{folder} has one picture, and FID compares sets; give at least two.")
    inception = Inception(find_device(device))
    return dict(compare(*(inception.see(map(read_rgb, track(each))) for each in sets)))
