"""Undoing a task. A critic alone finds no way to take stripes off, so the block first learns from made pairs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from polcli.model.block import rounded_up
from polcli.model.task import Task
from polcli.team import Team
from polcli.training.basis import Basis
from polcli.training.data.colours import relit
from polcli.training.data.crops import Cropper, Domains
from polcli.training.data.made_pairs import CLEAR_CHANGE, MadePairs
from polcli.training.learner import Learner
from polcli.training.losses.features import FeatureLoss, feature_distance
from polcli.training.losses.pixels import ChangeLoss
from polcli.training.networks import adversary_optimiser, load_backbone
from polcli.training.objectives.base import Objective
from polcli.training.recipe import ReverseRecipe
from polcli.training.schedule import Position
from polcli.training.validation import Allowance, Kid, Validation, validate_translation

_UNCHANGED_EVERY = 4  # steps between those in which some pairs need no change
_FADED = 0.2  # the share of pairs that have only part of a pattern
_SHRUNK = (0.25, 0.6)


@dataclass(frozen=True)
class _Crops:
    recipe: ReverseRecipe
    pairs: MadePairs
    domains: Domains
    cropper: Cropper

    def sketched(self, at: Position) -> list[np.ndarray]:
        return [self._varied_pairs(self.recipe.batch, at)]

    def judged(self, at: Position) -> list[np.ndarray]:
        """Varied pairs for half of the batch; real source crops of twice the side; and plain pairs for the critic."""
        batch, rng = self.recipe.batch, at.rng("source")
        wide = [self.domains.source.sample(at.step, 2 * self.cropper.side, rng, True) for _ in range(batch // 2 or 1)]
        (plain,) = self.cropper.batches({"target": (self.pairs, batch)}, at)
        return [self._varied_pairs((batch + 1) // 2, at), np.stack(wide), plain]

    def _varied_pairs(self, count: int, at: Position) -> np.ndarray:
        rng, (rounds, turn) = at.rng("pairs"), divmod(at.step, _UNCHANGED_EVERY)
        crops = np.stack([self.pairs.varied(at.step, self.cropper.side, self.recipe.zoom, rng) for _ in range(count)])
        if self.recipe.pattern:  # or what is left of a real picture's stripes would pass for the original
            fading = rng.uniform(0.2, 0.75, count) * (rng.random(count) < _FADED)
            crops[..., :3] += fading[:, None, None, None] * (crops[..., 3:] - crops[..., :3])
        for crop in crops[: -(-self.recipe.batch // 4)]:
            if self.domains.neutral and turn == 0:
                crop[..., :3] = crop[..., 3:] = self.cropper.one(self.domains.neutral, rounds, rng)
            elif turn == 2:
                crop[..., :3] = crop[..., 3:]
        return crops


class Reverse(Objective):
    """The forward task turns target pictures into source pictures. There is no discriminator: n is a strength."""

    def __init__(self, recipe: ReverseRecipe, team: Team, domains: Domains, basis: Basis) -> None:
        # The forward task runs in OpenVINO, which hangs in a process that was forked after using it.
        super().__init__(recipe, replace(team, workers=0))
        assert basis.forward
        self.recipe, self.domains = recipe, domains
        self.learner = Learner(recipe, basis, basis.init, team.device)
        self.cropper = Cropper(
            recipe.crop, recipe.size, recipe.jitter, 0, self.learner.block.spec.multiple, team.device
        )
        crops = _Crops(recipe, MadePairs(domains.target, basis.forward), domains, self.cropper)
        self.sketched, self.judged = self.feed(crops.sketched), self.feed(crops.judged)
        self.kid = Kid(load_backbone(recipe, team.device), self.cropper)
        self.allowance = Allowance(recipe)
        self.feature_loss = FeatureLoss(recipe, [domains.target], self.cropper, basis.init)
        self.change_loss = ChangeLoss(recipe.change_weight)

        self.register("block", self.learner.weights, self.learner.optimiser)
        self.register("moments", self.feature_loss.moments)
        if critic := self.feature_loss.critic:
            self.register("critic", critic, adversary_optimiser(recipe, critic))

    def begin(self) -> None:
        self.feature_loss.measure_targets()

    def step(self, at: Position) -> dict[str, Tensor]:
        recipe, learner, shift = self.recipe, self.learner, self.feature_loss.shift(at)
        judged = at.progress >= recipe.sketch_share
        pairs, *more = self.judged(at) if judged else self.sketched(at)
        paired, crops = len(pairs), F.pad(pairs, (0, 0, 0, 0, 0, 1), value=1)
        if paired < recipe.batch:
            crops = torch.cat([crops, self._with_own_results(more[0], at)])
        *both, known = crops.split(3, 1)
        given, wanted = self._lit(both, at.rng("light"))
        _, fake, losses = learner.by_strengths(given, at)
        losses["pair"] = recipe.pair_weight * (known * (fake - wanted).abs()).mean()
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
            made, real = self._lit(more[1].chunk(2, 1), at.rng("critic's light"))
            loss = self.feature_loss.of_critic(seen_fake, self.feature_loss.see(real, _changed(real, made), shift))
            figures |= self.descend({"critic": loss}, recipe.critic_rate, "critic")
        return figures

    def _lit(self, pair: Sequence[Tensor], rng: np.random.Generator) -> Sequence[Tensor]:
        return relit(torch.stack(list(pair)), rng).unbind() if self.recipe.pattern else pair

    @torch.no_grad()
    def _with_own_results(self, wide: Tensor, at: Position) -> Tensor:
        """Real source crops, and as further channels what the block makes of them shrunk, and where that counts.

        Real stripes and strokes can be broader than any that the forward task draws. Shrunk, they are familiar.
        """
        rng, side, multiple = at.rng("shrunk"), self.cropper.side, self.learner.block.spec.multiple
        small = F.interpolate(wide, rounded_up(int(2 * side * rng.uniform(*_SHRUNK)), multiple), mode="area")
        result = self.learner.results(small)[-1]
        both = torch.cat([result, self.recipe.shrunk_weight * _changed(small, result)], 1)
        top, left = rng.integers(side + 1, size=2)
        crops = torch.cat([wide, F.interpolate(both, 2 * side, mode="bilinear")], 1)
        return crops[..., top : top + side, left : left + side]

    @torch.no_grad()
    def validate(self) -> Validation:
        return validate_translation(self.learner, self.domains, self.kid, self.allowance)

    def products(self, name: str) -> dict[str, Task]:
        return {"": self.learner.task(name, None, critic_weights=self.feature_loss.critic_weights())}


def _changed(before: Tensor, after: Tensor) -> Tensor:
    """(B, 1, H, W), from 0 to 1."""
    change = F.avg_pool2d((after - before).detach().abs().mean(1, keepdim=True), 7, 1, 3, count_include_pad=False)
    return (change / CLEAR_CHANGE).clamp(max=1) ** 2
