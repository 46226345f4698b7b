"""Copies of fitted models that predict without TensorFlow."""

from ._converting import to_onnx

__all__ = ["to_onnx"]
