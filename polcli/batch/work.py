"""One file on its way: read, process, write."""

import hashlib
import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Literal

from polcli.atomic import check_writable, partial_name, real_place, reporting_failure, writing
from polcli.batch.plan import PIPE, STDIN, Job, Jobs
from polcli.batch.record import Record, Steps, file_hash, settings_key
from polcli.engines.openvino_graph import Compiled
from polcli.errors import PolcliError
from polcli.images.folders import Identity, identity
from polcli.images.formats import NotAPicture
from polcli.images.picture import Picture
from polcli.images.read import Header, Source
from polcli.images.write import STRIPPED, check_fits, encode
from polcli.inference.chain import Step, summary
from polcli.inference.options import Options
from polcli.inference.pictures import process_picture
from polcli.inference.pixels import changes
from polcli.inference.resizing import working_size
from polcli.inference.scaling import output_sizes, total_scale
from polcli.permissions import make_folders
from polcli.showing.comparison import Comparison, compared

_OVERLAPPED_PIXELS = 30e6  # larger pictures are held one at a time


@dataclass(frozen=True)
class FileOptions:
    quality: int | None = None
    strip: bool = False
    overwrite: bool = False
    compare: bool = False


@dataclass
class Outcome:
    input: str
    output: str
    status: Literal["done", "skipped", "failed", "passed over"] = "done"
    steps: Steps = field(default_factory=list)
    seconds: float = 0.0
    error: str | None = None
    notes: list[str] = field(default_factory=list)
    changed: bool = False
    comparison: Comparison | None = None


class Batch:
    """What the files of a run share."""

    def __init__(self, jobs: Jobs, steps: Sequence[Step], options: Options, files: FileOptions) -> None:
        self.jobs, self.steps, self.options, self.files = jobs, steps, options, files
        self.key = settings_key(steps, options, files.quality, files.strip)
        self.record = cache(Record)  # of a folder
        self.written: dict[Identity | None, Path] = {}

    def protects(self, place: Path) -> bool:
        """Whether the file there is an input, or an output of this run."""
        if (found := identity(place)) is None:
            return False
        # When another run replaces one of our outputs, its number is free to be given to a new file.
        return found in self.jobs.protected or (found in self.written and identity(self.written[found]) == found)


