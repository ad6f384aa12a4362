"""From what the user asked for to the full settings of each stage.

Later layers win: the defaults of the objective, method, preset and device; the task that the stage starts from; the
recipe; the flags.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain

from polcli.errors import PolcliError, UsageError
from polcli.model.discriminators import GainSpec
from polcli.model.task import Task
from polcli.training.basis import SHAPE, Basis
from polcli.training.data.degradations import Line
from polcli.training.inputs import Inputs
from polcli.training.recipe import BUDGET, DEFAULT_MINUTES, Recipe, TaskRecipe
from polcli.training.recipe_files import RecipeFile, Settings, checked, keys_of, made, preset, stored

_EXPANSION = 4  # the paper's K
_INHERITED = (*SHAPE, "grain", "n_min", "n_max", "size", "scale")
_GPU_BATCHES = 4  # of the CPU's
_FINE_TUNING = 1 / 4  # of the default learning rate
# A recipe of format 1 that sets a key of a group counts on the smaller block's values for the others.
_GROUPS_OF_FORMAT_1 = ({"widths", "units_down", "units_up", "units_top"}, {"n_min", "n_max"})


def resolve(
    objective: str,
    file: RecipeFile,
    flags: Settings,
    inputs: Inputs,
    basis: Basis,
    notify: Callable[[str], None],
    device: str,
) -> list[Recipe]:
    flags = checked(flags, "The command")
    if inputs.reverse_of and flags.setdefault("method", "reverse") != "reverse":
        raise UsageError("--reverse-of is a method of its own; leave --method out.")
    inherited = _of_task(basis.init, inputs) if basis.init else {}
    stages: list[Recipe] = []
    for own in file.stages:
        written = _over(file.common, own)
        if written.get("objective", objective) != objective:
            raise UsageError(f"The recipe {file.name} is for another objective; use 'train {written['objective']}'.")
        asked = written | {key: value for key, value in flags.items() if key not in BUDGET}
        defaults = _defaults(objective, asked, inherited, basis, file.format)
        # Steps count on the batch that they were chosen for.
        if device.startswith("cuda") and not {"steps", "batch", "crop"} & (written | flags).keys():
            defaults |= _for_a_gpu(objective, defaults | inherited | asked)
        if inherited:
            rate = defaults.get("learning_rate", Recipe().learning_rate) * _FINE_TUNING
            defaults |= inherited | {"progressive": 0.0, "learning_rate": rate}
        if objective == "paired":
            defaults |= _for_scale(asked, inherited, inputs, basis)
        recipe = made(_over(defaults, asked) | {"objective": objective})
        _name_unused(written, recipe, file, notify)
        _check_shape(recipe, stages[0] if stages else None, inputs, basis)
        stages.append(recipe)
        inherited = inherited | {key: getattr(recipe, key) for key in ("preset", *_INHERITED) if hasattr(recipe, key)}
    return with_budget(stages, flags)


def _over(common: Settings, own: Settings) -> Settings:
    """A budget replaces the whole budget."""
    has_budget = any(key in own for key in BUDGET)
    return {key: value for key, value in common.items() if not (has_budget and key in BUDGET)} | own


def _defaults(objective: str, asked: Settings, inherited: Settings, basis: Basis, format: int) -> Settings:
    given = inherited | asked
    settings = preset("unpaired-restoration" if objective == "unpaired" and given.get("size") == 0 else objective)
    if objective == "unpaired" and asked.get("method") == "reverse":
        settings = preset("reverse")
    if objective == "autoencoder":
        return settings | ({"widths": basis.space.spec.widths} if basis.space.spec.widths else {})
    if objective == "paired" and format == 1:
        for group in _GROUPS_OF_FORMAT_1:
            if group & asked.keys() - {"units_top"}:
                settings = {key: value for key, value in settings.items() if key not in group}
    if objective == "multi" and _takes_long_iterations(given):
        settings |= preset("sketched")
    if asked.get("method") == "cycle" and objective in ("unpaired", "multi"):
        settings |= preset("cycle")
    if given.get("preset") == "paper":
        settings |= preset("paper") | {"widths": (_EXPANSION * basis.space.spec.channels,)}
        if objective == "multi":  # the branches are that paper's point
            del settings["branches"]
    return settings


def _for_scale(asked: Settings, inherited: Settings, inputs: Inputs, basis: Basis) -> Settings:
    """Pairs tell their own scale. From clean pictures, a new task that enlarges learns the usual damage."""
    scale: int = asked.get("scale") or (inputs.scale if inputs.source else inherited.get("scale", 1))
    is_new = scale > 1 and not (basis.init and basis.init.scale > 1)
    return {"scale": scale} | ({"degrade": preset("enlarging")["degrade"]} if inputs.clean and is_new else {})


def _for_a_gpu(objective: str, settings: Settings) -> Settings:
    """The CPU's batches would leave a GPU idle."""
    if settings.get("preset") == "paper" or objective == "noisy":  # the second has few pictures, and soon overfits
        return {}
    if objective in ("paired", "refiner"):
        return {"crop": max(settings.get("crop", 0), 96), "batch": 16, "turns": 4, "learning_rate": 2e-3}
    return {"batch": _GPU_BATCHES * settings.get("batch", Recipe().batch)}


