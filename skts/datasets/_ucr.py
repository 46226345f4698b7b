"""Read the ``.ts`` and ``.tsv`` files of the UCR and UEA archives."""

import gzip
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

_Lines = list[tuple[int, str]]
_Cases = tuple[list[np.ndarray], np.ndarray | None]


def load_ucr(
    path: str | os.PathLike[str],
) -> tuple[np.ndarray | list[np.ndarray], np.ndarray | None]:
    r"""Read one file of the UCR or UEA time series archive.

    Parameters
    ----------
    path : str or path
        A ``.ts`` or ``.tsv`` file, or either with ``.gz`` added. In ``.ts``, ``?`` is a missing
        value. In ``.tsv``, the label comes first, and NaN at the end of a row is padding.

    Returns
    -------
    X : ndarray of shape (samples, steps, channels), or list of ndarray
        A list of ``(steps, channels)`` arrays when the lengths differ.
    y : ndarray of shape (samples,), or None
        Integers if every label spells one, else text. Floats for a ``.ts`` file with
        ``@targetLabel true``, and None for one without labels.

    Raises
    ------
    ValueError
        If the file is truncated or malformed. The message gives the line and the cause.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from skts.datasets import load_ucr
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "Tiny_TRAIN.tsv")
    ...     _ = path.write_text("1\t0.1\t0.2\t0.3\n-1\t0.3\t0.2\t0.1\n")
    ...     X, y = load_ucr(path)
    >>> X.shape, y.tolist()
    ((2, 3, 1), [1, -1])
    """
    path = Path(path)
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix not in (".ts", ".tsv"):
        raise ValueError(f"path must end in .ts, .tsv, .ts.gz or .tsv.gz; got {path.name!r}.")
    with _located(str(path)):
        parse, comments = (_parse_ts, (b"#", b"%")) if suffix == ".ts" else (_parse_tsv, ())
        cases, y = parse(_read_lines(path, comments))
        if not cases:
            raise ValueError("there are no cases. The file is empty or truncated.")
    return (np.stack(cases) if len({len(case) for case in cases}) == 1 else cases), y


@contextmanager
def _located(place: str) -> Iterator[None]:
    """Put `place` before the message of a ValueError."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{place}: {error}") from None


def _read_lines(path: Path, comments: tuple[bytes, ...]) -> _Lines:
    """Return the lines that are neither blank nor comments, with their numbers."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    lines: _Lines = []
    number = 0
    with opener(path, "rb") as file:
        try:
            for number, raw in enumerate(file, start=1):
                raw = raw.removeprefix(b"\xef\xbb\xbf").rstrip(b"\r\n")
                if raw.strip() and not raw.lstrip().startswith(comments):
                    with _located(f"line {number}"):
                        lines.append((number, raw.decode()))
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise ValueError(
                f"line {number + 1}: the gzip data is truncated or damaged ({error})."
            ) from None
    return lines


def _parse_tsv(lines: _Lines) -> _Cases:
    cases, labels = [], []
    for number, line in lines:
        with _located(f"line {number}"):
            label, *cells = line.split("\t")
            if not cells or not label.strip():
                raise ValueError(f"expected a label, then tab-separated values; got {line[:40]!r}.")
            _check_count("values", len(cells), lines[0][1].count("\t"))
            values = _parse_values(cells)
            observed = np.flatnonzero(~np.isnan(values))
            if not len(observed):
                raise ValueError("every value is missing.")
            cases.append(values[: observed[-1] + 1, None])
            labels.append(label.strip())
    return cases, _parse_labels(labels)


def _parse_ts(lines: _Lines) -> _Cases:
    header, lines = _split_header(lines)
    if header.get("timestamps"):
        raise ValueError("@timeStamps true is not supported; values must be evenly spaced.")
    classes = header.get("classlabel")
    labelled = bool(classes or header.get("targetlabel"))
    n_channels = 1 if header.get("univariate") else _declared_count(header, "dimensions")
    n_steps = _declared_count(header, "serieslength")

    cases, labels = [], []
    for number, line in lines:
        with _located(f"line {number}"):
            # aeon ends a row with the colon that would come before its label.
            fields = (line if labelled else line.rstrip().removesuffix(":")).split(":")
            if labelled:
                labels.append(_check_label(fields.pop().strip(), len(fields), classes))
            n_channels = n_channels or len(fields)
            _check_count("channels", len(fields), n_channels)
            channels = [_parse_values(field.split(",")) for field in fields]
            if header.get("equallength"):
                n_steps = n_steps or len(channels[0])
                _check_count("values", len(channels[0]), n_steps)
            for channel in channels:
                _check_count("values in each channel", len(channel), len(channels[0]))
            cases.append(np.column_stack(channels))
    if not labelled:
        return cases, None
    return cases, _parse_labels(labels) if classes else _parse_values(labels)


def _split_header(lines: _Lines) -> tuple[dict[str, list[str]], _Lines]:
    """Return the words of each tag that is not ``false``, and the lines after ``@data``."""
    header: dict[str, list[str]] = {}
    for position, (number, line) in enumerate(lines):
        tag, *words = line.split()
        if tag.lower() == "@data":
            return header, lines[position + 1 :]
        if not tag.startswith("@"):
            raise ValueError(f"line {number}: expected an @ tag or @data; got {line[:40]!r}.")
        if words and words[0].lower() != "false":
            header[tag[1:].lower()] = words
    raise ValueError("there is no @data line. The file is empty or truncated.")


def _declared_count(header: dict[str, list[str]], tag: str) -> int:
    with _located(f"@{tag} must be an integer"):
        return int(header.get(tag, ["0"])[0])


def _check_label(label: str, n_channels: int, classes: list[str] | None) -> str:
    """Check a label against the words of the ``@classLabel`` tag, or else as a number."""
    if not n_channels or not label or "," in label:
        raise ValueError("the label is missing. The file may be truncated.")
    if classes is None:
        _parse_values([label])
    elif classes[1:] and label.lower() not in map(str.lower, classes[1:]):
        raise ValueError(
            f"the label must be one of {classes[1:]}; got {label!r}. The file may be truncated."
        )
    return label


def _check_count(what: str, count: int, expected: int) -> None:
    if count != expected:
        raise ValueError(f"expected {expected} {what}; got {count}. The file may be truncated.")


def _parse_values(cells: list[str]) -> np.ndarray:
    values = np.array([cell.replace("?", "nan") for cell in cells], dtype=float)
    if np.isinf(values).any():
        raise ValueError(f"values must be finite; got {cells[np.isinf(values).argmax()]!r}.")
    return values


def _parse_labels(labels: list[str]) -> np.ndarray:
    """Return integers if all labels spell one (also as ``1.0`` or ``1.0000e+00``), else text."""
    if all(re.fullmatch(r"[+-]?\d{1,15}(\.\d*)?([eE][+-]?0*\d)?", label) for label in labels):
        numbers = np.array(labels, dtype=float)
        if (numbers % 1 == 0).all():
            return numbers.astype(np.int64)
    return np.array(labels)
