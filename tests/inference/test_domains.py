"""Applying a task that has several domains."""

from dataclasses import replace

import numpy as np
import onnxruntime
import pytest
import torch
from helpers import files_in, json_lines, levels_apart, load, photo, random_task, save
from hypothesis import given
from hypothesis import strategies as st

from polcli import apply
from polcli.model.grain import grain
from polcli.model.modules import Autoencoder, Block, add_to_memory
from polcli.model.task import Task

DOMAINS = ("cat", "dog", "[red]")
SHAPES = {"compact": {"grain": True}, "paper": {"normalised": True, "autoencoder": (6, 10)}}
PIXELS = np.random.default_rng(0).uniform(0.4, 0.6, (32, 40, 3)).astype(np.float32)


@pytest.fixture(scope="module")
def tasks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tasks")
    return {
        name: random_task(folder / f"{name}.safetensors", kind="patch", shape=shape | {"domains": DOMAINS})
        for name, shape in SHAPES.items()
    }


@given(st.sampled_from(list(SHAPES)), st.integers(0, 2), st.integers(0, 2), st.integers(1, 3))
def test_labels_act_as_they_do_in_training(tasks, name, source, target, n):
    task = Task.load(tasks[name])
    autoencoder, block = Autoencoder.of(task.space), Block.of(task)
    z = autoencoder.encode(torch.tensor(PIXELS).permute(2, 0, 1)[None])
    z = block.enter(
        add_to_memory(z, torch.tensor(grain(False, 0, 0, *z.shape[2:])) * task.block.grain), torch.tensor([source])
    )
    for _ in range(n):
        z = block(z, target=torch.tensor([target]))
    expected = autoencoder.decode(z)[0].permute(1, 2, 0).clamp(0, 1).numpy()
    assert (
        levels_apart(apply(PIXELS, tasks[name], n, to=DOMAINS[target], from_=DOMAINS[source], tile=20), expected) < 1e-4
    )


@pytest.mark.parametrize("name", SHAPES)
def test_both_labels_matter(tasks, name):
    one, *others = (apply(PIXELS, tasks[name], 2, from_=a, to=b) for a, b in [DOMAINS[:2], DOMAINS[::2], ["dog"] * 2])
    assert all(levels_apart(one, other) > 1e-3 for other in others)


@pytest.mark.parametrize("index", range(3))
def test_the_class_heads_name_the_source_unless_it_is_given(polcli, tmp_path, tasks, index):
    task = Task.load(tasks["compact"])
    task.discriminator_weights["layers.4.bias"].reshape(2, 4)[:, 1 + index] += 50
    (tmp_path / "sure.safetensors").write_bytes(replace(task, name="sure").serialised())
    command = ["translate", "--task", "sure.safetensors", save(tmp_path / "a.png"), "--to", "dog", "--n", 2]
    (line,) = json_lines(polcli(*command, "--json", "-o", "found.png"))
    assert line["steps"] == [{"task": "sure", "n": 2, "from": DOMAINS[index], "to": "dog"}]
    assert f"from {DOMAINS[index]} to dog" in polcli(*command, "--from", DOMAINS[index], "-o", "given.png").stderr
    polcli(*command, "--from", DOMAINS[index - 1], "-o", "other.png")
    assert levels_apart(load("found.png"), load("given.png")) <= 1 < levels_apart(load("found.png"), load("other.png"))


def test_recycling_and_the_refiner_feed_the_output_on(tasks, tmp_path):
    task, refiner = tasks["compact"], random_task(tmp_path / "refiner.safetensors")
    once = apply(PIXELS, task, 1, from_="cat", to="dog")
    assert once.min() > 0 and once.max() < 1
    twice = apply(PIXELS, task, 1, from_="cat", to="dog", recycle=True)
    assert levels_apart(twice, apply(once, task, 1, from_="dog", to="dog")) < 1e-4 < levels_apart(twice, once)
    eager = Task.load(refiner)
    eager.discriminator_weights["head.bias"] += 5
    refiner.write_bytes(eager.serialised())
    refined = apply(PIXELS, task, 1, from_="cat", to="dog", refiner=refiner)
    assert levels_apart(refined, apply(once, refiner)) < 1e-4 < levels_apart(refined, once)
    assert levels_apart(apply(PIXELS, task, 0, to="dog", recycle=True, refiner=refiner), PIXELS) == 0


@pytest.mark.slow
@pytest.mark.parametrize("name", SHAPES)
def test_export_fixes_the_labels(polcli, tasks, name):
    polcli("export", "--task", tasks[name], "--from", "cat", "--to", "dog", "-o", "task.onnx")
    session = onnxruntime.InferenceSession("task.onnx")
    for n in (0, 2):
        (output,) = session.run(None, {"image": PIXELS.transpose(2, 0, 1)[None], "n": np.array(n)})
        assert levels_apart(output[0].transpose(1, 2, 0), apply(PIXELS, tasks[name], n, from_="cat", to="dog")) < 1e-4


def test_the_target_joins_the_default_name(polcli, tmp_path, tasks):
    for to in DOMAINS[1:]:
        polcli("translate", "--task", tasks["compact"], save(tmp_path / "a.png"), "--to", to)
    assert files_in(tmp_path) == ["a.compact-_red_.png", "a.compact-dog.png", "a.png"]


def test_sweep_and_tasks_know_the_domains(polcli, tmp_path, tasks):
    for to in DOMAINS[:2]:
        polcli("sweep", "--task", tasks["compact"], save(tmp_path / "a.png", photo()), "--to", to, "-o", f"{to}.png")
    assert levels_apart(load("cat.png")[:60], load("dog.png")[:60]) > 1
    assert json_lines(polcli("tasks", tasks["compact"], "--json"))[0]["domains"] == list(DOMAINS)


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("translate --task {compact} --to cow a.png", 1, "no domain 'cow'; use cat, dog, [red]."),
        ("translate --task {compact} --to cat --from cow a.png", 1, "no domain 'cow'"),
        ("translate --task {compact} a.png", 2, "--to cat or dog or [red]"),
        ("translate --task zebra --to dog a.png", 2, "--to is for a task with domains"),
        ("chain denoise,zebra --recycle a.png", 2, "--recycle is for a task with domains"),
        ("translate --task zebra --refiner {compact} a.png", 2, "is not a refiner"),
        ("chain denoise,{paper} --to dog a.png", 1, "different autoencoders"),
        ("export --task {compact} --to dog -o t.onnx", 2, "name it with --from"),
    ],
)
def test_a_wrong_route_gets_one_sentence_before_any_work(polcli, tmp_path, tasks, arguments, status, cause):
    save(tmp_path / "a.png")
    (line,) = polcli(*(part.format(**tasks) for part in arguments.split()), status=status).stderr.splitlines()
    assert cause in line and files_in(tmp_path) == ["a.png"]
