"""Saves a small model of each kind, with its predictions. Give the format's version number."""

import sys
from pathlib import Path
from zoneinfo import ZoneInfo

import joblib
import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVR

import skts

ROME = ZoneInfo("Europe/Rome")  # By name, pandas 2 would take a pytz zone, which pandas 3 lacks.
# A file that named a pretrained checkpoint would load only beside it.
TRAINED = [name for name in skts.estimators.__all__ if name != "ChronosRegressor"]
SIZES = {"units": 3, "n_blocks": 1, "embed_dim": 4, "head_size": 2, "ff_dim": 4, "mlp_units": 3}
SIZES |= {"fixed_features": 200, "max_steps": 5, "random_state": 0}


def network(name, **params):
    from keras.activations import tanh

    model = getattr(skts, name)(**({"network": tanh} if name.startswith("Network") else {}))
    sizes = {k: v for k, v in SIZES.items() if k in model.get_params()}
    return model.set_params(**sizes | params)


def naive(size):
    return make_pipeline(skts.Windower(size), skts.NaiveRegressor(size))


def plain_models():
    """Yield a name, a fitted model, and its training data."""
    prices = skts.datasets.make_prices(3, 40, freq="B", missing=0.02, random_state=0)
    panel = skts.to_panel(prices, series="ticker", time="date")
    xy, waves = skts.make_xy(panel), skts.datasets.make_waveforms(12, 10, random_state=0)
    for name in TRAINED:
        if name.endswith("Classifier"):
            yield name, network(name).fit(*waves), waves
        else:
            steps = skts.LogTransformer(), skts.MinMaxScaler(), skts.Windower(6)
            yield name, make_pipeline(*steps, network(name)).fit(*xy), xy
    numbered = waves[0], np.unique(waves[1], return_inverse=True)[1]
    embedder = skts.NetworkEmbedder(network("DenseClassifier"))
    for step in skts.FilterBankFeatures(50, random_state=0), skts.IntervalFeatures(), embedder:
        yield type(step).__name__, make_pipeline(step, Ridge()).fit(*numbered), numbered
    for model in skts.SequenceClassifier(random_state=0), skts.SequenceRegressor(random_state=0):
        yield type(model).__name__, model.fit(*numbered), numbered
    steps = skts.Windower(12), network("ResidualRegressor", season=2, cycle=4)
    yield "cycle", make_pipeline(*steps).fit(*xy), xy
    steps = skts.CalendarFeatures(), skts.StandardScaler(), skts.Windower(5, flatten=True)
    search = GridSearchCV(make_pipeline(*steps, Ridge()), {}, cv=skts.SeriesTimeSplit(2))
    yield "search", search.fit(*xy), xy
    for name, pipe in {
        "default": None,
        "naive": naive(5),
        "columnwise": make_pipeline(skts.Windower(2, flatten=True), SVR()),
        "relative": make_pipeline(
            skts.RollingFeatures(4),
            skts.ChangeFeatures(),
            skts.Windower(3),
            skts.RelativeRegressor(Ridge()),
        ),
    }.items():
        yield name, skts.Forecaster(pipe, horizon=2, levels=80, random_state=0).fit(panel), (panel,)
    ridge = skts.Forecaster(make_pipeline(skts.Windower(3, flatten=True), Ridge()), levels=80)
    yield "totals", skts.HierarchicalForecaster(ridge).fit(panel), (panel,)
    late = panel.index.get_level_values("date") > panel.index.levels[1][32]
    yield "detector", skts.AnomalyDetector(ridge).fit(panel[~late]), (panel,)
    members = [("last", skts.NaiveRegressor()), ("seasonal", skts.NaiveRegressor(3))]
    yield "blend", make_pipeline(skts.Windower(3), skts.BlendRegressor(members)).fit(*xy), xy


def shops():
    """Two targets on trading days, with a known, a past-only and a static covariate."""
    rng = np.random.default_rng(0)
    days = pd.bdate_range("2024-01-01", periods=64).delete([20, 55])
    index = pd.MultiIndex.from_product([["a", "b"], days], names=["shop", "day"])
    promo = 1.0 * (rng.random(len(index)) < 0.3)
    sales = np.array([9.0, 5, 6, 7, 3])[index.get_level_values("day").day_of_week] + 4 * promo
    columns = {"sales": sales + rng.random(len(index)), "visits": 30 + rng.random(len(index))}
    columns |= {"promo": promo, "rain": rng.random(len(index)), "area": 1.0 + index.codes[0]}
    return skts.to_panel(pd.DataFrame(columns, index))


def daily_sales():
    """Sparse counts with a yearly peak, a payday and a leading indicator."""
    rng, days = np.random.default_rng(0), pd.date_range("2021-01-01", periods=760)
    orders = rng.poisson(1, len(days))
    sales = np.roll(orders, 5) + 4 * (days.month == 12) + 6 * (days.day == 1)
    return skts.to_panel(pd.DataFrame({"sales": sales, "orders": orders}, days))


