"""fⁿ, the heart of the method. Commands, training and benchmarks all iterate through this."""

from collections import deque
from collections.abc import Callable, Iterator
from typing import TypeVar

Embedding = TypeVar("Embedding")


def powers(f: Callable[[Embedding], Embedding], z: Embedding, n: int) -> Iterator[Embedding]:
    """Yield z, f(z), ..., fⁿ(z). Each is computed only when it is asked for."""
    yield z
    for _ in range(n):
        z = f(z)
        yield z


def power(f: Callable[[Embedding], Embedding], z: Embedding, n: int) -> Embedding:
    """fⁿ(z), without keeping what came between."""
    return deque(powers(f, z, n), maxlen=1)[0]
