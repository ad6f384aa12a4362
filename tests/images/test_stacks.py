"""Scientific TIFFs: stacks, colour tables and maps."""

import numpy as np
import pytest
import tifffile
from helpers import gain, noisy, photo

from polcli import apply

CLEAN = photo(48, 56)[..., 1] * np.array([16, 1])[:, None, None] * np.array([1, 0.8, 0.6])[:, None, None, None] + 300
STACK = np.random.default_rng(0).normal(CLEAN, np.array([240, 15])[:, None, None]).clip(0).astype(np.uint16)
GREEN = np.arange(256) * np.array([[0], [1], [0]])


def test_an_imagej_stack_keeps_all_that_describes_it_and_each_channel_gains(polcli):
    metadata = {"axes": "ZCYX", "unit": "um", "spacing": 0.5, "Labels": list("abcdef"), "Info": "Secretville"}
    metadata |= {"LUTs": [GREEN.astype("u1")] * 2, "mode": "composite"}
    tifffile.imwrite("in.tif", STACK, imagej=True, byteorder=">", resolution=(8, 8), metadata=metadata)
    polcli("denoise", "in.tif", "-o", "out.tif")
    with tifffile.TiffFile("in.tif") as before, tifffile.TiffFile("out.tif") as after:
        np.testing.assert_equal(after.imagej_metadata, before.imagej_metadata)
        assert (after.series[0].axes, after.pages[0].resolution, after.pages[0].resolutionunit) == ("ZCYX", (8, 8), 1)
        assert after.series[0].dataoffset  # ImageJ reads it as one run
        result = after.asarray()
    assert all(gain(result[:, c], STACK[:, c], CLEAN[:, c]) > 4 for c in range(2))
    np.testing.assert_allclose(result.mean((2, 3)), STACK.mean((2, 3)), rtol=1e-3)

    polcli("denoise", "in.tif", "-o", "part.tif", "--crop", "10,4,20,30", "--strip")
    with tifffile.TiffFile("part.tif") as part:
        assert np.array_equal(part.asarray(), result[..., 4:34, 10:30])
        assert {"spacing": 0.5, "xorigin": -10, "yorigin": -4}.items() <= part.imagej_metadata.items()
        assert "LUTs" in part.imagej_metadata and not {"Info", "Labels"} & part.imagej_metadata.keys()


@pytest.mark.parametrize("options", [{"ome": True}, {}, {"compression": "zlib"}])
def test_ome_and_tifffile_stacks_keep_their_axes_through_a_crop(polcli, tmp_path, options):
    metadata = {"axes": "ZCYX", "PhysicalSizeX": 0.125, "PhysicalSizeXUnit": "µm", "Description": "Secretville"}
    tifffile.imwrite("in.tif", STACK, photometric="minisblack", metadata=metadata, **options)
    polcli("denoise", "in.tif", "-o", "out.tif", "--crop", "0,0,20,30")
    with tifffile.TiffFile("out.tif") as after:
        assert (after.series[0].axes, after.series[0].shape) == ("ZCYX", (3, 2, 30, 20))
        assert all(word in after.pages[0].description for word in ("0.125", "Secretville"))
        assert gain(after.asarray()[:, 1], STACK[:, 1, :30, :20], CLEAN[:, 1, :30, :20]) > 4
    polcli("denoise", "in.tif", "-o", "bare.tif", "--strip")
    assert (
        tifffile.imread("bare.tif").shape == STACK.shape and b"Secretville" not in (tmp_path / "bare.tif").read_bytes()
    )


def test_an_ome_result_does_not_point_back_at_the_original(polcli):
    xml = tifffile.OmeXml(UUID="urn:uuid:1")
    xml.addimage(np.uint16, (48, 56), (1, 1, 1, 48, 56, 1), axes="YX")
    text = xml.tostring().replace(
        'PlaneCount="1"/>', 'PlaneCount="1"><UUID FileName="in.tif">urn:uuid:1</UUID></TiffData>'
    )
    tifffile.imwrite("in.tif", STACK[0, 0], description=text, metadata=None)
    polcli("denoise", "in.tif", "-o", "out.tif")
    assert "in.tif" in text and "in.tif" not in tifffile.TiffFile("out.tif").ome_metadata


@pytest.mark.parametrize("imagej", [True, False])
def test_a_stack_with_one_directory_keeps_every_slice(polcli, tmp_path, imagej):
    tifffile.imwrite("in.tif", STACK, imagej=imagej, truncate=True, photometric="minisblack", metadata={"axes": "ZCYX"})
    assert len(tifffile.TiffFile("in.tif").pages) == 1
    polcli("denoise", "in.tif", "-o", "out.tif")
    assert gain(tifffile.imread("out.tif")[2], STACK[2], CLEAN[2]) > 4
    assert "over the limit" in polcli("denoise", "in.tif", "--max-megapixels", 0.01, status=1).stderr
    (tmp_path / "cut.tif").write_bytes((tmp_path / "in.tif").read_bytes()[:20000])
    assert "cut short" in polcli("denoise", "cut.tif", status=1).stderr


@pytest.mark.parametrize("imagej", [True, False])
def test_a_channel_with_a_display_table_stays_counts(polcli, imagej):
    counts = noisy(photo()[..., 1])
    tifffile.imwrite("in.tif", counts, imagej=imagej, colormap=(GREEN * 257).astype("u2"))
    polcli("denoise", "in.tif", "-o", "out.tif")
    assert np.array_equal(tifffile.imread("out.tif"), apply(counts))
    assert np.array_equal(tifffile.TiffFile("out.tif").pages[0].colormap, GREEN * 257)


@pytest.mark.parametrize("options", [{"photometric": "miniswhite"}, {"bitspersample": 12}])
def test_counts_stay_counts_however_they_are_stored(polcli, options):
    counts = noisy(photo()[..., 1]).astype(np.uint16) * 12
    tifffile.imwrite("in.tif", counts, **options)
    polcli("denoise", "in.tif", "-o", "out.tif")
    assert gain(tifffile.imread("out.tif"), counts, photo()[..., 1] * 12.0) > 5


@pytest.mark.parametrize(
    ("tags", "code", "expected"),
    [
        ({33550: [10, 10, 0], 33922: [0, 0, 0, 500000, 4000000, 0]}, 33922, [0, 0, 0, 500300, 3999800, 0]),
        ({33922: [0, 0, 0, 5, 6, 0, 50, 40, 0, 7, 8, 0]}, 33922, [-30, -20, 0, 5, 6, 0, 20, 20, 0, 7, 8, 0]),
        ({34264: [1, 2, 0, 9, 3, 4, 0, 9] + [0] * 7 + [1]}, 34264, [1, 2, 0, 79, 3, 4, 0, 179] + [0] * 7 + [1]),
    ],
)
def test_a_cropped_map_stays_at_its_place(polcli, tags, code, expected):
    tifffile.imwrite("in.tif", photo(), extratags=[(key, 12, len(value), value, False) for key, value in tags.items()])
    polcli("denoise", "in.tif", "--crop", "30,20,16,16", "-o", "out.tif")
    assert np.ravel(tifffile.TiffFile("out.tif").pages[0].tags[code].value).tolist() == expected
