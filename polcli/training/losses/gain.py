"""Teaching a gain discriminator what further iterations would bring, and which specialist a picture is for."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from polcli.model.discriminators import GAIN_UNIT
from polcli.model.modules import GainDiscriminator
from polcli.training.losses.pixels import rmse

_MOST_DECIBELS = 1.5  # beyond this, the decision is clear
_CLASS_WEIGHT = 2


@dataclass(frozen=True)
class GainLoss:
    discriminator: GainDiscriminator
    visible_error: float  # in levels

    def __call__(self, path: Sequence[Tensor], results: Sequence[Tensor], clean: Tensor, classes: Tensor) -> Tensor:
        """`path` and `results` are the embeddings and the pictures at each n from 0."""
        errors = torch.stack([rmse(result, clean) for result in results])
        psnr = -10 * (errors**2 + (self.visible_error / 255) ** 2).log10()
        # gain(n) = max over m > n of PSNR(m) − PSNR(n); after the last iteration there is none.
        gains = torch.stack([psnr[n + 1 :].amax(0) - psnr[n] for n in range(len(path) - 1)] + [psnr[0] * 0])
        targets = torch.asinh(gains.clamp(-_MOST_DECIBELS, _MOST_DECIBELS) / GAIN_UNIT)

        estimates = self.discriminator(torch.cat(list(path[:-1])), torch.cat(list(path[1:])))
        estimated = estimates.gains.unflatten(0, (len(path) - 1, -1))
        wanted = torch.stack([targets[:-1], targets[1:]], -1)[:, :, None].expand_as(estimated)
        misses = F.smooth_l1_loss(estimated, wanted, reduction="none", beta=0.5)
        # The estimate from before an iteration is consulted only for the first, and so are the classes.
        loss = misses[0, ..., 0].mean() + misses[..., 1].mean()
        if self.discriminator.spec.classes:
            logits = estimates.classes[: len(clean)].transpose(1, 2)
            loss = loss + _CLASS_WEIGHT * F.cross_entropy(logits, classes[:, None].expand(-1, logits.shape[2]))
        return loss
