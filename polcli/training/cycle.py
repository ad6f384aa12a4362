"""The paper's unpaired method: a block each way, tied together by a round trip."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from polcli.model.task import Task
from polcli.team import Team
from polcli.training.adversarial import frozen
from polcli.training.blocks import Basis
from polcli.training.paired import rmse
from polcli.training.recipe import Recipe
from polcli.training.schedule import Position
from polcli.training.unpaired import Domains, Unpaired

_POOL = 50


def from_pool(pool: list[Tensor], fakes: Tensor, rng: np.random.Generator) -> Tensor:
    """Once the pool is full, half of the fakes change places with earlier ones, which a discriminator would forget."""
    shown = []
    for fake in fakes.detach():
        if len(pool) < _POOL:
            pool.append(fake.clone())
        elif (index := rng.integers(2 * _POOL)) < _POOL:
            fake, pool[index] = pool[index], fake.clone()
        shown.append(fake)
    return torch.stack(shown)


class Cycle(Unpaired):
    def __init__(self, recipe: Recipe, team: Team, domains: Domains, basis: Basis) -> None:
        super().__init__(recipe, team, domains, basis)
        self.reverse, self.reverse_generator = self.add_learner("reverse", None)
        self.of_target = self.add_discriminator("of_target", basis.init)
        self.of_source = self.add_discriminator("of_source", None)
        self.judges = self.share(self.of_target), self.share(self.of_source)
        self.pools: list[list[Tensor]] = [[], []]

    def state_dict(self) -> dict[str, Any]:
        return {**super().state_dict(), "pools": self.pools}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self.pools = [[each.to(self.team.device) for each in pool] for pool in state.get("pools", self.pools)]

    def step(self, at: Position) -> dict[str, float]:
        recipe, autoencoder, domains = self.recipe, self.autoencoder, self.domains
        real_a, real_b = self.draw(at, (domains.source, recipe.batch), (domains.target, recipe.batch))
        z_a, z_b = self.encode(real_a, at), autoencoder.encode(real_b)
        real_a = autoencoder.decode(z_a)

        def translate(generator: nn.Module, z: Tensor) -> Tensor:
            return self.run(generator, z, at)

        a_to_b, b_to_a = self.generator, self.reverse_generator
        fake_b, fake_a = translate(a_to_b, z_a), translate(b_to_a, z_b)
        # −log D(G(a)), each way
        adversarial = F.softplus(-frozen(self.of_target, fake_b)).mean()
        adversarial = adversarial + F.softplus(-frozen(self.of_source, fake_a)).mean()
        # ‖G_BA(G_AB(a)) − a‖₁, each way
        cycle = F.l1_loss(translate(b_to_a, autoencoder.encode(fake_b)), real_a)
        cycle = cycle + F.l1_loss(translate(a_to_b, autoencoder.encode(fake_a)), real_b)
        # ‖G_AB(b) − b‖, each way: in the L2 norm as in the paper's Equation 1, or in CycleGAN's L1
        distance: Callable[[Tensor, Tensor], Tensor] = (
            (lambda x, y: rmse(x, y).mean()) if recipe.is_paper else F.l1_loss
        )
        identity = distance(translate(a_to_b, z_b), real_b)
        identity = identity + distance(translate(b_to_a, autoencoder.encode(real_a)), real_a)
        loss = adversarial + recipe.cycle_weight * cycle + recipe.identity_weight * identity
        self.descend(loss, recipe.learning_rate * at.rate(), "block", "reverse")
        self.learner.update_average(at)
        self.reverse.update_average(at)

        if recipe.is_paper:
            fake_b, fake_a = map(partial(from_pool, rng=at.shared_rng()), self.pools, (fake_b, fake_a))
        # −log D(b) − log(1 − D(G(a))), each way
        judged = [
            F.softplus(-judge(real)).mean() + F.softplus(judge(fake.detach())).mean()
            for judge, real, fake in zip(self.judges, (real_b, real_a), (fake_b, fake_a), strict=True)
        ]
        critic = self.descend(judged[0] + judged[1], recipe.critic_rate * at.rate(), "of_target", "of_source")
        return {
            "adversarial": adversarial.item(),
            "cycle": cycle.item(),
            "identity": identity.item(),
            "critic": critic,
        }

    def products(self, name: str) -> dict[str, Task]:
        reverse = self.task(f"{name}.reverse", self.reverse, self.of_source, aliases=(), description="", after=None)
        return {"": self.task(name, self.learner, self.of_target), ".reverse": reverse}
