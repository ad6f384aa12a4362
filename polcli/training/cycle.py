"""The paper's unpaired method: a block each way, tied together by a round trip."""

from torch import Tensor, nn
from torch.nn import functional as F

from polcli.model.task import Task
from polcli.team import Team
from polcli.training.recipe import Recipe
from polcli.training.schedule import Position
from polcli.training.unpaired import Domains, Unpaired, frozen


class Cycle(Unpaired):
    def __init__(self, recipe: Recipe, team: Team, domains: Domains, init: Task | None, after: Task | None) -> None:
        super().__init__(recipe, team, domains, init, after)
        self.reverse, self.reverse_generator = self.add_learner("reverse", None)
        self.of_target = self.add_discriminator("of_target", init)
        self.of_source = self.add_discriminator("of_source", None)
        self.judges = self.share(self.of_target), self.share(self.of_source)

    def step(self, at: Position) -> dict[str, float]:
        recipe, autoencoder, domains = self.recipe, self.autoencoder, self.domains
        real_a, real_b = self.draw(at, (domains.source, recipe.batch), (domains.target, recipe.batch))
        z_a, z_b = self.encode(real_a, at), autoencoder.encode(real_b)
        real_a = autoencoder.decode(z_a)

        def translate(generator: nn.Module, z: Tensor) -> Tensor:
            return autoencoder.decode(self.run(generator, z, at)[-1])

        a_to_b, b_to_a = self.generator, self.reverse_generator
        fake_b, fake_a = translate(a_to_b, z_a), translate(b_to_a, z_b)
        # −log D(G(a)), each way
        adversarial = F.softplus(-frozen(self.of_target, fake_b)).mean()
        adversarial = adversarial + F.softplus(-frozen(self.of_source, fake_a)).mean()
        # ‖G_BA(G_AB(a)) − a‖₁, each way
        cycle = F.l1_loss(translate(b_to_a, autoencoder.encode(fake_b)), real_a)
        cycle = cycle + F.l1_loss(translate(a_to_b, autoencoder.encode(fake_a)), real_b)
        # ‖G_AB(b) − b‖, each way, in the L1 norm as in CycleGAN
        identity = F.l1_loss(translate(a_to_b, z_b), real_b)
        identity = identity + F.l1_loss(translate(b_to_a, autoencoder.encode(real_a)), real_a)
        loss = adversarial + recipe.cycle_weight * cycle + recipe.identity_weight * identity
        self.descend(loss, recipe.learning_rate * at.rate(), "block", "reverse")
        self.learner.update_average(at)
        self.reverse.update_average(at)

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

    def tasks(self, name: str) -> dict[str, Task]:
        reverse = self.task(f"{name}.reverse", self.reverse, self.of_source, aliases=(), description="", after=None)
        return {"": self.task(name, self.learner, self.of_target), ".reverse": reverse}
