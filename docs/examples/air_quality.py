"""Six air-quality readings, forecast 1 to 12 hours ahead from every hour of 2005."""

import matplotlib.pyplot as plt
import pandas as pd
from sklearn.pipeline import make_pipeline
from study import Study, timed

import skts

study = Study("air_quality", __doc__)
VARIABLES = ["PT08.S1(CO)", "PT08.S2(NMHC)", "PT08.S3(NOx)", "PT08.S4(NO2)", "T", "AH"]
LEADS = [1, 2, 3, 4, 5, 6, 12]

path = study.file("air_quality", "AirQualityUCI.csv")
table = pd.read_csv(path, sep=";", decimal=",", na_values=-200)
table["time"] = table["Date"] + " " + table["Time"]
panel = skts.to_panel(table, time="time", time_format="%d/%m/%Y %H.%M.%S")[VARIABLES]


def forecaster(*steps, strategy="direct"):
    pipe = make_pipeline(*steps) if steps else None
    return skts.Forecaster(pipe, horizon=12, strategy=strategy, random_state=0)


rnn = skts.RNNRegressor(
    units=20,
    max_steps=20 if study.quick else 10_000,
    batch_size=16,
    learning_rate=0.001,
    learning_rate_schedule="constant",
    loss="mae",
    normalize="global",
)
FORECASTERS = {
    "last value": forecaster(skts.Windower(72), skts.NaiveRegressor()),
    "same hour yesterday": forecaster(skts.Windower(72), skts.NaiveRegressor(season=24)),
    "tutorial, recursive": forecaster(skts.Windower(72), rnn, strategy="recursive"),
    "tutorial, direct": forecaster(skts.Windower(72), rnn),
    "defaults, recursive": forecaster(strategy="recursive"),
    "defaults, direct": forecaster(),
}

# One origin an hour, from 12 hours before 2005: every hour of it is forecast at every lead.
hours = len(panel.loc["2005":])
every_hour = skts.RollingOriginSplit(hours + 11, horizon=12, step=1, partial=True)
results, errors, seconds = {}, {}, {}
for name, model in FORECASTERS.items():
    result, seconds[name] = timed(skts.backtest, model, panel, every_hour, False, dropna=False)
    results[name] = result = result[result.time.dt.year == 2005]
    assert result.forecast.count() == hours * 12 * len(VARIABLES)
    errors[name] = (
        (result.forecast - result.actual).abs().groupby([result.step, result.target]).mean()
    )

# Each variable's MAE is divided by that of the better baseline, for that variable and lead.
errors = pd.DataFrame(errors)
errors.to_csv(study.out / "air_quality_mae.csv")
better = errors[["last value", "same hour yesterday"]].min(axis=1)
relative = errors.div(better, axis=0).groupby("step").mean().loc[LEADS]
study.report(relative.T.assign(seconds=pd.Series(seconds)))

figure, axes = plt.subplots(2, 3, figsize=(12, 6), sharex=True, layout="constrained")
for ax, variable in zip(axes.flat, VARIABLES, strict=True):
    for name, result in results.items():
        skts.plotting.plot_error_by_step(result[result.target == variable], label=name, ax=ax)
    ax.set_title(variable)
    ax.get_legend().remove()
figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=6, frameon=False)
study.save(figure, "errors")

week = results["defaults, direct"].set_index("time").sort_index()["2005-01-01":"2005-01-07"]
figure, axes = plt.subplots(6, 1, figsize=(11, 10), sharex=True, layout="constrained")
for ax, variable in zip(axes, VARIABLES, strict=True):
    by_lead = week[week.target == variable].pivot(columns="step", values="forecast")
    for shade, lead in enumerate(LEADS):
        ax.plot(by_lead[lead], color=plt.cm.viridis(shade / 7), linewidth=0.8, label=f"{lead} h")
    ax.plot(panel.loc[by_lead.index, variable], color="black", label="actual")
    ax.set_ylabel(variable)
figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=8, frameon=False)
study.save(figure, "leads")
