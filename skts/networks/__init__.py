"""Keras bodies, layers and heads, which know nothing of scikit-learn.

A body is a function from a `(batch, steps, channels)` tensor to features. Every layer with weights
has a name, because a saved model keeps its weights under those names.
"""
