"""Orientation, tags and colour profiles, checked with other readers than ours."""

import io
import struct

import imagecodecs
import numpy as np
import pytest
from helpers import chunk, coded, levels_apart, load, noisy, photo, read, save, segment
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms, ImageOps, IptcImagePlugin, PngImagePlugin

from polcli.images import exif
from polcli.images.read import read_rgb
from polcli.metrics.psnr import psnr

TAGGED = ["jpg", "png", "webp", "tif", "avif", "heic"]
ADOBE_RGB = imagecodecs.cms_profile("adobergb")
XMP = b'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:Description photoshop:City="Secretville" %b/></x:xmpmeta>'
IPTC = b"\x1c\x02\x5a\x00\x0bSecretville"


def camera_tags(orientation=1):
    tags = Image.Exif()
    tags.update(
        {
            271: "Maker",
            274: orientation,
            0x8769: {0x9003: "2020:01:02 03:04:05"},
            0x8825: {1: "N", 18: "Secretville"},
        }
    )
    return tags


def tagged(path, orientation=1):
    options = (
        {"tiffinfo": {**camera_tags(orientation), 700: XMP % b""}}
        if path.suffix == ".tif"
        else {"exif": camera_tags(orientation).tobytes()}
    )
    if path.suffix == ".png":
        options["pnginfo"] = PngImagePlugin.PngInfo()
        options["pnginfo"].add_itxt("XML:com.adobe.xmp", XMP % b"")
    return save(path, xmp=XMP % b"", icc_profile=ADOBE_RGB, dpi=(300, 150), **options)


@pytest.mark.parametrize("extension", TAGGED)
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_comes_out_upright(polcli, tmp_path, extension, orientation):
    source = tagged(tmp_path / f"in.{extension}", orientation)
    polcli("denoise", source, "--n", 0, "-o", "out.png" if extension != "png" else "out.tif")
    (output,) = tmp_path.glob("out.*")
    assert Image.open(output).getexif().get(274, 1) == 1
    assert (
        levels_apart(load(output), np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(source.read_bytes())))))
        <= 1
    )


@pytest.mark.parametrize("source", TAGGED)
@pytest.mark.parametrize("target", TAGGED)
def test_tags_are_kept_from_any_format_to_any(polcli, tmp_path, source, target):
    polcli("denoise", tagged(tmp_path / f"in.{source}"), "--n", 1, "-o", f"out.{target}")
    result = Image.open(f"out.{target}")
    tags = result.getexif()
    assert (tags[271], tags.get_ifd(0x8769)[0x9003], tags.get_ifd(0x8825)[18]) == (
        "Maker",
        "2020:01:02 03:04:05",
        "Secretville",
    )
    assert (result.info["icc_profile"], result.info["xmp"]) == (ADOBE_RGB, XMP % b"")
    if {source, target} <= {"jpg", "png", "tif"}:
        assert [round(float(each)) for each in result.info["dpi"]] == [300, 150]


@pytest.mark.parametrize("extension", TAGGED)
@pytest.mark.parametrize("n", [0, 1])
def test_strip_leaves_no_location_and_the_picture_upright(polcli, tmp_path, extension, n):
    source, output = tagged(tmp_path / f"in.{extension}", 6), tmp_path / f"out.{extension}"
    assert b"Secretville" in source.read_bytes()
    polcli("denoise", source, "--n", n, "--strip", "-o", output)
    assert b"Secretville" not in output.read_bytes()
    result = ImageOps.exif_transpose(Image.open(output))
    assert (result.size, result.info["icc_profile"]) == ((64, 80), ADOBE_RGB)
    assert n or levels_apart(read_rgb(output), read_rgb(source)) == 0


@pytest.mark.parametrize("extension", [*TAGGED, "gif", "bmp"])
def test_n_0_does_not_compress_again(polcli, tmp_path, extension):
    source = save(tmp_path / f"in.{extension}")
    polcli("denoise", source, "--n", 0)
    assert (tmp_path / f"in.denoise.{extension}").read_bytes() == source.read_bytes()