class Work:
    """Once a job has failed or been skipped, the later phases do nothing."""

    def __init__(self, job: Job, batch: Batch) -> None:
        self.job, self.batch, self.source = job, batch, job.source
        self.outcome = Outcome(PIPE if job.source.name == STDIN else job.source.name, str(job.output or PIPE))
        self.place = job.output and real_place(job.output)
        self.header: Header | None = None
        self.picture: Picture | None = None
        self.origin: tuple[str, ...] = ()  # for the record
        self.times: tuple[int, int] | None = None

    @contextmanager
    def _phase(self) -> Iterator[None]:
        started, outcome, name = time.perf_counter(), self.outcome, self.source.name
        try:
            yield
        except PolcliError as error:
            passed_over = isinstance(error, NotAPicture) and self.job.folders
            outcome.status = "passed over" if passed_over else "failed"
            outcome.error = str(error) if name in str(error) else f"{name}: {error}"
        except MemoryError:
            outcome.status, outcome.error = "failed", f"{name} does not fit in memory; try a smaller --tile."
        outcome.seconds += time.perf_counter() - started

    @property
    def pixels(self) -> int:
        sizes = self.header.sizes if self.header else []
        return sum(height * width for height, width in sizes) * total_scale(self.batch.steps) ** 2

    @property
    def is_large(self) -> bool:
        return self.pixels > _OVERLAPPED_PIXELS

    def read_ahead(self) -> None:
        job, name, options = self.job, self.source.name, self.batch.options
        with self._phase():
            self.header = header = self.source.inspect(options.max_megapixels)
            format = job.format or header.format
            check_fits(name, output_sizes(header.sizes, self.batch.steps, options, name), format)
            for size in set(header.sizes):
                for step in self.batch.steps:
                    working_size(size, step.task, options, name)
            self.origin, self.times = (self.source.hash(), self.batch.key, format.name), self.source.times()
            if self._is_there():
                self._tidy()
            elif not self.is_large:
                self.picture = self.source.read(header, options.given_range)

    def _is_there(self) -> bool:
        """Whether the output was made before, from this very input and in this very way. Any other is an error."""
        if not (self.job.output and self.place):
            return False
        overwrite, is_batch = self.batch.files.overwrite, self.batch.jobs.is_batch
        if overwrite or not is_batch or not os.path.lexists(self.place):
            # Another batch may finish this output at any moment. That is found under the lock, before writing.
            check_writable(self.job.output, overwrite or is_batch)
            return False
        steps = self.batch.record(self.place.parent).find(*self.origin, file_hash(self.place))
        if steps is None:
            raise PolcliError(
                f"{self.job.output} exists, and was not made from {self.source.name} with these settings; "
                "pass --overwrite to replace it, or choose another -o."
            )
        self.outcome.status, self.outcome.steps = "skipped", steps
        return True

    def _tidy(self) -> None:
        """Remove what a killed run left. Under the lock, no living run can be writing it."""
        assert self.place
        if (partial := partial_name(self.place)).exists():
            with suppress(OSError), self.batch.record(self.place.parent).locked():
                partial.unlink()

    def process(self, watch: Callable[[float], None]) -> None:
        """`watch` is told the share of this picture that is done."""
        outcome, options, done = self.outcome, self.batch.options, 0

        def advance(pixels: int) -> None:
            nonlocal done
            done += pixels
            watch(min(1, done / self.pixels))

        with self._phase():
            if outcome.status == "done":
                picture, self.picture = self.picture or self.source.read(self.header, options.given_range), None
                self.picture, settled = process_picture(picture, self.batch.steps, replace(options, advance=advance))
                if self.is_large:  # its encoder needs the room
                    Compiled.free_buffers()
                outcome.steps = [step.report() for step in settled]
                outcome.changed = changes(settled, options) or total_scale(settled) > 1
                if self.batch.files.compare:
                    self._compare(picture, self.picture)
            elif outcome.status == "skipped" and self.batch.files.compare and self.place:
                self._compare(self.source.read(self.header, options.given_range), Source.of(self.place).read())

    def _compare(self, before: Picture, after: Picture) -> None:
        first = before.frames[0]
        first = first.cropped(*self.batch.options.region_of(first.size).slices())
        self.outcome.comparison = compared(self.outcome.input, summary(self.outcome.steps), first, after.frames[0])

    def write(self) -> Outcome:
        if self.outcome.status == "done":
            with self._phase():
                self._deliver(self._encoded())
        self.picture = None
        return self.outcome

    def _encoded(self) -> bytes:
        assert self.header and self.picture
        files, format = self.batch.files, self.job.format or self.header.format
        if not self.outcome.changed and not self.batch.options.crop and format == self.header.format:
            if not files.strip:
                return self.source.data()
            if format.strip:
                lost = [each.kind for each in self.picture.attachments if each.kind != "gain map"]
                self.outcome.notes = [STRIPPED.format(kind) for kind in dict.fromkeys(lost)]
                self.outcome.notes += self.picture.notes if format.name == "JPEG" else []
                return format.strip(self.source.data())
        data, self.outcome.notes = encode(self.source.name, self.picture, format, files.quality, files.strip)
        return data

    def _deliver(self, data: bytes) -> None:
        if not self.place:
            sys.stdout.buffer.write(data)
            sys.stdout.buffer.flush()
            return
        record = self.batch.record(self.place.parent)
        # Checked again here: on a disk that ignores case, two names show themselves to be one only now.
        if self.batch.protects(self.place):
            raise PolcliError(f"{self.job.output} is an input or another output of this run; choose another -o.")
        sources = [self.source.content] if isinstance(self.source.content, Path) else []
        with reporting_failure(self.place):
            make_folders(self.place.parent, self.job.folders or [each.parent for each in sources])
            with record.locked() if self.batch.jobs.is_batch else nullcontext():
                if self._is_there():  # another run was quicker
                    return
                with writing(self.place, self.batch.files.overwrite, sources, self.times) as file:
                    file.write(data)
                    record.add(self.outcome.steps, *self.origin, hashlib.sha256(data).hexdigest())
        self.batch.written[identity(self.place)] = self.place
