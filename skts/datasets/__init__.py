"""Generated example data, and a reader for the UCR and UEA classification archives."""

from ._generators import make_prices, make_seasonal_series, make_waveforms
from ._ucr import load_ucr

__all__ = ["load_ucr", "make_prices", "make_seasonal_series", "make_waveforms"]
