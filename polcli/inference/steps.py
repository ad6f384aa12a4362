"""What to apply: the steps of a chain and the options that they share."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np

from polcli.errors import PolcliError, UsageError
from polcli.model import catalogue
from polcli.model.grain import grain
from polcli.model.task import Task

MOST_ITERATIONS = 1000


@dataclass(frozen=True)
class Options:
    device: str = "cpu"
    strength: float = 1.0
    crop: tuple[int, int, int, int] | None = None  # x, y, width, height
    tile: int | None = None
    size: int | None = None
    advance: Callable[[int], None] = lambda pixels: None  # told how many more pixels are done

    @property
    def batch_size(self) -> int:
        """Tiles at a time. One keeps a CPU busy, and a GPU needs several."""
        return 1 if self.device == "cpu" else 2

    def __post_init__(self) -> None:
        if not 0 <= self.strength <= 1:
            raise UsageError(f"The strength {self.strength} is out of range; give a value from 0 to 1.")
        for name in ("tile", "size"):
            if getattr(self, name) is not None and not _is_count(getattr(self, name)):
                raise UsageError(f"The {name} {getattr(self, name)} is not a number of pixels; give 0 or more.")
        crop = self.crop
        if crop is not None and not (len(crop) == 4 and all(map(_is_count, crop)) and min(crop[2:]) > 0):
            raise UsageError(f"The crop {crop} is not a region; give X,Y,W,H, such as 100,50,400,300.")


def _is_count(value: object) -> bool:
    return isinstance(value, Integral) and int(value) >= 0


@dataclass(frozen=True)
class ChainStep:
    task: Task
    n: int | None  # None leaves it to the discriminator
    label: str = ""  # what the user called it, for naming outputs
    to: str | None = None  # for a task with domains
    source: str | None = None  # None leaves it to the class heads

    @property
    def is_settled(self) -> bool:
        """Whether nothing is left for the discriminator to say."""
        return self.n is not None and (self.source is not None or self.to is None)

    def report(self) -> dict[str, Any]:
        return {"task": self.task.name, "n": self.n} | ({"from": self.source, "to": self.to} if self.to else {})

    def memory(self, top: int, left: int, height: int, width: int) -> np.ndarray | None:
        """The source's label map and any grain: what this region of the embedding's last channels starts with."""
        maps = None if self.source is None else self.task.source_map(self.source)[:, None, None]
        if not self.task.block.grain:
            return maps
        noise = grain(top, left, height, width)
        return noise if maps is None else maps + np.pad(noise, [(len(maps) - len(noise), 0), (0, 0), (0, 0)])


@dataclass(frozen=True)
class Route:
    """The options for tasks with domains."""

    to: str | None = None
    source: str | None = None
    recycle: bool = False
    refiner: str | Path | None = None


@lru_cache(16)
def _load(path: Path, version: tuple[int, ...]) -> Task:
    return Task.load(path)


def load_step(name: str | Path, n: int | None) -> ChainStep:
    if n is not None and not (_is_count(n) and n <= MOST_ITERATIONS):
        raise UsageError(f"n = {n} is out of range; give a whole number from 0 to {MOST_ITERATIONS}.")
    path = catalogue.find_task(name)
    status = path.stat()  # so that a task that was trained again is loaded again
    task = _load(path, (status.st_ino, status.st_mtime_ns, status.st_size))
    return ChainStep(task, None if n is None else int(n), Path(name).name.removesuffix(catalogue.SUFFIX))


def load_chain(chain: str | Path, n: int | None, route: Route | None = None) -> list[ChainStep]:
    """From text such as `denoise,zebra:20`. `n` serves the steps that have none."""
    route = route or Route()
    steps = routed(_parse(chain, n), route)
    if route.refiner:
        refiner = load_step(route.refiner, None if any(step.n != 0 for step in steps) else 0)
        steps.append(replace(refiner, label=""))
        if steps[-1].task.block.domains:
            raise UsageError(f"{route.refiner} is not a refiner; use a file made by 'polcli train refiner'.")
    for before, step in pairwise(steps):
        if before.task.space.digest != step.task.space.digest:
            raise PolcliError(
                f"{before.task.name} and {step.task.name} use different autoencoders, so they share no embedding; "
                "run them one after the other."
            )
    return steps


def routed(steps: list[ChainStep], route: Route) -> list[ChainStep]:
    """Tell the tasks that have domains where to go. Recycling is a second step, from the target to itself."""
    given = {"--to": route.to is not None, "--from": route.source is not None, "--recycle": route.recycle}
    if not any(step.task.block.domains for step in steps):
        for option in filter(given.get, given):
            names = " and ".join(step.label for step in steps)
            raise UsageError(f"{option} is for a task with domains, such as species; leave it out for {names}.")
    result = []
    for step in steps:
        if not (domains := step.task.block.domains):
            result.append(step)
            continue
        if route.to is None:
            raise UsageError(f"{step.label} has several domains; name the target with --to {' or '.join(domains)}.")
        for domain in (route.to, route.source):
            if domain not in (None, *domains):
                raise PolcliError(f"{step.label} has no domain '{domain}'; use {', '.join(domains)}.")
        result.append(replace(step, to=route.to, source=route.source))
        if route.recycle:
            result.append(replace(step, to=route.to, source=route.to, label=""))
    return result


def _parse(chain: str | Path, n: int | None) -> list[ChainStep]:
    if isinstance(chain, Path) or (chain.endswith(catalogue.SUFFIX) and Path(chain).is_file()):
        return [load_step(chain, n)]
    steps = []
    for part in chain.split(","):
        match = re.fullmatch(r"(.+?)(?::(-?\d+))?", part.strip())
        if not match:
            raise UsageError(f"The chain '{chain}' has an empty step; write one like denoise,zebra:20.")
        steps.append(load_step(match[1], int(match[2]) if match[2] else n))
    return steps


def chain_notices(steps: list[ChainStep]) -> list[str]:
    return [
        f"{step.task.name} was trained after another task than this {before.task.name}, so it gets only the pixels."
        for before, step in pairwise(steps)
        if step.task.after not in (None, before.task.digest)
    ]
