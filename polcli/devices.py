"""Which device this process works on."""

import os
import re

import torch

from polcli.errors import PolcliError, UsageError


def find_device(name: str = "auto") -> torch.device:
    """Resolve `--device`. Under torchrun, plain `cuda` is the GPU of this process's local rank."""
    if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", name):
        raise UsageError(f"'{name}' is not a device; use auto, cpu, cuda, cuda:1 or mps.")
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    if name == "cpu" or (name == "mps" and torch.backends.mps.is_available()):
        return torch.device(name)
    if name.startswith("cuda"):
        index = int(name.partition(":")[2] or os.environ.get("LOCAL_RANK", 0))
        if torch.cuda.is_available() and index < torch.cuda.device_count():
            return torch.device("cuda", index)
    raise PolcliError(f"The device '{name}' is not present on this machine; use --device cpu or auto.")
