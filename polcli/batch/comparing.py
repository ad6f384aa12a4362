"""--compare for a run of files."""

from collections.abc import Sequence
from pathlib import Path

from polcli.atomic import real_place
from polcli.batch.plan import Jobs
from polcli.batch.record import Record, file_hash
from polcli.batch.work import Outcome
from polcli.showing.report import Report

_KEY = "comparison"


def _inputs(jobs: Jobs) -> list[Path]:
    return [job.source.content for job in jobs.jobs if isinstance(job.source.content, Path)]


def plan_report(path: Path, jobs: Jobs, overwrite: bool) -> Report:
    """A comparison that polcli wrote is replaced without asking, so that a batch can simply be run again."""
    is_ours = Record(real_place(path).parent).find(_KEY, file_hash(path)) is not None
    outputs = [job.output for job in jobs.jobs if job.output]
    return Report.checked(path, _inputs(jobs), outputs, overwrite or is_ours)


def write_report(report: Report, jobs: Jobs, outcomes: Sequence[Outcome]) -> bool:
    """Returns whether there was anything to show."""
    shown = {each.input: each.comparison for each in outcomes if each.comparison and each.status != "failed"}
    if not shown:
        return False
    order = {job.source.name: index for index, job in enumerate(jobs.jobs)}
    comparisons = [shown[name] for name in sorted(shown, key=lambda name: order.get(name, 0))]
    report.write(comparisons, [path for path in _inputs(jobs) if str(path) in shown])
    Record(real_place(report.path).parent).add([], _KEY, file_hash(report.path))
    return True
