import json
import shutil
import signal
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from helpers import files_in, json_lines, load, noisy, photo, random_task, save
from tiny_runs import AUTOENCODER, EVERY_KIND, MASKED, PAIRED, REVERSE, STYLE, TINY, TINY_UNPAIRED, UNPAIRED, write_data

from polcli import apply
from polcli.metrics.psnr import psnr
from polcli.model.task import Task
from polcli.training import learner, validation
from polcli.training.losses import adversarial
from polcli.training.objectives.base import Objective


@pytest.fixture(autouse=True)
def data(tmp_path, untrained_backbones):
    write_data(tmp_path)


def on_descent(monkeypatch, count, action):
    descend, calls = Objective.descend, iter(range(10**6))

    def wrapped(self, losses, *rest):
        if next(calls) == count:
            losses = {name: action(loss) for name, loss in losses.items()}
        return descend(self, losses, *rest)

    monkeypatch.setattr(Objective, "descend", wrapped)


@pytest.mark.slow
def test_a_short_run_learns_to_denoise_and_leaves_its_records(polcli, tmp_path):
    (tmp_path / "tiny.toml").write_text(TINY.replace("[8, 8]", "[24, 8]") + "n_min = 1\nn_max = 2\n")
    polcli(*PAIRED, "--steps", 200, "-o", "my.safetensors")
    polcli("denoise", "noisy/a.bmp", "--weights", "my.safetensors", "-o", "out.png")
    assert psnr(load("out.png"), photo()) > psnr(noisy(photo()), photo()) + 4
    assert files_in(tmp_path / "my.run") == [
        "curve.png",
        "samples-0000100.png",
        "samples-0000200.png",
        "state.pt",
        "stats.jsonl",
    ]
    last = json.loads((tmp_path / "my.run/stats.jsonl").read_text().splitlines()[-1])
    assert last["step"] == 200 and last["val_psnr"] > last["val_input_psnr"] + 3
    assert str(tmp_path).encode() not in (tmp_path / "my.safetensors").read_bytes()


def test_fine_tuning_on_pairs_starts_from_the_shipped_weights(polcli):
    polcli(
        "train",
        "paired",
        "--source",
        "noisy",
        "--target",
        "clean",
        "--init",
        "denoise",
        "--steps",
        2,
        "-o",
        "my.safetensors",
    )
    assert psnr(apply(noisy(photo()), "my.safetensors"), photo()) > 28
    assert Task.load("my.safetensors").digest != Task.load("denoise").digest


@pytest.mark.slow
@pytest.mark.parametrize("command", EVERY_KIND.values(), ids=EVERY_KIND)
def test_a_run_resumed_with_workers_equals_an_unbroken_one(polcli, monkeypatch, command):
    monkeypatch.setattr(adversarial, "_POOL", 3)
    polcli(*command, "--steps", 14, "-o", "whole/t.safetensors")
    on_descent(monkeypatch, 12, lambda loss: signal.raise_signal(signal.SIGINT) or loss)
    polcli(*command, "--steps", 14, "-o", "broken/t.safetensors", status=130)
    polcli(*command[:2], "--resume", "--workers", 2, "-o", "broken/t.safetensors")
    written = sorted(Path("whole").glob("*.safetensors"))
    assert [path.stem for path in written] == ["t.reverse"] * ("cycle" in command or "paper" in command) + ["t"]
    for path in written:
        assert path.read_bytes() == (Path("broken") / path.name).read_bytes()
    states = [torch.load(f"{name}/t.run/state.pt")["objective"]["modules"] for name in ("whole", "broken")]
    torch.testing.assert_close(*states, rtol=0, atol=0)
    if command is not AUTOENCODER:
        assert Task.load(written[0]).after == (Task.load("denoise").digest if "--after" in command else None)


def test_an_existing_run_is_only_extended_or_replaced_on_request(polcli, tmp_path):
    command = [*PAIRED, "-o", "t.safetensors"]
    assert "no run to resume" in polcli(*command, "--resume", status=1).stderr
    polcli(*command, "--steps", 4)
    assert "--resume" in polcli(*command, status=1).stderr
    assert "seed = 0" in polcli(*command, "--resume", "--seed", 5, status=1).stderr
    assert "shorten" in polcli(*command, "--resume", "--steps", 2, status=1).stderr
    assert "step 6" in polcli(*command, "--resume", "--steps", 6).stderr
    save(tmp_path / "clean/c.png")
    assert "not those" in polcli(*command, "--resume", "--steps", 8, status=1).stderr
    (tmp_path / "t.run/notes.txt").write_text("mine")
    polcli(*command, "--overwrite", "--steps", 1)
    assert files_in(tmp_path / "t.run") == [
        "curve.png",
        "notes.txt",
        "samples-0000001.png",
        "state.pt",
        "stats.jsonl",
    ]


