"""Learning to denoise from noisy pictures alone. data/measured_noise.py makes the pairs."""

import copy
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from polcli.inference.api import apply
from polcli.inference.canvas import Canvas
from polcli.inference.chain import Step
from polcli.inference.options import Options
from polcli.inference.pixels import decide
from polcli.model import formula
from polcli.model.block import rounded_up
from polcli.model.formula import Power
from polcli.model.modules import Block, arrays
from polcli.model.task import Task
from polcli.team import Team
from polcli.training.basis import Basis
from polcli.training.data.datasets import to_batch
from polcli.training.data.measured_noise import MeasuredNoise
from polcli.training.losses.pixels import psnr
from polcli.training.objectives.restoring import Restoring
from polcli.training.recipe import RestoringRecipe
from polcli.training.schedule import Position
from polcli.training.validation import Validation, to_picture

# Made pairs have habits of their own, and learning those gains on them while real pictures lose. So new weights are
# taken only if their results on real pictures are further from the old results than their own error can explain.
_LEAST_DEPARTURE = 0.65  # of that error. Up to 1, the weights go only that share of the way.
_CHECKS, _PATIENCE = 12, 2
_MOST_HELD, _SHOWN = 48, 6
_CLEAN_SHARE = 0.15  # of the discriminator's crops


@dataclass
class _Search:
    """For the best weights, by their PSNR on pairs that are held back."""

    start: float | None = None
    best_gain: float = 0.0
    checks: int = 0
    checks_since_best: int = 0
    ended: float | None = None  # at this share of the budget
    departure: float = 0.0

    @property
    def succeeded(self) -> bool:
        return self.best_gain > 0 and self.departure >= _LEAST_DEPARTURE


def _pairs(noise: MeasuredNoise, first: int, side: int, to_judge: bool, at: Position) -> list[np.ndarray]:
    """For a `Feed`, from the scenes that are not held back."""
    rng, count = at.rng("crops"), at.recipe.batch
    strengths = rng.uniform(0.2 if to_judge else 0.8, 1.2, count) * (rng.random(count) >= to_judge * _CLEAN_SHARE)
    crops = [noise.pair(int(rng.integers(first, len(noise.scenes))), side, float(each), rng) for each in strengths]
    return [np.stack(crops), np.zeros(count, int)]


class Noisy(Restoring):
    """The block learns until held-back pairs stop gaining. If it is clearly better, its discriminator learns next."""

    def __init__(self, recipe: RestoringRecipe, team: Team, tiles: np.ndarray, basis: Basis) -> None:
        super().__init__(recipe, team, basis, 0)
        noise = MeasuredNoise.of(tiles, partial(apply, task="denoise", n=3, range=(0, 1), device=team.device))
        held, rng = max(1, min(len(tiles) // 5, _MOST_HELD)), np.random.default_rng(0)
        side = min(rounded_up(recipe.crop, self.learner.block.spec.multiple), noise.scenes.shape[1])
        self.held = to_batch([noise.pair(index % held, side, 1, rng) for index in range(_MOST_HELD)], team.device)
        self.real = tiles[:held]
        self.to_restore, self.to_judge = (self.feed(partial(_pairs, noise, held, side, each)) for each in (False, True))
        self.start, self.best = (copy.deepcopy(self.learner.averaged) for _ in range(2))
        self.search = _Search()
        self.register("start", self.start)
        self.register("best", self.best)

    @property
    def chosen(self) -> Block:
        return self.best if self.search.succeeded else self.start

    def state_dict(self) -> dict[str, Any]:
        return {**super().state_dict(), "search": asdict(self.search)}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self.search = _Search(**state["search"])

    def begin(self) -> None:
        if self.search.start is None:
            self.search.start = self._score()

    def step(self, at: Position) -> dict[str, Tensor]:
        if self.search.ended is not None and at.progress < self.search.ended:  # resumed with a larger budget
            self.search = _Search(self.search.start, checks=int(at.progress * _CHECKS))
        search, share = self.search, self.recipe.discriminator_share
        if search.ended is None and at.progress >= (1 - share) * (search.checks + 1) / _CHECKS:
            self._check()
            if at.progress >= 1 - share or search.checks_since_best >= _PATIENCE:
                search.ended, search.departure = at.progress, self._departure()
                torch._foreach_lerp_(
                    list(self.best.parameters()), list(self.start.parameters()), max(0, 1 - search.departure)
                )
        if search.ended is None:
            return self.teach_block(*self.embedded(self.to_restore, at), at, judged=False)
        self.to_restore.close()
        left = min(1, 1 - (at.progress - search.ended) / share) if share else 0
        self.is_finished = not search.succeeded or left <= 0
        if self.is_finished:
            return {}
        z, clean, classes = self.embedded(self.to_judge, at)
        path = list(formula.embeddings(z, [Power(self.best, self.recipe.n_max)]))
        return self.teach_discriminator(path, clean, classes, left / 2)

    def _check(self) -> None:
        search = self.search
        assert search.start is not None
        search.checks, search.checks_since_best = search.checks + 1, search.checks_since_best + 1
        if (gain := self._score() - search.start) > search.best_gain:
            search.best_gain, search.checks_since_best = gain, 0
            self.best.load_state_dict(self.learner.averaged.state_dict())

    @torch.no_grad()
    def _score(self) -> float:
        """At the n that suits each pair best."""
        damaged, clean = self.held.chunk(2, 1)
        return float(torch.stack([psnr(each, clean) for each in self.learner.results(damaged)]).amax(0).mean())

    def _departure(self) -> float:
        """The squared distance between old and new results, with auto-n for the old, over the new squared error."""
        old = Step(self.learner.task("", self.discriminator, block_weights=arrays(self.start)), None)
        options, device = Options(self.team.device), self.team.device
        distances = []
        for tile in self.real:
            before = decide(Canvas(tile), [old], options).rendered(options).pixels
            after = self._result(self.best, to_batch([tile], device))
            distances.append(float((after - to_batch([before], device).clamp(0, 1)).square().mean()))
        damaged, clean = self.held.chunk(2, 1)
        return float(np.mean(distances)) / float((self._result(self.best, damaged) - clean).square().mean() + 1e-9)

    def _result(self, block: Block, pixels: Tensor) -> Tensor:
        return formula.result(self.learner.autoencoder, [Power(block, self.recipe.n_max)], pixels).clamp(0, 1)

    @torch.no_grad()
    def validate(self) -> Validation:
        """What was removed should show no trace of the picture."""
        sheet = []
        for tile in self.real[:_SHOWN]:
            result = to_picture(self._result(self.chosen, to_batch([tile], self.team.device)))
            sheet.append([("input", tile), ("result", result), ("removed", (tile - result + 0.5).clip(0, 1))])
        return Validation({"gain": self.search.best_gain, "departure": self.search.departure}, sheet)

    def verdict(self) -> str:
        if self.search.succeeded:
            return ""
        return "It has the starting weights, because no others were clearly better for this noise."

    def products(self, name: str) -> dict[str, Task]:
        return {"": self.learner.task(name, self.discriminator, block_weights=arrays(self.chosen))}
