"""What a user sees of the shipped tasks, on pictures that they were not trained on.

After shipping new weights, store their outputs: PYTHONPATH=tests python tests/commands/test_shipped.py
"""

from pathlib import Path

import cv2
import numpy as np
import onnxruntime
import pytest
import skimage.data
from helpers import json_lines, levels_apart, load, noisy, save
from PIL import Image

from polcli import apply
from polcli.images.read import read_rgb
from polcli.inference.chain import load_task
from polcli.metrics.psnr import psnr
from polcli.model.catalogue import shipped_tasks

NAMES = [path.stem for path in shipped_tasks()]
PAINTERS = ["monet", "vangogh", "cezanne"]
STORED = Path(__file__).parents[1] / "stored" / "shipped.npz"
HORSES = Path(__file__).parents[2] / "examples" / "horses.webp"


def sampled_result(name):
    """A few hundred pixels from all over the result, for a picture that gives every task something to do."""
    horses = noisy(read_rgb(HORSES)[100:612:2, 130:642:2], 6)
    task = load_task(name)
    route = {"from_": task.block.domains[0], "to": task.block.domains[1]} if task.block.domains else {}
    exact = apply(horses * np.uint16(257), name, task.n_min, **route)  # 8 bits would get bfloat16 on some machines
    return np.rint(exact[3::11, 3::11] / 257).astype(np.uint8)


@pytest.mark.parametrize("name", NAMES)
def test_each_task_gives_its_stored_output(name):
    assert levels_apart(sampled_result(name), np.load(STORED)[name]) <= 1


@pytest.mark.parametrize("name", ["astronaut", "coffee", "chelsea"])
def test_a_photo_without_a_horse_is_left_much_as_it_is(name):
    clean = cv2.resize(getattr(skimage.data, name)(), (256, 256), interpolation=cv2.INTER_AREA)
    assert psnr(apply(clean, "zebra"), clean) > 30


def test_stripes_grow_with_n_and_leave_the_background():
    horses = read_rgb(HORSES)
    changes = [np.abs(apply(horses, "zebra", n).astype(int) - horses) for n in (4, 10, 20)]
    assert changes[0].mean() < changes[1].mean() < changes[2].mean()
    assert np.median(changes[2]) <= 6 and np.percentile(changes[2], 97) > 30


def test_auto_n_makes_a_zebra(polcli):
    (line,) = json_lines(polcli("translate", "--task", "zebra", HORSES, "-o", "zebras.jpg", "--json"))
    assert line["steps"][0]["n"] >= 12


def test_a_chain_names_its_output_and_reports_each_step(polcli, tmp_path):
    (line,) = json_lines(polcli("chain", "denoise,zebra:2", save(tmp_path / "a.png"), "--n", 1, "--json"))
    assert line["output"].endswith("a.denoise+zebra.png")
    assert line["steps"] == [{"task": "denoise", "n": 1}, {"task": "horse2zebra", "n": 2}]


def test_sweep_shows_each_n_and_marks_the_choice(polcli, tmp_path):
    source = save(tmp_path / "a.png")
    chosen = json_lines(polcli("denoise", source, "--json"))[0]["steps"][0]["n"]
    polcli("sweep", "--task", "denoise", source, "-o", "steps.gif", "--crop", "8,8,40,30")
    animation, marked = Image.open("steps.gif"), []
    for n in range(animation.n_frames):
        animation.seek(n)
        marked.append(animation.convert("RGB").getpixel((0, 0))[0] > 200)
    assert marked == [n == chosen for n in range(4)]
    polcli("sweep", "--task", "denoise", source)
    assert levels_apart(load("a.sweep.png")[4:68, 4:84], load(source)) == 0
    assert (
        "replace its input"
        in polcli("sweep", "--task", "denoise", source, "-o", source, "--overwrite", status=1).stderr
    )


@pytest.mark.slow
@pytest.mark.parametrize("task", ["denoise", "zebra", "photo2monet"])
def test_the_exported_model_matches_at_any_size_and_n(polcli, task):
    polcli("export", "--task", task, "-o", "task.onnx")
    session = onnxruntime.InferenceSession("task.onnx")
    horses = read_rgb(HORSES)[::4, ::4]
    for height, width, n in [(1, 1, 2), (37, 2, 1), (64, 64, 0), (151, 203, 20 if task == "zebra" else 3)]:
        pixels = noisy(horses[:height, :width], 10) / np.float32(255)
        (output,) = session.run(["output"], {"image": pixels.transpose(2, 0, 1)[None], "n": np.array(n)})
        assert levels_apart(output[0].transpose(1, 2, 0), apply(pixels, task, n, size=0, range=(0, 1))) <= 1 / 255


def small_grey(picture):
    return cv2.resize(picture.mean(2), (16, 16), interpolation=cv2.INTER_AREA).ravel()


def strokes(picture):
    fine, coarse = (cv2.GaussianBlur(picture.mean(2), (0, 0), sigma) for sigma in (1, 4))
    return np.median(np.abs(fine - coarse))


