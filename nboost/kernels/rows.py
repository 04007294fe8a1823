"""Passes over the training rows that every splitter shares."""

from nboost.kernels.draws import uniform
from nboost.kernels.fixed_point import left_over, magnitude_bits, to_int
from nboost.kernels.intrinsics import call
from nboost.kernels.jit import U, inline, routine
from nboost.kernels.loss_batch import LossBatch
from nboost.kernels.struct import (
    Bytes,
    Floats,
    Indices,
    Ints,
    Ints2,
    Ints3,
    Struct,
)

BLOCK = 512  # rows handled at a time, so that a loss's output is still in cache when it is read
COUNT_BITS = 14  # a pair's second word is d << COUNT_BITS | 1, so one add also counts the row
FAINT = 256.0  # a value of fewer units than this has lost too many digits
LARGEST_G, LARGEST_H, FLAT = range(3)
N_TOTALS = 5
SUM_G, SUM_D, SUM_ROWS, FAINT_G, FAINT_D = range(N_TOTALS)


class Rows(Struct):
    """The training rows. Shard s, a thread's usual share, is rows cuts[s]:cuts[s + 1]."""

    batch: LossBatch  # its g and h are times the weights once a sweep has stored them
    trial: LossBatch  # scratch: BLOCK rows for each thread
    streams: bool  # g and h pass through `trial` and are not stored
    weights: Floats  # empty when all are 1
    in_bag: Bytes  # empty when no rows are sampled
    leaf: Indices  # the node that each row reached in the latest tree
    cuts: Ints
    first_row: int  # this machine's first row, counted over a whole cluster
    derivatives: int  # the loss's routine; 0 when g and h are already there
    extremes: Ints3  # (shard, score, 3): LARGEST_G and LARGEST_H as bits, FLAT as a flag


class Pairs(Struct):
    """Each row's g and split denominator d = a h + b w in fixed point, for one tree."""

    rows: Rows
    words: Ints2  # (limb, 2 n)
    totals: Ints2  # (shard, N_TOTALS), padded
    score: int = 0
    limb: int = 0  # the one to fill
    a: float = 1.0
    b: float = 0.0
    absolute: bool = False  # use |h|
    g_scale: float = 1.0
    d_scale: float = 1.0
    fine_scale: float = 1.0
    derive: int = 0  # this and the next are the steps of a sweep; 0 leaves one out
    quantise: int = 0


@inline
def weight_of(weights: Floats, row: int) -> float:
    return weights[row] if weights.size else 1.0


@inline
def denominator(h: float, weight: float, a: float, b: float, absolute: bool) -> float:
    return a * (abs(h) if absolute else h) + b * weight


@inline
def lacks_curvature(g: float, h: float) -> bool:
    return (h < 0) | ((h == 0) & (g != 0))


@inline
def faintness(g: float, d: float) -> tuple[bool, bool]:
    """Whether a scaled g has lost its digits while d has not; and whether d has."""
    is_faint = abs(d) < FAINT
    return (abs(g) < FAINT) & (g != 0) & (not is_faint), is_faint & (d != 0)


@inline
def limb_of(value: float, fine: bool, fine_scale: float) -> int:
    return to_int(left_over(value) * fine_scale if fine else value)


@inline
def _copy(source: Floats, start: int, count: int, target: Floats, first: int) -> None:
    for i in range(U(count)):
        target[U(first) + i] = source[U(start) + i]


@routine
def derive(rows: Rows, start: int, count: int, first: int, shard: int) -> None:
    """Put g and h of `count` rows from `start` at `first`, and note their extremes."""
    stored, batch, weights = rows.batch, rows.trial if rows.streams else rows.batch, rows.weights
    # y, the scores and each column, in one loop so that the copy is compiled once.
    for part in range(2 + len(stored.columns) if rows.streams else 0):
        source = stored.columns[part - 2] if part > 1 else stored.scores[0] if part else stored.y
        target = batch.columns[part - 2] if part > 1 else batch.scores[0] if part else batch.y
        _copy(source, start, count, target, first)
    if rows.derivatives:
        call(rows.derivatives, batch, first, first + count)
    for score in range(len(batch.g)):
        g, h, found = batch.g[score][first:], batch.h[score][first:], rows.extremes[shard, score]
        if rows.derivatives and weights.size:
            for i in range(U(count)):
                g[i] *= weights[U(start) + i]
                h[i] *= weights[U(start) + i]
        largest_g, largest_h, flat = found[LARGEST_G], found[LARGEST_H], found[FLAT]
        for i in range(U(count)):
            largest_g = max(largest_g, magnitude_bits(g[i]))
            largest_h = max(largest_h, magnitude_bits(h[i]))
            flat |= lacks_curvature(g[i], h[i])
        found[LARGEST_G], found[LARGEST_H], found[FLAT] = largest_g, largest_h, flat


