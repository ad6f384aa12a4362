import numpy as np
import pytest
import torch
from helpers import levels_apart, noisy, photo, random_task
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import polcli
from polcli.inference import choice, ncnn_engine, pipeline, views
from polcli.inference.steps import Options, chain_notices, load_chain
from polcli.inference.tiling import tiles
from polcli.inference.torch_engine import TorchEngine
from polcli.model.modules import (
    Autoencoder,
    Block,
    GainDiscriminator,
    PatchDiscriminator,
    pad_to_multiple,
)
from polcli.model.powers import power
from polcli.model.task import Task


@pytest.fixture(scope="module")
def tasks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tasks")
    shallow = random_task(folder / "shallow.safetensors")
    return {
        "shallow": shallow,
        "deep": random_task(folder / "deep.safetensors", (8, 8, 8), gated=True, kind="patch"),
        "small": random_task(folder / "small.safetensors", kind="patch", size=32),
        "stack": random_task(folder / "stack.safetensors", shape={"blocks": 2}),
        "normalised": random_task(folder / "normalised.safetensors", shape={"normalised": True}),
        "learned": random_task(folder / "learned.safetensors", shape={"autoencoder": (6, 10)}),
        "grainy": random_task(folder / "grainy.safetensors", shape={"grain": True}),
        "after": random_task(folder / "after.safetensors", seed=1, after=Task.load(shallow).digest),
    }


def grain(height, width):
    return np.random.default_rng(0).uniform(0.3, 0.7, (height, width, 3)).astype(np.float32)


@given(
    st.sampled_from(["shallow", "deep", "stack", "normalised", "learned"]),
    st.integers(1, 230),
    st.integers(1, 230),
    st.integers(30, 120),
    st.integers(1, 3),
)
def test_tiles_on_the_cpu_engine_equal_the_formula_in_torch(tasks, name, height, width, tile, n):
    pixels = grain(height, width)
    task = Task.load(tasks[name])
    block, autoencoder = Block.of(task), Autoencoder.of(task.space)
    z = autoencoder.encode(pad_to_multiple(torch.from_numpy(pixels).permute(2, 0, 1)[None], block.spec.multiple))
    expected = autoencoder.decode(power(block, z, n))[0, :, :height, :width].permute(1, 2, 0).clamp(0, 1)
    assert levels_apart(polcli.apply(pixels, tasks[name], n, tile=tile, device="cpu"), expected.numpy()) < 1e-4


@pytest.mark.parametrize(
    "chain",
    [
        "{shallow}:1,{deep}:2",
        "{deep}:1,{shallow}:2",
        "{shallow}:2,{small}:2,{deep}:1",
        "denoise",
        "{shallow}:1,{normalised}:1",
        "{learned}:2",
        "{grainy}:2,{grainy}:1",
    ],
)
def test_neither_tile_nor_crop_changes_the_result(tasks, chain):
    pixels, chain = noisy(photo(301, 283)), chain.format(**tasks)
    whole = polcli.apply(pixels, chain, tile=0)
    assert levels_apart(whole, pixels) > 5
    assert levels_apart(polcli.apply(pixels, chain, tile=101), whole) <= 1
    assert levels_apart(polcli.apply(pixels, chain, crop=(151, 33, 40, 57)), whole[33:90, 151:191]) <= 1


def test_grain_gives_a_flat_picture_texture_that_does_not_repeat(tasks):
    flat = np.full((96, 96, 3), 0.5)
    plain, grainy = (polcli.apply(flat, tasks[name], 1)[32:64] for name in ("shallow", "grainy"))
    assert (
        levels_apart(plain[:, 32:48], plain[:, 48:64]) < 1e-4 < 0.01 < levels_apart(grainy[:, 32:48], grainy[:, 48:64])
    )


def test_tiling_each_iteration_changes_nothing(tasks, monkeypatch):
    pixels = grain(333, 301)
    whole = polcli.apply(pixels, tasks["deep"], 3, tile=0)
    monkeypatch.setattr(ncnn_engine, "tiles", lambda whole, _, multiple: tiles(whole, 90, multiple))
    assert levels_apart(polcli.apply(pixels, tasks["deep"], 3), whole) < 1e-4


def test_a_crop_of_a_large_picture_gets_the_whole_pictures_n():
    pixels = noisy(np.tile(photo(320, 320), (2, 2, 1)))
    pixels[:40, :40] = photo(40, 40)
    assert levels_apart(polcli.apply(pixels, crop=(0, 0, 40, 40)), polcli.apply(pixels)[:40, :40]) <= 1


def test_batched_tiles_on_the_gpu_engine_equal_the_cpu_engine(tasks, monkeypatch):
    pixels, chain = grain(500, 130), f"{tasks['grainy']}:1,denoise,{tasks['deep']}:1"
    expected = [polcli.apply(pixels, each, 1, device="cpu") for each in (tasks["shallow"], chain)]
    monkeypatch.setattr(Options, "batch_size", 4)
    monkeypatch.setattr(pipeline, "engine_for", lambda task, device, to: TorchEngine(task.towards(to), device))
    for each, wanted in zip((tasks["shallow"], chain), expected, strict=True):
        assert levels_apart(polcli.apply(pixels, each, 1, tile=64), wanted) < 1e-4


