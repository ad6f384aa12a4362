"""What to apply: the steps of a chain, from the text that names them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Any

from polcli.errors import PolcliError, UsageError
from polcli.images.enlarge import SCALES
from polcli.inference.options import check_share, is_count
from polcli.model.catalogue import find_task
from polcli.model.task import Task
from polcli.model.weights import SUFFIX

MOST_ITERATIONS = 1000
_STEP = re.compile(r"(?P<name>.+?)(?::(?P<n>-?\d+))?(?:@(?P<strength>[^@/\\]*))?")


@dataclass(frozen=True)
class Step:
    """A field that is None is left to the discriminator."""

    task: Task
    n: int | None
    label: str = ""  # what the user called it, for naming outputs
    strength: float = 1.0
    to: str | None = None  # given for a task with domains
    source: str | None = None
    specialist: Task | None = None  # for a task that has some; the task itself if it keeps the picture
    scale: int = 1  # by which the picture is enlarged first

    @property
    def running(self) -> Task:
        """The task whose block is applied."""
        return self.specialist or self.task

    @cached_property
    def candidates(self) -> list[Task]:
        return [self.task, *map(load_task, self.task.specialists)]

    @property
    def is_settled(self) -> bool:
        """Whether nothing is left for the discriminator to say."""
        lacks_source = self.to is not None and self.source is None
        lacks_specialist = bool(self.task.specialists and self.n) and self.specialist is None
        return self.n is not None and not lacks_source and not lacks_specialist

    def report(self) -> dict[str, Any]:
        report: dict[str, Any] = {"task": self.task.name, "n": self.n}
        if self.to:
            report |= {"from": self.source, "to": self.to}
        if self.n and self.running is not self.task:
            report["specialist"] = self.running.name
        if self.scale > 1:
            report["scale"] = self.scale
        if self.strength != 1:
            report["strength"] = self.strength
        return report


def summary(reports: Sequence[dict[str, Any]]) -> str:
    """Steps' reports, in words."""
    words = {"task": "{}", "scale": "{}×", "specialist": "by {}", "from": "from {}", "to": "to {}"}
    words |= {"n": "n = {}", "strength": "at {}"}
    return ", ".join(" ".join(text.format(each[key]) for key, text in words.items() if key in each) for each in reports)


def restores(steps: Sequence[Step]) -> bool:
    return all(step.task.purpose == "restoration" for step in steps)


def check_grain(steps: Sequence[Step], grain: float) -> None:
    for step in steps:
        if grain and not restores([step]):
            raise UsageError(f"--grain keeps noise, and {step.task.name} is a translation; use --strength instead.")


@dataclass(frozen=True)
class Route:
    """The options that only some tasks take: those with domains, and those that enlarge."""

    to: str | None = None
    source: str | None = None
    recycle: bool = False
    refiner: str | Path | None = None
    scale: int | None = None


@lru_cache(16)
def _load(path: Path, version: tuple[int, ...]) -> Task:
    return Task.load(path)


def load_task(name: str | Path) -> Task:
    path = find_task(name)
    status = path.stat()  # so that a task that was trained again is loaded again
    return _load(path, (status.st_ino, status.st_mtime_ns, status.st_size))


def load_step(name: str | Path, n: int | None, strength: float = 1.0) -> Step:
    if n is not None and not (is_count(n) and n <= MOST_ITERATIONS):
        raise UsageError(f"n = {n} is out of range; give a whole number from 0 to {MOST_ITERATIONS}.")
    check_share("strength", strength)
    task = load_task(name)
    if n is None and not task.discriminator:
        n = task.n_max
    step = Step(task, None if n is None else int(n), Path(name).name.removesuffix(SUFFIX), strength, scale=task.scale)
    if any(
        each.space.digest != step.task.space.digest or each.block.domains or each.scale > 1
        for each in step.candidates[1:]
    ):
        raise PolcliError(f"{name} has a specialist that cannot stand in for it; train it again with others.")
    return step


def load_chain(chain: str | Path, n: int | None, route: Route | None = None) -> list[Step]:
    """From text such as `denoise@0.6,zebra:20`. `n` serves the steps that have none."""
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


def _scaled(steps: list[Step], scale: int | None) -> list[Step]:
    if scale is None:
        return steps
    if not is_count(scale) or scale not in SCALES:
        raise UsageError(f"A scale of {scale} is not one that polcli enlarges by; give 2, 3 or 4.")
    if all(step.scale == 1 for step in steps):
        names = " and ".join(step.label for step in steps)
        raise UsageError(f"--scale is for a task that enlarges, such as upscale; leave it out for {names}.")
    return [replace(step, scale=int(scale)) if step.scale > 1 else step for step in steps]


def routed(steps: list[Step], route: Route) -> list[Step]:
    """Tell the tasks that have domains where to go. Recycling is a second step, from the target to itself."""
    given = {"--to": route.to is not None, "--from": route.source is not None, "--recycle": route.recycle}
    if not any(step.task.block.domains for step in steps):
        for option in filter(given.get, given):
            names = " and ".join(step.label for step in steps)
            raise UsageError(f"{option} is for a task with domains, such as species; leave it out for {names}.")
    result = []
    for step in _scaled(steps, route.scale):
        if not (domains := step.task.block.domains):
            result.append(step)
            continue
        if route.to is None:
            raise UsageError(f"{step.label} has several domains; name the target with --to {' or '.join(domains)}.")
        for domain in (route.to, route.source):
            if domain not in (None, *domains):
                raise PolcliError(f"{step.label} has no domain '{domain}'; use {', '.join(domains)}.")
        # Any character can stand in a domain's name, but not in a file's.
        label = step.label + "-" + re.sub(r"[^\w-]", "_", route.to)
        result.append(replace(step, to=route.to, source=route.source, label=label))
        if route.recycle:
            result.append(replace(step, to=route.to, source=route.to, label=""))
    return result


def _parse(chain: str | Path, n: int | None) -> list[Step]:
    if isinstance(chain, Path) or (chain.endswith(SUFFIX) and Path(chain).is_file()):
        return [load_step(chain, n)]
    return [_parse_step(part.strip(), chain, n) for part in chain.split(",")]


def _parse_step(text: str, chain: str, n: int | None) -> Step:
    if text.endswith(SUFFIX):  # a file's name can hold an @
        return load_step(text, n)
    if not (match := _STEP.fullmatch(text)):
        raise UsageError(f"The chain '{chain}' has an empty step; write one like denoise,zebra:20.")
    try:
        strength = 1.0 if match["strength"] is None else float(match["strength"])
    except ValueError:
        raise UsageError(f"The step '{text}' has no number after its @; write one like denoise:2@0.6.") from None
    return load_step(match["name"], int(match["n"]) if match["n"] else n, strength)


def chain_notices(steps: list[Step]) -> list[str]:
    return [
        f"{step.task.name} was trained after another task than this {before.task.name}, so it gets only the pixels."
        for before, step in pairwise(steps)
        if step.task.after not in (None, before.task.digest)
    ]
