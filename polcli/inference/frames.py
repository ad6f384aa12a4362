"""Applying steps to a whole picture: to each frame, and to inks as well as to light."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from polcli.images import exif
from polcli.images.colour import ink_to_light
from polcli.images.picture import Frame, Picture, from_float, full_scale, to_float
from polcli.inference.pipeline import choose_counts, process, region_of
from polcli.inference.steps import ChainStep, Options


def _fixed(steps: Sequence[ChainStep], counts: Sequence[int]) -> list[ChainStep]:
    return [replace(step, n=n) for step, n in zip(steps, counts, strict=True)]


def _light(frame: Frame) -> np.ndarray:
    return from_float(ink_to_light(to_float(frame.pixels)), frame.pixels.dtype) if frame.is_cmyk else frame.pixels


def _process_inks(frame: Frame, steps: Sequence[ChainStep], options: Options) -> tuple[np.ndarray, list[int]]:
    ink, light = frame.pixels, _light(frame)
    if all(step.task.discriminator.kind == "gain" for step in steps):
        # Restoration takes the colour plates and the black plate apart, which keeps the separation.
        counts = choose_counts(light, steps, options)
        white = full_scale(ink.dtype)
        plates = [process(white - each, _fixed(steps, counts), options)[0] for each in (ink[..., :3], ink[..., 3:])]
        return white - np.dstack(plates), counts
    # Translation needs to see the picture. Black is then kept as far as the new colour allows.
    result, counts = process(light, steps, options)
    region = region_of(frame.size, options).slices()
    wanted = to_float(result)
    black = np.minimum(to_float(ink[region][..., 3:]), 1 - wanted.max(2, keepdims=True))
    inks = from_float(np.dstack([1 - wanted / np.maximum(1 - black, 1e-6), black]), ink.dtype)
    return np.where((result == light[region]).all(2, keepdims=True), ink[region], inks), counts


def process_frame(frame: Frame, steps: Sequence[ChainStep], options: Options) -> tuple[Frame, list[int]]:
    pixels, counts = _process_inks(frame, steps, options) if frame.is_cmyk else process(frame.pixels, steps, options)
    region = region_of(frame.size, options)
    tags = replace(frame.tags, exif=exif.refreshed(frame.tags.exif, *region.size))
    return replace(frame.map(lambda samples: samples[region.slices()]), pixels=pixels, tags=tags), counts


def process_picture(picture: Picture, steps: Sequence[ChainStep], options: Options) -> tuple[Picture, list[int]]:
    """The result, and each step's n. Pages each get their own, and the largest is reported."""
    if picture.animated and any(step.n is None for step in steps):
        # One n for all frames, or the animation would flicker. The first alone may be blank.
        last = len(picture.frames) - 1
        votes = [choose_counts(_light(picture.frames[i]), steps, options) for i in {0, last // 2, last}]
        steps = _fixed(steps, np.max(votes, 0).tolist())
    frames, counts = zip(*(process_frame(frame, steps, options) for frame in picture.frames), strict=True)
    return replace(picture, frames=list(frames)), np.max(counts, 0).tolist()
