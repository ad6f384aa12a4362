"""A code for a picture that says where its parts are and what colour they have, but not which domain it is from.

A vision transformer's patches correspond across species, eye to eye. For each pair of domains, canonical correlation
analysis finds the few directions on which corresponding patches agree.
"""

from collections.abc import Sequence
from itertools import combinations

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from polcli.training.data.subject import split_patches

DIRECTIONS = 16
_KIN = 0.3  # cats and dogs have 0.48, and either has 0.19 with flowers
_RIDGE = 0.3  # of the mean variance; it keeps rare directions from passing as shared ones
_COLOUR_BLUR = 3  # a σ, in patches; finer colours would give away the markings of the source's kind


def _whitening(rows: Tensor, ridge: float) -> Tensor:
    """The symmetric one, which turns the axes least."""
    values, vectors = torch.linalg.eigh((rows.T @ rows / len(rows)).double())
    return (vectors * (values + ridge * values.mean() + 1e-8).rsqrt() @ vectors.T).float()


def shared_directions(ones: Tensor, others: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """For two domains' centred patches (pictures, places, C): a projection (C, DIRECTIONS) each, and their kinship.

    That is the mean cosine between a patch and the likest one in a picture of the other domain.
    """
    matches, kinships = [], []
    for index in range(max(len(ones), len(others))):
        one, other = ones[index % len(ones)], others[index % len(others)]
        likeness = F.normalize(one, dim=1) @ F.normalize(other, dim=1).T
        best, there = likeness.max(1)
        kinships.append(best.mean())
        mutual = likeness.argmax(0)[there] == torch.arange(len(one))
        matches.append((one[mutual], other[there[mutual]]))
    a, b = (torch.cat(side) for side in zip(*matches, strict=True))
    for_a, for_b = _whitening(a, _RIDGE), _whitening(b, _RIDGE)
    left, _, right = torch.linalg.svd(for_a @ (a.T @ b / len(a)) @ for_b)
    return for_a @ left[:, :DIRECTIONS], for_b @ right.T[:, :DIRECTIONS], torch.stack(kinships).mean()


def _blurred(colours: Tensor) -> Tensor:
    """(…, side, side, 3)"""
    places = torch.arange(colours.shape[-2])
    weights = (-((places[:, None] - places) ** 2) / (2 * _COLOUR_BLUR**2)).softmax(1)
    return torch.einsum("iy,jx,...yxc->...ijc", weights, weights, colours)


class Parts(nn.Module):
    """Patches are (side, side, C), and colours (side, side, 3). All of it is on the CPU."""

    centres: Tensor
    projections: Tensor
    related: Tensor
    subjects: Tensor
    mean_colours: Tensor
    colour_scales: Tensor

    def __init__(self, domains: int, channels: int) -> None:
        super().__init__()
        self.register_buffer("centres", torch.zeros(domains, channels))
        self.register_buffer("projections", torch.zeros(domains, domains, channels, DIRECTIONS))  # own, other
        self.register_buffer("related", torch.zeros(domains, domains, dtype=torch.bool))
        self.register_buffer("subjects", torch.zeros(domains, channels + 1))  # a direction, and its offset
        self.register_buffer("mean_colours", torch.zeros(domains, 3))
        self.register_buffer("colour_scales", torch.zeros(domains, 3, 3))

    def fit(self, patches: Sequence[Tensor], colours: Sequence[Tensor]) -> None:
        """To a batch from each domain."""
        centred = []
        for own, (described, coloured) in enumerate(zip(patches, colours, strict=True)):
            self.centres[own] = described.mean((0, 1, 2))
            centred.append(described.flatten(1, 2) - self.centres[own])
            direction, offset = split_patches(described)
            self.subjects[own] = torch.cat([direction, offset[None]])
            rows = _blurred(coloured).flatten(0, 2)
            self.mean_colours[own], self.colour_scales[own] = rows.mean(0), _whitening(rows - rows.mean(0), 0.02)
        for a, b in combinations(range(len(patches)), 2):
            self.projections[a, b], self.projections[b, a], kinship = shared_directions(centred[a], centred[b])
            self.related[a, b] = self.related[b, a] = kinship > _KIN

    def forward(self, patches: Tensor, colours: Tensor, own: int) -> Tensor:
        """The codes (domains, DIRECTIONS + 4, side, side) that a picture shares with each domain.

        The last channel is its subject. Colours are relative to its domain's, so an unusual cat gets an unusual dog.
        """
        places = torch.einsum("yxc,dck->dyxk", patches - self.centres[own], self.projections[own])
        tones = (_blurred(colours) - self.mean_colours[own]) @ self.colour_scales[own]
        likeness = patches @ self.subjects[own, :-1] - self.subjects[own, -1]
        subject = ((likeness - 0.2) * 2).nan_to_num(1).clamp(0, 1)
        common = torch.cat([tones, subject[..., None]], 2).expand(len(places), -1, -1, -1)
        return torch.cat([places, common], 3).permute(0, 3, 1, 2)
