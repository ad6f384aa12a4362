"""What changes over a run. All of it is a function of the step and the share of the budget spent."""

import math
from dataclasses import dataclass

import numpy as np

from polcli.training.recipe import Recipe

_WARM_UP_STEPS = 30


@dataclass(frozen=True)
class Position:
    """Where a run stands. Random numbers derive from it, so a resumed run needs no generator state."""

    recipe: Recipe
    step: int
    progress: float  # from 0 to 1
    rank: int = 0

    def data_rng(self) -> np.random.Generator:
        """Different in each process."""
        return np.random.default_rng([self.recipe.seed, self.step, 1 + self.rank])

    def shared_rng(self) -> np.random.Generator:
        """The same in every process."""
        return np.random.default_rng([self.recipe.seed, self.step, 0])

    def rate(self, end: float = 1) -> float:
        """The learning rate's factor: a short rise, a plateau, then a straight fall to zero at `end`."""
        fall = (1 - self.progress / end) / (1 - self.recipe.plateau)
        return max(0.0, min(1.0, (self.step + 1) / _WARM_UP_STEPS, fall))

    def iterations(self) -> int:
        """One more composition at a time up to N, then a random n from n_min to N."""
        recipe = self.recipe
        # With `growth_steps`, n grows at that pace, or faster if the budget is too small for it.
        grown = recipe.n_max * self.progress / recipe.progressive if recipe.progressive else math.inf
        grown = max(grown, self.step / (recipe.growth_steps or math.inf))
        if grown < recipe.n_max:
            return math.floor(1 + grown)
        return int(self.shared_rng().integers(recipe.n_min, recipe.n_max + 1))

    def strides(self) -> tuple[int, float]:
        """Cover `iterations()` in fewer, longer steps while the run is young: how many, and how long each."""
        n = self.iterations()
        if not self.recipe.coarse:
            return n, 1.0
        shares, counts = zip(*self.recipe.coarse, strict=True)
        # Counts vary from step to step, or the block learns one stride's rounding errors.
        count = np.interp(self.progress, shares, counts) + self.shared_rng().uniform(-1, 1, 2)[1]
        steps = n if self.progress >= shares[-1] else min(n, max(1, round(count)))
        return steps, n / steps
