"""The best split of a node on one binned feature."""

from typing import Annotated, Any

from numpy.typing import NDArray

from nboost.kernels.bins import DOUBTED_SET, MAX_BINS
from nboost.kernels.draws import mix, uniform
from nboost.kernels.formulas import Sums
from nboost.kernels.gain_bound import hurdle_for, may_clear
from nboost.kernels.histogram import Histograms, run_place
from nboost.kernels.intrinsics import as_int, call
from nboost.kernels.jit import U, inline, routine
from nboost.kernels.routing import SET_WORDS
from nboost.kernels.scan import LIMB_CHANNELS, Run, fill_gains, node_to_scan, record_cut, run_value
from nboost.kernels.struct import Floats, Floats2, Ints, Ints2, Struct
from nboost.kernels.tree import CHANNELS, ROWS, SPLIT, D, G, may_split_on, whole

_FREE_LEVELS = 4.0  # the best set of this many fits noise about as well as the best threshold


class Search(Struct):
    histograms: Histograms
    candidates: Annotated[NDArray[Any], SPLIT, 2]  # (thread, node of the batch): the best so far
    scan_feature: int  # the routines below
    sort_levels: int  # 0 if no feature needs it
    smoothing: float  # in rows
    slack: float  # the share of a feature's best gain that its threshold may give up
    gains: Floats2  # this and the rest are scratch, by thread
    extra: Floats2  # (thread, channel)
    sorted_runs: Floats2  # (thread, 2 * LIMB_CHANNELS * MAX_BINS)
    keys: Ints2  # (thread, MAX_BINS)
    levels: Ints2  # (thread, MAX_BINS + 1): the node's codes in sorted order, then their number


@inline
def _in_bin(sums: Floats, start: int, code: int) -> float:
    return sums[start + code] - (sums[start + code - 1] if code else 0.0)


@inline
def level_key(g: float, d: float, total: Sums, smoothing: float, code: int) -> int:
    """An integer that orders as G / D does; the code in its low bits makes it distinct."""
    bits = as_int((g - d * (total.g / total.d)) / (d + smoothing * total.d / total.rows))
    return ((bits ^ ((bits >> 63) & (2**63 - 1))) & -MAX_BINS) + code


@inline
def gain_share(kind: int, n_levels: int) -> float:
    """How much of a gain counts. That from noise grows with the levels."""
    return min(_FREE_LEVELS / n_levels, 1.0) if kind == DOUBTED_SET else 1.0


@routine
def sort_levels(search: Search, node: int, origin: int, feature: int, thread: int) -> None:
    """Make a run of the node's levels in order of G / D; the best set is one of its cuts.

    Smoothing draws the ratio of a rare level towards the node's, and so towards the middle.
    """
    histograms, keys, levels = search.histograms, search.keys[thread], search.levels[thread]
    start, width = run_place(histograms, origin, feature)
    sums, total = histograms.memory, whole(histograms.partition.tree.sums[node])
    fine_unit = histograms.partition.tree.fine_unit
    fine = start + LIMB_CHANNELS * width if fine_unit else start
    smoothing, count = search.smoothing, 0
    for code in range(width):
        g, d = _in_bin(sums, start + G * width, code), _in_bin(sums, start + D * width, code)
        g += _in_bin(sums, fine + G * width, code) * fine_unit
        d += _in_bin(sums, fine + D * width, code) * fine_unit
        keys[count] = level_key(g, d, total, smoothing, code)
        count += _in_bin(sums, start + ROWS * width, code) > 0
    for index in range(count):  # counting smaller keys vectorises, and beats a sort at this size
        key, rank = keys[index], 0
        for other in range(U(count)):
            rank += keys[other] < key
        levels[rank] = key & (MAX_BINS - 1)
    levels[MAX_BINS], ordered = count, search.sorted_runs[thread]
    for channel in range(LIMB_CHANNELS * histograms.limbs):
        running = 0.0
        for rank in range(count):
            running += _in_bin(sums, start + channel * width, levels[rank])
            ordered[channel * width + rank] = running


@inline
def _flip(code_set: Any, code: int) -> None:
    code_set[code >> 6] ^= U(1) << U(code & 63)


@inline
def record_levels(split: Any, levels: Ints, cut: int, node_rows: float) -> None:
    """Levels that the node has not seen go with most of its rows."""
    most_go_left = 2 * split.left[ROWS] >= node_rows
    for word in range(SET_WORDS):
        split.code_set[word] = ~U(0) if most_go_left else U(0)
    for rank in range(levels[MAX_BINS]):
        if (rank <= cut) != most_go_left:
            _flip(split.code_set, levels[rank])


