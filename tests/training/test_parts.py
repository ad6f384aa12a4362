from itertools import product

import numpy as np
import pytest
import torch
from helpers import photo, save
from hypothesis import given
from hypothesis import strategies as st

from polcli.errors import UsageError
from polcli.training.data import datasets
from polcli.training.data.colours import relit
from polcli.training.data.degradations import KINDS, Degradation, Pair
from polcli.training.data.practice import varied
from polcli.training.data.subject import Subjects, _sharpen, split_patches
from polcli.training.recipe import TaskRecipe
from polcli.training.recipe_files import made, preset
from polcli.training.schedule import Position
from polcli.training.soap import Soap

CLEAN = photo().astype(np.float32) / 255


@given(st.lists(st.sampled_from(sorted(KINDS.keys() - {"real", "small"})), min_size=1, max_size=4), st.integers(0, 99))
def test_degradations_compose_and_repeat(kinds, seed):
    degrade = Degradation(["+".join(kinds)])
    (damaged, clean), (again, _) = (degrade(CLEAN, np.random.default_rng(seed)) for _ in range(2))
    assert damaged.shape == clean.shape == CLEAN.shape and 0 <= damaged.min() <= damaged.max() <= 1
    assert np.array_equal(damaged, again)


@given(
    st.sampled_from([2, 3, 4]), st.sampled_from(["clean", "jpeg:95", "dim:1+noise:1+grey+border"]), st.integers(0, 99)
)
def test_a_shrunk_picture_comes_back_in_its_place(scale, line, seed):
    damaged, clean = Degradation([line], scale=scale)(CLEAN, np.random.default_rng(seed))
    moved = [
        np.square(np.roll(damaged, move, (0, 1)) - clean)[4:-4, 4:-4].mean() for move in product((0, -1, 1), repeat=2)
    ]
    assert damaged.shape == CLEAN.shape and np.argmin(moved) == 0 and moved[0] > 1e-6


@pytest.mark.parametrize("kind", ["noise", "camera", "sensor:0.7", "shot", "grain", "hot:9", "jpeg", "shake", "shrink"])
def test_damage_leaves_the_clean_picture_alone(kind):
    damaged, clean = Degradation([kind])(CLEAN, np.random.default_rng(0))
    assert np.array_equal(clean, CLEAN) and not np.allclose(damaged, CLEAN, atol=0.02)


@pytest.mark.parametrize("kind", ["noise", "camera"])
def test_noise_has_the_stated_strength(kind):
    damaged, clean = Degradation([f"dim:0.5+{kind}:6"])(CLEAN + 0.3, np.random.default_rng(0))
    assert (damaged - clean).std() * 255 == pytest.approx(6, rel=0.05)


@pytest.mark.parametrize("kind", ["blur:2", "defocus:3", "motion:7", "shake:11"])
def test_a_blur_neither_moves_nor_dims_the_picture(kind):
    dot = np.zeros((41, 41, 3), np.float32)
    dot[20, 20] = 1
    (effect,) = Degradation([kind]).lines[0].effects
    spread = KINDS[effect.name].change(Pair(dot, dot), effect.low, np.random.default_rng(0)).damaged[..., 0]
    assert spread.max() < 0.5 and spread.sum() == pytest.approx(1)
    assert (np.indices(spread.shape) * spread).sum((1, 2)) == pytest.approx([20, 20], abs=0.01)


def test_lines_are_drawn_by_weight_and_stages_by_chance():
    degrade, rng = Degradation(["clean@3", "noise:20/50%"]), np.random.default_rng(0)
    damaged = [not np.allclose(*degrade(CLEAN[:4, :4], rng), atol=1e-3) for _ in range(1000)]
    assert np.mean(damaged) == pytest.approx(1 / 8, abs=0.03)


@pytest.mark.parametrize("line", ["", "nois:5", "noise:-5", "jpeg:0-200", "noise@0", "noise:5+", "noise+real"])
def test_bad_degradations_are_refused(line):
    with pytest.raises(UsageError):
        Degradation([line])


def test_n_grows_one_at_a_time_and_then_stays_in_its_range():
    recipe = TaskRecipe(n_min=6, n_max=9, progressive=0.5)
    counts = [Position(recipe, step, step / 200).iterations() for step in range(200)]
    assert counts[:100] == sorted(counts[:100]) and set(counts[:100]) == set(range(1, 10))
    assert set(counts[100:]) == {6, 7, 8, 9}


@given(st.integers(0, 10**6), st.floats(0, 1))
def test_all_ranks_cover_the_same_n_in_the_same_strides(step, progress):
    recipe = made(preset("unpaired"))
    one, other = (Position(recipe, step, progress, rank) for rank in (0, 1))
    steps, stride = one.strides()
    assert (steps, stride) == other.strides() and steps * stride == pytest.approx(one.iterations())
    assert one.rng("crops").random() != other.rng("crops").random()