@inline
def _quantise(pairs: Pairs, start: int, count: int, first: int, shard: int, plain: bool) -> None:
    rows = pairs.rows
    batch = rows.trial if rows.streams else rows.batch
    g, h = batch.g[pairs.score][first:], batch.h[pairs.score][first:]
    words = pairs.words[pairs.limb][2 * start :]
    weights, in_bag = rows.weights[start:], rows.in_bag[start:]
    fine, fine_scale = not plain and pairs.limb > 0, pairs.fine_scale
    a, b, absolute = pairs.a, pairs.b, pairs.absolute
    g_scale, d_scale, totals = pairs.g_scale, pairs.d_scale, pairs.totals[shard]
    sum_g, sum_d, n_counted = totals[SUM_G], totals[SUM_D], totals[SUM_ROWS]
    faint_g, faint_d = totals[FAINT_G], totals[FAINT_D]
    for i in range(U(count)):
        row_g = g[i] * g_scale
        row_d = denominator(h[i], 1.0 if plain else weight_of(weights, i), a, b, absolute) * d_scale
        g_is_faint, d_is_faint = faintness(row_g, row_d)
        faint_g += g_is_faint
        faint_d += d_is_faint
        whole_g, whole_d = limb_of(row_g, fine, fine_scale), limb_of(row_d, fine, fine_scale)
        words[U(2) * i], words[U(2) * i + U(1)] = whole_g, (whole_d << COUNT_BITS) + 1
        counted = plain or in_bag.size == 0 or in_bag[i] != 0
        sum_g += whole_g if counted else 0
        sum_d += whole_d if counted else 0
        n_counted += counted
    totals[SUM_G], totals[SUM_D], totals[SUM_ROWS] = sum_g, sum_d, n_counted
    totals[FAINT_G], totals[FAINT_D] = faint_g, faint_d


@routine
def quantise(pairs: Pairs, start: int, count: int, first: int, shard: int) -> None:
    """Fill one limb of the rows' pairs, and add those in the bag to the totals."""
    _quantise(pairs, start, count, first, shard, False)


@routine
def quantise_plain(pairs: Pairs, start: int, count: int, first: int, shard: int) -> None:
    """The same for the coarse limb, without weights or a bag."""
    _quantise(pairs, start, count, first, shard, True)


@routine
def sweep(pairs: Pairs, shard: int, thread: int) -> None:
    """Derive, quantise or both. Only deriving needs the shard cut into blocks."""
    rows, end = pairs.rows, pairs.rows.cuts[shard + 1]
    block = BLOCK if pairs.derive else end + 1
    for start in range(rows.cuts[shard], end, block):
        count, first = min(block, end - start), thread * BLOCK if rows.streams else start
        if pairs.derive:
            call(pairs.derive, rows, start, count, first, shard)
        if pairs.quantise:
            call(pairs.quantise, pairs, start, count, first, shard)


class Bag(Struct):
    rows: Rows
    share: float
    key: int = 0


@routine
def draw_bag(bag: Bag, shard: int, thread: int) -> None:
    rows, share, key = bag.rows, bag.share, bag.key
    in_bag, first = rows.in_bag, U(rows.first_row)
    for i in range(U(rows.cuts[shard]), U(rows.cuts[shard + 1])):
        in_bag[i] = uniform(key, first + i) < share


class Update(Struct):
    scores: Floats
    leaf: Indices
    values: Floats  # by node
    cuts: Ints


@routine
def add_leaf_values(update: Update, shard: int, thread: int) -> None:
    scores, leaf, values = update.scores, update.leaf, update.values
    for i in range(U(update.cuts[shard]), U(update.cuts[shard + 1])):
        scores[i] += values[leaf[i]]


class LossPass(Struct):
    batch: LossBatch
    cuts: Ints  # in rows, or in groups for a loss over groups
    loss: int = 0


@routine
def apply_loss(job: LossPass, task: int, thread: int) -> None:
    block = job.cuts[task + 1] if job.batch.group_starts.size else BLOCK
    for start in range(job.cuts[task], job.cuts[task + 1], max(block, 1)):
        call(job.loss, job.batch, start, min(start + block, job.cuts[task + 1]))
