"""Small adversarial heads on the features of a frozen backbone."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.utils.parametrizations import spectral_norm

_WIDTH = 64


class Head(nn.Module):
    mean: Tensor
    spread: Tensor

    def __init__(self, features: Tensor, branches: int, domains: int) -> None:
        """`features` are those of some target pictures, (B, C, H, W); they set the scale of each channel."""
        super().__init__()
        spread = features.std((0, 2, 3), keepdim=True, correction=0)
        self.register_buffer("mean", features.mean((0, 2, 3), keepdim=True))
        self.register_buffer("spread", spread + 0.1 * spread.mean() + 1e-3)
        self.layers = nn.Sequential(
            spectral_norm(nn.Conv2d(features.shape[1], _WIDTH, 3, padding=1)),
            nn.LeakyReLU(0.2),
            spectral_norm(nn.Conv2d(_WIDTH, _WIDTH, 3, padding=1, groups=branches)),
            nn.LeakyReLU(0.2),
            nn.Conv2d(_WIDTH, branches * domains, 1, groups=branches),
        )

    def forward(self, features: Tensor) -> Tensor:
        return self.layers((features - self.mean.to(features)) / self.spread.to(features)).float()


class Critic(nn.Module):
    def __init__(self, stages: list[Tensor], branches: int, domains: int) -> None:
        super().__init__()
        self.heads = nn.ModuleList(Head(features, branches, domains) for features in stages)

    def forward(self, stages: list[Tensor]) -> list[Tensor]:
        """For each stage of the backbone, logits (B, branches × domains, h, w) that a place is a real one of each."""
        return [head(features) for head, features in zip(self.heads, stages, strict=True)]


def adversarial_loss(verdicts: Sequence[Tensor], real: bool, where: Tensor) -> Tensor:
    """Σ over heads of −log D or −log(1 − D), averaged over branches and, by the weights `where`, over places."""
    losses = []
    for logits in verdicts:
        weights = nn.functional.interpolate(where, logits.shape[2:], mode="area")
        losses.append((nn.functional.softplus(-logits if real else logits) * weights).mean() / weights.mean())
    return torch.stack(losses).sum()
