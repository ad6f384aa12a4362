"""Undoing a task. A critic alone finds no way to take stripes off, so the block first learns from made pairs."""

import torch
from torch import Tensor
from torch.nn import functional as F

from polcli.model.block import rounded_up
from polcli.model.task import Task
from polcli.team import Team
from polcli.training.basis import Basis
from polcli.training.data.crops import Cropper, Domains
from polcli.training.data.datasets import to_batch
from polcli.training.data.made_pairs import CLEAR_CHANGE, MadePairs
from polcli.training.learner import Learner
from polcli.training.losses.features import FeatureLoss, feature_distance
from polcli.training.losses.pixels import ChangeLoss
from polcli.training.losses.strength import strength_losses
from polcli.training.networks import adversary_optimiser, load_backbone
from polcli.training.objectives.base import Objective
from polcli.training.recipe import ReverseRecipe
from polcli.training.schedule import Position
from polcli.training.validation import Kid, Validation, validate_translation

_UNCHANGED_EVERY = 4  # steps between those in which one pair needs no change
_SHRUNK = (0.25, 0.6)


class Reverse(Objective):
    """The forward task turns target pictures into source pictures. There is no discriminator: n is a strength."""

    def __init__(self, recipe: ReverseRecipe, team: Team, domains: Domains, basis: Basis) -> None:
        super().__init__(recipe, team)
        assert basis.forward
        self.recipe, self.domains = recipe, domains
        self.pairs = MadePairs(domains.target, basis.forward, team.device)
        self.learner = Learner(recipe, basis, basis.init, team.device)
        self.cropper = Cropper(
            recipe.crop, recipe.size, recipe.jitter, 0, self.learner.block.spec.multiple, team.device
        )
        self.kid = Kid(load_backbone(recipe, team.device), self.cropper)
        self.feature_loss = FeatureLoss(recipe, [domains.target], self.cropper, basis.init)
        self.change_loss = ChangeLoss(recipe.change_weight)

        self.register("block", self.learner.weights, self.learner.optimiser)
        self.register("moments", self.feature_loss.moments)
        if critic := self.feature_loss.critic:
            self.register("critic", critic, adversary_optimiser(recipe, critic))

    def begin(self) -> None:
        self.feature_loss.measure_targets()

    def step(self, at: Position) -> dict[str, float]:
        recipe, learner, shift = self.recipe, self.learner, self.feature_loss.shift(at)
        given, wanted = self._draw_pairs(at)
        known = torch.ones_like(given[:, :1])
        judged = at.progress >= recipe.sketch_share
        paired = (len(given) + 1) // 2 if judged else len(given)
        if paired < len(given):
            given[paired:], wanted[paired:], known[paired:] = self._draw_real(len(given) - paired, at)
        path = learner.path(given, learner.draw_grain(given, at))
        results = list(map(learner.autoencoder.decode, path))
        fake = results[-1]
        losses = {"pair": recipe.pair_weight * (known * (fake - wanted).abs()).mean()}
        losses |= strength_losses(learner.iterate, path, results, at)
        if judged:
            # Only what changed is judged, against what the forward task changes. Or a zebra would be turned into grass.
            seen_fake = self.feature_loss.see(fake, _changed(given, fake), shift)
            seen_wanted = self.feature_loss.see(wanted[:paired], known[:paired], shift)
            losses |= self.feature_loss(seen_fake)
            losses["features"] = recipe.pair_weight * feature_distance(seen_fake, seen_wanted)
            losses["change"] = self.change_loss(given, fake)
        figures = self.descend(losses, recipe.learning_rate * at.rate(), "block")
        learner.update_average(at)

        if judged and self.feature_loss.critic:
            made, real = self.cropper.draw([self.pairs] * recipe.batch, at.step, at.rng("target")).chunk(2, 1)
            loss = self.feature_loss.of_critic(seen_fake, self.feature_loss.see(real, _changed(real, made), shift))
            figures |= self.descend({"critic": loss}, recipe.critic_rate, "critic")
        return figures

    @torch.no_grad()
    def _draw_real(self, count: int, at: Position) -> tuple[Tensor, Tensor, Tensor]:
        """Crops of real source pictures; what the block makes of them at a smaller size; and where that counts.

        Real stripes and strokes can be broader than any that the forward task draws. Shrunk, they are familiar.
        """
        rng, side, multiple = at.rng("source"), self.cropper.side, self.learner.block.spec.multiple
        wide = to_batch(
            [self.domains.source.sample(at.step, 2 * side, rng, True) for _ in range(count)], self.team.device
        )
        small = F.interpolate(wide, rounded_up(int(2 * side * rng.uniform(*_SHRUNK)), multiple), mode="area")
        result = self.learner.results(small)[-1]
        both = torch.cat([result, self.recipe.shrunk_weight * _changed(small, result)], 1)
        top, left = rng.integers(side + 1, size=2)
        crops = torch.cat([wide, F.interpolate(both, 2 * side, mode="bilinear")], 1)
        given, wanted, known = crops[..., top : top + side, left : left + side].split(3, 1)
        return given, wanted, known

    def _draw_pairs(self, at: Position) -> tuple[Tensor, Tensor]:
        recipe, rng = self.recipe, at.rng("pairs")
        crops = [self.pairs.varied(at.step, self.cropper.side, recipe.zoom, rng) for _ in range(recipe.batch)]
        made, original = to_batch(crops, self.team.device).chunk(2, 1)
        if self.domains.neutral and at.step % _UNCHANGED_EVERY == 0:
            made[:1] = original[:1] = self.cropper.draw([self.domains.neutral], at.step, rng)
        elif at.step % _UNCHANGED_EVERY == 2:
            made[:1] = original[:1]
        return made, original

    @torch.no_grad()
    def validate(self) -> Validation:
        return validate_translation(self.learner, self.domains, self.kid)

    def products(self, name: str) -> dict[str, Task]:
        return {"": self.learner.task(name, None, critic_weights=self.feature_loss.critic_weights())}


def _changed(before: Tensor, after: Tensor) -> Tensor:
    """(B, 1, H, W), from 0 to 1."""
    change = F.avg_pool2d((after - before).detach().abs().mean(1, keepdim=True), 7, 1, 3, count_include_pad=False)
    return (change / CLEAR_CHANGE).clamp(max=1) ** 2
