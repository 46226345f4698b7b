"""Keras bodies: functions from a `(batch, steps, channels)` tensor to features."""
