"""Losses that compare pixels. Pictures are (B, 3, H, W) from 0 to 1, and G is a translation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from torch import Tensor
from torch.nn import functional as F

Translate = Callable[[Tensor], Tensor]

_RANGE_WEIGHT = 10
_TONE_SHARE = 0.25


def rmse(output: Tensor, target: Tensor) -> Tensor:
    """For each picture, so that light damage weighs as much as heavy. The floor is about 60 dB."""
    return ((output - target).square().mean((1, 2, 3)) + 1e-6).sqrt()


def psnr(output: Tensor, target: Tensor) -> Tensor:
    return -20 * rmse(output, target).log10()


@dataclass(frozen=True)
class RestorationLoss:
    """The last result's error, and a share of each earlier one's, which makes every n a usable result."""

    early_weight: float

    def __call__(self, results: Sequence[Tensor], clean: Tensor) -> Tensor:
        *early, last = (rmse(result, clean).mean() for result in results)
        return last + self.early_weight * sum(early)


@dataclass(frozen=True)
class ChangeLoss:
    """‖G(x) − x‖₁, with more beside the subject; and what lies beyond 0 to 1, which a file cannot hold."""

    weight: float
    background_weight: float = 0

    def __call__(self, source: Tensor, fake: Tensor, subject: Tensor | float = 1) -> Tensor:
        change = (fake - source).abs() * (self.weight + self.background_weight * (1 - subject))
        return change.mean() + _RANGE_WEIGHT * (fake - fake.clamp(0, 1).detach()).abs().mean()


@dataclass(frozen=True)
class IdentityLoss:
    """‖G(x) − x‖ where x needs no change: in CycleGAN's L1, or in the L2 norm of the paper's Equation 1."""

    weight: float
    squared: bool = False

    def __call__(self, translate: Translate, pixels: Tensor) -> Tensor:
        result = translate(pixels)
        return self.weight * (rmse(result, pixels).mean() if self.squared else F.l1_loss(result, pixels))


@dataclass(frozen=True)
class CycleLoss:
    """‖G_BA(G_AB(a)) − a‖₁."""

    weight: float

    def __call__(self, translate_back: Translate, fake: Tensor, real: Tensor) -> Tensor:
        return self.weight * F.l1_loss(translate_back(fake), real)


@dataclass(frozen=True)
class TransplantLoss:
    """‖G(b + (a − G(a))) − b‖₁: what was taken out of a source picture damages a target one, making a pair."""

    weight: float

    def __call__(self, translate: Translate, source: Tensor, fake: Tensor, real: Tensor) -> Tensor:
        restored = translate((real + (source - fake).detach()).clamp(0, 1))
        # Any change that is always made would pass that test, so tone and colour are held where they were.
        drift = F.avg_pool2d(fake - source, 8).abs().mean()
        return self.weight * (F.l1_loss(restored, real) + _TONE_SHARE * drift)
