"""The papers' ablations with the compact preset. Runs of a group have equal steps, and each is made with several seeds.

python benchmarks/claims.py restoration --photos TRAIN --urban DIR --work DIR
python benchmarks/claims.py branches --domains DIR --work DIR     # DIR/cat/train, DIR/dog/test and so on
python benchmarks/claims.py recycling --domains DIR --work DIR

Finished runs are kept in the work folder, so a second call goes on where the first stopped.
"""

import argparse
import json
import shutil
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from statistics import fmean, stdev

from common import load, mean_psnr, row
from damage import damage
from PIL import Image

import polcli
from polcli.metrics.inception import CAVEAT, Inception, compare
from polcli.metrics.niqe import Niqe
from polcli.model.task import Task
from polcli.team import Team
from polcli.training.inputs import Inputs
from polcli.training.setup import Request, prepared

N = 8
UNPAIRED = {"size": 0, "n_min": 5, "n_max": N, "progressive": 0.2}
FIXED = {"n_min": N}
# The damage, how many pictures each domain has, and the settings that differ.
RESTORATION = {
    "Random n, progressive": ("noise:30", None, {}),
    "Fixed n, progressive": ("noise:30", None, FIXED),
    "Fixed n from the start": ("noise:30", None, FIXED | {"progressive": 0}),
    "Independent blocks": ("noise:30", None, {"blocks": N, "n_min": 1, "n_max": 1}),
    "1 picture": ("noise:30", 1, {}),
    "10 pictures": ("noise:30", 10, {}),
    "Denoising, cycle": ("noise:30", None, {"method": "cycle"}),
    "Deblurring": ("blur:4", None, {}),
    "Deblocking": ("jpeg:25", None, {}),
}
CROP = 384  # of each training photo
SKETCHES = {
    "steps": 9750,
    "teacher_share": 0.53,
    "sketch_share": 1,
    "batch": 6,
    "learning_rate": 2e-3,
    "pose_weight": 30,
}
PETS = [("cat", "dog"), ("dog", "cat")]


def train(objective: str, output: Path, settings: dict, **folders) -> Path:
    settings = {"validations": 1, "bfloat16": given.bfloat16, **settings}
    request = Request(objective, Inputs.given(**folders), flags=settings)
    with prepared(request, output, Team(given.device), overwrite=True) as run:
        if not run.train(lambda *_: None):
            raise KeyboardInterrupt
    shutil.rmtree(run.folder.path)
    return output


def repeat(name: str, measure: Callable[[Path, int], dict[str, float]], seeds: int) -> None:
    """Print the mean and the standard deviation over seeds of what `measure` finds."""
    if given.only and not any(word in name for word in given.only):
        return
    found = []
    for seed in range(seeds):
        record = given.work / f"{name} {seed}.json"
        if not record.exists():
            record.write_text(json.dumps(measure(record.with_suffix(".safetensors"), seed)))
        found.append(json.loads(record.read_text()))
    columns = {key: [each[key] for each in found] for key in found[0]}
    row(name, *(f"{key} {fmean(x):.2f}" + (f" ± {stdev(x):.2f}" if seeds > 1 else "") for key, x in columns.items()))