def covariate_models():
    """Every network with covariates and, in a Forecaster, with bounds."""
    everything = shops()
    panel = everything.groupby("shop").head(-2)
    roles = {"target": ["sales", "visits"], "known_future": "promo", "horizon": 2}
    windows = skts.make_xy(panel, "sales")[0]
    ragged = [panel.to_numpy()[i : i + 5 + i % 4, :2] for i in range(12)], np.arange(12) % 3
    for name in TRAINED:
        if name == "BranchedRegressor":
            xy = skts.make_xy(panel[["sales", "visits"]], ["visits", "sales"], horizon=2)
            model = network(name, cell=("gru", "rnn"))
            yield name, make_pipeline(skts.Windower(6), model).fit(*xy), xy
        elif name.endswith("Regressor"):
            steps = skts.LogTransformer(), skts.Windower(10), network(name, dropout=0.1)
            model = skts.Forecaster(make_pipeline(*steps), levels=(80, 95), **roles)
            yield name, model.fit(panel), (panel, everything)
        else:
            model = network(name, normalize="window", class_weight="balanced")
            yield name, model.fit(*ragged), ragged
    labelled = windows, np.where(windows["promo"], "on", "off")
    for name in ("ConvClassifier", "TransformerClassifier"):
        pipe = make_pipeline(skts.Windower(6), network(name))
        yield f"sliding {name}", pipe.fit(*labelled), labelled
    cube = np.random.default_rng(0).normal(size=(12, 5, 2))
    yield "sequences", network("GRURegressor", return_sequences=True).fit(cube, cube), (cube, cube)
    for name, normalize in (("DenseRegressor", None), ("ResidualRegressor", "global")):
        xy = cube, cube[:, -1]
        yield f"unlinked {name}", network(name, normalize=normalize).fit(*xy), xy
    text = everything.assign(kind=everything.index.get_level_values("shop"))
    default = skts.Forecaster(levels=80, random_state=0, **roles)
    yield "default", default.fit(text.loc[panel.index]), (text.loc[panel.index], text)
    pipe = make_pipeline(skts.Windower(10), network("DenseRegressor", quantiles=(0.2, 0.8)))
    yield "quantiles", skts.Forecaster(pipe, quantiles=0.3, **roles).fit(panel), (panel, everything)
    sales = daily_sales()
    default = skts.Forecaster(horizon=9, target="sales", holidays="US", levels=80, random_state=0)
    yield "dated default", default.fit(sales), (sales,)
    scoring = {"mae": skts.metrics.nan_scorer("neg_mean_absolute_error")}
    scoring |= {"smape": skts.metrics.neg_smape_scorer}
    xy = skts.make_xy(panel, "sales")
    for cv in (skts.RollingOriginSplit(2, 3), skts.SeriesKFold(2), skts.SeriesShuffleSplit(2)):
        search = GridSearchCV(naive(5), {}, cv=cv, scoring=scoring, refit="mae")
        yield type(cv).__name__, search.fit(*xy), xy


def calendar_models():
    """A forecaster on each kind of time."""
    trading = pd.offsets.CustomBusinessDay(holidays=["2024-01-15", "2024-02-13"])
    for name, times, freq in [
        ("hours", pd.date_range("2024-03-30", periods=30, freq="h", tz=ROME), "infer"),
        ("days", pd.date_range("2024-03-02", periods=30, tz=ROME), "infer"),
        ("weekdays", pd.bdate_range("2024-01-01", periods=31).delete(27), "infer"),
        ("trading days", pd.date_range("2024-01-01", periods=30, freq=trading), trading),
        ("weeks", pd.date_range("2024-01-01", periods=30, freq="W-FRI"), "infer"),
        ("month starts", pd.date_range("2020-01-01", periods=30, freq="MS"), "infer"),
        ("quarter ends", pd.date_range("2010-01-01", periods=30, freq="QE"), "infer"),
        ("business months", pd.date_range("2020-01-01", periods=30, freq="BME"), "infer"),
        ("periods", pd.period_range("2010Q1", periods=30, freq="Q"), "infer"),
        ("steps", pd.RangeIndex(0, 150, 5, name="step"), "infer"),
    ]:
        panel = skts.to_panel(pd.Series(np.arange(30.0) ** 2, times), freq=freq)
        yield name, skts.Forecaster(naive(5), horizon=3, levels=80).fit(panel), (panel,)
    panel = skts.to_panel(pd.Series(np.arange(30.0), pd.bdate_range("2024-01-01", periods=30)))
    pipe = make_pipeline(skts.Windower(3, freq=None), skts.NaiveRegressor())
    yield "no frequency", pipe.fit(*skts.make_xy(panel)), skts.make_xy(panel)


GROUPS = {"": plain_models, "_covariates": covariate_models, "_calendars": calendar_models}


def answers(model, data):
    if isinstance(model, skts.HierarchicalForecaster):
        return model.forecast(2)
    if isinstance(model, skts.AnomalyDetector):
        return model.decision_function(data[0])
    if isinstance(model, skts.Forecaster):
        panel, *future = data
        future = future[0] if future else None
        forecasts = [model.forecast(history=past, future=future) for past in (None, panel[:-3])]
        return pd.concat(forecasts)
    return model.predict_proba(data[0]) if is_classifier(model) else model.predict(data[0])


def write(path, models):
    saved = {name: (model, data, answers(model, data)) for name, model, data in models()}
    joblib.dump(saved, path, compress=("xz", 6))


if __name__ == "__main__":
    for group, models in GROUPS.items():
        path = Path(__file__).with_name(f"format_{sys.argv[1]}{group}.joblib")
        if not path.exists():
            write(path, models)
