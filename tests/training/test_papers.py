"""The paper's preset, its autoencoder, several domains, and the refiner."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import files_in, json_lines, levels_apart, noisy, photo, save

from polcli import apply
from polcli.metrics.psnr import psnr
from polcli.model.autoencoder import AutoencoderSpec, Space
from polcli.model.block import BlockSpec
from polcli.model.discriminators import PaperSpec
from polcli.model.modules import Autoencoder, Block, PatchDiscriminator
from polcli.model.task import Task
from polcli.training.data.blurs import pixelate
from polcli.training.learner import Learner
from polcli.training.losses.adversarial import Pool
from polcli.training.recipe_files import made, preset
from polcli.training.schedule import Position

TINTS = {"red": (1, 0.3, 0.3), "green": (0.3, 1, 0.3), "blue": (0.3, 0.3, 1)}
MULTI = ["train", "multi", "--recipe", "multi.toml", "--domain", "red=red", "--domain", "green=green"]
AUTOENCODER = ["train", "autoencoder", "--clean", "clean", "--recipe", "autoencoder.toml"]


def tinted(name):
    return (photo(32, 32) * TINTS[name]).astype(np.uint8)


@pytest.fixture(autouse=True)
def data(tmp_path, untrained_backbones):
    for name in TINTS:
        save(tmp_path / name / "a.png", tinted(name))
    save(tmp_path / "clean/a.png", photo())
    for name, text in {
        "multi": "widths = [8, 8]\nunits_down = [0]\nunits_up = [1]\nsize = 32\nn_min = 2\nn_max = 2\nstep_size = 0.5",
        "autoencoder": "widths = [12, 16]\ncrop = 32\nsize = 0\nlearning_rate = 1e-2",
        "short": "n_min = 1\nn_max = 2\nsize = 32",
    }.items():
        (tmp_path / f"{name}.toml").write_text(text + "\nvalidations = 2")


def last_stats(run):
    return json.loads(Path(run, "stats.jsonl").read_text().splitlines()[-1])


def test_parameter_counts_are_the_papers():
    """Its table cuts off at one decimal: 1.7M, K × 1.1M and 2.7M."""
    with torch.device("meta"):
        modules = [
            Autoencoder(AutoencoderSpec(tuple(preset("autoencoder")["widths"]))),
            Block(BlockSpec((1024,), (), (), normalised=True, autoencoder=(128, 256))),
            PatchDiscriminator(PaperSpec((64, 128, 256, 512), 1)),
            PatchDiscriminator(PaperSpec((64, 128, 256, 512), 4)),
        ]
        assert modules[2](torch.zeros(1, 3, 256, 256)).shape == (1, 1, 1, 30, 30)
    counts = [sum(each.numel() for each in module.parameters()) for module in modules]
    assert counts == [1_777_411, 4_719_872, 2_764_737, 700_356]


def test_the_paper_adds_a_composition_every_800_steps_unless_the_budget_is_too_small():
    recipe = made(preset("unpaired") | preset("paper"))
    assert [Position(recipe, step, step / 160_000).iterations() for step in (0, 799, 800, 23_200)] == [1, 1, 2, 30]
    assert {Position(recipe, step, 0.2).iterations() for step in range(24_000, 24_200)} == set(range(20, 31))
    assert Position(recipe, 49, 0.49).iterations() == 30


def test_the_pool_keeps_fifty_fakes_and_shows_old_ones_half_of_the_time():
    pool, rng = Pool(), np.random.default_rng(0)
    shown = pool.exchange(torch.arange(450.0)[:, None], rng)[:, 0]
    assert len(pool.fakes) == 50 and 150 < (shown < torch.arange(450)).sum() < 250
    assert len(set(shown[50:].tolist()) | {each.item() for each in pool.fakes}) == 450


@pytest.mark.slow
def test_a_task_carries_its_learned_autoencoder(polcli, tmp_path):
    polcli(*AUTOENCODER, "--steps", 150, "-o", "ae.safetensors")
    assert last_stats("ae.run")["val_psnr"] > 19
    assert "not a task" in polcli("tasks", "ae.safetensors", status=1).stderr
    polcli(*AUTOENCODER, "--init", "ae.safetensors", "--steps", 1, "-o", "more.safetensors")
    assert last_stats("more.run")["val_psnr"] > 17

    digest = Space.load(tmp_path / "ae.safetensors").digest
    paper = ["train", "unpaired", "--source", "red", "--target", "green", "--recipe", "short.toml"]
    polcli(*paper, "--preset", "paper", "--autoencoder", "ae.safetensors", "--steps", 2, "-o", "t.safetensors")
    (tmp_path / "ae.safetensors").unlink()
    polcli("train", "unpaired", "--resume", "--steps", 3, "-o", "t.safetensors")
    polcli(*paper, "--init", "t.reverse.safetensors", "--steps", 1, "-o", "u.safetensors")
    for name in ("t", "t.reverse", "u"):
        task = Task.load(f"{name}.safetensors")
        assert (task.space.digest, task.block.widths, task.block.normalised) == (digest, (64,), True)
        assert task.discriminator.widths == (64, 128, 256, 512)
    for pixels in (photo(), photo(1, 1)):
        assert apply(pixels, "t.safetensors", size=0).shape == pixels.shape
    assert "different autoencoders" in polcli("chain", "denoise,t.safetensors", "clean", status=1).stderr
    refused = polcli(*paper, "--init", "t.safetensors", "--after", "denoise", "-o", "v.safetensors", status=1)
    assert "another autoencoder" in refused.stderr


@pytest.mark.slow
def test_one_block_learns_three_domains_and_can_be_given_a_fourth(polcli, tmp_path):
    with (tmp_path / "multi.toml").open("a") as recipe:
        recipe.write("\nlearning_rate = 4e-3\ncritic_rate = 3e-3\naverage = 0.9\nidentity_weight = 0\ncycle_weight = 0")
    polcli(*MULTI, "--domain", "blue=blue", "--method", "cycle", "--steps", 200, "-o", "t.safetensors")
    assert last_stats("t.run")["val_named"] == 1
    for source, target in [("red", "green"), ("red", "blue"), ("blue", "red")]:
        result = apply(tinted(source), "t.safetensors", to=target)
        assert result.mean((0, 1)).argmax() == list(TINTS).index(target)

    (tmp_path / "still.toml").write_text("learning_rate = 0")
    domains = [f"--domain={name}" for name in ("plain=clean", "blue=blue", "red=red")]
    polcli(
        "train",
        "multi",
        *domains,
        "--init",
        "t.safetensors",
        "--recipe",
        "still.toml",
        "--steps",
        1,
        "-o",
        "u.safetensors",
    )
    before, after = (apply(tinted("red"), f"{name}.safetensors", 2, from_="red", to="blue") for name in "tu")
    assert levels_apart(before, after) == 0


def test_recycling_starts_halfway_and_every_domain_gets_the_identity_loss(polcli, monkeypatch):
    translate, kept = Learner.translate, []

    def watched(self, pixels, at, labels, **options):
        if torch.equal(*labels):
            kept.append((at.step, labels.source.tolist()))
        return translate(self, pixels, at, labels, **options)

    monkeypatch.setattr(Learner, "translate", watched)
    polcli(*MULTI, "--method", "cycle", "--steps", 32, "-o", "t.safetensors")
    assert [step for step, domains in kept if len(domains) > 1] == [17, 21, 25, 29]
    assert {domains[0] for _, domains in kept if len(domains) == 1} == {0, 1}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "options"),
    [
        (["train", "unpaired", "--source", "red", "--target", "green"], {}),
        (["train", "unpaired", "--source", "red", "--target", "green", "--method", "cycle"], {}),
        (MULTI, {"from_": "red", "to": "green"}),
    ],
    ids=["one-sided", "cycle", "multi one-sided"],
)
def test_each_objective_without_pairs_learns_to_turn_red_green(polcli, tmp_path, command, options):
    with (tmp_path / "multi.toml").open("a") as recipe:
        recipe.write("\nlearning_rate = 4e-3\ncritic_rate = 3e-3\naverage = 0.9\ncycle_weight = 1\nidentity_weight = 0")
        recipe.write("\npose_weight = 0\nchange_weight = 1\nshift_weight = 1\nbackbone_levels = [0, 1]")
    polcli(*command, "--recipe", "multi.toml", "--steps", 120, "-o", "t.safetensors")
    result = apply(tinted("red"), "t.safetensors", 2, **options)
    assert psnr(result, tinted("green")) > psnr(tinted("red"), tinted("green")) + 5


@pytest.mark.slow
def test_the_refiner_learns_from_coarse_squares(polcli):
    pixels = noisy(photo(64, 64)).astype(np.float32)
    squares = pixels.reshape(8, 8, 8, 8, 3).mean((1, 3)).repeat(8, 0).repeat(8, 1)
    assert levels_apart(pixelate(pixels, 8, None), squares) < 1e-3
    polcli("train", "refiner", "--clean", "clean", "--recipe", "multi.toml", "--steps", 300, "-o", "r.safetensors")
    assert last_stats("r.run")["val_psnr"] > last_stats("r.run")["val_input_psnr"] + 0.3
    (line,) = json_lines(polcli("translate", "--task", "denoise", "--refiner", "r.safetensors", "red/a.png", "--json"))
    assert [step["task"] for step in line["steps"]] == ["denoise", "r"] and line["output"].endswith("a.denoise.png")


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (MULTI[:-2], 2, "at least two domains"),
        ([*MULTI, "--domain", "red=blue"], 2, "given twice"),
        ([*MULTI, "--domain", "blue"], 2, "lacks a name or a folder"),
        ([*MULTI, "--domain", "none=empty"], 1, "holds no pictures"),
        ([*MULTI, "--branches", 3], 1, "do not divide the discriminator's 32 channels"),
        ([*MULTI, "--autoencoder", "red/a.png"], 1, "not a polcli autoencoder"),
        ([*MULTI, "--autoencoder", "task.safetensors"], 1, "not a polcli autoencoder"),
        ([*MULTI, "--autoencoder", "absent.safetensors"], 1, "does not exist"),
        (["train", "autoencoder"], 2, "Give --clean"),
        (["train", "refiner"], 2, "Give --clean"),
    ],
)
def test_bad_input_gets_one_sentence_and_nothing_is_written(polcli, tmp_path, arguments, status, cause):
    (tmp_path / "empty").mkdir()
    shutil.copy(Path(__file__).parents[1] / "stored/format1-gain.safetensors", "task.safetensors")
    before = files_in(tmp_path)
    (line,) = polcli(*arguments, "-o", "t.safetensors", status=status).stderr.splitlines()
    assert cause in line and files_in(tmp_path) == before
