"""Tasks that enlarge: all that lies over the pixels follows them."""

import io

import cv2
import numpy as np
import onnxruntime
import pytest
import tifffile
from helpers import files_in, frames_of, json_lines, levels_apart, load, noisy, photo, random_task, read, save
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from PIL.TiffImagePlugin import IFDRational

from polcli import PolcliError, apply
from polcli.images import exif
from polcli.images.codecs import photoshop
from polcli.model.catalogue import find_task
from polcli.model.task import Task

SMALL = photo(30, 37)


@pytest.fixture(scope="module")
def task(tmp_path_factory):
    return random_task(tmp_path_factory.mktemp("task") / "up.safetensors", scale=2)


@pytest.fixture
def upscale(polcli, task):
    return lambda *arguments, **options: polcli("upscale", "--weights", task, "--n", 1, *arguments, **options)


def bicubic(pixels, scale):
    return cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)


@given(st.sampled_from([2, 3, 4]), st.integers(0, 20), st.integers(0, 15), st.integers(1, 15), st.sampled_from([0, 64]))
def test_a_crop_is_in_the_inputs_pixels_and_tiles_do_not_show(task, scale, left, top, side, tile):
    whole = apply(SMALL, task, 2, scale=scale)
    part = apply(SMALL, task, 2, scale=scale, crop=(left, top, side, side), tile=tile)
    assert whole.shape == (30 * scale, 37 * scale, 3)
    assert levels_apart(part, whole[top * scale :, left * scale :][: side * scale, : side * scale]) <= 1


@pytest.mark.parametrize("chain", ["{0}:0", "{0}:1@0", "denoise:0,{0}:0"])
def test_with_no_iteration_it_only_enlarges(polcli, tmp_path, task, chain):
    polcli("chain", chain.format(task), save(tmp_path / "a.png", SMALL), "-o", "out.png")
    assert np.array_equal(load("out.png"), bicubic(SMALL, 2))


def test_each_step_of_a_chain_works_at_the_size_that_it_is_given(task):
    damaged = noisy(SMALL)
    in_turn = apply(apply(apply(damaged, "denoise", 2), task, 1), task, 1)
    assert np.array_equal(apply(damaged, f"denoise:2,{task}:1,{task}:1"), in_turn)
    half = apply(damaged, f"denoise:2,{task}:1", strength=0.5)
    assert levels_apart(half, bicubic(damaged, 2) / 2 + apply(apply(damaged, "denoise", 2), task, 1) / 2) <= 1


