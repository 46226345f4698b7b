"""Finding the rows of a panel that were improbable, given their past."""

from ._detector import AnomalyDetector

__all__ = ["AnomalyDetector"]
