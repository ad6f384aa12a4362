"""GIF."""

import io
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any, BinaryIO

import numpy as np
from PIL import Image
from PIL.GifImagePlugin import GifImageFile

from polcli.images.picture import Frame, Picture, cut_short
from polcli.images.pillow import frame_sizes, pillow_tags, read_frames

_EXTENSION, _IMAGE, _TRAILER = b"!,;"
_CLEAR = 255
_TICK = 10  # milliseconds
_SHORTEST, _SHOWN_INSTEAD = 20, 100  # browsers show a frame that is shorter than the first for the second
_LEAST_STILL = 0.01  # the share of two frames that must be the same for them to be of one scene
_MOST_SAMPLES = 1 << 20


def sizes(file: BinaryIO) -> list[tuple[int, int]]:
    return frame_sizes(GifImageFile(file))


def _is_whole(data: bytes) -> bool:
    """Pillow would return the frames that are there. What follows the trailer does not matter."""

    def palette_bytes(flags: int) -> int:
        return 6 << (flags & 7) if flags & 0x80 else 0

    at, last = 13 + palette_bytes(data[10]), None
    while at < len(data) and data[at] != _TRAILER:
        last = data[at]
        if last in (_EXTENSION, _IMAGE):
            at += 2 if last == _EXTENSION else 11 + palette_bytes(data[at + 9])
            while data[at]:
                at += 1 + data[at]
        at += 1
    return at < len(data) or last == _IMAGE


def read(data: bytes) -> Picture:
    if not _is_whole(data):
        raise cut_short()
    image = GifImageFile(io.BytesIO(data))
    comment = image.info.get("comment", b"").decode(errors="surrogateescape")
    repeats = image.info.get("loop")  # GIF counts the plays after the first
    frames = read_frames(image, pillow_tags(image, text=(("Comment", comment),) if comment else ()))
    frames = [replace(each, milliseconds=_SHOWN_INSTEAD) if each.milliseconds < _SHORTEST else each for each in frames]
    return Picture(frames, "GIF", animated=len(frames) > 1, plays=1 if repeats is None else repeats and repeats + 1)


def _delays(frames: list[Frame], notes: list[str]) -> list[int]:
    """Each makes up for the rounding of those before it."""
    delays, owed = [], 0.0
    for frame in frames:
        owed += frame.milliseconds or _SHOWN_INSTEAD
        delays.append(max(_SHORTEST, round(owed / _TICK) * _TICK))
        owed -= delays[-1]
    if owed < -_TICK:
        notes.append(f"it plays more slowly, because a GIF's frames last at least {_SHORTEST} ms")
    return delays


def _scenes(frames: list[Frame]) -> Iterator[list[Frame]]:
    """Runs of frames that have a still part in common. They share a palette, or that part would flicker."""
    scene = frames[:1]
    for before, frame in pairwise(frames):
        if (before.pixels == frame.pixels).all(2).mean() < _LEAST_STILL:
            yield scene
            scene = []
        scene.append(frame)
    yield scene


def _indexed(scene: list[Frame]) -> Iterator[Image.Image]:
    colours = [np.broadcast_to(frame.pixels, (*frame.size, 3)) for frame in scene]
    shown = [
        each.reshape(-1, 3) if frame.alpha is None else each[frame.alpha[..., 0] > 127]
        for each, frame in zip(colours, scene, strict=True)
    ]
    every = 1 + sum(map(len, shown)) // _MOST_SAMPLES
    samples = np.concatenate([each[::every] for each in shown] + [colours[0][:1, 0]])
    count = 256 if scene[0].alpha is None else _CLEAR
    reduced = Image.fromarray(samples[None]).quantize(count, Image.Quantize.MEDIANCUT)  # the octree bands gradients
    palette = np.array(reduced.getpalette(), np.uint8).reshape(-1, 3)[:count]
    for each, frame in zip(colours, scene, strict=True):
        indices = _nearest(each, palette)
        if frame.alpha is not None:
            indices[frame.alpha[..., 0] < 128] = _CLEAR
        image = Image.fromarray(indices)
        image.putpalette(palette.tobytes().ljust(768, b"\0"))
        yield image


def _nearest(colours: np.ndarray, palette: np.ndarray) -> np.ndarray:
    """The index of each pixel's nearest colour. Pillow's own search rounds to six bits first."""
    codes, places = np.unique(colours @ np.array([1 << 16, 1 << 8, 1], np.int32), return_inverse=True)
    distinct = np.stack([codes >> 16, codes >> 8 & 255, codes & 255], 1).astype(np.float32)
    entries = palette.astype(np.float32)
    parts = np.array_split(distinct, 1 + len(distinct) // 8192)
    nearest = np.concatenate([((entries**2).sum(1) - 2 * part @ entries.T).argmin(1) for part in parts])
    return nearest.astype(np.uint8)[places].reshape(colours.shape[:2])


def write(picture: Picture, file: BinaryIO, quality: int | None) -> None:
    first, *rest = (image for scene in _scenes(picture.frames) for image in _indexed(scene))
    options: dict[str, Any] = {}
    if rest:
        options = {"save_all": True, "append_images": rest, "duration": _delays(picture.frames, picture.notes)}
    if rest and picture.plays != 1:
        options["loop"] = max(0, picture.plays - 1)
    if picture.frames[0].alpha is not None:
        options |= {"transparency": _CLEAR, "disposal": 2, "optimize": False}
        if any(((frame.alpha > 0) & (frame.alpha < 255)).any() for frame in picture.frames if frame.alpha is not None):
            picture.notes.append("GIF has no partial transparency, so its alpha was rounded")
    comment = "\n".join(text for _, text in picture.frames[0].tags.text)
    first.save(file, "GIF", comment=comment.encode(errors="surrogateescape"), **options)
