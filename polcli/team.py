"""The processes that work together under torchrun. A process on its own never loads torch for this."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

_PATIENCE = timedelta(days=7)  # one process may finish its share of a batch long before another


@dataclass(frozen=True)
class Team:
    device: str
    rank: int = 0
    size: int = 1
    workers: int = 0  # further processes of each member, which make its batches in training

    @property
    def leads(self) -> bool:
        """Whether this is the one process that validates, saves and sums up."""
        return self.rank == 0

    def gather(self, items: list[Any]) -> list[Any]:
        """Everyone's items. It waits for all, which matters: torchrun kills the rest once one fails."""
        if self.size == 1:
            return items
        import torch.distributed

        lists: list[Any] = [None] * self.size
        torch.distributed.all_gather_object(lists, items)
        return [item for each in lists for item in each]

    def wait(self) -> None:
        """Return once every process has come this far."""
        self.gather([])

    def average(self, tensors: list[Any]) -> None:
        """Replace each tensor by its mean over the team."""
        if self.size == 1:
            return
        import torch.distributed

        joined = torch.cat([each.flatten() for each in tensors]) / self.size
        torch.distributed.all_reduce(joined)
        for tensor, mean in zip(tensors, joined.split([each.numel() for each in tensors]), strict=True):
            tensor.copy_(mean.view(tensor.shape))

    def most(self, *values: float) -> list[float]:
        """The largest of each value over the team, so that all make the same decision from it."""
        return [max(column) for column in zip(*self.gather([values]), strict=True)]


@contextmanager
def join_team(device: str, workers: int = 0) -> Iterator[Team]:
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield Team(device, workers=workers)
        return
    import torch.distributed

    if device.startswith("cuda"):
        torch.cuda.set_device(device)
    # Decisions are exchanged on the CPU, where that does not wait for the GPU.
    backend = "cpu:gloo,cuda:nccl" if device.startswith("cuda") else "gloo"
    torch.distributed.init_process_group(backend, timeout=_PATIENCE)
    try:
        yield Team(device, torch.distributed.get_rank(), torch.distributed.get_world_size(), workers)
    finally:
        torch.distributed.destroy_process_group()
