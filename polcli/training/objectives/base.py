"""What the loop asks of an objective."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from polcli.model.autoencoder import Space
from polcli.model.task import Task
from polcli.team import Team
from polcli.training.feed import Feed, Make
from polcli.training.recipe import Recipe
from polcli.training.schedule import Position
from polcli.training.validation import Validation


class Objective(ABC):
    """A subclass registers all that it learns, which makes it resumable."""

    def __init__(self, recipe: Recipe, team: Team) -> None:
        self.team = team
        self.modules = nn.ModuleDict()
        self.optimisers: dict[str, torch.optim.Optimizer] = {}
        self.is_finished = False  # before its budget is spent
        self._feeds: list[Feed] = []
        self._longest_gradient = math.inf if recipe.is_paper else 1.0

    def begin(self) -> None:  # noqa: B027
        """Slow preparation, done once any saved state is loaded. It counts towards a budget in minutes."""

    def handed_on(self) -> dict[str, Any]:
        """The states of modules that the next stage needs, and that no task file holds."""
        return {}

    @abstractmethod
    def step(self, at: Position) -> dict[str, Tensor]:
        """Learn from one batch, and return its losses. It should not wait for the device."""

    @abstractmethod
    def validate(self) -> Validation: ...

    @abstractmethod
    def products(self, name: str) -> Mapping[str, Task | Space]:
        """What the run has made so far, by the suffix that its file name gets."""

    def verdict(self) -> str:
        """Anything that the user should know of the finished task file."""
        return ""

    def register(self, name: str, module: nn.Module, optimiser: torch.optim.Optimizer | None = None) -> None:
        self.modules[name] = module
        if optimiser:
            self.optimisers[name] = optimiser

    def feed(self, make: Make) -> Feed:
        self._feeds.append(Feed(make, self.team))
        return self._feeds[-1]

    def close(self) -> None:
        for feed in self._feeds:
            feed.close()

    def state_dict(self) -> dict[str, Any]:
        return {name: part.state_dict() for name, part in self._parts().items()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, part in self._parts().items():
            part.load_state_dict(state[name])

    def _parts(self) -> dict[str, Any]:
        return {"modules": self.modules, **self.optimisers}

    def descend(self, losses: dict[str, Tensor], rate: float, *names: str) -> dict[str, Tensor]:
        """Lower the sum of `losses` with the named optimisers, and return their values: NaN if a gradient was bad."""
        optimisers, values = [self.optimisers[name] for name in names], torch.stack(list(losses.values()))
        for optimiser in optimisers:
            optimiser.zero_grad()
        values.sum().backward()
        for optimiser in optimisers:
            (group,) = optimiser.param_groups
            self.team.average([weight.grad for weight in group["params"] if weight.grad is not None])
            values = values.detach() + 0 * nn.utils.clip_grad_norm_(group["params"], self._longest_gradient)
            group["lr"] = rate
            optimiser.step()
        return dict(zip(losses, values, strict=True))
