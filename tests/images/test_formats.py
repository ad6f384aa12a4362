"""Each kind of file comes back as the same kind, with its depth, alpha and frames."""

import io
import struct
import zlib

import cv2
import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from helpers import chunk, coded, files_in, json_lines, levels_apart, load, noisy, photo, read, save
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from polcli.images.formats import FORMATS
from polcli.images.picture import Frame, Picture
from polcli.images.read import Source, read_rgb
from polcli.images.write import encode
from polcli.metrics.psnr import psnr

KINDS = {
    "jpg": "JPEG",
    "png": "PNG",
    "webp": "WEBP",
    "tif": "TIFF",
    "avif": "AVIF",
    "bmp": "BMP",
    "gif": "GIF",
    "heic": "HEIF",
}


def deep(pixels):
    return pixels.astype(np.uint16) * 256 + np.random.default_rng(0).integers(0, 256, pixels.shape, np.uint16)


def alpha_ramp():
    return np.tile(np.linspace(0, 255, 80).astype(np.uint8), (64, 1))


@pytest.mark.parametrize("kind", KINDS.values())
def test_a_format_is_recognised_by_content_and_written_back_cleaner(polcli, tmp_path, kind):
    source = (
        save(tmp_path / "in.jpg", format=kind, quality=95) if kind != "TIFF" else save(tmp_path / "in.jpg", format=kind)
    )
    polcli("denoise", source)
    output = tmp_path / "in.denoise.jpg"
    assert Image.open(output).format == kind
    assert psnr(read_rgb(output), photo()) > psnr(read_rgb(source), photo()) + 3


@given(
    st.sampled_from(["PNG", "TIFF"]),
    st.sampled_from([np.uint8, np.uint16]),
    st.integers(1, 4),
    st.integers(1, 9),
    st.integers(1, 9),
    st.integers(1, 3),
)
def test_lossless_formats_return_every_sample(kind, dtype, channels, height, width, count):
    stack = np.random.default_rng(0).integers(0, np.iinfo(dtype).max, (count, height, width, channels), dtype)
    data, _ = encode("x", Picture([Frame.split(each) for each in stack], kind), FORMATS[kind], None, False)
    back = [np.atleast_3d(frame.samples()) for frame in Source("x", data).read().frames]
    np.testing.assert_array_equal(back, stack)


@pytest.mark.parametrize("extension", ["webp", "avif", "heic", "bmp", "tif"])
def test_lossless_stays_lossless_with_its_alpha(polcli, tmp_path, extension):
    pixels = np.dstack([noisy(photo()), alpha_ramp()])
    polcli("denoise", save(tmp_path / "in.png", pixels), "--n", 0, "-o", f"out.{extension}")
    np.testing.assert_array_equal(load(f"out.{extension}"), pixels)
    assert read(tmp_path / f"out.{extension}").lossless


def test_jpeg_is_written_at_quality_95_without_subsampling(polcli, tmp_path):
    polcli("denoise", save(tmp_path / "in.png"), "-o", "out.jpg")
    expected = Image.open(io.BytesIO(coded(Image.fromarray(photo()), "JPEG", quality=95, subsampling=0)))
    assert (Image.open("out.jpg").quantization, Image.open("out.jpg").layer) == (
        expected.quantization,
        expected.layer,
    )


@pytest.mark.parametrize("layout", [None, {}, {"planarconfig": "separate", "tile": (16, 16)}, {"byteorder": ">"}])
def test_sixteen_bits_are_processed_at_full_depth(polcli, tmp_path, layout):
    pixels = deep(noisy(photo()))
    source = tmp_path / "in.tif"
    if layout is None:
        source.write_bytes(imagecodecs.png_encode(pixels))
    else:
        tifffile.imwrite(source, np.moveaxis(pixels, 2, 0) if "tile" in layout else pixels, photometric="rgb", **layout)
    np.testing.assert_array_equal(read_rgb(source), pixels)
    polcli("denoise", source)
    result = read_rgb(tmp_path / "in.denoise.tif")
    assert result.dtype == np.uint16 and len(np.unique(result)) > 5000
    assert psnr(result, photo()) > 27
    assert "16 bits were scaled to JPEG's 8" in polcli("denoise", source, "-o", "out.jpg").stderr
    assert psnr(load("out.jpg"), photo()) > 27


