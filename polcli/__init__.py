"""Restore and translate pictures with one small residual block, applied n times."""

from typing import TYPE_CHECKING, Any

from polcli.errors import PolcliError

if TYPE_CHECKING:
    from polcli.inference.api import apply

__all__ = ["PolcliError", "apply"]


def __getattr__(name: str) -> Any:
    # `apply` needs NumPy, OpenCV and the codecs, which `polcli --help` should not wait for.
    if name == "apply":
        from polcli.inference.api import apply

        return apply
    raise AttributeError(f"module 'polcli' has no attribute {name!r}")
