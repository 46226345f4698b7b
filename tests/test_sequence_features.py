"""The filter bank, the interval statistics, the ridge, and splits that respect overlap."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Ridge, RidgeClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import skts
from panels import seasonal
from skts.data._windows import as_windows
from skts.encoding._overlap import Overlaps
from skts.stats import _ridge
from skts.stats._filter_bank import FilterBank

TRANSFORMERS = [skts.FilterBankFeatures(300, random_state=0), skts.IntervalFeatures()]
each_transformer = pytest.mark.parametrize("step", TRANSFORMERS, ids=["filters", "intervals"])


def by_hand(group, x):
    """The five pools of one sequence, a step at a time."""
    reader, n = group.reader, len(x)
    width, half = reader.dilation, reader.n_taps // 2
    spans = np.clip(np.arange(n)[:, None] + np.arange(width) - width // 2, 0, n - 1)
    signal = x[:, reader.channels][spans].mean(axis=1)
    signal = np.diff(signal, axis=0, prepend=signal[:1]) if reader.changes else signal
    margin = 0 if reader.wraps else min(half * width, max(n - 8, 0) // 2)
    responses = []
    for step in range(margin, n - margin, reader.stride):
        patch = signal[(step + width * np.arange(-half, half + 1)) % n]
        if reader.flat is not None:
            patch = patch - patch.mean(axis=0)
            patch /= np.linalg.norm(patch, axis=0) + reader.flat
        responses.append(patch.T.ravel() @ group.kernels - group.thresholds)
    responses = np.array(responses)
    above, count = responses > 0, len(responses)
    segment = np.repeat(np.arange(8), np.diff(np.arange(9) * count // 8))
    rises = (above[1:] > above[:-1])[np.diff(segment) == 0].sum(axis=0)
    pools = [
        np.sqrt(above.mean(axis=0)),
        np.average(above, axis=0, weights=group.bells[segment]),
        (responses * above).sum(axis=0) / np.maximum(above.sum(axis=0), 1),
        responses.max(axis=0),
        np.sqrt(rises / count),
    ]
    return np.concatenate(pools)


def test_the_filter_bank_agrees_with_a_plain_loop():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(8, 200, 3)).cumsum(axis=1).astype("float32")
    x[0, :163], x[1, :197] = np.nan, np.nan
    bank = FilterBank.draw(x, 450, rng)
    assert max(group.reader.stride for group in bank.groups) > 1
    for features, row, start in zip(bank(x), x, (163, 197, 0), strict=False):
        expected = np.concatenate([by_hand(group, row[start:]) for group in bank.groups])
        assert_allclose(features, expected, atol=2e-3)


def test_counts_do_not_overflow_on_a_long_sequence():
    x = np.random.default_rng(0).normal(size=(2, 4500, 1)).astype("float32")
    bank = FilterBank.draw(x, 750, np.random.default_rng(0))
    assert_allclose(bank(x)[0, :50], by_hand(bank.groups[0], x[0]), atol=2e-3)


def test_interval_features_are_the_statistics_that_they_claim():
    X = np.random.default_rng(0).normal(size=(5, 16))
    features = skts.IntervalFeatures(depth=2).fit_transform(X)
    x = ((X - X.mean()) / X.std())[0]

    def statistics(part, places):
        slope = np.polyfit(np.linspace(-1, 1, len(part)), part, 1)[0]
        quantiles = np.sort(part)[places] - part.mean() * (np.arange(len(places)) % 2)
        return [part.mean(), part.std(), slope, *quantiles]

    halves = [statistics(x[start : start + 8], [0, 7]) for start in (0, 4, 8)]
    assert_allclose(features[0, :22], np.r_[statistics(x, [0, 5, 10, 15]), *halves], atol=1e-5)
    assert np.isclose(features[0], np.abs(np.fft.rfft(x)).mean() / 4, atol=1e-5).any()


@each_transformer
@given(lengths=st.lists(st.integers(1, 40), min_size=2, max_size=5), channels=st.integers(1, 10))
def test_a_row_depends_on_neither_padding_nor_other_rows(step, lengths, channels):
    rng = np.random.default_rng(0)
    X = [rng.normal(size=(length, channels)) for length in lengths]
    X[0][1:-1:2, 0] = np.nan
    together = step.fit_transform(X)
    assert np.isfinite(together).all()
    padded = np.pad(X[0], [(3, 50), (0, 0)], constant_values=np.nan)
    assert_allclose(step.transform(padded[None]), together[:1], atol=1e-4)
    assert_allclose(step.transform([np.ones((99, channels)), *X])[1:], together, atol=1e-4)


@each_transformer
def test_features_tell_waveforms_apart_in_any_units(step):
    X, y = skts.datasets.make_waveforms(200, 32, noise=0.2, random_state=0)
    pipe = make_pipeline(step, StandardScaler(), RidgeClassifierCV(np.logspace(0, 3, 4)))
    expected = pipe.fit(X[:100], y[:100]).score(X[100:], y[100:])
    assert expected > 0.8
    X = 5 + 1e-9 * X
    assert pipe.fit(X[:100], y[:100]).score(X[100:], y[100:]) == pytest.approx(expected, abs=0.03)


def test_filters_see_how_the_levels_of_channels_combine():
    rng = np.random.default_rng(0)
    levels = rng.normal(size=(400, 1, 6))
    X, y = levels + rng.normal(size=(400, 20, 6)), levels.sum(axis=(1, 2)) > 0
    pipe = make_pipeline(
        skts.FilterBankFeatures(random_state=0), StandardScaler(), RidgeClassifierCV([1e3])
    )
    assert pipe.fit(X[:200], y[:200]).score(X[200:], y[200:]) > 0.8


@each_transformer
def test_a_frame_of_features_keeps_the_index_of_the_panel(step):
    panel = seasonal()
    pipe = make_pipeline(skts.Windower(6), type(step)()).set_output(transform="pandas")
    table = pipe.fit_transform(panel)
    assert table.index.equals(panel.index)
    assert list(table) == list(pipe[-1].get_feature_names_out())


@pytest.mark.parametrize(
    ("step", "name"),
    [
        (skts.FilterBankFeatures(10**9), "n_features"),
        (skts.IntervalFeatures(0), "depth"),
        (skts.IntervalFeatures(normalize="all"), "normalize"),
    ],
)
def test_bad_parameters_are_named(step, name):
    with pytest.raises(ValueError, match=f"{name} must be"):
        step.fit(np.ones((3, 9)))


@pytest.mark.parametrize("in_folds", [False, True])
def test_the_ridge_and_its_left_out_predictions_agree_with_refitting(in_folds, monkeypatch):
    monkeypatch.setattr(_ridge, "_PENALTIES", np.array([0.5]))
    rng = np.random.default_rng(0)
    features, targets = rng.normal(size=(30, 40)), rng.normal(size=(30, 2))
    weights = rng.permutation(np.linspace(0.5, 1.5, 30))
    fold = _ridge.Fold(np.arange(5, 9), np.arange(3, 11)) if in_folds else _ridge.Fold([5], [5])
    folds_of = (lambda rows: [fold]) if in_folds else None
    solved = _ridge.solve_ridge(features.copy(), targets, weights, np.ones(30, bool), folds_of)
    scaled = features - np.average(features, axis=0, weights=weights)
    scaled /= np.sqrt(40 * np.mean(scaled**2, axis=0))
    expected = Ridge(0.5).fit(scaled, targets, weights).predict(scaled)
    assert_allclose(features @ solved.kernel + solved.bias, expected)
    kept = np.delete(np.arange(30), fold.omitted)
    refitted = Ridge(0.5).fit(scaled[kept], targets[kept], weights[kept])
    # The left-out intercept has a slight penalty too.
    assert_allclose(solved.left_out[fold.scored], refitted.predict(scaled[fold.scored]), atol=0.01)


@given(
    lengths=st.lists(st.integers(12, 90), min_size=1, max_size=8),
    size=st.integers(2, 9),
    form=st.sampled_from(["lazy", "shuffled", "flat", "array"]),
)
def test_no_step_is_on_both_sides_of_an_inner_split(lengths, size, form):
    ids = np.repeat(np.arange(len(lengths)), lengths)
    steps = np.arange(len(ids))
    table = pd.DataFrame({"id": ids, "t": steps, "step": 1.0 * steps})
    panel, rng = skts.to_panel(table, series="id", time="t"), np.random.default_rng(0)
    X = skts.Windower(size, flatten=form == "flat").fit_transform(panel)
    X = X[rng.permutation(len(X))[5:]] if form == "shuffled" else X
    windows = as_windows(np.asarray(X) if form == "array" else X)
    overlaps, held_steps, rows = Overlaps.of(windows), np.asarray(windows), np.arange(len(X))
    folds = overlaps.folds(5, rng.random(len(rows)), rng)
    splits = [(np.delete(rows, omitted), scored) for scored, omitted in folds]
    for kept, held in [*splits, overlaps.hold_out(0.2, 0, rows)]:
        assert len(held)
        assert not np.intersect1d(held_steps[kept], held_steps[held]).size


def test_separate_sequences_are_dealt_into_folds_by_class():
    rng, y = np.random.default_rng(0), np.repeat([0, 1], [40, 10])
    X = np.pad(rng.normal(size=(50, 6)), [(0, 0), (0, 12)])
    folds = Overlaps.of(as_windows(X)).folds(5, y, rng)
    assert [np.bincount(y[fold.omitted]).tolist() for fold in folds] == [[8, 2]] * 5
    assert_array_equal(np.sort(np.concatenate([fold.scored for fold in folds])), np.arange(50))
