"""Whether a chain is better in the embedding than through pixels: noisy horses, denoised and then made into zebras.

    python benchmarks/chains.py --horse2zebra DIR --work DIR      # DIR/trainA, DIR/testB and so on

`horse2zebra` is trained further twice, for equal steps: on the embeddings of `denoise`, and on its 8-bit results.
"""

import argparse
from pathlib import Path

import numpy as np
from common import IMAGENET, load, mean_psnr, row
from damage import damage
from PIL import Image

import polcli
from polcli.images.folders import list_pictures
from polcli.metrics.inception import CAVEAT, Inception, compare
from polcli.team import Team
from polcli.training.inputs import Inputs
from polcli.training.setup import Request, prepared

NOISE = "noise:30"
SETTINGS = {
    "subject": "vit_small_patch14_dinov2.lvd142m",
    "shift_weight": 0,
    "momentum": 0.8,
    "frechet_weight": 4,
    "change_weight": 0.5,
    "background_weight": 70,
    "learning_rate": 2e-4,
    "average": 0.99,
    "coarse": ((0, 4), (0.8, 6), (0.99, 11)),
    "validations": 1,
    "bfloat16": True,
}


def trained(name: str, change, **more) -> Path:
    """On the noisy training horses, after `change`."""
    task, folder = given.work / f"{name}.safetensors", given.work / name
    if task.exists():
        return task
    folder.mkdir(parents=True, exist_ok=True)
    horses = given.horse2zebra / "trainA"
    for path, picture in zip(list_pictures(horses), damage(load(horses), NOISE)[0], strict=True):
        Image.fromarray(change(picture)).save(folder / f"{path.stem}.bmp")
    inputs = Inputs.given(source=folder, target=given.horse2zebra / "trainB", init="horse2zebra", **more)
    request = Request("unpaired", inputs, flags=SETTINGS | {"steps": given.steps})
    with prepared(request, task, Team("cpu"), overwrite=True) as run:
        run.train(lambda *_: None)
    return task


def denoised(picture: np.ndarray) -> np.ndarray:
    return polcli.apply(picture, "denoise", 2)


def main() -> None:
    on_embeddings = trained("embeddings", lambda picture: picture, after="denoise")
    on_pixels = trained("pixels", denoised)
    noisy, horses = damage(load(given.horse2zebra / "testA"), NOISE)
    inception = Inception("cpu")
    zebras = inception.see(load(given.horse2zebra / "testB"))
    methods = {
        "The shipped task alone": lambda picture: polcli.apply(picture, "zebra", 20),
        "The shipped task, chained": lambda picture: polcli.apply(picture, "denoise:2,zebra:20"),
        "Trained on pixels, through 8 bits": lambda picture: polcli.apply(denoised(picture), on_pixels, 20),
        "Trained --after, chained": lambda picture: polcli.apply(picture, f"denoise:2,{on_embeddings}:20"),
        "Trained --after, through 8 bits": lambda picture: polcli.apply(denoised(picture), on_embeddings, 20),
    }
    print(CAVEAT)
    row("Method", "FID", "KID", "Classed as zebra", "PSNR against the clean horses")
    for name, method in methods.items():
        seen = inception.see(outputs := list(map(method, noisy)))
        figures, share = compare(seen, zebras), np.isin(seen.logits.argmax(1), IMAGENET["zebra"]).mean()
        row(name, f"{figures['fid']:.1f}", f"{figures['kid']:.4f}", f"{share:.0%}", mean_psnr(outputs, horses))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for folder in ("horse2zebra", "work"):
        parser.add_argument(f"--{folder}", type=Path, required=True)
    parser.add_argument("--steps", type=int, default=600)
    given = parser.parse_args()
    main()
