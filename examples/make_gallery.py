"""Make the pictures of the gallery with the shipped tasks: python examples/make_gallery.py"""

from pathlib import Path

import cv2
import numpy as np
import skimage.data
from PIL import Image, ImageOps

import polcli
from polcli.images.read import read_rgb
from polcli.images.samples import to_float
from polcli.showing.sheets import grid, labelled

HERE = Path(__file__).parent
PAINTERS = ["monet", "vangogh", "cezanne"]
WIDTH, HEIGHT = 510, 340


def cell(label: str, picture: np.ndarray) -> Image.Image:
    fitted = ImageOps.pad(Image.fromarray(picture), (WIDTH, HEIGHT), Image.Resampling.LANCZOS, "white")
    return labelled(label, to_float(np.asarray(fitted)))


def in_turn(picture: np.ndarray, *tasks: str) -> list[Image.Image]:
    """The picture, then each task on the result of the one before."""
    cells = [cell("Input", picture)]
    for index, task in enumerate(tasks):
        picture = polcli.apply(picture, task)
        cells.append(cell(f"then {task}" if index else task, picture))
    return cells


def drawn_apple() -> np.ndarray:
    """A shaded red ball with a stalk, on a wooden table."""
    down, across = np.mgrid[:HEIGHT, :WIDTH].astype(np.float32)
    wood = np.array([150, 100, 60]) * (1 + 0.06 * np.sin(down / 3 + np.sin(across / 60)))[..., None]
    scene = np.where(down[..., None] > 210, wood, (232, 228, 220))
    distance = np.hypot((across - 255) / 112, (down - 180) / 104)
    light = np.hypot(across - 220, down - 140)
    skin = np.array([205, 25, 35]) * (1.1 - light / 260)[..., None] + 190 * np.exp(-((light / 16) ** 2))[..., None]
    scene += ((1 - distance) * 100).clip(0, 1)[..., None] * (skin - scene)
    return cv2.line(scene.clip(0, 255).astype(np.uint8), (255, 92), (264, 52), (70, 45, 20), 5, cv2.LINE_AA)


horses, portrait = read_rgb(HERE / "horses.webp"), skimage.data.astronaut()[:340]
twelve_megapixels = np.asarray(Image.fromarray(horses[:, :996]).resize((4245, 2830), Image.Resampling.LANCZOS))
painted = {name: polcli.apply(twelve_megapixels, f"photo2{name}") for name in PAINTERS}
rows = [
    [cell(f"photo2{name}", each) for name, each in painted.items()],
    [cell("12 MP, at 100%", each[880 : 880 + HEIGHT, 1330 : 1330 + WIDTH]) for each in painted.values()],
    [cell("A portrait", polcli.apply(portrait, f"photo2{name}")) for name in PAINTERS],
]
grid(rows).save(HERE / "painters.jpg", quality=88)

herd, daisy = horses[100:620, 130:910], np.full((128, 128, 3), (50, 90, 30), np.uint8)
for angle in range(0, 180, 20):
    cv2.ellipse(daisy, (64, 64), (46, 6), angle, 0, 360, (240, 240, 235), -1, cv2.LINE_AA)
cv2.circle(daisy, (64, 64), 12, (235, 190, 20), -1, cv2.LINE_AA)
species = [("A drawn daisy, species --to cat", polcli.apply(daisy, "species", from_="flower", to="cat"))]
for to in ("dog", "flower"):
    species.append((f"then --to {to}", polcli.apply(species[-1][1], "species", to=to)))
rows = [
    in_turn(herd, "horse2zebra", "zebra2horse"),
    [cell(f"photo2{name}, then {name}2photo", polcli.apply(x, f"{name}2photo")) for name, x in painted.items()],
    in_turn(drawn_apple(), "apple2orange", "orange2apple"),
    [cell(*each) for each in species],
    in_turn(herd, "summer2winter", "winter2summer"),
]
grid(rows).save(HERE / "gallery.jpg", quality=86)
