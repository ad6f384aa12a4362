import sys

import cv2
import numpy as np
import pytest
import scipy.linalg
import scipy.stats
import torch
from helpers import json_lines, noisy, photo, save
from torchmetrics.functional.image import structural_similarity_index_measure

from polcli.metrics.inception import Seen, compare
from polcli.metrics.kid import kernel_distance
from polcli.metrics.niqe import Niqe, _fit_asymmetric_gaussian
from polcli.metrics.psnr import psnr
from polcli.metrics.ssim import ssim


def test_psnr_equals_opencvs_at_any_depth():
    expected = cv2.PSNR(noisy(photo()), photo())
    assert psnr(noisy(photo()), photo().astype(np.uint16) * 257) == pytest.approx(expected, abs=1e-4)
    assert psnr(photo(), photo()) == 100


def test_ssim_equals_torchmetrics():
    pair = noisy(photo()), photo()
    tensors = (torch.from_numpy(each / 255).permute(2, 0, 1)[None] for each in pair)
    _, full = structural_similarity_index_measure(*tensors, data_range=1.0, return_full_image=True)
    assert ssim(*pair) == pytest.approx(full[..., 5:-5, 5:-5].mean().item(), abs=1e-4)


@pytest.mark.parametrize("shape", [0.7, 1, 2])
def test_niqe_recovers_a_known_distribution(shape):
    samples = scipy.stats.gennorm.rvs(shape, scale=0.5, size=(1, 400, 400), random_state=0)
    np.testing.assert_allclose(np.ravel(_fit_asymmetric_gaussian(samples)), [shape, 0, 0.5, 0.5], atol=0.04)


def test_niqe_rises_with_damage_and_declines_what_it_cannot_judge():
    niqe, clean = Niqe.load(), photo(384, 288)
    assert niqe(clean) < niqe(noisy(clean, 10)) < niqe(noisy(clean, 40))
    assert niqe(clean) < niqe(cv2.GaussianBlur(clean, (0, 0), 2))
    assert niqe(photo()) is None and niqe(clean * 0) is None


def test_fid_kid_and_inception_score_equal_their_formulas():
    torch.manual_seed(0)
    one, other = torch.randn(60, 6), torch.randn(60, 6) * 1.5 + 1
    figures = compare(Seen(one, torch.eye(4).repeat(15, 1) * 50), Seen(other, other))
    a, b = np.cov(one.T), np.cov(other.T)
    fid = (one.mean(0) - other.mean(0)).square().sum().item() + np.trace(a + b - 2 * scipy.linalg.sqrtm(a @ b).real)
    assert figures == pytest.approx({"fid": fid, "kid": kernel_distance(one, other), "inception_score": 4}, rel=1e-3)


def test_eval_prints_every_measure(polcli, tmp_path, untrained_backbones):
    for seed in range(2):
        save(tmp_path / f"out/{seed}.png", noisy(photo(200, 200), seed=seed))
        save(tmp_path / f"clean/{seed}.bmp", photo(200, 200))
    (line,) = json_lines(polcli("eval", "out", "--reference", "clean", "--target", "clean", "--json"))
    assert list(line) == ["pictures", "niqe", "psnr", "ssim", "fid", "kid", "inception_score"]
    assert line["psnr"] == pytest.approx(20.7, abs=0.4)
    assert "NIQE" in polcli("eval", "out").stdout
    assert "give more photos" in polcli("eval", "out", "--pristine", "clean", status=1).stderr
    assert "not a NIQE model" in polcli("eval", "out", "--pristine", "out/0.png", status=1).stderr
    save(tmp_path / "out/extra.png")
    assert "same stem" in polcli("eval", "out", "--reference", "clean", status=1).stderr


def test_eval_gives_a_row_for_each_picture_and_the_gain_over_the_inputs(polcli, tmp_path):
    for name, sigma in {"a": 5, "[red]b": 10}.items():
        for folder, pixels in {"out": noisy(photo(), sigma), "in": noisy(photo(), 20), "clean": photo()}.items():
            save(tmp_path / folder / f"{name}.png", pixels)
    command = ["eval", "out", "--reference", "clean", "--input", "in", "--per-picture"]
    b, a, whole = json_lines(polcli(*command, "--json"))
    assert (a["picture"], a["psnr_gain"], b["psnr_gain"]) == (
        "out/a.png",
        pytest.approx(12, abs=0.3),
        pytest.approx(6, abs=0.3),
    )
    assert whole["psnr_gain"] == pytest.approx((a["psnr_gain"] + b["psnr_gain"]) / 2) and whole["pictures"] == 2
    assert "[red]b.png" in polcli(*command).stdout


def test_a_missing_extra_gives_its_install_command(polcli, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "skimage.metrics", None)
    save(tmp_path / "a.png")
    assert "pip install 'polcli[eval]'" in polcli("eval", "a.png", "--reference", "a.png", status=1).stderr
