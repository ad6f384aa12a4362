import json
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import json_lines, levels_apart, random_task
from safetensors import safe_open
from safetensors.torch import load_file, save_file

import polcli
from polcli.model.autoencoder import shipped_space
from polcli.model.catalogue import find_task
from polcli.model.modules import Autoencoder
from polcli.model.task import Task
from polcli.model.weights import AUTOENCODER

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


@pytest.mark.parametrize("name", ["format3", "format4"])
def test_a_later_task_file_gives_its_stored_output(name):
    stored = np.load(STORED / f"{name}.npz")
    assert levels_apart(polcli.apply(stored["input"], STORED / f"{name}.safetensors", 2), stored["output"]) <= 1


@pytest.mark.parametrize("name", ["format1-gain", "format1-patch", "format2-domains", "format2-paper"])
def test_an_older_file_has_its_purpose_and_loses_nothing_in_the_new_format(tmp_path, name):
    old = Task.load(STORED / f"{name}.safetensors")
    (tmp_path / "new.safetensors").write_bytes(old.serialised())
    new = Task.load(tmp_path / "new.safetensors")
    assert new.purpose == ("restoration" if "gain" in name else "translation")
    assert (new.block, new.discriminator, new.digest, new.recipe) == (
        old.block,
        old.discriminator,
        old.digest,
        old.recipe,
    )


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("vangogh", "photo2vangogh"),
        ("Van Gogh", "photo2vangogh"),
        ("cat2dog", "species --from cat --to dog"),
        ("sharpen", "deblur"),
        ("denoice", "denoise"),
    ],
)
def test_an_unknown_task_suggests_by_meaning(typed, meant):
    with pytest.raises(polcli.PolcliError, match=f"nearest is '{meant}'"):
        find_task(typed)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format": 5}, "upgrade polcli"),
        ({"autoencoder": "0" * 64}, "another autoencoder"),
        ({"block": {"widths": [10**6], "units_down": [], "units_up": []}}, "damaged"),
        ({"block": {"widths": [8, 8], "units_down": [10**9], "units_up": [1]}}, "units_down"),
        ({"block": {"widths": [8, 8], "units_down": [1], "units_up": [1], "blocks": 10**9}}, "blocks"),
        ({"block": {"widths": [8, 8], "units_down": [1], "units_up": [1], "step_size": float("nan")}}, "step_size"),
        ({"block": {"widths": [8, 16], "units_down": [1], "units_up": [1]}}, "do not fit"),
        ({"discriminator": None}, "do not fit"),
        ({"discriminator": 1}, "discriminator"),
        ({"n_max": 10**9}, "n_max"),
        ({"n_max": "3"}, "n_max"),
        ({"size": 10**7}, "size"),
        ({"scale": 5}, "scale"),
        ({"name": ["a"]}, "name"),
        ({"format": "3"}, "damaged"),
        ({"specialists": ["denoise"]}, "does not fit"),
    ],
)
def test_a_task_that_cannot_be_used_says_why(tmp_path, change, cause):
    path = random_task(tmp_path / "t.safetensors")
    with safe_open(path, "pt") as file:
        header = json.loads(file.metadata()["polcli"])
    save_file(load_file(path), tmp_path / "u.safetensors", {"polcli": json.dumps(header | change)})
    with pytest.raises(polcli.PolcliError, match=cause):
        polcli.apply(np.zeros((4, 4)), f"denoise,{tmp_path / 'u.safetensors'}")


def test_other_files_are_not_tasks(tmp_path):
    torch.save({"a": 1}, tmp_path / "pickle.pt")
    (tmp_path / "cut.safetensors").write_bytes(random_task(tmp_path / "t.safetensors").read_bytes()[:-9])
    for path in (tmp_path / "pickle.pt", tmp_path / "cut.safetensors", AUTOENCODER):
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
