"""Whole polcli commands against their peers' bare compute, alternated in one run. Linux only.

    python benchmarks/speed.py --photos LOSSLESS_PHOTOS --small CBSD68 --horses testA --peers DIR --plot speed.png

Every measurement is a process of its own, so that each has its own peak memory.
"""

import argparse
import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from polcli.images.read import read_rgb
from polcli.metrics.psnr import psnr

SIGMA, LIGHT_SIGMA = 25, 3
SMALL_PICTURES = 200


def timed(function, *arguments):
    started = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - started, result


def non_local_means(picture, strengths):
    return cv2.fastNlMeansDenoisingColored(np.ascontiguousarray(picture[..., ::-1]), None, *strengths)[..., ::-1]


def peer_denoises(method: str, work: Path, peers: Path) -> dict:
    noisy, clean = read_rgb(work / "12.jpg"), np.load(work / "clean.npy")
    if method == "nlm":
        part = np.s_[1400:1600, 900:2400]
        tried = itertools.product((6, 8, 10, 13), (10, 15, 22))
        best = max(tried, key=lambda strengths: psnr(non_local_means(noisy[part], strengths), clean[part]))
        seconds, result = timed(non_local_means, noisy, best)
    else:
        from peers import Denoiser

        # Tiles with no margin are the peers' fastest way through a large picture; the seams cost them little.
        network = Denoiser(peers, method, quick=False)
        seconds, rows = timed(
            lambda: [[network(tile, SIGMA) for tile in np.hsplit(band, 8)] for band in np.vsplit(noisy, 6)]
        )
        result = np.vstack([np.hstack(tiles) for tiles in rows])
    return {"seconds": seconds, "psnr": psnr(result, clean)}


def translates(method: str, horses: Path, peers: Path) -> dict:
    from common import load
    from peers import Translator

    import polcli

    pictures = load(horses, 10)
    if method == "zebra":
        run = lambda picture: polcli.apply(picture, "zebra", 20, device="cpu")  # noqa: E731
    else:
        run = Translator(peers if method == "compression" else None)
    run(pictures[0])
    return {"seconds": timed(lambda: list(map(run, pictures)))[0] / len(pictures)}


def model_alone(work: Path) -> dict:
    from common import applied, load

    pictures = load(work / "small")
    applied(pictures[0], "denoise")
    return {"seconds": timed(lambda: [applied(each, "denoise") for each in pictures])[0]}


def matrix_rate() -> dict:
    import torch

    matrix = torch.randn(2048, 2048)
    seconds = min(timed(torch.mm, matrix, matrix)[0] for _ in range(6))
    return {"seconds": seconds, "gflops": 2 * 2048**3 / seconds / 1e9}


def make_pictures(work: Path, photos: Path, small: Path) -> dict:
    from common import load
    from damage import damage

    def save(picture, path):  # near enough to lossless that the noise stays Gaussian
        Image.fromarray(picture).save(path, quality=100, subsampling=0)

    tiles = itertools.cycle(each[:500, :500] for each in load(photos))
    clean = np.vstack([np.hstack([next(tiles) for _ in range(8)]) for _ in range(6)])
    np.save(work / "clean.npy", clean)
    noisy = damage([clean], f"noise:{SIGMA}")[0][0]
    save(noisy, work / "12.jpg")
    save(np.tile(noisy, (4, 3, 1))[:10000], work / "120.jpg")
    save(damage([clean], f"noise:{LIGHT_SIGMA}")[0][0], work / "light.jpg")
    (work / "small").mkdir()
    for index, picture in zip(range(SMALL_PICTURES), itertools.cycle(damage(load(small), f"noise:{SIGMA}")[0])):
        save(picture, work / "small" / f"{index:03}.jpg")
    return {}


def measure(*command) -> dict:
    """A child's first line of JSON, with its wall time and peak memory. GNU time reports the child's own."""
    command = ["time", "-f", "%M", sys.executable, *map(str, command)]
    seconds, done = timed(lambda: subprocess.run(command, capture_output=True, text=True, check=True))
    line = done.stdout.partition("\n")[0]
    return {
        "wall": seconds,
        "megabytes": int(done.stderr.split()[-1]) / 1000,
        **(json.loads(line) if line[:1] == "{" else {}),
    }


