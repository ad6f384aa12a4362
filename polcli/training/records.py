"""The folder beside a task file: resume state, stats.jsonl, sample sheets and the curve plot."""

import json
import pickle
from pathlib import Path
from typing import Any

import numpy as np
import torch
from matplotlib.figure import Figure

from polcli.atomic import writing
from polcli.errors import PolcliError
from polcli.images.sheets import grid, labelled

STATE_FORMAT = 1


class RunFolder:
    def __init__(self, output: Path) -> None:
        self.path = output.with_suffix(".run")
        self.state_file = self.path / "state.pt"
        self.stats_file = self.path / "stats.jsonl"

    def clear(self) -> None:
        """Remove what an earlier run wrote here, and nothing else."""
        for pattern in ("state.pt", "stats.jsonl", "curve.png", "samples-*.png"):
            for file in self.path.glob(pattern):
                file.unlink()

    def save_state(self, state: dict[str, Any]) -> None:
        with writing(self.state_file) as file:
            torch.save({"format": STATE_FORMAT, **state}, file)

    def load_state(self) -> dict[str, Any]:
        if not self.state_file.is_file():
            raise PolcliError(f"There is no run to resume in {self.path}; start one without --resume.")
        try:
            state = torch.load(self.state_file, "cpu", weights_only=True)
            version = state["format"]
        except (OSError, RuntimeError, EOFError, LookupError, TypeError, pickle.UnpicklingError) as error:
            raise PolcliError(f"{self.state_file} is damaged; start a new run with --init instead.") from error
        if version > STATE_FORMAT:
            raise PolcliError(f"{self.state_file} was written by a newer polcli; upgrade to resume it.")
        return state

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
