"""Working through jobs. The next file is read, and the last one written, while the model runs."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial

from polcli.batch.work import Batch, Outcome, Work


def run_jobs(batch: Batch, watch: Callable[[float], None]) -> Iterator[Outcome]:
    """Outcomes in the order of the jobs; `watch` is told how many are done, with fractions.

    When interrupted, the write in progress is completed.
    """

    def advance(done: int, share: float) -> None:
        watch(done + share)

    waiting = (Work(job, batch) for job in batch.jobs.jobs)
    writes: deque[Future[Outcome]] = deque()
    with ThreadPoolExecutor(1) as reader, ThreadPoolExecutor(1) as writer:
        ahead = ((work, reader.submit(work.read_ahead)) for work in waiting)
        upcoming, done = next(ahead, None), 0
        while upcoming:
            (work, reading), upcoming = upcoming, next(ahead, None)
            reading.result()
            work.process(partial(advance, done))
            done += 1
            watch(done)
            writes.append(writer.submit(work.write))
            while len(writes) > (0 if work.is_large else 1):
                yield writes.popleft().result()
        yield from (each.result() for each in writes)