def test_iptc_and_comments_travel_and_are_stripped(polcli, tmp_path):
    block = b"Photoshop 3.0\x008BIM\x04\x04\0\0" + len(IPTC).to_bytes(4) + IPTC + b"8BIM\x04\x0c\0\0\0\0\0\x08OLDTHUMB"
    save(tmp_path / "0.jpg", extra=segment(0xED, block), comment="Secretville café")
    for source, target in [
        ("0.jpg", "1.png"),
        ("1.png", "2.jpg"),
        ("2.jpg", "3.tif"),
        ("3.tif", "4.jpg"),
        ("0.jpg", "5.jpg"),
    ]:
        polcli("denoise", source, "-o", target, "--n", 1)
        assert b"OLDTHUMB" not in (tmp_path / target).read_bytes()
    assert IptcImagePlugin.getiptcinfo(Image.open("4.jpg"))[2, 90] == b"Secretville"
    assert Image.open("2.jpg").info["comment"].decode() == "Secretville café"
    assert "cannot hold its IPTC" in polcli("denoise", "0.jpg", "-o", "x.webp").stderr
    for n in (0, 1):
        assert b"Secretville" not in polcli("denoise", "0.jpg", "-o", "-", "--strip", "--n", n).stdout_bytes


def test_png_text_and_colour_chunks_are_kept(polcli, tmp_path):
    info = PngImagePlugin.PngInfo()
    info.add_text("Title", "café", zip=True)
    info.add_itxt("Author", "写真")
    info.add(b"gAMA", (100000).to_bytes(4))
    polcli("denoise", save(tmp_path / "in.png", pnginfo=info), "-o", "out.png")
    assert Image.open("out.png").info == {"Title": "café", "Author": "写真", "gamma": 1.0}
    polcli(
        "denoise",
        save(tmp_path / "linear.png", np.full((8, 8, 3), 55, np.uint8), pnginfo=info),
        "--n",
        0,
        "-o",
        "out.bmp",
    )
    assert levels_apart(load("out.bmp"), np.full((8, 8, 3), 128)) <= 1


def test_a_profile_that_cannot_be_held_is_converted_to_srgb(polcli, tmp_path):
    polcli("denoise", save(tmp_path / "in.png", photo(), icc_profile=ADOBE_RGB), "--n", 0, "-o", "out.bmp")
    expected = np.asarray(
        ImageCms.profileToProfile(Image.fromarray(photo()), io.BytesIO(ADOBE_RGB), ImageCms.createProfile("sRGB"))
    )
    assert levels_apart(load("out.bmp"), expected) <= 1 < levels_apart(photo(), expected)


def test_the_stale_thumbnail_goes_and_the_maker_note_stays_in_place(polcli, tmp_path):
    thumbnail = coded(Image.new("RGB", (8, 8)), "JPEG")
    main = struct.pack("<HHHIII", 1, 0x927C, 7, 8, 26, 34) + b"MAKERNOT"
    second = struct.pack("<HHHIIHHIII", 2, 0x201, 4, 1, 64, 0x202, 4, 1, len(thumbnail), 0)
    polcli(
        "denoise",
        save(tmp_path / "in.jpg", exif=b"Exif\0\0II*\0\x08\0\0\0" + main + second + thumbnail),
        "--n",
        1,
    )
    kept = Image.open("in.denoise.jpg").info["exif"][6:]
    assert kept[22:34] == bytes(4) + b"MAKERNOT" and b"\xff\xd8" not in kept


@given(st.integers(0, 150), st.binary(max_size=6))
def test_damaged_exif_never_stops_a_picture(at, junk):
    intact = camera_tags(6).tobytes()[6:]
    for damaged in (intact[:at], intact[:at] + junk + intact[at + len(junk) :]):
        assert 1 <= exif.orientation(damaged) <= 8
        assert len(exif.refreshed(damaged, 3, 4)) <= len(damaged)


def test_a_crop_is_of_the_upright_picture(polcli, tmp_path):
    source = tagged(tmp_path / "in.png", 6)
    polcli("denoise", source, "--n", 0, "--crop", "5,70,20,10", "-o", "out.png")
    assert levels_apart(read(tmp_path / "out.png").frames[0].pixels, np.rot90(noisy(photo()), -1)[70:, 5:25]) == 0


