"""What the benchmarks share: a fresh process for each measurement, saved results, and tables.

It uses the standard library alone, since it also runs in the peers' environments. Memory is read
from /proc, so the benchmarks need Linux.
"""

import argparse
import importlib
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

CORES = len(os.sched_getaffinity(0))


def make_parser(description):
    """Return a parser with the options that every benchmark has."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("build/benchmarks"),
        help="folder for the results, which add to those already there (default: %(default)s)",
    )
    return parser


def add_choice(parser, option, choices):
    """Add an option that picks some of `choices`, and all by default."""
    parser.add_argument(
        option, nargs="*", choices=list(choices), default=list(choices), help="default: all"
    )


def timed(function, *args, **kwargs):
    """Return a call's result and its seconds."""
    start = time.perf_counter()
    result = function(*args, **kwargs)
    return result, time.perf_counter() - start


def median_seconds(function, repeats):
    """Return the median time of a call, after one call to warm up."""
    function()
    return statistics.median(timed(function)[1] for _ in range(repeats))


def memory_mb(field="VmHWM"):
    """Return this process's resident memory: its peak, or with "VmRSS" the present amount."""
    status = Path("/proc/self/status").read_text()
    return int(re.search(rf"{field}:\s*(\d+)", status)[1]) * 1024 / 1e6


def run_isolated(function, python=sys.executable, **kwargs):
    """Call a function in a new process of `python`, in an empty working directory.

    Return its dict with "peak_mb" added. If it fails, show why and return {"error": cause}.
    """
    module = Path(sys.modules[function.__module__].__file__).stem
    with tempfile.TemporaryDirectory() as folder:
        result = Path(folder, "result.json")
        call = json.dumps([module, function.__name__, kwargs, str(result)])
        # Not resolved: following a virtual environment's link would leave that environment.
        python = os.path.abspath(python) if os.sep in python else python
        process = subprocess.run(
            [python, "-B", os.path.abspath(__file__), call],
            cwd=folder,
            capture_output=True,
            text=True,
        )
        if process.returncode:
            print(process.stderr[-3000:], file=sys.stderr)
            last_line = process.stderr.strip().rpartition("\n")[2][:200]
            return {"error": f"exit status {process.returncode}: {last_line}"}
        return json.loads(result.read_text())


class Results:
    """Measurements, written to a JSON file as they come. A repeated one replaces the earlier."""

    def __init__(self, folder, name):
        folder.mkdir(parents=True, exist_ok=True)
        self.path = folder / f"{name}.json"
        self.rows = json.loads(self.path.read_text()) if self.path.exists() else []

    def add(self, key, values):
        print(*key.values(), values, file=sys.stderr, flush=True)
        self.rows = [row for row in self.rows if not key.items() <= row.items()]
        self.rows.append(key | values | {"cores": CORES, "measured": time.strftime("%F %T")})
        draft = self.path.with_suffix(".tmp")
        draft.write_text(json.dumps(self.rows, indent=1))
        draft.replace(self.path)

    def find(self, **key):
        """Return the successful measurements that match."""
        return [row for row in self.rows if key.items() <= row.items() and "error" not in row]

    def report(self, sections):
        """Print and save the Markdown, followed by the failures, which set the exit status."""
        failures = [f"- Failed: {row}" for row in self.rows if "error" in row]
        text = "\n\n".join([*sections, *failures]) + "\n"
        self.path.with_suffix(".md").write_text(text)
        print(text)
        sys.exit(1 if failures else 0)


def table(header, rows):
    """Return a Markdown table."""
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def duration(seconds):
    """Return a time in readable units."""
    if seconds < 0.9995:
        return f"{1000 * seconds:.3g} ms"
    return f"{seconds:.3g} s" if seconds < 100 else f"{seconds:,.0f} s"


def _serve(module, function, kwargs, result):
    values = getattr(importlib.import_module(module), function)(**kwargs)
    Path(result).write_text(json.dumps({"peak_mb": memory_mb()} | values))


if __name__ == "__main__":
    _serve(*json.loads(sys.argv[1]))
