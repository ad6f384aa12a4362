"""From a command to a run that is ready to train. All checks happen before anything is written."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import torch

from polcli.atomic import check_writable
from polcli.errors import PolcliError, UsageError
from polcli.model.task import Task
from polcli.model.weights import SUFFIX
from polcli.team import Team
from polcli.training.basis import REVERSE, Basis
from polcli.training.inputs import Inputs
from polcli.training.loop import Run
from polcli.training.recipe import CycleRecipe, MultiRecipe, PairedRecipe, Recipe
from polcli.training.recipe_files import RecipeFile, Settings, read_recipe
from polcli.training.records import RunFolder, State
from polcli.training.resolve import resolve, resolve_resumed


@dataclass(frozen=True)
class Request:
    objective: str
    inputs: Inputs
    recipe: str | None = None
    flags: Settings = field(default_factory=dict)  # the settings that were given on the command line
    notify: Callable[[str], None] = lambda message: None
    device: str = "cpu"  # whose defaults the run gets


@dataclass(frozen=True)
class Resolved:
    stages: list[Recipe]
    inputs: Inputs
    basis: Basis


def resolved(request: Request, state: State | None = None) -> Resolved:
    file = read_recipe(request.recipe) if request.recipe else RecipeFile()
    if state:
        stages = resolve_resumed(state.stages, file, request.flags | {"objective": request.objective})
        history = state.history
        now, before = (each[history.stage].progress(history.step, history.seconds) for each in (stages, state.stages))
        if now > before:
            raise PolcliError("--resume cannot shorten a run; give a larger budget, or none.")
        inputs = request.inputs.resuming(state.inputs)
        return Resolved(stages, inputs, Basis.of(request.objective, inputs, state.space))

    usual_init = file.init or ("denoise" if request.objective == "noisy" else None)
    inputs = replace(request.inputs, init=request.inputs.init or Inputs.given(init=usual_init).init)
    basis = Basis.of(request.objective, inputs, None)
    stages = resolve(request.objective, file, request.flags, inputs, basis, request.notify, request.device)
    if inputs.neutral and type(stages[0]) in (CycleRecipe, MultiRecipe):
        raise UsageError("--neutral has no effect with --method cycle; leave one of them out.")
    for name in {name for stage in stages if isinstance(stage, PairedRecipe) for name in stage.specialists}:
        task = None if Path(name).suffix else Task.load(name)
        if not task or task.space.digest != basis.space.digest or task.block.domains or task.scale > 1:
            raise PolcliError(f"{name} cannot be a specialist; name a shipped task that has this run's autoencoder.")
    return Resolved(stages, inputs, basis)


@contextmanager
def prepared(
    request: Request, output: Path, team: Team, resume: bool = False, overwrite: bool = False
) -> Iterator[Run]:
    """The run's folder is its own until the block ends."""
    if output.suffix != SUFFIX:
        raise UsageError(f"-o {output} is not a task file's name; use one like my{SUFFIX}.")
    folder = RunFolder(output)
    check_writable(output)
    check_writable(folder.state_file)
    with ExitStack() as held:
        existed = folder.path.is_dir()
        if team.leads and existed:
            held.enter_context(folder.claimed())
        state = folder.load_state() if resume else None
        plan = resolved(request, state)
        if not (state or overwrite):
            _check_free(output, folder, plan.stages[0])
        plan.inputs.check(plan.stages)
        fingerprint = plan.inputs.fingerprint(request.objective)
        if state and state.fingerprint != fingerprint:
            raise PolcliError(
                f"The pictures are not those that {folder.path} was trained on; restore them, "
                f"or start a new run with --init {output}."
            )
        torch.set_flush_denormal(True)  # the averages of units that never fire decay into them, and CPUs crawl
        run = Run(plan.stages, plan.inputs, plan.basis, fingerprint, output, team, state)

        team.wait()  # every process has looked at the old files before the leader touches them
        if team.leads and not existed:
            held.enter_context(folder.claimed())
        if team.leads and not state:
            folder.clear()
        yield run


def _check_free(output: Path, folder: RunFolder, recipe: Recipe) -> None:
    taken = [output, folder.state_file]
    if type(recipe) is CycleRecipe:
        taken.append(output.with_stem(output.stem + REVERSE))
    for path in taken:
        if os.path.lexists(path):
            raise PolcliError(f"{path} already exists; pass --resume to continue or --overwrite to replace it.")
