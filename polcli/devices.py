"""Which device this process works on."""

import ctypes
import os
import re
import sys
from functools import cache

from polcli.errors import PolcliError, UsageError

_CUDA_BUILD = "install a build of torch that supports it, as pytorch.org/get-started shows"


def _has_gpu_driver() -> bool:
    """Asking torch would cost a machine without a GPU over a second and hundreds of megabytes."""
    if sys.platform == "darwin":  # MPS has never been tested, so it is used only when it is asked for
        return False
    if os.access("/dev/kfd", os.R_OK):  # AMD's ROCm
        return True
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return True


def _has_kernels(index: int) -> bool:
    """Whether this torch can run on that card. It lists cards that are too old or too new for it all the same."""
    import torch

    built_for = torch.cuda.get_arch_list()
    if torch.version.hip:
        return torch.cuda.get_device_properties(index).gcnArchName.partition(":")[0] in built_for
    card = torch.cuda.get_device_capability(index)
    for kind, number, special in re.findall(r"(sm|compute)_(\d+)(a?)", " ".join(built_for)):
        built = divmod(int(number), 10)
        # A binary serves the later cards of its generation, and PTX serves all later ones.
        serves_later = not special and (kind == "compute" or built[0] == card[0])
        if built == card or (built < card and serves_later):
            return True
    return False


@cache
def find_device(name: str = "auto") -> str:
    """Resolve `--device` to a name for torch. Under torchrun, plain `cuda` is the GPU of the local rank."""
    if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", name):
        raise UsageError(f"'{name}' is not a device; use auto, cpu, cuda, cuda:1 or mps.")
    if name == "cpu" or (name == "auto" and not _has_gpu_driver()):
        return "cpu"
    import torch

    absent = PolcliError(f"The device '{name}' is not present on this machine; use --device cpu, or {_CUDA_BUILD}.")
    if name == "mps":
        if not torch.backends.mps.is_available():
            raise absent
        return name
    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    usable = [index for index in range(count) if _has_kernels(index)]
    if name == "auto" and not usable:
        return "cpu"
    rank = int(os.environ.get("LOCAL_RANK", "0"))
    index = int(name.partition(":")[2] or rank)
    if name == "auto" and rank < len(usable):
        index = usable[rank]
    if index >= count:
        raise absent
    if index not in usable:
        raise PolcliError(f"The installed torch has no kernels for cuda:{index}; use --device cpu, or {_CUDA_BUILD}.")
    return f"cuda:{index}"


@cache
def usable_cores() -> int:
    """Within the process's affinity and its container's quota."""
    from loky import cpu_count

    return cpu_count()


def has_bfloat16(device: str) -> bool:
    """Cards before NVIDIA's Ampere, and most processors, only emulate it, slowly."""
    import torch

    if device == "cpu":
        return any(has for name, has in torch.cpu.get_capabilities().items() if name.endswith("bf16"))
    return device.startswith("cuda") and torch.cuda.get_device_capability(device)[0] >= 8


def is_out_of_memory(error: BaseException) -> bool:
    """Only CUDA has an exception class for it."""
    return isinstance(error, MemoryError) or bool(
        re.search("out of memory|can't allocate memory|Failed to allocate|bad_alloc", str(error))
    )
