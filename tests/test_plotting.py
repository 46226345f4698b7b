import io
import subprocess
import sys
from types import SimpleNamespace
from xml.etree import ElementTree

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_rgba
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, TimeSeriesSplit
from sklearn.pipeline import make_pipeline

from skts import plotting

matplotlib.use("agg")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def shown_text(ax):
    """Every string in the rendered figure. Mathtext would come apart into single glyphs."""
    svg = io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(svg, format="svg")
    return [node.text for node in ElementTree.fromstring(svg.getvalue()).findall(".//{*}text")]


def lines(ax):
    return {line.get_label(): line.get_ydata().tolist() for line in ax.lines}


def make_panel(times=range(6), series=("a", "b"), target="y", time="t"):
    index = pd.MultiIndex.from_product([series, times], names=["id", time])
    return pd.DataFrame({target: np.arange(len(index), dtype=float)}, index)


def test_forecast_draws_the_chosen_series_and_target_in_time_order():
    panel = make_panel().assign(z=lambda frame: -frame.y).iloc[::-1]
    history, actual = panel.query("t < 4"), panel.query("t >= 4")
    forecast = (actual + 0.5).assign(y_lo_80=0, y_hi_80=1, z_lo_80=-20, z_hi_80=-5)
    forecast = forecast.assign(z_lo_95=-30, z_hi_95=-1)

    ax = plotting.plot_forecast(forecast, history, actual=actual["z"], series="a", target="z")

    assert lines(ax) == {"history": [0, -1, -2, -3], "actual": [-4, -5], "forecast": [-3.5, -4.5]}
    bands = {band.get_label(): set(band.get_paths()[0].vertices[:, 1]) for band in ax.collections}
    assert bands == {"80%": {-20, -5}, "95%": {-30, -1}}
    assert plotting.plot_forecast(forecast).get_title() == "b"


@pytest.mark.parametrize(
    ("times", "tick"),
    [
        (pd.date_range("2020-01-01", periods=6, freq="YS"), "2023"),
        (pd.period_range("2020-01", periods=6, freq="M"), "Apr"),
        (pd.date_range("2020-01-01 13:00", periods=6, freq="h", tz="Asia/Tokyo"), "16:00"),
        (pd.RangeIndex(100, 106), "103"),
    ],
)
def test_times_are_shown_as_the_user_has_them(times, tick):
    series = pd.Series(np.arange(6.0), times)
    assert tick in shown_text(plotting.plot_forecast(series.iloc[4:], series.iloc[:4]))
    assert tick in shown_text(plotting.plot_folds(TimeSeriesSplit(2), series))


def test_a_one_step_forecast_is_visible():
    ax = plotting.plot_forecast(pd.DataFrame({"y": [2], "y_lo_80": 1, "y_hi_80": 4}))
    assert ax.lines[0].get_marker() == "o"
    assert_array_equal(ax.collections[0].get_segments(), [[[0, 1], [0, 4]]])


def make_backtest(target="y"):
    columns = {"step": [2, 1, 1, 2], "actual": [0, 0, 0, np.nan], "forecast": [5, 1, -3, 99]}
    return pd.DataFrame(columns).assign(target=target)


@pytest.mark.parametrize("name", ["$a$", "_x", r"$\broken{$"])
def test_names_stay_literal(name):
    panel = make_panel(series=[name, "b"], target=name, time=name)
    assert shown_text(plotting.plot_forecast(panel)).count(name) == 3
    assert shown_text(plotting.plot_folds(2, panel)).count(name) == 3

    ax = plotting.plot_error_by_step(make_backtest(), label=name)
    plotting.plot_error_by_step(make_backtest(), label="second", ax=ax)
    assert {name, "second"} <= set(shown_text(ax))


def test_error_by_step_is_the_mean_absolute_error_of_each_target():
    frame = pd.concat([make_backtest("y"), make_backtest("z").assign(forecast=7)])
    ax = plotting.plot_error_by_step(frame, label="net")
    assert lines(ax) == {"net: y": [2, 5], "net: z": [7, 7]}
    assert ax.lines[0].get_xdata().tolist() == [1, 2]
    assert ax.get_ylim()[0] == 0


def test_predictions_are_paired_by_label():
    actual = pd.Series([1, np.nan, 100])
    ax = plotting.plot_predictions(actual, pd.Series([90, 5, 2], index=[2, 1, 0]), log=True)
    assert_array_equal(ax.collections[0].get_offsets(), [[1, 2], [100, 90]])
    assert ax.get_yscale() == "log" and ax.get_xlim() == ax.get_ylim()


class RidgeWithHistory(Ridge):
    def fit(self, X, y):
        self.history_ = {"loss": [3, 2], "val_loss": [4, self.alpha]}
        return super().fit(X, y)


