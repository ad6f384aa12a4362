"""Adding a profile, EXIF and XMP to an AVIF from imagecodecs, which writes none.

Such a file has the boxes ftyp, meta and mdat in that order, and its picture is item 1.
"""

import struct

from polcli.images.codecs.boxes import box, boxes, extents
from polcli.images.picture import Tags

_PICTURE = 1
_VERSION_0, _VERSION_2 = bytes(4), b"\2\0\0\0"


def _children(data: bytes) -> dict[bytes, bytes]:
    return {name: data[start:end] for name, start, end in boxes(data, 0, len(data))}


def _joined(children: dict[bytes, bytes]) -> bytes:
    return b"".join(box(*each) for each in children.items())


def _with_profile(properties: bytes, icc: bytes) -> bytes:
    children = _children(properties)
    listed, links = children[b"ipco"], children[b"ipma"]
    number = len(list(boxes(listed, 0, len(listed)))) + 1
    count = links[10]  # of the first item's properties
    links = links[:10] + bytes([count + 1]) + links[11 : 11 + count] + bytes([number]) + links[11 + count :]
    return _joined({b"ipco": listed + box(b"colr", b"prof" + icc), b"ipma": links})


def with_tags(data: bytes, tags: Tags) -> bytes:
    top = _children(data)
    meta, old_start = _children(top[b"meta"][4:]), len(data) - len(top[b"mdat"])
    places = {item: (start - old_start, length) for item, start, length in extents(data)}
    entries, references, media = meta[b"iinf"][6:], meta.get(b"iref", _VERSION_0), top[b"mdat"]
    kinds = {b"Exif\0": tags.exif and bytes(4) + tags.exif, b"mime\0application/rdf+xml\0": tags.xmp}
    for kind, content in kinds.items():
        if content:
            item = max(places) + 1
            entries += box(b"infe", _VERSION_2 + struct.pack(">HH", item, 0) + kind)
            references += box(b"cdsc", struct.pack(">HHH", item, 1, _PICTURE))
            places[item] = len(media), len(content)
            media += content
    meta[b"iinf"] = _VERSION_0 + len(places).to_bytes(2) + entries
    if references != _VERSION_0:
        meta[b"iref"] = references
    if tags.icc:
        meta[b"iprp"] = _with_profile(meta[b"iprp"], tags.icc)

    def head(media_start: int) -> bytes:
        rows = (struct.pack(">HHHII", item, 0, 1, media_start + at, size) for item, (at, size) in places.items())
        meta[b"iloc"] = _VERSION_0 + b"\x44\0" + len(places).to_bytes(2) + b"".join(rows)
        return box(b"ftyp", top[b"ftyp"]) + box(b"meta", _VERSION_0 + _joined(meta))

    return head(len(head(0) + box(b"mdat", b""))) + box(b"mdat", media)
