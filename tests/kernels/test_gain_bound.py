"""The bound never rules out a cut that would win, and does rule out those that clearly lose."""

import math

import numpy as np
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numba import njit

from nboost.kernels.formulas import Penalty, Sums, node_score, split_gain
from nboost.kernels.gain_bound import hurdle_for, may_clear
from nboost.kernels.scan import Node, Run

WIDTH = 16


@njit
def may_reach(gain, node, run):
    return may_clear(hurdle_for(node, gain, False), run, 0.0, 0.0)


def best_gain(seed, drift, spread, l2, l1, limit):
    """A random feature's best gain, its node and its run. Sums are whole numbers, as in a fit."""
    rng = np.random.default_rng(seed)
    d = np.rint(2.0 ** (10 + spread * rng.random(WIDTH)))
    g = np.rint(d * (drift + rng.normal(size=WIDTH)))
    running = np.cumsum([g, d, np.ones(WIDTH)], axis=1)
    total, penalty = running[:, -1].copy(), Penalty(l2, l1, -limit, limit, 1024.0, 1.0)
    score = node_score(Sums(*total), penalty)
    sides = [(Sums(*left), Sums(*(total - left))) for left in running.T]
    gain = max(split_gain(*pair, score, penalty, True, 0) for pair in sides)
    return gain, Node(total, penalty, score, True), Run(running.ravel(), WIDTH, 0.0)


seeds, l2s = st.integers(0, 2**16), st.sampled_from([0.0, 1e3, 1e7])


@settings(max_examples=400, derandomize=True, deadline=None)
@given(
    seeds,
    st.sampled_from([0.0, 3.0, -1e3]),
    st.sampled_from([0, 10, 26]),
    l2s,
    st.sampled_from([0.0, 2e3]),
    st.sampled_from([math.inf, 0.5]),
)
def test_a_tie_with_the_best_cut_is_never_ruled_out(seed, drift, spread, l2, l1, limit):
    gain, node, run = best_gain(seed, drift, spread, l2, l1, limit)
    assume(gain > 0)
    assert may_reach(gain, node, run)


@settings(derandomize=True, deadline=None)
@given(seeds, l2s)
def test_without_alpha_or_bounds_it_is_tight(seed, l2):
    gain, node, run = best_gain(seed, 0.0, 4, l2, 0.0, math.inf)
    assume(gain > 0.1 * node.score)
    assert not may_reach(1.01 * gain, node, run)
