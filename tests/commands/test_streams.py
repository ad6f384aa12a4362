"""Standard streams that are closed, full, or take only part of a write."""

import io
import os
import subprocess
import sys

import pytest
from helpers import files_in, noisy, photo, save
from rich.console import Console

from polcli.commands.console import progress_bar

pytestmark = [pytest.mark.skipif(sys.platform != "linux", reason="needs a shell and /dev/full"), pytest.mark.slow]


@pytest.fixture
def shell(tmp_path):
    save(tmp_path / "a.png", noisy(photo(200, 200)))

    def run(line):
        command = ["sh", "-c", line.replace("polcli", f"'{sys.executable}' -m polcli")]
        environment = os.environ | {"PYTHONUNBUFFERED": "1", "PYTHONDONTWRITEBYTECODE": "1"}
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)

    return run


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("ulimit -f 8; polcli denoise a.png --n 0 -o - > out.png", "stdout cannot be written"),
        ("polcli denoise a.png --n 0 -o - > /dev/full", "stdout cannot be written"),
        ("polcli denoise a.png --n 0 -o - >&-", "stdout cannot be written"),
        ("polcli denoise a.png --n 0 --json > /dev/full", "stdout cannot be written"),
        ("polcli tasks > /dev/full", "stdout cannot be written"),
        ("polcli --help > /dev/full", "stdout cannot be written"),
        ("polcli denoise - -o b.png <&-", "<stdin> is empty"),
    ],
)
def test_a_result_that_does_not_arrive_is_one_sentence_and_a_failure(shell, line, cause):
    result = shell(line)
    (message,) = result.stderr.splitlines()
    assert result.returncode == 1 and cause in message


@pytest.mark.parametrize("redirection", ["2>&-", "2> /dev/full", ">&- <&- 2>&-"])
def test_work_goes_on_when_messages_cannot_be_shown(shell, tmp_path, redirection):
    assert shell(f"polcli denoise a.png --n 0 {redirection}").returncode == 0
    assert files_in(tmp_path) == ["a.denoise.png", "a.png"]


def test_a_long_line_of_losses_leaves_the_bar_and_the_time_in_80_columns():
    bar, narrow = progress_bar(), Console(file=io.StringIO(), width=80, force_terminal=True, color_system=None)
    bar.add_task("step 100" + "  adversarial 5.836" * 9, total=1, completed=0.99)
    narrow.print(bar.get_renderable())
    (line,) = narrow.file.getvalue().splitlines()
    assert line.startswith("━" * 23) and " 99% -:--:-- step 100" in line
