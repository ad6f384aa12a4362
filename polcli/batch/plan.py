"""Which file becomes which. Everything here is decided, and checked, before any picture is read."""

import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from polcli.atomic import check_writable, real_place
from polcli.errors import PolcliError, UsageError
from polcli.images.folders import Identity, has_picture_extension, identity, walk
from polcli.images.formats import Format, format_named, unread_kind
from polcli.images.read import Source

PIPE = "-"
STDIN = "<stdin>"


@dataclass(frozen=True)
class Job:
    source: Source
    output: Path | None  # None is stdout
    format: Format | None  # None is the input's
    folders: tuple[Path, ...] = ()  # if it was found in a folder: that one, and those below it down to its own


@dataclass
class Jobs:
    jobs: list[Job] = field(default_factory=list)
    is_batch: bool = False
    passed_over: list[Path] = field(default_factory=list)
    protected: set[Identity | None] = field(default_factory=set)  # files that must not be replaced


def open_source(name: str) -> Source:
    if name == PIPE:
        return Source(STDIN, sys.stdin.buffer.read())
    # A named pipe, as from a shell's <(...), can be read only once.
    return Source(name, Path(name).read_bytes()) if Path(name).is_fifo() else Source.of(Path(name))


def _renamed(path: Path, extension: str | None) -> Path:
    if not extension or path.suffix.lower() in format_named(extension).extensions:
        return path
    return path.with_suffix("." + extension.lower().removeprefix("."))


def _named(folder: Path) -> Path:
    """With its real name, if it was given as `.` or `..`."""
    return folder.resolve() if folder.name in ("", "..") else folder


def _beside(path: Path, label: str) -> Path:
    if path.is_dir():
        named = _named(path)
        return named.parent / f"{named.name}.{label}"
    return path.with_name(f"{path.stem}.{label}{path.suffix}")


def _means_folder(output: str) -> bool:
    return output.endswith(("/", os.sep)) or Path(output).is_dir() or not has_picture_extension(Path(output))


def plan_jobs(inputs: Sequence[str], output: str | None, extension: str | None, label: str) -> Jobs:
    """`label` is what default output names get: `img.jpg` becomes `img.LABEL.jpg`."""
    format = format_named(extension) if extension else None
    into_folder = output and output != PIPE and _means_folder(output)
    if len(inputs) == 1 and not into_folder and (inputs[0] == PIPE or not Path(inputs[0]).is_dir()):
        return _plan_one(inputs[0], output, extension, format, label)
    if PIPE in inputs or output == PIPE:
        raise UsageError("A pipe carries one picture, to a file or a pipe; try: polcli denoise - < in.jpg > out.jpg")

    paths = list(dict.fromkeys(map(Path, inputs)))
    target = Path(output) if output else None
    # The shell hands back a batch's own outputs when a wildcard is repeated.
    own = {
        real_place(_beside(path, label) if path.is_dir() else _renamed(_beside(path, label), extension))
        for path in paths
    }
    if target:
        own = {target.resolve()} if len(paths) > 1 else set()
    kept = dict.fromkeys(path for path in paths if (path.resolve() if target else real_place(path)) not in own)
    planned = Jobs(is_batch=True, passed_over=[path for path in paths if path not in kept])
    if target and len(kept) < len(paths):  # the output folder was also given as an input, so it may hold originals
        planned.protected |= set(map(identity, walk(target).pictures))
    several_folders = sum(path.is_dir() for path in kept) > 1
    for path in kept:
        if not path.is_dir():
            destination = target / path.name if target else _beside(path, label)
            planned.jobs.append(Job(Source.of(path), _renamed(destination, extension), format))
            continue
        root = target or _beside(path, label)
        listing = walk(path, avoid=root.resolve())
        if target and several_folders:
            root /= _named(path).name
        planned.passed_over += listing.others
        for picture in listing.pictures + listing.unreadable:
            below = picture.relative_to(path)
            folders = tuple(path / each for each in reversed(below.parents)) or (path,)
            planned.jobs.append(Job(Source.of(picture), _renamed(root / below, extension), format, folders))
    if not planned.jobs:
        unread = sorted(set(filter(None, map(unread_kind, planned.passed_over))))
        only = f", only {' and '.join(unread)} files" if unread else ""
        raise PolcliError(f"There are no pictures in {', '.join(inputs)}{only}; give JPEG, PNG or other picture files.")
    _check_batch(planned)
    return planned


def _plan_one(name: str, output: str | None, extension: str | None, format: Format | None, label: str) -> Jobs:
    if output == PIPE or (name == PIPE and not output):
        return Jobs([Job(open_source(name), None, format)])
    destination = Path(output) if output else _renamed(_beside(Path(name), label), extension)
    if output:
        implied = format_named(destination.suffix)
        if format not in (None, implied):
            raise UsageError(
                f"--format {extension} contradicts -o {output}; try: -o {_renamed(destination, extension)}"
            )
        format = implied
    check_writable(real_place(destination))
    planned = Jobs([Job(open_source(name), destination, format)])
    if not output:  # an input may be replaced only when -o names it
        _check_batch(planned)
    return planned


def _check_batch(planned: Jobs) -> None:
    inputs = {identity(Path(job.source.name)): job.source.name for job in planned.jobs}
    inputs.pop(None, None)
    planned.protected |= inputs.keys()
    by_place: dict[str, Job] = {}
    for job in planned.jobs:
        assert job.output
        place = real_place(job.output)
        if replaced := inputs.get(identity(place)):
            raise PolcliError(f"Writing {job.output} would replace the input {replaced}; choose another place with -o.")
        other = by_place.setdefault(os.path.normcase(place), job)
        if real_place(Path(other.source.name)) != real_place(Path(job.source.name)):
            raise PolcliError(
                f"{other.source.name} and {job.source.name} would both become {job.output}; "
                "rename one, or process them separately."
            )
    planned.jobs = list(by_place.values())
    for folder, job in {Path(place).parent: job for place, job in by_place.items()}.items():
        if job.output and identity(Path(job.source.name)) and not os.path.lexists(job.output):
            check_writable(folder / job.output.name)
