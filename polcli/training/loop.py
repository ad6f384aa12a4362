"""The one training loop."""

import math
import signal
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import fmean
from threading import Event
from typing import Any

from polcli.errors import PolcliError
from polcli.training.objective import Objective
from polcli.training.records import RunFolder
from polcli.training.schedule import Position

SAVE_SECONDS = 300
STEPS_PER_LINE = 50

# Called after each step with the share of the budget spent, the step, and the latest figures.
Watcher = Callable[[float, int, dict[str, float]], None]


@dataclass
class History:
    step: int = 0
    seconds: float = 0.0
    best: float = math.inf  # the validation loss of the weights in the task file
    stats: list[dict[str, float]] = field(default_factory=list)


@contextmanager
def _deferred_signals() -> Iterator[Event]:
    """Note Ctrl-C and SIGTERM instead of acting on them, so that a step is never left half done."""
    stop = Event()
    previous = {each: signal.signal(each, lambda *_: stop.set()) for each in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield stop
    finally:
        for each, handler in previous.items():
            signal.signal(each, handler)


@dataclass
class Run:
    objective: Objective
    output: Path
    inputs: dict[str, Any]  # kept in the resume state, so that `--resume` needs no other option
    history: History = field(default_factory=History)

    def __post_init__(self) -> None:
        self.folder = RunFolder(self.output)

    def train(self, watch: Watcher) -> bool:
        """Spend the budget. Returns False if a signal ended the run first; it is saved either way."""
        try:
            with _deferred_signals() as stop:
                return self._train(watch, stop)
        except FloatingPointError as error:
            kept = f"{self.output} keeps the last good weights" if self.output.exists() else "nothing was saved"
            raise PolcliError(
                f"The loss became NaN or infinite at step {self.history.step + 1}, and {kept}; "
                "train again with a lower learning_rate."
            ) from error

    def _train(self, watch: Watcher, stop: Event) -> bool:
        objective, history = self.objective, self.history
        recipe, team = objective.recipe, objective.team
        started, saved = time.monotonic() - history.seconds, history.seconds
        objective.begin()
        (progress,) = team.most(recipe.progress(history.step, history.seconds))
        losses: dict[str, list[float]] = defaultdict(list)
        latest: dict[str, float] = {}
        stopping = 0.0

        while progress < 1 and not stopping:
            for name, loss in self._step(Position(recipe, history.step, progress, team.rank)).items():
                losses[name].append(loss)
            history.step += 1
            history.seconds = time.monotonic() - started
            before = progress
            progress, stopping = team.most(recipe.progress(history.step, history.seconds), stop.is_set())
            progress = min(1.0, progress)
            if not team.leads:
                continue

            validating = int(progress * recipe.validations) > int(before * recipe.validations)
            if validating or history.step % STEPS_PER_LINE == 0:
                figures = {name: fmean(values) for name, values in losses.items()}
                figures |= self._validate() if validating else {}
                history.stats.append({"step": history.step, "seconds": round(history.seconds, 1), **figures})
                self.folder.save_stats(history.stats)
                latest |= figures
                losses.clear()
            if validating or stopping or history.seconds - saved >= SAVE_SECONDS:
                self._save()
                saved = history.seconds
            watch(progress, history.step, latest)
        team.wait()  # a process that exits straight after an exchange can abort, and take the leader with it
        return progress >= 1

    def _step(self, at: Position) -> dict[str, float]:
        try:
            return self.objective.step(at)
        except PolcliError:  # a picture of a large set turned out to be damaged; the work so far is kept
            if at.step and self.objective.team.leads:
                self._save()
            raise

    def _validate(self) -> dict[str, float]:
        validation = self.objective.validate()
        if not all(map(math.isfinite, validation.figures.values())):
            raise FloatingPointError
        self.folder.save_sheet(self.history.step, validation.sheet)
        if validation.loss is not None and validation.loss < self.history.best:
            self.history.best = validation.loss
            self._save_products()
        return {f"val_{name}": value for name, value in validation.figures.items()}

    def _save_products(self) -> None:
        for suffix, product in self.objective.products(self.output.stem).items():
            product.save(self.output.with_stem(self.output.stem + suffix))

    def _save(self) -> None:
        if self.history.best == math.inf:
            self._save_products()
        self.folder.save_state(
            {
                "recipe": asdict(self.objective.recipe),
                "inputs": self.inputs,
                "history": asdict(self.history),
                "objective": self.objective.state_dict(),
            }
        )
        if self.history.stats:
            self.folder.save_curve(self.history.stats)
