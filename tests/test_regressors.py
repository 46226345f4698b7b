import pickle

import keras
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import clone
from sklearn.pipeline import make_pipeline

import skts
from networks import small, small_data
from panels import ragged, seasonal
from skts.base import NeuralEstimator


def pipeline(model, size=6):
    return make_pipeline(skts.LogTransformer(), skts.MinMaxScaler(), skts.Windower(size), model)


def dense(**params):
    return skts.DenseRegressor(**{"units": 8, "max_steps": 40, "random_state": 0} | params)


@pytest.mark.parametrize("dearer", [1, 1000])
def test_unseen_companies_are_forecast_as_well_as_by_their_last_value(dearer):
    table = skts.datasets.make_prices(60, 200, random_state=1)
    X, y = skts.make_xy(skts.to_panel(table, series="ticker", time="date"))
    train, test = next(skts.SeriesShuffleSplit(1, 0.3, random_state=0).split(X))
    pipe = pipeline(skts.LSTMRegressor(units=8, random_state=0)).fit(X.iloc[train], y.iloc[train])
    X, y = dearer * X.iloc[test], dearer * y.iloc[test]
    assert np.abs(pipe.predict(X) - y).mean() < 1.02 * np.abs(X.close - y).mean()


@pytest.mark.parametrize("name", ["DenseRegressor", "GRURegressor"])
def test_several_targets_and_steps_are_learnt_in_their_own_units(name):
    panel = seasonal(noise=0.05).assign(z=lambda p: 1e6 - 40 * p.y[::-1].to_numpy())
    X, y = skts.make_xy(panel, horizon=3)
    pipe = make_pipeline(skts.Windower(12), getattr(skts, name)(units=(24, 16), random_state=0))
    error = np.abs(pipe.fit(X, y).predict(X) - y).mean()
    last = np.abs(np.repeat(X.to_numpy(), 3, axis=1) - y).mean()
    assert pipe[-1].target_channels_ == [0, 0, 0, 1, 1, 1]
    assert (error < 0.4 * last).all()


@given(ragged(), st.integers(0, 10**6))
def test_a_later_row_or_another_series_never_moves_a_prediction(case, seed):
    panel, steps = case
    rng = np.random.default_rng(seed)
    pipe = pipeline(dense(max_steps=3)).fit(*skts.make_xy(panel, "u", dropna=False))
    row, series = rng.integers(len(panel)), panel.index.get_level_values(0)
    shielded = (series == series[row]) & (steps <= steps[row])
    changed = panel.copy()
    changed[~shielded] = 100 * rng.normal(size=changed[~shielded].shape)
    before, after = pipe.predict(panel), pipe.predict(changed)
    assert np.isfinite(before).all()
    assert_array_equal(after[shielded], before[shielded])


def test_one_wild_value_flattens_neither_a_channel_nor_the_target():
    X, y = skts.make_xy(seasonal(1, 300, noise=0.05))
    spoilt = skts.make_xy(seasonal(1, 300, noise=0.05).mask(np.arange(300)[:, None] == 50, 1e7))
    pipe = make_pipeline(skts.Windower(6), dense(normalize="global", max_steps=600))
    assert pipe.fit(*spoilt).score(X, y) > 0.9


def test_the_level_is_subtracted_in_float64():
    panel = seasonal(2)
    X, y = skts.make_xy(panel)
    pipe = make_pipeline(skts.Windower(6), dense())
    near, far = clone(pipe).fit(X, y).predict(X), clone(pipe).fit(X + 1e9, y + 1e9).predict(X + 1e9)
    assert_allclose(far - 1e9, near, atol=1e-2)


def test_flat_and_empty_windows_give_the_last_value_and_the_mean():
    X, y = skts.make_xy(seasonal(2))
    pipe = make_pipeline(skts.Windower(6), dense()).fit(X, y)
    assert_array_equal(pipe.predict(0 * X + 7), 7)
    assert_allclose(pipe.predict(np.nan * X), X.y.mean())


def test_lazy_flat_and_ready_made_windows_give_one_model():
    X, y = skts.make_xy(seasonal(2).assign(z=lambda p: np.cos(p.y)), "y")
    full = X.groupby("id").cumcount().to_numpy() >= 5
    lazy = skts.Windower(6).fit_transform(X)[full]
    flat = skts.Windower(6, flatten=True).fit_transform(X)[full]
    model = dense(normalize=None)
    expected = clone(model).fit(lazy, y[full]).predict(lazy)
    for windows in (flat, np.asarray(lazy)):
        assert_array_equal(model.fit(windows, y[full].to_numpy()).predict(windows), expected)
        assert model.target_channels_ == [0]


