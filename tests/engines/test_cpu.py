from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import levels_apart, noisy, photo

import polcli
from polcli.engines import cpu, engine_for
from polcli.inference import embedded
from polcli.metrics.psnr import psnr


@pytest.fixture
def in_float32(monkeypatch):
    """`polcli.apply` on a processor that has no bfloat16."""

    def apply(*arguments):
        with monkeypatch.context() as patched:
            patched.setattr(cpu, "computes_in_bfloat16", lambda: False)
            patched.setattr(embedded, "engine_for", engine_for.__wrapped__)
            return polcli.apply(*arguments)

    return apply


needs_bfloat16 = pytest.mark.skipif(not cpu.computes_in_bfloat16(), reason="the processor has no bfloat16")


@needs_bfloat16
@pytest.mark.parametrize("leaps", [False, True])
@pytest.mark.parametrize(("sigma", "n"), [(3, 1), (25, 2)])
def test_bfloat16_is_within_a_twentieth_of_a_decibel_and_draws_no_bands(in_float32, monkeypatch, sigma, n, leaps):
    monkeypatch.setattr(embedded, "_WORTH_A_LEAP", 0 if leaps else np.inf)
    sky = np.broadcast_to(np.linspace([90, 140, 220], [170, 200, 245], 256), (256, 256, 3))
    clean = np.vstack([sky.round().astype(np.uint8), photo(256, 256)])
    quick, exact = (apply(noisy(clean, sigma), "denoise", n) for apply in (polcli.apply, in_float32))
    assert levels_apart(quick, exact) == 1 and psnr(quick, clean) > psnr(exact, clean) - 0.05
    assert np.abs((quick - exact.astype(float))[:256].mean(0)).max() < 0.25


@needs_bfloat16
@pytest.mark.parametrize("chain", ["denoise:1", "zebra:2"])
@pytest.mark.parametrize(("dtype", "scale"), [(np.uint16, 257), (np.float32, 1 / 255)])
def test_deep_pictures_are_computed_in_float32(in_float32, chain, dtype, scale):
    pixels = (noisy(photo()).astype(float) * scale).astype(dtype)
    assert np.array_equal(polcli.apply(pixels, chain), in_float32(pixels, chain))


def test_rounding_for_bfloat16_keeps_each_kernels_sum():
    weight = np.random.default_rng(0).standard_normal((16, 16, 3, 3), np.float32)
    rounded = cpu._for_bfloat16(weight)
    assert not (rounded.view(np.uint32) & 0xFFFF).any() and np.abs(rounded - weight).max() < 0.02
    assert np.abs((rounded - weight).sum((2, 3))).mean() < 5e-4


def test_threads_can_apply_at_once():
    pictures = [noisy(photo(64 + 8 * index, 96)) for index in range(8)]
    with ThreadPoolExecutor(4) as pool:
        assert all(map(np.array_equal, pool.map(polcli.apply, pictures), map(polcli.apply, pictures)))