def test_ten_bit_heic_and_avif_keep_their_depth_and_hdr_curve(polcli, tmp_path):
    pixels = deep(noisy(photo())) >> 6
    hlg = {"color_primaries": 9, "transfer_characteristics": 18}
    pillow_heif.from_bytes("RGB;10", (80, 64), pixels.tobytes()).save("in.heic", quality=95, **hlg)
    polcli("denoise", "in.heic", "-o", "out.heic")
    polcli("denoise", "out.heic", "-o", "out.avif", "--n", 1)
    info = pillow_heif.open_heif("out.heic").info
    assert info["bit_depth"] == 10 and hlg.items() <= info["nclx_profile"].items()
    for name in ("out.heic", "out.avif"):
        picture = read(tmp_path / name)
        assert (picture.frames[0].bits, picture.frames[0].tags.cicp) == (10, (9, 18))
        assert len(np.unique(picture.frames[0].pixels)) > 400 and psnr(picture.frames[0].pixels, photo()) > 27
    assert "is HDR" in polcli("denoise", "in.heic", "-o", "out.jpg", status=1).stderr


@pytest.mark.parametrize(
    ("mode", "extension", "expected"),
    [
        ("L", "jpg", "L"),
        ("L", "png", "L"),
        ("CMYK", "jpg", "CMYK"),
        ("CMYK", "tif", "CMYK"),
        ("P", "png", "RGB"),
        ("P", "tif", "RGB"),
    ],
)
def test_colour_modes_are_restored_as_they_are(polcli, mode, extension, expected):
    clean = Image.fromarray(photo()).convert("RGB" if mode == "P" else mode)
    damaged = Image.frombytes(clean.mode, clean.size, noisy(np.asarray(clean), 15).tobytes())
    (damaged.quantize() if mode == "P" else damaged).save(
        f"in.{extension}", **({"quality": 98} if extension == "jpg" else {})
    )
    polcli("denoise", f"in.{extension}", "-o", f"out.{extension}")
    assert Image.open(f"out.{extension}").mode == expected
    assert psnr(load(f"out.{extension}"), np.asarray(clean)) > psnr(np.asarray(damaged), np.asarray(clean)) + 3


