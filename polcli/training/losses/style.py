"""Losses on the early layers of VGG-16, which see strokes and textures and know little of objects."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from polcli.metrics.backbones import Backbone
from polcli.training.networks import mixed_precision, placed
from polcli.training.recipe import Recipe

_LAYERS = (3, 8, 13, 18)  # relu1_2, relu2_2, relu3_2 and relu4_1
_STYLE_SHARES = (0.1, 0.2, 0.35, 0.35)


class Vgg:
    def __init__(self, recipe: Recipe, device: str, levels: int = len(_LAYERS)) -> None:
        self.recipe, self.device = recipe, device
        self.backbone = Backbone("vgg16.tv_in1k")
        self.backbone.network = nn.Sequential(*self.backbone.network.features[: _LAYERS[levels - 1] + 1])
        placed(self.backbone, device)

    def __call__(self, pixels: Tensor) -> list[Tensor]:
        """(B, 3, H, W) from 0 to 1, to the features of each level."""
        x, found = self.backbone.standardise(pixels).contiguous(memory_format=torch.channels_last), []
        with mixed_precision(self.recipe, self.device):
            for index, layer in enumerate(self.backbone.network):
                x = layer(x)
                if index in _LAYERS:
                    found.append(x)
        return found


def _moments(features: Tensor) -> tuple[Tensor, Tensor]:
    """Each picture's means (B, 1, C) and covariances (B, C, C)."""
    rows = features.permute(0, 2, 3, 1).flatten(1, 2)
    mean = rows.mean(1, keepdim=True)
    centred = rows - mean
    return mean.float(), (centred.mT @ centred).float() / rows.shape[1]


def _relative_error(got: Tensor, wanted: Tensor) -> Tensor:
    """For each picture, so that faint strokes weigh as much as bold ones. The floor is for a blank canvas."""
    return ((got - wanted).square().mean((1, 2)) / (wanted.square().mean((1, 2)) + 1e-3)).mean()


def style_loss(result: Sequence[Tensor], paintings: Sequence[tuple[float, Sequence[Tensor]]]) -> Tensor:
    """The squared error of the features' means and covariances, against those of some weighted paintings."""
    errors = []
    for level, share in enumerate(_STYLE_SHARES):
        got = _moments(result[level])
        for weight, painting in paintings:
            errors += [
                weight * share * _relative_error(*pair) for pair in zip(got, _moments(painting[level]), strict=True)
            ]
    return torch.stack(errors).sum()


def content_loss(result: Sequence[Tensor], wanted: Sequence[Tensor]) -> Tensor:
    """The squared error of features at the same places, at the two middle levels."""
    return torch.stack(
        [_relative_error(a.flatten(2), b.flatten(2)).float() for a, b in zip(result[1:3], wanted[1:3], strict=True)]
    ).mean()


def detail_loss(result: Sequence[Tensor], wanted: Sequence[Tensor]) -> Tensor:
    """The like for the features' directions alone, so that faint fur counts as much as a black nose."""
    pairs = ((F.normalize(each.float(), dim=1, eps=1) for each in pair) for pair in zip(result, wanted, strict=True))
    return torch.stack([(a - b).square().sum(1).mean() for a, b in pairs]).sum()


def speckle_loss(result: Tensor) -> Tensor:
    """What alternates from pixel to pixel is no brushwork. The embedding's 2 × 2 patches invite it."""
    return sum((result.diff(n=3, dim=axis).abs().mean() for axis in (2, 3)), result.new_zeros(())) / 8