def test_validation_is_the_end_of_each_series_and_shares_no_target(monkeypatch):
    seen = {}
    monkeypatch.setattr(
        NeuralEstimator, "_fit_keras_model", lambda _, plan, a, b: seen.update(a=a, b=b)
    )
    X, y = skts.make_xy(seasonal(3, 104), horizon=4)
    order = np.random.default_rng(0).permutation(len(X))
    pipeline(dense(early_stopping=True, validation_fraction=0.2)).fit(X.iloc[order], y.iloc[order])
    times = X.index.get_level_values("t")[order]
    assert sorted(times[seen["b"].rows]) == sorted(3 * list(range(80, 100)))
    assert sorted(times[seen["a"].rows]) == sorted(3 * list(range(77)))


def test_missing_targets_and_zero_weights_teach_nothing():
    X, y = small_data(dense())
    model = dense(normalize=None, batch_size=64)
    spoilt, hidden, weights = y.copy(), y.copy(), np.ones(len(y))
    spoilt[:9], hidden[:9], weights[:9] = 1e3, np.nan, 0
    expected = clone(model).fit(X[9:], y[9:]).predict(X)
    assert_array_equal(model.fit(X, spoilt, sample_weight=weights).predict(X), expected)
    assert_array_equal(model.fit(X, hidden).predict(X), expected)
    assert model.score(X, hidden) == pytest.approx(model.score(X[9:], y[9:]))

    half = np.column_stack([np.where(np.arange(len(y)) % 4, np.nan, 5.0), y[:, 1]])
    fitted = dense(normalize=None, loss="mse", max_steps=400, learning_rate=0.05).fit(X, half)
    assert_allclose(fitted.predict(X)[::4, 0], 5, atol=0.1)


STOPPING = {"early_stopping": True, "epochs": 60, "max_steps": None, "learning_rate": 0.3}
EFFECTS = {
    "units": ((8, 8), {}),
    "dropout": (0.5, {}),
    "epochs": (1, {}),
    "max_steps": (5, {}),
    "batch_size": (8, {}),
    "learning_rate": (0.1, {}),
    "learning_rate_schedule": ("constant", {}),
    "optimizer": ("sgd", {}),
    "optimizer_params": ({"beta_1": 0.5}, {}),
    "loss": ("mse", {}),
    "metrics": (["mse"], {}),
    "early_stopping": (True, {}),
    "validation_fraction": (0.4, STOPPING),
    "patience": (1, STOPPING),
    "normalize": (None, {}),
    "callbacks": ([keras.callbacks.LearningRateScheduler(lambda epoch: 0.1)], {}),
    "random_state": (1, {}),
    "target_channel": ([0, 1], {}),
    "quantiles": ((0.2, 0.8), {}),
}
TESTED_APART = {"warm_start", "verbose", "run_eagerly"}


def test_no_shared_parameter_lacks_a_test():
    assert set(dense().get_params()) == set(EFFECTS) | TESTED_APART


@pytest.mark.parametrize("name", EFFECTS)
def test_each_parameter_has_an_effect(name):
    value, context = EFFECTS[name]
    base = small("DenseRegressor", **context)
    X, y = small_data(base)
    changed = clone(base).set_params(**{name: value})
    assert changed.fit(X, y).history_ != base.fit(X, y).history_


@pytest.mark.parametrize(
    ("name", "layer"),
    [("RNN", "SimpleRNN"), ("LSTM", "LSTM"), ("GRU", "GRU"), ("Network", "Dense")],
)
def test_units_and_dropout_reach_each_architecture(name, layer, monkeypatch):
    monkeypatch.setattr(NeuralEstimator, "_fit_keras_model", lambda *_: None)
    model = small(f"{name}Regressor", units=(5, 3), dropout=0.25)
    layers = model.fit(*small_data(model)).model_.layers
    assert [x.units for x in layers[:-1] if type(x).__name__ == layer][-2:] == [5, 3]
    assert {x.rate for x in layers if isinstance(x, keras.layers.Dropout)} == {0.25}


def test_a_users_convolution_is_not_compiled_by_xla_unless_asked(monkeypatch):
    monkeypatch.setattr(NeuralEstimator, "_fit_keras_model", lambda *_: None)
    model = skts.NetworkRegressor(network=lambda x: keras.layers.Conv1D(2, 3)(x))
    assert not model.fit(*small_data(model))._network.use_xla
    assert model.set_params(jit_compile=True).fit(*small_data(model))._network.use_xla


