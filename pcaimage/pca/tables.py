"""Tables with one sample a row: checked at the door, and read in blocks."""

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pcaimage.errors import PictureError
from pcaimage.picture.storage import release

_BLOCK_BYTES = 16 * 2**20


class NotNumbersError(PictureError, TypeError):
    """A table holds objects that are neither numbers nor text."""


def as_table(data: ArrayLike, variables: int | None = None) -> np.ndarray:
    """Some of these messages hold the words that scikit-learn's estimator checks look for."""
    sparse = sys.modules.get("scipy.sparse")  # whoever holds a sparse matrix has imported it
    if sparse and sparse.issparse(data):
        raise PictureError("a sparse table is not supported: call its toarray() first")
    try:
        table = np.asarray(data)
        if table.dtype == object:
            table = table.astype(np.float64)
    except (TypeError, ValueError) as error:
        kind = NotNumbersError if isinstance(error, TypeError) else PictureError
        raise kind(f"the data is not a table of numbers: {error}") from error
    if table.dtype.kind == "c":
        raise PictureError("Complex data not supported: the table must hold real numbers")
    if table.dtype.kind not in "buif":
        raise PictureError(f"the table must hold real numbers, not {table.dtype}")
    if table.ndim != 2:
        raise PictureError(
            f"Reshape your data: the table must be shaped (samples, variables), not {table.shape}"
        )
    if not table.size:
        raise PictureError(
            f"the table has 0 {'feature' if len(table) else 'sample'}(s) (shape={table.shape}) "
            "while a minimum of 1 is required."
        )
    if variables and table.shape[1] != variables:
        raise PictureError(
            f"X has {table.shape[1]} features, but PCA is expecting {variables} features as input"
        )
    if np.ma.is_masked(data):
        raise PictureError("the table has masked values: fill them or drop their rows")
    return table


def require_finite(values: np.ndarray) -> None:
    if not np.isfinite(values).all():
        raise PictureError("the data holds NaN, infinity or values too large to square")


def float_type(table: np.ndarray) -> type:
    return np.float32 if table.dtype == np.float32 else np.float64


def spans(table: np.ndarray, axis: int = 0, step: int | None = None) -> Iterator[slice]:
    """Slices along an axis, of a few megabytes by default. A memmap is let go after each."""
    step = step or max(1, _BLOCK_BYTES // (8 * table.shape[1 - axis]))
    for start in range(0, table.shape[axis], step):
        yield slice(start, start + step)
        release(table)


def column_names(data: Any) -> np.ndarray | None:
    """A DataFrame's columns, if all have text for names."""
    names = list(getattr(data, "columns", ()))
    are_text = names and all(isinstance(name, str) for name in names)
    return np.array(names, dtype=object) if are_text else None
