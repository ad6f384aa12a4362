"""Batches that worker processes make ahead of their step, so that a GPU need not wait for them."""

import os
import signal
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

import cv2
import numpy as np
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from polcli.devices import usable_cores
from polcli.errors import PolcliError
from polcli.team import Team
from polcli.training.data.datasets import SHARDS, sent
from polcli.training.schedule import Position

STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, name)]

# It must not look at the position's progress, which is not known ahead, nor use the device. It must pickle.
Make = Callable[[Position], Sequence[np.ndarray]]


def usual_workers(device: str) -> int:
    """A power of two, which shares out the shards of a large set evenly. On the CPU, training needs every core."""
    spare = usable_cores() // int(os.environ.get("LOCAL_WORLD_SIZE", 1)) - 1
    return 0 if device == "cpu" or spare < 1 else min(SHARDS, 2 ** (spare.bit_length() - 1))


@dataclass(frozen=True)
class _Steps(Dataset):
    make: Make
    first: Position

    def __getitem__(self, step: int) -> Sequence[np.ndarray] | PolcliError:
        try:
            return self.make(replace(self.first, step=step))
        except PolcliError as error:  # raised here, it would arrive with a traceback in its sentence
            return error


def _start_worker(_: int) -> None:
    cv2.setNumThreads(1)
    for each in STOP_SIGNALS:  # the run finishes its step and saves, and then stops its workers
        signal.signal(each, signal.SIG_IGN)


class Feed:
    """A batch depends on its step alone, so any number of workers gives the same run."""

    def __init__(self, make: Make, team: Team) -> None:
        self.make, self.team = make, team
        self._batches: Iterator[Any] = iter(())
        self._next_step = -1

    def __call__(self, at: Position) -> list[Tensor]:
        """What `make` gives, on the device. Pictures (B, H, W, C) come as (B, C, H, W)."""
        if at.step != self._next_step:
            loader = DataLoader(
                _Steps(self.make, at),
                batch_size=None,
                sampler=count(at.step),
                num_workers=self.team.workers,
                pin_memory=self.team.device.startswith("cuda"),
                worker_init_fn=_start_worker,
            )
            threads = cv2.getNumThreads()
            cv2.setNumThreads(1)  # a worker that is forked while OpenCV has threads crashes or hangs
            self._batches = iter(loader)
            cv2.setNumThreads(threads)
        self._next_step = at.step + 1
        batch = next(self._batches)
        if isinstance(batch, PolcliError):
            raise batch
        tensors = (sent(each, self.team.device) for each in batch)
        return [each.permute(0, 3, 1, 2) if each.ndim == 4 else each for each in tensors]

    def close(self) -> None:
        """Stop the workers. Another call starts new ones."""
        if self.team.workers and self._next_step >= 0:  # a traceback may hold on to them, and they ignore SIGTERM
            self._batches._shutdown_workers()  # type: ignore[attr-defined]
        self._batches, self._next_step = iter(()), -1
