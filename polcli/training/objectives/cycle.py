"""The paper's unpaired method: a block each way, tied together by a round trip."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from polcli.model.task import Task
from polcli.team import Team
from polcli.training.basis import REVERSE, Basis
from polcli.training.data.crops import Domains
from polcli.training.learner import Learner
from polcli.training.losses.adversarial import Pool, adversarial_loss, frozen
from polcli.training.losses.pixels import CycleLoss, IdentityLoss
from polcli.training.networks import adversary_optimiser, cropper_for, load_backbone, patch_discriminator
from polcli.training.objectives.base import Objective
from polcli.training.recipe import CycleRecipe
from polcli.training.schedule import Position
from polcli.training.validation import Allowance, Kid, Validation, validate_translation


class Cycle(Objective):
    """A is the source and B the target."""

    def __init__(self, recipe: CycleRecipe, team: Team, domains: Domains, basis: Basis) -> None:
        super().__init__(recipe, team)
        self.recipe, self.domains = recipe, domains
        self.forward = Learner(recipe, basis, basis.init, team.device)
        self.reverse = Learner(recipe, basis, basis.reverse_init, team.device)
        self.of_b = patch_discriminator(recipe, 0, basis.init, team.device)
        self.of_a = patch_discriminator(recipe, 0, basis.reverse_init, team.device)
        self.pool_b, self.pool_a = Pool(), Pool()
        self.cropper = cropper_for(recipe, self.forward.block, self.of_b, team.device)
        wanted = {"source": (domains.source, recipe.batch), "target": (domains.target, recipe.batch)}
        self.crops = self.feed(partial(self.cropper.batches, wanted))
        self.kid = Kid(load_backbone(recipe, team.device), self.cropper)
        self.allowance = Allowance(recipe)
        self.cycle_loss = CycleLoss(recipe.cycle_weight)
        self.identity_loss = IdentityLoss(recipe.identity_weight, squared=recipe.is_paper)

        self.register("block", self.forward.weights, self.forward.optimiser)
        self.register("reverse", self.reverse.weights, self.reverse.optimiser)
        self.register("of_target", self.of_b, adversary_optimiser(recipe, self.of_b))
        self.register("of_source", self.of_a, adversary_optimiser(recipe, self.of_a))

    def state_dict(self) -> dict[str, Any]:
        return {**super().state_dict(), "pools": [self.pool_b.fakes, self.pool_a.fakes]}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        pools = state.get("pools", [[], []])
        self.pool_b, self.pool_a = (Pool([fake.to(self.team.device) for fake in fakes]) for fakes in pools)

    def step(self, at: Position) -> dict[str, Tensor]:
        recipe = self.recipe
        a_to_b, b_to_a = partial(self.forward.translate, at=at), partial(self.reverse.translate, at=at)
        pixels, real_b = self.crops(at)
        real_a = self.forward.given(pixels, at)

        fake_b, fake_a = a_to_b(pixels, first=True), b_to_a(real_b)
        losses = {
            "adversarial": adversarial_loss(frozen(self.of_b, fake_b), True)
            + adversarial_loss(frozen(self.of_a, fake_a), True),
            "cycle": self.cycle_loss(b_to_a, fake_b, real_a) + self.cycle_loss(a_to_b, fake_a, real_b),
            "identity": self.identity_loss(a_to_b, real_b) + self.identity_loss(b_to_a, real_a),
        }
        figures = self.descend(losses, recipe.learning_rate * at.rate(), "block", "reverse")
        self.forward.update_average(at)
        self.reverse.update_average(at)

        fake_b, fake_a = fake_b.detach(), fake_a.detach()
        if recipe.is_paper:
            fake_b, fake_a = (
                self.pool_b.exchange(fake_b, at.rng("pool b")),
                self.pool_a.exchange(fake_a, at.rng("pool a")),
            )
        loss = adversarial_loss(self.of_b(real_b), True) + adversarial_loss(self.of_b(fake_b), False)
        loss = loss + adversarial_loss(self.of_a(real_a), True) + adversarial_loss(self.of_a(fake_a), False)
        return figures | self.descend({"discriminator": loss}, recipe.critic_rate * at.rate(), "of_target", "of_source")

    @torch.no_grad()
    def validate(self) -> Validation:
        return validate_translation(self.forward, self.domains, self.kid, self.allowance)

    def products(self, name: str) -> dict[str, Task]:
        reverse = self.reverse.task(name + REVERSE, self.of_a, aliases=(), description="", after=None)
        return {"": self.forward.task(name, self.of_b), REVERSE: reverse}
