"""Synthetic series for examples and tests."""

from numbers import Real

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state, check_scalar

from .._fitting import check_count

Seed = int | np.random.RandomState | None


def make_prices(
    n_series: int = 100,
    n_steps: int = 260,
    *,
    freq: str | pd.DateOffset = "W-FRI",
    missing: float = 0.0,
    random_state: Seed = None,
) -> pd.DataFrame:
    """Generate closing prices of companies that share a market.

    Each price is a geometric random walk: part market move, part its own. Opening prices range
    from 3 to 2,000 dollars. One company in ten is listed late, within the first half of the period.

    Parameters
    ----------
    n_series : int, default=100
        Number of companies.
    n_steps : int, default=260
        Number of dates, from the start of 2015.
    freq : str or pandas offset, default="W-FRI"
        Spacing of the dates. Longer steps have larger moves.
    missing : float, default=0.0
        Share of rows to leave out at random. Each company keeps its first and last row.
    random_state : int, RandomState or None, default=None
        Seed. The prices that it gives do not depend on `missing`.

    Returns
    -------
    DataFrame
        Columns ``ticker``, ``date`` and ``close``, sorted by ticker and date.

    Examples
    --------
    >>> from skts.datasets import make_prices
    >>> prices = make_prices(3, 52, random_state=0)
    >>> prices.shape, list(prices.columns)
    ((156, 3), ['ticker', 'date', 'close'])
    """
    _check_counts(n_series=n_series, n_steps=n_steps)
    check_scalar(missing, "missing", Real, min_val=0, max_val=1, include_boundaries="left")
    rng = check_random_state(random_state)

    dates = pd.date_range("2015-01-01", periods=n_steps + 1, freq=freq)
    years_per_step = (dates[-1] - dates[0]) / n_steps / pd.Timedelta(days=365.25)
    market = 0.15 * rng.randn(n_steps)
    exposure = rng.uniform(0.6, 1.4, (n_series, 1))
    own = rng.uniform(0.1, 0.3, (n_series, 1)) * rng.randn(n_series, n_steps)
    log_returns = (exposure * market + own) * np.sqrt(years_per_step)
    opening = np.exp(rng.uniform(np.log(3), np.log(2000), (n_series, 1)))
    close = opening * np.exp(log_returns.cumsum(axis=1))

    first = np.zeros((n_series, 1), dtype=int)
    late = rng.choice(n_series, n_series // 10, replace=False)
    first[late, 0] = np.ceil(rng.rand(len(late)) * (n_steps // 2))
    steps = np.arange(n_steps)
    present = (rng.rand(n_series, n_steps) >= missing) | (steps == first) | (steps == n_steps - 1)
    company, step = np.nonzero(present & (steps >= first))

    digits = max(3, len(str(n_series - 1)))
    tickers = "S" + pd.RangeIndex(n_series).astype(str).str.zfill(digits)
    return pd.DataFrame(
        {"ticker": tickers[company], "date": dates[step], "close": close[company, step]}
    )


def make_seasonal_series(
    n_steps: int = 1461,
    *,
    baseline: float = 10,
    slope: float = 0.05,
    period: float = 365,
    amplitude: float = 40,
    phase: float = 0,
    noise: float = 5,
    random_state: Seed = 42,
) -> pd.Series:
    """Generate one series with a linear trend, a repeating pattern and Gaussian noise.

    With ``s`` the share of the current period that has passed, the pattern is ``cos(2 pi s)``
    below ``s = 0.4``, and ``exp(-3 s)`` from there.

    Parameters
    ----------
    n_steps : int, default=1461
        Length of the series.
    baseline : float, default=10
        Value of the trend at step 0.
    slope : float, default=0.05
        Rise of the trend in one step.
    period : float, default=365
        Steps in one repeat of the pattern.
    amplitude : float, default=40
        Factor on the pattern.
    phase : float, default=0
        Steps of the pattern that have passed at step 0.
    noise : float, default=5
        Standard deviation of the noise.
    random_state : int, RandomState or None, default=42
        Seed of the noise.

    Returns
    -------
    Series
        Named ``value``, on an integer index named ``step``.

    Examples
    --------
    >>> from skts.datasets import make_seasonal_series
    >>> make_seasonal_series().head(3).round(3).tolist()
    [52.484, 49.353, 53.315]
    """
    _check_counts(n_steps=n_steps)
    check_scalar(period, "period", Real, min_val=0, include_boundaries="neither")
    check_scalar(noise, "noise", Real, min_val=0)

    steps = np.arange(n_steps)
    passed = (steps + phase) % period / period
    pattern = np.where(passed < 0.4, np.cos(2 * np.pi * passed), np.exp(-3 * passed))
    values = baseline + slope * steps + amplitude * pattern
    values += noise * check_random_state(random_state).randn(n_steps)
    return pd.Series(values, index=pd.RangeIndex(n_steps, name="step"), name="value")


def make_waveforms(
    n_samples: int = 300,
    n_steps: int = 64,
    *,
    n_channels: int = 1,
    n_classes: int = 3,
    noise: float = 0.1,
    random_state: Seed = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Generate noisy waves to classify by their shape.

    Classes 0, 1 and 2 are sine, square and sawtooth waves of about two cycles. Each further three
    repeat those shapes with one more cycle. Every channel has a random phase and amplitude, so
    no single step gives the class away.

    Parameters
    ----------
    n_samples : int, default=300
        Number of sequences, shared evenly among the classes, in random order.
    n_steps : int, default=64
        Length of each sequence.
    n_channels : int, default=1
        Number of channels.
    n_classes : int, default=3
        Number of classes.
    noise : float, default=0.1
        Standard deviation of the noise. The waves' own is about 1.
    random_state : int, RandomState or None, default=None
        Seed.

    Returns
    -------
    X : ndarray of shape (n_samples, n_steps, n_channels)
    y : ndarray of shape (n_samples,)
        Labels from 0 to ``n_classes - 1``.

    Examples
    --------
    >>> from skts.datasets import make_waveforms
    >>> X, y = make_waveforms(6, 32, n_channels=2, random_state=0)
    >>> X.shape, sorted(y.tolist())
    ((6, 32, 2), [0, 0, 1, 1, 2, 2])
    """
    _check_counts(n_samples=n_samples, n_steps=n_steps, n_channels=n_channels, n_classes=n_classes)
    check_scalar(noise, "noise", Real, min_val=0)
    rng = check_random_state(random_state)

    y = rng.permutation(np.arange(n_samples) % n_classes)
    extra_cycles, shape = np.divmod(y[:, None, None], 3)
    each_wave = (n_samples, 1, n_channels)
    cycles = 2 + extra_cycles + rng.uniform(-0.15, 0.15, each_wave)
    passed = (cycles * np.arange(n_steps)[:, None] / n_steps + rng.rand(*each_wave)) % 1
    sine = np.sqrt(2) * np.sin(2 * np.pi * passed)
    square = np.where(passed < 0.5, 1.0, -1.0)
    sawtooth = np.sqrt(3) * (2 * passed - 1)
    waves = rng.uniform(0.8, 1.2, each_wave) * np.choose(shape, [sine, square, sawtooth])
    return waves + noise * rng.randn(*waves.shape), y


def _check_counts(**counts: int) -> None:
    for name, count in counts.items():
        check_count(name, count)
