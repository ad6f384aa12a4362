"""Pictures that are computed a region at a time, so that a large one never exists in floats."""

import math
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from polcli.images.picture import full_scale, to_float
from polcli.inference.engines import Embedding, Engine
from polcli.inference.steps import ChainStep
from polcli.inference.tiling import Box, tiles
from polcli.model.powers import power

_TILE_SIDE = 1536
_SMALLEST_TILE = 64
_RESIZED_IN_FLOATS = 1 << 22  # pixels; shrinking more than this averages away the rounding


class View(ABC):
    whole: Box

    @abstractmethod
    def regions(self, boxes: Sequence[Box]) -> np.ndarray:
        """New float32 (B, 3, h, w), about 0 to 1 but not clipped. The boxes have one `layout`."""

    def layout(self, box: Box) -> object:
        """Equal for boxes that can share a batch."""
        return box.size

    def default_tile(self) -> int:
        return _TILE_SIDE

    def pieces(self, region: Box, tile: int | None, batch_size: int) -> Iterator[tuple[Box, np.ndarray]]:
        """All of `region`, a tile (3, h, w) at a time. Out of memory, it goes on with smaller tiles."""
        alike: dict[object, list[Box]] = defaultdict(list)
        for box in tiles(region, self.default_tile() if tile is None else tile):
            alike[self.layout(box)].append(box)
        waiting = [boxes[at : at + batch_size] for boxes in alike.values() for at in range(0, len(boxes), batch_size)]
        waiting.sort(key=lambda batch: self.needed(batch[0]).area)  # largest first, so that its buffers serve the rest
        too_large = math.inf
        while waiting:
            batch = waiting.pop()
            area = len(batch) * batch[0].area
            if area < too_large:
                try:
                    yield from zip(batch, self.regions(batch), strict=True)
                    continue
                except MemoryError:
                    if area <= _SMALLEST_TILE**2:
                        raise
                    too_large = max(area * 0.75, _SMALLEST_TILE**2 + 1)
            smaller = batch if len(batch) > 1 else tiles(batch[0], -(-max(batch[0].size) // 2))
            waiting += [[box] for box in smaller]

    def needed(self, box: Box) -> Box:
        """What is read to compute `box`."""
        return box

    def stored(self, tile: int | None, batch_size: int) -> "Stored":
        pixels = np.empty((*self.whole.size, 3), np.float32)
        for box, piece in self.pieces(self.whole, tile, batch_size):
            pixels[box.slices()] = piece.transpose(1, 2, 0)
        return Stored(pixels)


class Stored(View):
    """An (H, W, 1 or 3) array of any sample type."""

    def __init__(self, pixels: np.ndarray) -> None:
        self.pixels = pixels
        self.whole = Box(0, 0, *pixels.shape[:2])

    def regions(self, boxes: Sequence[Box]) -> np.ndarray:
        batch = np.empty((len(boxes), 3, *boxes[0].size), np.float32)
        for planes, box in zip(batch, boxes, strict=True):
            planes[:] = self.pixels[box.slices()].transpose(2, 0, 1)
        batch /= full_scale(self.pixels.dtype)
        return batch

    def stored(self, tile: int | None, batch_size: int) -> "Stored":
        return self

    def resized(self, height: int, width: int) -> "Stored":
        pixels = self.pixels if self.whole.area > _RESIZED_IN_FLOATS else to_float(self.pixels)
        method = cv2.INTER_AREA if height * width < self.whole.area else cv2.INTER_LINEAR
        return Stored(cv2.resize(pixels, (width, height), interpolation=method).reshape(height, width, -1))


class Power(NamedTuple):
    """A block, and how often it is applied."""

    step: ChainStep
    engine: Engine
    n: int


def embed(view: View, boxes: Sequence[Box], engine: Engine, multiple: int) -> Embedding:
    """Enc(x), with the last row and column repeated until both sides divide by `multiple`."""
    pixels = view.regions(boxes)
    padding = [(0, -side % multiple) for side in pixels.shape[2:]]
    return engine.encode(np.pad(pixels, [(0, 0), (0, 0), *padding], "edge") if np.any(padding) else pixels)


def hand_over(z: Embedding, before: Sequence[Power], power: Power, boxes: Sequence[Box] = ()) -> Embedding:
    """In place: zero the working memory, unless the task was trained on that of the step before, and start it.

    `boxes` say where in the picture each tile of `z` lies; by default, at its corner.
    """
    step, embedding = power.step, power.step.task.block.embedding
    if before and step.task.after != before[-1].step.task.digest:
        z[:, embedding.pixel_channels :] = 0
    for tile, box in zip(z, boxes or [Box(0, 0, 0, 0)] * len(z), strict=True):
        memory = step.memory(box.top // embedding.stride, box.left // embedding.stride, *tile.shape[1:])
        if memory is not None:
            tile[-len(memory) :] += power.engine.place(memory)
    return z


class Iterated(View):
    """Dec(gᵐ(fⁿ(Enc(x)))) of another view. Each iteration uses up some of a tile's margin, which is cut off."""

    def __init__(self, source: View, powers: Sequence[Power]) -> None:
        self.source, self.powers, self.whole = source, powers, source.whole
        self.multiple = max(each.step.task.block.multiple for each in powers)

    def _needs(self, box: Box) -> list[Box]:
        """What each iteration must leave for the later ones, from the result back to the input."""
        padded = self.whole.grown(0, self.multiple)
        needs = [box.grown(0, self.multiple)]
        for step, _, n in reversed(self.powers):
            for _ in range(n):
                needs.append(needs[-1].grown(step.task.block.reach, step.task.block.multiple).within(padded))
        return [*needs[:-1], needs[-1].grown(0, self.multiple)]

    def needed(self, box: Box) -> Box:
        return self._needs(box)[-1].within(self.whole)

    def layout(self, box: Box) -> object:
        return tuple(each.moved(-box.top, -box.left) for each in (box, self.needed(box), *self._needs(box)))

    def default_tile(self) -> int:
        """Never so small that it would be mostly margin."""
        return max(_TILE_SIDE, 2 * sum(step.task.block.reach * n for step, _, n in self.powers))

    def regions(self, boxes: Sequence[Box]) -> np.ndarray:
        needs = self._needs(boxes[0])
        held, stride = needs.pop(), self.powers[0].step.task.block.embedding.stride
        z = embed(self.source, [self.needed(box) for box in boxes], self.powers[0].engine, self.multiple)

        def f(z: Embedding) -> Embedding:
            nonlocal held
            outer, held = held, needs.pop()
            return engine.step(z)[..., *held.slices(outer, stride)]

        for index, (_, engine, n) in enumerate(self.powers):  # noqa: B007
            places = [held.moved(box.top - boxes[0].top, box.left - boxes[0].left) for box in boxes]
            z = power(f, hand_over(z, self.powers[:index], self.powers[index], places), n)
        return engine.decode(z)[..., *boxes[0].slices(held)]


class Enlarged(View):
    """A picture plus a change that was made at another size. What did not change keeps its detail."""

    def __init__(self, source: Stored, before: Stored, after: Stored) -> None:
        self.source, self.whole = source, source.whole
        self.change = (after.regions([after.whole]) - before.regions([before.whole]))[0]
        self.down, self.across = map(_resizing_matrix, before.whole.size, source.whole.size)

    def regions(self, boxes: Sequence[Box]) -> np.ndarray:
        changes = [self.down[rows] @ self.change @ self.across[columns].T for rows, columns in map(Box.slices, boxes)]
        return self.source.regions(boxes) + np.stack(changes)


def _resizing_matrix(had: int, wanted: int) -> np.ndarray:
    """Resizing an axis is linear, so it is a matrix, of which a region needs only some rows."""
    method = cv2.INTER_CUBIC if wanted > had else cv2.INTER_AREA
    return cv2.resize(np.eye(had, dtype=np.float32), (had, wanted), interpolation=method)
