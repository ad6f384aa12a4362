"""JPEG XL, whose colours and tags imagecodecs leaves to us."""

import imagecodecs
import numpy as np
import pytest
from helpers import chunk, load, noisy, photo, read, save
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from polcli.errors import PolcliError
from polcli.images.read import Source
from polcli.metrics.psnr import psnr


@given(
    st.integers(1, 700), st.sampled_from([1, 8, 12, 300, 525, 700]), st.integers(1, 4), st.sampled_from(["u1", "u2"])
)
def test_the_header_agrees_with_the_encoder(height, width, channels, dtype):
    samples = np.zeros((height, width, channels) if channels > 1 else (height, width), dtype)
    data = imagecodecs.jpegxl_encode(samples, 90, planar=False, effort=1)
    assert Source("x", data).inspect().sizes == [(height, width)]
    assert Source("x", data).read().frames[0].samples().shape == samples.shape


@pytest.mark.parametrize("lossless", [False, True])
def test_it_is_denoised_and_stays_lossy_or_lossless(polcli, tmp_path, lossless):
    (tmp_path / "in.jxl").write_bytes(imagecodecs.jpegxl_encode(noisy(photo()), 95, lossless=lossless))
    polcli("denoise", "in.jxl")
    assert psnr(imagecodecs.jpegxl_decode((tmp_path / "in.denoise.jxl").read_bytes()), photo()) > 27
    assert read(tmp_path / "in.denoise.jxl").lossless == lossless


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize("cicp", [None, (12, 13), (9, 16)])
def test_sixteen_bits_keep_every_sample_and_their_colours(polcli, tmp_path, channels, cicp):
    samples = np.random.default_rng(0).integers(0, 65536, (9, 7, channels), np.uint16)
    data = imagecodecs.png_encode(samples)
    (tmp_path / "in.png").write_bytes(data[:33] + (chunk(b"cICP", bytes([*cicp, 0, 1])) if cicp else b"") + data[33:])
    polcli("denoise", "in.png", "--n", 0, "-o", "out.jxl")
    assert np.array_equal(np.atleast_3d(imagecodecs.jpegxl_decode((tmp_path / "out.jxl").read_bytes())), samples)
    of_grey = {(9, 16): (1, 16)}.get(cicp)  # grey has no primaries
    assert read(tmp_path / "out.jxl").frames[0].tags.cicp == (cicp if channels > 2 else of_grey)


def test_ten_bits_fill_their_type():
    data = imagecodecs.jpegxl_encode(photo().astype(np.uint16) * 4, lossless=True, bitspersample=10)
    assert psnr(Source("x", data).read().frames[0].pixels, photo()) > 50


def test_tags_travel_and_are_stripped(polcli, tmp_path):
    tags = Image.Exif()
    tags[315] = "Secretville"
    polcli("denoise", save(tmp_path / "in.jpg", exif=tags, xmp=b"<x>Secretville</x>"), "-o", "out.jxl")
    polcli("denoise", "out.jxl", "--n", 0, "-o", "back.png")
    assert (Image.open("back.png").getexif()[315], Image.open("back.png").info["xmp"]) == (
        "Secretville",
        b"<x>Secretville</x>",
    )
    for n in (0, 1):
        assert b"Secretville" not in polcli("denoise", "out.jxl", "--n", n, "--strip", "-o", "-").stdout_bytes


def test_a_packed_jpeg_comes_with_its_profile(polcli, tmp_path):
    profile = imagecodecs.cms_profile("adobergb")
    packed = imagecodecs.jpegxl_encode_jpeg(save(tmp_path / "in.jpg", icc_profile=profile).read_bytes())
    (tmp_path / "in.jxl").write_bytes(packed)
    polcli("denoise", "in.jxl", "--n", 0, "-o", "out.png")
    assert Image.open("out.png").info["icc_profile"] == profile and np.array_equal(load("out.png"), load("in.jpg"))


def test_what_cannot_be_read_rightly_is_refused():
    with pytest.raises(PolcliError, match="animated"):
        Source("x", imagecodecs.jpegxl_encode(np.stack([photo()] * 2))).inspect()
    data = imagecodecs.jpegxl_encode(noisy(photo()), 95)
    for damaged in (data[:2000], data[:2000].ljust(len(data), b"\0")):
        with pytest.raises(PolcliError, match="cut short"):
            Source("x", damaged).read()
