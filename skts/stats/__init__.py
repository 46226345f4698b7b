"""Statistical routines in plain NumPy: smoothing, seasons, effects and ridge regression."""
