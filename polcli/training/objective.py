"""What the loop asks of an objective, and the parts that objectives share."""

import copy
from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from polcli.model.architecture import BlockSpec
from polcli.model.modules import (
    Block,
    GainDiscriminator,
    Generator,
    PatchDiscriminator,
    arrays,
    load_arrays,
    shared_autoencoder,
)
from polcli.model.powers import power
from polcli.model.task import Task
from polcli.team import Team
from polcli.training.recipe import Recipe
from polcli.training.schedule import Position
from polcli.training.soap import Soap


@dataclass(frozen=True)
class Validation:
    figures: dict[str, float]
    sheet: list[list[tuple[str, np.ndarray]]]  # rows of labelled pictures
    loss: float | None = None  # if given, the task file keeps the weights for which it was lowest


class Learner(nn.Module):
    """A block in training, with the running average of its weights that users get."""

    def __init__(self, recipe: Recipe, init: Task | None) -> None:
        super().__init__()
        self.block = Block(block_spec(recipe))
        if init:
            load_arrays(self.block, init.block_weights)
        self.averaged = copy.deepcopy(self.block).requires_grad_(False)

    @torch.no_grad()
    def update_average(self, at: Position) -> None:
        decay = min(at.recipe.average, at.step / (at.step + 10))
        for average, weight in zip(self.averaged.parameters(), self.block.parameters(), strict=True):
            average.lerp_(weight, 1 - decay)


def block_spec(recipe: Recipe) -> BlockSpec:
    return BlockSpec(recipe.widths, recipe.units_down, recipe.units_up, recipe.gated, recipe.step_size)


class Objective(ABC):
    """A subclass registers all that it learns in `modules` and `optimisers`, which makes it resumable."""

    def __init__(self, recipe: Recipe, team: Team, after: Task | None) -> None:
        self.recipe = recipe
        self.team = team
        self.after = after
        self.after_block = after and Block.of(after, team.device)
        self.autoencoder = shared_autoencoder(team.device)
        self.modules = nn.ModuleDict()
        self.optimisers: dict[str, torch.optim.Optimizer] = {}

    def begin(self) -> None:  # noqa: B027
        """Slow preparation, done once any saved state is loaded. It counts towards a budget in minutes."""

    @abstractmethod
    def step(self, at: Position) -> dict[str, float]:
        """Learn from one batch, and return its losses."""

    @abstractmethod
    def validate(self) -> Validation: ...

    @abstractmethod
    def tasks(self, name: str) -> dict[str, Task]:
        """What the run has made so far, by the suffix that its file name gets."""

    def state_dict(self) -> dict[str, Any]:
        return {name: part.state_dict() for name, part in self._parts().items()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, part in self._parts().items():
            part.load_state_dict(state[name])

    def _parts(self) -> dict[str, Any]:
        return {"modules": self.modules, **self.optimisers}

    def register(self, name: str, module: nn.Module) -> None:
        self.modules[name] = module.to(self.team.device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def share(self, module: nn.Module) -> nn.Module:
        """`module`, with its gradients averaged over the team."""
        return DistributedDataParallel(module, broadcast_buffers=False) if self.team.size > 1 else module

    def add_learner(self, name: str, init: Task | None) -> tuple[Learner, nn.Module]:
        """A new block with its optimiser, and the generator through which to train it."""
        learner = Learner(self.recipe, init)
        self.register(name, learner)
        betas = (self.recipe.momentum, 0.99)
        self.optimisers[name] = Soap(learner.block.parameters(), self.recipe.learning_rate, betas)
        return learner, self.share(Generator(self.autoencoder, learner.block))

    def mixed_precision(self) -> torch.autocast:
        """bfloat16 on CUDA. Embeddings stay float32, because each iteration adds to them."""
        return torch.autocast("cuda", torch.bfloat16, enabled=self.team.device.startswith("cuda"))

    def encode(self, pixels: Tensor, at: Position) -> Tensor:
        """Fresh embeddings or, with `--after`, what that task makes of them at a random n."""
        z = self.autoencoder.encode(pixels)
        if self.after and self.after_block:
            z = power(self.after_block, z, int(at.shared_rng().integers(self.after.n_max + 1, size=4)[3]))
        return z

    def descend(self, loss: Tensor, rate: float, *names: str) -> float:
        """One step of the named optimisers. Raises FloatingPointError before bad gradients reach a weight."""
        optimisers = [self.optimisers[name] for name in names]
        for optimiser in optimisers:
            optimiser.zero_grad()
        loss.backward()
        for optimiser in optimisers:
            (group,) = optimiser.param_groups
            if not nn.utils.clip_grad_norm_(group["params"], 1.0).isfinite():
                raise FloatingPointError
            group["lr"] = rate
            optimiser.step()
        return loss.item()

    def task(
        self, name: str, learner: Learner, discriminator: GainDiscriminator | PatchDiscriminator, **more: Any
    ) -> Task:
        recipe = self.recipe
        task = Task(
            name=name,
            block=learner.averaged.spec,
            block_weights=arrays(learner.averaged),
            discriminator=discriminator.spec,
            discriminator_weights=arrays(discriminator),
            n_min=recipe.n_min,
            n_max=recipe.n_max,
            size=recipe.size,
            aliases=recipe.aliases,
            description=recipe.description,
            after=self.after.digest if self.after else None,
            recipe=asdict(recipe),
        )
        return replace(task, **more)


def to_picture(pixels: Tensor) -> np.ndarray:
    """(3, H, W) to an array for a sheet."""
    return pixels.permute(1, 2, 0).float().cpu().numpy()
