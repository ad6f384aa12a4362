"""FID, KID and Inception Score, on timm's copy of torchvision's Inception v3.

Published FID uses other Inception weights, so these figures compare only with each other.
"""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from polcli.errors import import_extra
from polcli.images.samples import to_float
from polcli.metrics.backbones import Backbone

NETWORK = "inception_v3.tv_in1k"
CAVEAT = f"FID, KID and Inception Score use timm/{NETWORK}, and are not comparable with published figures."
_SIDE = 299
_MOST_IN_SUBSET = 1000


@dataclass(frozen=True)
class Seen:
    """What the network made of a set of pictures."""

    features: Tensor  # (pictures, 2048)
    logits: Tensor  # (pictures, 1000)


class Inception:
    def __init__(self, device: str) -> None:
        import_extra("torchmetrics", "eval", "FID")
        self.device = device
        self.network = Backbone(NETWORK).network.to(device, memory_format=torch.channels_last)

    @torch.inference_mode()
    def see(self, pictures: Iterable[np.ndarray]) -> Seen:
        """Each (H, W, 3) picture is resized to 299 × 299, bilinearly, and scaled from −1 to 1."""
        features = []
        for picture in pictures:
            pixels = torch.from_numpy(to_float(picture)).permute(2, 0, 1)[None]
            pixels = F.interpolate(pixels, (_SIDE, _SIDE), mode="bilinear", antialias=True).to(self.device)
            features.append(self.network.forward_head(self.network.forward_features(pixels * 2 - 1), pre_logits=True))
        return Seen(torch.cat(features).cpu(), self.network.get_classifier()(torch.cat(features)).cpu())


class _Given(nn.Identity):
    """Stands where torchmetrics expects a network, so that the real one runs once for all three measures."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.num_features = width


def compare(outputs: Seen, target: Seen) -> dict[str, float]:
    """Each set needs two pictures at least."""
    from torchmetrics.image.fid import FrechetInceptionDistance
    from torchmetrics.image.inception import InceptionScore
    from torchmetrics.image.kid import KernelInceptionDistance

    given = _Given(outputs.features.shape[1])
    subset = min(len(outputs.features), len(target.features), _MOST_IN_SUBSET)
    with warnings.catch_warnings(action="ignore", category=UserWarning), torch.random.fork_rng([]):
        torch.manual_seed(0)  # KID's subsets are drawn from the global generator
        fid, kid = FrechetInceptionDistance(given), KernelInceptionDistance(given, subset_size=subset)
        for metric in (fid, kid):
            metric.update(target.features, real=True)
            metric.update(outputs.features, real=False)
        score = InceptionScore(given, splits=1)
        score.update(outputs.logits)
        return {
            "fid": float(fid.compute()),
            "kid": float(kid.compute()[0]),
            "inception_score": float(score.compute()[0]),
        }
