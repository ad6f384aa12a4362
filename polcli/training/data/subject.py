"""Where the thing that a folder's pictures have in common is, without any labels.

A self-supervised vision transformer describes each patch. The patches are split in two groups, starting
from the guess that subjects sit in the middle, and each picture's colours then sharpen the outline.
"""

from collections.abc import Callable, Iterable
from functools import cache

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from polcli.images.samples import to_bytes
from polcli.metrics.backbones import Backbone
from polcli.training.data.datasets import Pictures, to_batch

_SIDE = 224
_MASK_SIDE = 128
_PICTURES_TO_SPLIT = 128
_COLOUR_BINS = 12
_FEWEST_PIXELS = 20  # from which GrabCut can model colours


def square(pictures: Pictures, index: int, side: int) -> np.ndarray:
    return cv2.resize(pictures.whole(index), (side, side), interpolation=cv2.INTER_AREA)


def describe_patches(backbone: Backbone, pixels: Tensor) -> Tensor:
    """(B, 3, H, W) to unit vectors (B, h, w, C), on the CPU."""
    tokens = backbone.network.forward_features(backbone.standardise(pixels))[:, backbone.network.num_prefix_tokens :]
    return F.normalize(tokens.float(), dim=2).unflatten(1, (round(tokens.shape[1] ** 0.5), -1)).cpu()


class Subjects:
    """The masks of a set's pictures: uint8 (128, 128), 255 on the subject."""

    def __init__(self, pictures: Pictures, network: str, device: str) -> None:
        self.pictures, self.network, self.device = pictures, network, device
        self.masks: dict[int, np.ndarray] = {}

    def find(self, afforded: Callable[[Iterable[int]], Iterable[int]]) -> None:
        """For as many pictures as can be `afforded`. From then on, only those are sampled."""
        masker = cache(self._masker)  # a resumed run may need none
        for index in afforded(self.pictures.order.tolist()):
            if index not in self.masks:
                self.masks[index] = masker()(index)
        self.pictures.masks = self.masks.__getitem__
        self.pictures.sample_only(len(self.masks))

    def stored(self) -> Tensor:
        return torch.from_numpy(np.array([self.masks[index] for index in sorted(self.masks)], np.uint8))

    def restore(self, stored: Tensor) -> None:
        self.masks = dict(zip(sorted(self.pictures.order[: len(stored)].tolist()), stored.numpy(), strict=True))

    def _masker(self) -> Callable[[int], np.ndarray]:
        """From a picture's index to its mask. The network lives only as long as this function."""
        pictures, backbone = self.pictures, Backbone(self.network, img_size=_SIDE).to(self.device)

        @torch.no_grad()
        def describe(index: int) -> Tensor:
            return describe_patches(backbone, to_batch([square(pictures, index, _SIDE)], self.device))[0]

        known = {i: describe(i) for i in range(0, len(pictures), max(1, len(pictures) // _PICTURES_TO_SPLIT))}
        direction, offset = split_patches(torch.stack(list(known.values())))

        def mask(index: int) -> np.ndarray:
            patches = known[index] if index in known else describe(index)
            small = square(pictures, index, _MASK_SIDE)
            return _cut_out(_sharpen((patches @ direction - offset).numpy(), small), small)

        return mask


def split_patches(patches: Tensor) -> tuple[Tensor, Tensor]:
    """Two-means on (pictures, h, w, C). `patch @ direction - offset` is about 1 on subjects and 0 elsewhere."""
    quarter = patches.shape[1] // 4
    chosen = torch.zeros(patches.shape[:3], dtype=torch.bool)
    chosen[:, quarter:-quarter, quarter:-quarter] = True
    for _ in range(10):
        subject, rest = patches[chosen].mean(0), patches[~chosen].mean(0)
        direction = (subject - rest) / (subject - rest).square().sum()
        offset = rest @ direction
        chosen = patches @ direction - offset > 0.5
    return direction, offset


def _sharpen(scores: np.ndarray, picture: np.ndarray) -> np.ndarray:
    """Patches overlap the subject's edge; there, colours that are rarer outside it than inside decide."""
    prior = (cv2.resize(scores, picture.shape[1::-1], interpolation=cv2.INTER_CUBIC) - 0.68) * 9
    bins = (picture.clip(0, 0.999) ** 0.7 * _COLOUR_BINS).astype(int) @ _COLOUR_BINS ** np.arange(3)
    mask = 1 / (1 + np.exp(-prior))
    for _ in range(2):
        inside, outside = (np.bincount(bins.ravel(), weights.ravel()) + 1 for weights in (mask, 1 - mask))
        evidence = np.log(inside / outside * (outside.sum() / inside.sum()) ** 0.5).clip(-3, 3)[bins]
        mask = 1 / (1 + np.exp(-prior - cv2.GaussianBlur(evidence, (0, 0), 0.8)))
    return np.rint((mask * 1.2 - 0.1).clip(0, 1) * 255).astype(np.uint8)


def _cut_out(mask: np.ndarray, picture: np.ndarray) -> np.ndarray:
    """GrabCut snaps the outline to edges. With a halo left round the subject, the block would paint it too."""
    labels = np.select([mask > 127, mask > 0], [cv2.GC_PR_FGD, cv2.GC_PR_BGD], cv2.GC_BGD).astype(np.uint8)
    labels[cv2.erode(mask, np.ones((11, 11), np.uint8)) > 240] = cv2.GC_FGD
    if not _FEWEST_PIXELS < (mask > 127).sum() < mask.size - _FEWEST_PIXELS:
        return mask
    cv2.setRNGSeed(0)
    cv2.grabCut(
        to_bytes(picture),
        labels,
        (0, 0, 1, 1),
        np.zeros((1, 65)),
        np.zeros((1, 65)),
        2,
        cv2.GC_INIT_WITH_MASK,
    )
    # GrabCut tends to lose legs, so what the patches were sure of keeps a little weight.
    return np.where(labels & 1, 255, np.rint((mask / 255) ** 4 * 64)).astype(np.uint8)
