"""How a result that was made at a working size gets back to a large picture."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from helpers import levels_apart, random_task
from hypothesis import given
from hypothesis import strategies as st

from polcli.inference.canvas import Canvas
from polcli.inference.enlarging import brought_back
from polcli.model.task import Task

SMALL = 32


@pytest.fixture(scope="module")
def enlarged(tmp_path_factory):
    task = Task.load(random_task(tmp_path_factory.mktemp("tasks") / "t.safetensors"))

    def run(picture, translate, **declared):
        canvas = Canvas(picture.astype(np.float32))
        before = canvas.resized(SMALL, SMALL)
        after = Canvas(translate(before.pixels).astype(np.float32))
        return Canvas.of(
            brought_back(canvas, before, after, replace(task, **declared), canvas.whole), canvas.whole
        ).pixels

    return run


def stripes(side, count=4):
    return np.sin((np.arange(side) + 0.5) * 2 * np.pi * count / side)[None, :, None] * np.ones((side, 1, 3))


@given(st.sampled_from(["add", "merge"]), st.booleans(), st.integers(5, 300), st.floats(-0.2, 0.2))
def test_what_was_only_made_brighter_keeps_all_its_detail(enlarged, how, crisp, side, shift):
    picture = np.random.default_rng(0).uniform(0.3, 0.7, (side, side, 3))
    assert levels_apart(enlarged(picture, lambda x: x + shift, large_result=how, crisp=crisp), picture + shift) < 1e-3


@pytest.mark.parametrize("how", ["add", "replace"])
def test_crisp_stripes_have_steep_edges_in_the_same_places_and_no_halo(enlarged, how):
    grey = np.full((384, 384, 3), 0.5)
    soft, crisp = (enlarged(grey, lambda x: x + 0.3 * stripes(SMALL), large_result=how, crisp=each) for each in (0, 1))
    assert np.diff(crisp, axis=1).max() > 3 * np.diff(soft, axis=1).max()
    assert ((crisp > 0.5) == (soft > 0.5))[:, 48:-48].mean() > 0.99 and np.abs(crisp - 0.5).max() < 0.32


def test_merging_leaves_no_ghost_of_edges_that_the_task_took_away(enlarged):
    zebra = 0.5 + 0.3 * np.sign(stripes(384))

    def half_a_horse(x):
        return cv2.vconcat([np.full_like(x[:16], 0.4), x[16:]])

    added, merged = (enlarged(zebra, half_a_horse, large_result=how) for how in ("add", "merge"))
    assert merged[:96].std() < added[:96].std() / 10 and levels_apart(merged[-64:], zebra[-64:]) < 0.01
