import cv2
import imagecodecs
import numpy as np
import pytest
import torch
from helpers import levels_apart, noisy, photo, random_task, save
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import polcli
from polcli.engines.gpu import GpuEngine
from polcli.inference import embedded, scores
from polcli.inference.chain import chain_notices, load_chain
from polcli.model.modules import (
    Autoencoder,
    Block,
    GainDiscriminator,
    PatchDiscriminator,
    pad_to_multiple,
)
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
        "top": random_task(folder / "top.safetensors", (8, 8, 8), shape={"units_top": 2}),
        "replacing": random_task(folder / "replacing.safetensors", kind="patch", size=32, large_result="replace"),
        "normalised": random_task(folder / "normalised.safetensors", shape={"normalised": True}),
        "learned": random_task(folder / "learned.safetensors", shape={"autoencoder": (6, 10)}),
        "grainy": random_task(folder / "grainy.safetensors", shape={"grain": True}),
        "smooth": random_task(folder / "smooth.safetensors", (8, 8, 8), shape={"smooth": True, "units_top": 1}),
        "painter": random_task(folder / "painter.safetensors", kind=None, shape={"smooth": True, "grain": True}),
        "crisp": random_task(folder / "crisp.safetensors", kind=None, size=32, large_result="merge", crisp=True),
        "after": random_task(folder / "after.safetensors", seed=1, after=Task.load(shallow).digest),
    }


def texture(height, width):
    return np.random.default_rng(0).uniform(0.3, 0.7, (height, width, 3)).astype(np.float32)


@given(
    st.sampled_from(["shallow", "deep", "stack", "top", "normalised", "learned", "smooth"]),
    st.integers(1, 230),
    st.integers(1, 230),
    st.integers(30, 120),
    st.integers(1, 3),
)
def test_tiles_on_the_cpu_engine_equal_the_formula_in_torch(tasks, name, height, width, tile, n):
    pixels = texture(height, width)
    task = Task.load(tasks[name])
    block, autoencoder = Block.of(task), Autoencoder.of(task.space)
    z = autoencoder.encode(pad_to_multiple(torch.from_numpy(pixels).permute(2, 0, 1)[None], block.spec.multiple))
    for _ in range(n):
        z = block(z)
    expected = autoencoder.decode(z)[0, :, :height, :width].permute(1, 2, 0).clamp(0, 1)
    assert levels_apart(polcli.apply(pixels, tasks[name], n, tile=tile, device="cpu"), expected.numpy()) < 1e-4


