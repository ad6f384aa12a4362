"""What the shipped restoration tasks do for a picture, and which n they choose for it."""

import io

import cv2
import numpy as np
import pytest
import skimage.data
from helpers import coded, gain, json_lines, load, noisy, photo, save
from PIL import Image

from polcli import apply
from polcli.metrics.psnr import psnr

FACE = photo(192, 192)
CLEAN = cv2.resize(skimage.data.astronaut(), (256, 256), interpolation=cv2.INTER_AREA)


def jpeg(pixels, quality):
    return load(io.BytesIO(coded(Image.fromarray(pixels), "JPEG", quality=quality)))


def blurred(pixels, sigma):
    return cv2.GaussianBlur(pixels, (0, 0), sigma)


def grainy(pixels):
    field = blurred(np.random.default_rng(0).standard_normal(pixels.shape[:2]), 1.7)[..., None]
    return np.rint(pixels + field * 8 / field.std()).clip(0, 255).astype(np.uint8)


@pytest.fixture
def restored(polcli, tmp_path):
    """Runs a command on pixels, and gives the result and what was chosen for it."""

    def run(command, pixels):
        (line,) = json_lines(polcli(command, save(tmp_path / "a.png", pixels), "--json", "--overwrite"))
        return load(line["output"]), line["steps"][0]

    return run


@pytest.mark.parametrize(
    ("specialist", "damaged", "least"),
    [("denoise", noisy(CLEAN), 10), ("deblock", jpeg(CLEAN, 15), 1.6), ("deblur", blurred(CLEAN, 1.5), 3.5)],
    ids=["noise", "jpeg", "blur"],
)
def test_restore_does_as_well_as_the_specialist_for_one_kind_of_damage(specialist, damaged, least):
    theirs = gain(apply(damaged, specialist), damaged, CLEAN)
    assert theirs > least
    assert gain(apply(damaged, "restore"), damaged, CLEAN) > theirs - 0.3


@pytest.mark.parametrize(
    ("clean", "damaged"),
    [(CLEAN, jpeg(noisy(blurred(CLEAN, 1), 8), 70)), (CLEAN, jpeg(blurred(CLEAN, 1.2), 60)), (FACE, grainy(FACE))],
    ids=["old phone", "soft JPEG", "scan"],
)
def test_restore_mends_mixed_damage(clean, damaged):
    assert gain(apply(damaged, "restore"), damaged, clean) > 1.5


@pytest.mark.parametrize("task", ["restore", "denoise"])
def test_hot_pixels_go(task):
    hot = np.random.default_rng(0).random(FACE.shape[:2]) < 0.001
    damaged = np.where(hot[..., None], np.uint8(255), FACE)
    left, had = (np.abs(each[hot].astype(int) - FACE[hot]).sum() for each in (apply(damaged, task), damaged))
    assert left < had / 5


@pytest.mark.parametrize("command", ["restore", "denoise", "deblock", "deblur"])
def test_a_clean_photo_is_left_as_it_is(restored, command):
    result, step = restored(command, CLEAN)
    assert step["n"] == 0 and np.array_equal(result, CLEAN)


@pytest.mark.parametrize("command", ["restore", "denoise"])
@pytest.mark.parametrize("place", ["foliage", "white mount", "dark corner"])
def test_noise_is_found_wherever_it_is(restored, command, place):
    if place == "foliage":
        clean = (blurred(skimage.data.grass()[:256, :256], 1.5)[..., None] * [0.35, 0.8, 0.2]).astype(np.uint8)
        region = np.s_[:, :]
    elif place == "white mount":
        clean = np.pad(FACE, [(320, 320), (320, 320), (0, 0)], constant_values=255)
        region = np.s_[320:-320, 320:-320]
    else:
        clean = np.tile(CLEAN, (3, 3, 1))
        region = np.s_[-192:, :192]
        clean[region] //= 4
    damaged = clean.copy()
    damaged[region] = noisy(clean[region], 12)
    result, _ = restored(command, damaged)
    assert gain(result[region], damaged[region], clean[region]) > 5


def test_light_noise_takes_one_pass_and_heavy_noise_more(restored):
    light, middling, heavy = (restored("denoise", noisy(CLEAN, sigma))[1]["n"] for sigma in (3, 25, 55))
    assert light == 1 and middling <= 2 <= heavy


@pytest.mark.parametrize("task", ["restore", "denoise", "deblock"])
def test_twice_the_range_of_n_costs_little(task):
    damaged = jpeg(noisy(FACE, 5), 30) if task != "denoise" else noisy(FACE)
    assert psnr(apply(damaged, task, 6), FACE) > psnr(apply(damaged, task, 3), FACE) - 0.5


@pytest.mark.parametrize("task", ["restore", "denoise"])
def test_brightness_and_colour_do_not_shift(task):
    clean = FACE // 2 + 64  # so that the noise is not clipped
    assert np.abs(apply(noisy(clean, 15), task).mean((0, 1)) - clean.mean((0, 1))).max() < 0.5


@pytest.mark.parametrize(("scale", "quality", "least"), [(2, None, 1.8), (2, 50, 1), (4, None, 0.8)])
def test_upscale_beats_bicubic_on_clean_and_on_compressed_pictures(scale, quality, least):
    small = np.asarray(Image.fromarray(CLEAN).resize((256 // scale,) * 2, Image.Resampling.BICUBIC))
    small = jpeg(small, quality) if quality else small
    assert gain(apply(small, "upscale", scale=scale), apply(small, "upscale", 0, scale=scale), CLEAN) > least
