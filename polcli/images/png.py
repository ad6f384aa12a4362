"""PNG and animated PNG. libpng codes the pixels, at any depth; the chunks around them are handled here."""

import io
import struct
import zlib
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from typing import BinaryIO

import imagecodecs
import numpy as np

from polcli.images import exif
from polcli.images.picture import Frame, Picture, Tags, Unreadable, cut_short, from_float, to_float

SIGNATURE = b"\x89PNG\r\n\x1a\n"
_XMP = "XML:com.adobe.xmp"
_RAW_PROFILE = "Raw profile type "  # ImageMagick's way to put JPEG's segments in text chunks
_DISPLAY_CHUNKS = (b"gAMA", b"cHRM", b"sRGB", b"mDCV", b"cLLI")
_MOST_INFLATED = 64 << 20
_DISPOSE_CLEAR, _DISPOSE_PREVIOUS = 1, 2


def _chunks(file: BinaryIO, pixels: bool = True) -> Iterator[tuple[bytes, bytes]]:
    file.seek(8)
    while True:
        length, name = struct.unpack(">I4s", file.read(8))
        if name == b"IEND":
            return
        if not pixels and name in (b"IDAT", b"fdAT"):
            file.seek(length + 4, io.SEEK_CUR)
            yield name, b""
            continue
        content, checksum = file.read(length), file.read(4)
        if int.from_bytes(checksum) != zlib.crc32(content, zlib.crc32(name)) and name in (
            b"IHDR",
            b"PLTE",
            b"IDAT",
            b"fdAT",
        ):
            raise cut_short()
        yield name, content


def _chunk(name: bytes, content: bytes) -> bytes:
    return len(content).to_bytes(4) + name + content + zlib.crc32(content, zlib.crc32(name)).to_bytes(4)


def _inflate(data: bytes) -> bytes:
    inflater = zlib.decompressobj()
    inflated = inflater.decompress(data, _MOST_INFLATED)
    if inflater.unconsumed_tail:
        raise Unreadable("has a text or profile of over 64 MB; remove that chunk.")
    return inflated


def _text(name: bytes, content: bytes) -> tuple[str, str]:
    keyword, _, rest = content.partition(b"\0")
    if name == b"iTXt":
        text = rest[2:].split(b"\0", 2)[-1]
        return keyword.decode("latin-1"), (_inflate(text) if rest[0] else text).decode(errors="surrogateescape")
    return keyword.decode("latin-1"), (_inflate(rest[1:]) if name == b"zTXt" else rest).decode("latin-1")


def _text_chunk(keyword: str, text: str) -> bytes:
    name = keyword.encode("latin-1")
    if keyword != _XMP and all(ord(each) < 256 for each in text):
        return _chunk(b"tEXt", name + b"\0" + text.encode("latin-1"))
    return _chunk(b"iTXt", name + bytes(5) + text.encode(errors="surrogateescape"))


def _tags(chunks: list[tuple[bytes, bytes]]) -> Tags:
    named = dict(chunks)
    texts = [_text(*each) for each in chunks if each[0] in (b"tEXt", b"zTXt", b"iTXt")]

    def take(keyword: str) -> str:
        found = [text for each, text in texts if each == keyword]
        texts[:] = [each for each in texts if each[0] != keyword]
        return found[0] if found else ""

    def raw_profile(kind: str) -> bytes:
        return bytes.fromhex("".join(take(_RAW_PROFILE + kind).split()[2:]))

    old_exif, iptc, old_xmp = raw_profile("exif"), raw_profile("iptc"), raw_profile("xmp")
    xmp = take(_XMP).encode(errors="surrogateescape")
    across, down, metric = struct.unpack(">IIB", named.get(b"pHYs", bytes(9)))
    display = _DISPLAY_CHUNKS if metric else (*_DISPLAY_CHUNKS, b"pHYs")
    return Tags(
        exif=named.get(b"eXIf", old_exif).removeprefix(exif.PREFIX),
        xmp=xmp or old_xmp,
        iptc=iptc,
        text=tuple(texts),
        icc=_inflate(named[b"iCCP"].partition(b"\0")[2][1:]) if b"iCCP" in named else b"",
        cicp=(named[b"cICP"][0], named[b"cICP"][1]) if b"cICP" in named else None,
        dpi=(across * 0.0254, down * 0.0254) if metric and across and down else None,
        # A chunk's fourth letter is lower case if it stays true when the pixels change.
        private=tuple((n.decode(), c) for n, c in chunks if n[1:2].islower() and n[3:].islower()),
        display=tuple((name.decode(), content) for name, content in chunks if name in display),
    )


