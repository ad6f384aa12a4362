"""Working through jobs. The next file is read, and the last one written, while the model runs."""

import os
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from polcli.atomic import check_writable, partial_name, writing
from polcli.errors import PolcliError
from polcli.images.folders import identity
from polcli.images.formats import NotAPicture
from polcli.images.picture import Picture
from polcli.images.read import MAX_MEGAPIXELS, Header
from polcli.images.write import check_fits, encode
from polcli.inference.frames import process_picture
from polcli.inference.jobs import PIPE, STDIN, Job, Jobs, real_place
from polcli.inference.pipeline import region_of
from polcli.inference.steps import ChainStep, Options

_OVERLAPPED_PIXELS = 30e6  # larger pictures are held one at a time


@dataclass(frozen=True)
class FileOptions:
    quality: int | None = None
    strip: bool = False
    overwrite: bool = False
    max_megapixels: float = MAX_MEGAPIXELS


@dataclass
class Outcome:
    input: str
    output: str
    status: Literal["done", "skipped", "failed", "passed over"] = "done"
    steps: list[dict[str, Any]] = field(default_factory=list)
    seconds: float = 0.0
    error: str | None = None
    notes: list[str] = field(default_factory=list)


class _Work:
    """One job on its way through the three stages. Once it has failed or been skipped, the rest do nothing."""

    def __init__(self, job: Job, jobs: Jobs, steps: Sequence[ChainStep], options: Options, files: FileOptions) -> None:
        self.job, self.jobs, self.steps, self.options, self.files = job, jobs, steps, options, files
        self.outcome = Outcome(PIPE if job.source.name == STDIN else job.source.name, str(job.output or PIPE))
        self.place = job.output and real_place(job.output)
        self.header: Header | None = None
        self.picture: Picture | None = None
        self.pixels = 0

    @contextmanager
    def _stage(self) -> Iterator[None]:
        started, outcome, name = time.perf_counter(), self.outcome, self.job.source.name
        try:
            yield
        except PolcliError as error:
            passed_over = isinstance(error, NotAPicture) and self.job.found
            outcome.status = "passed over" if passed_over else "failed"
            outcome.error = str(error) if name in str(error) else f"{name}: {error}"
        except MemoryError:
            outcome.status, outcome.error = "failed", f"{name} does not fit in memory; try a smaller --tile."
        outcome.seconds += time.perf_counter() - started

    @property
    def is_large(self) -> bool:
        return self.pixels > _OVERLAPPED_PIXELS

    def read_ahead(self) -> None:
        job, files = self.job, self.files
        with self._stage():
            if self.place and self.jobs.is_batch and not files.overwrite and os.path.lexists(self.place):
                self.outcome.status = "skipped"
                with suppress(OSError):
                    partial_name(self.place).unlink()
                return
            header = job.source.inspect(files.max_megapixels)
            if self.place:
                check_writable(job.output or self.place, files.overwrite)
            sizes = [region_of(size, self.options, job.source.name).size for size in header.sizes]
            check_fits(job.source.name, sizes, job.format or header.format)
            self.header, self.pixels = header, sum(height * width for height, width in header.sizes)
            self.picture = None if self.is_large else job.source.read(header)

    def process(self, watch: Callable[[float], None]) -> None:
        """`watch` is told the share of this picture that is done."""
        if self.outcome.status != "done":
            return
        done = 0

        def advance(pixels: int) -> None:
            nonlocal done
            done += pixels
            watch(min(1, done / self.pixels))

        with self._stage():
            picture, self.picture = self.picture or self.job.source.read(self.header), None
            self.picture, settled = process_picture(picture, self.steps, replace(self.options, advance=advance))
            self.outcome.steps = [step.report() for step in settled]

    def write(self) -> Outcome:
        if self.outcome.status == "done":
            with self._stage():
                self._deliver(self._encoded())
        self.picture = None
        return self.outcome

    def _encoded(self) -> bytes:
        assert self.header and self.picture
        source, files = self.job.source, self.files
        format = self.job.format or self.header.format
        untouched = (
            not (self.options.strength and any(step["n"] for step in self.outcome.steps)) and not self.options.crop
        )
        if untouched and format == self.header.format:
            if not files.strip:
                return source.data()
            if format.strip:
                self.outcome.notes = self.picture.notes if format.name == "JPEG" else []
                return format.strip(source.data())
        data, self.outcome.notes = encode(source.name, self.picture, format, files.quality, files.strip)
        return data

    def _deliver(self, data: bytes) -> None:
        if not self.place:
            try:
                sys.stdout.buffer.write(data)
                sys.stdout.buffer.flush()
            except OSError as error:
                raise PolcliError(f"stdout cannot be written ({error.strerror}); give a file with -o.") from error
            return
        # Checked again here: on a disk that ignores case, two names show themselves to be one only now.
        if self.place.exists() and identity(self.place) in self.jobs.protected:
            raise PolcliError(f"{self.job.output} is an input or another output of this run; choose another -o.")
        with writing(self.place, self.files.overwrite) as file:
            file.write(data)
        self.jobs.protected.add(identity(self.place))


def run_jobs(
    jobs: Jobs,
    steps: Sequence[ChainStep],
    options: Options,
    files: FileOptions,
    watch: Callable[[float], None],
) -> Iterator[Outcome]:
    """Outcomes in the order of the jobs; `watch` is told how many are done, with fractions.

    When interrupted, the write in progress is completed.
    """
    waiting = (_Work(job, jobs, steps, options, files) for job in jobs.jobs)
    writes: deque[Future[Outcome]] = deque()
    with ThreadPoolExecutor(1) as reader, ThreadPoolExecutor(1) as writer:
        ahead = ((work, reader.submit(work.read_ahead)) for work in waiting)
        upcoming = next(ahead, None)
        for index in range(len(jobs.jobs)):
            assert upcoming
            (work, reading), upcoming = upcoming, next(ahead, None)
            reading.result()
            work.process(lambda share, index=index: watch(index + share))  # type: ignore[misc]
            watch(index + 1)
            writes.append(writer.submit(work.write))
            while len(writes) > (0 if work.is_large else 1):
                yield writes.popleft().result()
        yield from (each.result() for each in writes)
