"""What changes over a stage. All of it is a function of the step and the share of the budget spent."""

import math
import zlib
from dataclasses import dataclass

import numpy as np

from polcli.training.recipe import AdversarialRecipe, Recipe, TaskRecipe

_WARM_UP_STEPS = 30


@dataclass(frozen=True)
class Position:
    """Where a run stands. Random numbers derive from it, so a resumed run needs no generator state."""

    recipe: Recipe
    step: int
    progress: float  # from 0 to 1
    rank: int = 0
    stage: int = 0

    def rng(self, name: str) -> np.random.Generator:
        """A stream for one purpose, which is different in each process. Asked for again, it starts again."""
        return self._stream(name, 1 + self.rank)

    def shared_rng(self, name: str) -> np.random.Generator:
        """The like, but the same in every process."""
        return self._stream(name, 0)

    def _stream(self, name: str, owner: int) -> np.random.Generator:
        return np.random.default_rng([self.recipe.seed, self.stage, self.step, owner, zlib.crc32(name.encode())])

    def rate(self, end: float = 1) -> float:
        """The learning rate's factor: a short rise, a plateau, then a straight fall to zero at `end`."""
        fall = (1 - self.progress / end) / (1 - self.recipe.plateau)
        return max(0.0, min(1.0, (self.step + 1) / _WARM_UP_STEPS, fall))

    def iterations(self) -> int:
        """One more at a time up to n_max, and from then on a random n from n_min to n_max."""
        recipe = self.recipe
        assert isinstance(recipe, TaskRecipe)
        # With `growth_steps`, n grows at that pace, or faster if the budget is too small for it.
        grown = recipe.n_max * self.progress / recipe.progressive if recipe.progressive else math.inf
        grown = max(grown, self.step / (recipe.growth_steps or math.inf))
        if grown < recipe.n_max:
            return math.floor(1 + grown)
        return int(self.shared_rng("n").integers(recipe.n_min, recipe.n_max + 1))

    def strides(self) -> tuple[int, float]:
        """Cover `iterations()` in fewer, longer ones while the run is young: how many, and how long each."""
        recipe, n = self.recipe, self.iterations()
        if not isinstance(recipe, AdversarialRecipe) or not recipe.coarse or self.progress >= recipe.coarse[-1][0]:
            return n, 1.0
        # Counts vary from step to step, or the block learns one stride's rounding errors.
        wanted = np.interp(self.progress, *np.transpose(recipe.coarse)) + self.shared_rng("strides").uniform(-1, 1)
        count = min(n, max(1, round(wanted)))
        return count, n / count
