"""Staged execution: a batch of pages goes through each stage of parsing together.

The code that parses one page exceeds the CPU's instruction cache and branch predictor, so parsing
pages one after another runs all of it cold. A staged function is a generator that yields between
its stages and returns its result.
"""

from collections import deque
from collections.abc import Callable, Generator, Iterator

type Stages[T] = Generator[None, None, T]


def run_stages[T](stages: Stages[T]) -> T:
    """Run `stages` to completion and return its result."""
    try:
        while True:
            next(stages)
    except StopIteration as completion:
        result: T = completion.value
        return result


def interleave_stages[T](batch: list[Stages[T]]) -> Iterator[T | None]:
    """Advance the members of `batch` round-robin, one stage for each iteration.

    Yields a member's result after its last stage, and None after any other.
    """
    queue = deque(batch)
    while queue:
        stages = queue.popleft()
        try:
            next(stages)
        except StopIteration as completion:
            yield completion.value
        else:
            queue.append(stages)
            yield None


def create_unstaged[**P, T](function: Callable[P, Stages[T]]) -> Callable[P, T]:
    """Return a function with the parameters of the staged `function` that returns its result."""
    return lambda *args, **kwargs: run_stages(function(*args, **kwargs))
