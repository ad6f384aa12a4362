"""`polcli export`."""

from pathlib import Path

import click

from polcli.commands.console import say
from polcli.commands.options import DOMAINS, OVERWRITE, SCALE, TASK
from polcli.errors import UsageError


@click.command()
@TASK
@DOMAINS
@SCALE
@click.option("-o", "--output", required=True, type=Path, metavar="FILE", help="The .onnx file to write.")
@OVERWRITE
def export(task: str, to: str | None, source: str | None, scale: int | None, output: Path, overwrite: bool) -> None:
    """Write a task as ONNX, for pictures of any size.

    It takes `image` (float32, 1×3×H×W, 0 to 1) and `n` (an int64 scalar), and gives `output`.
    """
    if output.suffix.lower() != ".onnx":
        raise UsageError(f"-o {output} is not an ONNX file's name; try: polcli export --task {task} -o task.onnx")
    from polcli.atomic import check_writable, writing
    from polcli.engines.export import to_onnx
    from polcli.inference.chain import Route, load_step, routed

    check_writable(output, overwrite)
    (step,) = routed([load_step(task, 0)], Route(to, source, scale=scale))
    if not step.is_settled:
        raise UsageError(f"An exported {step.task.name} cannot detect the source; name it with --from.")
    model = to_onnx(step.task, step.source, step.to, step.scale)
    with writing(output, overwrite) as file:
        file.write(model)
    say(f"Wrote {output}.")
    if step.task.specialists:
        say(
            f"It holds only {step.task.name}'s own block; export {' and '.join(step.task.specialists)} by themselves.",
            "yellow",
        )
