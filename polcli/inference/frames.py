"""Applying steps to a whole picture: to each frame, and to inks as well as to light."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from statistics import mode

import numpy as np

from polcli.images import exif
from polcli.images.colour import ink_to_light
from polcli.images.picture import Frame, Picture, from_float, full_scale, to_float
from polcli.inference.pipeline import process, region_of, settle
from polcli.inference.steps import ChainStep, Options


def _pooled(votes: Iterable[Sequence[ChainStep]]) -> list[ChainStep]:
    """For each step, the largest n and the commonest source among several frames."""
    return [
        replace(each[0], n=max(step.n or 0 for step in each), source=mode(step.source for step in each))
        for each in zip(*votes, strict=True)
    ]


def _light(frame: Frame) -> np.ndarray:
    return from_float(ink_to_light(to_float(frame.pixels)), frame.pixels.dtype) if frame.is_cmyk else frame.pixels


def _process_inks(frame: Frame, steps: Sequence[ChainStep], options: Options) -> tuple[np.ndarray, list[ChainStep]]:
    ink, light = frame.pixels, _light(frame)
    if all(step.task.discriminator.kind == "gain" for step in steps):
        # Restoration takes the colour plates and the black plate apart, which keeps the separation.
        settled = settle(light, steps, options)
        white = full_scale(ink.dtype)
        plates = [process(white - each, settled, options)[0] for each in (ink[..., :3], ink[..., 3:])]
        return white - np.dstack(plates), settled
    # Translation needs to see the picture. Black is then kept as far as the new colour allows.
    result, settled = process(light, steps, options)
    region = region_of(frame.size, options).slices()
    wanted = to_float(result)
    black = np.minimum(to_float(ink[region][..., 3:]), 1 - wanted.max(2, keepdims=True))
    inks = from_float(np.dstack([1 - wanted / np.maximum(1 - black, 1e-6), black]), ink.dtype)
    return np.where((result == light[region]).all(2, keepdims=True), ink[region], inks), settled


def process_frame(frame: Frame, steps: Sequence[ChainStep], options: Options) -> tuple[Frame, list[ChainStep]]:
    pixels, settled = _process_inks(frame, steps, options) if frame.is_cmyk else process(frame.pixels, steps, options)
    region = region_of(frame.size, options)
    tags = replace(frame.tags, exif=exif.refreshed(frame.tags.exif, *region.size))
    return replace(frame.map(lambda samples: samples[region.slices()]), pixels=pixels, tags=tags), settled


def process_picture(picture: Picture, steps: Sequence[ChainStep], options: Options) -> tuple[Picture, list[ChainStep]]:
    """The result, and the steps, settled. Pages each get their own n, and the largest is reported."""
    if picture.animated and not all(step.is_settled for step in steps):
        # One n for all frames, or the animation would flicker. The first alone may be blank.
        last = len(picture.frames) - 1
        steps = _pooled(settle(_light(picture.frames[i]), steps, options) for i in {0, last // 2, last})
    frames, settled = zip(*(process_frame(frame, steps, options) for frame in picture.frames), strict=True)
    return replace(picture, frames=list(frames)), _pooled(settled)
