"""Timing, for speed.py."""

import json
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable


def timed(function, *arguments):
    started = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - started, result


def measure(*command) -> dict:
    """Python with those arguments: its seconds and peak memory, and its first line of JSON, which may replace them."""
    command = ["time", "-f", "%M", sys.executable, *map(str, command)]
    seconds, done = timed(lambda: subprocess.run(command, capture_output=True, text=True))
    if done.returncode:
        sys.exit(done.stderr)
    line = done.stdout.partition("\n")[0]
    reported = json.loads(line) if line[:1] == "{" else {}
    if "steps" in reported:  # polcli's own line, whose seconds leave out its start
        reported = {"n": "+".join(str(step["n"]) for step in reported["steps"]), "output": reported["output"]}
    return {"seconds": seconds, "megabytes": int(done.stderr.split()[-1]) / 1000} | reported


def medians(cases: dict[str, Callable[[], dict]], rounds: int) -> dict[str, dict]:
    """The cases take turns, so that a slow spell of the machine falls on all alike."""
    runs = defaultdict(list)
    for _ in range(rounds):
        for name, case in cases.items():
            runs[name].append(case())
            print(name, f"{runs[name][-1]['seconds']:.3f} s", file=sys.stderr)
    return {name: sorted(each, key=lambda run: run["seconds"])[rounds // 2] for name, each in runs.items()}
