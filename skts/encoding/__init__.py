"""Windows and `y` to the units that a network works in, and back. NumPy only."""
