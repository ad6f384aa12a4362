import errno
import io
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from helpers import files_in, json_lines, load, photo, save

from polcli.atomic import partial_name
from polcli.batch import work
from polcli.metrics.psnr import psnr


def test_a_folder_is_mirrored_and_one_bad_file_stops_nothing(polcli, tmp_path):
    for name in ("a.JPG", "sub/Été 写真 [red] :smile:.png", ".hidden.png", "._a.jpg", ".git/b.png"):
        save(tmp_path / "trip" / name)
    (tmp_path / "trip/notes.txt").write_text("x")
    (tmp_path / "trip/[bold]bad.png").write_bytes(b"")
    (tmp_path / "trip/sub/loop").symlink_to(tmp_path / "trip")
    result = polcli("denoise", "trip/", "--json", status=1)
    assert files_in(tmp_path / "trip.denoise") == ["a.JPG", "sub/Été 写真 [red] :smile:.png"]
    assert (
        "2 done, 0 skipped, 3 passed over, 1 failed" in result.stderr and "Failed: trip/[bold]bad.png" in result.stderr
    )
    failed, done, _ = json_lines(result)
    assert (failed["status"], failed["steps"]) == ("failed", []) and "is empty" in failed["error"]
    assert list(done) == ["input", "output", "status", "steps", "seconds", "error"]
    assert (done["output"], done["steps"][0]["task"], done["error"]) == (
        "trip.denoise/a.JPG",
        "denoise",
        None,
    )


def test_a_second_run_continues_and_passes_over_its_own_outputs(polcli, tmp_path):
    save(tmp_path / "a.jpg"), save(tmp_path / "b.jpg")
    polcli("denoise", "a.jpg")
    first = (tmp_path / "a.denoise.jpg").read_bytes()
    assert "--overwrite" in polcli("denoise", "a.jpg", "--n", 1, status=1).stderr
    summary = polcli("denoise", *files_in(tmp_path)).stderr
    assert "1 done, 1 skipped, 1 passed over" in summary and "--overwrite" in summary
    assert (tmp_path / "a.denoise.jpg").read_bytes() == first
    polcli("denoise", *files_in(tmp_path), "--n", 1, "--overwrite")
    assert (tmp_path / "a.denoise.jpg").read_bytes() != first
    assert files_in(tmp_path) == ["a.denoise.jpg", "a.jpg", "b.denoise.jpg", "b.jpg"]


def test_an_output_folder_inside_the_input_is_not_read_back(polcli, tmp_path):
    save(tmp_path / "a.png")
    for _ in range(2):
        polcli("denoise", ".", "-o", "out", "--overwrite")
    assert files_in(tmp_path) == ["a.png", "out/a.png"]


def test_several_folders_keep_their_names_and_clashes_are_caught_first(polcli, tmp_path):
    for name in ("x/a.png", "y/a.png", "y/a.jpg"):
        save(tmp_path / name)
    assert "would both become" in polcli("denoise", "x/a.png", "y/a.png", "-o", "out", status=1).stderr
    assert "would both become" in polcli("denoise", "x", "y", "-o", "out", "--format", "png", status=1).stderr
    assert not (tmp_path / "out").exists()
    polcli("denoise", "x", "y", "-o", "out")
    assert files_in(tmp_path / "out") == ["x/a.png", "y/a.jpg", "y/a.png"]


@pytest.mark.parametrize("output", ["in", "./in/", "absent/../in", "link", "hard", "soft"])
@pytest.mark.parametrize("source", ["in", "in/a.png", "link"])
def test_no_spelling_lets_a_batch_replace_an_input(polcli, tmp_path, source, output):
    original = save(tmp_path / "in/a.png")
    before = original.read_bytes()
    (tmp_path / "link").symlink_to("in")
    for folder, link in (("hard", os.link), ("soft", os.symlink)):
        (tmp_path / folder).mkdir()
        link(original, tmp_path / folder / "a.png")
    assert "would replace the input" in polcli("denoise", source, "-o", output, "--overwrite", status=1).stderr
    assert original.read_bytes() == before


def test_an_input_folder_that_is_also_the_output_keeps_its_pictures(polcli, tmp_path):
    before = save(tmp_path / "x/a.png", photo()).read_bytes()
    save(tmp_path / "y/a.png")
    polcli("denoise", "x", "y", "-o", "x", "--overwrite", status=1)
    assert (tmp_path / "x/a.png").read_bytes() == before


def test_an_input_is_replaced_only_when_named_with_overwrite(polcli, tmp_path):
    source = save(tmp_path / "a.png")
    source.chmod(0o600)
    polcli("denoise", source, "-o", source, status=1)
    assert psnr(load(source), photo()) < 22
    polcli("denoise", source, "-o", source, "--overwrite")
    assert psnr(load(source), photo()) > 27 and source.stat().st_mode & 0o777 == 0o600


def test_a_full_disk_keeps_the_old_output_and_leaves_no_litter(polcli, tmp_path, monkeypatch):
    save(tmp_path / "a.png")
    (tmp_path / "out.png").write_bytes(b"old")

    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    assert "No space left" in polcli("denoise", "a.png", "-o", "out.png", "--overwrite", status=1).stderr
    assert files_in(tmp_path) == ["a.png", "out.png"] and (tmp_path / "out.png").read_bytes() == b"old"


