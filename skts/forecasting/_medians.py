from ._pipeline import _chosen, _steps


def aims_at_median(estimator):
    last = _chosen(_steps(_chosen(estimator))[-1])
    return getattr(last, "loss", None) in ("mae", "mean_absolute_error", "absolute_error")
