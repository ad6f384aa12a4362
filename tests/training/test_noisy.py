"""Learning from noisy pictures alone."""

import cv2
import numpy as np
import pytest
import skimage.data
import tifffile
import torch
from helpers import files_in, json_lines, noisy, save, spotted

from polcli import apply
from polcli.metrics.psnr import psnr
from polcli.model.task import Task
from polcli.training.data.measured_noise import Impulses, MeasuredNoise
from polcli.training.data.tiles import read_tiles

SCENE = skimage.data.camera()[:256, 128:384]
TRAIN = ["train", "noisy", "-o", "t.safetensors", "--source"]


def tiles_of(tmp_path, pixels):
    return read_tiles([save(tmp_path / "a.png", pixels)])


@pytest.mark.parametrize("smear", [0, 0.8])
def test_new_noise_is_as_strong_and_as_smeared_as_the_measured(tmp_path, smear):
    field = np.random.default_rng(0).normal(0, 1, SCENE.shape)
    field = cv2.GaussianBlur(field, (5, 1), smear) if smear else field
    pixels = np.rint(60 + SCENE / 2 + 12 * field / field.std()).astype(np.uint8)
    measured = MeasuredNoise.of(tiles_of(tmp_path, pixels), lambda tile: apply(tile, "denoise", 3, range=(0, 1)))
    pairs = np.stack([measured.pair(index, 32, 1, np.random.default_rng(index)) for index in range(16)])
    new = 255 * (pairs[..., 0] - pairs[..., 3])

    def likeness(noise, axis):
        return np.mean(noise * np.roll(noise, 1, axis)) / noise.var()

    assert new.std() == pytest.approx(12, rel=0.15)
    assert [likeness(new, axis) for axis in (-2, -1)] == pytest.approx([0, likeness(field, -1)], abs=0.12)


def test_salt_and_pepper_is_told_from_noise_that_is_clipped(tmp_path):
    found = Impulses.of(tiles_of(tmp_path, spotted(SCENE)))
    assert (found.salt, found.pepper) == pytest.approx((0.05, 0.05), abs=0.01) and not found.by_channel
    assert not Impulses.of(tiles_of(tmp_path, noisy(SCENE, 60)))


@pytest.mark.slow
def test_a_stack_teaches_a_noise_that_denoise_does_not_know(polcli, tmp_path):
    tifffile.imwrite("stack.tif", spotted(np.stack([SCENE, SCENE.T])))
    assert "starting weights" not in polcli(*TRAIN, "stack.tif", "--steps", 60).stderr
    clean = SCENE[::-1].copy()
    new, old = (psnr(apply(spotted(clean), task), clean) for task in ("t.safetensors", "denoise"))
    (line,) = json_lines(polcli("chain", "t.safetensors", save(tmp_path / "a.png", spotted(clean)), "--json"))
    assert new > old + 3 and line["steps"][0]["n"] > 0


@pytest.mark.slow
def test_a_noise_that_denoise_knows_keeps_its_weights(polcli, tmp_path):
    assert "starting weights" in polcli(*TRAIN, save(tmp_path / "a.png", noisy(SCENE)), "--steps", 24).stderr
    assert Task.load("t.safetensors").digest == Task.load("denoise").digest
    assert np.array_equal(apply(noisy(SCENE), "t.safetensors"), apply(noisy(SCENE), "denoise"))
    before = torch.load("t.run/state.pt")["objective"]["modules"]["block.block.last.weight"]
    polcli("train", "noisy", "-o", "t.safetensors", "--resume", "--steps", 30)
    assert not torch.equal(before, torch.load("t.run/state.pt")["objective"]["modules"]["block.block.last.weight"])


@pytest.mark.parametrize(
    ("pixels", "cause"),
    [(SCENE, "no noise to learn from"), (SCENE * 0, "no noise to learn from"), (noisy(SCENE[:90, :90]), "too small")],
    ids=["clean", "black", "small"],
)
def test_nothing_to_learn_from_gets_one_sentence(polcli, tmp_path, pixels, cause):
    (line,) = polcli(*TRAIN, save(tmp_path / "a.png", pixels), status=1).stderr.splitlines()
    assert cause in line and files_in(tmp_path) == ["a.png"]
