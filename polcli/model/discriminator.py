"""Multi-branch discriminators (arXiv 1901.10895).

A layer of X channels is m independent branches of X/m, which is a convolution with m groups.
Each branch has its own loss in training; their outputs are averaged at run time.
"""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from polcli.model.autoencoder import Autoencoder

# Gains are regressed as asinh(dB / GAIN_UNIT): fine near zero, where the decision falls.
GAIN_UNIT = 0.1


@dataclass(frozen=True)
class DiscriminatorSpec:
    """`gain` stops once fewer than `threshold` dB remain to gain; `patch` picks the n that looks most real."""

    kind: Literal["gain", "patch"]
    widths: tuple[int, ...]
    branches: int = 4
    threshold: float = 0.0

    def build(self) -> "Discriminator":
        return GainDiscriminator(self) if self.kind == "gain" else PatchDiscriminator(self)


class GainDiscriminator(nn.Module):
    """Estimates the PSNR that further iterations would still gain, before and after the latest one."""

    def __init__(self, spec: DiscriminatorSpec) -> None:
        super().__init__()
        self.spec = spec
        layers: list[nn.Module] = [nn.Conv2d(2 * Autoencoder.channels, spec.widths[0], 2, 2)]
        for narrow, wide in zip(spec.widths, spec.widths[1:], strict=False):
            layers += [nn.ReLU(), nn.Conv2d(narrow, wide, 3, 2, 1, groups=spec.branches)]
        self.layers = nn.Sequential(*layers, nn.ReLU())
        self.head = nn.Conv2d(spec.widths[-1], 4 * spec.branches, 1, groups=spec.branches)
        # Until it has learned better it says "go on", so an interrupted run still gives a working task.
        assert self.head.bias is not None
        nn.init.constant_(self.head.bias, 2.0)

    def forward(self, before: Tensor, after: Tensor) -> Tensor:
        """Embeddings (B, C, H, W) to votes (B, branches, 2, 2, places): a weight and a value per estimate."""
        # Light and heavy damage differ a hundredfold, so the change is seen on a logarithmic scale.
        change = torch.asinh((after - before) * 50)
        votes = self.head(self.layers(torch.cat([after, change], 1)))
        return votes.reshape(len(votes), self.spec.branches, 2, 2, -1)

    @staticmethod
    def pool(votes: Tensor) -> Tensor:
        """Votes to (B, branches, 2). The weights let one sharp corner speak for a picture that is all sky."""
        return (votes[:, :, 0].softmax(-1) * votes[:, :, 1]).sum(-1)

    def gains(self, before: Tensor, after: Tensor) -> tuple[float, float]:
        """dB left to gain before and after this iteration, where the batch holds tiles of one picture."""
        votes = torch.cat(list(self(before, after)), -1)[None]
        first, second = (torch.sinh(self.pool(votes).mean((0, 1))) * GAIN_UNIT).tolist()
        return first, second


class PatchDiscriminator(nn.Module):
    """A PatchGAN: says of each patch whether it belongs to the target domain."""

    def __init__(self, spec: DiscriminatorSpec) -> None:
        super().__init__()
        self.spec = spec
        layers: list[nn.Module] = [nn.Conv2d(3, spec.widths[0], 4, 2, 1), nn.LeakyReLU(0.2)]
        for narrow, wide in zip(spec.widths, spec.widths[1:], strict=False):
            layers += [nn.Conv2d(narrow, wide, 4, 2, 1, groups=spec.branches), nn.LeakyReLU(0.2)]
        layers.append(nn.Conv2d(spec.widths[-1], spec.branches, 3, 1, 1, groups=spec.branches))
        self.layers = nn.Sequential(*layers)

    def forward(self, pixels: Tensor) -> Tensor:
        """(B, 3, H, W) from 0 to 1, of any size, to logits (B, branches, h, w)."""
        least = 2 ** len(self.spec.widths)
        short = [max(0, least - side) for side in pixels.shape[2:]]
        return self.layers(F.pad(pixels, (0, short[1], 0, short[0]), mode="replicate") * 4 - 2)

    def score(self, pixels: Tensor) -> float:
        """The mean logit, where the batch holds tiles of one picture. Higher is more like the target."""
        return float(self(pixels.clamp(0, 1)).mean())


Discriminator = GainDiscriminator | PatchDiscriminator
