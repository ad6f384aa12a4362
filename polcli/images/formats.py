"""The file formats: how to recognise each, and what it can hold."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import BinaryIO

from polcli.errors import PolcliError, UsageError
from polcli.images.codecs import avif, bmp, boxes, gif, heic, jpeg, jxl, png, png_chunks, tiff, webp


class NotAPicture(PolcliError):
    """A kind of file that polcli knows and does not take. In a folder, it is passed over."""


@dataclass(frozen=True)
class Format:
    name: str
    extensions: tuple[str, ...]
    codec: ModuleType  # has sizes(file), read(data) and write(picture, file, quality)
    holds: frozenset[str]
    longest_side: int = 2**31 - 1
    strip: Callable[[bytes], bytes] | None = None  # for lossy formats: drops tags without coding again


def _holds(features: str) -> frozenset[str]:
    return frozenset(features.split())


_TAGS = "exif xmp icc"
FORMATS = {
    each.name: each
    for each in (
        Format(
            "JPEG",
            (".jpg", ".jpeg", ".jpe", ".jfif"),
            jpeg,
            _holds(f"{_TAGS} iptc text dpi grey cmyk"),
            65500,
            jpeg.strip,
        ),
        Format(
            "PNG",
            (".png", ".apng"),
            png,
            _holds(f"{_TAGS} iptc text dpi cicp grey bilevel alpha deep animation lossless"),
        ),
        Format("WebP", (".webp",), webp, _holds(f"{_TAGS} alpha animation lossless"), 16383, webp.strip),
        Format(
            "TIFF",
            (".tif", ".tiff"),
            tiff,
            _holds(f"{_TAGS} iptc text dpi grey bilevel cmyk alpha deep float numbers pages lossless"),
        ),
        Format(
            "AVIF",
            (".avif",),
            avif,
            _holds(f"{_TAGS} cicp grey alpha deep animation lossless"),
            16384,
            boxes.strip,
        ),
        Format(
            "HEIC",
            (".heic", ".heif", ".hif"),
            heic,
            _holds(f"{_TAGS} iptc cicp grey alpha deep pages lossless"),
            16384,
            boxes.strip,
        ),
        Format("JPEG XL", (".jxl",), jxl, _holds("exif xmp cicp grey alpha deep float lossless"), 2**30, jxl.strip),
        Format("BMP", (".bmp",), bmp, _holds("dpi grey bilevel alpha lossless")),
        Format("GIF", (".gif",), gif, _holds("text grey alpha animation lossless"), 65535),
    )
}
BY_EXTENSION = {extension: each for each in FORMATS.values() for extension in each.extensions}

_RAW = "is a camera RAW file; develop it to a 16-bit TIFF first."
_VIDEO = "is a video; export its frames as PNG files first."
_PDF = "is a PDF; export its pages as PNG or TIFF first."
_RAW_EXTENSIONS = (
    ".3fr .arw .cr2 .cr3 .crw .dcr .dng .erf .iiq .kdc .mef .mos "
    ".mrw .nef .nrw .orf .pef .raf .rw2 .rwl .sr2 .srf .srw .x3f"
)
_VIDEO_EXTENSIONS = ".3gp .avi .m2ts .m4v .mkv .mov .mp4 .mpeg .mpg .mts .webm .wmv"
_OTHER_EXTENSIONS = ".czi .dcm .exr .fits .hdr .ico .jp2 .lif .nd2 .pbm .pdf .pgm .ppm .psb .psd .svg .tga .xcf"
_REFUSED = dict.fromkeys(_RAW_EXTENSIONS.split(), _RAW) | dict.fromkeys(_VIDEO_EXTENSIONS.split(), _VIDEO)


def format_named(extension: str) -> Format:
    try:
        return BY_EXTENSION["." + extension.lower().removeprefix(".")]
    except KeyError:
        known = ", ".join(each.extensions[0][1:] for each in FORMATS.values())
        raise UsageError(f"'{extension}' is not a format that polcli writes; use one of {known}.") from None


def recognise(file: BinaryIO, name: str) -> Format:
    """By content. The name serves only to explain a refusal, and for RAW files that pass for TIFF."""
    head = file.read(256)
    by_name = _REFUSED.get(Path(name).suffix.lower())
    brands = head[8 : int.from_bytes(head[:4])] if head[4:8] == b"ftyp" else b""
    if head.startswith((b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")):
        if by_name == _RAW or head[8:11] == b"CR\x02" or tiff.is_camera_raw(file):
            raise NotAPicture(f"{name} {_RAW}")
        return FORMATS["TIFF"]
    for kind, matches in {
        "JPEG": head.startswith(b"\xff\xd8\xff"),
        "PNG": head.startswith(png_chunks.SIGNATURE),
        "WebP": head[:4] + head[8:12] == b"RIFFWEBP",
        "AVIF": b"avif" in brands or b"avis" in brands,
        "HEIC": b"hei" in brands or b"mif1" in brands,
        "JPEG XL": head.startswith((jxl.CODESTREAM, jxl.CONTAINER)),
        "BMP": head.startswith(b"BM") and head[15:18] == bytes(3),
        "GIF": head.startswith((b"GIF87a", b"GIF89a")),
    }.items():
        if matches:
            return FORMATS[kind]
    if not head:
        raise PolcliError(f"{name} is empty; copy or download it again.")
    if head.startswith((b"FUJIFILM", b"IIRO", b"IIRS", b"MMOR", b"IIU\0")) or brands.startswith(b"crx"):
        raise NotAPicture(f"{name} {_RAW}")
    if brands or head.startswith(b"\x1a\x45\xdf\xa3") or head[8:12] == b"AVI ":
        raise NotAPicture(f"{name} {_VIDEO}")
    if by_name or head.startswith(b"%PDF"):
        raise NotAPicture(f"{name} {by_name or _PDF}")
    raise PolcliError(f"{name} is not a picture that polcli reads; convert it to JPEG, PNG or TIFF.")


def unread_kind(path: Path) -> str | None:
    """What a file is, if its name shows a picture or a video of a kind that polcli does not read."""
    extension = path.suffix.lower()
    if extension in _RAW_EXTENSIONS.split():
        return "camera RAW"
    if extension in _VIDEO_EXTENSIONS.split():
        return "video"
    return extension[1:].upper() if extension in _OTHER_EXTENSIONS.split() else None
