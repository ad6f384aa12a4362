"""How the one-sided method tells a result from the target: on the features of a frozen backbone."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from polcli.model.modules import arrays
from polcli.model.weights import Weights
from polcli.training.adversarial import Adversarial, frozen, load_matching
from polcli.training.critic import Critic, adversarial_loss
from polcli.training.data.datasets import Pictures, to_batch, with_mask
from polcli.training.moments import Frechet
from polcli.training.recipe import Recipe
from polcli.training.schedule import Position

_BACKGROUND_ATTENTION = 0.05
_TARGETS_FOR_SCALE = 16
_CROPS_PER_TARGET, _MOST_CROPS, _CROPS_AT_ONCE = 3, 800, 4  # for the target's moments


class Teacher:
    """Critic heads, a Fréchet distance, or both, for each of some target domains.

    `domains` holds each picture's index among the targets, and `where` the weight of each place.
    """

    def __init__(self, objective: Adversarial, targets: Sequence[Pictures]) -> None:
        self.objective, self.targets, self.recipe = objective, targets, objective.recipe
        self.backbone = objective.load_backbone(out_indices=self.recipe.stages)
        self.critic = self._add_critic() if self.recipe.critic_weight else None
        self.shared_critic = self.critic and objective.share(self.critic)
        widths = self.backbone.network.feature_info.channels()
        self.distances = [Frechet(widths) for _ in targets if self.recipe.frechet_weight]
        objective.register("moments", nn.ModuleList(self.distances))

    def _add_critic(self) -> Critic:
        objective, recipe, init = self.objective, self.recipe, self.objective.basis.init
        samples = [
            each.middle(i, objective.crop) for each in self.targets for i in range(len(each))[:_TARGETS_FOR_SCALE]
        ]
        stages = [self.backbone(to_batch([sample], objective.team.device)) for sample in samples]
        critic = Critic([torch.cat(each) for each in zip(*stages, strict=True)], recipe.branches, len(self.targets))
        if init and init.critic_weights:
            before = Recipe().updated(init.recipe)
            if all(getattr(before, key) == getattr(recipe, key) for key in ("backbone", "stages", "branches")):
                load_matching(critic, init.critic_weights)
        objective.add_judge("critic", critic)
        return critic

    def begin(self) -> None:
        """Measure the targets' moments, unless a resumed run knows them."""
        objective = self.objective
        for distance, target in zip(self.distances, self.targets, strict=False):
            crops = 0 if distance.knows_target else min(_MOST_CROPS, _CROPS_PER_TARGET * len(target))
            for seed in range(0, crops, _CROPS_AT_ONCE):
                at = Position(self.recipe, seed, 0)
                pixels, subject = with_mask(*objective.draw(at, (target, _CROPS_AT_ONCE)))
                distance.see_target(self.features(pixels, at), self.attention(subject, at))

    def features(self, pixels: Tensor, at: Position) -> list[Tensor]:
        pixels = pixels.clamp(-1, 2)  # one step that blows up would spoil the running moments for thousands
        with self.objective.mixed_precision():
            return self.backbone(self.objective.shifted(pixels, at))

    def attention(self, subject: Tensor, at: Position) -> Tensor:
        """Where to look: at the subject and its outline."""
        return F.max_pool2d(F.avg_pool2d(self.objective.shifted(subject, at), 4), 3, 1, 1) + _BACKGROUND_ATTENTION

    def _of(self, verdicts: Sequence[Tensor], domains: np.ndarray) -> list[Tensor]:
        """Each picture's verdicts for its own domain."""
        return [each.unflatten(1, (self.recipe.branches, -1))[range(len(domains)), :, domains] for each in verdicts]

    def judge(self, fake: list[Tensor], domains: np.ndarray, where: Tensor) -> tuple[Tensor, dict[str, float]]:
        """The block's loss for the features of its results, and its parts."""
        parts = {}
        if self.critic:
            with self.objective.mixed_precision():
                verdicts = frozen(self.critic, fake)
            parts["adversarial"] = self.recipe.critic_weight * adversarial_loss(
                self._of(verdicts, domains), True, where
            )
        if self.recipe.frechet_weight:
            groups = {each: domains == each for each in np.unique(domains)}
            distances = [
                self.distances[each]([stage[own] for stage in fake], where[own]) for each, own in groups.items()
            ]
            parts["frechet"] = self.recipe.frechet_weight * torch.stack(distances).mean()
        return torch.stack(list(parts.values())).sum(), {name: part.item() for name, part in parts.items()}

    def learn(
        self,
        fake: list[Tensor],
        real: list[Tensor],
        domains: Sequence[np.ndarray],
        where: Sequence[Tensor],
        at: Position,
    ) -> dict[str, float]:
        """A step of the critic. `domains` and `where` are for the fakes, then for the real pictures."""
        assert self.shared_critic
        both = [torch.cat([a.detach(), b]) for a, b in zip(fake, real, strict=True)]
        with self.objective.mixed_precision():
            on_fake, on_real = zip(*(logits.chunk(2) for logits in self.shared_critic(both)), strict=True)
        loss = adversarial_loss(self._of(on_fake, domains[0]), False, where[0])
        loss = loss + adversarial_loss(self._of(on_real, domains[1]), True, where[1])
        if len(self.targets) > 1:  # a real picture is no member of the domain that it was sent to
            loss = loss + self.recipe.class_weight * adversarial_loss(self._of(on_real, domains[0]), False, where[1])
        return {"critic": self.objective.descend(loss, self.recipe.critic_rate * at.rate(), "critic")}

    def weights(self) -> Weights:
        return arrays(self.critic) if self.critic else {}
