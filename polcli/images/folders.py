"""Finding the pictures in a folder."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from polcli.errors import PolcliError
from polcli.images.enlarge import SCALES
from polcli.images.formats import BY_EXTENSION
from polcli.images.read import upright_size

Identity = tuple[int, int] | str


def identity(path: Path) -> Identity | None:
    """The same for every spelling of a file and every link to it. None if it does not exist."""
    try:
        status = path.stat()
    except OSError:
        return None
    # Some network and cloud drives give every file the number 0.
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.normcase(path.resolve())


def has_picture_extension(path: Path) -> bool:
    return path.suffix.lower() in BY_EXTENSION


def _is_run_folder(path: Path) -> bool:
    """Training leaves sample sheets there, which are nobody's photos even if they lie among them."""
    return path.suffix == ".run" and any(os.path.lexists(path / name) for name in ("state.pt", "stats.jsonl"))


@dataclass
class Listing:
    pictures: list[Path] = field(default_factory=list)
    others: list[Path] = field(default_factory=list)  # files that are hidden, or not named as pictures
    unreadable: list[Path] = field(default_factory=list)  # folders


def walk(folder: Path, avoid: Path | None = None) -> Listing:
    """Links are followed, but each folder is entered once, by its own name if it has one."""
    listing, seen = Listing(), set()
    waiting = [folder]
    linked: list[Path] = []
    while waiting or linked:
        current = (waiting or linked).pop()
        if identity(current) in seen:
            continue
        seen.add(identity(current))
        try:
            entries = sorted(current.iterdir())
        except OSError:
            listing.unreadable.append(current)
            continue
        for path in entries:
            hidden = path.name.startswith(".")
            if os.path.isdir(path):  # noqa: PTH112 - unlike Path.is_dir, it never raises
                if not hidden and path.resolve() != avoid and not _is_run_folder(path):
                    (linked if path.is_symlink() else waiting).append(path)
            elif not hidden and has_picture_extension(path) and (os.path.isfile(path) or path.is_symlink()):  # noqa: PTH113
                listing.pictures.append(path)
            else:
                listing.others.append(path)
    listing.pictures.sort()
    return listing


def list_pictures(folder: Path) -> list[Path]:
    """At least one picture. A file stands for itself."""
    if not folder.exists():
        raise PolcliError(f"{folder} does not exist; check the path.")
    listing = walk(folder) if folder.is_dir() else Listing([folder])
    if listing.unreadable:
        raise PolcliError(f"{listing.unreadable[0]} cannot be read; check its permissions.")
    if not listing.pictures:
        raise PolcliError(f"{folder} holds no pictures; give a folder with JPEG, PNG or other picture files.")
    return listing.pictures


def match_pairs(folder: Path, other: Path, both_ways: bool = False, scale: int = 1) -> list[tuple[Path, Path]]:
    """Each picture in `folder` with the one of the same relative path and stem in `other`, `scale` times as large."""
    pairs = _match_stems(folder, other, both_ways)
    for pair in pairs:
        small, large = map(upright_size, pair)
        # Shrinking may have dropped a few last rows and columns, or added them.
        if any(abs(a * scale - b) >= scale for a, b in zip(small, large, strict=True)):
            sizes = [" × ".join(map(str, size[::-1])) for size in (small, large)]
            wanted = "of equal size" if scale == 1 else f"whose targets are all {scale} times as large"
            raise PolcliError(f"{pair[0]} is {sizes[0]} but {pair[1]} is {sizes[1]}; give pairs {wanted}.")
    return pairs


def scale_of_pairs(folder: Path, other: Path) -> int:
    """How many times as large the pictures in `other` are, by the first pair. 1 unless it is one of `SCALES`."""
    small, large = map(upright_size, _match_stems(folder, other, True)[0])
    return next((scale for scale in SCALES if abs(small[0] * scale - large[0]) < scale), 1)


def _match_stems(folder: Path, other: Path, both_ways: bool) -> list[tuple[Path, Path]]:
    if folder.is_file() and other.is_file():
        return [(folder, other)]
    ones, others = _by_stem(folder), _by_stem(other)
    _check_matched(ones, others, other)
    if both_ways:
        _check_matched(others, ones, folder)
    return [(path, others[stem]) for stem, path in ones.items()]


def _check_matched(stems: dict[Path, Path], partners: dict[Path, Path], place: Path) -> None:
    if alone := sorted(stems.keys() - partners.keys()):
        raise PolcliError(f"{stems[alone[0]]} has no picture of the same stem in {place}; add one or remove it.")


def _by_stem(folder: Path) -> dict[Path, Path]:
    stems: dict[Path, Path] = {}
    for path in list_pictures(folder):
        stem = path.relative_to(folder if folder.is_dir() else folder.parent).with_suffix("")
        if stems.setdefault(stem, path) != path:
            raise PolcliError(f"{stems[stem]} and {path} have the same stem, so neither can be matched; remove one.")
    return stems
