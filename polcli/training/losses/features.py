"""Telling results from the target on the features of a frozen backbone: by a critic, a Fréchet distance, or both."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from polcli.model.modules import arrays
from polcli.model.task import Task
from polcli.model.weights import Weights
from polcli.training.data.crops import Cropper
from polcli.training.data.datasets import Pictures, sent, to_batch, with_mask
from polcli.training.losses.adversarial import adversarial_loss, frozen
from polcli.training.losses.critic import Critic
from polcli.training.losses.frechet import Frechet
from polcli.training.losses.shift import Shift
from polcli.training.networks import load_backbone, load_matching, mixed_precision, placed
from polcli.training.recipe import FeatureRecipe
from polcli.training.recipe_files import renamed
from polcli.training.schedule import Position

_BACKGROUND_ATTENTION = 0.05
_PIXELS_PER_FEATURE = 0.1
_TARGETS_FOR_SCALE = 16
_CROPS_PER_TARGET, _MOST_CROPS, _CROPS_AT_ONCE = 3, 800, 4  # for the target's moments


class Seen(NamedTuple):
    """A batch of pictures, as the backbone sees them."""

    levels: list[Tensor]
    where: Tensor  # (B, 1, h, w): the weight of each place
    domains: np.ndarray  # each picture's index among the targets


def attention(subject: Tensor) -> Tensor:
    """Where to look: at the subject and its outline."""
    return F.max_pool2d(F.avg_pool2d(subject, 4), 3, 1, 1) + _BACKGROUND_ATTENTION


def feature_distance(result: Seen, wanted: Seen) -> Tensor:
    """From the first results to the pictures that they should be, on a scale like that of the L1 distance of pixels."""
    pairs = ((a[: len(b)].float(), b.float()) for a, b in zip(result.levels, wanted.levels, strict=True))
    return _PIXELS_PER_FEATURE * torch.stack([F.l1_loss(a, b) / (b.abs().mean() + 1e-3) for a, b in pairs]).mean()


class FeatureLoss:
    def __init__(self, recipe: FeatureRecipe, targets: Sequence[Pictures], cropper: Cropper, init: Task | None) -> None:
        self.recipe, self.targets, self.cropper = recipe, targets, cropper
        self.backbone = load_backbone(recipe, cropper.device, out_indices=recipe.backbone_levels)
        self.critic = self._new_critic(init) if recipe.critic_weight else None
        widths = self.backbone.network.feature_info.channels()
        self.distances = [Frechet(widths) for _ in targets] if recipe.frechet_weight else []
        self.moments = placed(nn.ModuleList(self.distances), cropper.device)

    def _new_critic(self, init: Task | None) -> Critic:
        recipe, device = self.recipe, self.cropper.device
        crops = [
            each.middle(i, self.cropper.side) for each in self.targets for i in range(len(each))[:_TARGETS_FOR_SCALE]
        ]
        seen = [self.backbone(to_batch([crop], device)) for crop in crops]
        critic = Critic([torch.cat(level) for level in zip(*seen, strict=True)], recipe.branches, len(self.targets))
        if init and init.critic_weights:
            before = renamed(init.recipe)
            shape = before.get("backbone"), tuple(before.get("backbone_levels", (1, 2, 3))), before.get("branches")
            if shape == (recipe.backbone, recipe.backbone_levels, recipe.branches):
                load_matching(critic, init.critic_weights)
        return placed(critic, device)

    def shift(self, at: Position) -> Shift:
        return Shift.drawn(at.shared_rng("shift")) if self.recipe.shifted else Shift()

    def measure_targets(self) -> None:
        """Find the targets' moments, unless a resumed run knows them."""
        for distance, target in zip(self.distances, self.targets, strict=False):
            count = 0 if distance.knows_target else min(_MOST_CROPS, _CROPS_PER_TARGET * len(target))
            for step in range(-(-count // _CROPS_AT_ONCE)):
                at = Position(self.recipe, step, 0)
                crops = self.cropper.draw([target] * _CROPS_AT_ONCE, step, at.rng("moments"))
                seen = self.see(*with_mask(crops), self.shift(at))
                distance.see_target(seen.levels, seen.where)

    def see(self, pixels: Tensor, subject: Tensor, shift: Shift, domains: np.ndarray | None = None) -> Seen:
        pixels = pixels.clamp(-1, 2)  # one step that blows up would spoil the running moments for thousands
        with mixed_precision(self.recipe, self.cropper.device):
            levels = self.backbone(shift(pixels))
        return Seen(levels, attention(shift(subject)), np.zeros(len(pixels), int) if domains is None else domains)

    def __call__(self, fake: Seen) -> dict[str, Tensor]:
        """The block's losses."""
        losses = {}
        if self.critic:
            with mixed_precision(self.recipe, self.cropper.device):
                logits = frozen(self.critic, fake.levels)
            losses["adversarial"] = self.recipe.critic_weight * _over_levels(logits, True, fake.domains, fake.where)
        if self.distances:
            distances = []
            for domain in np.unique(fake.domains):
                own = sent(np.flatnonzero(fake.domains == domain), self.cropper.device)
                distances.append(self.distances[domain]([level[own] for level in fake.levels], fake.where[own]))
            losses["frechet"] = self.recipe.frechet_weight * torch.stack(distances).mean()
        return losses

    def of_critic(self, fake: Seen, real: Seen, class_weight: float = 0) -> Tensor:
        """The critic's own loss. With `class_weight`, a real picture is no member of the domain that it was sent to."""
        assert self.critic
        both = [torch.cat([a.detach(), b]) for a, b in zip(fake.levels, real.levels, strict=True)]
        with mixed_precision(self.recipe, self.cropper.device):
            on_fake, on_real = zip(*(logits.chunk(2) for logits in self.critic(both)), strict=True)
        loss = _over_levels(on_fake, False, fake.domains, fake.where) + _over_levels(
            on_real, True, real.domains, real.where
        )
        if class_weight:
            loss = loss + class_weight * _over_levels(on_real, False, fake.domains, real.where)
        return loss

    def critic_weights(self) -> Weights:
        return arrays(self.critic) if self.critic else {}


def _over_levels(logits: Sequence[Tensor], real: bool, domains: np.ndarray, where: Tensor) -> Tensor:
    """The sum of the adversarial losses, each picture's for its own of `domains`."""
    pictures, own = sent(np.stack([np.arange(len(domains)), domains]), where.device)
    return torch.stack([adversarial_loss(each[pictures, :, own], real, where) for each in logits]).sum()