def test_each_purpose_and_stage_has_a_stream_of_its_own():
    at, later = Position(TaskRecipe(), 7, 0), Position(TaskRecipe(), 7, 0, stage=1)
    streams = [at.shared_rng("n"), at.shared_rng("after"), at.rng("n"), later.rng("n")]
    assert len({stream.random() for stream in streams}) == 4


def test_a_set_larger_than_memory_is_all_seen_and_seldom_decoded(tmp_path, monkeypatch):
    items = [(save(tmp_path / f"{i}.png", np.full((20, 20, 3), i, np.uint8)),) for i in range(30)]
    decoded, read_alike = [], datasets.read_alike
    monkeypatch.setattr(datasets, "read_alike", lambda *given: decoded.append(given) or read_alike(*given))
    pictures, rng = datasets.Pictures(items, 0, memory=8000), np.random.default_rng(0)
    seen = {round(pictures.sample(step, 8, rng).mean() * 255) for step in range(120) for _ in range(8)}
    assert seen == set(range(30)) and len(decoded) < 45
    assert sum(each.nbytes for each in pictures._cache.values()) <= 8000


def test_held_back_pictures_are_not_trained_on():
    train, val = datasets.hold_back(list(range(100)), 16)
    assert val and sorted(train + val) == list(range(100))


def test_soap_beats_adam_where_inputs_are_correlated():
    torch.manual_seed(0)
    inputs = torch.randn(200, 1) * 5 + torch.randn(200, 12) * 0.2
    wanted = inputs @ torch.randn(12, 4)
    losses = []
    for optimiser in (Soap, torch.optim.Adam):
        weight = torch.zeros(4, 12, requires_grad=True)
        descent = optimiser([weight], 0.03, (0.9, 0.99))
        for _ in range(150):
            descent.zero_grad()
            (loss := (inputs @ weight.T - wanted).square().mean()).backward()
            descent.step()
        losses.append(loss.item())
    assert losses[0] < losses[1] / 3


def test_the_subject_is_found_off_centre_and_follows_its_colour():
    truth = torch.zeros(10, 8, 8, dtype=torch.bool)
    truth[:9, 2:6, 3:6], truth[9, :3, :3] = True, True
    patches = torch.randn(10, 8, 8, 16, generator=torch.Generator().manual_seed(0)) * 0.1 + truth[..., None] * 0.5
    direction, offset = split_patches(patches)
    scores = (patches @ direction - offset)[9].numpy()
    shape = np.kron(truth[9].numpy(), np.ones((16, 16))) > 0
    mask = _sharpen(scores, np.where(shape[..., None], 0.8, 0.2).repeat(3, 2)) > 127
    assert (mask == shape).mean() > 0.99


@pytest.mark.usefixtures("untrained_backbones")
def test_only_pictures_whose_subjects_were_afforded_are_sampled_and_a_resumed_run_finds_more(tmp_path):
    for index in range(12):
        save(tmp_path / f"{index:02}.png", photo(32, 32) // 2 + np.uint8(10 * index))

    def subjects():
        return Subjects(datasets.Pictures(datasets.singles(tmp_path), 32), "test_vit.r160_in1k", "cpu")

    def sampled(found):
        rng = np.random.default_rng(0)
        return len({found.pictures.sample(step, 32, rng)[..., 0].max() for step in range(150)})

    first, resumed = subjects(), subjects()
    first.find(lambda indices: indices[:8])
    resumed.restore(first.stored())
    np.testing.assert_equal(resumed.masks, first.masks)
    resumed.find(iter)
    assert (sampled(first), sampled(resumed)) == (8, 12)


@given(st.integers(0, 99))
def test_both_pictures_of_a_pair_get_the_same_light(seed):
    pair = 0.1 + 0.9 * torch.rand(2, 24, 3, 4, 4, generator=torch.Generator().manual_seed(seed))
    gains = relit(pair, np.random.default_rng(seed)) / pair
    assert torch.allclose(gains[0], gains[1]) and 0 < gains.min() < 0.9 and gains.max() == 1


@given(st.integers(0, 99))
def test_a_mask_follows_its_varied_picture(seed):
    subject = torch.zeros(4, 1, 48, 48)
    subject[..., 8:24, 20:40] = 1
    pixels, moved = varied(subject.repeat(1, 3, 1, 1), subject, np.random.default_rng(seed))
    assert ((pixels[:, :1] > 0.5) == (moved > 0.5)).float().mean() > 0.95 and not torch.equal(moved, subject)