def sizes(file: BinaryIO) -> list[tuple[int, int]]:
    chunks = list(_chunks(file, pixels=False))
    size = struct.unpack_from(">II", chunks[0][1])
    frames = sum(name == b"fcTL" for name, _ in chunks) or 1
    return [size if exif.orientation(_tags(chunks).exif) > 4 else size[::-1]] * frames


def _decode(chunks: list[tuple[bytes, bytes]], size: bytes, parts: list[bytes]) -> np.ndarray:
    """Samples from compressed `parts`, with palettes and colour keys expanded."""
    header = [(b"IHDR", size + chunks[0][1][8:]), *(each for each in chunks if each[0] in (b"PLTE", b"tRNS"))]
    plain = [*header, *((b"IDAT", part) for part in parts), (b"IEND", b"")]
    return np.atleast_3d(imagecodecs.png_decode(SIGNATURE + b"".join(_chunk(*each) for each in plain)))


def read(data: bytes) -> Picture:
    chunks = list(_chunks(io.BytesIO(data)))
    tags, named = _tags(chunks), dict(chunks)
    if b"acTL" not in named or b"fcTL" not in named:
        samples = _decode(chunks, named[b"IHDR"][:8], [content for name, content in chunks if name == b"IDAT"])
        return Picture([Frame.split(samples, tags)], "PNG")
    frames = [replace(frame, tags=tags) for frame in _animation(chunks)]
    return Picture(frames, "PNG", animated=True, plays=int.from_bytes(named[b"acTL"][4:]))


def _animation(chunks: list[tuple[bytes, bytes]]) -> Iterator[Frame]:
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


def _tag_chunks(tags: Tags) -> Iterator[bytes]:
    if tags.icc:
        yield _chunk(b"iCCP", b"ICC profile\0\0" + zlib.compress(tags.icc))
    if tags.cicp:
        yield _chunk(b"cICP", bytes([*tags.cicp, 0, 1]))
    if tags.dpi:
        yield _chunk(b"pHYs", struct.pack(">IIB", *(round(dpi / 0.0254) for dpi in tags.dpi), 1))
    if tags.exif:
        yield _chunk(b"eXIf", tags.exif)
    if tags.xmp:
        yield _text_chunk(_XMP, tags.xmp.decode(errors="surrogateescape"))
    if tags.iptc:
        yield _text_chunk(_RAW_PROFILE + "iptc", f"\niptc\n{len(tags.iptc):8}\n{tags.iptc.hex()}\n")
    yield from (_text_chunk(*each) for each in tags.text)
    yield from (_chunk(name.encode(), content) for name, content in tags.display + tags.private)


def write(picture: Picture, file: BinaryIO, quality: int | None) -> None:
    sequence = 0
    for index, frame in enumerate(picture.frames):
        # On photos, run-length matching is as small as zlib's full search, and several times as fast.
        coded = imagecodecs.png_encode(frame.samples(), strategy=imagecodecs.PNG.STRATEGY.RLE)
        chunks = list(_chunks(io.BytesIO(coded)))
        if index == 0:
            file.write(SIGNATURE + _chunk(*chunks[0]) + b"".join(_tag_chunks(frame.tags)))
        if len(picture.frames) > 1:
            if index == 0:
                file.write(_chunk(b"acTL", struct.pack(">II", len(picture.frames), picture.plays)))
            most = int(min(65535, 65535e3 / max(1, frame.milliseconds)))
            delay = Fraction(frame.milliseconds / 1000).limit_denominator(max(1, most))
            control = struct.pack(">5I2H2x", sequence, *frame.size[::-1], 0, 0, *delay.as_integer_ratio())
            file.write(_chunk(b"fcTL", control))
            sequence += 1
        for part in (content for name, content in chunks if name == b"IDAT"):
            file.write(_chunk(b"fdAT", sequence.to_bytes(4) + part) if index else _chunk(b"IDAT", part))
            sequence += bool(index)
    file.write(_chunk(b"IEND", b""))
