"""The default method of `train multi`: a teacher's sketches give the shape, and a backbone's features the look."""

from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from polcli.model.modules import Labels
from polcli.model.task import Task
from polcli.team import Team
from polcli.training.basis import Basis
from polcli.training.data.colours import tinted
from polcli.training.data.datasets import Pictures
from polcli.training.losses.adversarial import class_loss
from polcli.training.losses.features import FeatureLoss
from polcli.training.losses.pixels import ChangeLoss
from polcli.training.losses.shift import ShiftLoss
from polcli.training.networks import adversary_optimiser
from polcli.training.objectives.multi import OCCASIONALLY, Multi, domains_at
from polcli.training.recipe import MultiOneSidedRecipe
from polcli.training.schedule import Position
from polcli.training.soap import Soap
from polcli.training.teacher.strangers import aligned
from polcli.training.teacher.teacher import Teacher
from polcli.training.validation import Validation

_TEACHER_RATE = 2e-3
_CROPS_PER_NEUTRAL = 4
_DETAIL_SHARE = 0.07  # without it, the critic twists eyes and noses


class MultiOneSided(Multi):
    recipe: MultiOneSidedRecipe

    def __init__(
        self,
        recipe: MultiOneSidedRecipe,
        team: Team,
        train: list[Pictures],
        val: list[Pictures],
        neutral: Pictures | None,
        basis: Basis,
    ) -> None:
        # Sketches are drawn on the device, which worker processes cannot use.
        super().__init__(recipe, replace(team, workers=0) if recipe.pose_weight else team, train, val, basis)
        self.neutral = neutral
        self.feature_loss = FeatureLoss(recipe, train, self.cropper, basis.init)
        self.change_loss, self.shift_loss = ChangeLoss(recipe.change_weight), ShiftLoss(recipe.shift_weight)
        self.register("moments", self.feature_loss.moments)
        if critic := self.feature_loss.critic:
            self.register("critic", critic, adversary_optimiser(recipe, critic))
        self.teacher = Teacher(recipe, train, team.device) if recipe.pose_weight else None
        if self.teacher:
            self.register("teacher", self.teacher, Soap(self.teacher.parameters(), 0, (0.9, 0.99)))

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """A run that was saved without a teacher gets a new one."""
        fresh = self.state_dict()
        super().load_state_dict(fresh | state | {"modules": fresh["modules"] | state["modules"]})

    def handed_on(self) -> dict[str, Any]:
        if not self.teacher:
            return {}
        return {"teacher": self.teacher.state_dict() | {"finished": torch.tensor(True)}}

    def begin(self) -> None:
        if self.recipe.sketch_share < 1 or not self.teacher:
            self.feature_loss.measure_targets()
        if self.teacher:
            for own, pictures in enumerate(self.train):
                pictures.masks = partial(self.teacher.sketches, own)

    def step(self, at: Position) -> dict[str, Tensor]:
        recipe, teacher = self.recipe, self.teacher
        if teacher and (progress := teacher.progress(at)) < 1:
            rate = _TEACHER_RATE * min(1, 0.05 + 50 * progress, 1.5 * (1 - progress))
            return self.descend({"teacher": teacher.loss(at.rng("teacher"))}, rate, "teacher")

        real, wanted, labels = self._draw_pairs(at)
        source, target = domains_at(at, len(self.train))
        fake, losses = self._translated(real, labels, at)
        losses |= self.keeping_losses(real, fake, labels, at)
        if teacher:
            related = teacher.parts.related[source, target]
            wanted = torch.stack([a if kin else aligned(a, b) for a, b, kin in zip(wanted, fake, related, strict=True)])
            losses["pose"] = recipe.pose_weight * F.l1_loss(fake, wanted)
        if self.neutral and at.step % 2 == 0:
            losses["neutral"] = self._neutral_loss(self.neutral, labels, at)
        # A backbone's gradients take very long to move a whole face, so the block first learns the sketches alone.
        judged = not teacher or at.progress >= recipe.sketch_share
        see = partial(self.feature_loss.see, subject=torch.ones_like(real[:, :1]), shift=self.feature_loss.shift(at))
        if judged:
            seen_fake = see(fake, domains=target)
            losses |= self.feature_loss(seen_fake) | {"change": self.change_loss(real, fake)}
            if teacher:
                detail = teacher.detail_distance(fake, wanted, at.rng("detail"))
                losses["detail"] = recipe.pose_weight * _DETAIL_SHARE * detail
        figures = self.descend(losses, recipe.learning_rate * at.rate(), "block")
        self.learner.update_average(at)

        rate = recipe.critic_rate * at.rate()
        if self.feature_loss.critic and judged:
            seen_real = see(real, domains=source)
            loss = self.feature_loss.of_critic(seen_fake, seen_real, recipe.class_weight)
            figures |= self.descend({"critic": loss}, rate, "critic")
        if judged or at.step % OCCASIONALLY == 0:
            # The discriminator is no adversary here, and for auto-n a finished result must count as the target.
            on_real, on_fake = (logits[:, :, 1:] for logits in self.logits(real, fake))
            loss = class_loss(on_real, labels.source) + class_loss(on_fake, labels.target) * at.progress / 2
            figures |= self.descend({"discriminator": loss}, rate, "discriminator")
        return figures

    def _draw_pairs(self, at: Position) -> tuple[Tensor, Tensor, Labels]:
        """Crops, their sketches in the target domains, and the labels. With no teacher, a crop is its sketch."""
        crops, labels = self.draw(at)
        if not self.teacher:
            return crops, crops, labels
        wanted = torch.stack(list(map(self.teacher.wanted, crops, *domains_at(at, len(self.train)))))
        real, wanted = tinted(torch.stack([crops[:, :3], wanted]), at.rng("tints"))
        return real, wanted, labels

    def _translated(self, real: Tensor, labels: Labels, at: Position) -> tuple[Tensor, dict[str, Tensor]]:
        """The results, and the losses on how they came about."""
        recipe, learner = self.recipe, self.learner
        if recipe.n_is_a_strength and not self.recycles(at):
            return learner.by_strengths(real, at, labels=labels)[1:]
        given, route, fake = self.translated(real, labels, at)
        translate, shift = partial(learner.translate, at=at, labels=route), self.feature_loss.shift(at)
        return fake, {"shift": self.shift_loss(translate, given, fake, shift)} if recipe.shift_weight else {}

    def _neutral_loss(self, neutral: Pictures, labels: Labels, at: Position) -> Tensor:
        count = -(-self.recipe.batch // _CROPS_PER_NEUTRAL)
        pixels = self.cropper.draw([neutral] * count, at.step // 2, at.rng("neutral"))
        result = self.learner.translate(pixels, at, Labels(labels.source[:count], labels.target[:count]))
        return self.recipe.neutral_weight * F.l1_loss(result, pixels)

    def validate(self) -> Validation:
        """KID likes one good face for every input, so with a teacher the task file gets the last weights."""
        return replace(super().validate(), loss=None) if self.teacher else super().validate()

    def products(self, name: str) -> dict[str, Task]:
        return {"": self.learner.task(name, self.discriminator, critic_weights=self.feature_loss.critic_weights())}