def test_return_sequences_predicts_each_step_from_earlier_steps_only():
    X = 100 + 20 * small_data(dense())[0]
    model = small("GRURegressor", return_sequences=True, max_steps=300, learning_rate=0.03).fit(
        X, X
    )
    assert model.score(X, X) > 0.95
    changed = X.copy()
    changed[:, 6:] = 0
    assert_array_equal(model.predict(changed)[:, :6], model.predict(X)[:, :6])
    with pytest.raises(ValueError, match=r"return_sequences=True.*10 steps"):
        model.fit(X, X[:, 0, 0])


@pytest.mark.parametrize("each_step", [False, True])
def test_a_branch_ignores_the_other_channels(each_step):
    panel = seasonal(2).assign(z=lambda p: np.cos(p.y))
    X, y = skts.make_xy(panel, ["z", "y"], horizon=2)
    windows = np.asarray(skts.Windower(4).fit_transform(X))
    model = small("BranchedRegressor", cell=("gru", "rnn"), branch_units=(3, 5))
    model.set_params(return_sequences=each_step).fit(windows, windows if each_step else y)
    changed = windows.copy()
    changed[:, :, 1], changed[::2, :2, 1] = 5, np.nan
    same = (model.predict(changed) == model.predict(windows)).reshape(-1, 2 if each_step else 4)
    assert same.all(axis=0).tolist() == ([True, False] if each_step else [False, False, True, True])
    cells = {type(x).__name__: x.units for x in model.model_.layers if hasattr(x, "cell")}
    assert cells == {"GRU": 3, "SimpleRNN": 5}


def test_branches_must_match_the_channels():
    X, y = small_data(dense())
    with pytest.raises(ValueError, match=r"branch_units.*2 channels; got \(3, 4, 5\)"):
        skts.BranchedRegressor(branch_units=(3, 4, 5)).fit(X, y)
    with pytest.raises(ValueError, match="equally many columns"):
        skts.BranchedRegressor().fit(X, y[:, 0])


def test_bad_input_is_named_and_leaves_a_fitted_model_as_it_was(xy):
    X, y = xy
    windows = skts.Windower(6).fit_transform(X)
    model = dense().fit(windows, y)
    before = model.predict(windows)
    renamed = skts.Windower(6).fit_transform(X.rename(columns={"close": "open"}))
    attempts = {
        "no rows": lambda: model.fit(windows[:0], y[:0]),
        r"X has \d+ rows, y has 5": lambda: model.fit(windows, y[:5]),
        "different orders": lambda: model.fit(windows, y[::-1]),
        "'close' is not numeric": lambda: model.fit(windows, y.astype(str) + "$"),
        "'note' is not numeric": lambda: model.fit(X.assign(note="x"), y),
        "all NaN": lambda: model.fit(windows, y * np.nan),
        "NaN, infinite or negative": lambda: model.fit(windows, y, np.full(len(y), np.nan)),
        r"Missing: \['close'\]": lambda: model.predict(renamed),
        "expecting 6": lambda: model.predict(skts.Windower(5).fit_transform(X)),
        "2 channels": lambda: model.predict(np.ones((3, 6, 2))),
        "Invalid parameter 'unit'": lambda: model.set_params(unit=3),
        "'fit__shuffle'.*always shuffled": lambda: model.set_params(fit__shuffle=False),
    }
    for message, attempt in attempts.items():
        with pytest.raises(ValueError, match=message):
            attempt()
        assert_array_equal(model.predict(windows), before)
    changed = pickle.loads(pickle.dumps(model.set_params(units=3)))
    assert_array_equal(changed.predict(windows), before)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("units", 0),
        ("dropout", 1),
        ("epochs", 2.5),
        ("batch_size", -1),
        ("learning_rate", "fast"),
        ("learning_rate_schedule", "cosine"),
        ("optimizer", "adan"),
        ("optimizer_params", {"momentun": 0.9}),
        ("loss", "mea"),
        ("normalize", "local"),
        ("callbacks", [print]),
        ("target_channel", 2),
    ],
)
def test_a_bad_parameter_is_named(name, value):
    with pytest.raises(ValueError, match=name):
        dense(**{name: value}).fit(*small_data(dense()))


def test_a_warm_start_follows_scalers_that_were_fitted_again():
    X, y = skts.make_xy(seasonal(1))
    pipe = pipeline(dense(warm_start=True)).fit(X, y).fit(X + 400, y + 400)
    assert np.abs(pipe.predict(X + 400) - (y + 400)).mean() < 2
