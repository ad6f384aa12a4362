"""Dec(fⁿ(Enc(x))), the whole method. Commands, training, benchmarks and export all compute it through this.

It does not care what pictures and embeddings are made of: arrays, tensors, or tiles that know their place.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, Protocol


class Coder(Protocol):
    """Enc and Dec."""

    def encode(self, x: Any) -> Any: ...
    def decode(self, z: Any) -> Any: ...


class Power(NamedTuple):
    """fⁿ: a block, and how often it is applied. A chain is several in a row."""

    f: Callable[[Any], Any]
    n: int
    enter: Callable[[Any], Any] = lambda z: z  # before the first iteration: sets up the working memory
    leave: Callable[[Any, Any], Any] = lambda start, z: z  # after the last: may take back part of the change


def embeddings(z: Any, chain: Iterable[Power]) -> Iterator[Any]:
    """z, and then the embedding after each iteration. Each is computed only when it is asked for."""
    yield z
    for f, n, enter, leave in chain:
        start = z
        for done in range(n):
            z = f(z if done else enter(z))
            if done == n - 1:
                z = leave(start, z)
            yield z


def embedding(z: Any, chain: Iterable[Power]) -> Any:
    """The last of `embeddings`, without keeping what came between."""
    return deque(embeddings(z, chain), maxlen=1)[0]


def result(coder: Coder, chain: Iterable[Power], x: Any) -> Any:
    """Dec(fⁿ(Enc(x)))."""
    return coder.decode(embedding(coder.encode(x), chain))


def results(coder: Coder, chain: Iterable[Power], x: Any) -> Iterator[Any]:
    """The result at each n from 0, for the price of the last."""
    return map(coder.decode, embeddings(coder.encode(x), chain))
