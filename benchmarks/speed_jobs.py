"""What speed.py runs in processes of their own, so that each has its own peak memory. Each prints a line of JSON."""

import itertools
import json
import sys
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from common import applied, load, mean_psnr
from damage import damage
from PIL import Image
from timing import timed

import polcli
from polcli.images.formats import FORMATS
from polcli.images.read import Source, read_rgb
from polcli.images.write import encode
from polcli.metrics.psnr import psnr

SIGMA, LIGHT_SIGMA, PHONE_SIGMA = 25, 3, 6
SMALL_PICTURES = 200
_TOLD = (5, 10, 15, 25, 35, 50, 75)  # FFDNet gets the best of these on real noise


def _mosaic(photos: str) -> np.ndarray:
    """12 megapixels."""
    tiles = itertools.cycle(each[:500, :500] for each in load(Path(photos)))
    return np.vstack([np.hstack([next(tiles) for _ in range(8)]) for _ in range(6)])


def _noisy(picture: np.ndarray, sigma: int) -> np.ndarray:
    return damage([picture], f"noise:{sigma}")[0][0]


def make_for_peers(photos: str, small: str) -> dict:
    def save(picture, path):  # near enough to lossless that the noise stays Gaussian
        Image.fromarray(picture).save(path, quality=100, subsampling=0)

    clean = _mosaic(photos)
    np.save("clean.npy", clean)
    save(noisy := _noisy(clean, SIGMA), "12.jpg")
    save(np.tile(noisy, (4, 3, 1))[:10000], "120.jpg")
    save(_noisy(clean, LIGHT_SIGMA), "light.jpg")
    Path("small").mkdir()
    for index, picture in zip(range(SMALL_PICTURES), itertools.cycle(load(Path(small)))):
        save(_noisy(picture, SIGMA), f"small/{index:03}.jpg")
    return {}


def make_for_commands(photos: str) -> dict:
    """As a phone saves them."""
    large = _noisy(_mosaic(photos), PHONE_SIGMA)
    for name, picture in {"large": large, "small": large[:480, :640]}.items():
        Path(name).mkdir()
        Image.fromarray(picture).save(f"{name}/a.jpg", quality=92)
        Image.fromarray(picture[: len(picture) // 2, : picture.shape[1] // 2]).save(f"{name}.half.jpg", quality=92)
        source = Source.of(Path(f"{name}/a.jpg")).read()
        Path(f"{name}.heic").write_bytes(encode(name, source, FORMATS["HEIC"], 50, False)[0])
    return {}


def _non_local_means(picture, strengths):
    return cv2.fastNlMeansDenoisingColored(np.ascontiguousarray(picture[..., ::-1]), None, *strengths)[..., ::-1]


def peer_denoises(method: str, peers: str) -> dict:
    noisy, clean = read_rgb(Path("12.jpg")), np.load("clean.npy")
    if method == "nlm":
        part = np.s_[1400:1600, 900:2400]
        tried = itertools.product((6, 8, 10, 13), (10, 15, 22))
        best = max(tried, key=lambda strengths: psnr(_non_local_means(noisy[part], strengths), clean[part]))
        seconds, result = timed(_non_local_means, noisy, best)
    else:
        from peers import Denoiser

        # Tiles with no margin are the peers' fastest way through a large picture; the seams cost them little.
        network = Denoiser(Path(peers), method, quick=False)
        seconds, rows = timed(
            lambda: [[network(tile, SIGMA) for tile in np.hsplit(band, 8)] for band in np.vsplit(noisy, 6)]
        )
        result = np.vstack([np.hstack(tiles) for tiles in rows])
    return {"seconds": seconds, "psnr": psnr(result, clean)}


def on_real_noise(sidd: str, peers: str) -> dict:
    """Mean PSNR. A peer that has a setting gets the best for each picture."""
    from peers import Denoiser

    noisy, clean = load(Path(sidd, "source")), load(Path(sidd, "target"))
    ffdnet, dncnn = (Denoiser(Path(peers), name, quick=True) for name in ("ffdnet", "dncnn"))
    methods = {
        **{f"polcli --n {n}": [partial(polcli.apply, n=n, device="cpu")] for n in (1, 2)},
        "FFDNet": [partial(ffdnet, sigma=sigma) for sigma in _TOLD],
        "DnCNN": [partial(dncnn, sigma=0)],
        "Non-local means": [partial(_non_local_means, strengths=(each, 1.5 * each)) for each in (3, 6, 10, 15, 22)],
    }

    def best(tried, picture, reference):
        return max((each(picture) for each in tried), key=lambda result: psnr(result, reference))

    return {name: mean_psnr(map(partial(best, tried), noisy, clean), clean) for name, tried in methods.items()}


def translates(method: str, horses: str, peers: str) -> dict:
    pictures = load(Path(horses), 10)
    if method == "zebra":
        run = partial(polcli.apply, task="zebra", n=20, device="cpu")
    else:
        from peers import Translator

        run = Translator(Path(peers) if method == "compression" else None)
    run(pictures[0])
    return {"seconds": timed(lambda: list(map(run, pictures)))[0] / len(pictures)}


def applies(path: str) -> dict:
    """In memory, with the task loaded."""
    picture = read_rgb(Path(path))
    applied(picture[:700, :700], "denoise")
    seconds, (_, steps) = timed(applied, picture, "denoise")
    return {"seconds": seconds, "n": steps[0].n}


def codes(path: str, format: str) -> dict:
    """A denoised photo, at the default quality."""
    picture = Source.of(Path(path)).read()
    writing, (data, _) = timed(encode, path, picture, FORMATS[format], None, False)
    return {"seconds": writing, "reading": timed(Source(path, data).read)[0], "bytes": len(data)}


def matrix_rate() -> dict:
    import torch

    matrix = torch.randn(2048, 2048)
    seconds = min(timed(torch.mm, matrix, matrix)[0] for _ in range(6))
    return {"seconds": seconds, "gflops": 2 * 2048**3 / seconds / 1e9}


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
