"""A loss without an adversary: the Fréchet distance between the features of results and those of the target.

A batch is too small for a covariance, so the results' moments are running averages. The distance's gradient then
draws each feature vector towards its image under the optimal transport from one Gaussian to the other.
"""

import math
from collections.abc import Sequence
from typing import Any, cast

import torch
from torch import Tensor, nn

from polcli.training.soap import to_factorise

# A transport serves so many pictures, or so many large batches. The results' moments remember several such rounds.
_PICTURES_PER_TRANSPORT, _BATCHES_PER_TRANSPORT = 40, 10
_REMEMBERED = 4
_MOST_PLACES = 48 * 48
_RIDGE = 1e-2


def _rows(features: Tensor, where: Tensor) -> tuple[Tensor, Tensor]:
    """(B, C, H, W) to a row for each place, and each row's share of `where`."""
    every = 2 if features[0, 0].numel() > _MOST_PLACES else 1
    places = features.permute(0, 2, 3, 1)[:, ::every, ::every]
    weights = nn.functional.interpolate(where, places.shape[1:3], mode="area").reshape(-1, 1)
    # The root tames the rare, large activations of a ReLU network.
    return (places.flatten(0, 2).float().relu() + 0.1).sqrt(), weights / weights.sum()


def _power(matrix: Tensor, exponent: float) -> Tensor:
    values, vectors = torch.linalg.eigh(matrix)
    return vectors * values.clamp(min=1e-8) ** exponent @ vectors.T


def _transport(start: Tensor, end: Tensor) -> Tensor:
    """The symmetric matrix that moves rows of one covariance least to give them another."""
    root = _power(to_factorise(end), 0.5)  # the product below squares the range of eigenvalues
    return (root @ _power(root @ to_factorise(start) @ root, -0.5) @ root).float().to(start)


def _round(batch: int) -> int:
    return max(_PICTURES_PER_TRANSPORT, _BATCHES_PER_TRANSPORT * batch)


class _Gaussian(nn.Module):
    mean: Tensor
    products: Tensor
    pictures: Tensor

    def __init__(self, width: int, rounds: float) -> None:
        super().__init__()
        self.rounds = rounds
        self.count = 0  # of `pictures`, where it can be read without waiting for the device
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("products", torch.zeros(width, width))
        self.register_buffer("pictures", torch.zeros(()))
        self.register_load_state_dict_post_hook(_Gaussian._recount)

    def _recount(self, _: Any) -> None:
        self.count = int(self.pictures)

    def absorb(self, rows: Tensor, weights: Tensor, pictures: int) -> None:
        self.pictures += pictures
        self.count += pictures
        share = pictures / min(self.count, self.rounds * _round(pictures))
        weighted = rows * weights
        self.mean.lerp_(weighted.sum(0), share)
        self.products.addmm_(rows.T, weighted, beta=1 - share, alpha=share)

    def spread(self) -> Tensor:
        """Of each channel, with a floor for those that hardly vary."""
        spread = (self.products.diag() - self.mean**2).clamp(min=0).sqrt()
        return spread + 0.3 * spread.mean() + 1e-2

    def covariance(self, spread: Tensor) -> Tensor:
        """In units of `spread`."""
        scaled = (self.products - self.mean.outer(self.mean)) / spread.outer(spread)
        return scaled + _RIDGE * torch.eye(len(spread), device=spread.device)


class _Level(nn.Module):
    """`slope` gives the distance's gradient for a row that is centred on the results' mean."""

    slope: Tensor
    spread: Tensor
    distance: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.target, self.results = _Gaussian(width, math.inf), _Gaussian(width, _REMEMBERED)
        self.register_buffer("slope", torch.zeros(width, width))
        self.register_buffer("spread", torch.ones(width))
        self.register_buffer("distance", torch.ones(()))

    def _find_transport(self) -> None:
        spread = self.target.spread()
        target, results = self.target.covariance(spread), self.results.covariance(spread)
        move = torch.eye(len(spread), device=spread.device) - _transport(results, target)
        # ‖μ − μ*‖² + tr(Σ + Σ* − 2 (Σ*^½ Σ Σ*^½)^½), on channels that are scaled by the target's spread
        gap = ((self.results.mean - self.target.mean) / spread).square().sum() + (move @ results * move).sum()
        self.slope.copy_(move / spread.outer(spread))
        self.spread.copy_(spread)
        self.distance.copy_((gap / len(spread) + 1e-6).sqrt())

    def forward(self, features: Tensor, where: Tensor) -> Tensor:
        (rows, weights), results = _rows(features, where), self.results
        with torch.no_grad():
            results.absorb(rows, weights, len(features))
            if (results.count - len(features)) % _round(len(features)) < len(features):
                self._find_transport()
            offset = (results.mean - self.target.mean) / self.spread**2 - results.mean @ self.slope
            gradient = torch.addmm(offset, rows, self.slope).mul_(weights)
        pull = (rows * gradient).sum() / (len(offset) * self.distance)
        return self.distance + pull - pull.detach()


class Frechet(nn.Module):
    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        self.stages = nn.ModuleList(map(_Level, widths))  # one for each level; resume state holds them by this name

    @property
    def knows_target(self) -> bool:
        return bool(self.get_buffer("stages.0.target.pictures"))

    def see_target(self, levels: Sequence[Tensor], where: Tensor) -> None:
        for level, features in zip(self.stages, levels, strict=True):
            cast(_Level, level).target.absorb(*_rows(features, where), len(features))

    def forward(self, levels: Sequence[Tensor], where: Tensor) -> Tensor:
        """Σ over levels of the distance per channel, with the gradient that this batch has on it."""
        return torch.stack([level(features, where) for level, features in zip(self.stages, levels, strict=True)]).sum()
