import json
import pickle

import numpy as np
import pytest
from scipy import special

import nboost as nb
from nboost.autodiff.graph import apply
from nboost.autodiff.operations import CLASS_REDUCTIONS, OPERATIONS
from nboost.losses import Link, builtin_loss
from nboost.losses.core.declaration import score_variable
from nboost.math import exp, log, maximum, sigmoid, softplus

F = np.array([[-3.0, -0.5, 0, 0.25, 4]])


@pytest.mark.parametrize(
    ("name", "link"),
    {
        "squared": "identity",
        "gaussian": "identity",
        "poisson": "log",
        "logloss": "logit",
        "softmax": "softmax",
        "focal": "custom",
        "exponential": "custom",
    }.items(),
)
def test_names_and_round_trips(name, link):
    loss = builtin_loss(name)
    raw = np.random.default_rng(0).normal(size=(loss.n_scores(11), 40_000))
    copy = Link.from_json(json.loads(json.dumps(loss.link.to_json(), allow_nan=False)))
    assert copy == loss.link == pickle.loads(pickle.dumps(copy))
    assert copy.name == link
    predictions = copy.predict(raw)
    assert predictions.shape == ((40_000, 11) if name == "softmax" else (40_000,))
    for row in (0, 39_999):
        np.testing.assert_array_equal(copy.predict(raw[:, [row]])[0], predictions[row])
    back = copy.raw(predictions[0])
    np.testing.assert_allclose(copy.predict(back[:, None])[0], predictions[0], rtol=1e-12)


@pytest.mark.parametrize("name", ["logloss", "focal", "exponential", "squared_hinge"])
def test_probabilities_are_calibrated(name):
    loss, f = builtin_loss(name), np.linspace(-3, 3, 60_001)
    best = f[np.argmin(0.068 * loss.value(1, f) + 0.932 * loss.value(0, f))]
    assert loss.link.predict(np.array([[best]])) == pytest.approx(0.068, abs=1e-4)
    far = loss.link.predict(np.array([[-1e300, -800, -30, 0, 30, 800, 1e300]]))
    np.testing.assert_allclose(far, [0, 0, 0, 0.5, 1, 1, 1], atol=1e-12)


@pytest.mark.parametrize(
    "formula",
    [
        lambda y, f: -y * log(sigmoid(f)) - (1 - y) * log(1 - sigmoid(f)),
        lambda y, f, cost: cost * (softplus(f) - y * f),
        lambda y, f: maximum(0, 1 - (2 * y - 1) * f),  # implies no probability
    ],
)
def test_binary_losses_that_predict_by_the_sigmoid(formula):
    assert nb.loss(formula, target="binary").link.name == "logit"


def test_the_link_follows_the_settings():
    assert builtin_loss("focal")(gamma=0).link.name == "logit"


def test_a_prediction_of_several_numbers():
    normal = nb.loss(lambda y, f: (y - f.mu) ** 2 + f.spread, scores=("mu", "spread"))
    normal.prediction(lambda f: (f.mu, exp(f.spread)))
    expected = np.column_stack([F[0], np.exp(-F[0])])
    np.testing.assert_allclose(normal.link.predict(np.vstack([F, -F])), expected)
    np.testing.assert_allclose(normal.link.raw([2, 3]), [2, np.log(3)])


def test_a_prediction_may_need_a_column():
    shifted = nb.loss(lambda y, f, offset: (y - f - offset) ** 2)
    shifted.prediction(lambda f, offset: f + offset)
    np.testing.assert_array_equal(shifted.link.predict(F, {"offset": np.ones(5)}), F[0] + 1)
    with pytest.raises(ValueError, match="offset"):
        shifted.link.predict(F)


UNARY = [
    name
    for name, operation in OPERATIONS.items()
    if operation.arity == 1 and name not in (*CLASS_REDUCTIONS, "risk_logsumexp")
]


@pytest.mark.parametrize("name", UNARY)
def test_a_link_of_one_operation_is_silent_and_equals_its_graph(name):
    node = apply(name, score_variable(0))
    raw = np.array([[*F[0], -800, 800, -np.inf, np.inf, np.nan]])
    link, expected = Link((node,), 1), Link((node, node), 1).predict(raw)[:, 0]
    with np.errstate(all="raise"):
        np.testing.assert_array_equal(link.predict(raw), expected, strict=True)
        alone = np.concatenate([link.predict(row[:, None]) for row in raw.T])
        np.testing.assert_array_equal(alone, expected, strict=True)
        assert set(np.geterr().values()) == {"raise"}


@pytest.mark.parametrize("raw", [F, F[:, :1], F.astype(np.float32), F.astype(int)])
def test_a_prediction_is_a_new_float64_array(raw):
    prediction = Link.standard("identity").predict(raw)
    np.testing.assert_array_equal(prediction, raw[0].astype(np.float64), strict=True)
    assert not np.shares_memory(prediction, raw)


def test_softmax_in_the_tails():
    raw = np.array([[1000.0, -1000], [999, -2000], [0, -1001]])
    np.testing.assert_allclose(builtin_loss("softmax").link.predict(raw), special.softmax(raw.T, 1))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("logloss", 1),
        ("logloss", -0.1),
        ("focal", 0),
        ("focal", 1.5),
        ("poisson", 0),
        ("squared", np.nan),
        ("softmax", [0.5, 0.6]),
        ("softmax", 0.5),
    ],
)
def test_values_out_of_range(name, value):
    with pytest.raises(ValueError, match=r"range|each class"):
        builtin_loss(name).link.raw(value)


@pytest.mark.parametrize(
    "change",
    [
        {"scores": -1},
        {"scores": 0},
        {"columns": [["exposure"]]},
        {"formula": None},
        {"formula": {"nodes": [["variable", "score:0"]], "outputs": []}},
        {"formula": {"nodes": [["variable", "score:0"]], "outputs": [1]}},
        {"formula": {"nodes": [["variable", "score:1"]], "outputs": [0]}},
        {"formula": {"nodes": [["variable", "y"]], "outputs": [0]}},
        {"formula": {"nodes": [["constant", "one"]], "outputs": [0]}},
        {"formula": {"nodes": [["exp", 0]], "outputs": [0]}},
        {"formula": {"nodes": [["constant", "1"], ["exp", 0, 0]], "outputs": [1]}},
        {"formula": {"nodes": [["constant", "1"], ["print", 0]], "outputs": [1]}},
    ],
)
def test_an_altered_link_is_refused(change):
    with pytest.raises(ValueError, match=r"link|formula|float"):
        Link.from_json(builtin_loss("logloss").link.to_json() | change)


@pytest.mark.parametrize("name", ["gamma", "tobit", "aft"])
def test_a_link_that_was_read_is_written_the_same(name):
    written = builtin_loss(name).link.to_json()
    assert Link.from_json(written).to_json() == written
