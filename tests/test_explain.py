"""Explanations recover planted effects, and sum to the forecast."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline

import skts

DAYS = pd.date_range("2021-01-04", "2023-07-09")
WEEK = np.array([-10, -5, 0, 0, 0, 20, -5])
FOURTH_OF_JULY = pd.Timestamp("2023-07-04")


def shops(n_shops=4, noise=1.0):
    """Sales of 100, with 30 more in a promotion, 2 fewer for each dollar and 40 fewer on holidays."""
    import holidays

    rng = np.random.default_rng(0)
    index = pd.MultiIndex.from_product([range(n_shops), DAYS], names=["shop", "day"])
    days, closed = index.get_level_values("day"), holidays.US(years=range(2021, 2024))
    promo, price = rng.random(len(index)) < 0.2, rng.choice([8.0, 10, 10, 10, 13], len(index))
    sales = 100 + WEEK[days.day_of_week] + 30 * promo - 2 * (price - 10)
    sales += rng.normal(0, noise, len(index)) - 40 * days.isin(pd.to_datetime(list(closed)))
    panel = pd.DataFrame({"sales": sales, "promo": promo, "price": price}, index)
    return panel[days < DAYS[-14]], panel[days >= DAYS[-14]]


def linear(*first, **params):
    pipe = make_pipeline(*first, skts.Windower(14, flatten=True), LinearRegression())
    return skts.Forecaster(pipe, horizon=14, known_future=["promo", "price"], **params)


@pytest.mark.parametrize("pipeline", ["default", "linear"])
def test_planted_effects_are_recovered_and_the_parts_sum_to_the_forecast(pipeline):
    past, future = shops()
    model = linear(skts.CalendarFeatures(["weekday"]), holidays="US", strategy="recursive")
    if pipeline == "default":
        model.set_params(estimator=None, strategy="direct", random_state=0)
    parts = model.fit(past).explain(future=future)
    assert list(parts) == ["base", "promo", "price", "calendar", "holidays"]
    assert_allclose(parts.sum(axis=1), model.forecast(future=future)["sales"])
    days = parts.index.get_level_values("day")
    assert parts["promo"][future["promo"]].mean() == pytest.approx(30, rel=0.1)
    assert parts["promo"][~future["promo"]].abs().mean() < 1
    assert np.abs(parts["price"] + 2 * (future["price"] - 10)).mean() < 0.5
    assert np.abs(parts["calendar"] - WEEK[days.day_of_week]).mean() < 2
    assert parts["base"].mean() == pytest.approx(100, rel=0.02)
    # CalendarFeatures shows a holiday from the day before, which is enough one step at a time.
    assert parts["holidays"][days == FOURTH_OF_JULY].mean() == pytest.approx(-40, rel=0.15)
    assert (parts["holidays"][days < FOURTH_OF_JULY - pd.Timedelta(days=2)] == 0).all()


def test_a_shorter_explanation_has_the_same_base():
    past, future = shops()
    model = linear().fit(past)
    short = model.explain(3, future=future)
    assert_allclose(short["base"], model.explain(future=future)["base"][short.index])
    assert (short["holidays"] == 0).all()


def test_a_horizon_shorter_than_the_season_is_measured_against_the_latest_values():
    past, _ = shops(noise=0)
    pipe = make_pipeline(skts.Windower(7), skts.NaiveRegressor(7))
    weekly = past[[]].assign(sales=100.0 + WEEK[past.index.get_level_values("day").day_of_week])
    parts = skts.Forecaster(pipe, horizon=2).fit(weekly).explain()
    assert_allclose(parts["base"], 100)
    assert_allclose(parts["calendar"], np.tile(WEEK[:2], 4))


def test_several_targets_and_a_text_column():
    from sklearn.compose import make_column_selector, make_column_transformer
    from sklearn.preprocessing import OneHotEncoder

    past, future = (
        part.assign(twice=2 * part["sales"], promo=np.where(part["promo"], "flyer", "none"))
        for part in shops()
    )
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    text = make_column_transformer(
        (encoder, make_column_selector("promo")), remainder="passthrough"
    ).set_output(transform="pandas")
    parts = linear(text).fit(past).explain(future=future)
    assert parts.columns.names == ["target", "part"]
    assert parts["sales", "promo"][future["promo"] == "flyer"].mean() == pytest.approx(30, rel=0.1)
    assert_allclose(parts["twice"], 2 * parts["sales"], atol=1e-6)


def test_the_plot_stacks_the_parts_on_the_base():
    index = pd.RangeIndex(2, name="week")
    parts = pd.DataFrame({"base": 10.0, "$a$": [2, -1], "calendar": [3, -2], "holidays": 0}, index)
    ax = skts.plotting.plot_explanation(parts)
    assert [(bar.get_y(), bar.get_height()) for bar in ax.patches] == [
        (10, 2),
        (10, -1),
        (12, 3),
        (9, -2),
    ]
    texts = ax.get_legend().get_texts()
    assert [text.get_text() for text in texts] == ["forecast", "base", "$a$", "calendar"]
    assert not any(text.get_parse_math() for text in texts)
    with pytest.raises(ValueError, match="result of explain"):
        skts.plotting.plot_explanation(parts.drop(columns="base"))
