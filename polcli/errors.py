"""The errors that users see."""

import importlib
from types import ModuleType


class PolcliError(Exception):
    """A failure that the user can act on. Its message is one sentence: the subject, the cause, the remedy."""


class UsageError(PolcliError):
    """Options that are wrong whatever the files hold."""


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise PolcliError(
            f"{purpose} needs the '{extra}' extra; install it with: pip install 'polcli[{extra}]'"
        ) from error
