"""Learning an autoencoder, as the paper does: Adam on the squared error of the pixels."""

from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from polcli.model import formula
from polcli.model.autoencoder import AutoencoderSpec, Space
from polcli.model.block import rounded_up
from polcli.model.modules import Autoencoder, arrays, load_arrays
from polcli.team import Team
from polcli.training.data.datasets import Pictures, to_batch
from polcli.training.losses.pixels import psnr
from polcli.training.networks import mixed_precision, placed
from polcli.training.objectives.base import Objective
from polcli.training.recipe import Recipe
from polcli.training.schedule import Position
from polcli.training.validation import Validation, to_picture

_VALIDATION_SIDE = 256


class Reconstruction(Objective):
    def __init__(self, recipe: Recipe, team: Team, train: Pictures, val: Pictures, init: Space | None) -> None:
        super().__init__(recipe, team)
        self.recipe, self.train, self.val = recipe, train, val
        self.autoencoder = placed(Autoencoder(AutoencoderSpec(recipe.widths)), team.device)
        if init:
            load_arrays(self.autoencoder, init.weights)
        optimiser = torch.optim.Adam(self.autoencoder.parameters(), betas=(recipe.momentum, 0.999))
        self.register("autoencoder", self.autoencoder, optimiser)
        self.crops = self.feed(partial(_crops, train, self._fitted(recipe.crop)))

    def _fitted(self, side: int) -> int:
        return rounded_up(min(side, self.recipe.size or side), self.autoencoder.spec.stride)

    def step(self, at: Position) -> dict[str, Tensor]:
        recipe, (pixels,) = self.recipe, self.crops(at)
        with mixed_precision(recipe, self.team.device):
            output = formula.result(self.autoencoder, [], pixels)
        losses = {"squared_error": F.mse_loss(output.float(), pixels)}
        return self.descend(losses, recipe.learning_rate * at.rate(), "autoencoder")

    @torch.no_grad()
    def validate(self) -> Validation:
        figures, sheet = [], []
        for index in range(len(self.val)):
            pixels = to_batch([self.val.middle(index, self._fitted(_VALIDATION_SIDE))], self.team.device)
            output = formula.result(self.autoencoder, [], pixels).clamp(0, 1)
            figures.append(float(psnr(output, pixels)))
            if index < 6:
                sheet.append([("input", to_picture(pixels)), (f"{figures[-1]:.2f} dB", to_picture(output))])
        mean = sum(figures) / len(figures)
        return Validation({"psnr": mean}, sheet, loss=-mean)

    def products(self, name: str) -> dict[str, Space]:
        return {"": Space(arrays(self.autoencoder))}


def _crops(pictures: Pictures, side: int, at: Position) -> list[np.ndarray]:
    rng = at.rng("crops")
    return [np.stack([pictures.sample(at.step, side, rng, upright=True) for _ in range(at.recipe.batch)])]
