"""Threads that share out the tasks of a routine, at about a microsecond a hand-off.

The calling thread leads: it posts tasks, works on them itself, and waits only for tasks that
another thread has begun. So a helper that is asleep, or has lost its core, holds nothing up.
A team lives for one job, which makes it safe across forks and between concurrent callers.
"""

import threading
import time
from typing import Self

import joblib
import numpy as np

from nboost.kernels.intrinsics import (
    atomic_add,
    atomic_load,
    atomic_store,
    call,
    yield_cpu,
)
from nboost.kernels.jit import inline, kernel, routine
from nboost.kernels.struct import Ints, Struct, aligned_zeros

_LINE = 16  # words between counters, so that no two share a cache line
_UNFINISHED, _STOPPED, _UNCLAIMED = 0, _LINE, 2 * _LINE
_SPINS_BEFORE_YIELD = 2_000
_SPINS_BEFORE_NAP = 12_000
_NAP_SECONDS = 2e-4


class Board(Struct):
    """The posted job. Each thread is first in line for one even stretch of the tasks."""

    threads: int
    counters: Ints
    task: int = 0
    state: int = 0
    n_tasks: int = 0


@inline
def _first_task(board: Board, thread: int) -> int:
    return min(thread, board.n_tasks % board.threads) + thread * (board.n_tasks // board.threads)


@inline
def _work(board: Board, thread: int) -> int:
    """Do this thread's tasks, then those that others have not begun. Returns how many."""
    counters, threads, done = board.counters, board.threads, 0
    for step in range(threads):
        owner = (thread + step) % threads
        queue = _UNCLAIMED + owner * _LINE
        while atomic_load(counters, queue) > 0:
            left = atomic_add(counters, queue, -1)
            if left > 0:  # the job cannot end before this task does, so the board is stable
                call(board.task, board.state, _first_task(board, owner + 1) - left, thread)
                done += 1
    if done:
        atomic_add(counters, _UNFINISHED, -done)
    return done


@kernel
def run_tasks(board: Board, task: int, state: int, n_tasks: int) -> None:
    """Call the routine at address `task` with (state, i, thread) for each i below n_tasks."""
    counters, threads = board.counters, board.threads
    if threads == 1 or n_tasks <= 1:
        for index in range(n_tasks):
            call(task, state, index, 0)
        return
    board.task, board.state, board.n_tasks = task, state, n_tasks
    atomic_store(counters, _UNFINISHED, n_tasks)
    for owner in range(threads):
        owned = _first_task(board, owner + 1) - _first_task(board, owner)
        atomic_store(counters, _UNCLAIMED + owner * _LINE, owned)
    _work(board, 0)
    spins = 0
    while atomic_load(counters, _UNFINISHED) > 0:
        spins += 1
        if spins > _SPINS_BEFORE_YIELD:
            if atomic_load(counters, _STOPPED):
                raise RuntimeError("a worker thread failed")
            yield_cpu()


@kernel
def _serve(board: Board, thread: int) -> None:
    spins = 0
    while spins < _SPINS_BEFORE_NAP and not atomic_load(board.counters, _STOPPED):
        spins = 0 if _work(board, thread) else spins + 1
        if spins > _SPINS_BEFORE_YIELD:
            yield_cpu()


def thread_count(n_jobs: int | None) -> int:
    """None means every core that the process may use; -2 means all but one, as in joblib."""
    if n_jobs is not None and n_jobs > 0:
        return n_jobs
    return max(1, joblib.cpu_count() + 1 + (n_jobs or -1))


class Team:
    """Helper threads run between `__enter__` and `__exit__`; outside, the caller works alone."""

    def __init__(self, threads: int = 1) -> None:
        self.threads = threads
        counters = aligned_zeros(_UNCLAIMED + threads * _LINE, np.int64)
        self.board = Board(threads=threads, counters=counters)
        self._helpers: list[threading.Thread] = []

    def run(self, task: routine, state: Struct, n_tasks: int) -> None:
        """Call task(state, i, thread) for each i below n_tasks, and wait for them all."""
        run_tasks(self.board, task.address, state.address, n_tasks)

    def __enter__(self) -> Self:
        self.board.counters[_STOPPED] = 0
        for thread in range(1, self.threads):
            helper = threading.Thread(target=self._help, args=(thread,), daemon=True)
            helper.start()
            self._helpers.append(helper)
        return self

    def __exit__(self, *_: object) -> None:
        self.board.counters[_STOPPED] = 1
        while self._helpers:
            self._helpers.pop().join()

    def _help(self, thread: int) -> None:
        counters = self.board.counters
        try:
            while not counters[_STOPPED]:
                _serve(self.board, thread)
                if not counters[_STOPPED]:
                    time.sleep(_NAP_SECONDS)
        finally:
            counters[_STOPPED] = 1  # after a failure this releases the leader