def test_ctrl_c_exits_130_and_the_next_run_finishes_and_tidies(polcli, tmp_path, monkeypatch):
    for name in "abc":
        save(tmp_path / f"in/{name}.png")
    process, calls = work.process_picture, iter(range(9))

    def interrupted(*arguments):
        if next(calls) == 1:
            raise KeyboardInterrupt
        return process(*arguments)

    monkeypatch.setattr(work, "process_picture", interrupted)
    polcli("denoise", "in", "-o", "out", status=130)
    assert files_in(tmp_path / "out") == ["a.png"]
    for name in "ab":
        partial_name(tmp_path / f"out/{name}.png").write_bytes(b"what a kill leaves")
    assert "2 done, 1 skipped" in polcli("denoise", "in", "-o", "out").stderr
    assert files_in(tmp_path / "out") == ["a.png", "b.png", "c.png"]


def test_the_summary_counts_what_was_left_unchanged(polcli, tmp_path):
    save(tmp_path / "in/noisy.png"), save(tmp_path / "in/scan.png", photo()[..., 0] > 128)
    assert "1 left unchanged" in polcli("denoise", "in").stderr


def test_subfolders_are_found_on_a_drive_without_inode_numbers(polcli, tmp_path, monkeypatch):
    for name in ("a.png", "x/b.png", "x/y/c.png"):
        save(tmp_path / "in" / name)
    stat = Path.stat

    def without_inode(path, **options):
        found = stat(path, **options)
        fields = {name: getattr(found, name) for name in dir(found) if name.startswith("st_")}
        return found if path.suffix == ".part" else SimpleNamespace(**fields | {"st_ino": 0})

    monkeypatch.setattr(Path, "stat", without_inode)
    polcli("denoise", "in", "-o", "out")
    assert "would replace the input" in polcli("denoise", "in", "-o", "in/.", "--overwrite", status=1).stderr
    assert files_in(tmp_path / "out") == ["a.png", "x/b.png", "x/y/c.png"]


def test_pipes(tmp_path):
    command = [sys.executable, "-m", "polcli", "denoise", "-", "--format", "tiff"]
    result = subprocess.run(
        command, input=save(tmp_path / "a.png").read_bytes(), capture_output=True, cwd=tmp_path, check=True
    )
    assert result.stdout.startswith(b"II*") and psnr(load(io.BytesIO(result.stdout)), photo()) > 27


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_names_that_are_not_text_or_hold_escape_codes(polcli, tmp_path):
    name = os.fsdecode(b"caf\xe9\x1b[2J.png")
    save(tmp_path / name)
    result = polcli("denoise", name, "--json")
    assert json_lines(result)[0]["input"] == name and "\x1b" not in result.stderr
    assert len(files_in(tmp_path)) == 2
    for arguments in (["tasks", "denoise", name], ["denoise", f"--{name}"], [f"--{name}"], ["denoise", "--n", name]):
        assert "\x1b" not in polcli(*arguments, status=2, color=True).stderr


@pytest.mark.parametrize(
    "arguments",
    [
        [],
        ["a.png", "--n", 1, "--auto-n"],
        ["-", "--json"],
        ["a.png", "-o", "b.jpg", "--format", "png"],
        ["a.png", "--format", "exe"],
        ["a.png", "--strength", 2],
        ["a.png", "--strength", "nan"],
        ["a.png", "--grain", 1.1],
        ["a.png", "--compare", "a.txt"],
        ["a.png", "--crop", "1,2,3"],
        ["a.png", "--crop", "1,2,0,3"],
        ["a.png", "--device", "tpu"],
        [".", "-o", "-"],
    ],
)
def test_wrong_usage_exits_2_and_writes_nothing(polcli, tmp_path, arguments):
    save(tmp_path / "a.png")
    polcli("denoise", *arguments, status=2)
    assert files_in(tmp_path) == ["a.png"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["denoise", "absent.png"], "absent.png does not exist"),
        (["denoise", "a" * 300 + ".png"], "too long"),
        (["denoise", "empty"], "no pictures in empty"),
        (["denoise", "a.png", "--device", "cuda:99"], "'cuda:99' is not present"),
        (["denoise", "a.png", "--weights", "a.png"], "a.png is not a polcli task"),
        (["denoise", "a.png", "--crop", "70,0,20,20"], "reaches outside a.png"),
        (["denoise", "a.png", "--size", 16384, "--max-megapixels", 100], "give a smaller --size"),
        (["denoise", "a.png", "--compare", "./a.png", "--overwrite"], "names an input"),
        (["denoise", "a.png", "--compare", "a.denoise.png"], "names an output"),
        (["denoise", "a.png", "--compare", "a.png/page.html"], "another place with --compare"),
        (["translate", "--task", "denoice", "a.png"], "nearest is 'denoise'"),
    ],
)
def test_bad_input_gets_one_sentence(polcli, tmp_path, arguments, cause):
    save(tmp_path / "a.png")
    (tmp_path / "empty").mkdir()
    (line,) = polcli(*arguments, status=1).stderr.splitlines()
    assert cause in line and files_in(tmp_path) == ["a.png"]
