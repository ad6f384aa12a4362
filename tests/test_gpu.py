"""What needs a CUDA GPU. Run these alone with: pytest -m gpu"""

import json
import signal
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import levels_apart, load, noisy, photo
from tiny_runs import AUTOENCODER, EVERY_KIND, PAIRED, TINY, write_data

from polcli import apply
from polcli.images.read import read_rgb
from polcli.inference.chain import load_task
from polcli.metrics.psnr import psnr
from polcli.model.catalogue import shipped_tasks
from polcli.training.loop import Run

pytestmark = pytest.mark.gpu
HORSES = Path(__file__).parents[1] / "examples" / "horses.webp"


@pytest.fixture
def horses():
    return noisy(read_rgb(HORSES)[100:401, 130:533], 12)


@pytest.fixture
def data(tmp_path, untrained_backbones):
    write_data(tmp_path)


@pytest.mark.parametrize("name", [path.stem for path in shipped_tasks()])
def test_each_task_gives_the_cpus_picture(horses, name):
    domains = load_task(name).block.domains
    route = {"to": domains[1]} if domains else {}
    assert levels_apart(*(apply(horses, name, device=device, **route) for device in ("cuda", "cpu"))) <= 1


def test_tiles_chains_and_depth_give_the_cpus_picture(horses):
    deep = horses.astype(np.uint16) * 257
    results = (apply(deep, "denoise@0.8,deblur:1", device=device, tile=128) for device in ("cuda", "cpu"))
    assert levels_apart(*results) <= 257 / 2


@pytest.mark.parametrize("command", EVERY_KIND.values(), ids=EVERY_KIND)
def test_a_run_goes_from_the_gpu_to_the_cpu_and_back(polcli, data, command):
    assert "on cuda:0" in polcli(*command, "--steps", 12, "--workers", 2, "-o", "t.safetensors").stderr
    for steps, device in [(15, "cpu"), (18, "cuda")]:
        resumed = [*command[:2], "--resume", "--steps", steps, "--device", device, "--workers", 0]
        assert "Wrote" in polcli(*resumed, "-o", "t.safetensors").stderr
    if command is not AUTOENCODER:
        route = {"to": "b"} if "multi" in command else {}
        assert np.isfinite(apply(photo() / 255, "t.safetensors", 2, **route)).all()


@pytest.mark.parametrize("kind", ["paired", "unpaired", "masked", "cycle", "style", "paper", "autoencoder"])
def test_an_ordinary_step_does_not_wait_for_the_gpu(polcli, data, monkeypatch, kind):
    step, watched = Run._step, []

    def strict(run, at):
        if at.step in (11, 12, 13):  # no factorisation is due in these
            watched.append(at.step)
            torch.cuda.set_sync_debug_mode("error")
        try:
            return step(run, at)
        finally:
            torch.cuda.set_sync_debug_mode("default")

    monkeypatch.setattr(Run, "_step", strict)
    polcli(*EVERY_KIND[kind], "--steps", 18, "--workers", 1, "-o", "t.safetensors")
    assert len(watched) == 3


def test_a_stopped_run_learns_to_denoise_when_it_is_resumed(polcli, data, tmp_path, monkeypatch):
    (tmp_path / "tiny.toml").write_text(TINY.replace("[8, 8]", "[24, 8]") + "n_min = 1\nn_max = 2\nturns = 4\n")
    step = Run._step
    monkeypatch.setattr(
        Run, "_step", lambda run, at: (at.step == 70 and signal.raise_signal(signal.SIGINT)) or step(run, at)
    )
    polcli(*PAIRED, "--steps", 200, "-o", "t.safetensors", status=130)
    polcli(*PAIRED[:2], "--resume", "-o", "t.safetensors")
    polcli("denoise", "noisy/a.bmp", "--weights", "t.safetensors", "-o", "out.png")
    assert psnr(load("out.png"), photo()) > psnr(noisy(photo()), photo()) + 4
    assert json.loads((tmp_path / "t.run/stats.jsonl").read_text().splitlines()[-1])["step"] == 200
