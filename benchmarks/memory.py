"""Resident memory over many fits of changing shapes.

    python benchmarks/memory.py

Each fit has its own window size and layer size, so each is compiled anew.
"""

import numpy as np

import skts
from _harness import make_parser, memory_mb, table


def main():
    parser = make_parser(__doc__)
    parser.add_argument("--fits", type=int, default=200)
    parser.add_argument("--regressor", default="DenseRegressor")
    args, rng, seen = parser.parse_args(), np.random.default_rng(0), {}
    for fit in range(1, args.fits + 1):
        X = rng.normal(size=(100, 5 + fit % 40))
        getattr(skts, args.regressor)(units=8 + fit, max_steps=5).fit(X, X[:, 0]).predict(X)
        if fit == 1 or fit % 40 == 0:
            seen[fit] = f"{memory_mb('VmRSS'):,.0f}"
    print(table(["fits", *seen], [["memory (MB)", *seen.values()]]))


if __name__ == "__main__":
    main()
