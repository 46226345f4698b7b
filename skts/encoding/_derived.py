"""Finding the channels that are in a target's units, such as its moving average.

Standardised over the training set, such a channel would tell a model the level of the series,
which is just what scaling the target by its window takes away.

scikit-learn's transformers drop `attrs` and give each channel units of its own. So, as with a
link, a name only says what to try: the statistic is computed again from its source, and a straight
line through the results gives the channel's units.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._saving import Saved
from ..data._derived import Statistic, suggested_by
from ..data._timeline import Timeline
from ..data._windows import Windows
from ._agreement import evenly

# A line is fitted to at most this many rows, and to fewer if they would take more values than this.
_MOST_ROWS, _MOST_VALUES = 1024, 1 << 22
_LEAST_ROWS = 8
_SAME = 1e-5  # The relative error that running sums can leave in a slope.


@dataclass(frozen=True)
class Derived(Saved, saved_as="derived channel"):
    """`(channel - shift) / factor` is in the units of the channel `target`.

    It is a level of the target, as a mean is, or else a distance, as a difference is. `target` is
    None if a curve, such as a logarithm, has since taken the channel out of those units.
    """

    channel: int
    target: int | None
    factor: float = 1.0
    shift: float = 0.0
    is_level: bool = True

    def in_units_of_target(self, values: np.ndarray) -> np.ndarray:
        """Convert values of the channel."""
        return (values - self.shift) / self.factor


def find_derived(windows: Windows, targets: np.ndarray) -> tuple[Derived, ...]:
    """The channels that are statistics of the `targets`, or statistics of such statistics."""
    names = [str(name) for name in windows.channels or ()]
    found = {names[target]: Derived(target, target) for target in targets.tolist() if names}
    derived, timeline = [], None
    known = {source for source, _ in windows.leads.values()}  # These keep their twins' scale.
    # A name is longer than that of its source, which is thus settled first.
    for channel, name in sorted(enumerate(names), key=lambda item: len(item[1])):
        suggested = suggested_by(name)
        if suggested and suggested[0] in found and name not in found and channel not in known:
            timeline = timeline or Timeline.of(windows)
            found[name] = _measure(windows, timeline, channel, found[suggested[0]], suggested[1])
            derived.append(found[name])
    return tuple(derived)


def _measure(
    windows: Windows, timeline: Timeline, channel: int, source: Derived, statistic: Statistic
) -> Derived:
    """Fit the line from the statistic of `source` to the channel, by the median of slopes."""
    count = max(_LEAST_ROWS, min(_MOST_ROWS, _MOST_VALUES // statistic.span))
    starts = np.flatnonzero(timeline.run_left >= statistic.span - 1)
    if source.target is None or not len(starts):
        return Derived(channel, None)
    ends = windows.ends[timeline.order[evenly(starts, count)[:, None] + np.arange(statistic.span)]]
    expected = statistic.of(source.in_units_of_target(windows.values[ends, source.channel]))
    actual = windows.values[ends[:, -1], channel]
    if statistic.kind == "sum":  # Read as a mean, it is a level like any other.
        expected = expected / statistic.steps
    expected, actual = (part[~np.isnan(expected + actual)] for part in (expected, actual))
    moves = np.diff(expected)
    moved = np.abs(moves) > _SAME * np.abs(expected[1:])
    slopes = np.diff(actual)[moved] / moves[moved]
    factor = float(np.median(slopes)) if len(slopes) > 1 else 0.0
    # Gaps that were filled may move a few of the rows off the line.
    if not factor or np.isclose(slopes, factor, rtol=_SAME, atol=0).mean() <= 0.5:
        return Derived(channel, None)
    shift = float(np.median(actual - factor * expected))
    return Derived(channel, source.target, factor, shift, source.is_level and statistic.is_level)
