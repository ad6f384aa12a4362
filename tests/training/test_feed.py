"""Batches from worker processes."""

import os
import pickle
import signal
from dataclasses import replace
from multiprocessing import active_children

import cv2
import numpy as np
import pytest
from helpers import photo, save
from tiny_runs import EVERY_KIND, write_data

from polcli.errors import PolcliError
from polcli.team import Team
from polcli.training import feed
from polcli.training.data.datasets import SHARDS, Pictures, singles
from polcli.training.feed import Feed
from polcli.training.recipe import Recipe
from polcli.training.schedule import Position

START = Position(Recipe(), 0, 0)


def enlarged_step(at):
    if at.step == 9:
        raise PolcliError("a.png is cut short.")
    if at.step == 20:
        raise OSError("no space left")
    return [cv2.resize(np.full((400, 400), at.step, np.uint8), (1600, 1600))[0, :1]]


@pytest.fixture
def fed():
    threads = cv2.getNumThreads()
    cv2.setNumThreads(4)
    enlarged_step(START)  # OpenCV now has threads, as it has once pictures are loaded
    steps = Feed(enlarged_step, Team("cpu", workers=1))
    yield lambda step: int(steps(replace(START, step=step))[0])
    steps.close()
    cv2.setNumThreads(threads)
    assert not active_children()


def test_each_step_gets_its_own_batch_in_any_order(fed):
    assert [fed(step) for step in (3, 4, 5, 1, 1, 2)] == [3, 4, 5, 1, 1, 2]


def test_a_damaged_picture_keeps_its_sentence_and_its_step(fed):
    assert fed(8) == 8
    with pytest.raises(PolcliError, match=r"^a.png is cut short.$"):
        fed(9)


def test_workers_are_stopped_while_their_failure_is_still_held():
    steps = Feed(enlarged_step, Team("cpu", workers=1))
    with pytest.raises(OSError, match="no space") as failure:
        steps(replace(START, step=20))
    steps.close()
    assert failure.tb and not active_children()


def test_workers_outlive_a_signal_to_the_whole_group(fed):
    fed(10)
    for worker in active_children():
        os.kill(worker.pid, signal.SIGTERM)
    assert [fed(step) for step in range(11, 17)] == [*range(11, 17)]


@pytest.mark.parametrize("kind", ["paired", "masked", "style", "reverse", "autoencoder"])
def test_all_that_a_worker_needs_can_be_sent_to_it(polcli, tmp_path, untrained_backbones, monkeypatch, kind):
    """Windows and macOS do not fork."""
    write_data(tmp_path)
    polcli(*EVERY_KIND[kind], "--steps", 3, "-o", "a/t.safetensors")
    steps = feed._Steps
    monkeypatch.setattr(feed, "_Steps", lambda *parts: steps(*pickle.loads(pickle.dumps(parts))))
    polcli(*EVERY_KIND[kind], "--steps", 3, "-o", "b/t.safetensors")
    assert (tmp_path / "a/t.safetensors").read_bytes() == (tmp_path / "b/t.safetensors").read_bytes()


@pytest.mark.parametrize("fitting", [16, 40])
def test_each_worker_sees_its_own_part_of_a_large_set_and_together_they_see_all(tmp_path, fitting):
    for index in range(30):
        save(tmp_path / f"{index}.png", photo(8, 8) * 0 + index)
    pictures, rng = Pictures(singles(tmp_path), 0, memory=fitting * 8 * 8 * 4), np.random.default_rng(0)
    seen = [{pictures.sample(step, 8, rng).max() for step in range(first, 600, SHARDS)} for first in range(SHARDS)]
    assert sum(map(len, seen)) == len(set().union(*seen)) == 30