def test_resume_state_of_format_1_continues(polcli, tmp_path):
    stored = Path(__file__).parents[1] / "stored"
    shutil.copytree(stored / "format1.run", tmp_path / "old.run")
    assert (
        "step 6"
        in polcli(
            "train", "paired", "--clean", stored / "clean", "-o", "old.safetensors", "--resume", "--steps", 6
        ).stderr
    )


def test_a_run_inside_its_own_data_resumes_and_writes_a_deleted_task_file_again(polcli, tmp_path):
    polcli(*PAIRED, "--steps", 2, "-o", "clean/t.safetensors")
    polcli(*PAIRED, "--steps", 3, "--resume", "-o", "clean/t.safetensors")
    written = (tmp_path / "clean/t.safetensors").read_bytes()
    (tmp_path / "clean/t.safetensors").unlink()
    polcli("train", "paired", "--resume", "-o", "clean/t.safetensors")
    assert (tmp_path / "clean/t.safetensors").read_bytes() == written


def test_an_early_nan_does_not_pass_off_another_runs_weights(polcli, monkeypatch):
    polcli(*PAIRED, "--steps", 1, "-o", "t.safetensors")
    on_descent(monkeypatch, 0, lambda loss: loss * torch.nan)
    assert (
        "this run saved nothing" in polcli(*PAIRED, "--steps", 9, "--overwrite", "-o", "t.safetensors", status=1).stderr
    )


def test_out_of_memory_says_what_to_lower(polcli, monkeypatch):
    def fail(loss):
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")

    on_descent(monkeypatch, 0, fail)
    assert "lower batch (now 2) or crop (now 32)" in polcli(*PAIRED, "-o", "t.safetensors", status=1).stderr


def test_a_stage_starts_from_the_weights_of_the_one_before(polcli, tmp_path):
    stages = "[[stage]]\nsteps = 3\n[[stage]]\nsteps = 2\nlearning_rate = 0\nthreshold = 0.5"
    (tmp_path / "two.toml").write_text(TINY + stages)
    assert "step 5" in polcli(*PAIRED, "--recipe", "two.toml", "-o", "two.safetensors").stderr
    polcli(*PAIRED, "--steps", 3, "-o", "one.safetensors")
    one, two = Task.load("one.safetensors"), Task.load("two.safetensors")
    assert one.digest == two.digest and two.discriminator.threshold == 0.5


@pytest.mark.slow
def test_one_run_mixes_pairs_with_simulated_damage_and_learns_whose_each_is(polcli, tmp_path):
    recipe = 'discriminator_share = 1\nn_min = 1\nn_max = 1\ndegrade = ["blur:1"]\n[specialists]\ndenoise = ["real"]'
    (tmp_path / "mixed.toml").write_text(recipe)
    folders = ["--clean", "clean", "--source", "noisy", "--target", "clean"]
    polcli(
        "train", "paired", *folders, "--init", "deblock", "--recipe", "mixed.toml", "--steps", 90, "-o", "t.safetensors"
    )
    soft = save(tmp_path / "soft.png", cv2.GaussianBlur(photo(), (0, 0), 1))
    lines = json_lines(polcli("chain", "t.safetensors:1", "noisy/a.bmp", soft, "--json"))
    assert [line["steps"][0].get("specialist") for line in lines] == ["denoise", None]
    polcli(*PAIRED[:4], "--init", "t.safetensors", "--steps", 1, "-o", "own.safetensors")
    own = Task.load("own.safetensors")
    assert (own.specialists, own.recipe["degrade"]) == ((), ["blur:1"])


@pytest.mark.slow
def test_a_reverse_task_learns_to_undo_the_forward_one(polcli, tmp_path):
    forward = Task.load(random_task(tmp_path / "forward.safetensors"))
    weights = {name: each * 0 for name, each in forward.block_weights.items()}
    weights["last.bias"][:12] = 0.07  # seven levels brighter at its largest n
    (tmp_path / "forward.safetensors").write_bytes(replace(forward, block_weights=weights).serialised())
    (tmp_path / "style.toml").write_text(TINY + "size = 48\nsketch_share = 0.95")
    polcli(*REVERSE, "--reverse-of", "forward.safetensors", "--steps", 100, "-o", "t.safetensors")
    made = apply(photo(), "forward.safetensors", 3)
    assert abs(apply(made, "t.safetensors").mean() - photo().mean()) < 0.6 * (made.mean() - photo().mean())


