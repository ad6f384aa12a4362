"""What discriminators decide: how often to apply a block, a picture's domain, and which specialist should have it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from polcli.inference import scores
from polcli.inference.canvas import Canvas
from polcli.inference.chain import Step
from polcli.inference.embedded import Embedder, Tiles
from polcli.inference.samples import samples
from polcli.model.discriminators import GainSpec
from polcli.model.formula import embedding, embeddings

_JUDGED_WHOLE = 600 * 600  # pixels; a larger picture is judged from samples
_SURE = 0.7  # the block for mixed damage also sharpens, which a noisy photo does not need, so doubt keeps it away


class Choice(NamedTuple):
    steps: list[Step]  # with nothing left to decide
    reached: Tiles | None  # the embedding after them, if it was the whole picture that was judged


class Scored(NamedTuple):
    n: int
    score: float  # for a gain discriminator, the dB still to gain; else more is nearer to the target
    tiles: Tiles


class Evidence:
    """The embeddings from which a picture is judged, as they pass through the steps of a chain."""

    def __init__(self, canvas: Canvas, steps: Sequence[Step], device: str) -> None:
        self.embedder = Embedder(canvas, steps, device, exact=False)
        self.is_whole = canvas.whole.area <= _JUDGED_WHOLE or not self.embedder.local
        self.tiles = self.embedder.encode([canvas.whole] if self.is_whole else samples(canvas, self.embedder.multiple))
        self.passed: list[Step] = []

    def directed(self, step: Step) -> Step:
        """With its source domain and its specialist, where it has to have them."""
        task = step.task
        if step.to is not None and step.source is None:
            logits = scores.logits(task, self.embedder.decode(self.tiles).values)
            return replace(step, source=task.block.domains[logits[1:].argmax()])
        if task.specialists and step.specialist is None:
            shares = self._gains(step, *self._path(step, 1)).shares
            chosen = 0 if shares[0] > _SURE else 1 + shares[1:].argmax()
            return replace(step, specialist=step.candidates[chosen])
        return step

    def scored(self, step: Step, last: int) -> Iterator[Scored]:
        """At each n from 0 to `last`, computed as they are asked for."""
        path = self._path(step, last)
        if not step.running.discriminator:
            yield from (Scored(n, n, tiles) for n, tiles in enumerate(path))
            return
        if not isinstance(step.running.discriminator, GainSpec):
            for n, tiles in enumerate(path):
                yield Scored(n, scores.likeness(step.running, self.embedder.decode(tiles).values, step.to), tiles)
            return
        for n, (before, after) in enumerate(pairwise(path), 1):
            gains = self._gains(step, before, after)
            if n == 1:
                yield Scored(0, gains.before, before)
            yield Scored(n, gains.after, after)

    def settle(self, step: Step) -> None:
        """Decide all that is open about the next step, and take it."""
        step = self.directed(step)
        if step.n is None:
            n, _, tiles = best(step, self.scored(step, step.running.n_max))
            self.tiles = self.left(step, tiles) if n else tiles
        else:
            n = step.n
            self.tiles = embedding(self.tiles, [self.embedder.power(step, self.passed, n)])
        self.passed.append(replace(step, n=n))

    def left(self, step: Step, tiles: Tiles) -> Tiles:
        """`tiles` from the path of the next step, if that step ended there."""
        return self.embedder.power(step, self.passed, 0).leave(self.tiles, tiles)

    def _path(self, step: Step, last: int) -> Iterator[Tiles]:
        return embeddings(self.tiles, [self.embedder.power(replace(step, strength=1), self.passed, last)])

    def _gains(self, step: Step, before: Tiles, after: Tiles) -> scores.Gains:
        fetch = self.embedder.engine.fetch
        return scores.gains(step.running, fetch(before.values), fetch(after.values))


def best(step: Step, candidates: Iterable[Scored]) -> Scored:
    """Restoration stops when little is left to gain. Translation takes what looks most like the target."""
    task = step.running
    if isinstance(task.discriminator, GainSpec):
        return next(each for each in candidates if each.score < task.discriminator.threshold or each.n == task.n_max)
    return max((each for each in candidates if each.n <= task.n_max), key=lambda each: each.score)


def choose(canvas: Canvas, steps: Sequence[Step], device: str) -> Choice:
    """For steps that share one embedding."""
    if all(step.is_settled for step in steps):
        return Choice(list(steps), None)
    evidence = Evidence(canvas, steps, device)
    for step in steps:
        evidence.settle(step)
    return Choice(evidence.passed, evidence.tiles if evidence.is_whole else None)
