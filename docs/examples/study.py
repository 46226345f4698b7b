"""What the five studies share: their options, their data files, and their table."""

import argparse
import sys
import time
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd

ORIGINS = {
    "tsdl": "the folder data/tsdlr_5050 of github.com/jamesrobertlloyd/gpss-research (data of "
    "the Australian Bureaus of Meteorology and of Statistics, through R. Hyndman's Time Series "
    "Data Library)",
    "air_quality": "the Air Quality set of the UCI Machine Learning Repository (S. De Vito and "
    "others, 2008)",
    "sp500": "Cam Nugent's 'S&P 500 stock data' on Kaggle: keep the columns Name (as ticker), "
    "date and close, and gzip the file",
    "forda": "the UCR Time Series Classification Archive (Dau and others, 2018; data from Ford): "
    "gzip its two FordA .tsv files",
}


class Study:
    """Reads the command line, finds the data, and collects plots and a table of results."""

    def __init__(self, name, description):
        parser = argparse.ArgumentParser(description=description)
        parser.add_argument("data", type=Path, nargs="?", default="data", help="the data folder")
        parser.add_argument("--out", type=Path, default="build/studies", help="where to write")
        parser.add_argument("--quick", action="store_true", help="train briefly, as a trial")
        args = parser.parse_args()
        self.name, self.data, self.out, self.quick = name, args.data, args.out, args.quick
        self.out.mkdir(parents=True, exist_ok=True)

    def file(self, folder, name):
        """The path of a data file, or advice on where to get it."""
        path = self.data / folder / name
        if not path.exists():
            sys.exit(f"{path} is missing. It comes from {ORIGINS[folder]}.")
        return path

    def save(self, figure, title):
        figure.savefig(self.out / f"{self.name}_{title}.png", dpi=100)
        plt.close(figure)

    def report(self, table):
        """Print the table, and save it as CSV."""
        table.to_csv(self.out / f"{self.name}.csv")
        with pd.option_context("display.precision", 3, "display.width", 200):
            print(table.to_string())


def timed(function, *args, **kwargs):
    """The result of a call, and the seconds it took."""
    start = time.perf_counter()
    return function(*args, **kwargs), time.perf_counter() - start
