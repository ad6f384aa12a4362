"""The folder beside a task file: resume state, stats.jsonl, sample sheets and the curve plot."""

import json
import math
import pickle
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from matplotlib.figure import Figure

from polcli.atomic import lock, reporting_failure, writing
from polcli.errors import PolcliError
from polcli.model.autoencoder import Space, shipped_space
from polcli.showing.sheets import grid, labelled
from polcli.training.recipe import Recipe
from polcli.training.recipe_files import restored, stored

STATE_FORMAT = 2


@dataclass
class History:
    step: int = 0  # these three are of the present stage
    seconds: float = 0.0
    best: float = math.inf  # the validation loss of the weights in the task file
    stats: list[dict[str, float]] = field(default_factory=list)
    stage: int = 0
    earlier_steps: int = 0
    earlier_seconds: float = 0.0

    @property
    def total_steps(self) -> int:
        return self.earlier_steps + self.step

    def log(self, figures: dict[str, float]) -> None:
        self.stats.append(
            {"step": self.total_steps, "seconds": round(self.earlier_seconds + self.seconds, 1), **figures}
        )

    def for_next_stage(self) -> "History":
        seconds = self.earlier_seconds + self.seconds
        return History(stats=self.stats, stage=self.stage + 1, earlier_steps=self.total_steps, earlier_seconds=seconds)


@dataclass(frozen=True)
class State:
    """All that `--resume` needs."""

    stages: list[Recipe]
    inputs: dict[str, Any]
    fingerprint: str
    space: Space
    history: History
    objective: dict[str, Any]
    products: dict[str, bytes]

    def packed(self) -> dict[str, Any]:
        """In the few types that torch loads without running code."""
        learned = self.space.weights if self.space.spec.widths else {}
        return {
            "format": STATE_FORMAT,
            "stages": list(map(stored, self.stages)),
            "inputs": {**self.inputs, "fingerprint": self.fingerprint},
            "autoencoder": {name: torch.tensor(weight) for name, weight in learned.items()},
            "history": asdict(self.history),
            "objective": self.objective,
            "products": {suffix: torch.tensor(np.frombuffer(data, np.uint8)) for suffix, data in self.products.items()},
        }

    @staticmethod
    def unpacked(packed: dict[str, Any]) -> "State":
        if packed["format"] == 1:
            packed = _from_format_1(packed)
        learned = {name: weight.numpy() for name, weight in packed["autoencoder"].items()}
        return State(
            stages=list(map(restored, packed["stages"])),
            inputs=packed["inputs"],
            fingerprint=packed["inputs"]["fingerprint"],
            space=Space(learned) if learned else shipped_space(),
            history=History(**packed["history"]),
            objective=packed["objective"],
            products={suffix: data.numpy().tobytes() for suffix, data in packed["products"].items()},
        )


def _from_format_1(packed: dict[str, Any]) -> dict[str, Any]:
    """It has one stage and no copy of the task file, and its objective holds any learned autoencoder."""
    trains_one = packed["recipe"]["objective"] == "autoencoder"
    learned = {} if trains_one else packed["objective"].get("autoencoder", {})
    return packed | {"stages": [packed["recipe"]], "autoencoder": learned, "products": {}}


class RunFolder:
    def __init__(self, output: Path) -> None:
        self.path = output.with_suffix(".run")
        self.state_file = self.path / "state.pt"
        self.stats_file = self.path / "stats.jsonl"

    @contextmanager
    def claimed(self) -> Iterator[None]:
        with ExitStack() as held:
            with reporting_failure(self.state_file):
                self.path.mkdir(parents=True, exist_ok=True)
                try:
                    held.enter_context(lock(self.path, wait=False))
                except TimeoutError:
                    raise PolcliError(
                        f"Another run is training in {self.path}; stop it, or choose another -o."
                    ) from None
            yield

    def clear(self) -> None:
        """Remove what an earlier run wrote here, and nothing else."""
        for pattern in ("state.pt", "stats.jsonl", "curve.png", "samples-*.png"):
            for file in self.path.glob(pattern):
                file.unlink()

    def save_state(self, state: State) -> None:
        with writing(self.state_file) as file:
            torch.save(state.packed(), file)

    def load_state(self) -> State:
        if not self.state_file.is_file():
            raise PolcliError(f"There is no run to resume in {self.path}; start one without --resume.")
        try:
            packed = torch.load(self.state_file, "cpu", weights_only=True)
            if packed["format"] > STATE_FORMAT:
                raise PolcliError(f"{self.state_file} was written by a newer polcli; upgrade to resume it.")
            return State.unpacked(packed)
        except (OSError, RuntimeError, EOFError, LookupError, TypeError, pickle.UnpicklingError) as error:
            raise PolcliError(f"{self.state_file} is damaged; start a new run with --init instead.") from error

    def save_stats(self, stats: list[dict[str, float]]) -> None:
        with writing(self.stats_file) as file:
            file.write("".join(json.dumps(line) + "\n" for line in stats).encode())

    def save_sheet(self, step: int, rows: list[list[tuple[str, np.ndarray]]]) -> None:
        with writing(self.path / f"samples-{step:07}.png") as file:
            grid([[labelled(*cell) for cell in row] for row in rows]).save(file, "PNG", compress_level=1)

    def save_curve(self, stats: list[dict[str, float]]) -> None:
        names = sorted({name for line in stats for name in line} - {"step", "seconds"})
        figure = Figure(figsize=(7, 1.7 * len(names) + 0.5))
        for name, (axes,) in zip(names, figure.subplots(len(names), sharex=True, squeeze=False), strict=True):
            axes.plot(*zip(*((line["step"], line[name]) for line in stats if name in line), strict=True), ".-")
            axes.set_ylabel(name)
        axes.set_xlabel("step")
        with writing(self.path / "curve.png") as file:
            figure.savefig(file, format="png")
