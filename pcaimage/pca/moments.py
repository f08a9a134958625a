"""The mean and covariance of a table that comes in pieces."""

from collections.abc import Iterator

import numpy as np

from pcaimage.pca.tables import require_finite, spans

# Bytes less 128 have products of at most 2**14, and float32 holds every integer up to 2**24. So
# sums over this many rows are exact, at twice the speed of float64.
_EXACT_BYTE_ROWS = 1024
_FLOAT_ROWS = 4096


class Moments:
    """Running sums and products, about a shift near the mean so that offsets cost no precision."""

    def __init__(self, first: np.ndarray) -> None:
        variables = first.shape[1]
        self.shift = np.full(variables, 128.0) if first.dtype == np.uint8 else _shift_for(first)
        self.count = 0
        self.sums = np.zeros(variables)
        self.products = np.zeros((variables, variables))

    def add(self, table: np.ndarray, keep_float32: bool = False) -> None:
        """Take in more samples, or none of them if any is not finite."""
        sums, products = np.zeros_like(self.sums), np.zeros_like(self.products)
        with np.errstate(invalid="ignore", over="ignore"):
            for block in self._shifted_blocks(table, keep_float32):
                products += block.T @ block
                sums += np.ones(len(block), block.dtype) @ block
        require_finite(products.diagonal())
        self.count += len(table)
        self.sums += sums
        self.products += products

    def mean(self) -> np.ndarray:
        return self.shift + self.sums / self.count

    def covariance(self) -> np.ndarray:
        covariance = np.outer(self.sums, self.sums / -self.count)
        covariance += self.products
        covariance /= max(self.count - 1, 1)
        return covariance

    def _shifted_blocks(self, table: np.ndarray, keep_float32: bool) -> Iterator[np.ndarray]:
        """The table less the shift, in the type in which to multiply it."""
        if table.dtype == np.uint8 and (self.shift == 128).all():
            buffer = np.empty_like(table[:_EXACT_BYTE_ROWS], np.float32, order="C")
            for rows in _row_blocks(table, _EXACT_BYTE_ROWS):
                buffer[: len(rows)] = (rows ^ 128).view(np.int8)
                yield buffer[: len(rows)]
            return
        # float32 will do only where its squares stay far from its limits.
        single = keep_float32 and table.dtype == np.float32
        single = single and 1e-9 < np.abs(_probe(table) - self.shift).max() < 1e9
        shift = self.shift.astype(np.float32 if single else np.float64)
        if table.dtype == shift.dtype and table.flags.forc and not shift.any():
            yield from _row_blocks(table, 4 * _FLOAT_ROWS)
            return
        buffer = np.empty_like(table[:_FLOAT_ROWS], shift.dtype)
        for rows in _row_blocks(table, _FLOAT_ROWS):
            yield np.subtract(rows, shift, out=buffer[: len(rows)])


def _shift_for(table: np.ndarray) -> np.ndarray:
    """Zeros if the data lies around the origin, which spares a pass over it; else its median.

    A median is one of the data's own values, so that integers and constants stay exact.
    """
    probe = np.sort(_probe(table), axis=0).astype(np.float64)
    low, median, high = probe[[len(probe) // 16, len(probe) // 2, -1 - len(probe) // 16]]
    with np.errstate(invalid="ignore", over="ignore"):
        return np.zeros_like(median) if (np.abs(median) <= 2 * (high - low)).all() else median


def _probe(table: np.ndarray) -> np.ndarray:
    """A few rows from all over the table."""
    return table[:: max(1, len(table) // 64)]


def _row_blocks(table: np.ndarray, height: int) -> Iterator[np.ndarray]:
    return (table[rows] for rows in spans(table, step=height))