@pytest.mark.parametrize("dtype", ["u2", "i2", "i4", "u4", "i1", "f2", "f4", "f8"])
def test_counts_keep_their_type_and_their_mean(task, dtype):
    counts = (SMALL[..., 1] // 3).astype(dtype)
    result = apply(counts, task, 1, scale=3)
    assert (result.shape, result.dtype) == ((90, 111), counts.dtype)
    assert result.mean(dtype=float) == pytest.approx(counts.mean(dtype=float), abs=0.1)


def test_what_is_no_number_neither_spreads_nor_vanishes(task):
    values = SMALL[..., 1] / np.float32(255)
    values[4, 5], values[20, 20] = np.nan, np.inf
    result = apply(values, task, 1)
    assert np.isnan(result[8:10, 10:12]).all() and np.isposinf(result[40:42, 40:42]).all()
    assert (~np.isfinite(result)).sum() == 8


def test_hidden_colours_do_not_leak_and_even_alpha_stays_exact(task):
    alpha = np.zeros((30, 37, 1), np.uint8)
    alpha[8:22, 8:30] = 255
    black, red = (np.dstack([np.where(alpha, SMALL, np.uint8(colour)), alpha]) for colour in ((0, 0, 0), (255, 0, 0)))
    result = apply(black, task, 1)
    assert np.array_equal(result, apply(red, task, 1))
    assert (result[22:38, 22:54, 3] == 255).all() and not result[:10, :, 3].any()


@pytest.mark.parametrize("extension", ["jpg", "png", "tif", "webp"])
def test_the_size_on_paper_stays(upscale, tmp_path, extension):
    tags = exif.make(
        {**exif.dpi_marks((150, 150)), 271: "Maker", exif.EXIF_IFD: {0xA002: 37, 0xA20E: IFDRational(1000)}}
    )
    packet = b'<x tiff:XResolution="150/1" tiff:Make="7"><exif:PixelXDimension>37</exif:PixelXDimension></x>'
    save(tmp_path / "a.jpg", SMALL, dpi=(150, 150), exif=exif.PREFIX + tags, xmp=packet)
    upscale("a.jpg", "--scale", 3, "-o", f"out.{extension}")
    found = read(tmp_path / f"out.{extension}").frames[0].tags
    assert found.dpi == pytest.approx((450, 450), abs=0.1) and exif.value(found.exif, 271) == "Maker"
    assert [exif.value(found.exif, tag, exif.EXIF_IFD) for tag in (0xA002, 0xA20E)] == [111, 3000]
    assert found.xmp == packet.replace(b"150/1", b"450/1").replace(b">37<", b">111<")


def test_pillows_and_photoshops_resolutions_follow(task):
    file = io.BytesIO()
    Image.fromarray(SMALL).save(file, "JPEG", dpi=(72, 72), exif=exif.PREFIX + exif.make(exif.dpi_marks((72, 72))))
    result = apply(Image.open(file), task, 1)
    assert (result.info["dpi"], result.getexif()[282]) == ((144, 144), 144)

    def resource(dpi):
        return b"8BIM\x03\xed\0\0\0\0\0\x10" + ((dpi << 16).to_bytes(4) + b"\0\1\0\2") * 2

    assert photoshop.enlarged(resource(72), 4) == resource(288)


def test_a_stack_keeps_its_axes_and_its_physical_size(upscale):
    stack = np.stack([SMALL[..., 0], SMALL[..., 1]]).astype(np.uint16) * 4
    about = {"axes": "ZYX", "unit": "um", "spacing": 0.5, "xorigin": 3}
    tifffile.imwrite("j.tif", stack, imagej=True, resolution=(5, 5), metadata=about)
    tifffile.imwrite("o.ome.tif", stack, metadata={"axes": "ZYX", "PhysicalSizeX": 0.2, "PhysicalSizeZ": 0.5})
    tifffile.imwrite("s.tif", stack, metadata={"axes": "ZYX"})
    upscale("j.tif", "o.ome.tif", "s.tif", "-o", "out")
    for name in ("j.tif", "o.ome.tif", "s.tif"):
        with tifffile.TiffFile(f"out/{name}") as tiff:
            assert (tiff.series[0].shape, tiff.series[0].axes, tiff.series[0].dtype) == ((2, 60, 74), "ZYX", np.uint16)
            if name == "j.tif":
                assert tiff.pages[0].resolution == (10, 10)
                assert (tiff.imagej_metadata["spacing"], tiff.imagej_metadata["xorigin"]) == (0.5, 6)
            if name == "o.ome.tif":
                assert 'PhysicalSizeX="0.1"' in tiff.ome_metadata and 'PhysicalSizeZ="0.5"' in tiff.ome_metadata


@pytest.mark.parametrize(("raster_type", "corner"), [(1, (500030, 3999980)), (2, (500027.5, 3999982.5))])
def test_a_map_stays_at_its_place(upscale, raster_type, corner):
    """In the second kind, the tie point is a pixel's centre."""
    keys = (1, 1, 0, 1, 1025, 0, 1, raster_type)
    tags = [(33550, 12, 3, (10, 10, 0)), (33922, 12, 6, (0, 0, 0, 500000, 4000000, 0)), (34735, 3, 8, keys)]
    tifffile.imwrite("map.tif", SMALL, extratags=tags, metadata=None)
    upscale("map.tif", "--crop", "3,2,20,20", "-o", "out.tif")
    with tifffile.TiffFile("out.tif") as tiff:
        assert tiff.pages[0].tags[33550].value == (5, 5, 0) and tiff.pages[0].tags[33922].value[3:5] == corner


def test_overshoot_opens_no_hole_in_a_map(upscale):
    heights = np.where(np.indices((20, 20)).sum(0) % 7 < 3, 1, 250).astype(np.uint8)
    heights[:4, :4] = 0
    tifffile.imwrite("map.tif", heights, extratags=[(42113, 2, 0, "0")], metadata=None)
    upscale("map.tif", "--n", 0, "-o", "out.tif")
    assert np.array_equal(tifffile.imread("out.tif") == 0, np.kron(heights == 0, np.ones((2, 2))))


def test_an_animation_keeps_its_timing_and_its_still_background(upscale):
    frames = [SMALL.copy() for _ in range(3)]
    for index, frame in enumerate(frames):
        frame[20:26, 5 * index :][:, :6] = 255
    first, *rest = map(Image.fromarray, frames)
    first.save("a.png", save_all=True, append_images=rest, duration=[40, 80, 120])
    upscale("a.png", "-o", "out.png")
    results, times = zip(*frames_of("out.png"), strict=True)
    assert times == (40, 80, 120) and results[0].shape == (60, 74, 3)
    assert np.array_equal(results[0][:36], results[2][:36]) and not np.array_equal(results[0], results[2])


def test_a_fax_stays_one_bit_deep(upscale):
    Image.fromarray(SMALL[..., 1] > 128).save("fax.tif", dpi=(200, 100))
    upscale("fax.tif", "-o", "out.tif")
    with Image.open("out.tif") as result:
        assert (result.mode, result.size, result.info["dpi"]) == ("1", (74, 60), (400, 200))


def test_a_batch_tells_one_scale_from_another_and_compares(upscale, tmp_path):
    save(tmp_path / "in/a.png", SMALL)
    (line,) = json_lines(upscale("in", "--json", "--compare", "page.html"))
    assert (
        line["steps"] == [{"task": "up", "n": 1, "scale": 2}] and "up 2× n = 1" in (tmp_path / "page.html").read_text()
    )
    assert json_lines(upscale("in", "--json", "--compare", "page.html"))[0]["status"] == "skipped"
    assert "with these settings" in upscale("in", "--scale", 3, status=1).stderr


def test_sweep_shows_the_enlarged_crop(polcli, tmp_path, task):
    source = save(tmp_path / "a.png", SMALL)
    polcli("sweep", "--task", task, source, "--scale", 3, "--crop", "2,3,20,10", "-o", "sheet.png")
    assert levels_apart(load("sheet.png")[4:34, 4:64], bicubic(SMALL, 3)[9:39, 6:66]) == 0


@pytest.mark.slow
def test_the_exported_task_enlarges_too(polcli, task):
    polcli("export", "--task", task, "--scale", 3, "-o", "t.onnx")
    image = SMALL.transpose(2, 0, 1)[None] / np.float32(255)
    (result,) = onnxruntime.InferenceSession("t.onnx").run(None, {"image": image, "n": np.array(1)})
    assert levels_apart(result[0].transpose(1, 2, 0) * 255, apply(SMALL, task, 1, scale=3)) < 2


@pytest.mark.parametrize(
    ("arguments", "cause", "status"),
    [
        (["--scale", 5], "give 2, 3 or 4", 2),
        (["--scale", 1], "give 2, 3 or 4", 2),
        (["--weights", find_task("denoise")], "leave it out for denoise", 2),
        (["--max-megapixels", 0.1], "would have 0.144 megapixels", 1),
        (["--format", "webp"], "would be 18,000 px long", 1),
    ],
)
def test_bad_input_gets_one_sentence_before_the_picture_is_decoded(upscale, tmp_path, arguments, cause, status):
    long = save(tmp_path / "long.png", noisy(np.zeros((4, 9000), np.uint8)))
    long.write_bytes(long.read_bytes()[:-2000])
    assert cause in upscale("long.png", "--scale", 2, *arguments, status=status).stderr.splitlines()[-1]
    assert files_in(tmp_path) == ["long.png"]


def test_the_limit_is_on_the_output_so_a_crop_of_a_large_picture_works(upscale, tmp_path):
    upscale(save(tmp_path / "a.png", SMALL), "--max-megapixels", 0.002, "--crop", "1,1,10,10", "-o", "out.png")
    assert load("out.png").shape == (20, 20, 3)
    with pytest.raises(PolcliError, match="over the limit"):
        apply(np.broadcast_to(np.uint8(0), (9000, 9000)), "upscale", scale=4)


@pytest.mark.parametrize("folders", [["--clean", "large", "--scale", 3], ["--source", "small", "--target", "large"]])
def test_users_train_their_own(polcli, tmp_path, folders):
    large = photo(91, 122)  # its last rows and columns are lost in shrinking
    save(tmp_path / "large/a.png", large), save(tmp_path / "small/a.png", cv2.resize(large[:90, :120], (40, 30)))
    polcli("train", "paired", *folders, "--init", "deblur", "--steps", 2, "-o", "t.safetensors")
    assert Task.load("t.safetensors").scale == 3 and apply(SMALL, "t.safetensors").shape == (90, 111, 3)
    assert '"val_input_psnr": 2' in (tmp_path / "t.run/stats.jsonl").read_text()  # the pair lies one over the other
    mismatched = ["--source", "small", "--target", "large", "--scale", 2, "-o", "u.safetensors"]
    assert "the pairs have 3" in polcli("train", "paired", *mismatched, status=1).stderr
