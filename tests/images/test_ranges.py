"""Deep and float data that does not fill its type."""

import numpy as np
import pytest
import tifffile
from helpers import gain, json_lines, levels_apart, load, noisy, photo, read
from hypothesis import given
from hypothesis import strategies as st

from polcli import apply
from polcli.images.ranges import find_levels, rounded
from polcli.metrics.psnr import psnr
from polcli.training.data.datasets import Pictures, pairs

GREY, COLOUR = photo(128, 128)[..., 1], photo(128, 128)
# How an 8-bit picture is stored: its type, and a function of its values.
CASES = {
    "12 bits": (GREY, np.uint16, lambda x: x * 16),
    "dim, on a pedestal": (GREY, np.uint16, lambda x: 100 + x * 1.5),
    "high pedestal": (GREY, np.uint16, lambda x: 32768 + x * 4),
    "signed": (GREY, np.int16, lambda x: x * 8 - 1500),
    "32 bits": (GREY, np.int32, lambda x: x * 1e5),
    "floats to 255": (COLOUR, np.float32, lambda x: x),
    "faint floats": (COLOUR, np.float32, lambda x: x / 12000),
    "floats to 4": (COLOUR, np.float64, lambda x: x / 64),
    "dark photo": (COLOUR, np.uint16, lambda x: x * 40),
    "linear light": (COLOUR, np.float32, lambda x: 6 * (x / 255) ** 2.2),
}


def save_tiff(path, samples, **options):
    tifffile.imwrite(path, samples, photometric="rgb" if samples.ndim == 3 else None, **options)


def stored(name):
    clean, dtype, scale = CASES[name]
    return scale(noisy(clean, 15).astype(float)).astype(dtype), scale(clean.astype(float))


@pytest.mark.parametrize("name", CASES)
def test_the_gain_is_that_of_8_bits_and_the_mean_stays(polcli, name):
    (damaged, clean), eight = stored(name), CASES[name][0]
    save_tiff("in.tif", damaged)
    polcli("denoise", "in.tif", "-o", "out.tif")
    result, control = tifffile.imread("out.tif"), gain(apply(noisy(eight, 15)), noisy(eight, 15), eight)
    assert result.dtype == damaged.dtype and np.array_equal(result, apply(damaged))
    assert gain(result, damaged, clean) > control - 0.7
    assert result.mean() == pytest.approx(damaged.mean(), rel=1e-3)


def test_linear_light_loses_its_noise_in_the_shadows_too():
    damaged, _ = stored("linear light")
    eight = noisy(COLOUR, 15)
    seen = (apply(damaged).clip(0) / 6) ** (1 / 2.2) * 255
    assert gain(seen, eight, COLOUR) > gain(apply(eight), eight, COLOUR) - 1


@pytest.mark.parametrize("name", sorted(CASES.keys() - {"dark photo"}))
def test_into_8_bits_it_comes_out_viewable(polcli, name):
    save_tiff("in.tif", stored(name)[0])
    assert "were scaled" in polcli("denoise", "in.tif", "-o", "out.jpg").stderr
    result = load("out.jpg")
    assert 60 < result.mean() < 200 and result.std() > 35
    assert np.corrcoef(result.ravel(), CASES[name][0].ravel())[0, 1] > 0.9


def test_a_dark_photo_stays_dark(polcli):
    damaged, _ = stored("dark photo")
    tifffile.imwrite("in.tif", damaged)
    polcli("denoise", "in.tif", "-o", "out.jpg")
    assert load("out.jpg").mean() == pytest.approx(damaged.mean() / 257, abs=1)


@pytest.mark.parametrize("mean", [0.3, 3])
def test_a_few_photons_keep_their_mean(mean):
    counts = np.random.default_rng(0).poisson(GREY / GREY.mean() * mean).astype(np.uint16)
    assert apply(counts, n=2).mean() == pytest.approx(counts.mean(), rel=0.01)


@pytest.mark.parametrize("name", ["12 bits", "signed", "faint floats"])
def test_outliers_keep_their_values_and_spoil_nothing(name):
    damaged, clean = stored(name)
    plain, wild = apply(damaged), damaged.copy()
    wild[5, 5], wild[20:28, 20:28] = damaged.max() * 7, damaged.max() * 5
    result = apply(wild)
    assert np.array_equal(result[wild > damaged.max()], wild[wild > damaged.max()])
    assert gain(result[64:], damaged[64:], clean[64:]) > gain(plain[64:], damaged[64:], clean[64:]) - 0.2


def test_what_is_not_finite_or_is_marked_as_no_data_stays(polcli):
    damaged, clean = stored("floats to 255")
    damaged[:30], damaged[40, 40], damaged[50, 50] = -9999, np.nan, np.inf
    save_tiff("in.tif", damaged, extratags=[(42113, 2, 0, "-9999", False)])
    polcli("denoise", "in.tif", "-o", "out.tif")
    result = tifffile.imread("out.tif")
    assert (result[:30] == -9999).all() and np.isnan(result[40, 40]).all() and np.isposinf(result[50, 50]).all()
    assert np.isfinite(result).sum() == result.size - 6 and gain(result[60:], damaged[60:], clean[60:]) > 5


def test_range_overrides_and_a_crop_is_a_true_preview(polcli):
    damaged, _ = stored("12 bits")
    tifffile.imwrite("in.tif", damaged)
    polcli("denoise", "in.tif", "--range", "0,16320", "--n", 0, "-o", "dark.bmp")
    assert levels_apart(load("dark.bmp"), damaged / 64) <= 0.5
    assert levels_apart(apply(damaged, n=2, range=(0, 4080)) / 16, apply(noisy(GREY, 15), n=2)) < 2
    assert np.array_equal(apply(damaged, crop=(10, 20, 30, 40)), apply(damaged)[20:60, 10:40])
    for wrong in ("5,5", "9,1", "0,inf", "nan,1", "7"):
        polcli("denoise", "in.tif", "--range", wrong, status=2)


def test_eval_and_training_read_counts_as_applying_does(polcli, tmp_path):
    damaged, clean = stored("12 bits")
    for name, pixels in {"source": damaged, "target": clean.astype(np.uint16)}.items():
        (tmp_path / name).mkdir()
        tifffile.imwrite(f"{name}/a.tif", pixels)
    (figures,) = json_lines(polcli("eval", "source", "--reference", "target", "--json"))
    assert figures["psnr"] == pytest.approx(psnr(noisy(GREY, 15), GREY), abs=1)
    pair = Pictures(pairs(tmp_path / "source", tmp_path / "target"), 0, to_restore=True).whole(0)
    restored = read(tmp_path / "source/a.tif").frames[0].levels.restored
    assert np.allclose(pair[..., ::3], np.dstack([restored.to_shown(damaged), restored.to_shown(clean)]), atol=1e-6)


@given(st.sampled_from([np.uint16, np.int16, np.int32, np.float32]), st.integers(0, 99), st.integers(0, 14))
def test_the_mapping_there_and_back_returns_every_sample(dtype, seed, bits):
    samples = (np.random.default_rng(seed).standard_cauchy((20, 20, 1)) * 2**bits).clip(0, 30000).astype(dtype)
    mapping = find_levels([samples.ravel()], False, False).restored
    back = rounded(mapping.from_unit(mapping.to_shown(samples), samples), samples.dtype)
    assert np.allclose(back, samples, atol=0.02 if dtype == np.float32 else 0)
