"""Gain maps and motion clips, which phones store behind the picture."""

import io
import re
import struct

import cv2
import numpy as np
import pytest
from helpers import (
    coded,
    load,
    noisy,
    photo,
    save,
    segment,
)
from PIL import Image

from polcli.metrics.psnr import psnr

ITEM = b'<rdf:li rdf:parseType="Resource"><Container:Item Item:Semantic="%b" Item:Length="%d"/></rdf:li>'
PACKET = b'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:Description %b</rdf:Description></x:xmpmeta>'
CLIP = b"\0\0\0\x14ftypisom\0\0\0\0mp42" + b"filmed in Secretville"
GAIN_MAP = cv2.resize(photo()[..., 1], (40, 32), interpolation=cv2.INTER_AREA)


def phone_photo(path, orientation=1):
    """Laid out as Ultra HDR is, with a motion clip."""
    gain_map = coded(Image.fromarray(GAIN_MAP), "JPEG", quality=98, xmp=PACKET % b'hdrgm:GainMapMax="2.5">')
    items = ITEM % (b"Primary", 0) + ITEM % (b"GainMap", len(gain_map)) + ITEM % (b"MotionPhoto", len(CLIP))
    described = b'hdrgm:Version="1.0" GCamera:MotionPhoto="1" photoshop:City="Secretville">'
    xmp = PACKET % (described + b"<Container:Directory><rdf:Seq>%b</rdf:Seq></Container:Directory>" % items)
    tags = Image.Exif()
    tags[274] = orientation

    def primary(length, offset):
        index = b"II*\0" + struct.pack("<IHHHIIHHIII", 8, 2, 0xB001, 4, 1, 2, 0xB002, 7, 32, 38, 0)
        index += struct.pack("<III4xIII4x", 0x030000, length, 0, 0, len(gain_map), offset)
        image = Image.fromarray(noisy(photo()))
        return coded(image, "JPEG", quality=95, xmp=xmp, exif=tags, extra=segment(0xE2, b"MPF\0" + index))

    draft = primary(0, 0)
    path.write_bytes(primary(len(draft), len(draft) - draft.index(b"MPF\0") - 4) + gain_map + CLIP)
    return path


def second_picture(path):
    """Found through the index, by Pillow's reading of it. The XMP must give the same length."""
    data, image = path.read_bytes(), Image.open(path)
    first, second = image._getmp()[0xB002]
    start = image.info["mpoffset"] + second["DataOffset"]
    assert first["Size"] == start
    assert int(re.search(rb'"GainMap"[^>]*Length="(\d+)"', image.info["xmp"])[1]) == second["Size"]
    return Image.open(io.BytesIO(data[start : start + second["Size"]]))


@pytest.mark.parametrize(("orientation", "turns"), [(1, 0), (6, -1), (3, 2)])
def test_both_are_kept_and_the_gain_map_turns_with_the_picture(polcli, tmp_path, orientation, turns):
    assert "left out" not in polcli("denoise", phone_photo(tmp_path / "in.jpg", orientation), "-o", "out.jpg").stderr
    gain_map = second_picture(tmp_path / "out.jpg")
    assert psnr(np.asarray(gain_map), np.rot90(GAIN_MAP, turns)) > 38 and b'Max="2.5"' in gain_map.info["xmp"]
    assert psnr(load("out.jpg"), np.rot90(photo(), turns)) > 27
    assert (tmp_path / "out.jpg").read_bytes().endswith(CLIP)
    assert all(word in Image.open("out.jpg").info["xmp"] for word in (b"hdrgm:Version", b'MotionPhoto="1"'))


def test_a_crop_cuts_the_gain_map_and_drops_the_clip(polcli, tmp_path):
    result = polcli("denoise", phone_photo(tmp_path / "in.jpg"), "--crop", "20,8,40,32", "-o", "out.jpg")
    assert psnr(np.asarray(second_picture(tmp_path / "out.jpg")), GAIN_MAP[4:20, 10:30]) > 38
    data = (tmp_path / "out.jpg").read_bytes()
    assert "motion clip" in result.stderr and b"ftyp" not in data and b"MotionPhoto" not in data


@pytest.mark.parametrize("n", [0, 1])
def test_strip_keeps_the_gain_map_alone(polcli, tmp_path, n):
    assert (
        "motion clip"
        in polcli("denoise", phone_photo(tmp_path / "in.jpg"), "--strip", "--n", n, "-o", "out.jpg").stderr
    )
    assert b'Max="2.5"' in second_picture(tmp_path / "out.jpg").info["xmp"]
    assert b"Secretville" not in (tmp_path / "out.jpg").read_bytes()


def test_another_format_is_left_with_no_tag_that_points_at_nothing(polcli, tmp_path):
    assert "gain map" in polcli("denoise", phone_photo(tmp_path / "in.jpg"), "-o", "out.png").stderr
    xmp = Image.open("out.png").info["xmp"]
    assert b"Secretville" in xmp and not any(word in xmp for word in (b"hdrgm:", b"GainMap", b"MotionPhoto"))


@pytest.mark.parametrize("extension", ["heic", "avif"])
def test_a_motion_clip_stays_in_heic_and_avif(polcli, tmp_path, extension):
    source, clip = save(tmp_path / f"in.{extension}"), (len(CLIP) + 8).to_bytes(4) + b"mpvd" + CLIP
    source.write_bytes(source.read_bytes() + clip)
    assert polcli("denoise", source, "--n", 1, "-o", "-").stdout_bytes.endswith(clip)
    for n in (0, 1):
        assert b"Secretville" not in polcli("denoise", source, "--n", n, "--strip", "-o", "-").stdout_bytes
