"""How a run is measured on its held-back pictures."""

import math
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from polcli.metrics.backbones import Backbone
from polcli.metrics.kid import kernel_distance
from polcli.training.data.crops import Cropper, Domains
from polcli.training.data.datasets import Pictures
from polcli.training.learner import Learner
from polcli.training.recipe import Recipe

_MOST_TARGETS, _TARGETS_PER_OUTPUT = 256, 4
_SHARE_OF_MINUTES = 0.15

Item = TypeVar("Item")


@dataclass(frozen=True)
class Validation:
    figures: dict[str, float]
    sheet: list[list[tuple[str, np.ndarray]]]  # rows of labelled pictures
    loss: float | None = None  # if given, the task file keeps the weights for which it was lowest


def to_picture(pixels: Tensor) -> np.ndarray:
    """A batch of one, as an array for a sheet."""
    return pixels[0].permute(1, 2, 0).float().cpu().numpy()


class Allowance:
    """Validation and set-up take only as many pictures as the budget can afford, and the same ones each time."""

    def __init__(self, recipe: Recipe, least: int = 2) -> None:
        # A picture costs at least three times as much to learn from as to validate on.
        trained_on = (recipe.steps or math.inf) * recipe.batch
        self._least, self._most = least, max(least, trained_on / recipe.validations)
        self._seconds = _SHARE_OF_MINUTES * recipe.seconds / recipe.validations

    def __call__(self, items: Iterable[Item]) -> Iterator[Item]:
        deadline, self._seconds = time.monotonic() + self._seconds, math.inf
        for count, item in enumerate(items):
            if count >= self._most or (count >= self._least and time.monotonic() > deadline):
                self._most = count
                return
            yield item


class Kid:
    """On a backbone's features, each scaled by its spread in the target."""

    def __init__(self, backbone: Backbone, cropper: Cropper) -> None:
        self.backbone, self.cropper = backbone, cropper
        self._known: dict[Pictures, Tensor] = {}

    def _describe(self, pixels: Tensor) -> Tensor:
        return torch.cat([level.mean((2, 3)) for level in self.backbone(pixels)[1:]], 1).cpu().double()

    def __call__(self, outputs: list[Tensor], target: Pictures) -> float:
        if target not in self._known:
            wanted = min(_MOST_TARGETS, _TARGETS_PER_OUTPUT * len(outputs))
            chosen = range(0, len(target), max(1, len(target) // wanted))
            self._known[target] = torch.cat([self._describe(self.cropper.middle(target, i)) for i in chosen])
        real, fake = self._known[target], torch.cat([self._describe(each) for each in outputs])
        centre, spread = real.mean(0), real.std(0, correction=0)
        spread = spread + 0.3 * spread.mean() + 1e-3
        return kernel_distance((fake - centre) / spread, (real - centre) / spread)


def validate_translation(learner: Learner, domains: Domains, kid: Kid, allowance: Allowance) -> Validation:
    n_max = learner.recipe.n_max
    outputs, changes, sheet = [], [], []
    for index in allowance(range(len(domains.val))):
        results = learner.results(kid.cropper.middle(domains.val, index))
        outputs.append(results[-1])
        changes.append(float((results[-1] - results[0]).abs().mean(1).cpu().median()) * 255)
        if index < 8:
            sheet.append([(f"n = {n}", to_picture(results[n])) for n in sorted({0, n_max // 4, n_max // 2, n_max})])
    distance = kid(outputs, domains.target)
    return Validation({"kid": distance, "median_change": float(np.mean(changes))}, sheet, loss=distance)
