"""Folders of pictures as streams of crops, in bounded memory."""

from collections import OrderedDict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import get_worker_info

from polcli.images.enlarge import enlarged
from polcli.images.folders import list_pictures, match_pairs, scale_of_pairs
from polcli.images.read import read_alike, upright_size
from polcli.images.samples import to_float

# A picture, or the source and target of a pair.
Item = tuple[Path, ...]

MEMORY = 2 << 30
SHARDS = 8
_STEPS_PER_NEW_PICTURE = 4
_ENOUGH_TO_HOLD_BACK = 16


def singles(folder: Path) -> list[Item]:
    return [(path,) for path in list_pictures(folder)]


def pairs(source: Path, target: Path) -> list[Item]:
    """Pictures matched by stem. The targets are as large as the sources, or all larger by one scale."""
    return list(match_pairs(source, target, both_ways=True, scale=scale_of_pairs(source, target)))


def hold_back(items: list[Item], most: int) -> tuple[list[Item], list[Item]]:
    """Training and validation items. A small set is all needed for training, so it serves as both."""
    if len(items) < _ENOUGH_TO_HOLD_BACK:
        return items, items
    held = items[:: max(10, len(items) // most)][:most]
    return [item for item in items if item not in held], held


def sent(values: np.ndarray | Tensor, device: str | torch.device) -> Tensor:
    """On the device, without waiting for the work that is queued there. NumPy's float64 becomes float32."""
    tensor = torch.as_tensor(values)
    tensor = tensor.float() if tensor.is_floating_point() else tensor
    return tensor.pin_memory().to(device, non_blocking=True) if "cuda" in str(device) else tensor.to(device)


def to_batch(pictures: Sequence[np.ndarray], device: str) -> Tensor:
    """(H, W, C) arrays to one (B, C, H, W) tensor."""
    return sent(np.stack(pictures), device).permute(0, 3, 1, 2)


def with_mask(crops: Tensor) -> tuple[Tensor, Tensor]:
    """Pixels and their subject's mask. Where there is no mask, all is subject."""
    return crops[:, :3], crops[:, 3:] if crops.shape[1] > 3 else torch.ones_like(crops[:, :1])


class Pictures:
    """Items at the working size. A pair is one array of six channels, so that it is cut alike.

    When the items do not fit in `memory`, crops come from a window of them that slides with the step:
    a large set then costs one decoding every few steps, and still depends on nothing but the step.
    The steps take turns with `SHARDS` parts of a large set, so that each worker process needs only its own.
    """

    def __init__(
        self, items: list[Item], size: int, memory: int = MEMORY, to_restore: bool = False, lazy: bool = False
    ) -> None:
        self.items = items
        self.size = size
        self.memory = memory
        self.to_restore = to_restore  # counts are then mapped as they are for a restoration task
        self.masks: Callable[[int], np.ndarray] | None = None  # an item's maps, stretched over it as further channels
        self.grid = 1  # crops begin at multiples of it
        self.order = self._sampled = np.random.default_rng(0).permutation(len(items))
        self._cache: OrderedDict[int, np.ndarray] = OrderedDict()
        self._cached_bytes = 0
        area = np.mean([np.prod(self._working_size(*upright_size(item[-1]))) for item in items])
        each = area * 4 * len(items[0])
        self._window = int(np.clip(memory / each, 1, len(items)))
        self._shards = SHARDS if self._window >= SHARDS and SHARDS * len(items) * each > memory else 1
        if self._window == len(items) and not lazy:  # a damaged file then shows before the run starts
            for index in range(len(items)):
                self._load(index)

    def __getstate__(self) -> dict[str, Any]:
        """A worker that is not forked reads its own pictures."""
        return self.__dict__ | {"_cache": OrderedDict(), "_cached_bytes": 0}

    def __len__(self) -> int:
        return len(self.items)

    def _working_size(self, height: int, width: int) -> tuple[int, int]:
        scale = self.size / min(height, width) if self.size else 1
        return round(height * scale), round(width * scale)

    def _read(self, index: int) -> np.ndarray:
        layers = read_alike(self.items[index], self.to_restore)
        if (scale := round(len(layers[-1]) / len(layers[0]))) > 1:
            layers[0] = enlarged(layers[0], scale)
            layers = [each[: min(map(len, layers)), : min(x.shape[1] for x in layers)] for each in layers]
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
            worker = get_worker_info()
            while self._cached_bytes > self.memory / (worker.num_workers if worker else 1) and len(self._cache) > 1:
                self._cached_bytes -= self._cache.popitem(last=False)[1].nbytes
        self._cache.move_to_end(index)
        return self._cache[index]

    def _cut(self, index: int, side: int, down: float, across: float, masked: bool = True) -> np.ndarray:
        picture = self._load(index)
        height, width = picture.shape[:2]
        top, left = int(down * (max(0, height - side) + 1)), int(across * (max(0, width - side) + 1))
        top, left = top - top % self.grid, left - left % self.grid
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

    def sample_only(self, count: int) -> None:
        """The first so many of `order`, which must be all, or no fewer than `SHARDS`."""
        self._sampled = self.order[:count]

    def sample(self, step: int, side: int, rng: np.random.Generator, upright: bool = False) -> np.ndarray:
        """A random crop, mirrored at random and, unless `upright`, turned."""
        shard = self._sampled[step % self._shards :: self._shards]
        first, window = step // (_STEPS_PER_NEW_PICTURE * self._shards), self._window // self._shards
        index = shard[(first + rng.integers(len(shard) if self._window == len(self) else window)) % len(shard)]
        crop = self._cut(int(index), side, rng.random(), rng.random())
        crop = crop[:, ::-1] if rng.random() < 0.5 else crop
        return np.ascontiguousarray(crop if upright else np.rot90(crop, int(rng.integers(4))))
