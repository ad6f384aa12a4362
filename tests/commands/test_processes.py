"""What only real processes show: start-up, signals and torchrun."""

import json
import signal
import subprocess
import sys

import pytest
import torch
from helpers import files_in, photo, save

POLCLI = [sys.executable, "-m", "polcli"]
TORCHRUN = [
    sys.executable,
    "-m",
    "torch.distributed.run",
    "--standalone",
    "--local-addr",
    "127.0.0.1",
    "--nproc-per-node",
    "2",
    "-m",
    "polcli",
    "--",
]
TRAIN = [
    "train",
    "paired",
    "--clean",
    "clean",
    "--degrade",
    "noise:25",
    "--device",
    "cpu",
    "-o",
    "my.safetensors",
]


def test_help_imports_nothing_heavy():
    code = "import sys, polcli.commands.main; print({'torch', 'numpy', 'cv2', 'PIL'} & sys.modules.keys())"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_the_run(tmp_path, stop):
    save(tmp_path / "clean/a.png", photo())
    with subprocess.Popen([*POLCLI, *TRAIN, "--steps", "100"], cwd=tmp_path, stderr=subprocess.PIPE, text=True) as run:
        next(line for line in run.stderr if "step 5" in line)
        run.send_signal(stop)
        assert "--resume" in run.stderr.read() and run.wait() == 130
    assert 5 <= torch.load(tmp_path / "my.run/state.pt")["history"]["step"] < 100
    assert (tmp_path / "my.safetensors").exists()


def test_two_processes_split_a_batch_and_outlive_a_bad_file(tmp_path):
    (save(tmp_path / "in/b.png").parent / "a.png").write_bytes(b"")
    save(tmp_path / "in/d.png", photo(400, 300)), save(tmp_path / "in/c.png")
    result = subprocess.run(
        [*TORCHRUN, "denoise", "in", "--n", "4", "--json", "--device", "cpu"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    lines = sorted((each["input"], each["status"]) for each in map(json.loads, result.stdout.splitlines()))
    assert lines == [("in/a.png", "failed"), ("in/b.png", "done"), ("in/c.png", "done"), ("in/d.png", "done")]
    assert result.returncode == 1 and result.stderr.count("3 done, 0 skipped, 0 passed over, 1 failed") == 1
    assert files_in(tmp_path / "in.denoise") == ["b.png", "c.png", "d.png"]


def test_two_processes_train_by_the_clock_and_resume(tmp_path):
    save(tmp_path / "clean/a.png", photo())
    steps = []
    for budget in (["--minutes", "0.05"], ["--minutes", "0.12", "--resume"]):
        result = subprocess.run([*TORCHRUN, *TRAIN, *budget], cwd=tmp_path, capture_output=True, text=True, timeout=300)
        assert result.returncode == 0 and result.stderr.count("Training on cpu") == 1, result.stderr
        steps.append(torch.load(tmp_path / "my.run/state.pt")["history"]["step"])
    assert 0 < steps[0] <= steps[1]
    logged = [json.loads(line)["step"] for line in (tmp_path / "my.run/stats.jsonl").read_text().splitlines()]
    assert logged == sorted(set(logged)) and logged[-1] == steps[1]