@pytest.mark.parametrize("source", ["png", "tif", "bmp"])
@pytest.mark.parametrize("target", ["png", "tif", "bmp"])
def test_a_one_bit_scan_stays_one_bit_with_its_dpi(polcli, source, target):
    scan = Image.fromarray(photo()[..., 1] > 128)
    scan.save(f"in.{source}", dpi=(200, 100), compression="group4", tiffinfo={262: 0})
    polcli("denoise", f"in.{source}", "-o", f"auto.{target}")
    polcli("denoise", f"in.{source}", "-o", f"forced.{target}", "--n", 2)
    assert np.array_equal(load(f"auto.{target}"), scan)
    forced = Image.open(f"forced.{target}")
    assert forced.mode == "1" and (np.asarray(forced) == scan).mean() > 0.97
    assert [round(float(each)) for each in forced.info["dpi"]] == [200, 100]


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_what_lies_under_alpha_0_changes_nothing_and_stays(polcli, tmp_path, dtype):
    visible = np.zeros((96, 96), bool)
    visible[20:70, 25:80] = True
    damaged, results, counts = noisy(photo(96, 96)), [], []
    for index, hidden in enumerate((0, 255, noisy(photo(96, 96), 90))):
        samples = np.dstack([np.where(visible[..., None], damaged, hidden), visible * 255]).astype(dtype)
        samples *= dtype(np.iinfo(dtype).max // 255)
        (tmp_path / f"{index}.png").write_bytes(imagecodecs.png_encode(samples))
        counts.append(json_lines(polcli("denoise", f"{index}.png", "--json"))[0]["steps"])
        results.append(read(tmp_path / f"{index}.denoise.png").frames[0].samples())
        assert np.array_equal(results[-1][~visible], samples[~visible])
    assert counts[0] == counts[1] == counts[2]
    assert all(np.array_equal(results[0][visible], each[visible]) for each in results)
    assert psnr(results[0][visible][:, :3], photo(96, 96)[visible]) > 28


def test_premultiplied_heic_keeps_its_brightness(polcli):
    samples = np.dstack([photo() // 2, np.full((64, 80), 128, np.uint8)])
    pillow_heif.from_bytes("RGBa", (80, 64), samples.tobytes()).save("in.heic", quality=95, chroma=444)
    polcli("denoise", "in.heic", "-o", "out.png", "--n", 1)
    assert load("out.png")[..., :3].mean() == pytest.approx(photo().mean(), abs=2)


@pytest.mark.parametrize("quality", [35, 60])
def test_heic_keeps_its_subsampling_and_about_its_size(polcli, tmp_path, quality):
    source = save(tmp_path / "in.heic", noisy(photo(160, 192), 4), quality=quality, chroma=420)
    polcli("denoise", source, "-o", "out.heic", "--n", 1)
    assert pillow_heif.open_heif("out.heic").info["chroma"] == 420
    assert (tmp_path / "out.heic").stat().st_size < 2 * source.stat().st_size
    assert psnr(load("out.heic"), photo(160, 192)) > psnr(load(source), photo(160, 192)) - 1


def test_avif_is_written_without_opencv(polcli, tmp_path, monkeypatch):
    monkeypatch.delattr(cv2, "imencodeWithMetadata")
    monkeypatch.delattr(cv2, "imencode")
    (tmp_path / "in.png").write_bytes(imagecodecs.png_encode(deep(photo())))
    polcli("denoise", "in.png", "--n", 0, "-o", "out.avif")
    assert levels_apart(imagecodecs.avif_decode((tmp_path / "out.avif").read_bytes()), deep(photo()) / 16) <= 2


def test_alpha_is_unchanged_and_goes_on_white_in_jpeg(polcli, tmp_path):
    source = save(tmp_path / "in.png", np.dstack([noisy(photo()), alpha_ramp()]))
    polcli("denoise", source, "-o", "out.png")
    np.testing.assert_array_equal(load("out.png")[..., 3], alpha_ramp())
    assert "on white" in polcli("denoise", source, "-o", "out.jpg").stderr
    assert load("out.jpg")[:, 0].min() > 245


@pytest.mark.parametrize(("bits", "row", "key"), [(4, b"\x35", 5), (16, b"\x12\x34\x12\x35", 0x1235)])
def test_a_grey_colour_key_becomes_alpha(bits, row, key):
    chunks = [
        (b"IHDR", struct.pack(">IIB4x", 2, 1, bits)),
        (b"tRNS", key.to_bytes(2)),
        (b"IDAT", zlib.compress(b"\0" + row)),
        (b"IEND", b""),
    ]
    data = b"\x89PNG\r\n\x1a\n" + b"".join(chunk(*each) for each in chunks)
    assert (Source("x", data).read().frames[0].alpha.ravel() > 0).tolist() == [True, False]


@pytest.mark.parametrize("extension", ["png", "gif"])
def test_palette_transparency_is_unchanged(polcli, extension):
    Image.fromarray(noisy(photo())).quantize(32).save(f"in.{extension}", transparency=3)
    polcli("denoise", f"in.{extension}", "-o", f"out.{extension}", "--n", 2)
    before, after = (np.asarray(Image.open(f"{name}.{extension}").convert("RGBA"))[..., 3] for name in ("in", "out"))
    assert before.min() == 0
    np.testing.assert_array_equal(after, before)


def test_tiff_pages_keep_their_own_sizes_and_kinds(polcli):
    pages = [noisy(photo()), noisy(photo(40, 30))[..., 0], deep(noisy(photo(20, 50)))]
    for page in pages:
        tifffile.imwrite("in.tif", page, append=True)
    polcli("denoise", "in.tif", "-o", "out.tif")
    results = [page.asarray() for page in tifffile.TiffFile("out.tif").pages]
    assert [(each.shape, each.dtype) for each in results] == [(each.shape, each.dtype) for each in pages]
    assert all(levels_apart(*pair) > 10 for pair in zip(results, pages, strict=True))
    assert "several sizes" in polcli("denoise", "in.tif", "-o", "out.png", status=1).stderr


def test_limits_are_decided_from_the_header(polcli, tmp_path):
    data = bytearray(coded(Image.new("RGB", (8, 8)), "JPEG"))
    at = data.index(b"\xff\xc0") + 5
    data[at : at + 4] = struct.pack(">HH", 30000, 20000)
    (tmp_path / "huge.jpg").write_bytes(data)
    assert "600 megapixels, over the limit of 500" in polcli("denoise", "huge.jpg", status=1).stderr
    assert "16,383" in polcli("denoise", "huge.jpg", "--max-megapixels", 601, "--format", "webp", status=1).stderr
    assert "cannot be written" in polcli("denoise", "huge.jpg", "-o", "huge.jpg/out.png", status=1).stderr
    assert files_in(tmp_path) == ["huge.jpg"]


def test_raw_pdf_and_video_are_explained_when_named_and_passed_over_in_a_folder(polcli, tmp_path):
    folder = save(tmp_path / "in" / "good.png").parent
    tifffile.imwrite(folder / "renamed_raw.tif", photo(), extratags=[(50706, 1, 4, b"\1\4\0\0", False)])
    tifffile.imwrite(folder / "shot.NEF", photo())
    (folder / "paper.pdf").write_bytes(b"%PDF-1.7\n")
    (folder / "clip.mp4").write_bytes(b"\0\0\0\x14ftypisom\0\0\0\0mp42")
    for name, advice in {
        "renamed_raw.tif": "RAW",
        "shot.NEF": "16-bit TIFF",
        "paper.pdf": "pages",
        "clip.mp4": "frames",
    }.items():
        assert advice in polcli("denoise", folder / name, status=1).stderr
    (folder / "notes.txt").write_text("x")
    summary = polcli("denoise", folder).stderr
    assert "1 done, 0 skipped, 5 passed over, 0 failed" in summary and "notes.txt" not in summary
    assert all(name in summary for name in ("renamed_raw.tif", "shot.NEF", "paper.pdf", "clip.mp4"))
