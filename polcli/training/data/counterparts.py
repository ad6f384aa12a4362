"""Stand-ins for the pairs that `train multi` lacks: a sketch of each picture in every other domain.

A vision transformer's patches correspond across species, eye to eye. The pictures of the other domain that are nearest
in pose and tone are warped onto the source and averaged. That is blurred, but its parts are in the right places.
"""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from polcli.images.samples import to_bytes
from polcli.metrics.backbones import Backbone
from polcli.training.data.datasets import Pictures, to_batch
from polcli.training.data.subject import describe_patches, split_patches, square

_SEEN_SIDE, _SIDE = 168, 64
_PICTURES_AT_ONCE, _MOST_CANDIDATES, _NEAREST = 8, 1000, 6
_TONE_WEIGHT = 0.7
_TEMPERATURE = 0.04
_STIFFNESS = 0.5

Precision = AbstractContextManager[object]
_FULL = nullcontext()


class Described(NamedTuple):
    pixels: Tensor  # (N, 3, side, side)
    patches: Tensor  # (N, h, w, C): unit vectors, without what the whole domain shares
    subject: Tensor  # (N, h, w), from 0 to 1

    def with_mirror_images(self) -> "Described":
        return Described(*(torch.cat([each, each.flip(axis)]) for each, axis in zip(self, (3, 2, 2), strict=True)))

    def tones(self) -> Tensor:
        return F.adaptive_avg_pool2d(self.pixels, 6).flatten(1)

    def cut_outs(self, chosen: Tensor) -> Tensor:
        """Pixels, with the subject as a fourth channel."""
        subject = F.avg_pool2d(self.subject[chosen, None], 3, 1, 1, count_include_pad=False)
        return torch.cat([self.pixels[chosen], F.interpolate(subject, self.pixels.shape[2:], mode="bilinear")], 1)


def _describe(pictures: Pictures, indices: range, backbone: Backbone, device: str, precision: Precision) -> Described:
    batches = (indices[start : start + _PICTURES_AT_ONCE] for start in range(0, len(indices), _PICTURES_AT_ONCE))
    seen = (to_batch([square(pictures, i, _SEEN_SIDE) for i in batch], device) for batch in batches)
    with precision:
        patches = torch.cat([describe_patches(backbone, each) for each in seen])
    direction, offset = split_patches(patches)
    subject = ((patches @ direction - offset - 0.2) * 2).nan_to_num(1).clamp(0, 1)
    centre = torch.tensordot(subject, patches, 3) / subject.sum()
    pixels = to_batch([square(pictures, i, _SIDE) for i in indices], "cpu")
    return Described(pixels, F.normalize(patches - centre, dim=3), subject)


def _warps(patches: Tensor, subject: Tensor, others: Tensor) -> Tensor:
    """For each of `others`, the affine map (2, 3) from the places of a picture's patches to those of their likes."""
    places = F.affine_grid(torch.eye(2, 3)[None], [1, 1, *subject.shape], False).flatten(0, 2)
    likeness = patches.flatten(0, 1) @ others.flatten(1, 2).mT
    # Only patches that choose each other are trusted. With none, the map is the identity.
    trust = (likeness / _TEMPERATURE).softmax(2) * (likeness / _TEMPERATURE).softmax(1)
    trust = trust * likeness.relu() * subject.reshape(-1, 1)
    here = F.pad(places, (0, 1), value=1)
    normal = here.T @ (trust.sum(2, keepdim=True) * here) + _STIFFNESS * torch.eye(3)
    return torch.linalg.solve(normal, here.T @ trust @ places + _STIFFNESS * torch.eye(3, 2)).mT


def sketch(source: Described, target: Described) -> Tensor:
    """For each source picture, RGBA to lay over it. The alpha covers the old subject and the new."""
    target = target.with_mirror_images()
    pose = (source.patches * source.subject[..., None]).flatten(1) @ target.patches.flatten(1).T
    tone = torch.cdist(source.tones(), target.tones())
    pose, tone = (each / (each.std(1, correction=0, keepdim=True) + 1e-6) for each in (pose, tone))
    sketches = source.cut_outs(torch.arange(len(pose)))
    for index, nearest in enumerate((pose - _TONE_WEIGHT * tone).argsort(1, descending=True)[:, :_NEAREST]):
        others = target.cut_outs(nearest)
        warps = _warps(source.patches[index], source.subject[index], target.patches[nearest])
        grid = F.affine_grid(warps, list(others.shape), False)
        mean = F.grid_sample(others, grid, "bilinear", "border", False).mean(0)
        sketches[index] = torch.cat([mean[:3], (mean[3:].maximum(sketches[index, 3:]) * 1.3).clamp(max=1)])
    return sketches


@torch.no_grad()
def find_counterparts(
    domains: Sequence[Pictures], network: str, device: str, precision: Precision = _FULL
) -> list[np.ndarray]:
    """For each domain, uint8 (pictures, 64, 64, 4 × domains). A picture's sketch in its own domain is transparent."""
    backbone = Backbone(network, img_size=_SEEN_SIDE, dynamic_img_pad=True).to(device)
    # A large domain is taken in evenly spread parts, of which the first gives the candidates.
    counts = [-(-len(each) // _MOST_CANDIDATES) for each in domains]
    parts = [[range(k, len(each), count) for k in range(count)] for each, count in zip(domains, counts, strict=True)]
    candidates = [
        _describe(each, part[0], backbone, device, precision) for each, part in zip(domains, parts, strict=True)
    ]
    found = [np.zeros((len(each), _SIDE, _SIDE, 4 * len(domains)), np.uint8) for each in domains]
    for own, pictures in enumerate(domains):
        for part in parts[own]:
            source = _describe(pictures, part, backbone, device, precision) if part.start else candidates[own]
            for other in set(range(len(domains))) - {own}:
                sketches = sketch(source, candidates[other]).permute(0, 2, 3, 1).numpy()
                found[own][part, ..., 4 * other : 4 * other + 4] = to_bytes(sketches)
    return found
