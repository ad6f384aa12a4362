"""The chunks that a PNG file is made of, and the tags in them."""

import io
import struct
import zlib
from collections.abc import Iterator
from typing import Any, BinaryIO

from polcli.images import colour, exif
from polcli.images.picture import Tags, Unreadable, cut_short

SIGNATURE = b"\x89PNG\r\n\x1a\n"
_XMP = "XML:com.adobe.xmp"
_RAW_PROFILE = "Raw profile type "  # ImageMagick's way to put JPEG's segments in text chunks
_DISPLAY_CHUNKS = ("gAMA", "cHRM", "sRGB", "mDCV", "cLLI")
_PIXEL_CHUNKS = (b"IHDR", b"PLTE", b"IDAT", b"fdAT")
_MOST_INFLATED = 64 << 20
_METRES_PER_INCH = 0.0254

Chunks = list[tuple[bytes, bytes]]


def chunks(file: BinaryIO, pixels: bool = True) -> Iterator[tuple[bytes, bytes]]:
    """They end where the file stops making sense. Whether all pixels came before that shows when they are decoded."""
    file.seek(len(SIGNATURE))
    while len(head := file.read(8)) == 8 and head[4:].isalpha() and head[4:] != b"IEND":
        length, name = struct.unpack(">I4s", head)
        if not pixels and name in (b"IDAT", b"fdAT"):
            file.seek(length + 4, io.SEEK_CUR)
            yield name, b""
            continue
        content, checksum = file.read(length), file.read(4)
        if name in _PIXEL_CHUNKS and int.from_bytes(checksum) != zlib.crc32(content, zlib.crc32(name)):
            raise cut_short()
        yield name, content


def chunk(name: bytes, content: bytes) -> bytes:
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
        return chunk(b"tEXt", name + b"\0" + text.encode("latin-1"))
    return chunk(b"iTXt", name + bytes(5) + text.encode(errors="surrogateescape"))


def _take(name: bytes, content: bytes, fields: dict[str, Any]) -> None:
    """Add what one chunk says to the fields of `Tags`."""
    if name in (b"tEXt", b"zTXt", b"iTXt"):
        keyword, text = _text(name, content)
        kind = keyword.removeprefix(_RAW_PROFILE)
        if keyword == _XMP:
            fields["xmp"] = text.encode(errors="surrogateescape")
        elif kind != keyword and kind in ("exif", "iptc", "xmp"):
            fields.setdefault(kind, bytes.fromhex("".join(text.split()[2:])).removeprefix(exif.PREFIX))
        else:
            fields["text"] += ((keyword, text),)
    elif name == b"eXIf":
        fields["exif"] = content.removeprefix(exif.PREFIX)
    elif name == b"iCCP":
        fields["icc"] = _inflate(content.partition(b"\0")[2][1:])
    elif name == b"cICP":
        primaries, transfer, _, is_full = content
        fields["cicp"] = primaries, transfer
        if not is_full:
            fields["display"][colour.NARROW_RANGE] = True
    elif name == b"pHYs":
        across, down, is_metric = struct.unpack(">IIB", content)
        if not is_metric:
            fields["display"]["pHYs"] = content
        elif across and down:
            fields["dpi"] = across * _METRES_PER_INCH, down * _METRES_PER_INCH
    elif name.decode() in _DISPLAY_CHUNKS:
        fields["display"][name.decode()] = content
    elif name[1:2].islower() and name[3:].islower():  # a private chunk that stays true when the pixels change
        fields["private"] += ((name.decode(), content),)


def read_tags(found: Chunks) -> tuple[Tags, list[str]]:
    """With a note for each chunk that is damaged. Viewers show such a file, so it is no reason to refuse one."""
    fields: dict[str, Any] = {"text": (), "private": (), "display": {}}
    notes = []
    for name, content in found:
        try:
            _take(name, content, fields)
        except (zlib.error, struct.error, IndexError, ValueError):
            notes.append(f"its damaged {name.decode()} chunk was left out")
    return Tags(**fields), notes


def tag_chunks(tags: Tags) -> Iterator[bytes]:
    display = dict(tags.display)
    is_narrow = display.pop(colour.NARROW_RANGE, False)
    if tags.icc:
        yield chunk(b"iCCP", b"ICC profile\0\0" + zlib.compress(tags.icc))
    if tags.cicp:
        yield chunk(b"cICP", bytes([*tags.cicp, 0, not is_narrow]))
    if tags.dpi and "pHYs" not in display:
        yield chunk(b"pHYs", struct.pack(">IIB", *(round(dpi / _METRES_PER_INCH) for dpi in tags.dpi), 1))
    if tags.exif:
        yield chunk(b"eXIf", tags.exif)
    if tags.xmp:
        yield _text_chunk(_XMP, tags.xmp.decode(errors="surrogateescape"))
    if tags.iptc:
        yield _text_chunk(_RAW_PROFILE + "iptc", f"\niptc\n{len(tags.iptc):8}\n{tags.iptc.hex()}\n")
    yield from (_text_chunk(*each) for each in tags.text)
    yield from (chunk(name.encode(), content) for name, content in (*display.items(), *tags.private))
