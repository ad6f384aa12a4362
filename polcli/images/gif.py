"""GIF."""

import io
from typing import Any, BinaryIO

import numpy as np
from PIL import Image
from PIL.GifImagePlugin import GifImageFile

from polcli.images.picture import Frame, Picture, cut_short
from polcli.images.pillow import animation_options, frame_sizes, pillow_tags, read_frames, to_image

_CLEAR = 255


def sizes(file: BinaryIO) -> list[tuple[int, int]]:
    return frame_sizes(GifImageFile(file))


def read(data: bytes) -> Picture:
    if not data.rstrip(b"\0\r\n ").endswith(b"\0;"):
        raise cut_short()  # Pillow would return the frames that are there
    image = GifImageFile(io.BytesIO(data))
    comment = image.info.get("comment", b"").decode(errors="surrogateescape")
    repeats = image.info.get("loop")  # GIF counts the plays after the first
    frames = read_frames(image, pillow_tags(image, text=(("Comment", comment),) * bool(comment)))
    return Picture(frames, "GIF", animated=len(frames) > 1, plays=1 if repeats is None else repeats and repeats + 1)


def _indexed(frame: Frame) -> Image.Image:
    colours = to_image(Frame(frame.pixels)).convert("RGB")
    if frame.alpha is None:
        return colours.quantize(256)
    indexed = colours.quantize(_CLEAR)
    palette = indexed.getpalette() or []
    indexed.putpalette(palette + [0] * (768 - len(palette)))
    indexed.paste(_CLEAR, mask=Image.fromarray(np.less(frame.alpha[..., 0], 128)))
    indexed.info["transparency"] = _CLEAR
    return indexed


def write(picture: Picture, file: BinaryIO, quality: int | None) -> None:
    first, *rest = map(_indexed, picture.frames)
    options: dict[str, Any] = animation_options(picture.frames) | {"append_images": rest} if rest else {}
    if rest and picture.plays != 1:
        options["loop"] = max(0, picture.plays - 1)
    if picture.frames[0].alpha is not None:
        options |= {"transparency": _CLEAR, "disposal": 2, "optimize": False}
        if any(((frame.alpha > 0) & (frame.alpha < 255)).any() for frame in picture.frames if frame.alpha is not None):
            picture.notes.append("GIF has no partial transparency, so its alpha was rounded")
    comment = "\n".join(text for _, text in picture.frames[0].tags.text)
    first.save(file, "GIF", comment=comment.encode(errors="surrogateescape"), **options)
