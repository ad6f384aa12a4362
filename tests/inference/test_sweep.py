import numpy as np
import pytest
from helpers import levels_apart, load, noisy, photo, random_task, save

from polcli import apply
from polcli.engines.cpu import CpuEngine
from polcli.images.ranges import Range
from polcli.inference.canvas import Canvas
from polcli.inference.chain import load_chain
from polcli.inference.options import Options
from polcli.inference.sweep import sweep


def stops_of(pixels, chain, last=None, **options):
    return sweep(Canvas(pixels, Range(0, 255)), load_chain(chain, None), last, Options(**options))[1]


def test_twenty_stops_take_twenty_passes(monkeypatch):
    passes, iterate = [], CpuEngine.iterate
    monkeypatch.setattr(CpuEngine, "iterate", lambda self, z: passes.append(1) or iterate(self, z))
    assert len(stops_of(photo(), "zebra", size=64)) == 21 and len(passes) == 20


@pytest.mark.parametrize("side", [64, 620])
@pytest.mark.parametrize(
    "chain", ["{plain}:{n}", "{plain}:1,{plain}:{n}@0.5", "{plain}:1,{small}:{n}", "{small}:1,{plain}:{n}"]
)
def test_each_stop_is_the_chains_result_at_that_n(tmp_path, chain, side):
    tasks = {
        "plain": random_task(tmp_path / "plain.safetensors"),
        "small": random_task(tmp_path / "small.safetensors", kind="patch", size=32),
    }
    pixels, crop = np.tile(photo(), (10, 8, 1))[:side, :side], (9, 17, 40, 30)
    stops = stops_of(pixels, chain.format(n=2, **tasks), crop=crop)
    assert [stop.n for stop in stops] == [0, 1, 2]
    for stop in stops:
        expected = apply(pixels, chain.format(n=stop.n, **tasks), crop=crop)
        assert levels_apart(stop.pixels.clip(0, 1) * 255, expected) <= 1


def test_a_large_restoration_is_shown_at_100_percent_where_it_changes_most(polcli, tmp_path):
    pixels = np.full((480, 1000, 3), 120, np.uint8)
    pixels[80:, 600:] = noisy(pixels[80:, 600:])
    polcli("sweep", "--task", "denoise", save(tmp_path / "a.png", pixels))
    assert np.array_equal(load("a.sweep.png")[4:404, 4:404], pixels[80:, 600:])
