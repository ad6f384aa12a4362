"""What the objectives without pairs share: discriminators, critics, the way a block is run, and KID."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from polcli.metrics.backbones import Backbone
from polcli.model.architecture import DiscriminatorSpec
from polcli.model.modules import Labels, PatchDiscriminator, load_arrays
from polcli.model.task import Task
from polcli.team import Team
from polcli.training.blocks import PAPER_BETAS, Basis, BlockObjective, start_as_the_paper
from polcli.training.critic import Critic
from polcli.training.datasets import Pictures, to_batch
from polcli.training.recipe import Recipe
from polcli.training.schedule import Position

# Pixels × iterations whose activations are kept for the backward pass. Beyond it they are recomputed.
_KEPT_ACTIVATIONS = 4_000_000
_TARGETS_FOR_KID = 256
_TARGETS_FOR_SCALE = 16
_OWN_SCALE_SIDE = 128
_RANGE_WEIGHT = 10
_GRID = 16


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


def range_loss(pixels: Tensor) -> Tensor:
    """For what lies beyond 0 to 1, which a critic sees but a file cannot hold."""
    return _RANGE_WEIGHT * (pixels - pixels.clamp(0, 1).detach()).abs().mean()


class Adversarial(BlockObjective):
    def __init__(self, recipe: Recipe, team: Team, basis: Basis) -> None:
        super().__init__(recipe, team, basis)
        self.backbone = self._load_backbone()
        self.discriminator_spec = DiscriminatorSpec(
            "patch",
            recipe.discriminator_widths,
            recipe.branches,
            classes=len(basis.domains),
            normalised=recipe.is_paper,
        )
        sides = min(recipe.crop, recipe.size or recipe.crop), recipe.size or _OWN_SCALE_SIDE
        least, multiple = self.discriminator_spec.least_side, self.learner.block.spec.multiple
        self.crop, self.val_side = (-(-max(least, side) // multiple) * multiple for side in sides)
        self._target_features: dict[Pictures, Tensor] = {}

    def _load_backbone(self, **options: Any) -> Backbone:
        backbone = Backbone(self.recipe.backbone, features_only=True, **options)
        return backbone.to(self.team.device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def _add_judge(self, name: str, judge: nn.Module) -> None:
        self.register(name, judge)
        betas = PAPER_BETAS if self.recipe.is_paper else (0.0, 0.99)
        self.optimisers[name] = torch.optim.Adam(judge.parameters(), betas=betas)

    def add_discriminator(self, name: str, init: Task | None) -> PatchDiscriminator:
        discriminator = PatchDiscriminator(self.discriminator_spec)
        if self.recipe.is_paper:
            start_as_the_paper(discriminator)
        if init and init.discriminator == discriminator.spec and init.block.domains == self.basis.domains:
            load_arrays(discriminator, init.discriminator_weights)
        self._add_judge(name, discriminator)
        return discriminator

    def add_critic(self, *targets: Pictures) -> tuple[Backbone, Critic]:
        """The stages of the backbone that the critic reads, and heads on them with a verdict for each target."""
        recipe, init = self.recipe, self.basis.init
        backbone = self._load_backbone(out_indices=recipe.stages)
        samples = [each.middle(i, self.crop) for each in targets for i in range(min(_TARGETS_FOR_SCALE, len(each)))]
        stages = [backbone(to_batch([sample], self.team.device)) for sample in samples]
        critic = Critic([torch.cat(each) for each in zip(*stages, strict=True)], recipe.branches, len(targets))
        if init and init.critic_weights and init.block.domains == self.basis.domains:
            before = Recipe().updated(init.recipe)
            if all(getattr(before, key) == getattr(recipe, key) for key in ("backbone", "stages", "branches")):
                load_arrays(critic, init.critic_weights)
        self._add_judge("critic", critic)
        return backbone, critic

    def draw(self, at: Position, *wanted: tuple[Pictures, int]) -> list[Tensor]:
        """So many upright crops from each set."""
        rng = at.data_rng()
        return [
            to_batch([each.sample(at.step, self.crop, rng, upright=True) for _ in range(count)], self.team.device)
            for each, count in wanted
        ]

    def run(self, generator: nn.Module, z: Tensor, at: Position, labels: Labels | None = None) -> Tensor:
        """The picture at this step's n."""
        n, stride = at.strides()
        pixels = len(z) * z.shape[2] * z.shape[3] * self.autoencoder.spec.stride**2
        with self.mixed_precision():
            z = generator(z, n, stride, pixels * n > _KEPT_ACTIVATIONS, labels)[-1]
        return self.autoencoder.decode(z)

    def shifted(self, pixels: Tensor, at: Position) -> Tensor:
        """Moved by a few pixels, so that no pattern on the block's grid can line up with the backbone's."""
        if not self.recipe.shifted:
            return pixels
        top, left = at.shared_rng().integers(_GRID, size=8)[6:].tolist()
        return F.pad(pixels, (_GRID // 2,) * 4, "reflect")[..., top : top + self.crop, left : left + self.crop]

    def grid_loss(self, change: Tensor) -> Tensor:
        """The part of a change that repeats with the block's grid: chequers and streaks."""
        period = self.learner.block.spec.multiple
        cells = change.unflatten(3, (-1, period)).unflatten(2, (-1, period)).mean((2, 4))
        return self.recipe.grid_weight * (cells - cells.mean((2, 3), keepdim=True)).abs().mean()

    def middle(self, pictures: Pictures, index: int) -> Tensor:
        return to_batch([pictures.middle(index, self.val_side)[..., :3]], self.team.device)

    def _describe(self, pixels: Tensor) -> Tensor:
        return torch.cat([stage.mean((2, 3)) for stage in self.backbone(pixels)[1:]], 1).cpu().double()

    def kid(self, outputs: list[Tensor], target: Pictures) -> float:
        """On the backbone's features, each scaled by its spread in the target."""
        if target not in self._target_features:
            chosen = range(0, len(target), max(1, len(target) // _TARGETS_FOR_KID))
            self._target_features[target] = torch.cat([self._describe(self.middle(target, i)) for i in chosen])
        real, fake = self._target_features[target], torch.cat([self._describe(each) for each in outputs])
        centre, spread = real.mean(0), real.std(0, correction=0)
        spread = spread + 0.3 * spread.mean() + 1e-3
        return kernel_distance((fake - centre) / spread, (real - centre) / spread)
