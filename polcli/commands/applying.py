"""What the commands that apply tasks share: their options, their run and its report."""

import sys
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import click

from polcli.commands.console import progress_bar, say
from polcli.commands.options import CROP, DEVICE, OVERWRITE, RANGE, SIZE, stack
from polcli.errors import UsageError

APPLYING = stack(
    click.argument("inputs", nargs=-1, metavar="INPUT..."),
    click.option("-o", "--output", metavar="PATH", help="A file for one input file, else a folder; - is stdout."),
    click.option("--auto-n", is_flag=True, help="The discriminator chooses n for each picture (the default)."),
    click.option("--n", type=click.IntRange(0), metavar="N", help="Apply the block N times; 0 changes nothing."),
    click.option("--strength", default=1.0, metavar="S", help="From 0 to 1: how much of the change to keep."),
    click.option("--grain", default=0.0, metavar="G", help="From 0 to 1: keep that share of the luminance noise."),
    click.option(
        "--compare", type=Path, metavar="PATH", help="Also show before and after: a sheet, or for a batch a .html page."
    ),
    CROP,
    SIZE,
    RANGE,
    click.option(
        "--format",
        "extension",
        metavar="EXT",
        help="The output's format; by default that of -o or the input.",
    ),
    click.option("--quality", type=click.IntRange(1, 100), metavar="Q", help="For lossy output; 95 by default."),
    click.option("--strip", is_flag=True, help="Drop EXIF, XMP, IPTC and text tags. The colour profile stays."),
    OVERWRITE,
    DEVICE,
    click.option("--tile", type=click.IntRange(0), metavar="PIXELS", help="Tile side; 0 turns tiling off."),
    click.option(
        "--max-megapixels",
        type=click.FloatRange(0, min_open=True),
        default=500,
        metavar="MP",
        help="Refuse files with more, over all frames; 500 by default.",
    ),
    click.option("--json", "as_json", is_flag=True, help="Print one JSON line for each input."),
)


def run(
    chain: str | Path,
    example: str,
    inputs: tuple[str, ...],
    output: str | None,
    auto_n: bool,
    n: int | None,
    extension: str | None,
    device: str,
    as_json: bool,
    compare: Path | None,
    label: str | None = None,
    **options: Any,
) -> None:
    """`example` is how the command was called, up to its inputs."""
    if not inputs or "" in (*inputs, output):
        raise UsageError(f"A picture or a path is missing; try: polcli {example} photo.jpg")
    if auto_n and n is not None:
        raise UsageError(f"--n and --auto-n contradict each other; try: polcli {example} --n {n} photo.jpg")
    to_stdout = output == "-" or (output is None and inputs == ("-",))
    if to_stdout and (as_json or sys.stdout.isatty()):
        cause = "--json needs stdout, where the picture would go" if as_json else "stdout is a terminal"
        raise UsageError(f"{cause}; try: polcli {example} {inputs[0]} -o out.png{' --json' if as_json else ''}")

    from polcli.batch.comparing import plan_report, write_report
    from polcli.batch.plan import plan_jobs
    from polcli.batch.run import run_jobs
    from polcli.batch.work import Batch, FileOptions
    from polcli.commands.outcomes import sum_up, tell
    from polcli.devices import find_device
    from polcli.inference.chain import Route, chain_notices, check_grain, load_chain
    from polcli.inference.options import Options
    from polcli.team import join_team

    def given_for(kind: type) -> dict[str, Any]:
        return {each.name: options[each.name] for each in fields(kind) if each.name in options}

    pixel_options = Options(find_device(device), **given_for(Options))
    files = FileOptions(compare=bool(compare), **given_for(FileOptions))
    steps = load_chain(chain, n, Route(**given_for(Route)))
    check_grain(steps, pixel_options.grain)
    jobs = plan_jobs(inputs, output, extension, label or "+".join(step.label for step in steps if step.label))
    report = plan_report(compare, jobs, files.overwrite) if compare else None

    outcomes = []
    with join_team(pixel_options.device) as team, progress_bar() as bar:
        for notice in chain_notices(steps) if team.leads else ():
            say(notice, "yellow")
        own = replace(jobs, jobs=jobs.jobs[team.rank :: team.size])
        line = bar.add_task("", total=len(own.jobs))
        for outcome in run_jobs(Batch(own, steps, pixel_options, files), lambda done: bar.update(line, completed=done)):
            outcomes.append(outcome)
            bar.update(line, description=f"{len(outcomes)} of {len(own.jobs)}")
            tell(outcome, as_json, alone=not jobs.is_batch)
        outcomes = team.gather(outcomes)
    if not team.leads:
        return
    if jobs.is_batch:
        sum_up(outcomes, jobs.passed_over)
    if report and write_report(report, jobs, outcomes):
        say(f"Wrote {compare}.")
    statuses = {outcome.status for outcome in outcomes}
    if "failed" in statuses or statuses == {"passed over"}:
        raise click.exceptions.Exit(1)
