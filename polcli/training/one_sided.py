"""One block, taught on the features of a frozen backbone. A penalty on change stands in for the round trip."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from polcli.model.task import Task
from polcli.team import Team
from polcli.training.adversarial import range_loss
from polcli.training.blocks import Basis
from polcli.training.critic import adversarial_loss
from polcli.training.data.datasets import to_batch, with_mask
from polcli.training.data.subject import find_subjects
from polcli.training.recipe import Recipe
from polcli.training.schedule import Position
from polcli.training.teacher import Teacher
from polcli.training.unpaired import Domains, Unpaired

_GATE_WEIGHT = 4
_TONE_SHARE = 0.25
_OCCASIONALLY = 4  # steps between the terms that need not be in every one


class OneSided(Unpaired):
    """With `subject` in the recipe, masks tell the critic where to look and the block where to act."""

    def __init__(self, recipe: Recipe, team: Team, domains: Domains, basis: Basis) -> None:
        super().__init__(recipe, team, domains, basis)
        self.teacher = Teacher(self, [domains.target])
        self.discriminator = self.add_discriminator("discriminator", basis.init)
        self.judge = self.share(self.discriminator)
        self.masks: list[Tensor] = []

    def state_dict(self) -> dict[str, Any]:
        return {**super().state_dict(), "masks": self.masks}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self.masks = state["masks"]

    def begin(self) -> None:
        if self.recipe.subject:
            sets = (self.domains.source, self.domains.target)
            self.masks = self.masks or [find_subjects(each, self.recipe.subject, self.team.device) for each in sets]
            for pictures, masks in zip(sets, self.masks, strict=True):
                pictures.masks = masks.numpy()
        self.teacher.begin()

    @contextmanager
    def _watching_gate(self) -> Iterator[list[Tensor]]:
        logits: list[Tensor] = []
        if not self.recipe.gated:
            yield logits
            return
        gate = self.learner.block.get_submodule("gate")
        with gate.register_forward_hook(lambda _, __, output: logits.append(output)):
            yield logits

    def step(self, at: Position) -> dict[str, float]:
        recipe, domains = self.recipe, self.domains
        wanted = [(each, recipe.batch) for each in (domains.source, domains.target, domains.source)]
        crops = self.draw(at, *wanted, (domains.neutral or domains.target, 1))
        (source, subject), (real, real_subject), practice, (neutral, _) = map(with_mask, crops)
        attention, real_attention = (self.teacher.attention(each, at) for each in (subject, real_subject))

        z = self.encode(source, at)
        with self._watching_gate() as gates:
            source, fake = self.autoencoder.decode(z), self.run(self.generator, z, at)
        # The teacher sees no change beside the subject, or the block would earn by adding legs to the grass.
        seen = source.lerp(fake, F.max_pool2d(3 * subject, 3, 1, 1).clamp(max=1)) if recipe.subject else fake
        features, only = self.teacher.features(seen, at), np.zeros(recipe.batch, int)
        loss, losses = self.teacher.judge(features, only, attention)
        change = (fake - source).abs()
        loss = loss + (change * (recipe.change_weight + recipe.background_weight * (1 - subject))).mean()
        loss = loss + range_loss(fake) + self.shift_loss(source, fake, at)
        losses["change"] = change.mean().item() * 255
        if gates and recipe.subject:
            located = _gate_loss(gates, subject) + self._practise_locating(*practice, neutral, at)
            loss = loss + _GATE_WEIGHT * located
            losses["gate"] = located.item() / 2
        if recipe.transplant_weight:
            loss = loss + recipe.transplant_weight * self._transplant_loss(source, fake, real, at)
        if at.step % _OCCASIONALLY == 0 and recipe.identity_weight:
            # ‖G(x) − x‖₁ where x needs no change
            kept = neutral if at.step // _OCCASIONALLY % 2 else real[:1]
            result = self.run(self.generator, self.autoencoder.encode(kept), at)
            loss = loss + recipe.identity_weight * F.l1_loss(result, kept)
        self.descend(loss, recipe.learning_rate * at.rate(), "block")
        self.learner.update_average(at)

        if self.teacher.critic:
            both = features, self.teacher.features(real, at)
            losses |= self.teacher.learn(*both, (only, only), (attention, real_attention), at)
        if at.step % _OCCASIONALLY == 1:
            # Auto-n must work without the backbone, so a small discriminator learns the target from the source.
            # Finished results count as targets: taught to reject them, it would find n = 0 the most real.
            with self.mixed_precision():
                votes = self.judge(self.shifted(torch.cat([source, fake.clamp(0, 1), real]).detach(), at))
            on_input, on_result, on_target = votes.float().chunk(3)
            judged = 2 * adversarial_loss([on_input], False, attention) + adversarial_loss([on_result], True, attention)
            judged = judged + adversarial_loss([on_target], True, real_attention)
            losses["discriminator"] = self.descend(judged, recipe.critic_rate * at.rate(), "discriminator")
        return losses

    def _transplant_loss(self, source: Tensor, fake: Tensor, real: Tensor, at: Position) -> Tensor:
        """‖G(b + (a − G(a))) − b‖₁: what was taken out of a source picture damages a target one, making a pair."""
        damaged = (real + (source - fake).detach()).clamp(0, 1)
        restored = self.run(self.generator, self.autoencoder.encode(damaged), at)
        # Any change that is always made would pass that test, so tone and colour are held where they were.
        return F.l1_loss(restored, real) + _TONE_SHARE * F.avg_pool2d(fake - source, 8).abs().mean()

    def _practise_locating(self, pixels: Tensor, subject: Tensor, neutral: Tensor, at: Position) -> Tensor:
        """One iteration on more pictures. They are recoloured, so that the gate goes by shape and not by hue."""
        if self.domains.neutral:
            pixels, subject = torch.cat([pixels, neutral]), torch.cat([subject, subject[:1] * 0])
        saturation, power = to_batch(
            list(at.data_rng().uniform((0.1, -0.6), (1.3, 0.5), (len(pixels), 1, 1, 2)).astype("float32")),
            self.team.device,
        ).chunk(2, 1)
        pixels = pixels.mean(1, keepdim=True).lerp(pixels, saturation).clamp(0, 1) ** power.exp()
        with self._watching_gate() as gates, self.mixed_precision():
            self.generator(self.autoencoder.encode(pixels), 1)
        return _gate_loss(gates, subject)

    def products(self, name: str) -> dict[str, Task]:
        return {"": self.task(name, self.learner, self.discriminator, critic_weights=self.teacher.weights())}


def _gate_loss(gates: list[Tensor], subject: Tensor) -> Tensor:
    logits = torch.stack(gates).float()
    return F.binary_cross_entropy_with_logits(logits, F.adaptive_avg_pool2d(subject, logits.shape[3]).expand_as(logits))
