"""Measuring a folder of pictures."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from statistics import fmean
from typing import Any

from polcli.errors import PolcliError
from polcli.images.folders import list_pictures, match_pairs
from polcli.images.read import read_rgb
from polcli.metrics.niqe import Niqe
from polcli.metrics.psnr import psnr
from polcli.metrics.ssim import ssim


def evaluate(
    outputs: Path,
    reference: Path | None,
    target: Path | None,
    pristine: Path | None,
    device: str,
    track: Callable[[list[Any]], Iterable[Any]],
) -> dict[str, float | None]:
    """Means over the pictures. A measure is None if every picture is too small or too flat for it."""
    paths = list_pictures(outputs)
    references = dict(match_pairs(outputs, reference)) if reference else {}
    if target:
        from polcli.devices import find_device
        from polcli.metrics.inception import Inception, compare

        targets = list_pictures(target)
        for folder, found in ((outputs, paths), (target, targets)):
            if len(found) < 2:
                raise PolcliError(f"{folder} has one picture, and FID compares sets; give at least two.")
        inception = Inception(find_device(device))
    if pristine and pristine.is_dir():
        niqe = Niqe.fit(map(read_rgb, track(list_pictures(pristine))))
    else:
        niqe = Niqe.load(pristine) if pristine else Niqe.load()

    values: dict[str, list[float | None]] = defaultdict(list)
    for path in track(paths):
        picture = read_rgb(path)
        values["niqe"].append(niqe(picture))
        if reference:
            clean = read_rgb(references[path])
            values["psnr"].append(psnr(picture, clean))
            values["ssim"].append(ssim(picture, clean))
    known = {name: [value for value in each if value is not None] for name, each in values.items()}
    figures = {
        "pictures": len(paths),
        **{name: fmean(each) if each else None for name, each in known.items()},
    }
    if target:
        figures |= compare(*(inception.see(map(read_rgb, track(each))) for each in (paths, targets)))
    return figures