def test_loss_is_found_inside_nested_estimators():
    grid = {"ridgewithhistory__alpha": [7]}
    search = GridSearchCV(make_pipeline(RidgeWithHistory()), grid, cv=2).fit(np.eye(4), range(4))
    ax = plotting.plot_loss(SimpleNamespace(estimator_=search))
    assert lines(ax) == {"training": [3, 2], "validation": [4, 7]}


def test_divergence_does_not_flatten_the_sweep():
    sweep = SimpleNamespace(rates=[1, 2, 3, 4], losses=[5, 1, 1e30, np.nan], suggestion=1.5)
    ax = plotting.plot_learning_rate(sweep)
    assert ax.get_ylim()[0] < 1 and 5 < ax.get_ylim()[1] < 50
    assert list(ax.lines[1].get_xdata()) == [1.5, 1.5]


def fold_maps(ax):
    """Each fold's lanes as strings: r for train, e for test, u for unused, a dot for no row."""
    legend = ax.get_legend()
    letters = {
        to_rgba(key.get_facecolor()): {"train": "r", "test": "e", "unused": "u"}[text.get_text()]
        for key, text in zip(legend.legend_handles, legend.get_texts(), strict=True)
    }
    meshes = [mesh.get_array() for mesh in ax.collections if mesh.get_array() is not None]
    return [
        ["".join(letters.get(tuple(color), ".") for color in lane) for lane in mesh]
        for mesh in meshes
    ]


def test_folds_show_splits_by_series_and_by_time():
    X = make_panel(range(4), series=["a", "b", "c"]).drop(("a", 0)).sample(frac=1, random_state=0)
    name, time = X.index.get_level_values(0), X.index.get_level_values(1)
    cv = [
        (np.flatnonzero((name != "b") & (time < 2)), np.flatnonzero((name == "b") & (time == 3))),
        (np.flatnonzero(name != "c"), np.flatnonzero(name == "c")),
    ]
    ax = plotting.plot_folds(cv, X)
    assert [text.get_text() for text in ax.texts] == ["b", "c", "a"] * 2
    assert fold_maps(ax) == [["uuue", "rruu", ".ruu"], ["rrrr", "eeee", ".rrr"]]


def test_many_series_are_gathered_into_blocks():
    X = make_panel(range(2), series=range(400))
    ax = plotting.plot_folds(GroupKFold(2), X, groups=X.index.get_level_values(0))
    first, second = (mesh.get_array() for mesh in ax.collections)
    assert_allclose(first[:50], second[50:])
    assert fold_maps(ax)[0] == ["ee"] * 50 + ["rr"] * 50


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("plot_forecast", [make_panel()]),
        ("plot_loss", [SimpleNamespace(history_={"loss": [1]})]),
        ("plot_learning_rate", [SimpleNamespace(rates=[1, 2], losses=[2, 1], suggestion=2)]),
        ("plot_predictions", [[1, 2], [2, 1]]),
        ("plot_error_by_step", [make_backtest()]),
        ("plot_folds", [2, np.zeros((4, 1))]),
    ],
)
def test_each_plot_draws_on_the_given_axes(name, arguments):
    _, (other, ax) = plt.subplots(2)
    n_figures = len(plt.get_fignums())
    assert getattr(plotting, name)(*arguments, ax=other) is other
    assert other.has_data() and not ax.has_data()
    assert len(plt.get_fignums()) == n_figures


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: plotting.plot_forecast(make_panel(), series="z"), r"\['a', 'b'\]; got 'z'"),
        (lambda: plotting.plot_forecast(make_panel(), target="z"), r"\['y'\]; got 'z'"),
        (lambda: plotting.plot_forecast(make_panel(), make_panel(series=["b"])), "in history"),
        (lambda: plotting.plot_forecast(np.ones(3)), "DataFrame or Series"),
        (lambda: plotting.plot_forecast(make_panel(["May", "June"])), "to_panel"),
        (lambda: plotting.plot_loss(make_pipeline(Ridge())), "Ridge, which has no history_"),
        (lambda: plotting.plot_predictions([1, 2], [0, 1], log=True), "positive"),
        (lambda: plotting.plot_error_by_step(make_panel()), "must have the columns"),
        (lambda: plotting.plot_folds([], make_panel()), "0 folds"),
    ],
)
def test_bad_input_names_the_cause(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


def test_matplotlib_is_needed_only_to_draw():
    code = (
        "import sys; sys.modules['matplotlib'] = None\n"
        "import skts.plotting; print('imported'); skts.plotting.plot_predictions([1], [1])"
    )
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.stdout == "imported\n"
    assert "skts[plot]" in result.stderr.splitlines()[-1]
