"""What the loop asks of an objective, and the parts that objectives share."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from polcli.model.space import Space
from polcli.model.task import Task
from polcli.team import Team
from polcli.training.recipe import Recipe
from polcli.training.schedule import Position


@dataclass(frozen=True)
class Validation:
    figures: dict[str, float]
    sheet: list[list[tuple[str, np.ndarray]]]  # rows of labelled pictures
    loss: float | None = None  # if given, the task file keeps the weights for which it was lowest


class Objective(ABC):
    """A subclass registers all that it learns in `modules` and `optimisers`, which makes it resumable."""

    def __init__(self, recipe: Recipe, team: Team) -> None:
        self.recipe = recipe
        self.team = team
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
    def products(self, name: str) -> Mapping[str, Task | Space]:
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

    def mixed_precision(self) -> torch.autocast:
        """bfloat16 on CUDA, and on the CPU if asked. Embeddings stay float32, because each iteration adds to them."""
        cuda = self.team.device.startswith("cuda")
        return torch.autocast("cuda" if cuda else "cpu", torch.bfloat16, enabled=cuda or self.recipe.bfloat16)

    def descend(self, loss: Tensor, rate: float, *names: str) -> float:
        """One step of the named optimisers. Raises FloatingPointError before bad gradients reach a weight."""
        optimisers = [self.optimisers[name] for name in names]
        for optimiser in optimisers:
            optimiser.zero_grad()
        loss.backward()
        for optimiser in optimisers:
            (group,) = optimiser.param_groups
            if not nn.utils.clip_grad_norm_(group["params"], math.inf if self.recipe.is_paper else 1.0).isfinite():
                raise FloatingPointError
            group["lr"] = rate
            optimiser.step()
        return loss.item()


def to_picture(pixels: Tensor) -> np.ndarray:
    """(3, H, W) to an array for a sheet."""
    return pixels.permute(1, 2, 0).float().cpu().numpy()
