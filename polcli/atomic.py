"""Writing a file so that it appears whole or not at all."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from polcli import permissions
from polcli.errors import PolcliError


def real_place(path: Path) -> Path:
    """Where writing `path` would put a file: its folder is resolved, but a link of that name is replaced."""
    return Path(os.path.realpath(path.parent)) / path.name


def lock(folder: Path, wait: bool = True) -> AbstractContextManager[object]:
    """Keeps other polcli processes out of a folder. Without `wait`, entering raises TimeoutError if one is in."""
    from filelock import FileLock

    return FileLock(folder / ".polcli-lock", timeout=-1 if wait else 0)


def partial_name(path: Path) -> Path:
    """Where `path` is written until complete. It is fixed, so the next run reuses what a kill left."""
    return path.with_name(f".polcli-{hashlib.sha256(os.fsencode(path.name)).hexdigest()[:16]}.part")


def _unwritable(path: Path, cause: str, option: str = "-o") -> PolcliError:
    return PolcliError(f"{path} cannot be written ({cause}); fix that, or choose another place with {option}.")


@contextmanager
def reporting_failure(path: Path, option: str = "-o") -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise _unwritable(path, error.strerror or str(error), option) from error


def check_writable(path: Path, overwrite: bool = True, option: str = "-o") -> None:
    """Refuse a destination before any work is spent on it. Creates nothing."""
    with reporting_failure(path, option):
        folder = next(parent for parent in path.absolute().parents if os.path.lexists(parent))
        if not folder.is_dir():
            raise _unwritable(path, f"{folder} is not a folder", option)
        if path.exists() and not path.is_file():
            raise _unwritable(path, "it is a folder or a device", option)
    if not os.access(folder, os.W_OK | os.X_OK):
        raise _unwritable(path, f"{folder} is read-only", option)
    if not overwrite and os.path.lexists(path):
        raise PolcliError(f"{path} already exists; pass --overwrite to replace it, or choose another {option}.")


@contextmanager
def writing(
    path: Path, overwrite: bool = True, sources: Sequence[Path] = (), times: tuple[int, int] | None = None
) -> Iterator[BinaryIO]:
    """Open a hidden file beside `path`, and move it into place when the block ends without error.

    It is no more readable than its `sources`, or than the file that it replaces. It is never read-only, because
    Windows could then neither move nor remove it.
    """
    partial = partial_name(path)
    try:
        with reporting_failure(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            _remove(partial)
            sources = [*sources, path] if path.exists() else sources
            mode = 0o666 & permissions.allowed(path, sources)
            with open(partial, "x+b", opener=lambda name, flags: os.open(name, flags, mode)) as file:
                permissions.limit(partial, sources)
                yield file
                file.flush()
                os.fsync(file.fileno())
                # A second run with the same output would have replaced our partial file with its own.
                if not os.path.samestat(os.fstat(file.fileno()), partial.stat()):
                    raise _unwritable(path, "another run is writing it")
            if times:
                with suppress(PermissionError):  # some network drives refuse
                    os.utime(partial, ns=times)
            check_writable(path, overwrite)
            partial.replace(path)
    finally:
        with suppress(OSError):
            _remove(partial)


def _remove(partial: Path) -> None:
    try:
        partial.unlink(missing_ok=True)
    except PermissionError:  # Windows removes no read-only file
        partial.chmod(0o600)
        partial.unlink()
