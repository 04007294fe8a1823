import itertools
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import sparse

from nboost.data.features import DenseFeatures, SparseFeatures
from nboost.kernels.routing import LEAF
from nboost.kernels.walk import IN_FLIGHT
from nboost.model.blocks import share_rows
from nboost.model.predictor import Predictor
from nboost.model.walker import FEW_ROWS
from tests.model.forests import naive_leaves, naive_raw, random_forest, random_rows, sieved

NUMBERS = (0,) * 4
SHAPES = {
    "mixed": {},
    "no trees": {"n_trees": 0},
    "single leaves": {"n_leaves": 1},
    "stumps": {"n_leaves": 2, "shape": "balanced"},
    "depth 10": {"n_trees": 2, "n_leaves": 1024, "shape": "balanced"},
    "irregular": {"n_trees": 5, "n_leaves": 600},
    "chains": {"n_leaves": 40, "shape": "chain"},
    "classes": {"n_trees": 15, "n_scores": 3},
    "vector leaves": {"n_scores": 3, "width": 3},
}


def assert_paths_agree(forest, features):
    predictor = Predictor(forest)
    scores, leaves = sieved(forest, features)
    np.testing.assert_array_equal(leaves, predictor.leaves(features, 1))
    assert scores.tobytes() == predictor.raw(features, 1).tobytes()
    assert "_sieve" not in vars(predictor)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
def test_both_paths_give_the_naive_bits(shape, dtype):
    forest, features = random_forest(1, **shape), random_rows(2, 2500, dtype=dtype)
    few = features.take(slice(60))
    np.testing.assert_array_equal(Predictor(forest).leaves(few, 1), naive_leaves(forest, few))
    assert Predictor(forest).raw(few, 1).tobytes() == naive_raw(forest, few).tobytes()
    assert_paths_agree(forest, features)


@pytest.mark.parametrize("n_rows", [1, 2, FEW_ROWS])
@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
def test_a_few_rows_of_a_matrix_give_the_naive_bits(shape, n_rows):
    forest, columns = random_forest(1, levels=NUMBERS, **shape), random_rows(2, n_rows, NUMBERS)
    predictor, matrix = Predictor(forest), np.column_stack(columns.values)
    for rows in matrix, np.column_stack([matrix, matrix]):  # all columns are read, or only some
        assert predictor.raw_of_few(rows).tobytes() == naive_raw(forest, columns).tobytes()
        leaves = predictor.leaves(DenseFeatures(rows), 1)
        np.testing.assert_array_equal(leaves, naive_leaves(forest, columns))


@pytest.mark.parametrize("n_rows", [0, -1, 2**55])
def test_a_walk_ends_at_its_leaf_whatever_else_the_nodes_say(n_rows):
    forest, features = random_forest(0, 2 * IN_FLIGHT + 1), random_rows(0, 3)
    forest.nodes["rows"][1:] = n_rows
    is_leaf = forest.nodes["feature"] == LEAF
    for name, junk in {"left": 2**30, "code_set": 2**30, "threshold": np.nan}.items():
        forest.nodes[name][is_leaf] = junk
    assert Predictor(forest).raw(features, 1).tobytes() == naive_raw(forest, features).tobytes()


@pytest.mark.parametrize("seed", range(30))
def test_paths_agree_on_random_forests(seed):
    assert_paths_agree(random_forest(seed, 9, 3 + 5 * seed), random_rows(seed, 1 + 97 * seed))


def test_the_largest_tree_that_the_sieve_takes():
    forest = random_forest(0, 1, 2**14, NUMBERS, shape="chain")
    splits = np.flatnonzero(forest.nodes["feature"] >= 0)
    # Each split peels off one interval of the first column, so that deep leaves are reached.
    goes_on_left = forest.nodes["feature"][forest.nodes["left"][splits]] >= 0
    forest.nodes["feature"][splits] = 0
    forest.nodes["threshold"][splits] = np.where(
        goes_on_left, -np.cumsum(goes_on_left) + 8192.5, np.cumsum(~goes_on_left) - 0.5
    )
    features = DenseFeatures(np.arange(0.0, 8200, 20)[:, None].repeat(4, 1))
    assert len(np.unique(Predictor(forest).leaves(features, 1))) > 400
    assert_paths_agree(forest, features)


@pytest.mark.parametrize(
    "spread",
    [
        lambda z: np.exp(8 * z),
        lambda z: np.sinh(60 * z),
        lambda z: np.tanh(z) * 1.79e308,
        lambda z: z * 1e-320,
        lambda z: 1.7e9 + z * 1e-5,
        lambda z: np.where(z > 0, np.inf, -np.inf),
    ],
    ids=["long tail", "two tails", "huge", "subnormal", "offset", "infinite"],
)
def test_bins_are_exact_for_thousands_of_thresholds_at_any_scale(spread):
    forest, rng = random_forest(0, 400, 8, (0, 0), shape="balanced"), np.random.default_rng(0)
    cuts = forest.nodes["threshold"][:] = spread(rng.normal(size=len(forest.nodes)))
    near = [cuts, np.nextafter(cuts, np.inf), np.nextafter(cuts, -np.inf)]
    pool = np.concatenate([*near, [np.nan, np.inf, -np.inf, 0.0] * 50])
    assert_paths_agree(forest, DenseFeatures(rng.choice(pool, (2000, 2))))


