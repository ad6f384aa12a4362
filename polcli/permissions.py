"""Keeping what is made from a file as private as that file."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

_OWNER, _GROUP, _OTHERS = 0o700, 0o070, 0o007


def _reach(path: Path) -> int:
    """The bits of all who can pass through the folders above `path`."""
    bits = _OWNER | _GROUP | _OTHERS
    for mode in (folder.stat().st_mode for folder in path.parents if folder.exists()):
        if not mode & 0o001:
            bits &= ~_OTHERS
        if not mode & 0o011:
            bits &= ~_GROUP
    return bits


def allowed(destination: Path, sources: Iterable[Path], group: int | None = None) -> int:
    """The most permissions that `destination` may have, if it belongs to `group`. Its owner always has all."""
    bits = 0o777
    shut_out = ~_reach(Path(os.path.realpath(destination.parent)) / destination.name)
    for source in sources:
        status = source.stat()
        mode = status.st_mode & (_reach(source.resolve()) | shut_out)
        if group not in (None, status.st_gid):  # that group's members were mere others to the source
            mode &= ~_GROUP | (mode & _OTHERS) << 3
        bits &= mode
    return bits | _OWNER


def limit(path: Path, sources: Iterable[Path]) -> None:
    """Take from a new file or folder what its sources do not grant."""
    status = path.stat()
    if excess := status.st_mode & 0o777 & ~allowed(path, sources, status.st_gid):
        try:
            path.chmod(status.st_mode & 0o7777 & ~excess)
        except (PermissionError, NotImplementedError):  # a drive that has no permissions, such as a memory card
            return


def make_folders(folder: Path, mirrored: Sequence[Path]) -> None:
    """`folder` mirrors the last of `mirrored`, its parent the one before, and so on."""
    if folder.is_dir():
        return
    make_folders(folder.parent, mirrored[:-1])
    folder.mkdir(allowed(folder, mirrored[-1:]), exist_ok=True)
    limit(folder, mirrored[-1:])