@inline
def record_range(split: Any, cut: int, missing_code: int) -> None:
    for word in range(SET_WORDS):
        codes = cut + 1 - 64 * word
        split.code_set[word] = ~U(0) if codes >= 64 else (U(1) << U(max(codes, 0))) - U(1)
    if split.missing_left:
        _flip(split.code_set, missing_code)


@inline
def draw_cut(gains: Floats, n_cuts: int, least: float, key: int, node: int, feature: int) -> int:
    """Any of the cuts that gain at least `least`."""
    draw, count = uniform(mix(key, -1 - node), feature), 0
    for index in range(U(n_cuts)):
        count += gains[index] >= least
    cut, to_pass = 0, int(draw * count)
    while (to_pass > 0) | (gains[cut] < least):
        to_pass -= gains[cut] >= least
        cut += 1
    return cut


@inline
def improves_on(best: Any, gain: float, feature: int) -> bool:
    """Ties go to the first feature, whichever is searched first."""
    return (gain > best.gain) | ((gain == best.gain) & (feature < best.feature))


@inline
def _candidate(search: Search, node: int, thread: int) -> Any:
    return search.candidates[thread, node - search.histograms.partition.tree.first_new]


@routine
def scan_feature(
    search: Search, node: int, origin: int, feature: int, missing_left: int, thread: int
) -> None:
    """Work out the gain of every cut, and keep the best if it improves on the candidate."""
    histograms, best = search.histograms, _candidate(search, node, thread)
    tree, coding = histograms.partition.tree, histograms.partition.bins.coding
    gains, extra, scanned = search.gains[thread], search.extra[thread], node_to_scan(tree, node)
    start, width = run_place(histograms, origin, feature)
    sums, last, share = histograms.memory[start:], coding.n_bins[feature] - 1, 1.0
    n_cuts = width  # cuts past the last bin leave no rows on the right
    if coding.is_set[feature]:
        call(search.sort_levels, search, node, origin, feature, thread)
        sums, n_cuts = search.sorted_runs[thread], search.levels[thread, MAX_BINS]
        share = gain_share(coding.is_set[feature], n_cuts)
    run, cut = Run(sums, width, tree.fine_unit), 0
    for channel in range(CHANNELS):
        extra[channel] = 0.0
        if missing_left:
            extra[channel] = scanned.sums[channel] - run_value(run, channel, last - 1)
    gain = fill_gains(run, n_cuts, extra, scanned, tree.choice.trends[feature], gains)
    if search.slack and improves_on(best, gain, feature) and not coding.is_set[feature]:
        cut = draw_cut(gains, n_cuts, (1 - search.slack) * gain, tree.choice.key, node, feature)
        gain = gains[cut]
    if improves_on(best, gain * share, feature):
        while gains[cut] != gain:
            cut += 1
        record_cut(best, gain * share, feature, run, cut, extra)
        best.threshold = coding.thresholds[coding.threshold_starts[feature] + cut]
        if coding.is_set[feature]:
            record_levels(best, search.levels[thread], cut, scanned.sums[ROWS])
        else:
            record_range(best, cut, last)


@routine
def search_features(
    search: Search, node: int, origin: int, first: int, end: int, thread: int
) -> None:
    """Scan those of the tree's features first:end that may improve on the thread's candidate."""
    histograms, best = search.histograms, _candidate(search, node, thread)
    tree, coding = histograms.partition.tree, histograms.partition.bins.coding
    scanned = node_to_scan(tree, node)
    hurdle = hurdle_for(scanned, best.gain, tree.fine_unit != 0)
    for feature in tree.choice.features[first:end]:
        if not may_split_on(tree, node, feature):
            continue
        start, width = run_place(histograms, origin, feature)
        run, last = Run(histograms.memory[start:], width, 0.0), coding.n_bins[feature] - 1
        is_set, ways, extra_g, extra_d = coding.is_set[feature] != 0, 1, 0.0, 0.0
        if coding.has_missing_bin[feature] and not is_set:
            ways += _in_bin(run.sums, ROWS * width, last) > 0
        for missing_left in range(ways):
            if missing_left:
                extra_g = _in_bin(run.sums, G * width, last)
                extra_d = _in_bin(run.sums, D * width, last)
            if is_set or may_clear(hurdle, run, extra_g, extra_d):
                call(search.scan_feature, search, node, origin, feature, missing_left, thread)
                hurdle = hurdle_for(scanned, best.gain, tree.fine_unit != 0)
