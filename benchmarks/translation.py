"""horse2zebra on CycleGAN's test pictures, judged by Inception v3, which takes no part in training.

python benchmarks/translation.py --horses testA --zebras testB --photos NO_HORSES --peers DIR
"""

import argparse
from pathlib import Path

import numpy as np
from common import IMAGENET, applied, load, mean_psnr, multiply_adds, row
from peers import Translator

import polcli
from polcli.metrics.inception import CAVEAT, Inception, compare
from polcli.model.task import Task


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for folder in ("horses", "zebras", "photos", "peers"):
        parser.add_argument(f"--{folder}", type=Path, required=folder != "peers")
    parser.add_argument("--task", default="horse2zebra")
    given = parser.parse_args()
    horses, photos, task = load(given.horses), load(given.photos), given.task
    inception = Inception("cpu")
    zebras = inception.see(load(given.zebras))
    print(f"{CAVEAT}\n{multiply_adds(Task.load(task)):,} multiply-adds per pixel and iteration")
    row("Method", "FID", "KID", "Classed as zebra", "Median change")

    def judge(name: str, outputs: list[np.ndarray]) -> None:
        seen = inception.see(outputs)
        figures = compare(seen, zebras)
        change = np.mean([np.median(np.abs(a.astype(int) - b).mean(2)) for a, b in zip(outputs, horses, strict=True)])
        share = np.isin(seen.logits.argmax(1), IMAGENET["zebra"]).mean()
        row(name, f"{figures['fid']:.1f}", f"{figures['kid']:.4f}", f"{share:.0%}", f"{change:.1f}")

    judge("The horses", horses)
    if given.peers:
        judge("GAN Compression", list(map(Translator(given.peers), horses)))
    for n in (5, 10, 20, 27):
        judge(f"n = {n}", [polcli.apply(each, task, n) for each in horses])
    outputs, settled = zip(*(applied(each, task) for each in horses), strict=True)
    judge(f"Auto-n (mean {np.mean([step.n for (step,) in settled]):.1f})", outputs)
    for n in (20, None):
        # Capped, so that a picture that is left alone does not hide those that are not.
        kept = [min(50, mean_psnr([polcli.apply(each, task, n)], [each])) for each in photos]
        print(f"Photos with no horse, n = {n or 'auto'}: mean {np.mean(kept):.1f} dB, worst {min(kept):.1f} dB")


if __name__ == "__main__":
    main()
