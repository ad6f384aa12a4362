"""What a run builds on: an embedding space, and any tasks that it starts from or follows."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from polcli.errors import PolcliError, UsageError
from polcli.model.autoencoder import Space, shipped_space
from polcli.model.block import BlockSpec
from polcli.model.task import Task
from polcli.training.inputs import Inputs
from polcli.training.recipe import TaskRecipe

# The settings on which a block's weights depend.
SHAPE = ("widths", "units_top", "units_down", "units_up", "gated", "step_size", "blocks", "smooth")
REVERSE = ".reverse"  # what the name of a cycle's second task gets


@dataclass(frozen=True)
class Basis:
    space: Space = field(default_factory=shipped_space)
    init: Task | None = None
    after: Task | None = None
    domains: tuple[str, ...] = ()
    reverse_init: Task | None = None
    forward: Task | None = None  # the task that this run learns to undo

    @staticmethod
    def of(objective: str, inputs: Inputs, resumed_space: Space | None) -> "Basis":
        """A resumed run has its own weights, so it needs neither --init nor --autoencoder any more."""
        if objective == "autoencoder":
            return Basis(Space.load(Path(inputs.init)) if inputs.init and not resumed_space else shipped_space())
        init = Task.load(inputs.init) if inputs.init and not resumed_space else None
        after = Task.load(inputs.after) if inputs.after else None
        if resumed_space:
            space = resumed_space
        elif inputs.autoencoder:
            space = Space.load(Path(inputs.autoencoder))
        else:
            space = next((task.space for task in (init, after) if task), shipped_space())
        for option, task in {"--init": init, "--after": after}.items():
            if task and task.space.digest != space.digest:
                raise PolcliError(f"{task.name} uses another autoencoder than this run; drop {option} or use the same.")
            if task and task.block.domains and (option, objective) != ("--init", "multi"):
                raise UsageError(
                    f"{task.name} has domains, so only 'train multi --init' can build on it; drop {option}."
                )
        forward = Task.load(inputs.reverse_of) if inputs.reverse_of else None
        for option, task in {"--after": after, "--reverse-of": forward}.items():
            if task and task.scale > 1:
                raise UsageError(f"{task.name} enlarges pictures, so it cannot serve as {option}; drop that.")
        if forward and (forward.block.domains or forward.specialists or after):
            raise UsageError("--reverse-of takes a task with one block and no domains, and cannot go with --after.")
        return Basis(space, init, after, tuple(name for name, _ in inputs.domains), forward=forward)

    def continuing(self, objective: str, written: dict[str, Path]) -> "Basis":
        """For the next stage, which starts from the files that the last one wrote."""
        if objective == "autoencoder":
            return Basis(Space.load(written[""]))
        reverse = Task.load(written[REVERSE]) if REVERSE in written else None
        return replace(self, init=Task.load(written[""]), reverse_init=reverse)

    def block_spec(self, recipe: TaskRecipe) -> BlockSpec:
        return BlockSpec(
            **{key: getattr(recipe, key) for key in SHAPE},
            normalised=recipe.is_paper,
            autoencoder=self.space.spec.widths,
            domains=self.domains,
            grain=recipe.grain,
        )
