"""Damaged files are refused, and odd ones that viewers show are not."""

import numpy as np
import pytest
from helpers import chunk, coded, levels_apart, load, noisy, photo
from PIL import Image

from polcli.errors import PolcliError
from polcli.images.read import Source
from polcli.metrics.psnr import psnr

KINDS = ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "BMP", "GIF", "HEIF"]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("share", [0.02, 0.5, 0.9])
def test_a_file_that_is_cut_short_is_an_error(kind, share):
    first, *rest = (Image.fromarray(noisy(photo(), seed=seed)) for seed in range(3))
    data = coded(first, kind, **({} if kind in ("JPEG", "BMP") else {"save_all": True, "append_images": rest}))
    with pytest.raises(PolcliError, match=r"^x is (cut short|not a picture)"):
        Source("x", data[: int(len(data) * share)]).read()


@pytest.mark.parametrize("tail", [b"\xff\xd9", bytes(4000)])
def test_a_cut_jpeg_is_an_error_however_it_was_padded(tail):
    data = coded(Image.fromarray(noisy(photo())), "JPEG")
    with pytest.raises(PolcliError, match="cut short"):
        Source("x", data[: len(data) // 2] + tail).read()


def test_a_jpeg_that_really_is_grey_is_read():
    assert (Source("x", coded(Image.new("RGB", (40, 40), "#808080"), "JPEG")).read().frames[0].pixels == 128).all()


@pytest.mark.parametrize(
    ("kind", "options"),
    [(kind, {}) for kind in ("JPEG", "PNG", "WEBP", "AVIF", "GIF", "HEIF")]
    + [("WEBP", {"lossless": True}), ("JPEG", {"progressive": True}), ("TIFF", {"compression": "tiff_deflate"})],
)
@pytest.mark.parametrize("share", [0.4, 0.8])
@pytest.mark.parametrize("count", [1, 2])
def test_a_tail_of_zeros_is_damage(kind, options, share, count):
    first, *rest = (Image.fromarray(noisy(photo(128, 128), seed=seed)) for seed in range(count))
    data = coded(first, kind, **options, **({"save_all": True, "append_images": rest} if kind != "JPEG" else {}))
    with pytest.raises(PolcliError, match="cut short"):
        Source("x", data[: int(len(data) * share)].ljust(len(data), b"\0")).read()


@pytest.mark.parametrize(("kind", "options"), [("WEBP", {}), ("WEBP", {"lossless": True}), ("AVIF", {}), ("HEIF", {})])
@pytest.mark.parametrize("level", [0, 128])
def test_a_picture_that_ends_flat_is_not_damage(kind, options, level):
    pixels = np.full((2000, 640, 3), level, np.uint8)
    pixels[:64, :80] = photo()
    frame = Source("x", coded(Image.fromarray(pixels), kind, **options)).read().frames[0]
    assert levels_apart(frame.pixels[200:], pixels[200:]) <= 3


@pytest.mark.parametrize("ending", [b";trailing bytes", b";" + bytes(99), b""])
def test_a_gif_may_end_oddly(ending):
    data = coded(Image.fromarray(photo()), "GIF")
    assert np.array_equal(
        Source("x", data[:-1] + ending).read().frames[0].pixels, Source("x", data).read().frames[0].pixels
    )


@pytest.mark.parametrize(
    "bad",
    [
        chunk(b"zTXt", b"Title\0\0not deflate"),
        chunk(b"iTXt", b"Title"),
        chunk(b"tEXt", b"Raw profile type exif\0\nexif\n4\nxyz"),
        chunk(b"pHYs", b"short"),
    ],
)
def test_one_bad_chunk_costs_only_itself(polcli, tmp_path, bad):
    data = coded(Image.fromarray(noisy(photo())), "PNG")
    (tmp_path / "in.png").write_bytes(data[:-12] + bad + chunk(b"tEXt", b"Author\0me") + data[-12:])
    assert "chunk was left out" in polcli("denoise", "in.png", "-o", "out.png").stderr
    assert psnr(load("out.png"), photo()) > 27 and Image.open("out.png").info == {"Author": "me"}
