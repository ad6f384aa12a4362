"""What the runs share that teach a restoration block and its gain discriminator."""

import numpy as np
import torch
from torch import Tensor

from polcli.model import formula
from polcli.model.discriminators import GainSpec
from polcli.model.formula import Power
from polcli.model.modules import GainDiscriminator
from polcli.team import Team
from polcli.training.basis import Basis
from polcli.training.feed import Feed
from polcli.training.learner import Learner
from polcli.training.losses.gain import GainLoss
from polcli.training.losses.pixels import RestorationLoss
from polcli.training.networks import load_matching, placed
from polcli.training.objectives.base import Objective
from polcli.training.recipe import RestoringRecipe
from polcli.training.schedule import Position
from polcli.training.soap import Soap

_DISCRIMINATOR_RATE = 2e-3


class Restoring(Objective):
    def __init__(self, recipe: RestoringRecipe, team: Team, basis: Basis, specialists: int) -> None:
        super().__init__(recipe, team)
        self.recipe = recipe
        self.learner = Learner(recipe, basis, basis.init, team.device)
        self.discriminator = placed(_discriminator(recipe, basis, specialists and 1 + specialists), team.device)
        self.register("block", self.learner.weights, self.learner.optimiser)
        self.register("discriminator", self.discriminator, Soap(self.discriminator.parameters(), 0, (0.9, 0.99)))
        self.restoration_loss = RestorationLoss(recipe.early_weight)
        self.gain_loss = GainLoss(self.discriminator, recipe.visible_error)

    def embedded(self, feed: Feed, at: Position) -> tuple[Tensor, Tensor, Tensor]:
        """The embeddings of damaged crops, the clean crops, and the specialist that each is for."""
        learner, (crops, classes) = self.learner, feed(at)
        turned = [crops.rot90(turn, (2, 3)) for turn in range(self.recipe.turns)]
        damaged, clean = torch.cat(turned).contiguous(memory_format=torch.channels_last).chunk(2, 1)
        z = formula.embedding(learner.autoencoder.encode(damaged), learner.after(at))
        return z, clean, classes.repeat(len(turned))

    def teach_block(self, z: Tensor, clean: Tensor, classes: Tensor, at: Position, judged: bool) -> dict[str, Tensor]:
        """If `judged`, the discriminator learns too, in the steps in which its path is there for free."""
        recipe, learner = self.recipe, self.learner
        n, rng = at.iterations(), at.shared_rng("overshoot")
        overshoots = at.progress >= recipe.progressive and rng.random() < recipe.overshoot
        if overshoots:  # start beyond the range, so that more iterations than were trained do no harm
            with torch.no_grad():
                z = formula.embedding(z, [Power(learner.iterate, int(rng.integers(recipe.n_max, 2 * recipe.n_max)))])
            n = min(n, 2)
        path = list(formula.embeddings(z, [Power(learner.iterate, n)]))
        error = self.restoration_loss([learner.autoencoder.decode(z) for z in path[1:]], clean)
        losses = self.descend({"error": error}, recipe.learning_rate * at.rate(1 - recipe.discriminator_share), "block")
        learner.update_average(at)

        if judged and n == recipe.n_max and not overshoots:
            once = slice(recipe.batch)
            losses |= self.teach_discriminator([z.detach()[once] for z in path], clean[once], classes[once], 1)
        return losses

    def teach_discriminator(self, path: list[Tensor], clean: Tensor, classes: Tensor, rate: float) -> dict[str, Tensor]:
        loss = self.gain_loss(path, [self.learner.autoencoder.decode(z) for z in path], clean, classes)
        return self.descend({"discriminator": loss}, _DISCRIMINATOR_RATE * rate, "discriminator")


def _discriminator(recipe: RestoringRecipe, basis: Basis, classes: int) -> GainDiscriminator:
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
