"""PNG and animated PNG. libpng codes the pixels, at any depth."""

import io
import struct
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from typing import BinaryIO

import imagecodecs
import numpy as np

from polcli.images import exif
from polcli.images.codecs import png_chunks
from polcli.images.codecs.png_chunks import SIGNATURE, Chunks, chunk, read_tags, tag_chunks
from polcli.images.picture import Frame, Picture, cut_short
from polcli.images.pillow import to_image
from polcli.images.samples import from_float, to_float

_DISPOSE_CLEAR, _DISPOSE_PREVIOUS = 1, 2
_ONE_BIT = b"\1"  # in the header


def sizes(file: BinaryIO) -> list[tuple[int, int]]:
    chunks = list(png_chunks.chunks(file, pixels=False))
    size = struct.unpack_from(">II", chunks[0][1])
    frames = sum(name == b"fcTL" for name, _ in chunks) or 1
    return [size if exif.orientation(read_tags(chunks)[0].exif) > 4 else size[::-1]] * frames


def _decode(chunks: Chunks, size: bytes, parts: list[bytes]) -> np.ndarray:
    """Samples from compressed `parts`, with palettes and colour keys expanded."""
    header = [(b"IHDR", size + chunks[0][1][8:]), *(each for each in chunks if each[0] in (b"PLTE", b"tRNS"))]
    plain = [*header, *((b"IDAT", part) for part in parts), (b"IEND", b"")]
    return np.atleast_3d(imagecodecs.png_decode(SIGNATURE + b"".join(chunk(*each) for each in plain)))


def read(data: bytes) -> Picture:
    chunks = list(png_chunks.chunks(io.BytesIO(data)))
    (tags, notes), named = read_tags(chunks), dict(chunks)
    if b"acTL" not in named or b"fcTL" not in named:
        samples = _decode(chunks, named[b"IHDR"][:8], [content for name, content in chunks if name == b"IDAT"])
        frame = Frame.split(samples, tags)
        if named[b"IHDR"][8:9] == _ONE_BIT and frame.alpha is None and _is_black_and_white(named.get(b"PLTE", b"")):
            frame = replace(frame, pixels=frame.pixels[..., :1], bits=1)
        return Picture([frame], "PNG", notes=notes)
    frames = [replace(frame, tags=tags) for frame in _animation(chunks)]
    count, plays = struct.unpack(">II", named[b"acTL"])
    if len(frames) < count:
        raise cut_short()
    return Picture(frames, "PNG", animated=True, plays=plays, notes=notes)


def _is_black_and_white(palette: bytes) -> bool:
    return {palette[:3], palette[3:6]} <= {b"", b"\0\0\0", b"\xff\xff\xff"}


def _animation(chunks: Chunks) -> Iterator[Frame]:
    coded: list[tuple[bytes, list[bytes]]] = []
    for name, content in chunks:
        if name == b"fcTL":
            coded.append((content, []))
        elif coded and name in (b"IDAT", b"fdAT"):
            coded[-1][1].append(content[4:] if name == b"fdAT" else content)
    full_width, full_height = struct.unpack_from(">II", chunks[0][1])
    canvas = None
    for control, parts in coded:
        width, height, left, top, ticks, per_second, dispose, blend = struct.unpack(">4x4I2H2B", control)
        if left + width > full_width or top + height > full_height:
            raise cut_short()
        patch = _decode(chunks, control[4:12], parts)
        if canvas is None:
            canvas = np.zeros((full_height, full_width, patch.shape[2]), patch.dtype)
        region = canvas[top : top + height, left : left + width]
        before = region.copy()
        region[:] = _over(patch, before) if blend and patch.shape[2] % 2 == 0 else patch
        yield Frame.split(canvas.copy(), milliseconds=1000 * ticks / (per_second or 100))
        if dispose in (_DISPOSE_CLEAR, _DISPOSE_PREVIOUS):
            region[:] = before if dispose == _DISPOSE_PREVIOUS else 0


def _over(upper: np.ndarray, lower: np.ndarray) -> np.ndarray:
    top, bottom = to_float(upper), to_float(lower)
    showing = bottom[..., -1:] * (1 - top[..., -1:])
    alpha = top[..., -1:] + showing
    colour = (top[..., :-1] * top[..., -1:] + bottom[..., :-1] * showing) / np.maximum(alpha, 1e-9)
    return from_float(np.dstack([colour, alpha]), upper.dtype)


def _encode(frame: Frame) -> bytes:
    if frame.bits == 1:
        file = io.BytesIO()
        to_image(frame).save(file, "PNG")
        return file.getvalue()
    # On photos, run-length matching is as small as zlib's full search, and several times as fast.
    return bytes(imagecodecs.png_encode(frame.samples(), strategy=imagecodecs.PNG.STRATEGY.RLE))


def write(picture: Picture, file: BinaryIO, quality: int | None) -> None:
    sequence = 0
    for index, frame in enumerate(picture.frames):
        chunks = list(png_chunks.chunks(io.BytesIO(_encode(frame))))
        if index == 0:
            file.write(SIGNATURE + chunk(*chunks[0]) + b"".join(tag_chunks(frame.tags)))
        if len(picture.frames) > 1:
            if index == 0:
                file.write(chunk(b"acTL", struct.pack(">II", len(picture.frames), picture.plays)))
            most = int(min(65535, 65535e3 / max(1, frame.milliseconds)))
            delay = Fraction(frame.milliseconds / 1000).limit_denominator(max(1, most))
            control = struct.pack(">5I2H2x", sequence, *frame.size[::-1], 0, 0, *delay.as_integer_ratio())
            file.write(chunk(b"fcTL", control))
            sequence += 1
        for part in (content for name, content in chunks if name == b"IDAT"):
            file.write(chunk(b"fdAT", sequence.to_bytes(4) + part) if index else chunk(b"IDAT", part))
            sequence += bool(index)
    file.write(chunk(b"IEND", b""))
