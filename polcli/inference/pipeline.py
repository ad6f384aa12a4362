"""From pixels to pixels: choose each step's n, then encode, iterate and decode, tile by tile."""

import itertools
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from polcli.errors import PolcliError
from polcli.images.picture import full_scale
from polcli.inference.choice import choose
from polcli.inference.engines import engine_for
from polcli.inference.steps import ChainStep, Options
from polcli.inference.tiling import Box, samples
from polcli.inference.views import Enlarged, Iterated, Power, Stored, View, hand_over
from polcli.model.generator import pad_to_multiple, power
from polcli.model.task import Task, shared_autoencoder

_JUDGED_WHOLE = 600 * 600  # pixels; a larger picture is judged from samples
_LONGEST_WORKING_SIDE = 16  # in working sizes, so that a sliver is not enlarged without end


def working_size(whole: Box, task: Task, options: Options) -> tuple[int, int]:
    size = task.size if options.size is None else options.size
    if not size:
        return whole.size
    scale = min(size / min(whole.size), max(1, size * _LONGEST_WORKING_SIDE / max(whole.size)))
    height, width = (max(1, round(side * scale)) for side in whole.size)
    return height, width


def evidence(view: View, multiple: int) -> Tensor:
    """The embeddings from which n is chosen. They depend on the picture alone, never on --tile or --crop."""
    boxes = [view.whole] if view.whole.area <= _JUDGED_WHOLE else samples(view.whole, multiple)
    return shared_autoencoder(view.device).encode(pad_to_multiple(view.regions(boxes), multiple))


def _iterate(source: Stored, steps: Sequence[ChainStep], options: Options) -> tuple[View, list[int]]:
    """Steps that share one embedding."""
    chosen = [Power(step.task, step.n or 0) for step in steps]
    if any(step.n is None for step in steps):
        z = evidence(source, max(step.task.block.spec.multiple for step in steps))
        for index, step in enumerate(steps):
            z = hand_over(z, [each for each in chosen[:index] if each.n], step.task)
            n, z = (
                choose(step.task, z)
                if step.n is None
                else (step.n, power(engine_for(step.task.block), z, step.n))
            )
            chosen[index] = Power(step.task, n)
        if source.whole.area <= _JUDGED_WHOLE and all(n for _, n in chosen):  # choosing has done all the work
            pixels = shared_autoencoder(z.device).decode(z)[0, :, *source.whole.slices()]
            return Stored(pixels.permute(1, 2, 0).cpu().numpy(), z.device), [n for _, n in chosen]
    active = [each for each in chosen if each.n]
    return Iterated(source, active) if active else source, [n for _, n in chosen]


def plan(source: Stored, steps: Sequence[ChainStep], options: Options) -> tuple[View, list[int]]:
    """The result, ready to be computed region by region, and each step's n."""
    view: View = source
    counts: list[int] = []
    for size, group in itertools.groupby(steps, lambda step: working_size(source.whole, step.task, options)):
        before = view.stored(options.tile)
        working = before if size == source.whole.size else before.resized(*size)
        view, chosen = _iterate(working, list(group), options)
        if working is not before:
            view = Enlarged(before, working, view.stored(options.tile)) if any(chosen) else before
        counts += chosen
    return view, counts


def region_of(size: tuple[int, int], options: Options, name: str = "the picture") -> Box:
    if options.crop is None:
        return Box(0, 0, *size)
    left, top, width, height = map(int, options.crop)
    if left + width > size[1] or top + height > size[0]:
        raise PolcliError(
            f"The crop reaches outside {name}, which is {size[1]} × {size[0]}; choose one inside it."
        )
    return Box(top, left, top + height, left + width)


def in_range(pixels: np.ndarray) -> np.ndarray:
    """What the block may see: it was trained on finite values from 0 to 1."""
    return np.nan_to_num(pixels).clip(0, 1).astype(np.float32) if pixels.dtype.kind == "f" else pixels


def device_of(steps: Sequence[ChainStep]) -> torch.device:
    return next(steps[0].task.block.parameters()).device


@torch.inference_mode()
def choose_counts(pixels: np.ndarray, steps: Sequence[ChainStep], options: Options) -> list[int]:
    return plan(Stored(in_range(pixels), device_of(steps)), steps, options)[1]


@torch.inference_mode()
def process(pixels: np.ndarray, steps: Sequence[ChainStep], options: Options) -> tuple[np.ndarray, list[int]]:
    """(H, W, 1 or 3) samples to the same kind, cut to `options.crop`; and each step's n."""
    source = Stored(in_range(pixels), device_of(steps))
    region = region_of(source.whole.size, options)
    view, counts = plan(source, steps, options)
    if not any(counts) or not options.strength:
        return pixels[region.slices()], counts

    output = np.empty((*region.size, pixels.shape[2]), pixels.dtype)
    for box, piece in view.pieces(region, options.tile):
        if not piece.sum().isfinite():
            raise PolcliError(
                f"The task gave values that are not finite at n = {max(counts)}; use a smaller n."
            )
        piece = (piece.mean(0, keepdim=True) if pixels.shape[2] == 1 else piece).clamp(0, 1)
        if options.strength < 1:
            piece = source.regions([box])[0, : len(piece)].lerp(piece, options.strength)
        if pixels.dtype.kind == "f":  # what lay beyond 0 to 1 is added back
            result = piece.permute(1, 2, 0).cpu().numpy() + (
                pixels[box.slices()] - source.pixels[box.slices()]
            )
        else:
            result = piece.mul_(full_scale(pixels.dtype)).round_().permute(1, 2, 0).cpu().numpy()
        output[box.slices(region)] = result
        options.advance(box.area)
    return output, counts
