"""Edits to XMP."""

import re

# Properties that describe a gain map, a depth map, a motion clip or a thumbnail, none of which is written again.
_STALE = (
    rb"(?:hdrgm|HDRGainMap|apdi|Container|GContainer|GDepth|GImage|Device|depthData):\w+"
    rb"|(?:GCamera|Camera):(?:MotionPhoto|MicroVideo)\w*|xa?mp:Thumbnails|xap:Thumbnails"
)
_ATTACHMENT = re.compile(rb"[<\s](?:hdrgm|HDRGainMap|Container|GContainer|GDepth|GImage):\w")
EXTENDED = rb"xmpNote:HasExtendedXMP"


def without(xmp: bytes, names: bytes) -> bytes:
    """Drop the properties whose names match, written as attributes or as elements. The rest keeps its bytes."""
    xmp = re.sub(rb"<(%b)(?:\s[^<>]*)?(?<!/)>.*?</\1\s*>" % names, b"", xmp, flags=re.DOTALL)
    return re.sub(rb"""<(?:%b)(?:\s[^<>]*)?/>|\s(?:%b)\s*=\s*(?:"[^"]*"|'[^']*')""" % (names, names), b"", xmp)


def names_attachment(xmp: bytes) -> bool:
    return bool(_ATTACHMENT.search(xmp))


def refreshed(xmp: bytes, turned: bool) -> bytes:
    if turned:
        xmp = re.sub(rb"""(tiff:Orientation\s*(?:=\s*["']|>\s*))\d""", rb"\g<1>1", xmp)
    return without(xmp, _STALE)
