"""Damage to learn from: effects that compose into lines, and lines that mix. Training and benchmarks share them.

Pictures here are float32 (H, W, 3) RGB from 0 to 1.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from polcli.errors import UsageError
from polcli.images.enlarge import enlarged
from polcli.images.samples import to_bytes, to_float
from polcli.training.data import blurs, compression, drawn, noises, scenes
from polcli.training.data.filters import smooth
from polcli.training.data.sensor import sensor

REAL = "real"  # a line that begins with this effect takes one of the user's own pairs
SMALL = "small"  # after this effect the damaged picture is small, until the line's end enlarges it


class Pair(NamedTuple):
    damaged: np.ndarray
    clean: np.ndarray


Change = Callable[[np.ndarray, float, Generator], np.ndarray]
PairChange = Callable[[Pair, float, Generator], Pair]


def _damage(change: Change) -> PairChange:
    return lambda pair, amount, rng: Pair(change(pair.damaged, amount, rng), pair.clean)


def _scene(change: Change) -> PairChange:
    def change_both(pair: Pair, amount: float, rng: Generator) -> Pair:
        seed = rng.integers(2**63)
        clean = change(pair.clean, amount, np.random.default_rng(seed))
        if pair.damaged is pair.clean:
            return Pair(clean, clean)
        return Pair(change(pair.damaged, amount, np.random.default_rng(seed)), clean)

    return change_both


def _nothing(pair: Pair, _: float, rng: Generator) -> Pair:
    return pair


def _patch(pair: Pair, share: float, rng: Generator) -> Pair:
    """Keep the damage so far on only `share` of the picture."""
    mask = smooth(scenes.corner(pair.clean.shape, share, rng).astype(np.float32).repeat(3, 2), rng.uniform(0, 5))
    return Pair(pair.clean + mask * (pair.damaged - pair.clean), pair.clean)


@dataclass(frozen=True)
class Kind:
    change: PairChange
    default: tuple[float, float] = (0, 0)
    limits: tuple[float, float] = (0, 0)


_DAMAGES = {
    "noise": Kind(_damage(noises.noise), (5, 50), (0, 255)),
    "camera": Kind(_damage(noises.camera), (2, 12), (0, 255)),
    "sensor": Kind(_damage(sensor), (0, 1), (0, 1)),
    "shot": Kind(_damage(noises.shot), (3, 30), (0, 255)),
    "grain": Kind(_damage(noises.grain), (2, 12), (0, 255)),
    "hot": Kind(_damage(noises.hot), (0.1, 3), (0, 1000)),
    "jpeg": Kind(_damage(compression.jpeg), (10, 60), (1, 100)),
    "webp": Kind(_damage(compression.webp), (10, 75), (1, 100)),
    "blur": Kind(_damage(blurs.blur), (0.5, 3), (0, 32)),
    "defocus": Kind(_damage(blurs.defocus), (1, 4), (0, 32)),
    "motion": Kind(_damage(blurs.motion), (2, 9), (0, 64)),
    "shake": Kind(_damage(blurs.shake), (4, 15), (0, 64)),
    "shrink": Kind(_damage(blurs.shrink), (1.5, 3), (1, 64)),
    "pixelate": Kind(_damage(blurs.pixelate), (8, 8), (1, 64)),
    SMALL: Kind(_damage(blurs.small), (2, 2), (2, 4)),
}
KINDS = _DAMAGES | {
    "patch": Kind(_patch, (0.1, 0.6), (0.01, 1)),
    "clean": Kind(_nothing, (1, 1), (1, 1)),
    REAL: Kind(_nothing),
    "drawn": Kind(_scene(drawn.drawn), (2, 6), (1, 64)),
    "page": Kind(_scene(drawn.page), (1, 4), (1, 64)),
    "poster": Kind(_scene(drawn.poster), (1, 3), (1, 64)),
    "cartoon": Kind(_scene(drawn.cartoon), (4, 24), (1, 64)),
    "zoom": Kind(_scene(scenes.zoom), (1, 3), (1, 16)),
    "resize": Kind(_scene(scenes.resize), (0.5, 2), (0.2, 16)),
    "dim": Kind(_scene(scenes.dim), (0.3, 1), (0, 1)),
    "tone": Kind(_scene(scenes.tone), (1, 3), (0.1, 10)),
    "sharpen": Kind(_scene(scenes.sharpen), (0.2, 1), (0, 10)),
    "chroma": Kind(_scene(scenes.chroma), (0.5, 1.2), (0, 8)),
    "grey": Kind(_scene(scenes.grey)),
    "swap": Kind(_scene(scenes.swap)),
    "border": Kind(_scene(scenes.border), (0.3, 0.8), (0, 0.99)),
}
_NEED_ONE_SIZE = {"patch", "border", "drawn", "page", "poster", "cartoon", "zoom", "resize", SMALL}
_NUMBER = r"(\d+(?:\.\d+)?|\.\d+)"
_EFFECT = re.compile(rf"([a-z]+)(?::{_NUMBER}(?:-{_NUMBER})?)?(?:/{_NUMBER}%)?")


@dataclass(frozen=True)
class Effect:
    """`kind:low-high/chance%`: one change, at a strength drawn from its range."""

    name: str
    low: float
    high: float
    chance: float

    @staticmethod
    def parse(text: str) -> "Effect":
        match = _EFFECT.fullmatch(text)
        if not match or match[1] not in KINDS:
            raise UsageError(f"'{text}' is not a degradation; write one like noise:5-50, from {', '.join(KINDS)}.")
        kind = KINDS[match[1]]
        low, high = sorted(map(float, (match[2], match[3] or match[2]))) if match[2] else kind.default
        least, most = kind.limits
        if low < least or high > most:
            raise UsageError(f"'{text}' is out of range; {match[1]} goes from {least:g} to {most:g}.")
        return Effect(match[1], low, high, float(match[4] or 100) / 100)


@dataclass(frozen=True)
class Line:
    """Effects in order, and a weight, as in `blur:1-2+noise:5/50%@3`."""

    effects: tuple[Effect, ...]
    weight: float
    specialist: int = 0  # which task it is for: 0 for the one in training, or its specialists from 1

    @staticmethod
    def parse(text: str) -> "Line":
        body, _, weight = "".join(text.lower().split()).partition("@")
        if weight and not (re.fullmatch(_NUMBER, weight) and float(weight)):
            raise UsageError(f"'{text}' has a bad weight; put a positive number after the @.")
        effects = tuple(Effect.parse(effect) for effect in re.split("[+,]", body))
        if any(effect.name == REAL and (index or effect.chance < 1) for index, effect in enumerate(effects)):
            raise UsageError(f"'{text}' misplaces {REAL}; put it first in a line, with no chance after it.")
        names = [effect.name for effect in effects]
        if SMALL in names and (late := _NEED_ONE_SIZE.intersection(names[names.index(SMALL) + 1 :])):
            raise UsageError(f"'{text}' has {min(late)} after {SMALL}; put it before.")
        return Line(effects, float(weight or 1))

    def for_scale(self, scale: int) -> "Line":
        """Unless the line says otherwise, the picture is shrunk before it is damaged."""
        names = [effect.name for effect in self.effects]
        if scale == 1 or self.is_real or SMALL in names:
            return self
        first = next((index for index, name in enumerate(names) if name in _DAMAGES), len(names))
        place = max([first, *(index + 1 for index, name in enumerate(names) if name in _NEED_ONE_SIZE)])
        return replace(self, effects=(*self.effects[:place], Effect(SMALL, scale, scale, 1), *self.effects[place:]))

    @property
    def shrinks(self) -> bool:
        return any(effect.name == SMALL for effect in self.effects)

    @property
    def is_real(self) -> bool:
        return self.effects[0].name == REAL

    def __call__(self, pair: Pair, rng: Generator) -> Pair:
        for effect in self.effects:
            if rng.random() < effect.chance:
                pair = KINDS[effect.name].change(pair, rng.uniform(effect.low, effect.high), rng)
        if self.is_real and len(self.effects) == 1:
            return pair
        damaged, (height, width) = to_bytes(pair.damaged), pair.clean.shape[:2]  # rounded as a file would be
        if len(damaged) < height:
            damaged = enlarged(damaged, round(height / len(damaged)))[:height, :width]
        return Pair(to_float(damaged), pair.clean)


class Degradation:
    """A mixture of lines. Each picture gets one, drawn by their weights."""

    def __init__(self, lines: Sequence[str], of_specialists: Sequence[Sequence[str]] = (), scale: int = 1) -> None:
        groups = enumerate([lines, *of_specialists])
        self.lines = [
            replace(Line.parse(line).for_scale(scale), specialist=index) for index, group in groups for line in group
        ]
        weights = np.array([line.weight for line in self.lines])
        self._shares = weights / weights.sum()

    def draw(self, rng: Generator) -> Line:
        return self.lines[rng.choice(len(self.lines), p=self._shares)]

    def __call__(self, clean: np.ndarray, rng: Generator) -> Pair:
        return self.draw(rng)(Pair(clean, clean), rng)
