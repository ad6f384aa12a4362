"""What `train style` takes from a painting."""

import cv2
import numpy as np
import pytest
from helpers import levels_apart, photo, save

from polcli import apply
from polcli.model.grain import grain
from polcli.training.data.paintings import Paintings
from polcli.training.data.palette import Palette
from polcli.training.data.strokes import Brush
from polcli.training.recipe import StyleRecipe

FACE = photo(64, 64) / np.float32(255)
GREY = np.full((64, 64, 3), 0.5, np.float32)


def hatched(across, colour=(1, 1, 1)):
    streaks = cv2.GaussianBlur(np.random.default_rng(0).normal(size=(64, 64)), (0, 0), 8, sigmaY=1)
    return (0.5 + (streaks if across else streaks.T)[..., None] * colour).astype(np.float32)


def slopes(picture):
    """Down and across."""
    return [np.abs(np.diff(picture, axis=axis)).mean() for axis in (0, 1)]


def painted(picture, painting):
    return Brush.of([painting], StyleRecipe(smooth=True, grain=True, stroke_waviness=0.2)).paint(
        picture, grain(True, 0, 0, 32, 32)
    )


@pytest.mark.parametrize("across", [True, False])
def test_a_flat_area_gets_strokes_in_the_paintings_direction_and_colours(across):
    result = painted(GREY, hatched(across, (1, 0, 0)))
    steep, gentle = slopes(result)[:: 1 if across else -1]
    assert steep > 1.5 * gentle and result[..., 0].std() > 0.02 > 10 * result[..., 1].std()


def test_strokes_follow_the_photos_contours_rather_than_that_direction():
    fence = GREY + 0.3 * np.sin(np.arange(64, dtype=np.float32) / 3)[:, None]
    down, across = slopes(painted(fence, hatched(True)) - fence)
    assert across > 1.5 * down


def test_the_palette_moves_colours_by_its_share():
    blue = GREY * np.float32([0.2, 0.6, 1.6])
    none, half, whole = (Palette([blue], [FACE], share, 1)(FACE) for share in (0, 0.5, 1))
    assert levels_apart(none, FACE) < 1e-5 and levels_apart(whole, blue) < 1e-4
    assert 0.2 < np.abs(half - blue).mean() / np.abs(FACE - blue).mean() < 0.8


def test_what_lies_under_transparency_is_not_studied(tmp_path):
    windows = []
    for hidden in (0, 255):
        pixels = np.dstack([photo(90, 90), cv2.circle(np.zeros((90, 90), np.uint8), (45, 45), 30, 255, -1)])
        pixels[pixels[..., 3] == 0, :3] = hidden
        windows.append(Paintings([save(tmp_path / "a.png", pixels)], 64, [FACE]).typical(4))
    assert np.array_equal(*windows)


@pytest.mark.parametrize(
    "painting",
    [
        photo(1, 1),
        photo(3, 200),
        photo()[..., 0],
        np.dstack([photo(), photo()[..., 0] // 200 * 255]),
        np.zeros((9, 9, 4), "B"),
    ],
    ids=["one pixel", "sliver", "grey", "cut out", "all transparent"],
)
def test_any_picture_serves_as_a_style(polcli, tmp_path, untrained_backbones, painting):
    save(tmp_path / "photos/a.png"), save(tmp_path / "style.png", painting)
    (tmp_path / "tiny.toml").write_text("widths = [8, 8]\nunits_down = [0]\nunits_up = [0]\ncrop = 32\nsize = 48")
    options = ["--target", "style.png", "--source", "photos", "--recipe", "tiny.toml", "--steps", 4]
    polcli("train", "style", *options, "-o", "t.safetensors")
    assert 0 < np.abs(apply(FACE, "t.safetensors") - FACE).mean() < 0.3
