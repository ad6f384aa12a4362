"""From what the user asked for to a run that is ready to train. All checks happen before anything is written."""

import dataclasses
import hashlib
import os
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch

from polcli.atomic import check_writable
from polcli.errors import PolcliError, UsageError
from polcli.model import catalogue
from polcli.model.task import Task
from polcli.team import Team
from polcli.training.datasets import Item, Pictures, hold_back, pairs, singles
from polcli.training.degradations import Degradation
from polcli.training.loop import History, Run
from polcli.training.objective import Objective, block_spec
from polcli.training.paired import Paired
from polcli.training.recipe import BUDGET, Recipe, read_settings
from polcli.training.records import RunFolder

_HELD_BACK = {"paired": 16, "unpaired": 64}


@dataclass(frozen=True)
class Inputs:
    """The folders and tasks that a run reads. Unlike the recipe, they never enter the task file."""

    clean: str | None = None
    source: str | None = None
    target: str | None = None
    neutral: str | None = None
    val: str | None = None
    init: str | None = None
    after: str | None = None

    @staticmethod
    def given(**names: str | None) -> "Inputs":
        """With paths made absolute, so that a run resumes from any folder. Shipped names stay names."""
        shipped = {key for key in ("init", "after") if names.get(key) and not Path(names[key] or "").suffix}
        return Inputs(**{k: v if k in shipped else str(Path(v).absolute()) for k, v in names.items() if v})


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
    Recipe().updated(asked, f"The recipe {recipe_file}")
    if asked.get("objective", objective) != objective:
        raise UsageError(f"The recipe {recipe_file} is for another objective; use 'train {asked['objective']}'.")
    asked = {key: value for key, value in asked.items() if key not in BUDGET or not flags.keys() & BUDGET}
    asked |= {**flags, "objective": objective}

    state = folder.load_state() if resume else None
    if state:
        recipe, inputs = _resumed(state, asked, inputs)
        init = None
    else:
        init = Task.load(inputs.init) if inputs.init else None
        recipe = _fresh(asked, inputs, init)
        taken = [output, folder.state_file]
        if objective == "unpaired" and recipe.method == "cycle":
            taken.append(output.with_stem(output.stem + ".reverse"))
        for path in taken:
            if os.path.lexists(path) and not overwrite:
                raise PolcliError(f"{path} already exists; pass --resume to continue or --overwrite to replace it.")

    torch.manual_seed(recipe.seed)
    torch.set_flush_denormal(True)  # the averages of units that never fire decay into them, and CPUs crawl
    after = Task.load(inputs.after) if inputs.after else None
    built, items = _build(recipe, inputs, team, init, after)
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


def _fresh(asked: dict[str, Any], inputs: Inputs, init: Task | None) -> Recipe:
    """Later layers win: the objective's defaults, the task to fine-tune, the recipe file, the flags."""
    objective = asked["objective"]
    recipe = Recipe()
    if objective == "unpaired":
        own_scale = asked.get("size", init.size if init else None) == 0
        recipe = recipe.updated(read_settings("unpaired-restoration" if own_scale else "unpaired"))
    if init:
        inherited = {key: getattr(init, key) for key in ("n_min", "n_max", "size")} | asdict(init.block)
        inherited |= {"progressive": 0, "learning_rate": recipe.learning_rate / 4}
        if inputs.clean:
            inherited["degrade"] = init.recipe.get("degrade", ())
        recipe = recipe.updated(inherited)
    recipe = recipe.updated(asked)
    if init and block_spec(recipe) != init.block:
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
    kept = Inputs(**{each.name: state["inputs"][each.name] for each in dataclasses.fields(Inputs)})
    given = {key: value for key, value in asdict(inputs).items() if value}
    for key in given.keys() & {"init", "after"}:
        if given[key] != getattr(kept, key):
            raise PolcliError(f"This run began with another --{key}, which --resume cannot change; leave it out.")
    return recipe, dataclasses.replace(kept, **given)


def _fingerprint(items: list[Item]) -> str:
    names = [(path.name, path.stat().st_size) for item in items for path in item]
    return hashlib.sha256(ascii(names).encode()).hexdigest()


def _split(items: list[Item], val: list[Item] | None, recipe: Recipe) -> tuple[Pictures, Pictures]:
    train, val = (items, val) if val else hold_back(items, _HELD_BACK[recipe.objective])
    return Pictures(train, recipe.size), Pictures(val, recipe.size)


def _build(
    recipe: Recipe, inputs: Inputs, team: Team, init: Task | None, after: Task | None
) -> tuple[Objective, list[Item]]:
    val = Path(inputs.val) if inputs.val else None
    if recipe.objective == "unpaired":
        from polcli.training.cycle import Cycle
        from polcli.training.one_sided import OneSided
        from polcli.training.unpaired import Domains

        if not (inputs.source and inputs.target):
            raise UsageError("Give --source DIR and --target DIR, or --data DIR with trainA/ and trainB/ in it.")
        source, target = singles(Path(inputs.source)), singles(Path(inputs.target))
        neutral = singles(Path(inputs.neutral)) if inputs.neutral else []
        domains = Domains(
            *_split(source, singles(val) if val else None, recipe),
            Pictures(target, recipe.size),
            Pictures(neutral, recipe.size) if neutral else None,
        )
        method = Cycle if recipe.method == "cycle" else OneSided
        return method(recipe, team, domains, init, after), source + target + neutral

    if inputs.clean and recipe.degrade and not (inputs.source or inputs.target):
        Degradation(recipe.degrade)
        items, held = singles(Path(inputs.clean)), singles(val) if val else None
    elif inputs.source and inputs.target and not (inputs.clean or recipe.degrade):
        items = pairs(Path(inputs.source), Path(inputs.target))
        held = pairs(val / "source", val / "target") if val else None
    else:
        raise UsageError("Give either --clean DIR with --degrade noise:5-50, or --source DIR with --target DIR.")
    return Paired(recipe, team, *_split(items, held, recipe), init, after), items
