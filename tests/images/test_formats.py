"""Each kind of file comes back as the same kind, with its depth, alpha and frames."""

import io
import struct
import zlib

import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from helpers import coded, files_in, json_lines, levels_apart, load, noisy, photo, read, save
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageSequence

from polcli.errors import PolcliError
from polcli.images.formats import FORMATS
from polcli.images.picture import Frame, Picture
from polcli.images.read import Source, read_rgb
from polcli.images.write import encode
from polcli.metrics.psnr import psnr

pillow_heif.register_heif_opener()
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
        assert (picture.bits, picture.frames[0].tags.cicp) == (10, (9, 18))
        assert len(np.unique(picture.frames[0].pixels)) > 400 and psnr(picture.frames[0].pixels, photo()) > 27
    assert "is HDR" in polcli("denoise", "in.heic", "-o", "out.jpg", status=1).stderr


def test_float_values_beyond_the_range_survive(polcli):
    pixels = noisy(photo()).astype(np.float32) / 255
    pixels[10:20, 10:20], pixels[30:40, 30:40], pixels[0, 0] = 7.5, -2, np.nan
    tifffile.imwrite("in.tif", pixels, photometric="rgb")
    polcli("denoise", "in.tif", "-o", "out.tif", "--n", 3)
    result = tifffile.imread("out.tif")
    assert result.dtype == np.float32 and np.isnan(result).sum() == 3
    assert np.abs(result[12:18, 12:18] - 7.5).max() < 0.1 and np.abs(result[32:38, 32:38] + 2).max() < 0.1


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


@pytest.mark.parametrize("extension", ["png", "tif", "bmp"])
def test_one_bit_becomes_grey(polcli, tmp_path, extension):
    Image.fromarray(photo()).convert("1").save(f"in.{extension}")
    assert levels_apart(read(tmp_path / f"in.{extension}").frames[0].samples(), load(f"in.{extension}") * 255) == 0
    polcli("denoise", f"in.{extension}", "-o", f"out.{extension}", "--n", 2)
    assert Image.open(f"out.{extension}").mode == "L"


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
    data = b"\x89PNG\r\n\x1a\n" + b"".join(
        len(c).to_bytes(4) + n + c + zlib.crc32(n + c).to_bytes(4) for n, c in chunks
    )
    assert (Source("x", data).read().frames[0].alpha.ravel() > 0).tolist() == [True, False]


@pytest.mark.parametrize("extension", ["png", "gif"])
def test_palette_transparency_is_unchanged(polcli, extension):
    Image.fromarray(noisy(photo())).quantize(32).save(f"in.{extension}", transparency=3)
    polcli("denoise", f"in.{extension}", "-o", f"out.{extension}", "--n", 2)
    before, after = (np.asarray(Image.open(f"{name}.{extension}").convert("RGBA"))[..., 3] for name in ("in", "out"))
    assert before.min() == 0
    np.testing.assert_array_equal(after, before)


@pytest.mark.parametrize("extension", ["png", "gif", "webp", "avif"])
def test_an_animation_keeps_its_timing_and_gets_one_n(polcli, extension):
    first, *rest = (Image.fromarray(noisy(photo(), sigma, sigma)) for sigma in (0, 30, 10))
    options = {"duration": [40, 120, 70], "loop": 3, "quality": 98}
    first.save(f"in.{extension}", save_all=True, append_images=rest, **options)
    (line,) = json_lines(polcli("denoise", f"in.{extension}", "-o", f"auto.{extension}", "--json"))
    polcli("denoise", f"in.{extension}", "-o", f"fixed.{extension}", "--n", line["steps"][0]["n"])
    auto, fixed = (
        [
            (np.asarray(frame.convert("RGB")), frame.info["duration"])
            for frame in ImageSequence.Iterator(Image.open(f"{name}.{extension}"))
        ]
        for name in ("auto", "fixed")
    )
    assert [time for _, time in auto] == [40, 120, 70]
    assert Image.open(f"auto.{extension}").info.get("loop") == Image.open(f"in.{extension}").info.get("loop")
    assert all(levels_apart(one, other) == 0 for (one, _), (other, _) in zip(auto, fixed, strict=True))
    assert psnr(auto[1][0], photo()) > 24
    assert "3 frames" in polcli("denoise", f"in.{extension}", "-o", "one.jpg", status=1).stderr


@pytest.mark.parametrize("disposal", [0, 1, 2])
def test_partial_frames_of_an_apng_are_composed(disposal):
    frames = [np.dstack([photo(), np.full((64, 80), 255, np.uint8)]) for _ in range(3)]
    frames[1][5:9, 7:20, :3], frames[2][30:40, 2:9, :3] = 0, 200
    first, *rest = map(Image.fromarray, frames)
    data = coded(first, "PNG", save_all=True, append_images=rest, disposal=[0, disposal, 0], blend=1)
    np.testing.assert_array_equal([frame.samples() for frame in Source("x", data).read().frames], frames)


def test_tiff_pages_keep_their_own_sizes_and_kinds(polcli):
    pages = [noisy(photo()), noisy(photo(40, 30))[..., 0], deep(noisy(photo(20, 50)))]
    for page in pages:
        tifffile.imwrite("in.tif", page, append=True)
    polcli("denoise", "in.tif", "-o", "out.tif")
    results = [page.asarray() for page in tifffile.TiffFile("out.tif").pages]
    assert [(each.shape, each.dtype) for each in results] == [(each.shape, each.dtype) for each in pages]
    assert all(levels_apart(*pair) > 10 for pair in zip(results, pages, strict=True))
    assert "several sizes" in polcli("denoise", "in.tif", "-o", "out.png", status=1).stderr


@pytest.mark.parametrize("kind", KINDS.values())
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
    assert "1 done, 0 skipped, 4 passed over, 0 failed" in polcli("denoise", folder).stderr
