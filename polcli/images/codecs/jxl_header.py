"""The start of a JPEG XL codestream (ISO/IEC 18181-1), which says what imagecodecs does not: size and colours.

Bits are held as text, in the order in which they are read.
"""

from dataclasses import dataclass

from polcli.images import colour
from polcli.images.picture import Unreadable

_MOST_BYTES = 4096
_RATIOS = ((1, 1), (12, 10), (4, 3), (3, 2), (16, 9), (5, 4), (2, 1))
# A number is one of four forms, each an offset and a count of bits.
Forms = tuple[tuple[int, int], ...]
_ENUM: Forms = ((0, 0), (1, 0), (2, 4), (18, 6))
_SIDE: Forms = ((1, 9), (1, 13), (1, 18), (1, 30))
_COORDINATE: Forms = ((0, 19), (524288, 19), (1048576, 20), (2097152, 21))
_RGB, _GREY, _CUSTOM, _ALPHA = 0, 1, 2, 0
_D65, _DCI, _P3, _DISPLAY_P3 = 1, 11, 11, 12
_WHITES = {_D65: (0.3127, 0.329), 10: (1 / 3, 1 / 3), _DCI: (0.314, 0.351)}
_GAMMAS = {8: 1.0, 17: 2.6}
_TRANSFERS = {1: 1, 6: 1, 8: 8, 13: 13, 14: 1, 15: 1, 16: 16, 17: 17, 18: 18}  # from H.273's numbers
_RELATIVE = 1


class _Bits:
    def __init__(self, data: bytes) -> None:
        self.text = "".join(f"{byte:08b}"[::-1] for byte in data[:_MOST_BYTES])
        self.at = 16  # after the signature

    def take(self, count: int = 1) -> int:
        self.at += count
        return int(self.text[self.at - count : self.at][::-1], 2) if count else 0

    def number(self, forms: Forms) -> int:
        offset, count = forms[self.take(2)]
        return offset + self.take(count)

    def size(self, eighths: Forms | None = None, whole: Forms = _SIDE) -> tuple[int, int]:
        in_eighths = self.take()

        def side() -> int:
            if not in_eighths:
                return self.number(whole)
            return 8 * (self.number(eighths) if eighths else self.take(5) + 1)

        height, ratio = side(), self.take(3)
        return height, height * _RATIOS[ratio - 1][0] // _RATIOS[ratio - 1][1] if ratio else side()

    def depth(self) -> int:
        """0 for floats."""
        if not self.take():
            return self.number(((8, 0), (10, 0), (12, 0), (1, 6)))
        self.number(((32, 0), (16, 0), (24, 0), (1, 6)))
        self.take(4)
        return 0

    def points(self, count: int) -> tuple[float, ...]:
        packed = [self.number(_COORDINATE) for _ in range(2 * count)]
        return tuple((-(each + 1) // 2 if each % 2 else each // 2) / 1e6 for each in packed)


@dataclass
class JxlHeader:
    size: tuple[int, int]  # as stored
    orientation: int = 1
    bits: int = 8  # 0 for floats
    premultiplied: bool = False
    lossy: bool = True
    has_profile: bool = False  # an ICC profile follows, in a code that only libjxl reads
    cicp: tuple[int, int] | None = None
    icc: bytes = b""  # made from a description for which H.273 has no numbers
    colour: str = "1"  # the bits of that description
    colour_start: int = 0


def read_header(codestream: bytes) -> JxlHeader:
    bits = _Bits(codestream)
    header = JxlHeader(bits.size())
    if bits.take():  # all is as by default
        return header
    if bits.take():
        header.orientation = 1 + bits.take(3)
        if bits.take():
            bits.size()  # the size to show it at
        if bits.take():
            bits.size(((16, 0), (32, 0), (1, 5), (33, 9)), ((1, 6), (65, 8), (321, 10), (1345, 12)))  # a preview's
        if bits.take():
            raise Unreadable("is an animated JPEG XL, whose timing polcli cannot read; convert it to PNG with djxl.")
    header.bits = bits.depth()
    bits.take()
    for index in range(bits.number(((0, 0), (1, 0), (2, 4), (1, 12)))):
        is_plain = bits.take()
        if index or not (is_plain or bits.number(_ENUM) == _ALPHA):
            raise Unreadable("is a JPEG XL with inks or extra channels; convert it to RGB with djxl.")
        if not is_plain:
            bits.depth()
            bits.number(((0, 0), (3, 0), (4, 0), (1, 3)))
            bits.take(8 * bits.number(((0, 0), (0, 4), (16, 5), (48, 10))))  # its name
            header.premultiplied = bool(bits.take())
    header.lossy, header.colour_start = bool(bits.take()), bits.at
    if not bits.take():
        _read_colour(bits, header)
    header.colour = bits.text[header.colour_start : bits.at]
    return header


def _read_colour(bits: _Bits, header: JxlHeader) -> None:
    header.has_profile, space = bool(bits.take()), bits.number(_ENUM)
    if header.has_profile or space not in (_RGB, _GREY):
        header.has_profile = True
        return
    white = bits.number(_ENUM)
    white_point = bits.points(1) if white == _CUSTOM else _WHITES[white]
    primaries = bits.number(_ENUM) if space == _RGB else colour.SRGB[0]
    points = bits.points(3) if primaries == _CUSTOM else colour.PRIMARIES[primaries][2:]
    gamma = 1e7 / bits.take(24) if bits.take() else None
    transfer = 0 if gamma else bits.number(_ENUM)
    bits.number(_ENUM)  # the rendering intent
    if gamma or primaries == _CUSTOM or white != _D65:
        header.icc = colour.profile(white_point + points, gamma or _GAMMAS.get(transfer))
    elif (primaries, transfer) != colour.SRGB:
        header.cicp = _DISPLAY_P3 if primaries == _P3 else primaries, transfer


def _enum(value: int) -> str:
    form = max(index for index, (offset, _) in enumerate(_ENUM) if offset <= value)
    offset, count = _ENUM[form]
    return f"{form:02b}"[::-1] + f"{value - offset:06b}"[::-1][:count]


def colour_bits(cicp: tuple[int, int], is_grey: bool) -> str:
    """Raises ValueError for colours that JPEG XL has no number for."""
    primaries, transfer = cicp
    if primaries not in (1, 9, _P3, _DISPLAY_P3) or transfer not in _TRANSFERS:
        raise ValueError(f"it has no number for the colours {primaries}/{transfer}")
    text = "00" + _enum(_GREY if is_grey else _RGB) + _enum(_DCI if primaries == _P3 else _D65)
    if not is_grey:
        text += _enum(min(primaries, _P3))
    return text + "0" + _enum(_TRANSFERS[transfer]) + _enum(_RELATIVE)


def with_colour(codestream: bytes, description: str) -> bytes:
    """For a lossless codestream of imagecodecs', in which three more bits end the header."""
    header, old = read_header(codestream), _Bits(codestream).text
    end = header.colour_start + len(header.colour)
    new = old[: header.colour_start] + description + old[end : end + 3]
    return int(new[::-1], 2).to_bytes(-(-len(new) // 8), "little") + codestream[-(-(end + 3) // 8) :]
