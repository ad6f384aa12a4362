"""One block, taught on the features of a frozen backbone. A penalty on change stands in for the round trip."""

from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from polcli.model import formula
from polcli.model.task import Task
from polcli.team import Team
from polcli.training.basis import Basis
from polcli.training.data.crops import Domains
from polcli.training.data.datasets import with_mask
from polcli.training.data.practice import pasted, varied
from polcli.training.data.subject import Subjects
from polcli.training.learner import Learner
from polcli.training.losses.adversarial import adversarial_loss
from polcli.training.losses.features import FeatureLoss, attention
from polcli.training.losses.gate import GateLoss, gate_logits
from polcli.training.losses.pixels import ChangeLoss, IdentityLoss, TransplantLoss, rmse
from polcli.training.losses.shift import ShiftLoss
from polcli.training.networks import (
    adversary_optimiser,
    cropper_for,
    load_backbone,
    mixed_precision,
    patch_discriminator,
)
from polcli.training.objectives.base import Objective
from polcli.training.recipe import OneSidedRecipe
from polcli.training.schedule import Position
from polcli.training.validation import Allowance, Kid, Validation, validate_translation

_OCCASIONALLY = 4  # steps between the terms that need not be in every one
_NEUTRAL_CANDIDATES = 5
_PRACTICE = 4  # further pictures for the gate, for each of the batch
_FEWEST_MASKS = 16
_FIRMNESS = 10  # of settling, which has to hold its own against the critic


