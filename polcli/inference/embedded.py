"""A chain of steps as the formula takes it: a coder and powers, which work on tiles that know their place."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from polcli.engines import Embedding, Engine, engine_for
from polcli.engines.cpu import CpuEngine
from polcli.inference.canvas import Canvas
from polcli.inference.chain import Step
from polcli.inference.tiling import Box
from polcli.model.block import rounded_up
from polcli.model.formula import Power
from polcli.model.grain import grain

_LONGEST_LEAP = 4  # iterations; more would spend too much on margins, which do not shrink within a leap
_WORTH_A_LEAP = 600 * 600  # pixels; on fewer, making its graph takes longer than it saves


class Tiles(NamedTuple):
    """A batch of equal regions of one picture, as pixels or as embeddings."""

    values: Embedding
    boxes: list[Box]
    cut: tuple[bool, ...]  # whether the top, left, bottom and right lie inside the picture

    def part(self, first: Box, cell: int = 1) -> Embedding:
        """The region `first` of the first tile, and the like of each other one."""
        return self.values[..., *first.slices(self.boxes[0], cell)]


class Embedder:
    """For steps that share one embedding of `canvas`.

    What an iteration computes near a cut is wrong, and is dropped. So a tile starts with `margin` to spare.
    With `exact` off, each tile is taken for a picture of its own and keeps its size.
    """

    def __init__(self, canvas: Canvas, steps: Sequence[Step], device: str, exact: bool = True) -> None:
        blocks = [each.block for step in steps for each in step.candidates]
        self.canvas, self.device, self.exact = canvas, device, exact
        self.multiple = max(block.multiple for block in blocks)
        self.local = all(block.local for block in blocks)
        self.embedding = blocks[0].embedding
        self.engine = self._engine(steps[0])

    def _engine(self, step: Step) -> Engine:
        return engine_for(step.running, self.device, step.to, self.canvas.is_coarse)

    def _reach(self, step: Step) -> int:
        return rounded_up(step.running.block.reach, self.multiple)

    def margin(self, steps: Sequence[Step]) -> int:
        return sum(self._reach(step) * (step.n or 0) for step in steps)

    def needed(self, box: Box, steps: Sequence[Step]) -> Box:
        """What must be encoded to render `box`."""
        whole = self.canvas.whole
        return box.grown(self.margin(steps), self.multiple).within(whole) if self.local else whole

    def cut(self, box: Box) -> tuple[bool, ...]:
        return tuple(self.exact and side != edge for side, edge in zip(box, self.canvas.whole, strict=True))

    def encode(self, boxes: Sequence[Box]) -> Tiles:
        """The last row and column are repeated until both sides divide by `multiple`."""
        pixels = self.canvas.batch(boxes)
        below, beside = (-side % self.multiple for side in boxes[0].size)
        if below or beside:
            pixels = np.pad(pixels, [(0, 0), (0, 0), (0, below), (0, beside)], "edge")
        padded = [box._replace(bottom=box.bottom + below, right=box.right + beside) for box in boxes]
        return Tiles(self.engine.encode(pixels), padded, self.cut(boxes[0]))

    def decode(self, tiles: Tiles) -> Tiles:
        return tiles._replace(values=self.engine.decode(tiles.values))

    def power(self, step: Step, before: Sequence[Step], n: int) -> Power:
        """`before` are the steps that the embedding has been through."""
        ran = [each for each in before if each.n]
        return Power(partial(self._iterate, step), n, partial(self._enter, step, ran), partial(self._leave, step))

    def chain(self, steps: Sequence[Step]) -> list[Power]:
        return [self.power(step, steps[:index], step.n or 0) for index, step in enumerate(steps)]

    def shortest(self, steps: Sequence[Step]) -> list[Power]:
        """`chain`, where only its end is wanted. If it can, each step takes all of its iterations in one leap."""
        leaps = self.local and self.canvas.whole.area > _WORTH_A_LEAP and isinstance(self.engine, CpuEngine)
        if not (leaps and all(map(_can_leap, steps))):
            return self.chain(steps)
        return [Power(partial(self._leap, step), 1, leave=partial(self._leave, step)) for step in steps]

    def _leap(self, step: Step, tiles: Tiles) -> Tiles:
        engine = self._engine(step)
        assert isinstance(engine, CpuEngine) and step.n
        return self._trimmed(tiles._replace(values=engine.leap(tiles.values, step.n)), self.margin([step]))

    def _iterate(self, step: Step, tiles: Tiles) -> Tiles:
        return self._trimmed(tiles._replace(values=self._engine(step).iterate(tiles.values)), self._reach(step))

    def _trimmed(self, tiles: Tiles, reach: int) -> Tiles:
        top, left, bottom, right = (reach if is_cut else 0 for is_cut in tiles.cut)
        boxes = [Box(box.top + top, box.left + left, box.bottom - bottom, box.right - right) for box in tiles.boxes]
        return Tiles(tiles.part(boxes[0], self.embedding.stride), boxes, tiles.cut)

    def _enter(self, step: Step, before: Sequence[Step], tiles: Tiles) -> Tiles:
        """Zero the working memory, unless the task was trained on that of the step before, and start it."""
        task, cell = step.running, self.embedding.stride
        clears = before and task.after != before[-1].running.digest
        if not (clears or task.block.grain or step.source):
            return tiles
        z = tiles.values * 1  # a copy, on any engine
        if clears:
            z[:, self.embedding.pixel_channels :] = 0
        for tile, box in zip(z, tiles.boxes, strict=True):
            maps = [task.source_map(step.source)] if step.source else []
            if task.block.grain:
                maps.append(grain(task.block.smooth, box.top // cell, box.left // cell, *tile.shape[1:]))
            for each in maps:
                tile[-len(each) :] += self.engine.place(each)
        return tiles._replace(values=z)

    def _leave(self, step: Step, start: Tiles, tiles: Tiles) -> Tiles:
        """A step's own strength blends pixels, as --strength does. The working memory would not fit them."""
        if step.strength == 1:
            return tiles
        before, after = self.decode(start).part(tiles.boxes[0]), self.decode(tiles).values.clip(0, 1)
        return tiles._replace(values=self.engine.encode(before + step.strength * (after - before)))


def _can_leap(step: Step) -> bool:
    """It must be short, and start from an empty working memory."""
    task = step.running
    has_memory = task.block.grain or step.source or task.after
    return (step.n or 0) <= _LONGEST_LEAP and task.block.blocks == 1 and not has_memory
