"""Pictures that are computed a region at a time, so that a large one never exists in floats."""

import math
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from polcli.images.picture import to_float
from polcli.inference.engines import engine_for
from polcli.inference.tiling import Box, tiles
from polcli.model.generator import pad_to_multiple, power
from polcli.model.task import Task, shared_autoencoder

_TILE_SIDE = 1024
BATCHES = {"cpu": 1, "mps": 2, "cuda": 4}
_SMALLEST_TILE = 64


class View(ABC):
    whole: Box
    device: torch.device

    @abstractmethod
    def regions(self, boxes: Sequence[Box]) -> Tensor:
        """(B, 3, h, w) from 0 to 1, unclipped. The boxes have one `layout`."""

    def layout(self, box: Box) -> object:
        """Equal for boxes that can share a batch."""
        return box.size

    def least_tile(self) -> int:
        """Below this side, the default tile would be mostly margin."""
        return 0

    def pieces(self, region: Box, tile: int | None) -> Iterator[tuple[Box, Tensor]]:
        """All of `region`, a tile (3, h, w) at a time. Out of memory, it goes on with smaller tiles."""
        side = max(_TILE_SIDE, self.least_tile()) if tile is None else tile
        most = BATCHES[self.device.type]
        alike: dict[object, list[Box]] = defaultdict(list)
        for box in tiles(region, side):
            alike[self.layout(box)].append(box)
        waiting = [boxes[at : at + most] for boxes in alike.values() for at in range(0, len(boxes), most)]
        failed_area = math.inf
        while waiting:
            batch = waiting.pop()
            area = len(batch) * batch[0].area
            if area < failed_area:
                try:
                    yield from zip(batch, self.regions(batch), strict=True)
                    continue
                except (torch.OutOfMemoryError, MemoryError):
                    if area <= _SMALLEST_TILE**2:
                        raise
                    failed_area = max(area * 0.75, _SMALLEST_TILE**2 + 1)
            smaller = batch if len(batch) > 1 else tiles(batch[0], -(-max(batch[0].size) // 2))
            waiting += [[box] for box in smaller]

    def stored(self, tile: int | None) -> "Stored":
        pixels = np.empty((*self.whole.size, 3), np.float32)
        for box, piece in self.pieces(self.whole, tile):
            pixels[box.slices()] = piece.permute(1, 2, 0).cpu().numpy()
        return Stored(pixels, self.device)


class Stored(View):
    """An (H, W, 1 or 3) array of any sample type."""

    def __init__(self, pixels: np.ndarray, device: torch.device) -> None:
        self.pixels, self.device = pixels, device
        self.whole = Box(0, 0, *pixels.shape[:2])

    def regions(self, boxes: Sequence[Box]) -> Tensor:
        batch = to_float(np.stack([self.pixels[box.slices()] for box in boxes]))
        return torch.from_numpy(batch).to(self.device).permute(0, 3, 1, 2).expand(-1, 3, -1, -1)

    def stored(self, tile: int | None) -> "Stored":
        return self

    def resized(self, height: int, width: int) -> "Stored":
        shrinking = height * width < self.whole.area
        pixels = self.pixels if shrinking and self.whole.area > 1 << 24 else to_float(self.pixels)
        resized = cv2.resize(
            pixels, (width, height), interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR
        )
        return Stored(resized.reshape(height, width, -1), self.device)


class Power(NamedTuple):
    """A block, and how often it is applied."""

    task: Task
    n: int


def hand_over(z: Tensor, before: Sequence[Power], task: Task) -> Tensor:
    """The embedding as `task` should get it: with the working memory only if it was trained on it."""
    if not before or (task.after and task.after == before[-1].task.digest):
        return z
    return shared_autoencoder(z.device).forget(z)


class Iterated(View):
    """Dec(gᵐ(fⁿ(Enc(x)))) of another view. Each iteration uses up some of a tile's margin, which is then cut off."""

    def __init__(self, source: View, powers: Sequence[Power]) -> None:
        self.source, self.powers = source, powers
        self.whole, self.device = source.whole, source.device
        self.multiple = max(task.block.spec.multiple for task, _ in powers)
        self.margin = sum(task.block.spec.reach * n for task, n in powers)

    def _needed(self, box: Box, margin: int, multiple: int) -> Box:
        return box.grown(margin, multiple).within(self.whole.grown(0, self.multiple))

    def layout(self, box: Box) -> object:
        outer = self._needed(box, self.margin + self.multiple * len(self.powers), self.multiple)
        return outer.size, str(box.slices(outer))

    def least_tile(self) -> int:
        return 4 * self.margin

    def regions(self, boxes: Sequence[Box]) -> Tensor:
        autoencoder = shared_autoencoder(self.device)
        # Margins are counted back from the result, so that each iteration gets what the later ones need.
        needs = [self._needed(boxes[0], 0, self.multiple)]
        for task, n in reversed(self.powers):
            for _ in range(n):
                needs.append(self._needed(needs[-1], task.block.spec.reach, task.block.spec.multiple))
        held = needs[-1] = self._needed(needs[-1], 0, self.multiple)
        needs.pop()
        first = boxes[0]
        outer = [
            Box(*(a + b - c for a, b, c in zip(held, box, first, strict=True))).within(self.whole)
            for box in boxes
        ]
        z = autoencoder.encode(pad_to_multiple(self.source.regions(outer), self.multiple))

        for index, (task, n) in enumerate(self.powers):
            engine = engine_for(task.block)

            def f(z: Tensor) -> Tensor:
                nonlocal held
                outer, held = held, needs.pop()
                return engine(z)[..., *held.slices(outer, autoencoder.stride)]  # noqa: B023

            z = power(f, hand_over(z, self.powers[:index], task), n)
        return autoencoder.decode(z)[..., *first.slices(held)]


class Enlarged(View):
    """A picture plus a change that was made at another size. What did not change keeps its detail."""

    def __init__(self, source: Stored, before: Stored, after: Stored) -> None:
        self.source, self.whole, self.device = source, source.whole, source.device
        self.change = (after.regions([after.whole]) - before.regions([before.whole]))[0].contiguous()
        # Resizing is linear, so it is a matrix for each axis, of which a region needs only some rows.
        self.down, self.across = (
            torch.from_numpy(
                cv2.resize(
                    np.eye(had, dtype=np.float32),
                    (had, wanted),
                    interpolation=cv2.INTER_CUBIC if wanted > had else cv2.INTER_AREA,
                )
            ).to(self.device)
            for had, wanted in zip(before.whole.size, source.whole.size, strict=True)
        )

    def regions(self, boxes: Sequence[Box]) -> Tensor:
        changes = [
            self.down[rows] @ self.change @ self.across[columns].T for rows, columns in map(Box.slices, boxes)
        ]
        return self.source.regions(boxes) + torch.stack(changes)
