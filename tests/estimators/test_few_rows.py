"""A few rows of a matrix take a shorter way to their predictions, which must not show."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import nboost as nb
from nboost.kernels.walk import walk
from nboost.math import exp, logsumexp
from nboost.model.walker import FEW_ROWS

X = np.random.default_rng(0).normal(size=(300, 4)).astype(np.float32)
Y = (X[:, 0] * X[:, 1] + X[:, 2]).astype(np.float64)
X[::7, 1] = np.nan
SMALL = {"n_estimators": 5, "max_depth": 3, "n_jobs": 1}
CASES = {
    "squared": (nb.BoostingRegressor, None, Y),
    "poisson": (nb.BoostingRegressor, "poisson", abs(Y)),
    "logloss": (nb.BoostingClassifier, None, np.where(Y > 0, "yes", "no")),
    "focal": (nb.BoostingClassifier, "focal", Y > 0),
    "softmax": (nb.BoostingClassifier, None, np.digitize(Y, np.linspace(-1, 1, 10))),
}


def assert_few_match_all(method, matrix, **per_row):
    expected = method(matrix, **{name: given(slice(None)) for name, given in per_row.items()})
    batches = [slice(row, row + 1) for row in range(40)]
    for rows in [*batches, slice(2), slice(FEW_ROWS), slice(FEW_ROWS + 1)]:
        found = method(matrix[rows], **{name: given(rows) for name, given in per_row.items()})
        np.testing.assert_array_equal(found, expected[rows], strict=True)


@pytest.fixture
def model():
    return nb.BoostingRegressor(**SMALL).fit(X, Y)


@pytest.mark.parametrize(("kind", "loss", "y"), CASES.values(), ids=CASES)
def test_a_few_rows_get_the_bits_that_they_get_in_a_batch(kind, loss, y):
    model = kind(loss=loss, **SMALL).fit(X, y)
    margin = model.predict_raw(X)
    for name in {"predict", "predict_proba", "predict_raw"} & set(dir(model)):
        assert_few_match_all(getattr(model, name), X)
        assert_few_match_all(getattr(model, name), X, base_margin=margin.__getitem__)


def test_own_links_with_a_column_and_several_outputs():
    shifted = nb.loss(lambda y, f, offset: (y - f - offset) ** 2)
    shifted.prediction(lambda f, offset: (f + offset, exp(f), 2.0))
    model = nb.BoostingRegressor(loss=shifted, **SMALL).fit(X, Y, columns={"offset": Y / 2})
    assert_few_match_all(model.predict, X, columns=lambda rows: {"offset": Y[rows]})


def test_an_own_link_over_classes():
    cooled = nb.loss(lambda y, f: logsumexp(f) - f[y], target="multiclass")
    cooled.prediction(lambda f: exp(f / 3 - logsumexp(f / 3)))
    model = nb.BoostingClassifier(loss=cooled, **SMALL).fit(X, CASES["softmax"][2])
    assert_few_match_all(model.predict_proba, X)


def test_one_compiled_walk_serves_every_type_and_layout(model):
    model.predict(X)
    compiled, frozen = walk.signatures, X.astype(np.float64)
    frozen.flags.writeable = False
    for matrix in frozen, np.asfortranarray(frozen), X.repeat(2, 1)[::-1, ::2], X.astype(">f8"):
        assert_few_match_all(model.predict, matrix)
    assert walk.signatures == compiled


def test_a_row_follows_the_latest_fit(model):
    first = model.predict(X[:1])
    twin = pickle.loads(pickle.dumps(model))
    model.set_params(warm_start=True, n_estimators=9).fit(X, Y)
    assert model.predict(X[:1]) == model.predict(X)[0] != first
    model.set_params(warm_start=False, loss="poisson").fit(X[:, :3], abs(Y))
    assert model.predict(X[:1, :3]) == clone(model).fit(X[:, :3], abs(Y)).predict(X[:, :3])[0]
    assert twin.predict(X[:1]) == first


def test_threads_share_a_model():
    model = nb.BoostingClassifier(**SMALL).fit(X, Y > 0)
    with ThreadPoolExecutor(4) as pool:
        found = np.concatenate(list(pool.map(model.predict_proba, X[:, None])))
    np.testing.assert_array_equal(found, model.predict_proba(X))


def test_a_row_is_checked_as_a_batch_is(model):
    with pytest.raises(NotFittedError):
        clone(model).predict(X[:1])
    for wrong, message in (X[:1, :3], "has 3 features"), (X[0], "2D array"), (X[:0], "0 sample"):
        with pytest.raises(ValueError, match=message):
            model.predict(wrong)
    model.predict(X[:1])
    for n_jobs in 0, 0, True, 1.0, [1]:  # True and 1.0 equal the 1 that has just passed
        with pytest.raises(ValueError, match="n_jobs"):
            model.set_params(n_jobs=n_jobs).predict(X[:1])