def test_auto_n_scores_as_the_discriminators_were_trained_to():
    before, after = torch.randn(2, 1, 32, 20, 28, generator=torch.Generator().manual_seed(0)) / 20
    task = Task.load("denoise")
    trained = GainDiscriminator(task.discriminator).frozen(task.discriminator_weights, "cpu")
    expected = torch.sinh(trained(before, after).mean((0, 1)).clamp(-9, 9)) / 10
    assert choice.gains(task, before.numpy(), after.numpy()) == pytest.approx(expected.tolist(), rel=1e-2)
    task, pixels = Task.load("zebra"), after[:, :3] + 0.5
    trained = PatchDiscriminator(task.discriminator).frozen(task.discriminator_weights, "cpu")
    assert choice.likeness(task, pixels.numpy(), None) == pytest.approx(trained(pixels).mean().item(), abs=1e-3)


def test_out_of_memory_goes_on_with_smaller_tiles(tasks, monkeypatch):
    pixels = grain(200, 200)
    expected, regions = polcli.apply(pixels, tasks["shallow"], 2), views.Iterated.regions

    def cramped(self, boxes):
        if boxes[0].area > 80 * 80:
            raise MemoryError
        return regions(self, boxes)

    monkeypatch.setattr(views.Iterated, "regions", cramped)
    assert levels_apart(polcli.apply(pixels, tasks["shallow"], 2), expected) < 1e-4


@pytest.mark.parametrize(("scale", "trusted"), [(0.1, True), (300, False), (1e6, False)])
def test_half_precision_is_dropped_when_it_differs_or_overflows(tasks, scale, trusted):
    task = Task.load(tasks["shallow"])
    z = torch.randn(1, 32, 16, 16, generator=torch.Generator().manual_seed(0)) * scale
    engine = TorchEngine(task, "cpu", half=True)
    assert torch.allclose(engine.step(z), Block.of(task)(z), atol=2e-3) and engine.half == trusted


def test_working_memory_passes_only_to_a_task_trained_after_that_very_task(tasks):
    pixels = grain(40, 40)

    def gap(first, second):
        through_pixels = polcli.apply(polcli.apply(pixels, tasks[first], 1), tasks[second], 2)
        return levels_apart(polcli.apply(pixels, f"{tasks[first]}:1,{tasks[second]}", 2), through_pixels)

    assert gap("shallow", "after") > 1e-3
    assert gap("deep", "after") < 1e-5 and gap("shallow", "deep") < 1e-5
    assert chain_notices(load_chain(f"{tasks['deep']},{tasks['after']}", 1))
    assert not chain_notices(load_chain(f"{tasks['shallow']},{tasks['after']}", 1))


def test_a_large_picture_gets_the_enlarged_change_and_keeps_its_detail(tasks):
    small = grain(32, 48)
    detail = (np.indices((128, 192)).sum(0) % 2 - 0.5)[..., None].astype(np.float32) / 10
    large = small.repeat(4, 0).repeat(4, 1) + detail
    change = polcli.apply(large, tasks["small"], 2) - large
    wanted = polcli.apply(small, tasks["small"], 2) - small
    assert np.corrcoef(change.reshape(32, 4, 48, 4, 3).mean((1, 3)).ravel(), wanted.ravel())[0, 1] > 0.95
    assert abs((change * np.sign(detail)).mean()) < 1e-4


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float16, np.float32, np.float64])
@pytest.mark.parametrize("shape", [(1, 1), (7, 5, 1), (1, 9, 3), (6, 3, 4)])
@pytest.mark.parametrize("n", [None, 0, 2])
def test_apply_returns_the_same_kind_and_leaves_its_input(dtype, shape, n, capfd):
    pixels = (
        np.random.default_rng(0).random(shape) * (np.iinfo(dtype).max if np.dtype(dtype).kind == "u" else 1)
    ).astype(dtype)
    pixels.flags.writeable = False
    result = polcli.apply(pixels, "denoise", n)
    assert (result.shape, result.dtype) == (shape, dtype) and not np.shares_memory(result, pixels)
    assert n != 0 or np.array_equal(result, pixels)
    assert shape[-1] != 4 or np.array_equal(result[..., 3], pixels[..., 3])
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("mode", ["L", "LA", "RGB", "RGBA", "CMYK", "I;16", "F"])
def test_apply_keeps_a_pil_images_mode(mode):
    image = Image.fromarray(noisy(photo()))
    image = image.convert("L").convert(mode) if mode in ("I;16", "F") else image.convert(mode)
    result = polcli.apply(image, n=1)
    assert (result.mode, result.size) == (mode, image.size)


def test_translation_keeps_cmyk_and_its_look(tasks):
    image = Image.fromarray(photo())
    result = polcli.apply(image.convert("CMYK"), tasks["small"], 3)
    assert result.mode == "CMYK"
    assert levels_apart(np.asarray(result.convert("RGB")), np.asarray(polcli.apply(image, tasks["small"], 3))) <= 1


@given(st.floats(0, 1))
def test_strength_blends_with_the_input(strength):
    pixels = grain(12, 12)
    full = polcli.apply(pixels, n=2)
    assert levels_apart(polcli.apply(pixels, n=2, strength=strength), pixels + strength * (full - pixels)) < 1e-5


@pytest.mark.parametrize(
    ("image", "options"),
    [
        ("a.png", {}),
        (np.zeros((4, 4), int), {}),
        (np.zeros((3, 8, 8)), {}),
        (np.zeros((0, 4)), {}),
        (np.zeros((4, 4)), {"n": -1}),
        (np.zeros((4, 4)), {"n": 1.5}),
        (np.zeros((4, 4)), {"task": "denoise,"}),
    ],
)
def test_apply_raises_its_own_error(image, options):
    with pytest.raises(polcli.PolcliError):
        polcli.apply(image, **options)
