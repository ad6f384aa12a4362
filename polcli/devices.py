"""Which device this process works on."""

import ctypes
import os
import re
import sys
from functools import cache

from polcli.errors import PolcliError, UsageError


def _has_gpu_driver() -> bool:
    """Asking torch would cost a machine without a GPU over a second and hundreds of megabytes."""
    if sys.platform == "darwin" or os.access("/dev/kfd", os.R_OK):  # Metal, or AMD's ROCm
        return True
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return True


@cache
def find_device(name: str = "auto") -> str:
    """Resolve `--device` to a name for torch. Under torchrun, plain `cuda` is the GPU of the local rank."""
    if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", name):
        raise UsageError(f"'{name}' is not a device; use auto, cpu, cuda, cuda:1 or mps.")
    if name == "cpu" or (name == "auto" and not _has_gpu_driver()):
        return "cpu"
    import torch

    if name in ("auto", "mps") and torch.backends.mps.is_available():
        return "mps"
    if name == "auto" and not torch.cuda.is_available():
        return "cpu"
    index = int(name.partition(":")[2] or os.environ.get("LOCAL_RANK", "0"))
    if name != "mps" and torch.cuda.is_available() and index < torch.cuda.device_count():
        return f"cuda:{index}"
    raise PolcliError(f"The device '{name}' is not present on this machine; use --device cpu or auto.")