class OneSided(Objective):
    """With `subject` in the recipe, masks tell the critic where to look and the block where to act."""

    def __init__(self, recipe: OneSidedRecipe, team: Team, domains: Domains, basis: Basis) -> None:
        super().__init__(recipe, team)
        self.recipe, self.domains = recipe, domains
        self.learner = Learner(recipe, basis, basis.init, team.device)
        self.discriminator = patch_discriminator(recipe, 0, basis.init, team.device)
        self.cropper = cropper_for(recipe, self.learner.block, self.discriminator, team.device)
        self.wanted = {"source": (domains.source, recipe.batch), "target": (domains.target, recipe.batch)}
        if recipe.gated and recipe.subject:
            self.wanted["practice"] = domains.source, _PRACTICE * recipe.batch
        if domains.neutral:
            self.wanted["neutral"] = domains.neutral, _NEUTRAL_CANDIDATES * -(-recipe.batch // 2)
        self.crops = self.feed(partial(self.cropper.batches, self.wanted))
        self.kid = Kid(load_backbone(recipe, team.device), self.cropper)
        self.allowance = Allowance(recipe)
        masked = (domains.source, domains.target) if recipe.subject else ()
        self.subjects = [Subjects(each, recipe.subject, team.device) for each in masked]

        self.feature_loss = FeatureLoss(recipe, [domains.target], self.cropper, basis.init)
        self.change_loss = ChangeLoss(recipe.change_weight, recipe.background_weight)
        self.shift_loss, self.gate_loss = ShiftLoss(recipe.shift_weight), GateLoss()
        self.transplant_loss = TransplantLoss(recipe.transplant_weight)
        self.identity_loss = IdentityLoss(recipe.identity_weight)

        self.register("block", self.learner.weights, self.learner.optimiser)
        self.register("discriminator", self.discriminator, adversary_optimiser(recipe, self.discriminator))
        self.register("moments", self.feature_loss.moments)
        if critic := self.feature_loss.critic:
            self.register("critic", critic, adversary_optimiser(recipe, critic))

    def state_dict(self) -> dict[str, Any]:
        return {**super().state_dict(), "masks": [each.stored() for each in self.subjects]}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        for subjects, stored in zip(self.subjects, state["masks"], strict=False):
            subjects.restore(stored)

    def begin(self) -> None:
        for subjects in self.subjects:
            subjects.find(Allowance(replace(self.recipe, validations=1), _FEWEST_MASKS))
        self.feature_loss.measure_targets()

    def step(self, at: Position) -> dict[str, Tensor]:
        recipe, learner = self.recipe, self.learner
        translate, shift = partial(learner.translate, at=at), self.feature_loss.shift(at)
        crops = dict(zip(self.wanted, map(with_mask, self.crops(at)), strict=True))
        (pixels, subject), (real, real_subject) = crops["source"], crops["target"]

        source, fake, gates, losses = self._translated(pixels, at)
        # The backbone sees no change beside the subject, or the block would earn by adding legs to the grass.
        shown = source.lerp(fake, F.max_pool2d(3 * subject, 3, 1, 1).clamp(max=1)) if recipe.subject else fake
        seen_fake = self.feature_loss.see(shown, subject, shift)
        losses |= self.feature_loss(seen_fake)
        losses["change"] = self.change_loss(source, fake, subject)
        if recipe.shift_weight:
            losses["shift"] = self.shift_loss(translate, source, fake, shift)
        if "practice" in crops:
            losses["gate"] = self.gate_loss(gates, subject) + self._practice_loss(crops, at)
        if recipe.transplant_weight:
            losses["transplant"] = self.transplant_loss(translate, source, fake, real)
        if recipe.identity_weight and at.step % _OCCASIONALLY == 0:
            losses["identity"] = self.identity_loss(translate, real[:1])
        if "neutral" in crops:
            losses["neutral"] = self._neutral_loss(crops["neutral"][0], at)
        figures = self.descend(losses, recipe.learning_rate * at.rate(), "block")
        learner.update_average(at)

        rate = recipe.critic_rate * at.rate()
        if self.feature_loss.critic:
            loss = self.feature_loss.of_critic(seen_fake, self.feature_loss.see(real, real_subject, shift))
            figures |= self.descend({"critic": loss}, rate, "critic")
        if at.step % _OCCASIONALLY == 1:
            # Auto-n must work without the backbone, so a small discriminator learns the target from the source.
            # Finished results count as targets: taught to reject them, it would find n = 0 the most real.
            with mixed_precision(recipe, self.team.device):
                logits = self.discriminator(shift(torch.cat([source, fake.clamp(0, 1), real]).detach()))
            on_source, on_fake, on_real = logits[:, :, 0].chunk(3)
            loss = 2 * adversarial_loss(on_source, False, seen_fake.where) + adversarial_loss(
                on_fake, True, seen_fake.where
            )
            loss = loss + adversarial_loss(on_real, True, attention(shift(real_subject)))
            figures |= self.descend({"discriminator": loss}, rate, "discriminator")
        return figures

    def _translated(self, pixels: Tensor, at: Position) -> tuple[Tensor, Tensor, list[Tensor], dict[str, Tensor]]:
        """What the block was given, its results, its gates, and the losses on how the results came about."""
        learner = self.learner
        with gate_logits(learner.block) as gates:
            if not self.recipe.n_is_a_strength:
                return learner.given(pixels, at), learner.translate(pixels, at, first=True), gates, {}
            given, fake, losses = learner.by_strengths(pixels, at, firmness=_FIRMNESS)
        return given, fake, gates[: self.recipe.n_max], losses  # further ones are those of settling

    def _practice_loss(self, crops: dict[str, tuple[Tensor, Tensor]], at: Position) -> Tensor:
        """The gate's, on further pictures. One iteration is enough to practise finding the subject."""
        pixels, subject = crops["practice"]
        if "neutral" in crops:
            pixels = pasted(pixels, subject, crops["neutral"][0])
        pixels, subject = varied(pixels, subject, at.rng("practice"))
        with gate_logits(self.learner.block) as gates:
            self.learner.iterate(self.learner.autoencoder.encode(pixels))
        return 2 * self.gate_loss(gates, subject)

    def _neutral_loss(self, pixels: Tensor, at: Position) -> Tensor:
        """Most such pictures are left alone already, so only the most tempting ones are learned from."""
        learner, pixels = self.learner, varied(pixels, pixels[:, :1], at.rng("tints"))[0]
        with torch.no_grad():
            first = formula.result(learner.autoencoder, [formula.Power(learner.iterate, 1)], pixels)
        worst = pixels[rmse(first, pixels).topk(len(pixels) // _NEUTRAL_CANDIDATES).indices]
        with gate_logits(learner.block) as gates:
            loss = self.recipe.neutral_weight * rmse(learner.translate(worst, at), worst).mean()
        return loss + self.gate_loss(gates, torch.zeros_like(worst[:, :1])) if gates else loss

    @torch.no_grad()
    def validate(self) -> Validation:
        return validate_translation(self.learner, self.domains, self.kid, self.allowance)

    def products(self, name: str) -> dict[str, Task]:
        return {"": self.learner.task(name, self.discriminator, critic_weights=self.feature_loss.critic_weights())}
