"""From what the user asked for to a run that is ready to train. All checks happen before anything is written."""

import hashlib
import os
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any

import torch

from polcli.atomic import check_writable
from polcli.errors import PolcliError, UsageError
from polcli.model import catalogue
from polcli.model.space import Space, shipped_space
from polcli.model.task import Task
from polcli.team import Team
from polcli.training.blocks import Basis
from polcli.training.data.datasets import Item
from polcli.training.inputs import Inputs, build
from polcli.training.loop import History, Run
from polcli.training.recipe import BUDGET, Recipe, read_settings
from polcli.training.records import RunFolder

_EXPANSION = 4  # the paper's K
_BLOCK_SETTINGS = ("widths", "units_down", "units_up", "units_top", "gated", "step_size", "blocks", "grain")


def prepare(
    objective: str,
    output: Path,
    inputs: Inputs,
    recipe_file: str | None,
    flags: dict[str, Any],
    team: Team,
    resume: bool = False,
    overwrite: bool = False,
) -> Run:
    """`flags` are the recipe's settings that were given on the command line."""
    if output.suffix != catalogue.SUFFIX:
        raise UsageError(f"-o {output} is not a task file's name; use one like my{catalogue.SUFFIX}.")
    check_writable(output)
    folder = RunFolder(output)
    check_writable(folder.state_file)
    asked = read_settings(recipe_file) if recipe_file else {}
    if asked.get("objective", objective) != objective:
        raise UsageError(f"The recipe {recipe_file} is for another objective; use 'train {asked['objective']}'.")
    asked = {key: value for key, value in asked.items() if key not in BUDGET or not flags.keys() & BUDGET}
    asked |= {**flags, "objective": objective}

    state = folder.load_state() if resume else None
    if state:
        recipe, inputs = _resumed(state, asked, inputs)
    basis = _basis(objective, inputs, state)
    if not state:
        recipe = _fresh(asked, inputs, basis)
        taken = [output, folder.state_file]
        if objective == "unpaired" and recipe.method == "cycle":
            taken.append(output.with_stem(output.stem + ".reverse"))
        for path in taken:
            if os.path.lexists(path) and not overwrite:
                raise PolcliError(f"{path} already exists; pass --resume to continue or --overwrite to replace it.")

    torch.manual_seed(recipe.seed)
    torch.set_flush_denormal(True)  # the averages of units that never fire decay into them, and CPUs crawl
    built, items = build(recipe, inputs, team, basis)
    run = Run(built, output, {**asdict(inputs), "fingerprint": _fingerprint(items)})
    if state:
        if state["inputs"]["fingerprint"] != run.inputs["fingerprint"]:
            raise PolcliError(
                f"The pictures are not those that {folder.path} was trained on; restore them, "
                f"or start a new run with --init {output}."
            )
        built.load_state_dict(state["objective"])
        run.history = History(**state["history"])
    team.wait()  # every process has looked at the old files before the leader touches them
    if team.leads and not state:
        folder.clear()
    return run


def _basis(objective: str, inputs: Inputs, state: dict[str, Any] | None) -> Basis:
    if objective == "autoencoder":
        return Basis(Space.load(Path(inputs.init)) if inputs.init and not state else shipped_space())
    init = Task.load(inputs.init) if inputs.init and not state else None
    after = Task.load(inputs.after) if inputs.after else None
    if state:
        learned = state["objective"].get("autoencoder")
        space = Space({name: each.numpy() for name, each in learned.items()}) if learned else shipped_space()
    elif inputs.autoencoder:
        space = Space.load(Path(inputs.autoencoder))
    else:
        space = next((task.space for task in (init, after) if task), shipped_space())
    for option, task in {"--init": init, "--after": after}.items():
        if task and task.space.digest != space.digest:
            raise PolcliError(f"{task.name} uses another autoencoder than this run; drop {option} or use the same.")
        if task and task.block.domains and (option, objective) != ("--init", "multi"):
            raise UsageError(f"{task.name} has domains, so only 'train multi --init' can build on it; drop {option}.")
    return Basis(space, init, after, tuple(name for name, _ in inputs.domains))


