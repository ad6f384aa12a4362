"""One block for several domains, after the multi-branch discriminator paper (arXiv 1901.10895).

`cycle` has StarGAN's losses, and the default method is in multi_one_sided.py.
Either way, the class heads in the task file learn to name a picture's domain.
"""

from functools import partial
from itertools import product

import numpy as np
import torch
from torch import Tensor

from polcli.model.modules import Labels
from polcli.model.task import Task
from polcli.team import Team
from polcli.training.basis import Basis
from polcli.training.data.crops import Cropper
from polcli.training.data.datasets import Pictures, sent
from polcli.training.learner import Learner
from polcli.training.losses.adversarial import adversarial_loss, class_loss, frozen
from polcli.training.losses.pixels import CycleLoss, IdentityLoss
from polcli.training.networks import (
    adversary_optimiser,
    cropper_for,
    load_backbone,
    mixed_precision,
    patch_discriminator,
)
from polcli.training.objectives.base import Objective
from polcli.training.recipe import MultiRecipe
from polcli.training.schedule import Position
from polcli.training.validation import Allowance, Kid, Validation, to_picture

OCCASIONALLY = 4  # steps between those that recycle, and between those with an identity loss
_MOST_VALIDATED = 64


def domains_at(at: Position, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each crop's source and target. The sources take turns, and the target is any other."""
    rng = at.rng("domains")
    source = (rng.integers(count) + np.arange(at.recipe.batch)) % count
    return source, (source + rng.integers(1, count, len(source))) % count


def _crops(cropper: Cropper, domains: list[Pictures], at: Position) -> list[np.ndarray]:
    rng, (source, _) = at.rng("crops"), domains_at(at, len(domains))
    return [np.stack([cropper.one(domains[own], at.step, rng) for own in source])]


class Multi(Objective):
    """All that the two methods share. They differ in how a result is judged."""

    def __init__(
        self, recipe: MultiRecipe, team: Team, train: list[Pictures], val: list[Pictures], basis: Basis
    ) -> None:
        super().__init__(recipe, team)
        self.recipe, self.train, self.val = recipe, train, val
        self.learner = Learner(recipe, basis, basis.init, team.device)
        self.discriminator = patch_discriminator(recipe, len(train), basis.init, team.device)
        self.cropper = cropper_for(recipe, self.learner.block, self.discriminator, team.device)
        self.crops = self.feed(partial(_crops, self.cropper, train))
        self.kid = Kid(load_backbone(recipe, team.device), self.cropper)
        self.allowance = Allowance(recipe, least=2 * len(train))
        self.cycle_loss, self.identity_loss = CycleLoss(recipe.cycle_weight), IdentityLoss(recipe.identity_weight)
        self.register("block", self.learner.weights, self.learner.optimiser)
        self.register("discriminator", self.discriminator, adversary_optimiser(recipe, self.discriminator))

    def labels(self, source: np.ndarray, target: np.ndarray) -> Labels:
        return Labels(*sent(np.stack([source, target]), self.team.device))

    def draw(self, at: Position) -> tuple[Tensor, Labels]:
        """Crops, with any sketches as further channels."""
        return self.crops(at)[0], self.labels(*domains_at(at, len(self.train)))

    def recycles(self, at: Position) -> bool:
        return at.progress >= self.recipe.recycle_from and at.step % OCCASIONALLY == 1

    def translated(self, real: Tensor, labels: Labels, at: Position) -> tuple[Tensor, Labels, Tensor]:
        """What the block was given, with its labels, and its result. Now and then it is given its own output."""
        if not self.recycles(at):
            return real, labels, self.learner.translate(real, at, labels, first=True)
        with torch.no_grad():
            given = self.learner.translate(real, at, labels, first=True)
        again = Labels(labels.target, labels.target)
        return given, again, self.learner.translate(given, at, again)

    def keeping_losses(self, real: Tensor, fake: Tensor, labels: Labels, at: Position) -> dict[str, Tensor]:
        """Those that hold a result to its source."""
        translate, losses = partial(self.learner.translate, at=at), {}
        if self.recipe.cycle_weight:
            losses["cycle"] = self.cycle_loss(partial(translate, labels=Labels(*labels[::-1])), fake, real)
        if self.recipe.identity_weight and at.step % OCCASIONALLY == 3:
            same = Labels(labels.source[:1], labels.source[:1])
            losses["identity"] = self.identity_loss(partial(translate, labels=same), real[:1])
        return losses

    def logits(self, real: Tensor, fake: Tensor) -> tuple[Tensor, ...]:
        with mixed_precision(self.recipe, self.team.device):
            return self.discriminator(torch.cat([real, fake.detach()])).chunk(2)

    @torch.no_grad()
    def validate(self) -> Validation:
        """Held-back pictures go to the other domains in turn."""
        names = self.learner.basis.domains
        outputs: list[list[Tensor]] = [[] for _ in names]
        named, rows = [], []
        in_turn = product(range(-(-_MOST_VALIDATED // len(names))), range(len(names)))
        for index, source in self.allowance(each for each in in_turn if each[0] < len(self.val[each[1]])):
            others = [*range(source + 1, len(names)), *range(source)]
            pixels, is_shown = self.cropper.middle(self.val[source], index), index < 3
            named.append(int(self.discriminator(pixels)[:, :, 1:].mean((0, 1, 3, 4)).argmax()) == source)
            row = [(names[source], to_picture(pixels))]
            for target in others if is_shown else [others[index % len(others)]]:
                result = self.learner.results(pixels, self.labels(np.array([source]), np.array([target])))[-1]
                outputs[target].append(result)
                row.append((f"to {names[target]}", to_picture(result)))
            if is_shown:
                rows.append(row)
        kid = float(np.mean([self.kid(*each) for each in zip(outputs, self.train, strict=True)]))
        return Validation({"kid": kid, "named": float(np.mean(named))}, rows, loss=kid)


class MultiCycle(Multi):
    def step(self, at: Position) -> dict[str, Tensor]:
        recipe = self.recipe
        real, labels = self.draw(at)
        *_, fake = self.translated(real, labels, at)
        logits = frozen(self.discriminator, fake)
        losses = {
            "adversarial": adversarial_loss(logits[:, :, 0], True),
            "class": recipe.class_weight * class_loss(logits[:, :, 1:], labels.target),
            **self.keeping_losses(real, fake, labels, at),
        }
        figures = self.descend(losses, recipe.learning_rate * at.rate(), "block")
        self.learner.update_average(at)

        on_real, on_fake = self.logits(real, fake)
        loss = adversarial_loss(on_real[:, :, 0], True) + adversarial_loss(on_fake[:, :, 0], False)
        loss = loss + class_loss(on_real[:, :, 1:], labels.source)
        return figures | self.descend({"discriminator": loss}, recipe.critic_rate * at.rate(), "discriminator")

    def products(self, name: str) -> dict[str, Task]:
        return {"": self.learner.task(name, self.discriminator)}
