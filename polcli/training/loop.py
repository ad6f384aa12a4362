"""The one training loop."""

import math
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict
from pathlib import Path
from threading import Event

from torch import Tensor
from torch.linalg import LinAlgError

from polcli.atomic import writing
from polcli.devices import is_out_of_memory
from polcli.errors import PolcliError
from polcli.team import Team
from polcli.training.assemble import assemble
from polcli.training.basis import Basis
from polcli.training.feed import STOP_SIGNALS
from polcli.training.inputs import Inputs
from polcli.training.measures import Measures
from polcli.training.recipe import Recipe
from polcli.training.records import History, RunFolder, State
from polcli.training.resolve import shares
from polcli.training.schedule import Position

SAVE_SECONDS = 300
STEPS_PER_LINE = 50

# Called after each step with the share of the whole run that is done, the step, and the latest figures.
Watcher = Callable[[float, int, dict[str, float]], None]


@contextmanager
def _deferred_signals() -> Iterator[Event]:
    """Note a request to stop instead of acting on it, so that a step is never left half done."""
    stop = Event()
    heeded = [each for each in STOP_SIGNALS if signal.getsignal(each) != signal.SIG_IGN]  # nohup has ignored SIGHUP
    previous = {each: signal.signal(each, lambda *_: stop.set()) for each in heeded}
    try:
        yield stop
    finally:
        for each, handler in previous.items():
            signal.signal(each, handler)


class Run:
    def __init__(
        self,
        stages: list[Recipe],
        inputs: Inputs,
        basis: Basis,
        fingerprint: str,
        output: Path,
        team: Team,
        state: State | None,
    ) -> None:
        self.stages, self.inputs, self.basis, self.fingerprint = stages, inputs, basis, fingerprint
        self.output, self.folder, self.team = output, RunFolder(output), team
        self.history = state.history if state else History()
        self.products = state.products if state else {}  # the files that this run has written, by their suffix
        self.measures = Measures()
        self.objective = assemble(self.recipe, inputs, team, basis)
        if state:
            self.objective.load_state_dict(state.objective)

    @property
    def recipe(self) -> Recipe:
        return self.stages[self.history.stage]

    def train(self, watch: Watcher) -> bool:
        """Spend the budget. Returns False if a signal ended the run first; it is saved either way."""
        try:
            with _deferred_signals() as stop:
                if self.team.leads and self.history.step:
                    self._restore_products()
                while True:
                    with closing(self.objective):
                        finished = self._train_stage(watch, stop)
                    if not finished or self.history.stage == len(self.stages) - 1:
                        return finished
                    self._begin_next_stage()
        except (FloatingPointError, LinAlgError) as error:  # a factorisation may meet the NaN first
            kept = f"{self.output} keeps the last good weights" if self.products else "this run saved nothing"
            raise PolcliError(
                f"The loss became NaN or infinite by step {self.history.total_steps + 1}, and {kept}; "
                "train again with a lower learning_rate."
            ) from error
        except (MemoryError, RuntimeError) as error:
            if not is_out_of_memory(error):
                raise
            raise PolcliError(
                f"Training ran out of memory on {self.team.device}; lower batch (now {self.recipe.batch}) "
                f"or crop (now {self.recipe.crop}) in a --recipe, or --size."
            ) from error

    def _train_stage(self, watch: Watcher, stop: Event) -> bool:
        recipe, history, team = self.recipe, self.history, self.team
        started, saved = time.monotonic() - history.seconds, history.seconds
        (progress,) = team.most(recipe.progress(history.step, history.seconds))
        if progress < 1:
            self.objective.begin()
        *earlier, share = shares(self.stages)[: history.stage + 1]
        latest: dict[str, float] = {}
        stopping = 0.0

        while progress < 1 and not stopping:
            self.measures.add(self._step(Position(recipe, history.step, progress, team.rank, history.stage)))
            history.step += 1
            history.seconds = time.monotonic() - started
            before = progress
            progress, stopping, reading = team.most(
                recipe.progress(history.step, history.seconds), stop.is_set(), self.measures.are_due
            )
            progress = 1.0 if self.objective.is_finished else min(1.0, progress)
            validating = int(progress * recipe.validations) > int(before * recipe.validations)
            logging = validating or history.step % STEPS_PER_LINE == 0
            if reading or logging or stopping:
                self.measures.read()
            figures = self.measures.means() if logging else {}
            if not team.leads:
                continue

            if logging:
                figures |= self._validate() if validating else {}
                history.log(figures)
                self.folder.save_stats(history.stats)
                latest |= figures
            if validating or stopping or history.seconds - saved >= SAVE_SECONDS:
                self._save()
                saved = history.seconds
            watch(round(sum(earlier) + share * progress, 9), history.total_steps, latest)
        team.wait()  # a process that exits straight after an exchange can abort, and take the leader with it
        return progress >= 1

    def _begin_next_stage(self) -> None:
        written = {suffix: self._path(suffix) for suffix in self.objective.products("")}
        self.basis = self.basis.continuing(self.recipe.objective, written)
        self.team.wait()  # all have read the files before the leader writes them again
        self.history = self.history.for_next_stage()
        handed_on = self.objective.handed_on()
        del self.objective  # with its pictures, which the next one reads again
        self.objective = assemble(self.recipe, self.inputs, self.team, self.basis)
        for name in handed_on.keys() & self.objective.modules.keys():
            self.objective.modules[name].load_state_dict(handed_on[name])

    def _step(self, at: Position) -> dict[str, Tensor]:
        try:
            return self.objective.step(at)
        except PolcliError:  # a picture of a large set turned out to be damaged; the work so far is kept
            if at.step and self.team.leads:
                self._save()
            raise

    def _validate(self) -> dict[str, float]:
        validation = self.objective.validate()
        if not all(map(math.isfinite, validation.figures.values())):
            raise FloatingPointError
        self.folder.save_sheet(self.history.total_steps, validation.sheet)
        if validation.loss is not None and validation.loss < self.history.best:
            self.history.best = validation.loss
            self._save_products()
        return {f"val_{name}": value for name, value in validation.figures.items()}

    def _path(self, suffix: str) -> Path:
        return self.output.with_stem(self.output.stem + suffix)

    def _current_products(self) -> dict[str, bytes]:
        return {suffix: each.serialised() for suffix, each in self.objective.products(self.output.stem).items()}

    def _write(self, products: dict[str, bytes]) -> None:
        for suffix, data in products.items():
            with writing(self._path(suffix)) as file:
                file.write(data)

    def _save_products(self) -> None:
        self.products = self._current_products()
        self._write(self.products)

    def _restore_products(self) -> None:
        """A resumed run writes again what has been deleted. State of format 1 has only the latest weights for that."""
        if not self.products:
            latest = self._current_products()
            there = {suffix: self._path(suffix).read_bytes() for suffix in latest if self._path(suffix).is_file()}
            self.products = latest | there
        self._write({suffix: data for suffix, data in self.products.items() if not self._path(suffix).exists()})

    def _save(self) -> None:
        self.measures.read()
        if self.history.best == math.inf:
            self._save_products()
        state = State(
            stages=self.stages,
            inputs=asdict(self.inputs),
            fingerprint=self.fingerprint,
            space=self.basis.space,
            history=self.history,
            objective=self.objective.state_dict(),
            products=self.products,
        )
        self.folder.save_state(state)
        if self.history.stats:
            self.folder.save_curve(self.history.stats)
