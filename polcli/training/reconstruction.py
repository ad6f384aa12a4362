"""Learning an autoencoder, as the paper does: Adam on the squared error of the pixels."""

import torch
from torch.nn import functional as F

from polcli.model.architecture import AutoencoderSpec
from polcli.model.modules import Autoencoder, arrays, load_arrays
from polcli.model.space import Space
from polcli.team import Team
from polcli.training.data.datasets import Pictures, to_batch
from polcli.training.objective import Objective, Validation, to_picture
from polcli.training.paired import rmse
from polcli.training.recipe import Recipe
from polcli.training.schedule import Position

_VALIDATION_SIDE = 256


class Reconstruction(Objective):
    def __init__(self, recipe: Recipe, team: Team, train: Pictures, val: Pictures, init: Space | None) -> None:
        super().__init__(recipe, team)
        self.train, self.val = train, val
        self.autoencoder = Autoencoder(AutoencoderSpec(recipe.widths))
        if init:
            load_arrays(self.autoencoder, init.weights)
        self.register("autoencoder", self.autoencoder)
        self.optimisers["autoencoder"] = torch.optim.Adam(self.autoencoder.parameters(), betas=(recipe.momentum, 0.999))
        self.shared = self.share(self.autoencoder)

    def _fitted(self, side: int) -> int:
        side = min(side, self.recipe.size or side)
        return side + -side % self.autoencoder.spec.stride

    def step(self, at: Position) -> dict[str, float]:
        recipe, rng = self.recipe, at.data_rng()
        crops = [self.train.sample(at.step, self._fitted(recipe.crop), rng, upright=True) for _ in range(recipe.batch)]
        pixels = to_batch(crops, self.team.device)
        with self.mixed_precision():
            output = self.shared(pixels)
        error = self.descend(F.mse_loss(output.float(), pixels), recipe.learning_rate * at.rate(), "autoencoder")
        return {"rmse": error**0.5 * 255}

    @torch.no_grad()
    def validate(self) -> Validation:
        psnr, sheet = [], []
        for index in range(len(self.val)):
            pixels = to_batch([self.val.middle(index, self._fitted(_VALIDATION_SIDE))], self.team.device)
            output = self.autoencoder(pixels).clamp(0, 1)
            psnr.append(float(-20 * rmse(output, pixels).log10()))
            if index < 6:
                sheet.append([("input", to_picture(pixels[0])), (f"{psnr[-1]:.2f} dB", to_picture(output[0]))])
        mean = sum(psnr) / len(psnr)
        return Validation({"psnr": mean}, sheet, loss=-mean)

    def products(self, name: str) -> dict[str, Space]:
        return {"": Space(arrays(self.autoencoder))}
