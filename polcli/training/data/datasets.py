"""Folders of pictures as streams of crops, in bounded memory."""

from collections import OrderedDict
from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor

from polcli.images.folders import list_pictures, match_pairs
from polcli.images.read import read_alike, upright_size
from polcli.images.samples import to_float

# A picture, or the source and target of a pair.
Item = tuple[Path, ...]

MEMORY = 2 << 30
_STEPS_PER_NEW_PICTURE = 4
_ENOUGH_TO_HOLD_BACK = 16


def singles(folder: Path) -> list[Item]:
    return [(path,) for path in list_pictures(folder)]


def pairs(source: Path, target: Path) -> list[Item]:
    """Pictures matched by stem, each pair of one size."""
    return list(match_pairs(source, target, both_ways=True))


def hold_back(items: list[Item], most: int) -> tuple[list[Item], list[Item]]:
    """Training and validation items. A small set is all needed for training, so it serves as both."""
    if len(items) < _ENOUGH_TO_HOLD_BACK:
        return items, items
    held = items[:: max(10, len(items) // most)][:most]
    return [item for item in items if item not in held], held


def to_batch(pictures: Sequence[np.ndarray], device: str) -> Tensor:
    """(H, W, C) arrays to one (B, C, H, W) tensor."""
    return torch.from_numpy(np.stack(pictures)).to(device).permute(0, 3, 1, 2)


def with_mask(crops: Tensor) -> tuple[Tensor, Tensor]:
    """Pixels and their subject's mask. Where there is no mask, all is subject."""
    return crops[:, :3], crops[:, 3:] if crops.shape[1] > 3 else torch.ones_like(crops[:, :1])


class Pictures:
    """Items at the working size. A pair is one array of six channels, so that it is cut alike.

    When the items do not fit in `memory`, crops come from a window of them that slides with the step:
    a large set then costs one decoding every few steps, and still depends on nothing but the step.
    """

    def __init__(
        self, items: list[Item], size: int, memory: int = MEMORY, to_restore: bool = False, lazy: bool = False
    ) -> None:
        self.items = items
        self.size = size
        self.memory = memory
        self.to_restore = to_restore  # counts are then mapped as they are for a restoration task
        self.masks: Callable[[int], np.ndarray] | None = None  # an item's maps, stretched over it as further channels
        self._order = np.random.default_rng(0).permutation(len(items))
        self._cache: OrderedDict[int, np.ndarray] = OrderedDict()
        self._cached_bytes = 0
        area = np.mean([np.prod(self._working_size(*upright_size(item[0]))) for item in items])
        self._window = int(np.clip(memory / (area * 4 * len(items[0])), 1, len(items)))
        if self._window == len(items) and not lazy:  # a damaged file then shows before the run starts
            for index in range(len(items)):
                self._load(index)

    def __len__(self) -> int:
        return len(self.items)

    def _working_size(self, height: int, width: int) -> tuple[int, int]:
        scale = self.size / min(height, width) if self.size else 1
        return round(height * scale), round(width * scale)

    def _read(self, index: int) -> np.ndarray:
        layers = read_alike(self.items[index], self.to_restore)
        height, width = self._working_size(*layers[0].shape[:2])
        method = cv2.INTER_AREA if height < len(layers[0]) else cv2.INTER_CUBIC
        layers = [cv2.resize(layer, (width, height), interpolation=method) for layer in layers]
        if len({layer.dtype for layer in layers}) > 1:
            layers = [to_float(layer) for layer in layers]
        return np.dstack(layers)

    def _load(self, index: int) -> np.ndarray:
        if index not in self._cache:
            self._cache[index] = self._read(index)
            self._cached_bytes += self._cache[index].nbytes
            while self._cached_bytes > self.memory and len(self._cache) > 1:
                self._cached_bytes -= self._cache.popitem(last=False)[1].nbytes
        self._cache.move_to_end(index)
        return self._cache[index]

    def _cut(self, index: int, side: int, down: float, across: float, masked: bool = True) -> np.ndarray:
        picture = self._load(index)
        height, width = picture.shape[:2]
        top, left = int(down * (max(0, height - side) + 1)), int(across * (max(0, width - side) + 1))
        region = np.s_[top : top + side, left : left + side]
        crop = to_float(picture[region])
        if self.masks and masked:
            crop = np.dstack([crop, to_float(cv2.resize(self.masks(index), (width, height))[region])])
        short = [(0, side - length) for length in crop.shape[:2]]
        return np.pad(crop, [*short, (0, 0)], "symmetric") if min(height, width) < side else crop

    def whole(self, index: int) -> np.ndarray:
        """Item `index` as float32 (H, W, C) from 0 to 1."""
        return to_float(self._load(index))

    def middle(self, index: int, side: int) -> np.ndarray:
        """The middle of item `index`, without masks. A smaller picture is mirrored to fill it."""
        return self._cut(index, side, 0.5, 0.5, masked=False)

    def sample(self, step: int, side: int, rng: np.random.Generator, upright: bool = False) -> np.ndarray:
        """A random crop, mirrored at random and, unless `upright`, turned."""
        index = self._order[(step // _STEPS_PER_NEW_PICTURE + rng.integers(self._window)) % len(self)]
        crop = self._cut(int(index), side, rng.random(), rng.random())
        crop = crop[:, ::-1] if rng.random() < 0.5 else crop
        return np.ascontiguousarray(crop if upright else np.rot90(crop, int(rng.integers(4))))
