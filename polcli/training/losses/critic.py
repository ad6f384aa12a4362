"""Small adversarial heads on the features of a frozen backbone."""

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
        self.branches = branches
        self.layers = nn.Sequential(
            spectral_norm(nn.Conv2d(features.shape[1], _WIDTH, 3, padding=1)),
            nn.LeakyReLU(0.2),
            spectral_norm(nn.Conv2d(_WIDTH, _WIDTH, 3, padding=1, groups=branches)),
            nn.LeakyReLU(0.2),
            nn.Conv2d(_WIDTH, branches * domains, 1, groups=branches),
        )

    def forward(self, features: Tensor) -> Tensor:
        logits = self.layers((features - self.mean.to(features)) / self.spread.to(features))
        return logits.float().unflatten(1, (self.branches, -1))


class Critic(nn.Module):
    def __init__(self, levels: list[Tensor], branches: int, domains: int) -> None:
        super().__init__()
        self.heads = nn.ModuleList(Head(features, branches, domains) for features in levels)

    def forward(self, levels: list[Tensor]) -> list[Tensor]:
        """For each level of the backbone, logits (B, branches, domains, h, w) that a place is a real one of each."""
        return [head(features) for head, features in zip(self.heads, levels, strict=True)]