def _takes_long_iterations(given: Settings) -> bool:
    """Sketches are learned best in a few long iterations. Whoever asks for many keeps the settings that suit many."""
    sketched = given.get("method") != "cycle" and given.get("preset") != "paper" and given.get("pose_weight") != 0
    return sketched and max(given.get("n_min", 0), given.get("n_max", 0)) <= preset("sketched")["n_max"]


def _of_task(task: Task, inputs: Inputs) -> Settings:
    """What a run takes over from the task that it starts from."""
    settings = {key: getattr(task.block, key) for key in (*SHAPE, "grain")}
    settings |= {key: getattr(task, key) for key in ("n_min", "n_max", "size", "large_result", "crisp", "scale")}
    if task.block.normalised:
        settings["preset"] = "paper"
    if task.size:
        settings["purpose"] = task.purpose
    if isinstance(task.discriminator, GainSpec):
        settings |= {"threshold": task.discriminator.threshold, "visible_error": task.recipe.get("visible_error", 0.0)}
        settings["branches"] = task.discriminator.branches
    if inputs.clean:
        lines = [*task.recipe.get("degrade", ()), *chain(*task.recipe.get("specialists", {}).values())]
        settings["degrade"] = tuple(line for line in lines if inputs.source or not Line.parse(line).is_real)
    return settings


def _name_unused(written: Settings, recipe: Recipe, file: RecipeFile, notify: Callable[[str], None]) -> None:
    """Format 1 allowed the keys of every objective, so there they are no error."""
    if unused := sorted(written.keys() - keys_of(type(recipe))):
        method = f" --method {recipe.method}" if hasattr(recipe, "method") else ""
        message = (
            f"The recipe {file.name} sets {', '.join(unused)}, which 'train {recipe.objective}{method}' does not use"
        )
        if file.format > 1:
            raise PolcliError(f"{message}; remove that.")
        notify(f"{message}.")


def _check_shape(recipe: Recipe, first: Recipe | None, inputs: Inputs, basis: Basis) -> None:
    for key in (*SHAPE, "preset", "method") if first else ():
        if getattr(recipe, key, None) != getattr(first, key, None):
            raise PolcliError(f"The recipe's stages differ in {key}; set it once, above the first stage.")
    if not isinstance(recipe, TaskRecipe):
        if inputs.init and recipe.widths != basis.space.spec.widths:
            raise PolcliError(f"The recipe's autoencoder is not the shape of {inputs.init}; drop --init.")
        return
    block = basis.block_spec(recipe)
    if block.grain and block.autoencoder:
        raise PolcliError("grain needs the working memory of the shipped autoencoder; set it to false.")
    if basis.init and block != replace(basis.init.block, domains=block.domains, grain=block.grain):
        raise PolcliError(f"The recipe's block is not the shape of {inputs.init}'s; drop --init or those settings.")


def shares(stages: Sequence[Recipe]) -> list[float]:
    """Each stage's part of the whole run."""
    by_steps = all(stage.steps for stage in stages)
    sizes = [(stage.steps if by_steps else stage.minutes) or DEFAULT_MINUTES for stage in stages]
    return [size / sum(sizes) for size in sizes]


def with_budget(stages: Sequence[Recipe], flags: Settings) -> list[Recipe]:
    """A budget among the flags is for the whole run, and the stages share it as they share their own."""
    steps, minutes = (flags.get(key) for key in BUDGET)
    if not (steps or minutes):
        return list(stages)
    return [
        replace(stage, steps=steps and max(1, round(steps * share)), minutes=minutes and minutes * share)
        for stage, share in zip(stages, shares(stages), strict=True)
    ]


def resolve_resumed(stages: list[Recipe], file: RecipeFile, flags: Settings) -> list[Recipe]:
    """The run's own settings. What is asked for again must agree with them, but for the budget."""
    if len(file.stages) not in (1, len(stages)):
        raise PolcliError(f"This run has {len(stages)} stages, which --resume cannot change; leave --recipe out.")
    flags, resumed = checked(flags, "The command"), []
    for index, stage in enumerate(stages):
        written, had = _over(file.common, file.stages[index % len(file.stages)]), stored(stage)
        for key, value in (written | flags).items():
            if key in had and key not in BUDGET and value != getattr(stage, key):
                raise PolcliError(f"This run has {key} = {had[key]}, which --resume cannot change; leave it out.")
        resumed += with_budget([stage], written)
    return with_budget(resumed, flags)