@pytest.mark.parametrize(
    "chain",
    [
        "{shallow}:1,{deep}:2",
        "{deep}:1,{shallow}:2",
        "{shallow}:2,{small}:2,{deep}:1",
        "denoise",
        "{top}:2@0.5,{shallow}:1@0.7",
        "{replacing}:1",
        "{painter}:2,{smooth}:1",
        "{crisp}:3",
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


def test_a_smooth_block_cannot_tell_its_place(tasks):
    flat = np.full((96, 96, 3), 0.3, np.float32)
    smooth, plain = (polcli.apply(flat, tasks[name], 2) for name in ("smooth", "top"))
    assert levels_apart(smooth, np.tile(smooth[:2, :2], (48, 48, 1))) < 1e-4 < levels_apart(smooth, flat)
    assert levels_apart(plain, np.tile(plain[48:50, 48:50], (48, 48, 1))) > 0.01


def test_a_task_with_no_discriminator_takes_its_largest_n(tasks):
    pixels = texture(24, 24)
    assert [levels_apart(*(polcli.apply(pixels, tasks["painter"], n) for n in (None, m))) > 0 for m in (2, 3)] == [1, 0]


@pytest.mark.parametrize(
    "chain", ["{top}:1", "{top}:2", "{deep}:4", "{smooth}:3@0.6,{shallow}:1", "{shallow}:1,{after}:1", "{stack}:1"]
)
def test_a_leap_equals_its_iterations(tasks, monkeypatch, chain):
    pixels, chain = texture(333, 301), chain.format(**tasks)
    stepwise = polcli.apply(pixels, chain)
    monkeypatch.setattr(embedded, "_WORTH_A_LEAP", 0)
    assert levels_apart(polcli.apply(pixels, chain, tile=170), stepwise) < 1e-3 < levels_apart(stepwise, pixels)


def test_a_crop_of_a_large_picture_gets_the_whole_pictures_n():
    pixels = noisy(np.tile(photo(320, 320), (2, 2, 1)))
    pixels[:40, :40] = photo(40, 40)
    assert levels_apart(polcli.apply(pixels, crop=(0, 0, 40, 40)), polcli.apply(pixels)[:40, :40]) <= 1


def test_batched_tiles_on_the_gpu_engine_equal_the_cpu_engine(tasks, monkeypatch):
    pixels, chain = texture(500, 130), f"{tasks['grainy']}:1,denoise,{tasks['deep']}:1"
    expected = [polcli.apply(pixels, each, 1, device="cpu") for each in (tasks["shallow"], chain)]
    monkeypatch.setattr(GpuEngine, "batch_size", 4)
    monkeypatch.setattr(embedded, "engine_for", lambda task, device, to, coarse: GpuEngine(task.towards(to), device))
    for each, wanted in zip((tasks["shallow"], chain), expected, strict=True):
        assert levels_apart(polcli.apply(pixels, each, 1, tile=64), wanted) < 1e-4


def test_auto_n_scores_as_the_discriminators_were_trained_to():
    before, after = torch.randn(2, 1, 32, 20, 28, generator=torch.Generator().manual_seed(0)) / 20
    task = Task.load("denoise")
    trained = GainDiscriminator(task.discriminator).frozen(task.discriminator_weights, "cpu")
    expected = torch.sinh(trained(before, after).gains.mean((0, 1)).clamp(-9, 9)) / 10
    assert scores.gains(task, before.numpy(), after.numpy())[:2] == pytest.approx(expected.tolist(), rel=1e-2)
    task, pixels = Task.load("zebra"), after[:, :3] + 0.5
    trained = PatchDiscriminator(task.discriminator).frozen(task.discriminator_weights, "cpu")
    assert scores.likeness(task, pixels.numpy(), None) == pytest.approx(trained(pixels).mean().item(), abs=1e-3)


def test_out_of_memory_goes_on_with_smaller_tiles(tasks, monkeypatch):
    pixels = texture(200, 200)
    expected, encode = polcli.apply(pixels, tasks["shallow"], 2), embedded.Embedder.encode

    def cramped(self, boxes):
        if boxes[0].area > 170 * 170:
            raise MemoryError
        return encode(self, boxes)

    monkeypatch.setattr(embedded.Embedder, "encode", cramped)
    assert levels_apart(polcli.apply(pixels, tasks["shallow"], 2), expected) < 1e-4


@pytest.mark.parametrize(("scale", "trusted"), [(0.1, True), (300, False), (1e6, False)])
def test_half_precision_is_dropped_when_it_differs_or_overflows(tasks, scale, trusted):
    task = Task.load(tasks["shallow"])
    z = torch.randn(1, 32, 16, 16, generator=torch.Generator().manual_seed(0)) * scale
    engine = GpuEngine(task, "cpu", half=True)
    assert torch.allclose(engine.iterate(z), Block.of(task)(z), atol=2e-3) and engine.half == trusted


def test_working_memory_passes_only_to_a_task_trained_after_that_very_task(tasks):
    pixels = texture(40, 40)

    def gap(first, second):
        through_pixels = polcli.apply(polcli.apply(pixels, tasks[first], 1), tasks[second], 2)
        return levels_apart(polcli.apply(pixels, f"{tasks[first]}:1,{tasks[second]}", 2), through_pixels)

    assert gap("shallow", "after") > 1e-3
    assert gap("deep", "after") < 1e-5 and gap("shallow", "deep") < 1e-5
    assert chain_notices(load_chain(f"{tasks['deep']},{tasks['after']}", 1))
    assert not chain_notices(load_chain(f"{tasks['shallow']},{tasks['after']}", 1))


def test_a_large_picture_gets_the_enlarged_change_and_keeps_its_detail(tasks):
    small = texture(32, 48)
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


@pytest.mark.parametrize("mode", ["1", "L", "LA", "RGB", "RGBA", "CMYK", "I;16", "I", "F"])
def test_apply_keeps_a_pil_images_mode(mode):
    image = Image.fromarray(noisy(photo()))
    image = image.convert("L").convert(mode) if mode in ("I;16", "I", "F") else image.convert(mode)
    result = polcli.apply(image, n=1)
    assert (result.mode, result.size) == (mode, image.size)


def test_translation_keeps_cmyk_and_its_look(tasks):
    image = Image.fromarray(photo())
    result = polcli.apply(image.convert("CMYK"), tasks["small"], 3)
    assert result.mode == "CMYK"
    assert levels_apart(np.asarray(result.convert("RGB")), np.asarray(polcli.apply(image, tasks["small"], 3))) <= 1


def test_a_replacing_task_leaves_none_of_the_pictures_detail(tasks):
    small = texture(32, 48)
    expected = cv2.resize(polcli.apply(small, tasks["replacing"], 1), (192, 128), interpolation=cv2.INTER_CUBIC)
    large = small.repeat(4, 0).repeat(4, 1) + (np.indices((128, 192, 1)).sum(0) % 2 - 0.5).astype(np.float32) / 10
    assert levels_apart(polcli.apply(large, tasks["replacing"], 1), expected.clip(0, 1)) < 1e-4


def test_a_panorama_needs_no_matrix_of_its_length_squared(tasks):
    result = polcli.apply(np.full((3, 300_000, 3), 128, np.uint8), tasks["small"], 1)
    assert result.shape == (3, 300_000, 3) and result.std() > 0


def test_a_size_past_the_pixel_limit_is_refused(tasks):
    with pytest.raises(polcli.PolcliError, match="over the limit of 500"):
        polcli.apply(texture(10, 40), tasks["small"], 1, size=16000)


@given(st.floats(0, 1))
def test_grain_keeps_that_share_of_the_luminance_noise_and_no_colour_noise(share):
    pixels = texture(12, 12)
    full = polcli.apply(pixels, n=2)
    kept = polcli.apply(pixels, n=2, grain=share) - full
    assert levels_apart(kept, share * ((pixels - full) @ [0.299, 0.587, 0.114])[..., None].repeat(3, 2)) < 1e-5


@pytest.mark.parametrize("n", [None, 2])
def test_a_step_has_its_own_strength(tasks, n):
    pixels = texture(40, 40)
    expected = polcli.apply(polcli.apply(pixels, "denoise", n, strength=0.6), tasks["shallow"], 1, strength=0.3)
    assert levels_apart(polcli.apply(pixels, f"denoise@0.6,{tasks['shallow']}:1@.3", n), expected) < 1e-4


@pytest.mark.parametrize(("odds", "chosen"), [([0, 9, 0], "deblock"), ([1.3, 0, 0.2], "denoise"), ([2, 0, 0], None)])
def test_a_picture_goes_to_the_likeliest_specialist_unless_the_own_block_is_far_likelier(tmp_path, odds, chosen):
    task = Task.load(random_task(tmp_path / "router.safetensors", specialists=("deblock", "denoise")))
    task.discriminator_weights["head.weight"][:] = 0
    task.discriminator_weights["head.bias"].reshape(2, -1)[:, -3:] = odds
    (tmp_path / "router.safetensors").write_bytes(task.serialised())
    pixels, own = texture(24, 24), random_task(tmp_path / "own.safetensors")
    assert np.array_equal(
        polcli.apply(pixels, tmp_path / "router.safetensors", 2), polcli.apply(pixels, chosen or own, 2)
    )


def test_apply_takes_a_path_and_reads_it_as_the_command_does(tmp_path):
    tags = Image.Exif()
    tags[274] = 6
    result = polcli.apply(str(save(tmp_path / "a.png", exif=tags)))
    assert np.array_equal(result, polcli.apply(np.rot90(noisy(photo()), -1))) and result.getexif()[274] == 1
    (tmp_path / "deep.png").write_bytes(imagecodecs.png_encode(photo().astype(np.uint16) * 257))
    assert polcli.apply(tmp_path / "deep.png", n=1).dtype == np.uint16


@given(st.floats(0, 1))
def test_strength_blends_with_the_input(strength):
    pixels = texture(12, 12)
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
        (np.zeros((4, 4)), {"task": "denoise@1.5"}),
        (np.zeros((4, 4)), {"task": "denoise@much"}),
        (np.zeros((4, 4)), {"task": "denoise,zebra", "grain": 0.5}),
        (np.zeros((4, 4)), {"grain": -0.1}),
    ],
)
def test_apply_raises_its_own_error(image, options):
    with pytest.raises(polcli.PolcliError):
        polcli.apply(image, **options)
