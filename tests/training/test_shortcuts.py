"""Each shortcut gives the model that the long way does."""

import numpy as np
import pytest
import scipy.sparse as sp

import nboost as nb
from nboost.kernels.histogram import MAX_COUNT
from nboost.training import hist
from nboost.training.backend import CpuBackend
from tests.samples import assert_same_trees, smooth

SMALL = {"n_estimators": 3, "learning_rate": 0.3, "max_depth": 4}


@pytest.fixture(scope="module")
def mostly_constant():
    """The first column has more entries than a cell can count; the next few are awkward too."""
    rng, n_rows = np.random.default_rng(0), 2 * MAX_COUNT + 500
    X = np.zeros((n_rows, 120), np.float32)
    X[np.arange(n_rows), rng.integers(5, 120, n_rows)] = 1
    X[:, :5] = rng.normal(size=(n_rows, 5)) * (rng.random((n_rows, 5)) < [0.9, 0.1, 0.1, 0.1, 0])
    X[:, 2] = np.where(X[:, 2] == 0, np.nan, X[:, 2])
    X[:, 3] = -np.abs(X[:, 3])
    slopes = np.append([1, 3, 3, 3], 5 * rng.normal(size=116))
    return X, np.nan_to_num(X) @ slopes + rng.normal(size=n_rows)


@pytest.mark.parametrize(
    ("settings", "heaviest"),
    [
        ({"n_jobs": 1}, None),
        ({"n_jobs": 3, "loss": "pseudo_huber"}, 2.0),
        ({"n_jobs": 2, "subsample": 0.7, "colsample_bytree": 0.8}, None),
        ({"n_jobs": 2}, 1e12),
    ],
    ids=str,
)
def test_skipping_usual_codes(mostly_constant, monkeypatch, settings, heaviest):
    X, y = mostly_constant
    weights = heaviest and np.append(heaviest, np.ones(len(y) - 1))
    skip, made = hist.skip_usual_codes, []

    def fit(choose_bins):
        monkeypatch.setattr(hist, "skip_usual_codes", choose_bins)
        return nb.BoostingRegressor(**SMALL, **settings).fit(X, y, weights)

    short = fit(lambda *arguments: made.append(skip(*arguments)) or made[0])
    assert made[0].entries.places.size and not made[0].by_row.size
    assert_same_trees(short, fit(lambda bins, *_: bins))


def test_sparse_columns_of_more_entries_than_a_cell_counts(mostly_constant):
    X, y = mostly_constant
    X = np.round(X[:, :4], 1)
    sparse, dense = (nb.BoostingRegressor(**SMALL).fit(form, y) for form in (sp.csr_array(X), X))
    assert_same_trees(sparse, dense)


@pytest.mark.parametrize("tree_method", ["hist", "exact"])
@pytest.mark.parametrize("loss", ["squared", "poisson"])
def test_gradients_that_are_not_stored(monkeypatch, loss, tree_method):
    """The gradients shrink quickly, so some trees need new scales and others do not."""
    X, y = smooth()
    settings = {"loss": loss, "tree_method": tree_method, "n_estimators": 25, "learning_rate": 0.7}
    y, weights = np.exp(y / y.std()), 1 + np.arange(len(y)) % 3
    derive, scales = CpuBackend.derive, []

    def fit(stores):
        def derive_and_note(backend):
            if stores:
                backend.store_derivatives()
            elif not backend.scored.batch.g.size:
                scales.append(backend.pairs.g_scale)
            return derive(backend)

        monkeypatch.setattr(CpuBackend, "derive", derive_and_note)
        return nb.BoostingRegressor(**settings, max_depth=6).fit(X, y, weights)

    assert_same_trees(fit(stores=False), fit(stores=True))
    assert 2 < len(set(scales)) < len(scales) == 25
