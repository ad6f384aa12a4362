"""Writing a file so that it appears whole or not at all."""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from polcli.errors import PolcliError


def partial_name(path: Path) -> Path:
    """Where `path` is written until complete. It is fixed, so the next run reuses what a kill left."""
    return path.with_name(f".polcli-{hashlib.sha256(os.fsencode(path.name)).hexdigest()[:16]}.part")


def _unwritable(path: Path, cause: str) -> PolcliError:
    return PolcliError(f"{path} cannot be written ({cause}); fix that, or choose another place with -o.")


def check_writable(path: Path, overwrite: bool = True) -> None:
    """Refuse a destination before any work is spent on it. Creates nothing."""
    try:
        folder = next(parent for parent in path.absolute().parents if os.path.lexists(parent))
        if not folder.is_dir():
            raise _unwritable(path, f"{folder} is not a folder")
        if path.exists() and not path.is_file():
            raise _unwritable(path, "it is a folder or a device")
    except OSError as error:
        raise _unwritable(path, error.strerror or str(error)) from error
    if not os.access(folder, os.W_OK | os.X_OK):
        raise _unwritable(path, f"{folder} is read-only")
    if not overwrite and os.path.lexists(path):
        raise PolcliError(f"{path} already exists; pass --overwrite to replace it, or choose another -o.")


@contextmanager
def writing(path: Path, overwrite: bool = True) -> Iterator[BinaryIO]:
    """Open a hidden file beside `path`, and move it into place when the block ends without error."""
    partial = partial_name(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.unlink(missing_ok=True)
        with partial.open("x+b") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
            # A second run with the same output would have replaced our partial file with its own.
            if not os.path.samestat(os.fstat(file.fileno()), partial.stat()):
                raise _unwritable(path, "another run is writing it")
        check_writable(path, overwrite)
        if path.exists():
            shutil.copymode(path, partial)
        partial.replace(path)
    except OSError as error:
        raise _unwritable(path, error.strerror or str(error)) from error
    finally:
        with suppress(OSError):
            partial.unlink()
