"""Timing, partial frames, and what stands still."""

import numpy as np
import pytest
from helpers import coded, frames_of, json_lines, levels_apart, noisy, photo
from PIL import Image

from polcli.images.read import Source
from polcli.metrics.psnr import psnr


@pytest.mark.parametrize("extension", ["png", "gif", "webp", "avif"])
def test_an_animation_keeps_its_timing_and_gets_one_n(polcli, extension):
    first, *rest = (Image.fromarray(noisy(photo(), sigma, sigma)) for sigma in (0, 30, 10))
    options = {"duration": [40, 120, 70], "loop": 3, "quality": 98}
    first.save(f"in.{extension}", save_all=True, append_images=rest, **options)
    (line,) = json_lines(polcli("denoise", f"in.{extension}", "-o", f"auto.{extension}", "--json"))
    polcli("denoise", f"in.{extension}", "-o", f"fixed.{extension}", "--n", line["steps"][0]["n"])
    auto, fixed = (frames_of(f"{name}.{extension}") for name in ("auto", "fixed"))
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


def animation(path, frames, milliseconds):
    first, *rest = frames
    first.save(path, save_all=True, append_images=rest, duration=milliseconds, lossless=True)


@pytest.mark.parametrize("extension", ["png", "gif", "webp"])
@pytest.mark.parametrize("task", ["denoise", "photo2monet:3"])
def test_what_is_still_stays_still(polcli, extension, task):
    background = Image.fromarray(noisy(photo(), 15)).quantize(128).convert("RGB")
    frames = [background.copy() for _ in range(3)]
    for index, frame in enumerate(frames):
        frame.paste((250, 90 * index, 0), (20 * index, 34, 20 * index + 25, 60))
    animation(f"in.{extension}", frames, 50)
    polcli("chain", task, f"in.{extension}", "--size", 0, "-o", f"out.{extension}")
    first, *rest = (pixels for pixels, _ in frames_of(f"out.{extension}"))
    assert levels_apart(first[:34], np.asarray(background)[:34]) > 5
    assert all(np.array_equal(each[:34], first[:34]) and levels_apart(each, first) > 50 for each in rest)


@pytest.mark.parametrize(
    ("given", "written"), [([33] * 4, [30, 40, 30, 30]), ([17] * 4, [20] * 4), ([5, 5, 95], [20, 20, 60])]
)
def test_gif_delays_keep_the_total_and_are_never_too_short_for_browsers(polcli, given, written):
    animation("in.webp", [Image.fromarray(noisy(photo(16, 16), seed=seed)) for seed in range(len(given))], given)
    polcli("denoise", "in.webp", "--n", 0, "-o", "out.gif")
    assert [time for _, time in frames_of("out.gif")] == written


def test_each_scene_of_a_gif_keeps_its_own_colours(polcli):
    ramps = [np.arange(256, dtype=np.uint8).reshape(16, 16, 1) * np.uint8(tint) for tint in np.eye(3)]
    animation("in.png", list(map(Image.fromarray, ramps)), 50)
    polcli("denoise", "in.png", "--n", 0, "-o", "out.gif")
    assert np.array_equal([pixels for pixels, _ in frames_of("out.gif")], ramps)