def _fresh(asked: dict[str, Any], inputs: Inputs, basis: Basis) -> Recipe:
    """Later layers win: the defaults of the objective, method and preset, --init, the recipe file, the flags."""
    objective, init, embedding = asked["objective"], basis.init, basis.space.spec
    recipe = Recipe()
    if objective == "unpaired" and asked.get("size", init.size if init else None) == 0:
        recipe = recipe.updated(read_settings("unpaired-restoration"))
    elif objective != "paired":
        recipe = recipe.updated(read_settings(objective))
    if objective == "autoencoder":
        recipe = recipe.updated({"widths": embedding.widths or recipe.widths} | asked)
        if inputs.init and recipe.widths != embedding.widths:
            raise PolcliError(f"The recipe's autoencoder is not the shape of {inputs.init}; drop --init.")
        return recipe
    if asked.get("method") == "cycle":
        recipe = recipe.updated(read_settings("cycle"))
    if asked.get("preset", "paper" if init and init.block.normalised else "compact") == "paper":
        recipe = recipe.updated(read_settings("paper") | {"widths": _EXPANSION * embedding.channels})
        if objective == "multi":  # the branches are that paper's point
            recipe = recipe.updated({"branches": Recipe.branches})
    if init:
        inherited = {key: getattr(init, key) for key in ("n_min", "n_max", "size")}
        inherited |= {key: getattr(init.block, key) for key in _BLOCK_SETTINGS}
        inherited |= {"progressive": 0, "learning_rate": recipe.learning_rate / 4}
        if inputs.clean and objective == "paired":
            inherited["degrade"] = init.recipe.get("degrade", ())
        recipe = recipe.updated(inherited)
    recipe = recipe.updated(asked)
    if recipe.grain and (objective not in ("unpaired", "multi") or embedding.widths):
        raise PolcliError("grain is for unpaired and multi training on the shipped autoencoder; set it to false.")
    if init and basis.block_spec(recipe) != replace(init.block, domains=basis.domains):
        raise PolcliError(f"The recipe's block is not the shape of {inputs.init}'s; drop --init or those settings.")
    return recipe


def _resumed(state: dict[str, Any], asked: dict[str, Any], inputs: Inputs) -> tuple[Recipe, Inputs]:
    stored = Recipe().updated(state["recipe"])
    recipe = stored.updated(asked)
    for key, value in asdict(stored).items():
        if key not in BUDGET and getattr(recipe, key) != value:
            raise PolcliError(f"This run has {key} = {value}, which --resume cannot change; leave that option out.")
    history = state["history"]
    if recipe.progress(history["step"], history["seconds"]) > stored.progress(history["step"], history["seconds"]):
        raise PolcliError("--resume cannot shorten a run; give a larger budget, or none.")
    # Folders may have moved since, which is fine: the fingerprint tells whether their pictures are the same.
    kept = Inputs(**{each.name: state["inputs"].get(each.name, each.default) for each in fields(Inputs)})
    given = {key: value for key, value in asdict(inputs).items() if value}
    for key in given.keys() & {"init", "after", "autoencoder"}:
        if given[key] != getattr(kept, key):
            raise PolcliError(f"This run began with another --{key}, which --resume cannot change; leave it out.")
    if inputs.domains and list(dict(inputs.domains)) != list(dict(kept.domains)):
        raise PolcliError(
            f"This run has the domains {', '.join(dict(kept.domains))}; name them in that order, or none."
        )
    return recipe, replace(kept, **given)


def _fingerprint(items: list[Item]) -> str:
    names = [(path.name, path.stat().st_size) for item in items for path in item]
    return hashlib.sha256(ascii(names).encode()).hexdigest()
