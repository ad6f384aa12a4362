"""--compare, as a sheet and as a page."""

import os
import shutil

import numpy as np
import pytest
from helpers import load, noisy, photo, save
from hypothesis import given
from hypothesis import strategies as st

from polcli import apply
from polcli.metrics.psnr import psnr
from polcli.showing.comparison import busiest_places

HOSTILE = [
    "<img src=x onerror=alert(1)>",
    '"><script>alert(1)<',
    "a&amp;b $script ${sections} {0}",
    "' onfocus='alert(1)",
    "<!-- 写真  two spaces",
]


@given(st.integers(1, 300), st.integers(1, 300), st.floats(0, 1), st.floats(0, 1))
def test_the_first_place_holds_the_change_and_all_lie_inside(height, width, down, across):
    change = np.zeros((height, width), np.float32)
    row, column = int(down * max(0, height - 24)), int(across * max(0, width - 24))
    change[row : row + 8, column : column + 8] = 1
    places = busiest_places(change, 64, 3)
    assert change[places[0]].any()
    assert all(change[place].shape == (min(64, height), min(64, width)) for place in places)


def test_the_sheet_shows_the_noisy_corner_at_100_percent(tmp_path):
    pixels = np.full((600, 1200, 3), 120, np.uint8)
    pixels[-256:, -256:] = noisy(photo(256, 256))
    result = apply(pixels, n=1, compare=tmp_path / "sheet.png")
    sheet = load(tmp_path / "sheet.png")
    for left, shown in ((4, pixels), (sheet.shape[1] // 2 + 4, result)):
        rows = (sheet[top : top + 256, left : left + 256] for top in range(400, len(sheet) - 256))
        assert max(psnr(each, shown[-256:, -256:]) for each in rows) > 30


def test_a_page_covers_what_was_skipped_and_replaces_only_its_own(polcli, tmp_path):
    save(tmp_path / "in/a.png")
    polcli("denoise", "in", "--n", 1, "--compare", "page.html")
    save(tmp_path / "in/b.png")
    polcli("denoise", "in", "--n", 1, "--compare", "page.html")
    assert (tmp_path / "page.html").read_text().count("<p>denoise n = 1</p>") == 2
    (tmp_path / "page.html").write_text("mine")
    assert "already exists" in polcli("denoise", "in", "--n", 1, "--compare", "page.html", status=1).stderr
    assert "only one picture" in polcli("denoise", "in", "--compare", "sheet.png", status=2).stderr


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_in_a_browser_names_stay_text_the_slider_works_and_nothing_is_fetched(polcli, tmp_path):
    from playwright.sync_api import sync_playwright

    names = sorted(f"{HOSTILE[index % len(HOSTILE)]} {index:03}.png" for index in range(200))
    for name in names:
        save(tmp_path / "in" / name)
    polcli("denoise", "in", "--n", 1, "--compare", "page.html")
    address, events = (tmp_path / "page.html").as_uri(), []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), chromium_sandbox=os.getuid() != 0
        )
        page = browser.new_context(offline=True).new_page()
        page.on("request", lambda request: request.url.startswith("data:") or events.append(request.url))
        for event in ("dialog", "console", "pageerror"):
            page.on(event, events.append)
        page.goto(address)
        assert page.locator("h2").all_text_contents() == [f"in/{name}" for name in names]
        assert page.locator("script").count() == 1

        pair, shots = page.locator("section").last.locator(".whole"), []
        for at in (1, 78):
            pair.click(position={"x": at, "y": 30})
            page.wait_for_timeout(200)
            pair.screenshot(path=tmp_path / "shot.png")
            shots.append(psnr(load(tmp_path / "shot.png")[:64, 8:72, :3], photo()[:, 8:72]))
        browser.close()
    assert events == [address]
    assert shots[0] > shots[1] + 2
