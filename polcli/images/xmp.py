"""Edits to XMP."""

import re

# The properties that describe each kind of attachment, and those for things that are never written again.
_GAIN_MAP = rb"(?:hdrgm|HDRGainMap|apdi):\w+"
_MOTION_CLIP = rb"(?:GCamera|Camera):(?:MotionPhoto|MicroVideo)\w*"
_DIRECTORY = rb"G?Container:\w+"
_STALE = rb"(?:GDepth|GImage|Device|depthData):\w+|xa?mp:Thumbnails|xap:Thumbnails"
_ATTACHMENT = re.compile(rb"[<\s](?:hdrgm|HDRGainMap|Container|GContainer|GDepth|GImage):\w")
_IN_PIXELS = rb"tiff:(?:[XY]Resolution|ImageWidth|ImageLength)|exif:(?:Pixel[XY]Dimension|FocalPlane[XY]Resolution)"
EXTENDED = rb"xmpNote:HasExtendedXMP"

_ITEM = re.compile(rb"<rdf:li\b(?:[^<>]*/>|.*?</rdf:li\s*>)", re.DOTALL)
_VALUE = rb"""(Item:%b\s*(?:=\s*["']|>\s*))(\w+)"""
_ULTRA_HDR = (
    b'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
    b'<rdf:Description rdf:about="" xmlns:hdrgm="http://ns.adobe.com/hdr-gain-map/1.0/"'
    b' xmlns:Container="http://ns.google.com/photos/1.0/container/"'
    b' xmlns:Item="http://ns.google.com/photos/1.0/container/item/"%b><Container:Directory><rdf:Seq>'
    b'<rdf:li rdf:parseType="Resource"><Container:Item Item:Semantic="Primary" Item:Mime="image/jpeg"/></rdf:li>'
    b'<rdf:li rdf:parseType="Resource"><Container:Item Item:Semantic="GainMap" Item:Mime="image/jpeg"'
    b' Item:Length="%d"/></rdf:li></rdf:Seq></Container:Directory></rdf:Description></rdf:RDF></x:xmpmeta>'
)


def without(xmp: bytes, names: bytes) -> bytes:
    """Drop the properties whose names match, written as attributes or as elements. The rest keeps its bytes."""
    xmp = re.sub(rb"<(%b)(?:\s[^<>]*)?(?<!/)>.*?</\1\s*>" % names, b"", xmp, flags=re.DOTALL)
    return re.sub(rb"""<(?:%b)(?:\s[^<>]*)?/>|\s(?:%b)\s*=\s*(?:"[^"]*"|'[^']*')""" % (names, names), b"", xmp)


def names_attachment(xmp: bytes) -> bool:
    return bool(_ATTACHMENT.search(xmp))


def upright(xmp: bytes) -> bytes:
    return re.sub(rb"""(tiff:Orientation\s*(?:=\s*["']|>\s*))\d""", rb"\g<1>1", xmp)


def enlarged(xmp: bytes, scale: int) -> bytes:
    """Sizes in pixels, and the numerators of resolutions."""
    number = rb"""((?:%b)\s*(?:=\s*["']|>\s*))(\d+)(?=[\s/"'<])""" % _IN_PIXELS
    return re.sub(number, lambda found: b"%b%d" % (found[1], int(found[2]) * scale), xmp)


def describing(xmp: bytes, gain_map_bytes: int, has_clip: bool) -> bytes:
    """For a file that has only these attachments. A gain map of 0 bytes is none."""
    xmp = without(xmp, _STALE)
    if not gain_map_bytes:
        xmp = without(xmp, _GAIN_MAP)
    if not has_clip:
        xmp = without(xmp, _MOTION_CLIP)
    if not gain_map_bytes and not has_clip:
        return without(xmp, _DIRECTORY)

    def edited(match: re.Match[bytes]) -> bytes:
        item, semantic = match[0], re.search(_VALUE % b"Semantic", match[0])
        if not has_clip:  # padding is what a maker puts in front of the clip
            item = re.sub(_VALUE % b"Padding", rb"\g<1>0", item)
        if not semantic or semantic[2] == b"Primary" or (semantic[2] == b"MotionPhoto" and has_clip):
            return item
        if semantic[2] == b"GainMap" and gain_map_bytes:
            return re.sub(_VALUE % b"Length", rb"\g<1>%d" % gain_map_bytes, item)
        return b""

    return _ITEM.sub(edited, xmp)


def only_gain_map(xmp: bytes, gain_map_bytes: int) -> bytes:
    """A new packet with no more than what makes a viewer look for the gain map."""
    if not gain_map_bytes or b"hdrgm:" not in xmp:
        return b""
    attributes = re.findall(rb"""\shdrgm:\w+\s*=\s*(?:"[^"]*"|'[^']*')""", xmp)
    return _ULTRA_HDR % (b"".join(attributes) or b' hdrgm:Version="1.0"', gain_map_bytes)
