"""Applying steps to one frame: to what is visible of it, to inks as well as to light, and to counts as to photos."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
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
from polcli.inference.scaling import enlarged_frame, total_scale
from polcli.inference.tiling import Box


def canvas_of(frame: Frame, steps: Sequence[Step]) -> Canvas:
    """What the steps get to see."""
    pixels, visible = frame.pixels, frame.visible()
    if frame.is_cmyk:
        pixels = from_float(ink_to_light(to_float(pixels)), pixels.dtype)
    range = frame.levels.restored if restores(steps) else frame.levels.shown
    return Canvas(pixels if visible is None else filled(pixels, visible, range), range)


def _plan(frame: Frame, steps: Sequence[Step], options: Options) -> tuple[Canvas, Plan]:
    if frame.bits == 1:  # its dots are the picture, however much they look like noise
        steps = [replace(step, n=0) if step.n is None and restores([step]) else step for step in steps]
    canvas = canvas_of(frame, steps)
    return canvas, decide(canvas, steps, options)


def last_enlargement(frame: Frame, steps: Sequence[Step], options: Options) -> tuple[Frame, list[Step]]:
    """The frame as the last step with a scale is given it, and the steps before that one, settled."""
    at = max((index for index, step in enumerate(steps) if step.scale > 1), default=0)
    whole = replace(options, crop=None, strength=1, grain=0, advance=lambda pixels: None)
    frame, done = process_frame(frame, steps[:at], whole) if at else (frame, [])
    return enlarged_frame(frame, steps[at].scale), done


def previewed(frame: Frame, steps: Sequence[Step], options: Options) -> tuple[Frame, Options]:
    """The frame, and options in the output's pixels. A frame too large to enlarge is judged by its crop alone."""
    scale, region = total_scale(steps), options.region_of(frame.size)
    if scale > 1 and scale**2 * frame.size[0] * frame.size[1] > options.max_megapixels * 1e6:
        return frame.cropped(*region.slices()), replace(options, crop=None)
    return frame, options.enlarged(scale)


def settle_frame(frame: Frame, steps: Sequence[Step], options: Options) -> list[Step]:
    frame, options = previewed(frame, steps, options)
    frame, done = last_enlargement(frame, steps, options)
    return [*done, *_plan(frame, steps[len(done) :], options)[1].steps]


def process_frame(frame: Frame, steps: Sequence[Step], options: Options) -> tuple[Frame, list[Step]]:
    """The result, cut to `options.crop`; and the steps, settled."""
    frame, options = previewed(frame, steps, options)
    large, done = last_enlargement(frame, steps, options)
    is_eased = done and (options.strength < 1 or options.grain)
    start = enlarged_frame(frame, total_scale(steps)) if is_eased else large
    result, settled = _at_one_size(start, large, steps[len(done) :], options)
    if settled[0].scale > 1 and large.alpha is not None and large.bits != 1:
        result = replace(result, alpha=_sharp_alpha(large.alpha, settled[0], options))
    return result, [*done, *settled]


def _sharp_alpha(alpha: np.ndarray, step: Step, options: Options) -> np.ndarray:
    """An outline is as sharp as the colours, and what was evenly clear or opaque stays exactly so."""
    mask, region = Frame(alpha), options.region_of(alpha.shape[:2]).slices()
    around = np.ones((3, 3), np.uint8)
    is_even = cv2.morphologyEx(to_float(alpha), cv2.MORPH_GRADIENT, around)[region][..., None] == 0
    if is_even.all():
        return alpha[region]
    sharp, _ = _at_one_size(mask, mask, [step], replace(options, grain=0, advance=lambda pixels: None))
    return np.where(is_even, alpha[region], sharp.pixels)


def _at_one_size(start: Frame, frame: Frame, steps: Sequence[Step], options: Options) -> tuple[Frame, list[Step]]:
    """`start` is what a strength of 0 gives: `frame`, but for the steps that it has been through."""
    region = options.region_of(frame.size)
    canvas, plan = _plan(frame, steps, options)
    result = frame.cropped(*region.slices())
    if start is not frame:
        canvas = canvas_of(start, steps)
    elif not changes(plan.steps, options):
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
