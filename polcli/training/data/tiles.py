"""A fair sample of small squares from every frame of some files, for runs that study their noise."""

from collections.abc import Sequence
from itertools import product
from pathlib import Path

import numpy as np

from polcli.errors import PolcliError
from polcli.images.read import Source, as_rgb
from polcli.images.samples import to_float

_SIDE, _SMALL_SIDE = 128, 64
_FEWEST, _MOST, _MOST_FILES = 4, 768, 48


def read_tiles(paths: Sequence[Path]) -> np.ndarray:
    """float32 (tiles, side, side, 3), as a restoration task sees them, in no order. No tile has hidden pixels."""
    sources = [Source.of(path) for path in paths[:: -(-len(paths) // _MOST_FILES)]]
    sizes = [size for source in sources for size in source.inspect().sizes]
    side = _SIDE if sum((height // _SIDE) * (width // _SIDE) for height, width in sizes) >= 4 * _FEWEST else _SMALL_SIDE
    rng, tiles = np.random.default_rng(0), []
    for source in sources:
        found = [
            tile
            for frame in source.read().frames
            for top, left in product(*(range(0, length - side + 1, side) for length in frame.size))
            if (tile := frame.map(lambda x: x[top : top + side, left : left + side])).visible() is None  # noqa: B023
        ]
        chosen = rng.permutation(len(found))[: _MOST // len(sources)]
        tiles += [to_float(as_rgb([found[index]], to_restore=True)[0]) for index in chosen]
    if len(tiles) < _FEWEST:
        raise PolcliError(f"The pictures are too small to learn from; give at least {2 * side} × {2 * side} pixels.")
    return np.stack(tiles)[rng.permutation(len(tiles))]
