import _thread
import signal
import threading

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_diabetes, load_digits, make_hastie_10_2
from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier, BaggingRegressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

import nboost as nb
from nboost.training import exact
from tests.training.split_oracle import awkward_table, best_gain, partitions, visit

CRITERIA = ["squared_error", "gini", "entropy", "gain_ratio"]


def tree(criterion, **settings):
    kind = nb.TreeRegressor if criterion == "squared_error" else nb.TreeClassifier
    return kind(criterion=criterion, **settings)


def risk(criterion, y, w):
    if criterion == "squared_error":
        return w @ (y - np.average(y, weights=w)) ** 2
    shares = np.array([w[y == label].sum() for label in set(y)]) / w.sum()
    return w.sum() * (1 - shares @ shares if criterion == "gini" else -shares @ np.log2(shares))


def gain(criterion, y, w, left):
    sides = risk(criterion, y[left], w[left]) + risk(criterion, y[~left], w[~left])
    return risk(criterion, y, w) - sides


@parametrize_with_checks([tree(criterion) for criterion in CRITERIA])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_the_fish_example():
    X = np.array([[1, 1], [1, 1], [1, 0], [0, 1], [0, 1]])
    y, gini = ["yes", "yes", "no", "no", "no"], 12 / 25
    for column, expected in enumerate([4 / 15, 2 / 5]):
        root = nb.TreeClassifier().fit(X[:, [column]], y).forest_.nodes[0]
        assert gini - root["gain"] / 5 == pytest.approx(expected)
    model = nb.TreeClassifier().fit(X, y)
    assert model.forest_.nodes["feature"][0] == 0
    assert (model.get_depth(), model.get_n_leaves(), model.predict(X).tolist()) == (2, 3, y)


@settings(max_examples=120, deadline=None, derandomize=True, database=None)
@given(
    seed=st.integers(0, 2**32),
    n_rows=st.integers(1, 40),
    criterion=st.sampled_from(CRITERIA[:3]),
    min_rows=st.integers(1, 3),
    sparse=st.booleans(),
    weighted=st.booleans(),
)
def test_every_split_is_the_oracles_best(seed, n_rows, criterion, min_rows, sparse, weighted):
    rng = np.random.default_rng(seed)
    X, y = awkward_table(rng, n_rows, 3), rng.integers(0, 2 + seed % 3, n_rows)
    w = rng.uniform(0.1, 2, n_rows) if weighted else np.ones(n_rows)
    model = tree(criterion, min_samples_leaf=min_rows)
    model.fit(scipy.sparse.csr_array(X) if sparse else X, y, w if weighted else None)
    for index, _, rows, left in visit(model.forest_.nodes, X):

        def gain_of(left, rows=rows):
            if min(left.sum(), (~left).sum()) >= min_rows:
                return gain(criterion, y[rows], w[rows], left)

        targets = y[rows, None] if criterion == "squared_error" else y[rows, None] == np.unique(y)
        assert_allclose(model.forest_.values[index], w[rows] @ targets / w[rows].sum(), atol=1e-12)
        best, is_pure = best_gain(X[rows], gain_of), len(set(y[rows])) == 1
        assert (left is None) == (best is None or is_pure)
        if left is not None:
            assert gain_of(left) == pytest.approx(best, abs=1e-8)
            assert model.forest_.nodes["gain"][index] == pytest.approx(best, abs=1e-8)


def test_gain_ratio_chooses_as_c45_does():
    differs_from_entropy = 0
    for seed in range(30):
        rng = np.random.default_rng(seed)
        X, y, w = rng.normal(size=(40, 6)), rng.integers(0, 3, 40), rng.uniform(0.5, 2, 40)
        cuts = [max(partitions(x), key=lambda left: gain("entropy", y, w, left)) for x in X.T]
        gains = np.array([gain("entropy", y, w, left) for left in cuts])
        ratios = gains / [risk("entropy", left, w) for left in cuts]
        root = tree("gain_ratio", max_depth=1).fit(X, y, w).forest_.nodes[0]
        assert root["feature"] == np.argmax(ratios * (gains >= gains.mean()))
        differs_from_entropy += root["feature"] != gains.argmax()
    assert differs_from_entropy


