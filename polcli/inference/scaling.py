"""Tasks with a scale: the frame is enlarged first, and their block then restores it like any other."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from polcli.errors import PolcliError
from polcli.images.enlarge import enlarged, enlarged_tags, repeated
from polcli.images.picture import Frame
from polcli.inference.chain import Step
from polcli.inference.hidden import filled
from polcli.inference.options import Options


def total_scale(steps: Sequence[Step]) -> int:
    return math.prod(step.scale for step in steps)


def output_sizes(
    sizes: Sequence[tuple[int, int]], steps: Sequence[Step], options: Options, name: str = "the picture"
) -> list[tuple[int, int]]:
    """Of frames of these sizes. An enlargement past the limit is refused."""
    scale = total_scale(steps)
    outputs = [options.region_of(size, name).scaled(scale) for size in sizes]
    if scale > 1 and (megapixels := sum(each.area for each in outputs) / 1e6) > options.max_megapixels:
        raise PolcliError(
            f"Enlarged {scale} times, {name} would have {megapixels:.5g} megapixels, over the limit of "
            f"{options.max_megapixels:g}; give a smaller --scale, or raise it with --max-megapixels."
        )
    return [each.size for each in outputs]


def enlarged_frame(frame: Frame, scale: int) -> Frame:
    """Nothing that is hidden, or no number, leaks into its neighbours."""
    if scale == 1:
        return frame
    is_number = replace(frame, alpha=None).visible()
    if frame.pixels.dtype.kind == "f" and not (finite := np.isfinite(frame.pixels).all(2)).all():
        is_number = finite if is_number is None else finite & is_number
    masks = [each for each in (frame.visible(), is_number) if each is not None]
    pixels = filled(frame.pixels, np.logical_and.reduce(masks), frame.levels.restored) if masks else frame.pixels
    large = replace(frame, pixels=pixels).map(lambda samples: enlarged(samples, scale))
    if frame.no_data is not None:  # an overshoot beside an edge must not open a hole in a map
        np.copyto(large.pixels, repeated(pixels, scale), where=(large.pixels == frame.no_data).all(2, keepdims=True))
    if is_number is not None:
        np.copyto(large.pixels, repeated(frame.pixels, scale), where=repeated(~is_number[..., None], scale))
    if frame.bits == 1:
        large = large.map(lambda samples: np.where(samples > 127, np.uint8(255), np.uint8(0)))
    return replace(large, tags=enlarged_tags(frame.tags, scale, *large.size), origin=frame.origin.enlarged(scale))
