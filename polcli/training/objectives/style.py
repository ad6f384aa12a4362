"""Painting photos in the manner of a few pictures. n is a strength, so there is no discriminator."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from polcli.model.block import rounded_up
from polcli.model.task import Task
from polcli.team import Team
from polcli.training.basis import Basis
from polcli.training.data.datasets import Item, Pictures, to_batch
from polcli.training.data.paintings import Paintings
from polcli.training.data.palette import Palette
from polcli.training.data.strokes import Brush
from polcli.training.learner import Learner, drawn_grain
from polcli.training.losses.style import Vgg, content_loss, speckle_loss, style_loss
from polcli.training.objectives.base import Objective
from polcli.training.recipe import StyleRecipe
from polcli.training.schedule import Position
from polcli.training.validation import Validation, to_picture

_SPARE = 8  # VGG sees a crop less this, from a random place, so that nothing can line up with its grid
_TYPICAL_CROPS = 256
_SKETCH_WEIGHT, _CONTENT_WEIGHT, _SPECKLE_WEIGHT = 6, 0.6, 7
_SHOWN, _SHOWN_SIDE = 4, 384


@dataclass(frozen=True)
class _Studio:
    """All that is worked out before the block sees a batch."""

    photos: Pictures
    side: int
    paintings: Paintings
    palette: Palette
    brush: Brush

    def judged_part(self, at: Position) -> tuple[slice, ...]:
        starts = at.rng("judged part").integers(_SPARE + 1, size=2)
        return tuple(slice(start, start + self.side - _SPARE) for start in starts)

    def batch(self, at: Position) -> list[np.ndarray]:
        """Crops, their grain, their underpaintings, and for the judged part of each the likest part of a painting."""
        rng, part = at.rng("crops"), self.judged_part(at)
        crops = [self.photos.sample(at.step, self.side, rng, upright=True) for _ in range(at.recipe.batch)]
        recoloured, grain = list(map(self.palette, crops)), drawn_grain(True, len(crops), self.side, at)
        underpaintings = list(map(self.brush.paint, recoloured, grain))
        likest = [self.paintings.likest(each[part]) for each in recoloured]
        return [np.stack(crops), grain.transpose(0, 2, 3, 1), np.stack(underpaintings), np.stack(likest)]


class Style(Objective):
    def __init__(
        self, recipe: StyleRecipe, team: Team, photos: Pictures, val: Pictures, styles: Sequence[Item], basis: Basis
    ) -> None:
        super().__init__(recipe, team)
        self.recipe, self.val = recipe, val
        self.learner = Learner(recipe, basis, basis.init, team.device)
        self.side = rounded_up(recipe.crop, self.learner.block.spec.multiple)
        rng = np.random.default_rng(0)
        typical = [photos.sample(step, self.side - _SPARE, rng, upright=True) for step in range(_TYPICAL_CROPS)]
        paintings = Paintings([path for (path,) in styles], recipe.target_size, typical)
        windows = paintings.typical(_TYPICAL_CROPS)
        palette = Palette(windows, typical, recipe.palette, recipe.saturation)
        self.studio = _Studio(photos, self.side, paintings, palette, Brush.of(windows, recipe))
        self.batches = self.feed(self.studio.batch)
        self.vgg = Vgg(recipe, team.device)
        self.register("block", self.learner.weights, self.learner.optimiser)

    def step(self, at: Position) -> dict[str, Tensor]:
        recipe, learner = self.recipe, self.learner
        pixels, grain, underpainting, painting = self.batches(at)
        _, painted, losses = learner.by_strengths(pixels, at, grain)
        losses["sketch"] = _SKETCH_WEIGHT * F.l1_loss(painted, underpainting)
        if at.progress >= recipe.sketch_share:
            rows, columns = self.studio.judged_part(at)
            part = np.s_[..., rows, columns]
            losses |= self._surface_losses(painted[part], underpainting[part], painting)
        figures = self.descend(losses, recipe.learning_rate * at.rate(), "block")
        learner.update_average(at)
        return figures

    def _surface_losses(self, result: Tensor, underpainting: Tensor, painting: Tensor) -> dict[str, Tensor]:
        of_result, of_underpainting, of_painting = map(self.vgg, (result, underpainting, painting))
        return {
            "style": style_loss(of_result, [(1, of_underpainting), (self.recipe.style_weight, of_painting)]),
            "content": _CONTENT_WEIGHT * content_loss(of_result, of_underpainting),
            "speckle": _SPECKLE_WEIGHT * speckle_loss(result),
        }

    @torch.no_grad()
    def validate(self) -> Validation:
        """No figure says that a painting is good, so there is only the sheet."""
        side = rounded_up(min(_SHOWN_SIDE, 3 * self.side), self.learner.block.spec.multiple)
        photos = (to_batch([self.val.middle(index, side)], self.team.device) for index in range(len(self.val))[:_SHOWN])
        rows = [[(f"n = {n}", to_picture(each)) for n, each in enumerate(self.learner.results(x))] for x in photos]
        return Validation({}, rows)

    def products(self, name: str) -> dict[str, Task]:
        return {"": self.learner.task(name, None)}
