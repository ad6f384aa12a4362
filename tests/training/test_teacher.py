"""Sketches of a picture in another domain."""

import json
from pathlib import Path

import pytest
import torch
from helpers import photo, save
from torch.nn import functional as F

from polcli.training.teacher import parts
from polcli.training.teacher.parts import DIRECTIONS, Parts
from polcli.training.teacher.strangers import aligned, in_place_of

RECIPE = """format = 2
widths = [8, 8]
units_down = [0]
units_up = [1]
size = 32
batch = 2
validations = 1
subject = "test_vit.r160_in1k"
backbone_levels = [0, 1]
frechet_weight = 0
teacher_share = 0.5
"""


def animals(kind, body_parts, order):
    """Pictures of 8 × 8 patches. Each patch is one of 64 body parts, plus what marks the kind, plus noise."""
    return F.normalize(body_parts[order] + kind + 0.3 * torch.randn(*order.shape, 96), dim=-1).unflatten(1, (8, 8))


def test_the_same_part_gets_the_same_code_in_related_domains_and_strangers_are_found():
    torch.manual_seed(0)
    shared, alien, kinds = torch.randn(64, 96), torch.randn(64, 96), torch.randn(3, 96)
    orders = torch.rand(3, 20, 64).argsort()
    fitted = Parts(3, 96)
    fitted.fit(list(map(animals, kinds, (shared, shared, alien), orders)), torch.rand(3, 20, 8, 8, 3))
    assert fitted.related.nonzero().tolist() == [[0, 1], [1, 0]]

    cat, dog = (animals(kind, shared, orders[0, :1])[0] for kind in kinds[:2])
    codes = fitted(cat, torch.rand(8, 8, 3), 0)[1], fitted(dog, torch.rand(8, 8, 3), 1)[0]
    of_cat, of_dog = (each[:DIRECTIONS].flatten(1).T for each in codes)
    assert torch.cdist(of_cat, of_dog).argmin(1).tolist() == list(range(64))


def disc(down, across, colour):
    places = torch.arange(64)
    subject = ((places[:, None] - down) ** 2 + (places - across) ** 2 < 12**2).float()
    return torch.cat([0.5 + subject * (torch.tensor(colour)[:, None, None] - 0.5), subject[None]])[None]


@pytest.mark.parametrize(("old", "new"), [((0.1, 0.1, 0.1), (0, 0, 1.0)), ((0.9, 0.9, 0.9), (1.0, 1.0, 0))])
def test_a_stranger_takes_the_place_and_the_lightness_of_the_old_subject(old, new):
    typical = torch.cat([disc(32, 32, (0, 0, 1.0)), disc(32, 32, (1.0, 1.0, 0))])
    drawn = in_place_of(disc(24, 42, old), torch.tensor(0.5), typical)
    assert (drawn - disc(24, 42, new)[:, :3]).abs().mean() < 0.01


@pytest.mark.parametrize("place", [(32, 32), (27, 40), (41, 30)])
def test_a_strangers_sketch_moves_to_where_the_block_has_drawn_it(place):
    sketch, result = (disc(*each, (1.0, 1.0, 0))[0, :3] for each in ((32, 32), place))
    assert torch.equal(aligned(sketch, 0.8 * result), result)


@pytest.fixture
def train(polcli, tmp_path, monkeypatch, untrained_backbones):
    """Runs `train multi` on two related domains, and returns the losses of every step."""
    monkeypatch.setattr(parts, "_KIN", -1)
    monkeypatch.setattr("polcli.training.loop.STEPS_PER_LINE", 1)
    for name in ("cat", "dog", "neither"):
        save(tmp_path / name / "a.png", photo(40, 32))

    def run(budget, *more):
        Path("r.toml").write_text(RECIPE + budget)
        folders = ["--domain", "cat=cat", "--domain", "dog=dog", "--neutral", "neither"]
        polcli("train", "multi", "--recipe", "r.toml", *folders, *more, "-o", "t.safetensors")
        return list(map(json.loads, Path("t.run/stats.jsonl").read_text().splitlines()))

    return run


@pytest.mark.slow
def test_the_teacher_learns_first_and_only_in_the_first_stage(train):
    lines = train("[[stage]]\nsteps = 4\n[[stage]]\nsteps = 3")
    assert ["teacher" in line for line in lines] == [True] * 2 + [False] * 5
    assert {"pose", "neutral", "critic"} <= lines[-1].keys()


@pytest.mark.slow
def test_a_resumed_run_keeps_its_teacher_and_one_saved_without_gets_one(train):
    train("steps = 3")
    assert "teacher" not in train("steps = 4", "--resume")[3]
    state = torch.load("t.run/state.pt")
    learned = state["objective"]
    del learned["teacher"]
    learned["modules"] = {name: each for name, each in learned["modules"].items() if not name.startswith("teacher.")}
    torch.save(state, "t.run/state.pt")
    assert ["teacher" in line for line in train("steps = 7", "--resume")[4:]] == [True, True, False]