@cache
def photo_crops() -> list:
    return [each[(len(each) - CROP) // 2 :, (each.shape[1] - CROP) // 2 :][:CROP, :CROP] for each in load(given.photos)]


def restore(line: str, count: int | None, settings: dict, output: Path, seed: int) -> dict[str, float]:
    """Every other photo is damaged and the rest stay clean. Each seed takes other pictures for a small set."""
    chosen = slice(seed * count, (seed + 1) * count) if count else slice(None)
    data = output.with_suffix(".data")
    domains = {"source": damage(photo_crops()[::2][chosen], line)[0], "target": photo_crops()[1::2][chosen]}
    for name, pictures in domains.items():
        (data / name).mkdir(parents=True, exist_ok=True)
        for index, picture in enumerate(pictures):
            Image.fromarray(picture).save(data / name / f"{index}.bmp")
    settings = UNPAIRED | settings | {"seed": seed, "steps": given.steps or 400}
    task = Task.load(train("unpaired", output, settings, source=data / "source", target=data / "target"))
    shutil.rmtree(data)

    damaged, clean = damage(load(given.urban), line)
    if "jpeg" in line:
        niqe = Niqe.load()
        restored = [polcli.apply(each, output) for each in damaged]
        sets = {"input": damaged, "auto-n": restored, "clean": clean}
        figures = {f"NIQE {name}": fmean(filter(None, map(niqe, each))) for name, each in sets.items()}
        return figures | {"PSNR input": mean_psnr(damaged, clean), "PSNR auto-n": mean_psnr(restored, clean)}
    curves = [
        [mean_psnr([polcli.apply(a, output, n)], [b]) for n in range(task.n_max + 1)]
        for a, b in zip(damaged, clean, strict=True)
    ]
    return {
        "input": fmean(curve[0] for curve in curves),
        "half n": fmean(curve[task.n_max // 2] for curve in curves),
        "constant n": fmean(curve[-1] for curve in curves),
        "auto-n": mean_psnr([polcli.apply(each, output) for each in damaged], clean),
        "best n": fmean(map(max, curves)),
    }


def restoration() -> None:
    for name, case in RESTORATION.items():
        repeat(name, partial(restore, *case), given.seeds)


@cache
def judge() -> Inception:
    return Inception(given.device)


@cache
def real(domain: str):
    return judge().see(load(given.domains / domain / "test"))


def both_ways(translate: Callable) -> dict[str, float]:
    figures = {}
    for source, target in PETS:
        outputs = (translate(each, target) for each in load(given.domains / source / "test"))
        found = compare(judge().see(outputs), real(target))
        figures |= {f"FID to {target}": found["fid"], f"IS to {target}": found["inception_score"]}
    return figures


def branches() -> None:
    """All runs of a seed start from one block that has learned only the sketches, and has never met a critic."""
    domains = [(name, given.domains / name / "train") for name in ("cat", "dog", "flower")]

    def measure(count: int, output: Path, seed: int) -> dict[str, float]:
        start, common = given.work / f"sketches {seed}.safetensors", {"size": 128, "seed": seed}
        if not start.exists():
            train("multi", start, common | SKETCHES, domains=domains)
        if not output.exists():
            settings = {"branches": count, "steps": given.steps or 6000, "teacher_share": 0.83, "sketch_share": 0}
            train("multi", output, common | settings | {"learning_rate": 1e-3}, domains=domains, init=start)
        parameters = sum(each.size for each in Task.load(output).critic_weights.values())
        translated = both_ways(lambda picture, to: polcli.apply(picture, output, 3, to=to, from_=dict(PETS)[to]))
        return {"critic's parameters": parameters} | translated

    print(CAVEAT)
    repeat("The inputs", lambda *_: both_ways(lambda picture, to: picture), 1)
    for count in (1, 2, 4, 8):
        repeat(f"{count} branches", partial(measure, count), given.seeds)


def recycling() -> None:
    def measure(recycle: bool, refine: bool, _: Path, seed: int) -> dict[str, float]:
        refiner = given.work / f"refiner {seed}.safetensors"
        if refine and not refiner.exists():
            pets = given.work / "pets"
            for domain, _ in PETS:
                shutil.copytree(given.domains / domain / "train", pets / domain, dirs_exist_ok=True)
            train("refiner", refiner, {"size": 128, "seed": seed, "steps": given.steps or 500}, clean=pets)
        options = {"recycle": recycle, "refiner": refiner if refine else None}
        return both_ways(lambda picture, to: polcli.apply(picture, "species", 3, to=to, **options))

    print(CAVEAT)
    for name, on in {"Plain": (0, 0), "Recycled": (1, 0), "Refined": (0, 1), "Both": (1, 1)}.items():
        repeat(name, partial(measure, *map(bool, on)), given.seeds if on[1] else 1)


if __name__ == "__main__":
    groups = {each.__name__: each for each in (restoration, branches, recycling)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("group", choices=groups)
    for folder in ("photos", "urban", "domains", "work"):
        parser.add_argument(f"--{folder}", type=Path, required=folder == "work")
    parser.add_argument("--only", nargs="+", metavar="WORD", help="the cases whose names hold one of these")
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--steps", type=int)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--bfloat16", action="store_true", help="faster on a CPU that has it")
    given = parser.parse_args()
    given.work.mkdir(parents=True, exist_ok=True)
    groups[given.group]()
