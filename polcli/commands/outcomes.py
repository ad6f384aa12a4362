"""Telling the user what became of each file, and of a batch."""

import json
from collections import Counter
from pathlib import Path

import click

from polcli.batch.work import Outcome
from polcli.commands.console import say
from polcli.images.formats import unread_kind
from polcli.inference.chain import summary


def tell(outcome: Outcome, as_json: bool, alone: bool) -> None:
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
        say(f"Wrote {outcome.output} ({summary(outcome.steps)}{'' if outcome.changed else ', unchanged'}).")


def sum_up(outcomes: list[Outcome], passed_over: list[Path]) -> None:
    """`passed_over` are the files that were never opened."""
    counts = Counter(outcome.status for outcome in outcomes)
    counts["passed over"] += len(passed_over)
    say(", ".join(f"{counts[each]} {each}" for each in ("done", "skipped", "passed over", "failed")) + ".")
    if unchanged := sum(outcome.status == "done" and not outcome.changed for outcome in outcomes):
        say(f"{unchanged} left unchanged, with nothing to mend.")
    if counts["skipped"]:
        say("The skipped were made before, in the same way; --overwrite makes them again.")
    for path in passed_over:
        if (kind := unread_kind(path)) and not path.name.startswith("."):
            say(f"Not read: {path} ({kind})", "yellow")
    for outcome in outcomes:
        if outcome.status == "passed over":
            say(f"Not read: {outcome.error}", "yellow")
        elif outcome.status == "failed":
            say(f"Failed: {outcome.input}", "red")
