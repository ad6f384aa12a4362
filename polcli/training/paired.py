"""Learning to restore from pairs: given ones, or clean pictures that are damaged on the fly."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from polcli.model.architecture import GAIN_UNIT, DiscriminatorSpec
from polcli.model.modules import GainDiscriminator, load_arrays
from polcli.model.powers import power, powers
from polcli.model.task import Task
from polcli.team import Team
from polcli.training.blocks import Basis, BlockObjective
from polcli.training.data.datasets import to_batch
from polcli.training.data.pairs import Pairs
from polcli.training.objective import Validation, to_picture
from polcli.training.recipe import Recipe
from polcli.training.schedule import Position
from polcli.training.soap import Soap

_JUDGED_SIDE = 96
_VALIDATION_SIDE = 160
_DISCRIMINATOR_RATE = 2e-3


def rmse(output: Tensor, target: Tensor) -> Tensor:
    """Per picture, so that light damage weighs as much as heavy. The floor is about 60 dB."""
    return ((output - target).square().mean((1, 2, 3)) + 1e-6).sqrt()


class Paired(BlockObjective):
    """The block learns first. In the last part of the budget it is frozen, and its discriminator finishes."""

    def __init__(self, recipe: Recipe, team: Team, train: Pairs, val: Pairs, basis: Basis) -> None:
        super().__init__(recipe, team, basis)
        self.train, self.val, init = train, val, basis.init
        channels = basis.space.spec.channels
        spec = DiscriminatorSpec("gain", recipe.discriminator_widths, recipe.branches, recipe.threshold, channels)
        self.discriminator = GainDiscriminator(spec)
        if init and replace(init.discriminator, threshold=spec.threshold) == spec:
            load_arrays(self.discriminator, init.discriminator_weights)
        self.register("discriminator", self.discriminator)
        self.optimisers["discriminator"] = Soap(self.discriminator.parameters(), 0, (0.9, 0.99))
        self.judge = self.share(self.discriminator)

    def _batch(self, at: Position, count: int, side: int) -> tuple[Tensor, Tensor]:
        rng = at.data_rng()
        side += -side % self.learner.block.spec.multiple
        crops = [self.train.sample(at.step, side, rng) for _ in range(count)]
        batch = to_batch(crops, self.team.device)
        return self.encode(batch[:, :3], at), batch[:, 3:]

    def step(self, at: Position) -> dict[str, float]:
        recipe = self.recipe
        block_ends = 1 - recipe.discriminator_share
        if at.progress >= block_ends:
            z, clean = self._batch(at, max(1, recipe.batch // 2), max(recipe.crop, _JUDGED_SIDE))
            with torch.no_grad():
                path = list(powers(self.learner.averaged, z, recipe.n_max))
            return self._teach_discriminator(path, clean, (1 - at.progress) / recipe.discriminator_share)

        z, clean = self._batch(at, recipe.batch, recipe.crop)
        n, rng = at.iterations(), at.shared_rng()
        overshoot = at.progress >= recipe.progressive and rng.random(3)[2] < recipe.overshoot
        with self.mixed_precision():
            if overshoot:  # start beyond the range, so that more iterations than trained do no harm
                with torch.no_grad():
                    z = power(self.learner.block, z, int(rng.integers(recipe.n_max, 2 * recipe.n_max)))
                n = min(n, 2)
            path = self.generator(z, n)
        *early, last = (rmse(self.autoencoder.decode(z), clean).mean() for z in path[1:])
        self.descend(last + recipe.early_weight * sum(early), recipe.learning_rate * at.rate(block_ends), "block")
        self.learner.update_average(at)
        losses = {"rmse": last.item() * 255}
        if at.progress > block_ends / 2 and n == recipe.n_max and not overshoot:
            losses |= self._teach_discriminator([z.detach() for z in path], clean, 1)
        return losses

    def _teach_discriminator(self, path: list[Tensor], clean: Tensor, rate: float) -> dict[str, float]:
        # gain(n) = max over m > n of PSNR(m) − PSNR(n); after the last iteration there is none.
        psnr = torch.stack([-20 * rmse(self.autoencoder.decode(z), clean).log10() for z in path])
        gains = torch.stack([psnr[n + 1 :].amax(0) - psnr[n] for n in range(len(path) - 1)] + [psnr[0] * 0])
        targets = torch.asinh(gains.clamp(-1.5, 1.5) / GAIN_UNIT)
        estimates = self.judge(torch.cat(path[:-1]), torch.cat(path[1:])).unflatten(0, (len(path) - 1, -1))
        wanted = torch.stack([targets[:-1], targets[1:]], -1)[:, :, None].expand_as(estimates)
        errors = F.smooth_l1_loss(estimates, wanted, reduction="none", beta=0.5)
        # The estimate from before an iteration is consulted only for the first: it tells a clean picture.
        loss = errors[0, ..., 0].mean() + errors[..., 1].mean()
        return {"discriminator": self.descend(loss, _DISCRIMINATOR_RATE * rate, "discriminator")}

    @torch.no_grad()
    def validate(self) -> Validation:
        block, n_max = self.learner.averaged, self.recipe.n_max
        side = _VALIDATION_SIDE + -_VALIDATION_SIDE % block.spec.multiple
        psnr, sheet = [], []
        for index, crop in enumerate(self.val.middles(side)):
            pair = to_batch([crop], self.team.device)
            path = powers(block, self.autoencoder.encode(pair[:, :3]), n_max)
            outputs, clean = torch.cat([self.autoencoder.decode(z) for z in path]).clamp(0, 1), pair[:, 3:]
            psnr.append((-20 * rmse(outputs, clean).log10()).tolist())
            if index < 6:
                shown = sorted({0, 1, (n_max + 1) // 2, n_max})
                row = [(f"n = {n}: {psnr[-1][n]:.2f} dB", to_picture(outputs[n])) for n in shown]
                sheet.append([*row, ("target", to_picture(clean[0]))])
        mean = np.mean(psnr, 0)
        return Validation({"input_psnr": float(mean[0]), "psnr": float(mean[-1])}, sheet)

    def products(self, name: str) -> dict[str, Task]:
        return {"": self.task(name, self.learner, self.discriminator)}
