"""Applying steps to all frames of a file."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise
from statistics import mode

import cv2
import numpy as np

from polcli.images.enlarge import repeated
from polcli.images.picture import Frame, Picture
from polcli.inference.chain import Step
from polcli.inference.frames import process_frame, settle_frame
from polcli.inference.options import Options
from polcli.inference.scaling import total_scale

_STILL_PATCH = np.ones((3, 3), np.uint8)  # a lone pixel can equal the one before it by chance


def process_picture(picture: Picture, steps: Sequence[Step], options: Options) -> tuple[Picture, list[Step]]:
    """The result, and the steps, settled. Where frames got different n, the largest is reported."""
    frames, settled = list(picture.frames), []
    for indices in _treated_alike(picture):
        shared = steps
        if len(indices) > 1 and not all(step.is_settled for step in steps):  # the first alone may be blank
            judged = sorted({indices[0], indices[(len(indices) - 1) // 2], indices[-1]})
            shared = _pooled(settle_frame(frames[index], steps, options) for index in judged)
        for index in indices:
            frames[index], chosen = process_frame(frames[index], shared, options)
            settled.append(chosen)
    if picture.animated:
        region = options.region_of(picture.frames[0].size).slices()
        frames = _stilled([frame.pixels[region] for frame in picture.frames], frames, total_scale(steps))
    return replace(picture, frames=frames), _pooled(settled)


def _treated_alike(picture: Picture) -> list[list[int]]:
    """An animation would flicker, and a stack's slices would not be comparable, if each frame had its own n."""
    indices = list(range(len(picture.frames)))
    if picture.animated:
        return [indices]
    return picture.channels() if picture.stack else [[index] for index in indices]


def _pooled(votes: Iterable[Sequence[Step]]) -> list[Step]:
    """For each step: the largest n, the commonest source, and a specialist only if all that need one agree."""
    pooled = []
    for each in zip(*votes, strict=True):
        first = each[0]
        specialists = {step.specialist for step in each if step.n} or {first.specialist}
        specialist = specialists.pop() if len(specialists) == 1 else first.task
        n, source = max(step.n or 0 for step in each), mode(step.source for step in each)
        pooled.append(replace(first, n=n, source=source, specialist=specialist))
    return pooled


def _stilled(inputs: list[np.ndarray], results: list[Frame], scale: int) -> list[Frame]:
    """A block sees far enough for movement to stir what stands still nearby. That keeps its earlier result."""
    moved = [(before != after).any(2) for before, after in pairwise(inputs)]
    if scale > 1:  # an enlarged pixel is also made of its neighbours
        moved = [repeated(cv2.dilate(each.astype(np.uint8), _STILL_PATCH).astype(bool), scale) for each in moved]
    always = ~np.logical_or.reduce(moved)
    frames = results[:1]
    for frame, changed in zip(results[1:], moved, strict=True):
        still = always | cv2.morphologyEx((~changed).astype(np.uint8), cv2.MORPH_OPEN, _STILL_PATCH).astype(bool)
        if (was_visible := frames[-1].visible()) is not None:  # what was hidden has no earlier result
            still &= was_visible
        frames.append(replace(frame, pixels=np.where(still[..., None], frames[-1].pixels, frame.pixels)))
    return frames
