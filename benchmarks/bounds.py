"""How often the default Forecaster's bounds hold the test values of the competitions.

    python benchmarks/bounds.py DATA

DATA is as for forecasting.py.
"""

import skts
from _data import COMPETITIONS, load_competition
from _harness import make_parser, table

LEVELS = (80, 95)


def main():
    parser = make_parser(__doc__)
    parser.add_argument("folder", metavar="DATA")
    folder, rows = parser.parse_args().folder, []
    for name, task in COMPETITIONS.items():
        train, test = (
            skts.to_panel(part, series="unique_id", time="ds")
            for part in load_competition(folder, name)
        )
        model = skts.Forecaster(
            horizon=task.horizon, season=task.season, levels=LEVELS, random_state=1
        )
        forecast = model.fit(train).forecast()
        shares = (
            skts.metrics.coverage(test["y"], forecast[f"y_lo_{level}"], forecast[f"y_hi_{level}"])
            for level in LEVELS
        )
        rows.append([task.title, *(f"{100 * share:.1f}%" for share in shares)])
    print(table(["", *(f"{level}% bounds" for level in LEVELS)], rows))


if __name__ == "__main__":
    main()
