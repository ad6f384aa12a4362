"""Damage to learn from: small steps that compose, for training and benchmarks alike.

Pictures here are float32 (H, W, 3) RGB from 0 to 1.
"""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from polcli.errors import UsageError
from polcli.images.picture import to_bytes, to_float

_TO_LUMA_CHROMA = np.array([[0.299, 0.587, 0.114], [-0.169, -0.331, 0.5], [0.5, -0.419, -0.081]], np.float32)
_TO_RGB = np.linalg.inv(_TO_LUMA_CHROMA)


def _smooth(picture: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(picture, (0, 0), sigma) if sigma > 0.1 else picture


def _filter(picture: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    return cv2.filter2D(picture, -1, (kernel / kernel.sum()).astype(np.float32))


def noise(picture: np.ndarray, sigma: float, rng: Generator) -> np.ndarray:
    """White Gaussian noise, in levels of 255."""
    return picture + rng.standard_normal(picture.shape, np.float32) * (sigma / 255)


def camera(picture: np.ndarray, sigma: float, rng: Generator) -> np.ndarray:
    """Sensor noise after a camera's processing: stronger in shadows, in grains, with coarser colour blotches."""
    grain, blotch = rng.uniform(0.3, 1.2), rng.uniform(0.5, 4)
    white = rng.standard_normal(picture.shape, np.float32)
    luma = _smooth(white[..., 0].copy(), grain)
    luma = luma + rng.uniform(-0.6, 1.0) * _smooth(luma, 2 * grain)  # sharpened, or left by a noise filter
    chroma = _smooth(white[..., 1:].copy(), blotch)
    chroma = chroma + rng.uniform(0, 0.25) * _smooth(white[..., 1:].copy(), grain)
    colour = math.exp(rng.uniform(math.log(0.2), math.log(1.2))) * rng.uniform(0.7, 1.3, 2).astype(np.float32)
    field = np.dstack([luma / (luma.std() + 1e-6), chroma / (chroma.std() + 1e-6) * colour])
    field = cv2.transform(field, _TO_RGB)

    # Shot and read noise arise in linear light, and the tone curve's slope carries them to the screen.
    shown = picture.clip(0, 1)
    shown = shown + rng.uniform(0, 1) * (shown.mean(2, keepdims=True) - shown)
    linear = shown**2.2 + rng.uniform(0.003, 0.04)
    strength = np.sqrt(linear + rng.uniform(0, 0.3) ** 2) * linear**-0.545 * (1 - rng.uniform(0, 0.8) * shown)
    strength *= np.minimum(1, 0.3 + shown / rng.uniform(0.01, 0.12))  # the curve's toe
    field *= strength
    return picture + field * (sigma / 255 / (float(field.std()) + 1e-6))


def jpeg(picture: np.ndarray, quality: float, rng: Generator, sampling: int | None = None) -> np.ndarray:
    """A round trip through JPEG, mostly with 4:2:0 chroma unless `sampling` names one of OpenCV's factors."""
    if sampling is None:
        sampling = int(rng.choice([0x221111, 0x211111, 0x111111], p=[0.7, 0.1, 0.2]))
    options = [cv2.IMWRITE_JPEG_QUALITY, round(quality), cv2.IMWRITE_JPEG_SAMPLING_FACTOR, sampling]
    decoded = cv2.imdecode(cv2.imencode(".jpg", to_bytes(picture)[..., ::-1], options)[1], cv2.IMREAD_COLOR)
    assert decoded is not None
    return to_float(decoded[..., ::-1])


def blur(picture: np.ndarray, sigma: float, rng: Generator) -> np.ndarray:
    """Gaussian blur."""
    return _smooth(picture, sigma)


def defocus(picture: np.ndarray, radius: float, rng: Generator) -> np.ndarray:
    """A lens out of focus: a disc with a soft edge."""
    offsets = np.arange(-math.ceil(radius), math.ceil(radius) + 1)
    return _filter(picture, (radius + 0.5 - np.hypot(offsets, offsets[:, None])).clip(0, 1))


def motion(picture: np.ndarray, length: float, rng: Generator) -> np.ndarray:
    """Camera shake along a straight line at a random angle."""
    offsets = np.arange(-math.ceil(length / 2), math.ceil(length / 2) + 1)
    turned = (offsets + 1j * offsets[:, None]) * np.exp(1j * rng.uniform(0, math.pi))
    return _filter(picture, (length / 2 + 0.5 - abs(turned.real)).clip(0, 1) * (1 - abs(turned.imag)).clip(0))


def pixelate(picture: np.ndarray, factor: float, rng: Generator) -> np.ndarray:
    """Shrink, and enlarge again by nearest neighbour."""
    height, width = picture.shape[:2]
    small = cv2.resize(picture, (math.ceil(width / factor), math.ceil(height / factor)), interpolation=cv2.INTER_AREA)
    return cv2.resize(small, (width, height), interpolation=cv2.INTER_NEAREST_EXACT)


def zoom(picture: np.ndarray, factor: float, rng: Generator) -> np.ndarray:
    """Enlarge the middle: at full size, a camera's picture is softer than a published one."""
    height, width = picture.shape[:2]
    matrix = cv2.getRotationMatrix2D((width / 2, height / 2), 0, factor)
    return cv2.warpAffine(picture, matrix, (width, height), flags=cv2.INTER_CUBIC).clip(0, 1)


def dim(picture: np.ndarray, factor: float, rng: Generator) -> np.ndarray:
    """Darken."""
    return picture * factor


def chroma(picture: np.ndarray, sigma: float, rng: Generator) -> np.ndarray:
    """Soften the colour and not the brightness, as demosaicing and chroma subsampling do."""
    planes = cv2.transform(picture, _TO_LUMA_CHROMA)
    planes[..., 1:] = _smooth(planes[..., 1:].copy(), sigma)
    return cv2.transform(planes, _TO_RGB).clip(0, 1)


def grey(picture: np.ndarray, _: float, rng: Generator) -> np.ndarray:
    """Keep one channel, so that noise keeps its strength."""
    return picture[..., 1:2].repeat(3, 2)


@dataclass(frozen=True)
class Kind:
    function: Callable[[np.ndarray, float, Generator], np.ndarray]
    default: tuple[float, float]
    limits: tuple[float, float]
    scene: bool = False  # it changes the clean picture too, so it is not learned as damage


KINDS = {
    "noise": Kind(noise, (5, 50), (0, 255)),
    "camera": Kind(camera, (2, 12), (0, 255)),
    "jpeg": Kind(jpeg, (10, 60), (1, 100)),
    "blur": Kind(blur, (0.5, 3), (0, 32)),
    "defocus": Kind(defocus, (1, 4), (0, 32)),
    "motion": Kind(motion, (2, 9), (0, 64)),
    "pixelate": Kind(pixelate, (8, 8), (1, 64)),
    "clean": Kind(dim, (1, 1), (1, 1)),
    "zoom": Kind(zoom, (1, 3), (1, 16), scene=True),
    "dim": Kind(dim, (0.3, 1), (0, 1), scene=True),
    "chroma": Kind(chroma, (0.5, 1.2), (0, 8), scene=True),
    "grey": Kind(grey, (0, 0), (0, 0), scene=True),
}
_NUMBER = r"(\d+(?:\.\d+)?|\.\d+)"
_STAGE = re.compile(rf"([a-z]+)(?::{_NUMBER}(?:-{_NUMBER})?)?(?:/{_NUMBER}%)?")


@dataclass(frozen=True)
class Stage:
    """`kind:low-high/chance%`: one step, at a strength drawn from its range."""

    kind: Kind
    low: float
    high: float
    chance: float

    @staticmethod
    def parse(text: str) -> "Stage":
        match = _STAGE.fullmatch(text)
        if not match or match[1] not in KINDS:
            raise UsageError(f"'{text}' is not a degradation; write one like noise:5-50, from {', '.join(KINDS)}.")
        kind = KINDS[match[1]]
        low, high = sorted(map(float, (match[2], match[3] or match[2]))) if match[2] else kind.default
        least, most = kind.limits
        if low < least or high > most:
            raise UsageError(f"'{text}' is out of range; {match[1]} goes from {least:g} to {most:g}.")
        return Stage(kind, low, high, float(match[4] or 100) / 100)


class Degradation:
    """A mixture of lines such as `blur:1-2+noise:5/50%@3`.

    Each picture gets one line, drawn by the weights after `@`, and that line's stages in order.
    """

    def __init__(self, lines: Sequence[str]) -> None:
        self.lines: list[list[Stage]] = []
        weights = []
        for line in lines:
            stages, _, weight = "".join(line.lower().split()).partition("@")
            if weight and not (re.fullmatch(_NUMBER, weight) and float(weight)):
                raise UsageError(f"'{line}' has a bad weight; put a positive number after the @.")
            self.lines.append([Stage.parse(stage) for stage in re.split("[+,]", stages)])
            weights.append(float(weight or 1))
        self.shares = np.array(weights) / sum(weights)

    def __call__(self, clean: np.ndarray, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
        """The damaged picture, rounded to 8 bits as a file would be, and the one to restore it to."""
        damaged = clean
        for stage in self.lines[rng.choice(len(self.lines), p=self.shares)]:
            if rng.random() < stage.chance:
                amount = rng.uniform(stage.low, stage.high)
                changed = stage.kind.function(damaged, amount, rng)
                if stage.kind.scene:
                    clean = changed if damaged is clean else stage.kind.function(clean, amount, rng)
                damaged = changed
        return to_float(to_bytes(damaged)), clean
