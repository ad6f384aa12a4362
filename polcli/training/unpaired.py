"""What the two unpaired methods share: the domains, the way a block is run, and validation by KID."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from polcli.metrics.backbones import Backbone
from polcli.model.architecture import STRIDE, DiscriminatorSpec
from polcli.model.modules import PatchDiscriminator, load_arrays
from polcli.model.powers import powers
from polcli.model.task import Task
from polcli.team import Team
from polcli.training.datasets import Pictures, to_batch
from polcli.training.objective import Objective, Validation, to_picture
from polcli.training.recipe import Recipe
from polcli.training.schedule import Position

# Pixels × iterations whose activations are kept for the backward pass. Beyond it they are recomputed.
_KEPT_ACTIVATIONS = 4_000_000
_TARGETS_FOR_KID = 256
_OWN_SCALE_SIDE = 128


@dataclass(frozen=True)
class Domains:
    source: Pictures
    val: Pictures  # held-back source pictures
    target: Pictures
    neutral: Pictures | None


def kernel_distance(one: Tensor, other: Tensor) -> float:
    """KID over whole sets of (pictures, features): no subsets are drawn, so it repeats exactly."""

    def mean_kernel(x: Tensor, y: Tensor) -> Tensor:
        kernel = (x @ y.T / x.shape[1] + 1) ** 3
        if x is y and len(x) > 1:
            return (kernel.sum() - kernel.trace()) / (len(x) * (len(x) - 1))
        return kernel.mean()

    return float(mean_kernel(one, one) + mean_kernel(other, other) - 2 * mean_kernel(one, other))


def frozen(critic: nn.Module, fake: Any) -> Any:
    """The critic's verdict, with gradients for the generator only."""
    critic.requires_grad_(False)
    verdict = critic(fake)
    critic.requires_grad_(True)
    return verdict


class Unpaired(Objective):
    def __init__(self, recipe: Recipe, team: Team, domains: Domains, init: Task | None, after: Task | None) -> None:
        super().__init__(recipe, team, after)
        self.domains = domains
        self.backbone = Backbone(recipe.backbone, features_only=True)
        self.backbone.to(team.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.learner, self.generator = self.add_learner("block", init)
        multiple = self.learner.block.spec.multiple
        self.crop, self.val_side = (
            side + -side % multiple
            for side in (min(recipe.crop, recipe.size or recipe.crop), recipe.size or _OWN_SCALE_SIDE)
        )

    def add_discriminator(self, name: str, init: Task | None) -> PatchDiscriminator:
        spec = DiscriminatorSpec("patch", (32, 64, 128), self.recipe.branches)
        discriminator = PatchDiscriminator(spec)
        if init and init.discriminator == spec:
            load_arrays(discriminator, init.discriminator_weights)
        self.add_critic(name, discriminator)
        return discriminator

    def add_critic(self, name: str, critic: nn.Module) -> None:
        self.register(name, critic)
        self.optimisers[name] = torch.optim.Adam(critic.parameters(), betas=(0.0, 0.99))

    def draw(self, at: Position, *wanted: tuple[Pictures, int]) -> list[Tensor]:
        """So many upright crops from each set."""
        rng = at.data_rng()
        return [
            to_batch([each.sample(at.step, self.crop, rng, upright=True) for _ in range(count)], self.team.device)
            for each, count in wanted
        ]

    def run(self, generator: nn.Module, z: Tensor, at: Position) -> list[Tensor]:
        """The embeddings on the way to this step's n."""
        n, stride = at.strides()
        pixels = len(z) * z.shape[2] * z.shape[3] * STRIDE**2
        with self.mixed_precision():
            return generator(z, n, stride, recompute=pixels * n > _KEPT_ACTIVATIONS)

    def _describe(self, pixels: Tensor) -> Tensor:
        return torch.cat([stage.mean((2, 3)) for stage in self.backbone(pixels)[1:]], 1).cpu().double()

    def _middle(self, pictures: Pictures, index: int) -> Tensor:
        return to_batch([pictures.middle(index, self.val_side)[..., :3]], self.team.device)

    @cached_property
    def _target_features(self) -> Tensor:
        target = self.domains.target
        chosen = range(0, len(target), max(1, len(target) // _TARGETS_FOR_KID))
        return torch.cat([self._describe(self._middle(target, index)) for index in chosen])

    @torch.no_grad()
    def validate(self) -> Validation:
        learner = self.learner
        n_max = self.recipe.n_max
        shown = sorted({0, n_max // 4, n_max // 2, n_max})
        features, changes, sheet = [], [], []
        for index in range(len(self.domains.val)):
            path = powers(learner.averaged, self.autoencoder.encode(self._middle(self.domains.val, index)), n_max)
            outputs = {n: self.autoencoder.decode(z).clamp(0, 1) for n, z in enumerate(path) if n in shown}
            features.append(self._describe(outputs[n_max]))
            changes.append((outputs[n_max] - outputs[0]).abs().mean(1).cpu().median() * 255)
            if index < 8:
                sheet.append([(f"n = {n}", to_picture(output[0])) for n, output in outputs.items()])
        real = self._target_features
        centre, spread = real.mean(0), real.std(0, correction=0)
        spread = spread + 0.3 * spread.mean() + 1e-3
        kid = kernel_distance((torch.cat(features) - centre) / spread, (real - centre) / spread)
        return Validation({"kid": kid, "median_change": float(torch.stack(changes).mean())}, sheet, loss=kid)
