"""`polcli train`."""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from polcli.commands.console import console, progress_bar, say
from polcli.commands.options import DEVICE, stack
from polcli.errors import UsageError

if TYPE_CHECKING:
    from polcli.training.loop import Run

_PICTURES = stack(
    click.option("--size", type=click.IntRange(0), metavar="PIXELS", help="The working size; 0 is own scale."),
    click.option("--val", metavar="DIR", help="Validation pictures. Otherwise a few are held back."),
)
_RUN = stack(
    click.option("-o", "--output", type=Path, metavar="FILE", help="The .safetensors file to write."),
    click.option("--recipe", metavar="FILE", help="Settings from a TOML file or a shipped task's name; flags win."),
    click.option("--steps", type=click.IntRange(1), metavar="N", help="The budget in steps."),
    click.option(
        "--minutes",
        type=click.FloatRange(0, min_open=True),
        metavar="M",
        help="The budget in minutes; 30 by default, and 3 for noisy.",
    ),
    click.option("--seed", type=click.IntRange(0), metavar="N", help="The random seed; 0 by default."),
    DEVICE,
    click.option(
        "--workers",
        type=click.IntRange(0, 64),
        metavar="N",
        help="Processes that make batches; by default up to 8 for a GPU, and none for the CPU.",
    ),
    click.option("--resume", is_flag=True, help="Continue the run that belongs to -o."),
    click.option("--overwrite", is_flag=True, help="Replace the run that belongs to -o."),
    click.option("--dry-run", is_flag=True, help="Print the resolved settings as a recipe, and stop."),
)
_INIT = click.option("--init", metavar="TASK", help="Fine-tune a shipped task or a task file.")
_COMMON = stack(
    _INIT,
    click.option("--preset", type=click.Choice(["compact", "paper"]), help="The architecture; compact by default."),
    click.option("--autoencoder", metavar="FILE", help="One from 'train autoencoder', in place of the shipped one."),
    click.option("--after", metavar="TASK", help="Train on the embeddings that this task puts out, for chains."),
    click.option("--branches", type=click.IntRange(1), metavar="M", help="Discriminator branches; 4 by default."),
    _PICTURES,
    _RUN,
)
_METHOD = click.option("--method", type=click.Choice(["one-sided", "cycle"]), help="one-sided by default.")


@click.group(invoke_without_command=True)
@click.pass_context
def train(ctx: click.Context) -> None:
    """Train or fine-tune a task.

    \b
    polcli train paired --clean photos/ --degrade noise:5-50 -o my.safetensors
    polcli train paired --source noisy/ --target clean/ -o my.safetensors
    polcli train noisy --source frames/ -o microscope.safetensors
    polcli train unpaired --source horses/ --target zebras/ -o a2b.safetensors
    polcli train style --target painting.jpg --source photos/ -o painter.safetensors
    polcli train multi --domain cat=cats/ --domain dog=dogs/ -o pets.safetensors
    polcli train refiner --clean pets/ -o refiner.safetensors
    polcli train autoencoder --clean photos/ -o autoencoder.safetensors
    """
    if not ctx.invoked_subcommand:
        click.echo(ctx.get_help())


@train.command()
@click.option("--clean", metavar="DIR", help="Clean pictures, to be damaged by --degrade.")
@click.option(
    "--degrade",
    multiple=True,
    metavar="KIND:RANGE",
    help="Such as noise:5-50, sensor, grain, jpeg:10-60, blur:0.5-3 or shake; real stands for the pairs of --source "
    "and --target. Join with + to apply one after another; repeat the option to draw one for each crop.",
)
@click.option("--source", metavar="DIR", help="Damaged pictures.")
@click.option("--target", metavar="DIR", help="Their clean versions, matched by stem; larger ones teach enlarging.")
@click.option("--scale", type=click.IntRange(2, 4), metavar="2|3|4", help="Learn to enlarge the pictures of --clean.")
@_COMMON
def paired(**options: Any) -> None:
    """Learn to restore, from clean pictures or from pairs."""
    _run("paired", **options)


@train.command()
@click.option("--source", metavar="DIR|FILE", help="Noisy pictures from one instrument, or one stack.")
@_INIT
@_RUN
def noisy(**options: Any) -> None:
    """Learn to denoise from noisy pictures alone, in three minutes. It starts from denoise."""
    _run("noisy", **options)


@train.command()
@click.option("--source", metavar="DIR", help="Pictures of the kind to change.")
@click.option("--target", metavar="DIR", help="Pictures of the kind to make.")
@click.option("--data", metavar="DIR", help="A folder with trainA/ and trainB/, in place of both.")
@click.option("--neutral", metavar="DIR", help="Pictures of neither kind, which must stay as they are.")
@click.option(
    "--reverse-of", metavar="TASK", help="A task from target to source. Its results make pairs to start from."
)
@_METHOD
@_COMMON
def unpaired(data: str | None, **options: Any) -> None:
    """Learn to translate, from two folders of unrelated pictures."""
    if data:
        if options["source"] or options["target"]:
            raise UsageError("--data stands for --source and --target; give one or the other.")
        options |= {"source": str(Path(data, "trainA")), "target": str(Path(data, "trainB"))}
    _run("unpaired", **options)


