import json
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import json_lines, levels_apart, random_task
from safetensors import safe_open
from safetensors.torch import load_file, save_file

import polcli
from polcli.model import catalogue
from polcli.model.modules import Autoencoder
from polcli.model.space import shipped_space
from polcli.model.task import Task

STORED = Path(__file__).parents[1] / "stored"


def test_the_autoencoder_is_exact_and_its_working_memory_starts_empty():
    pixels = torch.rand(1, 3, 6, 8, generator=torch.Generator().manual_seed(0))
    z = Autoencoder.of(shipped_space()).encode(pixels)
    assert torch.allclose(Autoencoder.of(shipped_space()).decode(z), pixels, atol=1e-6) and not z[:, 12:].any()


@pytest.mark.parametrize("name", ["gain", "patch"])
def test_a_task_file_of_format_1_gives_its_stored_output(name):
    stored = np.load(STORED / "format1.npz")
    assert levels_apart(polcli.apply(stored["input"], STORED / f"format1-{name}.safetensors", 3), stored[name]) <= 1


@pytest.mark.parametrize("name", ["domains", "paper"])
def test_a_task_file_of_format_2_gives_its_stored_output(name):
    stored = np.load(STORED / "format2.npz")
    output = polcli.apply(stored["input"], STORED / f"format2-{name}.safetensors", 3, from_="a", to="b")
    assert levels_apart(output, stored[name]) <= 1


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format": 3}, "upgrade polcli"),
        ({"autoencoder": "0" * 64}, "another autoencoder"),
        ({"block": {"widths": [10**6], "units_down": [], "units_up": []}}, "damaged"),
        ({"discriminator": None}, "damaged"),
    ],
)
def test_a_task_that_cannot_be_used_says_why(tmp_path, change, cause):
    path = random_task(tmp_path / "t.safetensors")
    save_file(
        load_file(path),
        tmp_path / "u.safetensors",
        {"polcli": json.dumps(catalogue.read_header(path) | change)},
    )
    with pytest.raises(polcli.PolcliError, match=cause):
        polcli.apply(np.zeros((4, 4)), f"denoise,{tmp_path / 'u.safetensors'}")


def test_other_files_are_not_tasks(tmp_path):
    torch.save({"a": 1}, tmp_path / "pickle.pt")
    (tmp_path / "cut.safetensors").write_bytes(random_task(tmp_path / "t.safetensors").read_bytes()[:-9])
    for path in (tmp_path / "pickle.pt", tmp_path / "cut.safetensors", catalogue.AUTOENCODER):
        with pytest.raises(polcli.PolcliError, match="not a polcli task"):
            Task.load(path)


def test_a_task_that_was_trained_again_is_loaded_again(tmp_path):
    pixels, path = np.full((8, 8), 0.5), tmp_path / "t.safetensors"
    first, second = (polcli.apply(pixels, random_task(path, seed=seed), 1) for seed in (0, 1))
    assert levels_apart(first, second) > 1e-3


def test_tasks_describes_the_shipped_files(polcli):
    lines = {line["name"]: line for line in json_lines(polcli("tasks", "--json"))}
    assert lines.keys() >= {"denoise", "deblock", "deblur", "horse2zebra"}
    assert json_lines(polcli("tasks", "zebra", "--json")) == [lines["horse2zebra"]]
    for line in lines.values():
        with safe_open(line["path"], "pt") as file:
            sizes = [file.get_tensor(key).numel() for key in list(file.keys()) if key.startswith("block.")]
        assert line["parameters"] == sum(sizes) and Path(line["path"]).stat().st_size < 4e6
    assert "Removes noise" in polcli("tasks").stdout