@pytest.mark.parametrize("extension", TAGGED)
def test_a_crop_leaves_no_preview_in_a_maker_note(polcli, tmp_path, extension):
    preview, tags = coded(Image.fromarray(photo()), "JPEG"), Image.Exif()
    tags[0x8769] = {0x927C: b"MAKER" + preview + b"\0" + preview[1:] + b"SETTINGS"}
    polcli("denoise", save(tmp_path / "in.jpg", exif=tags), "--crop", "0,0,16,16", "-o", f"out.{extension}")
    note = Image.open(f"out.{extension}").getexif().get_ifd(0x8769)[0x927C]
    assert note == b"MAKER" + bytes(2 * len(preview)) + b"SETTINGS"


@pytest.mark.parametrize("extension", ["jpg", "png", "webp", "avif", "heic"])
@pytest.mark.parametrize("n", [0, 1])
def test_strip_keeps_dpi_and_adobe_rgb_that_are_only_in_exif(polcli, tmp_path, extension, n):
    tags = camera_tags()
    tags.update({282: 300.0, 283: 300.0, 296: 2, 0x8769: {0xA001: 0xFFFF, 0xA005: {1: "R03"}}})
    polcli(
        "denoise",
        save(tmp_path / f"in.{extension}", exif=tags.tobytes()),
        "--strip",
        "--n",
        n,
        "-o",
        f"out.{extension}",
    )
    result = Image.open(f"out.{extension}")
    kept = result.getexif()
    assert (kept.get_ifd(0x8769)[0xA001], kept.get_ifd(0xA005)[1]) == (0xFFFF, "R03") and 271 not in kept
    assert round(float(kept.get(282) or result.info["dpi"][0])) == 300


def test_a_narrow_range_is_kept_in_png_and_applied_elsewhere(polcli, tmp_path):
    data, flag = (
        coded(Image.fromarray((16 + photo() / 255 * 219).round().astype("u1")), "PNG"),
        chunk(b"cICP", b"\1\r\0\0"),
    )
    (tmp_path / "in.png").write_bytes(data[:33] + flag + data[33:])
    assert flag in polcli("denoise", "in.png", "--n", 1, "-o", "-").stdout_bytes
    polcli("denoise", "in.png", "--n", 0, "-o", "out.tif")
    assert levels_apart(load("out.tif"), photo()) <= 1


def test_an_avifs_crop_is_applied(polcli, tmp_path):
    # A profile of the right length is a property of the picture, and makes room for the crop.
    data = coded(Image.fromarray(photo()), "AVIF", quality=95, icc_profile=bytes(28))
    crop = b"clap" + struct.pack(">8i", 40, 1, 20, 1, -10, 1, 6, 1)
    data = bytearray(data.replace(b"colrprof" + bytes(28), crop))
    links = data.index(b"ipma") + 15
    data[links + 3 : links + 5] = data[links + 4], data[links + 3] | 0x80  # a crop comes last, and is essential
    (tmp_path / "in.avif").write_bytes(data)
    polcli("denoise", "in.avif", "--n", 0, "-o", "out.png")
    assert psnr(load("out.png"), photo()[28:48, 10:50]) > 35
    assert "which is 40 × 20" in polcli("denoise", "in.avif", "--crop", "0,0,50,9", status=1).stderr


def test_an_animated_avif_keeps_its_colours_in_its_track_too(polcli, tmp_path):
    data = coded(Image.fromarray(photo()), "AVIF", save_all=True, append_images=[Image.fromarray(noisy(photo()))])
    srgb, display_p3 = b"nclx\0\1\0\r", b"nclx\0\x0c\0\r"
    (tmp_path / "in.avif").write_bytes(data.replace(srgb, display_p3))
    result = polcli("denoise", "in.avif", "--n", 1, "-o", "-").stdout_bytes
    assert result.count(display_p3) == result.count(b"nclx") == 2