@pytest.mark.parametrize("criterion", CRITERIA[:3])
@pytest.mark.parametrize(
    "limits",
    [
        {"max_depth": 4, "min_samples_leaf": 8},
        {"max_leaves": 12, "min_samples_leaf": 0.02},
        {"min_samples_split": 60, "min_samples_leaf": 8},
        {"min_weight_fraction_leaf": 0.03},
        {"ccp_alpha": 0.01, "min_samples_leaf": 8},
    ],
)
def test_matches_scikit_learn(criterion, limits):
    is_regression = criterion == "squared_error"
    X, y = (load_diabetes if is_regression else load_digits)(return_X_y=True)
    X, y = X.astype(np.float32), y / 100 if is_regression else y
    # Weights with exact sums: rounding makes scikit-learn split pure nodes.
    w = np.random.default_rng(0).integers(2**19, 2**21, len(y)) / 2**20
    named = {name.replace("max_leaves", "max_leaf_nodes"): value for name, value in limits.items()}
    kind = DecisionTreeRegressor if is_regression else DecisionTreeClassifier
    ours, theirs = tree(criterion, **limits), kind(criterion=criterion, random_state=0, **named)
    method = "predict" if is_regression else "predict_proba"
    assert_allclose(*(getattr(m.fit(X, y, w), method)(X) for m in (ours, theirs)), atol=1e-9)
    assert (ours.get_depth(), ours.get_n_leaves()) == (theirs.get_depth(), theirs.get_n_leaves())
    paths = [model.cost_complexity_pruning_path(X, y, w) for model in (ours, theirs)]
    for name in "ccp_alphas", "impurities":
        assert_allclose(paths[0][name], paths[1][name], atol=1e-9)


def test_two_classes_are_pruned_as_in_scikit_learn():
    X, y = make_hastie_10_2(500, random_state=0)
    X, w = X.astype(np.float32), np.random.default_rng(0).integers(2**19, 2**21, 500) / 2**20
    ours, theirs = (
        kind(max_depth=4, min_samples_leaf=8).cost_complexity_pruning_path(X, y, w)
        for kind in (nb.TreeClassifier, DecisionTreeClassifier)
    )
    assert_allclose([*ours.values()], [*theirs.values()], atol=1e-9)


def test_each_alpha_of_the_path_gives_its_tree():
    X, y = load_diabetes(return_X_y=True)
    path = nb.TreeRegressor(max_depth=4).cost_complexity_pruning_path(X, y)
    for alpha, impurity in zip(path.ccp_alphas, path.impurities, strict=True):
        model = nb.TreeRegressor(max_depth=4, ccp_alpha=alpha).fit(X, y)
        assert np.mean((model.predict(X) - y) ** 2) == pytest.approx(impurity)
    assert model.get_n_leaves() == 1


@pytest.mark.parametrize("criterion", CRITERIA)
def test_splits_without_gain_are_taken_but_pure_nodes_are_left(criterion):
    X = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    assert_array_equal(tree(criterion).fit(X, [0, 1, 1, 0]).predict(X), [0, 1, 1, 0])
    lone_leaf = tree(criterion).fit(X, [3] * 4)
    assert (lone_leaf.get_n_leaves(), lone_leaf.get_depth(), lone_leaf.predict(X)[0]) == (1, 0, 3)


@pytest.mark.parametrize("scale", [1e-200, 1, 1e200])
def test_offsets_outliers_and_scales_cost_no_digits(scale):
    X = np.arange(300.0)[:, None]
    y = scale * np.select([X[:, 0] < 70, X[:, 0] < 100, X[:, 0] < 223], [0, 1e-9, 1e12], 1e12 + 1)
    model = nb.TreeRegressor().fit(X, y, np.full(300, 1 / scale))
    assert model.get_n_leaves() == 4
    assert_array_equal(model.predict(X), y)


@pytest.mark.parametrize("criterion", CRITERIA[:3])
def test_the_best_set_of_levels_is_found(criterion):
    rng = np.random.default_rng(0)
    codes = rng.integers(-1, 6, 300)
    y, w = (rng.random(300) < rng.random(7)[codes]).astype(int), rng.uniform(0.5, 2, 300)
    X = pd.DataFrame({"kind": pd.Categorical.from_codes(codes, list("abcdef"))})
    best = max(gain(criterion, y, w, (chosen >> (codes + 1)) & 1 > 0) for chosen in range(1, 127))
    left = tree(criterion, max_depth=1).fit(X, y, w).apply(X) == 1
    assert gain(criterion, y, w, left) == pytest.approx(best)


@pytest.mark.parametrize("criterion", CRITERIA)
def test_a_frame_is_learnt_in_full_on_any_threads_and_saved(criterion, tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(9000, 11))).add_prefix("x")
    X = X.mask(rng.random(X.shape) < 0.1).assign(kind=rng.choice([*"abcdefg", None], 9000))
    y = pd.factorize(X["kind"])[0] % 4 + (X["x0"] > rng.normal(size=9000))
    one, three = (tree(criterion, max_features=4, n_jobs=n).fit(X, y) for n in (1, 3))
    assert_array_equal(one.forest_.nodes, three.forest_.nodes)
    one.save(tmp_path / "tree.nboost")
    loaded = nb.load(tmp_path / "tree.nboost")
    assert_array_equal(loaded.predict(X), y)
    assert loaded.get_params() == one.get_params()
    assert loaded.tree_to_text(max_depth=2) == one.tree_to_text(max_depth=2)


