"""Computing a result, tile by tile, once all has been chosen."""

from collections.abc import Iterator, Sequence

import numpy as np

from polcli.inference.canvas import Canvas
from polcli.inference.choose import Choice
from polcli.inference.embedded import Embedder
from polcli.inference.options import Options
from polcli.inference.tiling import TILE_SIDE, Box, Piece, in_tiles, tiles
from polcli.model import formula


def render(canvas: Canvas, choice: Choice, region: Box, options: Options) -> Iterator[Piece]:
    """All of `region`, in floats that are not clipped."""
    steps = [step for step in choice.steps if step.n]
    if not steps:
        return (Piece(box, canvas.planes(box)) for box in tiles(region, TILE_SIDE))
    embedder = Embedder(canvas, choice.steps, options.device)
    if choice.reached:
        return iter([Piece(region, embedder.decode(choice.reached).part(region)[0])])

    def compute(boxes: Sequence[Box]) -> np.ndarray:
        needed = [embedder.needed(box, steps) for box in boxes]
        return formula.result(embedder, embedder.shortest(steps), needed).part(boxes[0])

    def layout(box: Box) -> tuple[object, ...]:
        needed = embedder.needed(box, steps)
        return needed.area, box.size, needed.moved(-box.top, -box.left), embedder.cut(needed)

    side = options.tile
    if side is None:  # never so small that it would be mostly margin
        side = max(embedder.engine.tile_side, 2 * embedder.margin(steps))
    if not embedder.local:
        return iter([Piece(region, compute([region])[0])])
    return in_tiles(compute, layout, region, side, embedder.engine.batch_size)
