"""Mapping a function over batches in child processes."""

import itertools
import os
from contextlib import closing

import pytest

from dewline.errors import DewlineError
from dewline.ipc.worker_pool import map_in_workers


def test_results_are_in_input_order():
    batches = [range(1_000_000), range(3), range(4), range(5)]

    assert list(map_in_workers(sum, batches, 2)) == list(map(sum, batches))


def test_input_is_read_only_as_results_are_consumed():
    numbers = itertools.count()

    with closing(map_in_workers(str, numbers, 2)) as results:
        assert next(results) == "0"

    assert next(numbers) == 3


def test_exception_reaches_the_caller():
    with pytest.raises(ValueError, match="two"):
        list(map_in_workers(int, ["1", "two"], 1))


def test_worker_exit_is_an_error():
    with pytest.raises(DewlineError, match="worker process exited"):
        list(map_in_workers(os._exit, [1, 1], 1))
