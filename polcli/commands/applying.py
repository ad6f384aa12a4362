"""What the commands that apply tasks share: their options, their run and its report."""

import json
import sys
from collections import Counter
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from polcli.commands.console import progress_bar, say
from polcli.commands.options import CROP, DEVICE, OVERWRITE, SIZE, stack
from polcli.errors import UsageError

if TYPE_CHECKING:
    from polcli.inference.batch import Outcome

APPLYING = stack(
    click.argument("inputs", nargs=-1, metavar="INPUT..."),
    click.option("-o", "--output", metavar="PATH", help="A file for one input file, else a folder; - is stdout."),
    click.option("--auto-n", is_flag=True, help="The discriminator chooses n for each picture (the default)."),
    click.option("--n", type=click.IntRange(0), metavar="N", help="Apply the block N times; 0 changes nothing."),
    click.option("--strength", default=1.0, metavar="S", help="From 0 to 1: how much of the change to keep."),
    CROP,
    SIZE,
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
        raise UsageError(f"{cause}; try: polcli {example} {inputs[0]} -o out.png{' --json' * as_json}")

    from polcli.devices import find_device
    from polcli.inference.batch import FileOptions, run_jobs
    from polcli.inference.jobs import plan_jobs
    from polcli.inference.steps import Options, Route, chain_notices, load_chain
    from polcli.team import join_team

    pixel_options = Options(
        find_device(device), **{key: options.pop(key) for key in ("strength", "crop", "tile", "size")}
    )
    route = Route(**{each.name: options.pop(each.name) for each in fields(Route) if each.name in options})
    steps = load_chain(chain, n, route)
    jobs = plan_jobs(inputs, output, extension, label or "+".join(step.label for step in steps if step.label))
    outcomes = []
    with join_team(pixel_options.device) as team, progress_bar() as bar:
        for notice in chain_notices(steps) if team.leads else ():
            say(notice, "yellow")
        jobs.jobs = jobs.jobs[team.rank :: team.size]
        line = bar.add_task("", total=len(jobs.jobs))
        for outcome in run_jobs(
            jobs, steps, pixel_options, FileOptions(**options), lambda done: bar.update(line, completed=done)
        ):
            outcomes.append(outcome)
            bar.update(line, description=f"{len(outcomes)} of {len(jobs.jobs)}")
            _report(outcome, as_json, alone=not jobs.is_batch)
        outcomes = team.gather(outcomes)
    if jobs.is_batch and team.leads:
        _summarise(outcomes, jobs.passed_over)
    statuses = {outcome.status for outcome in outcomes}
    if team.leads and ("failed" in statuses or statuses == {"passed over"}):
        raise click.exceptions.Exit(1)


def _report(outcome: "Outcome", as_json: bool, alone: bool) -> None:
    if outcome.status == "passed over":
        return
    if as_json:
        line = {key: getattr(outcome, key) for key in ("input", "output", "status", "steps", "seconds", "error")}
        line["seconds"] = round(outcome.seconds, 3)
        click.echo(json.dumps(line) + "\n", nl=False)  # one write, so that lines of several processes do not mix
    if outcome.error:
        say(f"Error: {outcome.error}", "red")
        return
    for note in outcome.notes:
        say(f"{outcome.input}: {note}.", "yellow")
    if alone and outcome.output != "-":
        steps = ", ".join(
            ("{task} from {from} to {to} n = {n}" if "to" in step else "{task} n = {n}").format_map(step)
            for step in outcome.steps
        )
        unchanged = "" if any(step["n"] for step in outcome.steps) else ", unchanged"
        say(f"Wrote {outcome.output} ({steps}{unchanged}).")


def _summarise(outcomes: list["Outcome"], passed_over: int) -> None:
    counts = Counter(outcome.status for outcome in outcomes)
    counts["passed over"] += passed_over
    say(", ".join(f"{counts[each]} {each}" for each in ("done", "skipped", "passed over", "failed")) + ".")
    if counts["skipped"]:
        say("The skipped already have an output; --overwrite replaces it.")
    for outcome in outcomes:
        if outcome.status == "failed":
            say(f"Failed: {outcome.input}", "red")
