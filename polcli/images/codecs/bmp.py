"""BMP."""

import io
import struct
from typing import BinaryIO

from PIL.BmpImagePlugin import BmpImageFile

from polcli.images.picture import Picture
from polcli.images.pillow import frame_sizes, pillow_tags, read_frames, save_options, to_image


def sizes(file: BinaryIO) -> list[tuple[int, int]]:
    return frame_sizes(BmpImageFile(file))


def read(data: bytes) -> Picture:
    image = BmpImageFile(io.BytesIO(data))
    icc = b""
    if data[14] == 124 and data[70:74] == b"DEBM":  # a version 5 header with an embedded profile
        start, length = struct.unpack_from("<II", data, 126)
        icc = data[14 + start : 14 + start + length]
    return Picture(read_frames(image, pillow_tags(image, icc=icc)), "BMP")


def write(picture: Picture, file: BinaryIO, quality: int | None) -> None:
    (frame,) = picture.frames
    image = to_image(frame)
    if frame.alpha is None:
        image.save(file, "BMP", **save_options(frame.tags))
        return
    # Pillow writes the fourth byte without the version 4 header that makes readers take it for alpha.
    pixels = image.convert("RGBA").tobytes("raw", "BGRA", 0, -1)
    per_metre = [round(dpi / 0.0254) for dpi in frame.tags.dpi or (96, 96)]
    file.write(struct.pack("<2sIII", b"BM", 122 + len(pixels), 0, 122))
    file.write(struct.pack("<IiiHHIIiiII", 108, *image.size, 1, 32, 3, len(pixels), *per_metre, 0, 0))
    file.write(struct.pack("<4I4s48x", 0xFF0000, 0xFF00, 0xFF, 0xFF000000, b"BGRs") + pixels)
