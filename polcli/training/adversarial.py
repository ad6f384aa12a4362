"""What the objectives without pairs share: discriminators, critics, the way a block is run, and KID."""

from dataclasses import replace
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from polcli.metrics.backbones import Backbone
from polcli.model.architecture import STRIDE, DiscriminatorSpec
from polcli.model.grain import grain
from polcli.model.modules import Labels, PatchDiscriminator, add_to_memory, arrays, load_arrays
from polcli.model.task import Task
from polcli.model.weights import Weights
from polcli.team import Team
from polcli.training.blocks import PAPER_BETAS, Basis, BlockObjective, start_as_the_paper
from polcli.training.data.datasets import Pictures, to_batch
from polcli.training.recipe import Recipe
from polcli.training.schedule import Position

# Pixels × iterations whose activations are kept for the backward pass. Beyond it they are recomputed.
_KEPT_ACTIVATIONS = 4_000_000
_TARGETS_FOR_KID = 256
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


def load_matching(judge: nn.Module, weights: Weights) -> None:
    """All but the last layers, where the number of domains has changed."""
    fresh = arrays(judge)
    load_arrays(judge, fresh | {name: each for name, each in weights.items() if each.shape == fresh[name].shape})


def range_loss(pixels: Tensor) -> Tensor:
    """For what lies beyond 0 to 1, which a critic sees but a file cannot hold."""
    return _RANGE_WEIGHT * (pixels - pixels.clamp(0, 1).detach()).abs().mean()


class Adversarial(BlockObjective):
    def __init__(self, recipe: Recipe, team: Team, basis: Basis) -> None:
        super().__init__(recipe, team, basis)
        self.backbone = self.load_backbone()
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

    def load_backbone(self, **options: Any) -> Backbone:
        backbone = Backbone(self.recipe.backbone, features_only=True, **options)
        return backbone.to(self.team.device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def add_judge(self, name: str, judge: nn.Module) -> None:
        self.register(name, judge)
        betas = PAPER_BETAS if self.recipe.is_paper else (0.0, 0.99)
        self.optimisers[name] = torch.optim.Adam(judge.parameters(), betas=betas)

    def add_discriminator(self, name: str, init: Task | None) -> PatchDiscriminator:
        discriminator = PatchDiscriminator(self.discriminator_spec)
        if self.recipe.is_paper:
            start_as_the_paper(discriminator)
        if init and replace(init.discriminator, classes=len(self.basis.domains)) == discriminator.spec:
            load_matching(discriminator, init.discriminator_weights)
        self.add_judge(name, discriminator)
        return discriminator

    def sample(self, pictures: Pictures, at: Position, rng: np.random.Generator) -> np.ndarray:
        """An upright crop. `jitter` moves, turns and scales it, so that aligned faces teach no fixed places."""
        crop = pictures.sample(at.step, self.crop, rng, upright=True)
        if not self.recipe.jitter:
            return crop
        down, across, turn, zoom = rng.uniform(-1, 1, 4) * self.recipe.jitter
        matrix = cv2.getRotationMatrix2D((self.crop / 2, self.crop / 2), np.degrees(2 * turn), np.exp(1.5 * zoom))
        matrix[:, 2] += (across * self.crop, down * self.crop)
        layers = np.dsplit(crop, range(4, crop.shape[2], 4))  # the most that OpenCV takes at once
        moved = [cv2.warpAffine(x, matrix, crop.shape[:2], None, cv2.INTER_CUBIC, cv2.BORDER_REFLECT) for x in layers]
        return np.dstack(moved).clip(0, 1)

    def draw(self, at: Position, *wanted: tuple[Pictures, int]) -> list[Tensor]:
        """So many upright crops from each set."""
        rng = at.data_rng()
        return [
            to_batch([self.sample(each, at, rng) for _ in range(count)], self.team.device) for each, count in wanted
        ]

    def run(
        self, generator: nn.Module, z: Tensor, at: Position, labels: Labels | None = None, moved: bool = False
    ) -> Tensor:
        """The picture at this step's n. `moved` says that `z` is of `shifted` pixels, which any grain must follow."""
        n, stride = at.strides()
        if self.recipe.grain:
            noise = to_batch(
                list(at.data_rng().standard_normal((len(z), self.crop, self.crop, 1), "f")), self.team.device
            )
            z = add_to_memory(z, F.pixel_unshuffle(self.shifted(noise, at) if moved else noise, STRIDE))
        pixels = len(z) * z.shape[2] * z.shape[3] * self.autoencoder.spec.stride**2
        with self.mixed_precision():
            z = generator(z, n, stride, pixels * n > _KEPT_ACTIVATIONS, labels)[-1]
        return self.autoencoder.decode(z)

    def shifted(self, pixels: Tensor, at: Position) -> Tensor:
        """Moved and mirrored at random, so that no pattern on the block's grid lines up with the backbone's."""
        if not self.recipe.shifted:
            return pixels
        mirrored, top, left = at.shared_rng().integers((2, _GRID, _GRID), size=(3, 3))[2].tolist()
        pixels = pixels.flip(3) if mirrored else pixels
        return F.pad(pixels, (_GRID // 2,) * 4, "reflect")[..., top : top + self.crop, left : left + self.crop]

    def shift_loss(self, source: Tensor, fake: Tensor, at: Position, labels: Labels | None = None) -> Tensor | float:
        """‖G(moved x) − moved G(x)‖₁. Without it, the block stamps motifs at fixed places, whatever is there."""
        if not self.recipe.shift_weight:
            return 0.0
        with torch.no_grad():
            moved = self.run(self.generator, self.autoencoder.encode(self.shifted(source, at)), at, labels, moved=True)
        return self.recipe.shift_weight * F.l1_loss(self.shifted(fake, at), moved)

    def middle(self, pictures: Pictures, index: int) -> Tensor:
        return to_batch([pictures.middle(index, self.val_side)[..., :3]], self.team.device)

    def start(self, pixels: Tensor) -> Tensor:
        """The embedding of a validation picture, as users' pictures get it."""
        z = self.autoencoder.encode(pixels)
        return add_to_memory(z, z.new_tensor(grain(0, 0, *z.shape[2:]))) if self.recipe.grain else z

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
