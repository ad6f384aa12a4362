"""An output is no more readable than its input, and has its time."""

import os
import sys
from pathlib import Path

import pytest
from helpers import files_in, save

from polcli.atomic import partial_name, writing
from polcli.permissions import allowed

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such modes")


@pytest.fixture(autouse=True)
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def mode(path):
    return Path(path).stat().st_mode & 0o777


@pytest.mark.parametrize(("given", "expected"), [(0o600, 0o600), (0o640, 0o640), (0o400, 0o600), (0o777, 0o644)])
def test_all_that_shows_a_picture_is_as_private_as_it(polcli, tmp_path, given, expected):
    save(tmp_path / "a.png").chmod(given)
    (tmp_path / "old.png").touch()
    polcli("denoise", "a.png", "--compare", "page.html")
    polcli("denoise", "a.png", "-o", "old.png", "--overwrite")
    polcli("sweep", "--task", "denoise", "a.png")
    assert {mode(name) for name in ("a.denoise.png", "page.html", "old.png", "a.sweep.png")} == {expected}


def test_folders_are_mirrored_with_their_modes_and_files_with_their_times(polcli, tmp_path):
    os.utime(save(tmp_path / "trip/private/open/a.png"), ns=(10**18, 10**18))
    (tmp_path / "trip").chmod(0o750), (tmp_path / "trip/private").chmod(0o700)
    polcli("denoise", "trip", "-o", "out")
    assert [mode(name) for name in ("out", "out/private", "out/private/open")] == [0o750, 0o700, 0o755]
    assert Path("out/private/open/a.png").stat().st_mtime_ns == 10**18


def test_a_picture_that_only_its_folder_hid_is_not_laid_open(tmp_path):
    source = save(tmp_path / "private/a.png")
    source.parent.chmod(0o700)
    assert allowed(Path(source.anchor, "b.png"), [source]) & 0o077 == 0
    assert allowed(source.with_name("b.png"), [source]) & 0o077 == 0o044


def test_another_group_gets_no_more_than_others_had(tmp_path):
    source = save(tmp_path / "a.png")
    source.chmod(0o640)
    group = source.stat().st_gid
    assert [allowed(tmp_path / "b.png", [source], each) & 0o077 for each in (group, group + 1)] == [0o040, 0]


def test_a_temporary_file_is_private_from_the_start_and_never_read_only(tmp_path):
    source = save(tmp_path / "a.png")
    source.chmod(0o400)
    with writing(tmp_path / "b.png", sources=[source]):
        assert mode(partial_name(tmp_path / "b.png")) == 0o600


def test_a_read_only_leftover_is_removed_where_that_is_refused_as_on_windows(polcli, tmp_path, monkeypatch):
    save(tmp_path / "a.png")
    partial_name(tmp_path / "b.png").touch(0o444)
    unlink = Path.unlink

    def strict(path, **options):
        if path.exists() and not mode(path) & 0o200:
            raise PermissionError(13, "Access is denied")
        unlink(path, **options)

    monkeypatch.setattr(Path, "unlink", strict)
    polcli("denoise", "a.png", "-o", "b.png")
    assert files_in(tmp_path) == ["a.png", "b.png"]
