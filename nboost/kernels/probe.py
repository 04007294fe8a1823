"""Sums by leaf of things that no histogram holds: a denominator, a slope, a change in loss."""

from nboost.kernels.fixed_point import left_over, to_int
from nboost.kernels.intrinsics import add_pair, call
from nboost.kernels.jit import U, inline, routine
from nboost.kernels.rows import BLOCK, Rows, denominator, weight_of
from nboost.kernels.struct import Bytes, Floats, Floats2, Indices, Ints, Ints2, Struct

_ROUNDING = 2.0**-50


class Probe(Struct):
    rows: Rows
    terms: Floats2  # scratch (thread, BLOCK)
    listed: Indices  # each shard's rows in active leaves, from the shard's first place
    n_listed: Ints  # by shard
    active: Bytes  # this and the next two are by node
    steps: Floats
    scales: Floats
    limbs: Ints2  # out (shard, 2 * node)
    limit: float  # of a scaled term, and the scale of the fine limb
    n_nodes: int = 0
    score: int = 0
    measure: int = 0  # one of the three routines below
    loss: int = 0  # the loss's routine that `measure` needs
    narrowing: bool = False  # no leaf has become active since the last probe
    a: float = 0.0
    b: float = 0.0
    absolute: bool = False


@inline
def with_rounding(value: float) -> float:
    return value + _ROUNDING * abs(value)


@inline
def limbs_of(term: float, limit: float) -> tuple[int, int]:
    """A term past the limit is clipped to it, and NaN counts as the upper limit."""
    term = max(term if term < limit else limit, -limit)
    return to_int(term), to_int(left_over(term) * limit)


@routine
def denominators(probe: Probe, start: int, stop: int, thread: int) -> None:
    h, weights, terms = probe.rows.batch.h[probe.score], probe.rows.weights, probe.terms[thread]
    listed, a, b, absolute = probe.listed[start:stop], probe.a, probe.b, probe.absolute
    for i in range(U(listed.size)):
        terms[i] = denominator(h[listed[i]], weight_of(weights, listed[i]), a, b, absolute)


@inline
def _gather(source: Floats, listed: Indices, target: Floats, first: int) -> None:
    for i in range(U(listed.size)):
        target[U(first) + i] = source[listed[i]]


@inline
def _load_trial(probe: Probe, listed: Indices, first: int) -> None:
    batch, trial = probe.rows.batch, probe.rows.trial
    _gather(batch.y, listed, trial.y, first)
    for score in range(len(batch.scores)):
        _gather(batch.scores[score], listed, trial.scores[score], first)
    for column in range(len(batch.columns)):
        _gather(batch.columns[column], listed, trial.columns[column], first)


@inline
def _take_steps(probe: Probe, listed: Indices, first: int) -> None:
    scores, steps, leaf = probe.rows.trial.scores[probe.score], probe.steps, probe.rows.leaf
    for i in range(U(listed.size)):
        scores[U(first) + i] += steps[leaf[listed[i]]]


@routine
def slopes(probe: Probe, start: int, stop: int, thread: int) -> None:
    """The weighted gradient after each leaf's step."""
    listed, first, terms = probe.listed[start:stop], thread * BLOCK, probe.terms[thread]
    _load_trial(probe, listed, first)
    _take_steps(probe, listed, first)
    call(probe.loss, probe.rows.trial, first, first + listed.size)
    g, weights = probe.rows.trial.g[probe.score], probe.rows.weights
    for i in range(U(listed.size)):
        terms[i] = g[U(first) + i] * weight_of(weights, listed[i])


@routine
def loss_changes(probe: Probe, start: int, stop: int, thread: int) -> None:
    """The weighted change in loss over each leaf's step, less what rounding could explain."""
    listed, first, terms = probe.listed[start:stop], thread * BLOCK, probe.terms[thread]
    value, weights = probe.rows.trial.value, probe.rows.weights
    _load_trial(probe, listed, first)
    call(probe.loss, probe.rows.trial, first, first + listed.size)
    for i in range(U(listed.size)):
        terms[i] = with_rounding(value[U(first) + i])
    _take_steps(probe, listed, first)
    call(probe.loss, probe.rows.trial, first, first + listed.size)
    for i in range(U(listed.size)):
        terms[i] = (value[U(first) + i] - terms[i]) * weight_of(weights, listed[i])


@inline
def _list_active_rows(probe: Probe, shard: int) -> int:
    rows, listed, active = probe.rows, probe.listed, probe.active
    start, leaf, in_bag = U(rows.cuts[shard]), rows.leaf, rows.in_bag
    end = start
    if probe.narrowing:
        for place in range(start, start + U(probe.n_listed[shard])):
            listed[end] = row = listed[place]
            end += U(active[leaf[row]])
    else:
        for place in range(start, U(rows.cuts[shard + 1])):
            listed[end] = place
            end += U(active[leaf[place]] & in_bag[place] if in_bag.size else active[leaf[place]])
    probe.n_listed[shard] = end - start
    return probe.n_listed[shard]


@routine
def probe_leaves(probe: Probe, shard: int, thread: int) -> None:
    limbs, terms, limit = probe.limbs[shard], probe.terms[thread], probe.limit
    leaf, scales, first = probe.rows.leaf, probe.scales, probe.rows.cuts[shard]
    for word in range(U(2 * probe.n_nodes)):
        limbs[word] = 0
    end = first + _list_active_rows(probe, shard)
    for start in range(first, end, BLOCK):
        listed = probe.listed[start : min(start + BLOCK, end)]
        call(probe.measure, probe, start, start + listed.size, thread)
        for i in range(U(listed.size)):
            node = U(leaf[listed[i]])
            coarse, fine = limbs_of(terms[i] * scales[node], limit)
            add_pair(limbs, U(2) * node, coarse, fine)
