"""Time and peak memory, as medians of several rounds. Linux only; it needs GNU time.

python benchmarks/speed.py peers --photos LOSSLESS --small CBSD68 --horses testA --sidd DIR --peers DIR --plot a.png
python benchmarks/speed.py commands --photos LOSSLESS
python benchmarks/speed.py formats --photos LOSSLESS
"""

import argparse
import contextlib
import os
import re
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from common import row
from speed_jobs import SMALL_PICTURES
from timing import measure, medians

from polcli.images.formats import FORMATS
from polcli.images.read import read_rgb
from polcli.metrics.psnr import psnr

job = partial(measure, Path(__file__).resolve().with_name("speed_jobs.py"))
polcli = partial(measure, "-m", "polcli")
SIZES = ("small", "large")
_APPLYING = "--device cpu --overwrite --json -o out/"
COMMANDS = {
    "restore": f"restore {{}}/a.jpg {_APPLYING}",
    "denoise": f"denoise {{}}/a.jpg {_APPLYING}",
    "denoise, as HEIC": f"denoise {{}}.heic --n 2 {_APPLYING}",
    "denoise --compare": f"denoise {{}}/a.jpg --compare page.html {_APPLYING}",
    "sweep --task denoise": "sweep --task denoise {}/a.jpg --device cpu --overwrite -o sweep.png",
    "deblock --n 1": f"deblock {{}}/a.jpg --n 1 {_APPLYING}",
    "deblur --n 2": f"deblur {{}}/a.jpg --n 2 {_APPLYING}",
    "upscale, to that size": f"upscale {{}}.half.jpg {_APPLYING}",
    "translate --task zebra": f"translate --task zebra {{}}/a.jpg {_APPLYING}",
    "sweep --task zebra": "sweep --task zebra {}/a.jpg --device cpu --overwrite -o sweep.png",
    "translate --task monet": f"translate --task photo2monet {{}}/a.jpg {_APPLYING}",
    "translate --task species": f"translate --task species --to dog {{}}/a.jpg {_APPLYING}",
    "chain denoise,zebra": f"chain denoise,zebra {{}}/a.jpg {_APPLYING}",
    "eval --reference": "eval {0} --reference {0}",
}
WITHOUT_PICTURES = ["--help", "tasks", "export --task denoise -o a.onnx --overwrite"]


def chosen(cases: dict, given: argparse.Namespace) -> dict:
    return {name: case for name, case in cases.items() if re.search(given.only, name)}


def denoise(name: str, *options, task: str = "denoise") -> dict:
    result = polcli(task, name, *_APPLYING.split(), *options)
    if name in ("12.jpg", "light.jpg"):
        result["psnr"] = psnr(read_rgb(Path(result["output"])), np.load("clean.npy"))
    return result


def against_peers(given: argparse.Namespace) -> None:
    job("make_for_peers", given.photos, given.small)
    peer = partial(partial, job, "peer_denoises")
    repeated = {
        "polcli": partial(denoise, "12.jpg"),
        "FFDNet": peer("ffdnet", given.peers),
        "polcli --n 1": partial(denoise, "12.jpg", "--n", 1),
        "polcli --n 2": partial(denoise, "12.jpg", "--n", 2),
        "polcli restore": partial(denoise, "12.jpg", task="restore"),
        "polcli, light noise": partial(denoise, "light.jpg"),
        "horse2zebra": partial(job, "translates", "zebra", given.horses, given.peers),
        "GAN Compression": partial(job, "translates", "compression", given.horses, given.peers),
    }
    once = {
        "Non-local means": peer("nlm", given.peers),
        "DnCNN": peer("dncnn", given.peers),
        "CycleGAN": partial(job, "translates", "cyclegan", given.horses, given.peers),
        "polcli, 120 MP": partial(denoise, "120.jpg"),
        f"polcli, {SMALL_PICTURES} small pictures": partial(denoise, "small"),
    }
    results = medians(chosen(repeated, given), given.rounds) | medians(chosen(once, given), 1)
    real = job("on_real_noise", given.sidd, given.peers) if given.plot else {}
    print(f"{len(os.sched_getaffinity(0))} cores, peak {job('matrix_rate')['gflops']:.0f} GFLOPS")
    row("Case", "Seconds", "PSNR", "On SIDD", "n", "Peak MB")
    for name, each in results.items():
        figures = each.get("psnr", ""), real.get(name, ""), each.get("n", "")
        row(name, f"{each['seconds']:.3g}", *figures, round(each["megabytes"]))
    if given.plot:
        plot({name: (each["seconds"], real[name]) for name, each in results.items() if name in real}, given.plot)


def plot(points: dict[str, tuple[float, float]], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((6.5, 3.8), layout="constrained")
    axes = figure.subplots()
    for name, point in points.items():
        axes.plot(*point, "o", color="C1" if "polcli" in name else "C0")
        axes.annotate(name, point, (6, -12), textcoords="offset points", fontsize=8)
    axes.set(xscale="log", xlabel="Seconds for 12 MP", ylabel="PSNR on real phone noise (dB)")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter(lambda x, _: f"{x:g}" if f"{x:g}"[0] in "25" else "")
    axes.margins(0.15)
    figure.savefig(path, dpi=110)


def each_command(given: argparse.Namespace) -> None:
    job("make_for_commands", given.photos)
    cases = {
        f"{name} {size}": partial(polcli, *text.format(size).split())
        for name, text in COMMANDS.items()
        for size in SIZES
    }
    cases |= {f"polcli.apply {size}": partial(job, "applies", f"{size}/a.jpg") for size in SIZES}
    cases |= {text: partial(polcli, *text.split()) for text in WITHOUT_PICTURES}
    row("Case", "Seconds", "n", "Peak MB")
    for name, each in medians(chosen(cases, given), given.rounds).items():
        row(name, each["seconds"], each.get("n", ""), round(each["megabytes"]))


def each_format(given: argparse.Namespace) -> None:
    job("make_for_commands", given.photos)
    inputs = {
        size: polcli("denoise", f"{size}/a.jpg", *_APPLYING.split()[:-1], f"{size}.jpg")["output"] for size in SIZES
    }
    cases = {f"{format} {size}": partial(job, "codes", inputs[size], format) for format in FORMATS for size in SIZES}
    row("Case", "Writing", "Reading", "MB of file", "Peak MB")
    for name, each in medians(chosen(cases, given), given.rounds).items():
        row(name, each["seconds"], each["reading"], each["bytes"] / 1e6, round(each["megabytes"]))


def main() -> None:
    parts = {"peers": against_peers, "commands": each_command, "formats": each_format}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=parts)
    for name in ("photos", "small", "horses", "sidd", "peers", "plot"):
        parser.add_argument(f"--{name}", type=lambda text: Path(text).resolve(), required=name == "photos")
    parser.add_argument("--rounds", type=int, default=3, help="the longest cases run once")
    parser.add_argument("--only", default="", help="a regular expression for the cases' names")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        parts[given.part](given)


if __name__ == "__main__":
    main()
