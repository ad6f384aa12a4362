"""Applying steps to one frame: to what is visible of it, to inks as well as to light, and to counts as to photos."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from polcli.images.colour import ink_to_light
from polcli.images.picture import Frame
from polcli.images.ranges import Range, with_mean_of
from polcli.images.samples import from_float, full_scale, to_float
from polcli.inference.canvas import Canvas
from polcli.inference.chain import Step, restores
from polcli.inference.hidden import filled
from polcli.inference.options import Options
from polcli.inference.pixels import Plan, changes, decide, finish
from polcli.inference.tiling import Box


def canvas_of(frame: Frame, steps: Sequence[Step]) -> Canvas:
    """What the steps get to see."""
    pixels, visible = frame.pixels, frame.visible()
    if frame.is_cmyk:
        pixels = from_float(ink_to_light(to_float(pixels)), pixels.dtype)
    range = frame.levels.restored if restores(steps) else frame.levels.shown
    return Canvas(pixels if visible is None else filled(pixels, visible, range), range)


def plan_frame(frame: Frame, steps: Sequence[Step], options: Options) -> tuple[Canvas, Plan]:
    if frame.bits == 1:  # its dots are the picture, however much they look like noise
        steps = [replace(step, n=0) if step.n is None and restores([step]) else step for step in steps]
    canvas = canvas_of(frame, steps)
    return canvas, decide(canvas, steps, options)


def process_frame(frame: Frame, steps: Sequence[Step], options: Options) -> tuple[Frame, list[Step]]:
    """The result, cut to `options.crop`; and the steps, settled."""
    region = options.region_of(frame.size)
    canvas, plan = plan_frame(frame, steps, options)
    result = frame.cropped(*region.slices())
    if not changes(plan.steps, options):
        return result, plan.steps

    dtype = frame.pixels.dtype
    if frame.is_cmyk and restores(steps):
        pixels = _restored_inks(frame.pixels, plan.steps, region, options)
    elif frame.is_cmyk:
        pixels = _as_inks(result.pixels, canvas.pixels[region.slices()], finish(canvas, plan, region, options, dtype))
    elif restores(steps) and canvas.range != Range.of_type(dtype):
        # Measurements must keep their mean. That takes the whole frame, so that a crop is a true preview.
        values = finish(canvas, plan, canvas.whole, options, np.promote_types(dtype, np.float32))
        pixels = with_mean_of(values, frame.pixels, frame.visible(), frame.levels.restored)[region.slices()]
    else:
        pixels = finish(canvas, plan, region, options, dtype)
    if frame.bits == 1:
        pixels = np.where(pixels > 127, np.uint8(255), np.uint8(0))
    if (visible := result.visible()) is not None:
        pixels[~visible] = result.pixels[~visible]
    return replace(result, pixels=pixels), plan.steps


def _restored_inks(inks: np.ndarray, steps: Sequence[Step], region: Box, options: Options) -> np.ndarray:
    """The colour plates and the black plate are taken apart, which keeps the separation."""
    white, plates = full_scale(inks.dtype), []
    for ink in (inks[..., :3], inks[..., 3:]):
        canvas = Canvas(white - ink, Range.of_type(inks.dtype))
        plates.append(white - finish(canvas, decide(canvas, steps, options), region, options, inks.dtype))
    return np.dstack(plates)


def _as_inks(inks: np.ndarray, light: np.ndarray, translated: np.ndarray) -> np.ndarray:
    """Black is kept as far as the new colour allows, and so are all inks where the colour stayed."""
    wanted = to_float(translated)
    black = np.minimum(to_float(inks[..., 3:]), 1 - wanted.max(2, keepdims=True))
    new = from_float(np.dstack([1 - wanted / np.maximum(1 - black, 1e-6), black]), inks.dtype)
    return np.where((translated == light).all(2, keepdims=True), inks, new)
