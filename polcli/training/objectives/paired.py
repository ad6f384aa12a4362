"""Learning to restore from pairs: given ones, or clean pictures that are damaged on the fly."""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from polcli.model import formula
from polcli.model.block import rounded_up
from polcli.model.formula import Power
from polcli.model.task import Task
from polcli.team import Team
from polcli.training.basis import Basis
from polcli.training.data.datasets import to_batch
from polcli.training.data.pairs import Pairs
from polcli.training.losses.pixels import psnr
from polcli.training.objectives.restoring import Restoring
from polcli.training.recipe import PairedRecipe
from polcli.training.schedule import Position
from polcli.training.validation import Validation, to_picture

_LEAST_JUDGED_SIDE = 96
_VALIDATION_SIDE = 160


class Paired(Restoring):
    """The block learns first. In the last part of the budget it is frozen, and its discriminator finishes."""

    recipe: PairedRecipe

    def __init__(self, recipe: PairedRecipe, team: Team, train: Pairs, val: Pairs, basis: Basis) -> None:
        super().__init__(recipe, team, basis, len(recipe.specialists))
        self.val = val
        sides = (recipe.crop, max(recipe.crop, _LEAST_JUDGED_SIDE))
        side, judged_side = (rounded_up(each, self.learner.block.spec.multiple) for each in sides)
        self.to_restore = self.feed(partial(train.batch, recipe.batch, side))
        self.to_judge = self.feed(partial(train.batch, max(1, recipe.batch // 2), judged_side))

    def step(self, at: Position) -> dict[str, Tensor]:
        recipe, learner = self.recipe, self.learner
        block_ends = 1 - recipe.discriminator_share
        if at.progress >= block_ends:
            self.to_restore.close()
            z, clean, classes = self.embedded(self.to_judge, at)
            path = list(formula.embeddings(z, [Power(learner.averaged, recipe.n_max)]))
            return self.teach_discriminator(path, clean, classes, (1 - at.progress) / recipe.discriminator_share)

        worth_judging = learner.basis.init is not None or at.progress > block_ends / 2
        return self.teach_block(*self.embedded(self.to_restore, at), at, worth_judging)

    @torch.no_grad()
    def validate(self) -> Validation:
        n_max, side = self.recipe.n_max, rounded_up(_VALIDATION_SIDE, self.learner.block.spec.multiple)
        table, sheet = [], []
        for index, crop in enumerate(self.val.middles(side)):
            damaged, clean = to_batch([crop], self.team.device).chunk(2, 1)
            results = self.learner.results(damaged)
            table.append([float(psnr(result, clean)) for result in results])
            if index < 6:
                shown = sorted({0, 1, (n_max + 1) // 2, n_max})
                row = [(f"n = {n}: {table[-1][n]:.2f} dB", to_picture(results[n])) for n in shown]
                sheet.append([*row, ("target", to_picture(clean))])
        mean = np.mean(table, 0)
        return Validation({"input_psnr": float(mean[0]), "psnr": float(mean[-1])}, sheet)

    def products(self, name: str) -> dict[str, Task]:
        specialists, scale = tuple(self.recipe.specialists), self.recipe.scale
        return {"": self.learner.task(name, self.discriminator, specialists=specialists, scale=scale)}