def test_a_painter_can_be_fine_tuned_on_pairs(polcli, tmp_path):
    (tmp_path / "short.toml").write_text("n_min = 1\nn_max = 1\nbatch = 1")
    polcli(*PAIRED, "--recipe", "short.toml", "--init", "photo2monet", "--steps", 1, "-o", "t.safetensors")
    assert Task.load("t.safetensors").purpose == "translation"


def test_a_gated_block_with_a_fixed_n_learns_to_settle(polcli, tmp_path):
    recipe = tmp_path / "masked.toml"
    recipe.write_text(recipe.read_text().replace("n_max = 4", "n_max = 3") + "coarse = []\nshift_weight = 0")
    polcli(*MASKED, "--steps", 12, "-o", "t.safetensors")
    assert "settling" in (tmp_path / "t.run/stats.jsonl").read_text()


def test_a_backbone_of_the_wrong_kind_is_not_called_a_failed_download(polcli, tmp_path):
    (tmp_path / "masked.toml").write_text(TINY_UNPAIRED + 'subject = "resnet18"')
    assert "resnet18 cannot serve here" in polcli(*MASKED, "-o", "t.safetensors", status=1).stderr


def test_nan_stops_the_run_and_the_last_good_weights_stay(polcli, monkeypatch):
    on_descent(monkeypatch, 7, lambda loss: loss * torch.nan)
    assert "keeps the last good weights" in polcli(*PAIRED, "--steps", 10, "-o", "t.safetensors", status=1).stderr
    assert np.isfinite(apply(photo() / 255, "t.safetensors", 4)).all()


@pytest.mark.slow
def test_the_task_file_keeps_the_checkpoint_with_the_best_kid(polcli, monkeypatch):
    digests = []
    for name, kids in {"improves": [2, 1], "collapses": [1, 2], "collapses_more": [1, 9]}.items():
        monkeypatch.setattr(validation, "kernel_distance", lambda *_, kids=kids: kids.pop(0))
        polcli(*UNPAIRED, "--steps", 6, "-o", f"{name}.safetensors")
        digests.append(Task.load(f"{name}.safetensors").digest)
    assert digests[0] != digests[1] == digests[2]


@pytest.mark.slow
def test_recomputing_activations_gives_the_same_weights(polcli, monkeypatch):
    polcli(*MASKED, "--steps", 3, "-o", "kept.safetensors")
    monkeypatch.setattr(learner, "_KEPT_ACTIVATIONS", 0)
    polcli(*MASKED, "--steps", 3, "-o", "recomputed.safetensors")
    assert Task.load("kept.safetensors").digest == Task.load("recomputed.safetensors").digest
    polcli(*MASKED, "--init", "kept.safetensors", "--steps", 1, "-o", "more.safetensors")
    assert json_lines(polcli("tasks", "more.safetensors", "--json"))[0]["size"] == 32


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["paired", "--clean", "empty", "--degrade", "noise"], "empty holds no pictures"),
        (["paired", "--source", "noisy", "--target", "other"], "no picture of the same stem"),
        (["paired", "--source", "other", "--target", "smaller"], "is 80 × 64 but"),
        (["paired", "--clean", "broken", "--degrade", "noise"], "is empty"),
        (["paired", "--clean", "cut", "--degrade", "noise"], "cut short"),
        ([*PAIRED[1:], "--branches", 3], "do not divide"),
        ([*PAIRED[1:], "--init", "denoise"], "not the shape of denoise's"),
        ([*STYLE[1:], "--target", "absent.jpg"], "absent.jpg does not exist"),
        ([*STYLE[1:], "--target", "empty"], "empty holds no pictures"),
        ([*STYLE[1:], "--source", "empty"], "empty holds no pictures"),
        ([*STYLE[1:], "--target", "cut/a.jpg"], "cut short"),
        ([*REVERSE[1:], "--reverse-of", "absent"], "no task 'absent'"),
        (["unpaired", "--source", "noisy", "--target", "empty"], "empty holds no pictures"),
        ([*UNPAIRED[1:], "--recipe", "absent_backbone.toml"], "timm has no network none"),
    ],
)
def test_bad_input_gets_one_sentence_and_nothing_is_written(polcli, tmp_path, arguments, cause):
    (tmp_path / "empty").mkdir()
    save(tmp_path / "other/a.png"), save(tmp_path / "smaller/a.png", photo(8, 8))
    save(tmp_path / "broken/a.png").write_bytes(b"")
    cut = save(tmp_path / "cut/a.jpg")
    cut.write_bytes(cut.read_bytes()[:1500])
    (tmp_path / "absent_backbone.toml").write_text('backbone = "none"')
    before = files_in(tmp_path)
    (line,) = polcli("train", *arguments, "-o", "t.safetensors", status=1).stderr.splitlines()
    assert cause in line and files_in(tmp_path) == before
