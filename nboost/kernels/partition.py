"""Which rows are in which node. Each shard keeps its own rows in order of node."""

from nboost.kernels.bins import MAX_BINS, Bins
from nboost.kernels.intrinsics import call
from nboost.kernels.jit import U, inline, routine
from nboost.kernels.lanes import part_lanes
from nboost.kernels.routing import code_goes_left
from nboost.kernels.simd import LANES
from nboost.kernels.struct import Bytes, Indices, Indices2, Ints, Ints3, Struct
from nboost.kernels.tree import NO_NODE, Tree

_FEWEST_FOR_LANES = 64


class Partition(Struct):
    tree: Tree
    bins: Bins
    cuts: Ints  # of the shards
    in_bag: Bytes  # empty, or a flag for each row
    bagged: int  # the flag of the rows that this partition holds
    leaf: Indices  # out
    # Even and odd depths take turns, so that a split moves each row once.
    order: Indices2
    spans: Ints3  # (shard, node, 2): where the node's rows lie in `order`
    sides: Indices2  # scratch (shard, code): 1 for left
    follow: int  # `move_rows`, for rows that take no part in growth; else 0


@inline
def place_of(partition: Partition, node: int, shard: int) -> tuple[int, slice]:
    """The index into `order` of the shard's rows in the node."""
    span = partition.spans[shard, node]
    return partition.tree.buds[node].depth & 1, slice(span[0], span[1])


@inline
def _is_partitioned(tree: Tree, parent: int) -> bool:
    """Rows are not moved into two children that will both stay leaves."""
    left = tree.buds[parent].left
    return (tree.buds[left].open | tree.buds[left + 1].open) != 0


@inline
def _list_root(partition: Partition, shard: int) -> None:
    order, in_bag, bagged = partition.order[0], partition.in_bag, partition.bagged
    start, stop = U(partition.cuts[shard]), U(partition.cuts[shard + 1])
    end = start if in_bag.size else stop
    if in_bag.size:
        for row in range(start, stop):
            order[end] = row
            end += U(in_bag[row] == bagged)
    else:
        for row in range(start, stop):
            order[row] = row
    partition.spans[shard, 0, 0], partition.spans[shard, 0, 1] = start, end


@inline
def _fetch_column(partition: Partition, feature: int, shard: int) -> int:
    """The row of `by_column` that holds the feature's codes for the shard."""
    bins = partition.bins
    if bins.spread:
        call(bins.spread, bins, feature, partition.cuts[shard], partition.cuts[shard + 1])
    return 0 if bins.spread else feature


@inline
def _split_rows(partition: Partition, parent: int, shard: int) -> None:
    tree, spans, sides = partition.tree, partition.spans[shard], partition.sides[shard]
    bud, split = tree.buds[parent], tree.splits[parent]
    code_set = split.code_set
    codes = partition.bins.by_column[_fetch_column(partition, split.feature, shard)]
    source, target = partition.order[bud.depth & 1], partition.order[~bud.depth & 1]
    start, stop = spans[parent, 0], spans[parent, 1]
    front, back = U(start), U(stop - 1)
    rest = U(start)
    if stop - start >= _FEWEST_FOR_LANES:
        for code in range(U(MAX_BINS)):
            sides[code] = code_goes_left(code, code_set)
        while rest + U(2 * LANES) <= U(stop):
            pattern = U(0)
            for lane in range(LANES - 1, -1, -1):
                pattern += pattern + U(sides[codes[source[rest + U(lane)]]])
            n_left = part_lanes(source, rest, pattern, target, front, back)
            front, back, rest = front + n_left, back + n_left - U(LANES), rest + U(LANES)
    for place in range(rest, U(stop)):  # write to both ends and advance one: no branch
        row = source[place]
        goes_left = U(code_goes_left(codes[row], code_set))
        target[front] = target[back] = row
        front += goes_left
        back += goes_left - U(1)
    spans[bud.left, 0], spans[bud.left, 1] = start, front
    spans[bud.left + 1, 0], spans[bud.left + 1, 1] = front, stop


@routine
def move_rows(partition: Partition, shard: int, first: int, end: int) -> None:
    """Give the nodes first:end their rows."""
    tree = partition.tree
    if first == 0:
        _list_root(partition, shard)
    for left in range(max(first, 1), end, 2):
        if _is_partitioned(tree, tree.buds[left].parent):
            _split_rows(partition, tree.buds[left].parent, shard)


@routine
def label_rows(partition: Partition, shard: int, thread: int) -> None:
    """Write down each row's leaf. Rows that took no part in growth go down the tree first."""
    tree, leaf = partition.tree, partition.leaf
    if partition.follow:
        call(partition.follow, partition, shard, 0, tree.n_nodes)
    for node in range(tree.n_nodes):
        bud, split = tree.buds[node], tree.splits[node]
        if bud.left == NO_NODE:
            if node == 0 or _is_partitioned(tree, bud.parent):
                for row in partition.order[place_of(partition, node, shard)]:
                    leaf[row] = node
        elif not _is_partitioned(tree, node):
            codes = partition.bins.by_column[_fetch_column(partition, split.feature, shard)]
            right, code_set = bud.left + 1, split.code_set
            for row in partition.order[place_of(partition, node, shard)]:
                leaf[row] = right - code_goes_left(codes[row], code_set)