def plot(results: dict, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((6.5, 3.8), layout="constrained")
    axes = figure.subplots()
    for name, each in results.items():
        if "psnr" in each and "light" not in name:
            axes.plot(each["seconds"], each["psnr"], "o", color="C1" if "polcli" in name else "C0")
            axes.annotate(name, (each["seconds"], each["psnr"]), (6, -12), textcoords="offset points", fontsize=8)
    axes.set(xscale="log", xlabel="Seconds for 12 MP", ylabel=f"PSNR at σ {SIGMA} (dB)")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.margins(0.15)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name in ("photos", "small", "horses", "peers", "plot"):
        parser.add_argument(f"--{name}", type=Path, required=name != "plot")
    parser.add_argument("--rounds", type=int, default=2, help="the best counts; the longest cases run once")
    parser.add_argument("--child", nargs=2, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.child:
        case, work = given.child[0], Path(given.child[1])
        children = {
            "make": lambda: make_pictures(work, given.photos, given.small),
            "matrix": matrix_rate,
            "model": lambda: model_alone(work),
            **dict.fromkeys(("ffdnet", "dncnn", "nlm"), lambda: peer_denoises(case, work, given.peers)),
            **dict.fromkeys(("zebra", "compression", "cyclegan"), lambda: translates(case, given.horses, given.peers)),
        }
        print(json.dumps(children[case]()))
        return

    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)

        def child(case: str) -> dict:
            return measure(*sys.argv, "--child", case, work)

        def denoise(name: str, *options, task: str = "denoise") -> dict:
            result = measure("-m", "polcli", task, work / name, "--device", "cpu", "--overwrite", "--json", *options)
            if name in ("12.jpg", "light.jpg"):
                result["psnr"] = psnr(read_rgb(Path(result["output"])), np.load(work / "clean.npy"))
            return result | {"seconds": result["wall"], "n": result["steps"][0]["n"]}

        once = {
            "DnCNN": lambda: child("dncnn"),
            "polcli, 120 MP": lambda: denoise("120.jpg"),
            f"polcli, {SMALL_PICTURES} small pictures": lambda: denoise("small"),
            "The model alone on those": lambda: child("model"),
        }
        repeated = {
            "polcli": lambda: denoise("12.jpg"),
            "FFDNet": lambda: child("ffdnet"),
            "polcli --n 1": lambda: denoise("12.jpg", "--n", 1),
            "polcli restore": lambda: denoise("12.jpg", task="restore"),
            "Non-local means": lambda: child("nlm"),
            "polcli, light noise": lambda: denoise("light.jpg"),
            "horse2zebra, per picture": lambda: child("zebra"),
            "CycleGAN, per picture": lambda: child("cyclegan"),
            "GAN Compression, per picture": lambda: child("compression"),
            "polcli --help": lambda: (result := measure("-m", "polcli", "--help")) | {"seconds": result["wall"]},
            "Matrix product": lambda: child("matrix"),
        }
        child("make")
        runs = defaultdict(list)
        for index in range(given.rounds):
            for name, case in (repeated | (once if index == 0 else {})).items():
                runs[name].append(case())
                print(name, f"{runs[name][-1]['seconds']:.3f} s", file=sys.stderr)

    results = {name: min(each, key=lambda result: result["seconds"]) for name, each in runs.items()}
    print(f"{os.cpu_count()} cores, peak {results.pop('Matrix product')['gflops']:.0f} GFLOPS")
    print("| Case | Seconds | PSNR | n | Peak MB |")
    for name, each in results.items():
        quality = f"{each['psnr']:.2f}" if "psnr" in each else ""
        print(f"| {name} | {each['seconds']:.3g} | {quality} | {each.get('n', '')} | {each['megabytes']:.0f} |")
    if given.plot:
        plot(results, given.plot)


if __name__ == "__main__":
    main()
