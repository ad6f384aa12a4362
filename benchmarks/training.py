"""What short runs of `polcli train` reach.

python benchmarks/training.py scratch --photos TRAIN --test CBSD68
python benchmarks/training.py camera --test POLYU
python benchmarks/training.py one-sided --photos TRAIN --test URBAN     # or cycle
python benchmarks/training.py paper --photos TRAIN --test URBAN
python benchmarks/training.py memory --photos TRAIN                     # or step
python benchmarks/training.py budget --test HORSE2ZEBRA
"""

import argparse
import json
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import cv2
from common import load, mean_psnr
from damage import damage
from PIL import Image
from timing import measure

import polcli
from polcli.images.folders import list_pictures, match_pairs
from polcli.images.read import read_rgb

CAMERA = "NikonD800"


def train(work: Path, *arguments) -> Path:
    task = work / "task.safetensors"
    subprocess.run([sys.executable, "-m", "polcli", "train", *map(str, arguments), "-o", task], check=True)
    return task


def report(task: Path | str, noisy, clean) -> None:
    restored = mean_psnr((polcli.apply(each, task) for each in noisy), clean)
    print(f"{Path(task).stem}: {mean_psnr(noisy, clean):.2f} dB to {restored:.2f} dB")


def scratch(work: Path, given) -> None:
    task = train(work, "paired", "--clean", given.photos, "--degrade", "noise:25", "--minutes", 2)
    report(task, *damage(load(given.test), "noise:25"))


def camera(work: Path, given) -> None:
    """Eight pairs to learn from. The rest are of other scenes: crops of one shot differ only in a last number."""
    pairs = [
        pair for pair in match_pairs(given.test / "noisy", given.test / "clean") if pair[0].name.startswith(CAMERA)
    ]
    for pair in pairs[:8]:
        for path in pair:
            (work / path.parent.name).mkdir(exist_ok=True)
            shutil.copy(path, work / path.parent.name)
    seen = {noisy.stem.rpartition("_")[0] for noisy, _ in pairs[:8]}
    others = [[read_rgb(path) for path in pair] for pair in pairs if pair[0].stem.rpartition("_")[0] not in seen]
    task = train(
        work,
        "paired",
        "--source",
        work / "noisy",
        "--target",
        work / "clean",
        "--init",
        "denoise",
        "--minutes",
        2,
    )
    print(f"{len(others)} other pictures from the {CAMERA}")
    for each in ("denoise", task):
        report(each, *zip(*others, strict=True))


def two_domains(work: Path, photos: Path, spoil) -> None:
    """Every other photo is spoiled and the rest stay clean, so that no picture is in both domains."""
    clean = map(read_rgb, list_pictures(photos)[1::2])
    for name, pictures in {"trainA": spoil(load(photos, 2)), "trainB": clean}.items():
        (work / name).mkdir()
        for index, picture in enumerate(pictures):
            Image.fromarray(picture).save(work / name / f"{index}.bmp")


def unpaired(work: Path, given) -> None:
    two_domains(work, given.photos, lambda photos: damage(photos, "noise:30")[0])
    task = train(work, "unpaired", "--data", work, "--size", 0, "--method", given.case, "--minutes", given.minutes)
    report(task, *damage(load(given.test), "noise:30"))


def paper(work: Path, given) -> None:
    """The paper's networks and losses at full width, on small crops and with n up to 2, learn to undo darkness."""

    def darken(pictures):
        return [each // 2 for each in pictures]

    two_domains(work, given.photos, darken)
    (work / "ae.toml").write_text(f"bfloat16 = {given.bfloat16}\nvalidations = 1".lower())
    (work / "small.toml").write_text((work / "ae.toml").read_text() + "\nsize = 64\nn_min = 2\nn_max = 2")
    learned = train(work / "ae", "autoencoder", "--clean", given.photos, "--recipe", work / "ae.toml", "--steps", 600)
    options = ["--preset", "paper", "--autoencoder", learned, "--recipe", work / "small.toml", "--steps", 300]
    task = train(work, "unpaired", "--data", work, *options)
    clean = [cv2.resize(each, (64, 64), interpolation=cv2.INTER_AREA) for each in load(given.test)]
    for n in (0, 1, 2):
        print(f"n = {n}: {mean_psnr([polcli.apply(each, task, n) for each in darken(clean)], clean):.2f} dB")


def memory(work: Path, given) -> None:
    """One step at 1024 px and n = 30."""
    (work / "big.toml").write_text("crop = 1024\nbatch = 1\nn_min = 30\nn_max = 30\ncoarse = []\n")
    picture = list_pictures(given.photos)[0]
    train(
        work,
        "unpaired",
        "--source",
        picture,
        "--target",
        picture,
        "--size",
        1024,
        "--recipe",
        work / "big.toml",
        "--steps",
        1,
        "--device",
        "cpu",
    )
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6:.1f} GB")


def step(work: Path, given) -> None:
    """The default paired step at n = 2, against float32 and batches of 8. The first 50 steps warm up."""
    for name, batch, keys in [("float32", 8, "bfloat16 = false\nbatch = 8"), ("The default", 16, "")]:
        (work / "r.toml").write_text(f"format = 2\nn_max = 2\nprogressive = 0.0\nvalidations = 1\n{keys}")
        options = ["--degrade", "noise:25", "--recipe", work / "r.toml", "--steps", 110, "--overwrite"]
        train(work, "paired", "--clean", given.photos, *options)
        first, second = map(json.loads, (work / "task.run/stats.jsonl").read_text().splitlines()[:2])
        print(f"{name}: {50 * batch * 48**2 / (second['seconds'] - first['seconds']) / 1e6:.2f} megapixels a second")


def budget(work: Path, given) -> None:
    """Two steps of the paper's preset, with all of their set-up and validation."""
    space = train(work / "ae", "autoencoder", "--clean", given.test / "trainA", "--steps", 1)
    options = ["--data", given.test, "--preset", "paper", "--autoencoder", space, "--steps", 2, "--device", "cpu"]
    result = measure("-m", "polcli", "train", "unpaired", *options, "-o", work / "task.safetensors")
    print(f"{result['seconds']:.0f} s, {result['megabytes'] / 1000:.1f} GB")


if __name__ == "__main__":
    cases = {
        "scratch": scratch,
        "camera": camera,
        "one-sided": unpaired,
        "cycle": unpaired,
        "paper": paper,
        "memory": memory,
        "step": step,
        "budget": budget,
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("case", choices=cases)
    parser.add_argument("--photos", type=Path)
    parser.add_argument("--test", type=Path)
    parser.add_argument("--minutes", default=10, help="for the unpaired cases")
    parser.add_argument("--bfloat16", action="store_true", help="for the paper case; faster on a CPU that has it")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        cases[given.case](Path(folder), given)
