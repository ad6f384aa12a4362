"""Learning to restore from pairs: given ones, or clean pictures that are damaged on the fly."""

import numpy as np
import torch
from torch import Tensor

from polcli.model import formula
from polcli.model.block import rounded_up
from polcli.model.discriminators import GainSpec
from polcli.model.formula import Power
from polcli.model.modules import GainDiscriminator
from polcli.model.task import Task
from polcli.team import Team
from polcli.training.basis import Basis
from polcli.training.data.datasets import to_batch
from polcli.training.data.pairs import Pairs
from polcli.training.learner import Learner
from polcli.training.losses.gain import GainLoss
from polcli.training.losses.pixels import RestorationLoss, psnr
from polcli.training.networks import load_matching, placed
from polcli.training.objectives.base import Objective
from polcli.training.recipe import PairedRecipe
from polcli.training.schedule import Position
from polcli.training.soap import Soap
from polcli.training.validation import Validation, to_picture

_LEAST_JUDGED_SIDE = 96
_VALIDATION_SIDE = 160
_DISCRIMINATOR_RATE = 2e-3


class Paired(Objective):
    """The block learns first. In the last part of the budget it is frozen, and its discriminator finishes."""

    def __init__(self, recipe: PairedRecipe, team: Team, train: Pairs, val: Pairs, basis: Basis) -> None:
        super().__init__(recipe, team)
        self.recipe, self.train, self.val = recipe, train, val
        self.learner = Learner(recipe, basis, basis.init, team.device)
        self.discriminator = placed(_discriminator(recipe, basis), team.device)
        self.register("block", self.learner.weights, self.learner.optimiser)
        self.register("discriminator", self.discriminator, Soap(self.discriminator.parameters(), 0, (0.9, 0.99)))
        self.restoration_loss = RestorationLoss(recipe.early_weight)
        self.gain_loss = GainLoss(self.discriminator, recipe.visible_error)

    def step(self, at: Position) -> dict[str, float]:
        recipe, learner = self.recipe, self.learner
        block_ends = 1 - recipe.discriminator_share
        if at.progress >= block_ends:
            z, clean, classes = self._batch(at, max(1, recipe.batch // 2), max(recipe.crop, _LEAST_JUDGED_SIDE))
            path = list(formula.embeddings(z, [Power(learner.averaged, recipe.n_max)]))
            return self._teach_discriminator(path, clean, classes, (1 - at.progress) / recipe.discriminator_share)

        z, clean, classes = self._batch(at, recipe.batch, recipe.crop)
        n, rng = at.iterations(), at.shared_rng("overshoot")
        overshoots = at.progress >= recipe.progressive and rng.random() < recipe.overshoot
        if overshoots:  # start beyond the range, so that more iterations than were trained do no harm
            with torch.no_grad():
                z = formula.embedding(z, [Power(learner.iterate, int(rng.integers(recipe.n_max, 2 * recipe.n_max)))])
            n = min(n, 2)
        path = list(formula.embeddings(z, [Power(learner.iterate, n)]))
        error = self.restoration_loss([learner.autoencoder.decode(z) for z in path[1:]], clean)
        losses = self.descend({"error": error}, recipe.learning_rate * at.rate(block_ends), "block")
        learner.update_average(at)

        worth_judging = learner.basis.init is not None or at.progress > block_ends / 2
        if worth_judging and n == recipe.n_max and not overshoots:  # the path is there for free
            losses |= self._teach_discriminator([z.detach() for z in path], clean, classes, 1)
        return losses

    def _batch(self, at: Position, count: int, side: int) -> tuple[Tensor, Tensor, Tensor]:
        """The embeddings of damaged crops, the clean crops, and the specialist that each is for."""
        learner, rng = self.learner, at.rng("crops")
        lines = [self.train.degradation.draw(rng) for _ in range(count)]
        crops = [self.train.sample(line, at.step, rounded_up(side, learner.block.spec.multiple), rng) for line in lines]
        damaged, clean = to_batch(crops, self.team.device).chunk(2, 1)
        z = formula.embedding(learner.autoencoder.encode(damaged), learner.after(at))
        return z, clean, torch.tensor([line.specialist for line in lines], device=z.device)

    def _teach_discriminator(self, path: list[Tensor], clean: Tensor, classes: Tensor, rate: float) -> dict[str, float]:
        loss = self.gain_loss(path, [self.learner.autoencoder.decode(z) for z in path], clean, classes)
        return self.descend({"discriminator": loss}, _DISCRIMINATOR_RATE * rate, "discriminator")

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
        return {"": self.learner.task(name, self.discriminator, specialists=tuple(self.recipe.specialists))}


def _discriminator(recipe: PairedRecipe, basis: Basis) -> GainDiscriminator:
    classes = 1 + len(recipe.specialists) if recipe.specialists else 0
    spec = GainSpec(recipe.discriminator_widths, recipe.branches, classes, recipe.threshold, basis.space.spec.channels)
    discriminator, init = GainDiscriminator(spec), basis.init
    if init and isinstance(init.discriminator, GainSpec) and init.discriminator.branches == spec.branches:
        weights = dict(init.discriminator_weights)
        if init.discriminator.classes and not classes:  # keep each branch's gains, which come first
            for name in ("head.weight", "head.bias"):
                by_branch = weights[name].reshape(spec.branches, -1, *weights[name].shape[1:])
                weights[name] = np.concatenate(by_branch[:, : len(discriminator.get_parameter(name)) // spec.branches])
        load_matching(discriminator, weights)
    return discriminator
