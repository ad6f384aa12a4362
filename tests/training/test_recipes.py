"""Reading and resolving recipes. docs/recipes.md ends with their keys; run this file to write that part again."""

import json
import tomllib
from dataclasses import fields
from functools import cache
from pathlib import Path

import pytest

from polcli.model.catalogue import shipped_tasks
from polcli.model.task import Task
from polcli.training.inputs import Inputs
from polcli.training.recipe import KINDS
from polcli.training.recipe_files import SHIPPED_RECIPES, stored
from polcli.training.setup import Request, resolved

MANUAL = Path(__file__).parents[2] / "docs" / "recipes.md"
KEYS = "## Keys\n"
OTHER_METHODS = ("cycle", "reverse")


@cache
def defaults(objective, method):
    return stored(*resolved(Request(objective, Inputs(), flags={"method": method} if method else {})).stages)


def default_text(key, kind):
    """The first command's value, and then each that differs."""
    commands = {}
    for objective, method in sorted(KINDS, key=lambda kind: (kind[0] != "paired", kind[1] in OTHER_METHODS)):
        if issubclass(KINDS[objective, method], kind):
            names = commands.setdefault(json.dumps(defaults(objective, method)[key]), [])
            if objective not in names:
                names.append(f"{objective} by {method}" if method in OTHER_METHODS else objective)
    (usual, _), *others = commands.items()
    if key in ("objective", "method") or usual == "null":
        return ""
    return "; ".join([f"`{usual}`", *(f"{', '.join(names)}: `{value}`" for value, names in others)])


def table_of_keys():
    text = f"{KEYS}\nMade from the code by `tests/training/test_recipes.py`, for the compact preset.\n"
    for kind in dict.fromkeys(base for each in KINDS.values() for base in reversed(each.__mro__[:-1])):
        text += f"\n### {kind.__doc__}\n\n| Key | Default | Meaning |\n|---|---|---|\n"
        for key in (each for each in fields(kind) if each.name in kind.__annotations__):
            text += f"| `{key.name}` | {default_text(key.name, kind)} | {key.metadata['meaning']} |\n"
    return text


def test_the_table_of_keys_is_current():
    assert MANUAL.read_text("utf-8").endswith(table_of_keys())


def dry_run(polcli, objective, text, *options, status=0):
    Path("my.toml").write_text(text, "utf-8")
    result = polcli("train", objective, "--recipe", "my.toml", "--dry-run", *options, status=status)
    return tomllib.loads(result.stdout), result.stderr


@pytest.mark.parametrize("path", shipped_tasks(), ids=lambda path: path.stem)
def test_a_shipped_task_has_one_recipe_that_describes_it_and_survives_a_dry_run(polcli, path):
    task, text = Task.load(path), (SHIPPED_RECIPES / f"{path.stem}.toml").read_text("utf-8")
    objective = task.recipe["objective"]
    printed = polcli("train", objective, "--recipe", path.stem, "--dry-run").stdout
    settings = tomllib.loads(printed)
    assert dry_run(polcli, objective, printed) == (settings, "")
    assert dry_run(polcli, objective, "\ufeff" + text.replace("\n", "\r\n")) == (settings, "")
    last = settings | settings.get("stage", [{}])[-1]
    assert (last["description"], tuple(last["widths"]), last["n_max"]) == (
        task.description,
        task.block.widths,
        task.n_max,
    )
    assert (last["purpose"], last["gated"], last["size"]) == (task.purpose, task.block.gated, task.size)
    assert last["steps"] == task.recipe["steps"] and path.stat().st_size < 4e6


def test_there_is_no_recipe_without_a_task():
    assert sorted(path.stem for path in SHIPPED_RECIPES.iterdir()) == [path.stem for path in shipped_tasks()]


@pytest.mark.parametrize(
    ("objective", "text", "named"),
    [
        ("paired", "bach = 1", "nearest is 'batch'"),
        ("paired", 'batch = "1"', "sets batch to '1'"),
        ("paired", "threshold = nan", "sets threshold to nan"),
        ("paired", "learning_rate = inf", "sets learning_rate to inf"),
        ("unpaired", "change_weight = -1", "sets change_weight to -1"),
        ("unpaired", "coarse = [[0, nan]]", "sets coarse"),
        ("paired", "format = 2\ncritic_weight = 1", "sets critic_weight, which 'train paired' does not use"),
        ("unpaired", 'format = 2\nmethod = "cycle"\nfrechet_weight = 1', "'train unpaired --method cycle' does not"),
        ("paired", 'format = "2"', "plain number"),
        ("paired", 'objective = "PAIRED"', "sets objective to 'PAIRED'"),
        ("multi", 'method = "reverse"', "has no method reverse"),
        ("style", "grain = false", "need smooth and grain"),
        ("paired", "format = 3", "upgrade polcli"),
        ("paired", "stage = 3", "[[stage]]"),
        ("paired", "[[stage]]\n[[stage]]\ngated = true", "differ in gated"),
        ("paired", "[[stage]]\n[[stage]]\nn_min = 9", "above n_max"),
        ("paired", '[specialists]\nspecies = ["noise"]', "cannot be a specialist"),
    ],
)
def test_what_is_wrong_in_a_recipe_is_named(polcli, objective, text, named):
    (line,) = dry_run(polcli, objective, text, status=1)[1].splitlines()
    assert named in line


def test_a_recipe_of_format_1_means_what_it_did(polcli):
    settings, notice = dry_run(polcli, "unpaired", "format = 1\nstages = [0, 1]\nn_min = 10\novershoot = 0.5")
    assert (settings["backbone_levels"], settings["n_max"]) == ([0, 1], 20) and "overshoot" in notice
    settings, _ = dry_run(polcli, "paired", 'units_up = [3]\nn_min = 4\ndegrade = "noise"')
    assert [settings[key] for key in ("widths", "units_top", "n_max", "degrade")] == [[48, 64], 0, 4, ["noise"]]


@pytest.mark.parametrize("text", ["n_min = 14", "pose_weight = 0", 'method = "cycle"'])
def test_multi_takes_three_long_iterations_unless_its_recipe_counts_on_many(polcli, text):
    shapes = [[dry_run(polcli, "multi", each)[0][key] for key in ("n_max", "step_size")] for each in ("", text)]
    assert shapes == [[3, 0.5], [20, 0.05]]


def test_a_budget_is_shared_among_the_stages(polcli):
    text = "[[stage]]\nsteps = 300\n[[stage]]\nsteps = 100"
    assert [each["steps"] for each in dry_run(polcli, "paired", text, "--steps", 8)[0]["stage"]] == [6, 2]
    assert [each["minutes"] for each in dry_run(polcli, "paired", text, "--minutes", 2)[0]["stage"]] == [1.5, 0.5]


@pytest.mark.parametrize("command", [["unpaired"], ["multi"], ["unpaired", "--size", 0]])
def test_the_cycle_method_has_the_papers_weights(polcli, command):
    settings, _ = dry_run(polcli, command[0], "", *command[1:], "--method", "cycle")
    assert (settings["cycle_weight"], settings["identity_weight"]) == (10, 5)


def test_init_passes_on_its_threshold(polcli):
    threshold = Task.load("deblock").discriminator.threshold
    assert dry_run(polcli, "paired", "", "--init", "deblock")[0]["threshold"] == threshold
    assert dry_run(polcli, "paired", "")[0]["threshold"] != threshold


if __name__ == "__main__":
    MANUAL.write_text(MANUAL.read_text("utf-8").partition(KEYS)[0] + table_of_keys(), "utf-8")
