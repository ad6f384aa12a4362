"""From pixels to pixels: choose each step's n, then encode, iterate and decode, tile by tile."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from polcli.errors import PolcliError
from polcli.images.picture import full_scale
from polcli.inference.choice import choose, with_source
from polcli.inference.engines import Embedding, engine_for
from polcli.inference.steps import ChainStep, Options
from polcli.inference.tiling import Box, samples
from polcli.inference.views import Enlarged, Iterated, Power, Stored, View, embed, hand_over
from polcli.model.powers import power
from polcli.model.task import Task

_JUDGED_WHOLE = 600 * 600  # pixels; a larger picture is judged from samples
_LONGEST_WORKING_SIDE = 16  # in working sizes, so that a sliver is not enlarged without end


def working_size(whole: Box, task: Task, options: Options) -> tuple[int, int]:
    size = task.size if options.size is None else options.size
    if not size:
        return whole.size
    scale = min(size / min(whole.size), max(1, size * _LONGEST_WORKING_SIDE / max(whole.size)))
    height, width = (max(1, round(side * scale)) for side in whole.size)
    return height, width


def _judged_whole(view: View, steps: Sequence[ChainStep]) -> bool:
    return view.whole.area <= _JUDGED_WHOLE or not all(step.task.block.local for step in steps)


def evidence(view: View, steps: Sequence[ChainStep], device: str) -> Embedding:
    """The embeddings from which n is chosen. They depend on the picture alone, never on --tile or --crop."""
    multiple = max(step.task.block.multiple for step in steps)
    boxes = [view.whole] if _judged_whole(view, steps) else samples(view.whole, multiple)
    return embed(view, boxes, engine_for(steps[0].task, device, steps[0].to), multiple)


def _iterate(source: Stored, steps: Sequence[ChainStep], options: Options) -> tuple[View, list[ChainStep]]:
    """Steps that share one embedding."""
    chosen = [Power(step, engine_for(step.task, options.device, step.to), step.n or 0) for step in steps]
    if not all(step.is_settled for step in steps):
        z = evidence(source, steps, options.device)
        for index, (step, engine, n) in enumerate(chosen):
            step = with_source(step, engine, z)
            before = [each for each in chosen[:index] if each.n]
            start = hand_over(z * 1, before, Power(step, engine, n))  # a copy, for when n is 0
            n, end = choose(step, engine, start) if step.n is None else (n, power(engine.step, start, n))
            chosen[index], z = Power(replace(step, n=n), engine, n), end if n else z
        if _judged_whole(source, steps) and all(each.n for each in chosen):  # choosing did all the work
            pixels = engine.decode(z)[0, :, *source.whole.slices()]
            return Stored(pixels.transpose(1, 2, 0)), [each.step for each in chosen]
    active = [each for each in chosen if each.n]
    view = Iterated(source, active) if active else source
    if not all(each.step.task.block.local for each in active):  # it cannot be tiled
        view = Stored(view.regions([view.whole])[0].transpose(1, 2, 0))
    return view, [each.step for each in chosen]


def plan(source: Stored, steps: Sequence[ChainStep], options: Options) -> tuple[View, list[ChainStep]]:
    """The result, ready to be computed region by region, and the steps as the discriminators settled them."""
    view: View = source
    settled: list[ChainStep] = []
    for size, group in itertools.groupby(steps, lambda step: working_size(source.whole, step.task, options)):
        before = view.stored(options.tile, options.batch_size)
        working = before if size == source.whole.size else before.resized(*size)
        view, chosen = _iterate(working, list(group), options)
        if working is not before:
            changed = any(step.n for step in chosen)
            view = Enlarged(before, working, view.stored(options.tile, options.batch_size)) if changed else before
        settled += chosen
    return view, settled


def region_of(size: tuple[int, int], options: Options, name: str = "the picture") -> Box:
    if options.crop is None:
        return Box(0, 0, *size)
    left, top, width, height = map(int, options.crop)
    if left + width > size[1] or top + height > size[0]:
        raise PolcliError(f"The crop reaches outside {name}, which is {size[1]} × {size[0]}; choose one inside it.")
    return Box(top, left, top + height, left + width)


def in_range(pixels: np.ndarray) -> Stored:
    """What the block may see: it was trained on finite values from 0 to 1."""
    if pixels.dtype.kind != "f":
        return Stored(pixels)
    return Stored(np.nan_to_num(pixels.clip(0, 1).astype(np.float32, copy=False), copy=False))


def settle(pixels: np.ndarray, steps: Sequence[ChainStep], options: Options) -> list[ChainStep]:
    return plan(in_range(pixels), steps, options)[1]


@np.errstate(all="ignore")
def process(pixels: np.ndarray, steps: Sequence[ChainStep], options: Options) -> tuple[np.ndarray, list[ChainStep]]:
    """(H, W, 1 or 3) samples to the same kind, cut to `options.crop`; and the steps, settled."""
    source = in_range(pixels)
    region = region_of(source.whole.size, options)
    view, settled = plan(source, steps, options)
    most = max(step.n or 0 for step in settled)
    if not most or not options.strength:
        return pixels[region.slices()], settled

    output = np.empty((*region.size, pixels.shape[2]), pixels.dtype)
    for box, piece in view.pieces(region, options.tile, options.batch_size):
        if not np.isfinite(piece.sum()):
            raise PolcliError(f"The task gave values that are not finite at n = {most}; use a smaller n.")
        piece = (piece.mean(0, keepdims=True) if pixels.shape[2] == 1 else piece).clip(0, 1)
        if options.strength < 1:
            original = source.regions([box])[0, : len(piece)]
            piece = original + options.strength * (piece - original)
        if pixels.dtype.kind == "f":  # what lay beyond 0 to 1 is added back
            piece = piece + (pixels[box.slices()] - source.pixels[box.slices()]).transpose(2, 0, 1)
        else:
            piece *= full_scale(pixels.dtype)
            np.rint(piece, out=piece)
        for channel, plane in enumerate(piece):  # plane by plane is several times as fast as transposing
            output[*box.slices(region), channel] = plane
        options.advance(box.area)
    return output, settled