@train.command()
@click.option("--target", metavar="PICTURE|DIR", help="A painting, or a folder with a few.")
@click.option("--source", metavar="DIR", help="Photos of all kinds, to practise on.")
@_INIT
@_PICTURES
@_RUN
def style(**options: Any) -> None:
    """Learn the manner of one picture, or a few."""
    _run("style", **options)


def _parse_domains(ctx: click.Context, parameter: click.Parameter, given: tuple[str, ...]) -> tuple[Any, ...]:
    domains: dict[str, str] = {}
    for text in given:
        name, _, folder = text.partition("=")
        if not (name and folder):
            raise UsageError(f"--domain {text} lacks a name or a folder; write it like cat=photos/cats.")
        if name in domains:
            raise UsageError(f"The domain {name} is given twice; put its pictures below one folder.")
        domains[name] = str(Path(folder).expanduser())  # a shell leaves a ~ alone after the =
    return tuple(domains.items())


@train.command()
@click.option(
    "--domain", "domains", multiple=True, callback=_parse_domains, metavar="NAME=DIR", help="Give two or more."
)
@click.option("--neutral", metavar="DIR", help="Pictures of none of these kinds, which must stay as they are.")
@_METHOD
@_COMMON
def multi(**options: Any) -> None:
    """Learn to translate between several domains with one block."""
    _run("multi", **options)


@train.command()
@click.option("--clean", metavar="DIR", help="Pictures of the kinds that the translation makes.")
@_COMMON
def refiner(**options: Any) -> None:
    """Learn a last step for --refiner, from pictures shrunk 8 times."""
    _run("refiner", **options)


@train.command()
@click.option("--clean", metavar="DIR", help="Pictures of all kinds.")
@click.option("--init", metavar="FILE", help="Go on from this autoencoder.")
@click.option("--preset", type=click.Choice(["paper"]), help="The only one: the compact autoencoder is not learned.")
@_PICTURES
@_RUN
def autoencoder(**options: Any) -> None:
    """Learn the paper's encoder and decoder, for --autoencoder."""
    _run("autoencoder", **options)


def _use(objective: str, output: Path, domains: tuple[tuple[str, str], ...]) -> str:
    if objective == "autoencoder":
        return f"polcli train unpaired --preset paper --autoencoder {output} --data DIR -o a2b.safetensors"
    if objective == "noisy":
        return f"polcli denoise --weights {output} PICTURE"
    if objective == "refiner":
        return f"polcli translate --task TASK --refiner {output} PICTURE"
    return f"polcli translate --task {output}{f' --to {domains[-1][0]}' if domains else ''} PICTURE"


def _run(
    objective: str,
    output: Path | None,
    recipe: str | None,
    device: str,
    workers: int | None,
    resume: bool,
    overwrite: bool,
    dry_run: bool,
    **options: Any,
) -> None:
    if resume and overwrite:
        raise UsageError("--resume continues a run and --overwrite replaces it; give one of them.")
    if not output and (resume or not dry_run):
        raise UsageError("The task file to write is missing; name it with -o my.safetensors.")
    from polcli.devices import find_device
    from polcli.team import join_team
    from polcli.training.feed import usual_workers
    from polcli.training.inputs import Inputs
    from polcli.training.recipe_files import as_toml
    from polcli.training.records import RunFolder
    from polcli.training.setup import Request, prepared, resolved

    flags = {key: value for key, value in options.items() if value not in (None, ())}
    inputs = Inputs.given(**{each.name: flags.pop(each.name, None) for each in dataclasses.fields(Inputs)})
    device = find_device(device)
    request = Request(objective, inputs, recipe, flags, lambda notice: say(notice, "yellow"), device)
    if dry_run:
        plan = resolved(request, RunFolder(output).load_state() if output and resume else None)
        click.echo(as_toml(plan.stages, plan.inputs.init).encode(), nl=False)  # TOML is UTF-8 on any system
        return
    assert output
    workers = usual_workers(device) if workers is None else workers
    with join_team(device, workers) as team, prepared(request, output, team, resume, overwrite) as run:
        _train(run)


def _train(run: "Run") -> None:
    tell: Callable[[str], None] = say if run.team.leads else lambda _: None
    objective, output, size = run.recipe.objective, run.output, run.recipe.size
    scale = f"{size} px" if size else "the pictures' own scale"
    tell(f"Training on {run.team.device} at {scale}. Samples and curves go to {run.folder.path}.")
    first_step, told = run.history.total_steps, 0
    with progress_bar() as bar:
        line = bar.add_task("", total=1)

        def watch(progress: float, step: int, figures: dict[str, float]) -> None:
            nonlocal told
            text = "  ".join([f"step {step}", *(f"{name} {value:.4g}" for name, value in figures.items())])
            bar.update(line, completed=progress, description=text)
            if progress == 1 or (not console.is_terminal and int(progress * 20) > told):
                told = int(progress * 20)
                say(f"{progress:4.0%}  {text}")

        finished = run.train(watch)
    if not finished:
        tell(f"Saved at step {run.history.total_steps}. Continue with: polcli train {objective} -o {output} --resume")
        raise click.exceptions.Exit(130)
    if run.history.total_steps == first_step:
        tell(f"{output} has spent its budget; a larger --steps or --minutes extends it.")
    else:
        tell(f"Wrote {output}. Try it with: {_use(objective, output, run.inputs.domains)}")
        if verdict := run.objective.verdict():
            tell(verdict)
