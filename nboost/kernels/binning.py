"""Choosing bin thresholds from a sorted sample, and coding rows with them."""

import math
import sys

from nboost.kernels.bins import Bins, Coding
from nboost.kernels.columns import Columns, read_values
from nboost.kernels.jit import U, inline, kernel, routine
from nboost.kernels.lanes import count_below
from nboost.kernels.simd import LANES
from nboost.kernels.struct import Bytes, Floats, Floats2, Ints, Ints2, Struct

BLOCK = 256
STRETCH = 2 * LANES  # thresholds that are compared at once
_LARGEST = sys.float_info.max


@inline
def threshold_between(low: float, high: float) -> float:
    """The midpoint, or the nearest thing to it that keeps low left and high right."""
    middle = 0.5 * low + 0.5 * min(high, _LARGEST)
    return middle if low <= middle < high else low


@inline
def _room(coding: Coding, feature: int) -> slice:
    return slice(coding.threshold_starts[feature], coding.threshold_starts[feature + 1])


class Sample(Struct):
    """Sorted values, NaN last, of some features; overwritten with their distinct values."""

    values: Floats
    starts: Ints  # (features + 1,)
    more_zeros: Ints  # by feature: how many besides those among its values
    features: Ints
    counts: Ints  # scratch, as long as one feature's values
    coding: Coding
    only_values: Floats  # out, as Coder.only_values


@inline
def _count_distinct(values: Floats, counts: Ints, n_present: int) -> int:
    """Move the distinct values to the front; counts[i] is how many values are up to the i-th."""
    last, previous = U(0), values[0] if n_present else 0.0
    for i in range(U(n_present)):
        value = values[i]
        last += U(value != previous)
        values[last], counts[last], previous = value, i + U(1), value
    return int(last) + 1 if n_present else 0


@inline
def _count_of(counts: Ints, index: int) -> int:
    return counts[index] - (counts[index - 1] if index else 0)


@inline
def _stands_alone(value: float, count: int, common: float) -> bool:
    return (count >= common) | (value == 0) | (abs(value) == math.inf)


@inline
def _must_cut_after(values: Floats, counts: Ints, index: int, common: float) -> bool:
    starts_own_bin = _stands_alone(values[index + 1], _count_of(counts, index + 1), common)
    return starts_own_bin | (values[index] == 0) | (values[index] == -math.inf)


@inline
def _is_ordinary_stretch(values: Floats, counts: Ints, first: int, end: int, common: float) -> bool:
    """Whether STRETCH values from `first`, and the next, can be passed over together."""
    last = first + STRETCH
    if first == 0 or first % STRETCH or last >= end - 1:
        return False
    return counts[last] - counts[first - 1] < common and (values[first] > 0 or values[last] < 0)


@inline
def _cut_evenly(values: Floats, counts: Ints, n_distinct: int, n_bins: int, out: Floats) -> int:
    """Give common values, zero and infinities a bin each; share the others out evenly."""
    common = counts[n_distinct - 1] / n_bins
    shared_rows, shared_bins, owed, wished = 0, n_bins, 0, 0
    i = 0
    while i < n_distinct:
        if _is_ordinary_stretch(values, counts, i, n_distinct, common):
            shared_rows += counts[i + STRETCH - 1] - counts[i - 1]
            i += STRETCH
            continue
        alone = _stands_alone(values[i], _count_of(counts, i), common)
        shared_bins -= alone
        shared_rows += 0 if alone else _count_of(counts, i)
        if i + 1 < n_distinct:
            needed = _must_cut_after(values, counts, i, common)
            owed, wished = owed + needed, wished + (needed | alone)
        i += 1
    n_cuts = filled = i = 0
    while i < n_distinct - 1:
        if _is_ordinary_stretch(values, counts, i, n_distinct, common):
            fuller = filled + counts[i + STRETCH - 1] - counts[i - 1]
            if fuller * shared_bins < shared_rows:
                filled, i = fuller, i + STRETCH
                continue
        alone = _stands_alone(values[i], _count_of(counts, i), common)
        needed = _must_cut_after(values, counts, i, common)
        filled += 0 if alone else _count_of(counts, i)
        owed, wished = owed - needed, wished - (needed | alone)
        # Cuts are kept back for an infinity first, then to open and to close common values' bins.
        kept = owed if alone else wished
        if needed:
            kept = int(values[i + 1] < values[n_distinct - 1] == math.inf)
        if (needed | alone | (filled * shared_bins >= shared_rows)) and n_cuts + kept < n_bins - 1:
            out[n_cuts] = threshold_between(values[i], values[i + 1])
            n_cuts += 1
            shared_bins -= not alone
            shared_rows, filled = shared_rows - filled, 0
        i += 1
    return n_cuts + 1


