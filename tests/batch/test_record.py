"""A batch skips only what it made from that very input in that very way."""

import shutil
import subprocess
import sys

import pytest
from helpers import files_in, json_lines, noisy, photo, random_task, save

from polcli.atomic import check_writable
from polcli.batch.work import Work


@pytest.fixture
def done(polcli, tmp_path):
    save(tmp_path / "card/IMG_1.jpg")
    polcli("denoise", "card", "-o", "out")
    return tmp_path / "out/IMG_1.jpg"


def refused(polcli, done, *arguments):
    before = done.read_bytes()
    (line,) = json_lines(polcli("denoise", *arguments, "-o", "out", "--json", status=1))
    return line["status"] == "failed" and "--overwrite" in line["error"] and done.read_bytes() == before


def test_the_same_work_is_skipped_even_after_a_move(polcli, tmp_path, done):
    shutil.move("out", "moved"), shutil.copytree("card", "copy")
    (line,) = json_lines(polcli("denoise", "copy", "-o", "moved", "--tile", 99, "--json"))
    assert line["status"] == "skipped" and line["steps"][0]["n"] > 0
    assert b"IMG" not in (tmp_path / "moved/.polcli-record").read_bytes()


def test_another_input_of_the_same_name_is_a_failure(polcli, tmp_path, done):
    save(tmp_path / "second/IMG_1.jpg", noisy(photo(), seed=1))
    assert refused(polcli, done, "second")


@pytest.mark.parametrize(
    "options",
    [
        ["--strip"],
        ["--n", 1],
        ["--crop", "0,0,9,9"],
        ["--strength", 0.5],
        ["--grain", 0.5],
        ["--quality", 80],
        ["--size", 32],
    ],
)
def test_other_settings_are_a_failure(polcli, done, options):
    assert refused(polcli, done, "card", *options)


def test_other_weights_are_a_failure(polcli, tmp_path, done):
    polcli("denoise", "card", "-o", "out", "--overwrite", "--weights", random_task(tmp_path / "t.safetensors"))
    assert refused(polcli, done, "card", "--weights", random_task(tmp_path / "t.safetensors", seed=1))


def test_an_output_that_was_emptied_or_has_no_record_is_a_failure(polcli, tmp_path, done):
    data = done.read_bytes()
    done.write_bytes(b"")
    assert refused(polcli, done, "card")
    done.write_bytes(data)
    (tmp_path / "out/.polcli-record").write_bytes(b"\xff broken\n")
    assert refused(polcli, done, "card")


def test_an_output_that_another_batch_finishes_meanwhile_is_skipped(polcli, tmp_path, done, monkeypatch):
    finished = done.rename(tmp_path / "finished.jpg")

    def overtaken(*arguments):
        if finished.exists():
            finished.rename(done)
        check_writable(*arguments)

    monkeypatch.setattr("polcli.batch.work.check_writable", overtaken)
    (line,) = json_lines(polcli("denoise", "card", "-o", "out", "--json"))
    assert line["status"] == "skipped"


def test_an_output_may_take_the_file_number_of_one_that_another_batch_replaced(polcli, tmp_path, done, monkeypatch):
    save(tmp_path / "card/IMG_2.jpg")
    write = Work.write

    def overtaken(work):
        outcome = write(work)
        if work.place == done:
            shutil.copy(done.rename(done.with_name("IMG_2.jpg")), done)
        return outcome

    monkeypatch.setattr(Work, "write", overtaken)
    lines = json_lines(polcli("denoise", "card", "-o", "out", "--overwrite", "--json"))
    assert [line["status"] for line in lines] == ["done", "done"]


@pytest.mark.slow
@pytest.mark.parametrize("options", [[], ["--overwrite"]])
def test_two_batches_on_one_folder_both_finish(tmp_path, options):
    for index in range(150):
        save(tmp_path / f"in/{index}.png", photo(8, 8))
    command = [sys.executable, "-m", "polcli", "denoise", "in", "--n", "0", *options]
    runs = [subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE) for _ in range(2)]
    messages = [run.communicate()[1] for run in runs]
    assert [run.returncode for run in runs] == [0, 0], messages
    assert files_in(tmp_path / "in.denoise") == files_in(tmp_path / "in")