def test_unseen_nan_goes_with_most_rows():
    X = np.arange(5.0)[:, None]
    for y in [0, 1, 1, 1, 1], [1, 1, 1, 1, 0]:
        assert nb.TreeClassifier().fit(X, y).predict([[np.nan]])[0] == 1


def test_a_node_looks_past_features_that_cannot_split_it():
    X, roots = np.zeros((6, 40)), set()
    X[:, 7] = X[:, 8] = np.arange(6)
    for seed in range(12):
        model = nb.TreeClassifier(max_features=1, random_state=seed).fit(X, [0, 1] * 3)
        assert model.score(X, [0, 1] * 3) == 1
        roots.add(model.forest_.nodes["feature"][0])
    assert roots == {7, 8}


def test_class_weights_multiply_sample_weights():
    model = nb.TreeClassifier(class_weight={"a": 1, "b": 6})
    model.fit(np.zeros((3, 1)), ["a", "a", "b"], [1, 1, 0.5])
    assert_allclose(model.predict_proba([[0]]), [[0.4, 0.6]])


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("criterion", "mae"),
        ("max_depth", 0),
        ("max_features", "all"),
        ("max_features", 1.5),
        ("min_samples_leaf", 0),
        ("min_samples_split", 1),
        ("ccp_alpha", -1),
        ("n_jobs", 0),
    ],
)
def test_bad_settings_are_named(name, value):
    with pytest.raises(ValueError, match=name):
        nb.TreeClassifier(**{name: value}).fit([[0], [1]], [0, 1])


@pytest.mark.parametrize("wakes", [True, False])  # a signal just before a wait does not end it
@pytest.mark.parametrize("n_rows", [5_000, 40_000])  # below and above one pause's worth
def test_ctrl_c_ends_growth_early(monkeypatch, n_rows, wakes):
    grow, sizes = exact.grow, []

    def interrupted(tree, *rest):
        paused = grow(tree, *rest)
        sizes.append(tree.n_nodes)
        if len(sizes) == 1 and wakes:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        elif len(sizes) == 1:
            _thread.interrupt_main()
        return paused

    monkeypatch.setattr(exact, "grow", interrupted)
    monkeypatch.setattr(exact, "_CELLS_BETWEEN_PAUSES", 30 * 10_000)
    rng, threads = np.random.default_rng(0), threading.active_count()
    with pytest.raises(KeyboardInterrupt):
        nb.TreeRegressor(n_jobs=2).fit(rng.random((n_rows, 30)), rng.random(n_rows))
    assert sizes[-1] < n_rows  # half of the full tree's nodes
    assert threading.active_count() == threads


def test_adaboost_matches_scikit_learns_stumps():
    X, y = make_hastie_10_2(4000, random_state=0)
    X = X.astype(np.float32)
    ours, theirs = (
        AdaBoostClassifier(stump, n_estimators=150, random_state=0).fit(X[:2000], y[:2000])
        for stump in (nb.TreeClassifier(max_depth=1), DecisionTreeClassifier(max_depth=1))
    )
    assert_allclose(ours.estimator_errors_, theirs.estimator_errors_, atol=1e-9)
    assert ours.score(X[2000:], y[2000:]) > 0.8 > 0.6 > ours[0].score(X[2000:], y[2000:])


def test_bagging_beats_one_tree():
    X, y = load_diabetes(return_X_y=True)
    one = nb.TreeRegressor().fit(X[:300], y[:300])
    bagged = BaggingRegressor(one, n_estimators=30, random_state=0).fit(X[:300], y[:300])
    assert bagged.score(X[300:], y[300:]) > one.score(X[300:], y[300:]) + 0.2


def test_a_random_forest_beats_one_tree():
    X, y = load_digits(return_X_y=True)
    member = nb.TreeClassifier(max_features="sqrt")
    forest = BaggingClassifier(member, n_estimators=40, random_state=0).fit(X[::2], y[::2])
    assert len({model.forest_.nodes["feature"][0] for model in forest.estimators_}) > 5
    one = nb.TreeClassifier().fit(X[::2], y[::2])
    assert forest.score(X[1::2], y[1::2]) > 0.93 > one.score(X[1::2], y[1::2])
