"""What only real processes show: start-up, signals and torchrun."""

import json
import signal
import subprocess
import sys
import time
from functools import partial

import pytest
import torch
from helpers import files_in, photo, save

POLCLI = [sys.executable, "-m", "polcli"]
TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1"]
TORCHRUN += ["--nproc-per-node", "2", "-m", "polcli", "--"]
TRAIN = ["train", "paired", "--clean", "clean", "--degrade", "noise:25", "--device", "cpu", "-o", "my.safetensors"]
TRAIN += ["--recipe", "tiny.toml"]


@pytest.fixture(autouse=True)
def data(tmp_path):
    save(tmp_path / "clean/a.png", photo())
    (tmp_path / "tiny.toml").write_text("widths = [8, 8]\nbatch = 2\ncrop = 32\nvalidations = 1")


def python(code, folder=None):
    return subprocess.run([sys.executable, "-c", code], cwd=folder, capture_output=True, text=True, timeout=120).stdout


def test_help_imports_nothing_heavy():
    code = "import sys, polcli.commands.main; print({'torch', 'numpy', 'cv2', 'PIL'} & sys.modules.keys())"
    assert python(code) == "set()\n"


def test_applying_on_the_cpu_imports_neither_torch_nor_telemetry(tmp_path):
    code = """
import sys
from polcli.commands.main import cli
cli(["chain", "denoise,zebra:1", "clean", "--compare", "page.html", "--device", "cpu"], standalone_mode=False)
print([name for name in sys.modules if name == "torch" or "telemetry" in name])"""
    assert python(code, tmp_path) == "[]\n" and (tmp_path / "clean.denoise+zebra/a.png").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks safely")
def test_apply_works_in_a_pool_that_was_forked_after_it(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "4")
    code = """
import multiprocessing, numpy, polcli
def work(task):
    return polcli.apply(numpy.random.default_rng(0).integers(0, 255, (300, 420, 3), "u1"), task, device="cpu").sum()
tasks = ["denoise:1", "zebra:1"]
first = list(map(work, tasks))
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(pool.map_async(work, tasks).get(60) == first)"""
    assert python(code) == "True\n"


@pytest.mark.slow
@pytest.mark.parametrize("stop", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_a_signal_saves_the_run_and_until_then_a_second_run_is_refused(polcli, tmp_path, stop):
    command = [*POLCLI, *TRAIN, "--minutes", "5"]
    heed = partial(signal.signal, getattr(signal, stop), signal.SIG_DFL)  # nohup and background jobs ignore some
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True, preexec_fn=heed) as run:
        while not (tmp_path / "my.run/stats.jsonl").exists():
            assert run.poll() is None
            time.sleep(0.05)
        second = polcli(*TRAIN, "--steps", 1, "--overwrite", status=1)
        run.send_signal(getattr(signal, stop))
        assert "--resume" in run.stderr.read() and run.wait() == 130
    assert "Another run is training" in second.stderr
    assert torch.load(tmp_path / "my.run/state.pt")["history"]["step"] >= 50 and (tmp_path / "my.safetensors").exists()


@pytest.mark.slow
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


@pytest.mark.slow
def test_two_processes_train_through_stages_and_resume_by_the_clock(tmp_path):
    with (tmp_path / "tiny.toml").open("a") as recipe:
        recipe.write("\n[[stage]]\nsteps = 1\n[[stage]]\nsteps = 3")
    steps = []
    for budget in ([], ["--minutes", "0.15", "--resume"]):
        result = subprocess.run([*TORCHRUN, *TRAIN, *budget], cwd=tmp_path, capture_output=True, text=True, timeout=300)
        assert result.returncode == 0 and result.stderr.count("Training on cpu") == 1, result.stderr
        assert "Warning" not in result.stderr
        steps.append(json.loads((tmp_path / "my.run/stats.jsonl").read_text().splitlines()[-1])["step"])
    assert 4 == steps[0] < steps[1]


@pytest.mark.slow
def test_a_team_averages_its_gradients(tmp_path):
    (tmp_path / "mean.py").write_text("""
import torch
from polcli.team import join_team
with join_team("cpu") as team:
    tensors = [torch.arange(8.0).view(1, 2, 2, 2).to(memory_format=torch.channels_last) * team.rank, torch.ones(1)]
    team.average(tensors)
    print(str([each.flatten().tolist() for each in tensors]) + "\\n", end="")
    team.wait()""")
    lines = subprocess.run(
        [*TORCHRUN[:-3], "mean.py"], cwd=tmp_path, capture_output=True, text=True
    ).stdout.splitlines()
    assert lines == [str([[index / 2 for index in range(8)], [1.0]])] * 2