@pytest.mark.parametrize("painter", PAINTERS)
def test_a_painter_puts_strokes_into_a_plain_sky_and_keeps_the_layout(painter):
    rocket, sky = skimage.data.rocket()[:256, 100:427], np.s_[10:150, 110:190]
    light, painted = (apply(rocket, f"photo2{painter}", n, size=0) for n in (1, None))
    assert strokes(painted[sky]) > 1.5 * strokes(light[sky]) and strokes(painted[sky]) > 3 * strokes(rocket[sky])
    assert np.corrcoef(small_grey(painted), small_grey(rocket))[0, 1] > 0.8


@pytest.mark.parametrize("painter", PAINTERS)
def test_a_reverse_task_takes_strokes_out_of_the_sky(painter):
    rocket, sky = (
        cv2.resize(skimage.data.rocket()[:, 100:527], (256, 256), interpolation=cv2.INTER_AREA),
        np.s_[10:100, 30:100],
    )
    painted = apply(rocket, f"photo2{painter}")
    back = apply(painted, f"{painter}2photo", load_task(f"{painter}2photo").n_max)
    assert strokes(back[sky]) < strokes(painted[sky]) and np.corrcoef(small_grey(back), small_grey(rocket))[0, 1] > 0.6


@pytest.mark.parametrize("painter", PAINTERS)
def test_a_painted_sky_does_not_repeat(painter):
    texture = apply(np.full((96, 1200, 3), (110, 160, 220), np.uint8), f"photo2{painter}", size=0).mean(2)
    texture -= cv2.GaussianBlur(texture, (0, 0), 6)
    likeness = cv2.matchTemplate(texture.astype("f"), texture[:, :500].astype("f"), cv2.TM_CCOEFF_NORMED)
    assert likeness[0, 40:].max() < 0.2


def test_zebra2horse_takes_the_stripes_off_again():
    horses = read_rgb(HORSES)
    zebras = apply(horses, "zebra")
    assert psnr(apply(zebras, "zebra2horse"), horses) > psnr(zebras, horses) + 3


def test_fruit_changes_colour_both_ways():
    for task, colour, sign in [("apple2orange", (190, 20, 30), 1), ("orange2apple", (245, 140, 20), -1)]:
        down, across = np.mgrid[:256, :256, :1][:2]
        light = np.hypot(down - 100, across - 105)  # a flat disc is hardly taken for fruit
        ball = np.array(colour) * (1.1 - light / 200) + 150 * np.exp(-((light / 10) ** 2))
        inside = np.hypot(down - 128, across - 128) < 70
        fruit = noisy(np.where(inside, ball, 250), 2)
        greener = (apply(fruit, task).astype(int) - fruit)[inside[..., 0], 1].mean()
        assert sign * greener > 25


@pytest.mark.parametrize("task", ["apple2orange", "orange2apple"])
def test_fruit_tasks_leave_skin_and_an_orange_suit_alone(task):
    portrait = cv2.resize(skimage.data.astronaut(), (256, 256), interpolation=cv2.INTER_AREA)
    assert psnr(apply(portrait, task, 3), portrait) > 33


def test_winter_whitens_the_grass_and_leaves_the_sky_blue():
    horses = read_rgb(HORSES)
    winter = apply(horses, "summer2winter")
    (red, green, blue), sky = winter[-80:].mean((0, 1)), winter[:100].mean((0, 1))
    assert min(red, green, blue) > horses[-80:].mean() + 20 and blue > green - 10 and sky[2] > sky[0] + 30


@pytest.mark.parametrize("task", ["summer2winter", "winter2summer"])
def test_a_large_plain_sky_gets_no_grid(task):
    middle = apply(np.full((1024, 1024, 3), (150, 190, 235), np.uint8), task)[480:544, 480:544].astype(float)
    cell = middle.reshape(8, 8, 8, 8, 3).mean((0, 2))  # one of the embedding is 8 px across here
    for axis in (0, 1):
        assert np.abs(np.fft.fft(cell, axis=axis).take(1, axis)).max() / 4 < 0.5


def test_summer_turns_frosted_foliage_green():
    frost = cv2.GaussianBlur(skimage.data.grass()[:256, :256], (0, 0), 0.7)[..., None] * [0.9, 0.95, 1]
    _, green, blue = apply(frost.astype(np.uint8), "winter2summer").mean((0, 1))
    assert green > blue + 10


def test_species_goes_from_a_flower_to_a_cat_to_a_dog_and_follows_a_shift(polcli, tmp_path):
    flower = np.full((128, 128, 3), (50, 90, 30), np.uint8)
    for angle in range(0, 180, 20):
        cv2.ellipse(flower, (64, 64), (46, 6), angle, 0, 360, (240, 240, 235), -1, cv2.LINE_AA)
    source = save(tmp_path / "flower.png", noisy(cv2.circle(flower, (64, 64), 12, (235, 190, 20), -1), 4))
    reports = []
    for to in ("cat", "dog", "flower"):
        reports += json_lines(polcli("translate", "--task", "species", "--to", to, source, "--json"))
        source = reports[-1]["output"]
    assert [each["steps"][0]["from"] for each in reports] == ["flower", "cat", "dog"]

    cat, dog = (load(each["output"]) for each in reports[:2])
    moved = np.roll(apply(np.roll(cat, 13, 1), "species", to="dog"), -13, 1)
    assert psnr(moved[:, 24:100], dog[:, 24:100]) > psnr(cat[:, 24:100], dog[:, 24:100]) + 4


if __name__ == "__main__":
    np.savez_compressed(STORED, **{name: sampled_result(name) for name in NAMES})