@kernel
def choose_thresholds(sample: Sample, max_bin: int) -> None:
    coding, counts = sample.coding, sample.counts
    for index in range(sample.features.size):
        feature = sample.features[index]
        values = sample.values[sample.starts[index] : sample.starts[index + 1]]
        room = _room(coding, feature)
        thresholds, only_values = coding.thresholds[room], sample.only_values[room]
        n_present = values.size
        while n_present and math.isnan(values[n_present - 1]):
            n_present -= 1
        has_missing = n_present < values.size
        n_distinct = _count_distinct(values, counts, n_present)
        for i in range(U(n_distinct if sample.more_zeros[index] else 0)):
            counts[i] += sample.more_zeros[index] * (values[i] >= 0)
        n_bins = min(max_bin, thresholds.size - has_missing)
        for code in range(thresholds.size):
            thresholds[code], only_values[code] = math.inf, math.nan
        if n_distinct <= n_bins:
            n_bins = max(n_distinct, 1)
            only_values[0] = values[0] if n_distinct else _LARGEST  # so that any value surprises
            for code in range(1, n_distinct):
                thresholds[code - 1] = threshold_between(values[code - 1], values[code])
                only_values[code] = values[code]
        else:
            n_bins = _cut_evenly(values, counts, n_distinct, n_bins, thresholds)
        coding.n_bins[feature], coding.has_missing_bin[feature] = n_bins + has_missing, has_missing


class Coder(Struct):
    source: Columns
    bins: Bins
    features: Ints  # those to code
    only_values: Floats  # laid out as the thresholds: each bin's one value; NaN if bins hold many
    surprised: Bytes  # out, by feature, unless empty: a value that deserved a bin was not sampled
    values: Floats2  # scratch (thread, BLOCK)
    codes: Ints2  # scratch (thread, BLOCK)
    rows_per_task: int


@inline
def find_codes(coding: Coding, feature: int, values: Floats, codes: Ints, count: int) -> None:
    thresholds, last = coding.thresholds[_room(coding, feature)], coding.n_bins[feature] - 1
    for i in range(U(count)):
        codes[i] = 0
    for end in range(STRETCH, last + 1, STRETCH):  # first the stretch, for all the rows at once
        bound = thresholds[end - 1]
        for i in range(U(count)):
            codes[i] += STRETCH * (bound < values[i])
    for i in range(U(count)):
        code = codes[i] + count_below(thresholds, codes[i], values[i])
        codes[i] = last if math.isnan(values[i]) else code


@inline
def _known_of(coder: Coder, feature: int) -> tuple[Floats, Floats, int, int]:
    coding = coder.bins.coding
    room, n_bins = _room(coding, feature), coding.n_bins[feature]
    return coding.thresholds[room], coder.only_values[room], n_bins, coding.has_missing_bin[feature]


@inline
def has_surprise(
    known: tuple[Floats, Floats, int, int], values: Floats, codes: Ints, count: int
) -> bool:
    thresholds, only_values, n_bins, has_missing_bin = known
    below_top = thresholds[max(n_bins - has_missing_bin - 2, 0)]
    known_low = -math.inf if thresholds[0] == -math.inf else -_LARGEST
    known_high = math.inf if _LARGEST / 4 < below_top < math.inf else _LARGEST
    missing = unseen = 0
    if math.isnan(only_values[0]):
        for i in range(U(count)):
            missing |= math.isnan(values[i])
            unseen |= (values[i] < known_low) | (values[i] > known_high)
    else:
        for i in range(U(count)):
            missing |= math.isnan(values[i])
            unseen |= abs(values[i] - only_values[U(codes[i])]) > 0
    return unseen != 0 or (missing != 0 and not has_missing_bin)


@routine
def code_rows(coder: Coder, task: int, thread: int) -> None:
    bins, values, codes = coder.bins, coder.values[thread], coder.codes[thread]
    coding, stride, first = bins.coding, bins.stride, task * coder.rows_per_task
    end = min(first + coder.rows_per_task, bins.by_column.shape[1])
    for start in range(first, end, BLOCK):
        count = min(BLOCK, end - start)
        for feature in coder.features:
            read_values(coder.source, coding.columns[feature], start, count, values)
            table, table_end = coding.table_starts[feature], coding.table_starts[feature + 1]
            if table < table_end:
                for i in range(U(count)):
                    place = table_end - 1 if math.isnan(values[i]) else table + int(values[i])
                    codes[i] = coding.tables[U(place)]
            else:
                find_codes(coding, feature, values, codes, count)
                checks = coder.surprised.size > 0
                if checks and has_surprise(_known_of(coder, feature), values, codes, count):
                    coder.surprised[feature] = 1
            column = bins.by_column[feature]
            for i in range(U(count)):
                column[U(start) + i] = codes[i]
            if len(bins.by_row):
                tile, place = bins.by_row[feature // bins.tile], feature % bins.tile
                for i in range(count):
                    tile[U((start + i) * stride + place)] = codes[U(i)]