def test_a_row_has_the_same_bits_alone_in_a_batch_and_on_any_threads():
    forest, features = random_forest(3, 120, n_scores=2), random_rows(4, 40_000)
    margin = np.random.default_rng(0).normal(size=(2, 40_000))
    predictor = Predictor(forest)
    batch = predictor.raw(features, 1, margin)
    assert "_sieve" in vars(predictor)
    for n_jobs, rows in itertools.product([2, 3], [slice(7, 8), slice(100, 2000), slice(None)]):
        scores = Predictor(forest).raw(features.take(rows), n_jobs, margin[:, rows])
        assert scores.tobytes() == batch[:, rows].tobytes()
    expected = naive_raw(forest, features.take(slice(5)), margin[:, :5])
    np.testing.assert_array_equal(batch[:, :5], expected)


def test_small_batches_add_up_to_the_sieve():
    predictor, features = Predictor(random_forest(3, 120)), random_rows(4, 200)
    walked = predictor.raw(features, 1)
    assert "_sieve" not in vars(predictor)
    assert {predictor.raw(features, 1).tobytes() for _ in range(50)} == {walked.tobytes()}
    assert "_sieve" in vars(predictor)


def test_a_tree_too_large_for_the_sieve_is_walked():
    forest = random_forest(0, 1, 2**14 + 1, NUMBERS, shape="balanced")
    predictor = Predictor(forest.concatenate(random_forest(1, 120, 2, NUMBERS)))
    features = random_rows(0, 10_000, NUMBERS)
    expected = naive_raw(predictor.forest, features.take(slice(20)))
    np.testing.assert_array_equal(predictor.raw(features, 2)[:, :20], expected)
    assert "_sieve" not in vars(predictor)


def test_every_layout_gives_the_same_scores():
    forest, columns = random_forest(5, levels=NUMBERS), random_rows(6, 300, NUMBERS)
    matrix, expected = np.column_stack(columns.values), naive_raw(forest, columns)
    frozen = matrix.copy()
    frozen.flags.writeable = False
    for values in frozen, np.asfortranarray(matrix), matrix[::-1].repeat(2, 1)[::-1, ::2]:
        np.testing.assert_array_equal(Predictor(forest).raw(DenseFeatures(values), 1), expected)
        np.testing.assert_array_equal(sieved(forest, DenseFeatures(values))[0], expected)


def test_a_million_sparse_columns():
    forest = random_forest(7, 40, levels=NUMBERS)
    matrix = np.column_stack(random_rows(8, 5000, NUMBERS).values)
    matrix[np.random.default_rng(0).random(matrix.shape) < 0.6] = 0.0
    expected = Predictor(forest).raw(DenseFeatures(matrix), 1)
    forest.feature_columns[:] = [3, 70, 500_000, 999_998]
    narrow = sparse.csr_array(np.column_stack([np.ones(5000), matrix, np.ones(5000)]))
    indices = np.array([0, *forest.feature_columns, 999_999])[narrow.indices]
    wide = sparse.csr_array((narrow.data, indices, narrow.indptr), (5000, 1_000_000))
    np.testing.assert_array_equal(Predictor(forest).raw(SparseFeatures(wide), 2), expected)


@pytest.mark.parametrize(("n_scores", "width"), [(1, 1), (3, 1), (3, 3)])
def test_each_stage_is_the_forest_cut_at_that_round(n_scores, width):
    forest, features = random_forest(9, 72, n_scores=n_scores, width=width), random_rows(10, 50)
    margin = np.random.default_rng(0).normal(size=(n_scores, 50))
    stages = list(Predictor(forest).staged(features, 1, margin))
    assert len(stages) == 72 * width // n_scores
    for rounds, stage in enumerate(stages, 1):
        head = forest.first_trees(rounds * forest.trees_per_round)
        assert stage.tobytes() == Predictor(head).raw(features, 1, margin).tobytes()


@pytest.mark.parametrize("n_rows", [1, 700, 12_000])
def test_one_predictor_serves_several_threads(n_rows):
    forest, batches = random_forest(0, 100), [random_rows(seed, n_rows) for seed in range(8)]
    shared = Predictor(forest)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda batch: shared.raw(batch, 2), batches))
    for batch, scores in zip(batches, results, strict=True):
        np.testing.assert_array_equal(scores, Predictor(forest).raw(batch, 1))


def test_a_copied_predictor_holds_no_addresses():
    predictor, features = Predictor(random_forest(0)), random_rows(0, 5)
    expected = predictor.raw(features, 1)
    copy = pickle.loads(pickle.dumps(predictor))
    assert "_walker" not in vars(copy)
    np.testing.assert_array_equal(copy.raw(features, 1), expected)


def test_no_rows_and_too_few_columns():
    predictor = Predictor(random_forest(0))
    assert predictor.raw(random_rows(0, 0), 2).shape == (1, 0)
    with pytest.raises(ValueError, match="reads 5 columns, not 4"):
        predictor.raw(random_rows(0, 3, NUMBERS), 1)


@pytest.mark.parametrize("n_jobs", [1, 3])
def test_an_interrupt_abandons_the_remaining_rows(n_jobs):
    begun = []

    def work(start, stop):
        begun.append(start)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        share_rows(work, 1000, 1, n_jobs)
    assert len(begun) <= n_jobs
