"""BlendRegressor, and the default with a pretrained network in it."""

import pickle
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import make_pipeline

import skts
from panels import panel_of, seasonal


class Spy(BaseEstimator):
    """Forecasts the last value plus `shift`, with a uniform error, and notes each call."""

    calls: ClassVar[list] = []
    quantiles_ = (0.5,)

    def __init__(self, shift=0.0):
        self.shift = shift

    def fit(self, X, y, sample_weight=None):
        self.calls.append(("fit", X, y, sample_weight))
        self.width_ = y.shape[1]
        return self

    def partial_fit(self, X, y):
        self.shift += 1

    def predict(self, X):
        self.calls.append(("predict", X))
        return np.repeat(np.asarray(X)[:, -1] + self.shift, self.width_, axis=1)

    def predict_quantiles(self, X, levels):
        return self.predict(X)[..., None] + (np.array(levels) - 0.5)


def blended(members, X, y, size=4, sample_weight=None, **params):
    Spy.calls.clear()
    windows = skts.Windower(size).fit_transform(X, y)
    blend = skts.BlendRegressor(list(members.items()), **params)
    return blend.fit(windows, y, sample_weight), windows


def lines(slopes, n=200):
    return panel_of({name: 1000 * name + k * np.arange(n) for name, k in enumerate(slopes)})


def test_the_weights_find_the_best_mixture_and_apply_to_every_quantile(capsys):
    X, y = skts.make_xy(lines([3.0]))
    blend, windows = blended({"low": Spy(0), "high": Spy(10)}, X, y.to_frame(), verbose=1)
    assert_allclose(blend.weights_, [0.7, 0.3], atol=1e-3)
    assert "low 0.70, high 0.30" in capsys.readouterr().out
    expected = y.to_numpy()[:, None, None] + np.array([-0.4, 0.3])
    assert_allclose(blend.predict_quantiles(windows, (0.1, 0.8)), expected, atol=0.01)
    assert_allclose(blend.partial_fit(windows, y).predict(windows)[:, 0], y + 1, atol=0.01)


def test_no_value_that_is_judged_was_trained_on():
    X, y = skts.make_xy(lines([1.0, 1.0, 1.0], 40), horizon=3)
    blended({"only": Spy()}, X, y)
    whole, early = (call[2].to_numpy() for call in Spy.calls if call[0] == "fit")
    judged = y.loc[Spy.calls[-1][1].index].to_numpy()  # Each value occurs once in the panel.
    assert whole.shape == y.shape and np.isfinite(early).sum() > y.size / 2
    assert len(judged) >= 3 and not np.isin(judged, early).any()


def test_sample_weight_reaches_the_members_and_the_judging():
    X, y = skts.make_xy(lines([0.0, 10.0]))
    members, weights = {"low": Spy(0), "high": Spy(10)}, 1.0 * X.index.codes[0]
    assert blended(members, X, y.to_frame(), 4, weights)[0].weights_[1] > 0.95
    assert_allclose(Spy.calls[0][3], weights)
    assert blended(members, X, y.to_frame(), 4, 1 - weights)[0].weights_[1] < 0.05


def test_with_no_data_to_spare_the_weights_are_the_prior():
    X, y = skts.make_xy(lines([1.0], 2))
    blend, _ = blended({"a": Spy(), "b": Spy(1)}, X, y.to_frame(), prior=[1, 3])
    assert blend.weights_.tolist() == [0.25, 0.75]


def test_a_member_has_no_say_where_its_shorter_window_is_empty():
    members = [(name, skts.NaiveRegressor()) for name in ("short", "long")]
    pipe = make_pipeline(skts.Windower(9), skts.BlendRegressor(members, sizes={"short": 2}))
    panel = lines([1.0, 1.0], 20)
    model = skts.Forecaster(pipe).fit(panel.mask(panel > 1015))
    assert model.forecast()["y"].tolist() == [19, 1015]
    model.estimator_[-1].weights_ = np.array([1.0, 0.0])
    assert model.forecast()["y"].tolist() == [19, 1015]


def test_members_are_parameters():
    blend = skts.BlendRegressor([("a", Spy()), ("b", Spy())])
    copy = clone(blend).set_params(a__shift=2, b=Spy(3))
    assert [m.shift for _, m in (*blend.estimators, *copy.estimators)] == [0, 0, 2, 3]
    assert copy.get_params()["b__shift"] == 3


@pytest.mark.parametrize(
    "params",
    [
        {"estimators": [Spy()]},
        {"estimators": [("a", Spy()), ("a", Spy())]},
        {"prior": [1, 2]},
        {"prior": [np.nan]},
        {"sizes": {"b": 3}},
    ],
)
def test_bad_parameters_are_refused(params):
    with pytest.raises(ValueError, match=f"{next(iter(params))} must be"):
        skts.BlendRegressor(**{"estimators": [("a", Spy())]} | params).fit(np.eye(3), np.eye(3))


def test_pretrained_is_checked_and_is_for_the_default_alone():
    naive = make_pipeline(skts.Windower(1), skts.NaiveRegressor())
    for model in skts.Forecaster(pretrained=3), skts.Forecaster(naive, pretrained=True):
        with pytest.raises(ValueError, match="pretrained must be"):
            model.fit(seasonal(1, 20))


@pytest.mark.slow
def test_the_default_outvotes_a_useless_checkpoint_and_can_be_cloned_and_saved(checkpoint):
    panel, options = seasonal(2, 120), {"horizon": 4, "levels": 80, "random_state": 0}
    model = skts.Forecaster(pretrained=checkpoint, **options).fit(panel)
    blend, forecast = model.estimator_[-1], model.forecast()
    assert blend.prior[0] < 0.4 and blend.weights_[0] > 0.9
    plain = skts.Forecaster(**options).fit(panel)
    windows = model.estimator_[:-1].transform(panel).resized(blend.sizes["step"])
    assert_allclose(blend.named_estimators_.step.predict(windows), plain.estimator_.predict(panel))
    again = skts.Forecaster(clone(model.estimator_), **options).fit(panel)
    pd.testing.assert_frame_equal(again.forecast(), forecast)
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(model)).forecast(), forecast)
    assert model.sample(3, random_state=0).notna().all(axis=None)
    later = seasonal(2, 124).groupby("id").tail(4)
    assert not model.partial_fit(later).forecast().equals(again.update(later).forecast())
    assert blend.named_estimators_.chronos.history_["loss"] == [] and blend.loss == "mae"
