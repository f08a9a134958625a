"""Linear algebra on WIDTH small matrices at once, one to a vector lane.

A matrix is an array (rows, pitch, WIDTH). Sizes are multiples of BLOCK. Constant arguments are
given as NumPy scalars, since numba would compile the callee again for each Python literal.
"""

from typing import Any

import numpy as np

from pcaimage.compiled.jit import routine
from pcaimage.compiled.simd import store
from pcaimage.denoising.kernels.vectors import WIDTH, filled, load, square_root

BLOCK = 4
_HAS_ROOM = WIDTH == 16  # whether a 4 x 4 block of sums and its operands fit the registers


@routine(inline=True)
def get(matrix: Any, row: int, column: int) -> Any:
    return load(matrix, (row * matrix.shape[1] + column) * WIDTH)


@routine(inline=True)
def put(matrix: Any, row: int, column: int, value: Any) -> None:
    store(matrix, (row * matrix.shape[1] + column) * WIDTH, value)


@routine(inline=True)
def _four(matrix: Any, at: int, step: int) -> Any:
    a, b = load(matrix, at), load(matrix, at + step)
    return a, b, load(matrix, at + 2 * step), load(matrix, at + 3 * step)


@routine(inline=True)
def _add_scaled(sums: Any, scale: Any, values: Any) -> Any:
    a, b = sums[0] + scale * values[0], sums[1] + scale * values[1]
    return a, b, sums[2] + scale * values[2], sums[3] + scale * values[3]


@routine(inline=True)
def _sums(left: Any, row: int, start: int, stop: int, right: Any, walk: Any) -> Any:
    """Products of four rows of `left`, over columns start:stop, with four lines of `right`.

    `walk` is where the first line starts, the step to the next line, and the step along a line.
    """
    at, across, along = walk
    pitch = left.shape[1] * WIDTH
    s0 = s1 = s2 = s3 = (filled(0), filled(0), filled(0), filled(0))
    for k in range(start, stop):
        a, b = _four(left, row * pitch + k * WIDTH, pitch), _four(right, at + k * along, across)
        s0, s1 = _add_scaled(s0, a[0], b), _add_scaled(s1, a[1], b)
        s2, s3 = _add_scaled(s2, a[2], b), _add_scaled(s3, a[3], b)
    return s0, s1, s2, s3


@routine(inline=True)
def _block(left: Any, row: int, start: int, stop: int, right: Any, walk: Any) -> Any:
    """`_sums`, two rows at a time where registers are few: LLVM drops the sums that go unused."""
    upper = _sums(left, row, start, stop, right, walk)
    lower = upper if _HAS_ROOM else _sums(left, row, start, stop, right, walk)
    return upper[0], upper[1], lower[2], lower[3]


@routine(inline=True)
def _rows_from(matrix: Any, row: int) -> Any:
    pitch = matrix.shape[1] * WIDTH
    return row * pitch, pitch, WIDTH


@routine(inline=True)
def _put_four(matrix: Any, row: int, column: int, values: Any) -> None:
    put(matrix, row, column, values[0])
    put(matrix, row, column + 1, values[1])
    put(matrix, row, column + 2, values[2])
    put(matrix, row, column + 3, values[3])


@routine(inline=True)
def _put_block(matrix: Any, row: int, column: int, block: Any) -> None:
    _put_four(matrix, row, column, block[0])
    _put_four(matrix, row + 1, column, block[1])
    _put_four(matrix, row + 2, column, block[2])
    _put_four(matrix, row + 3, column, block[3])


@routine()
def multiply(left: Any, right: Any, size: int, columns: int, out: Any) -> None:
    """out = left (size x size) times right (size x columns)."""
    for column in range(0, columns, BLOCK):
        walk = column * WIDTH, WIDTH, right.shape[1] * WIDTH
        for row in range(0, size, BLOCK):
            _put_block(out, row, column, _block(left, row, 0, size, right, walk))


@routine()
def row_products(left: Any, right: Any, size: int, length: int, upper: Any, out: Any) -> None:
    """The lower triangle of `left` times the transpose of `right`.

    `upper` says that `left` is upper triangular, with anything at all below its diagonal blocks.
    """
    for i in range(0, size, BLOCK):
        for j in range(0, i + 1, BLOCK):
            block = _block(left, i, i if upper else 0, length, right, _rows_from(right, j))
            _put_block(out, i, j, block)


@routine()
def mirror(matrix: Any, size: int, scale: Any, diagonal: Any) -> None:
    """Make `scale * matrix + diagonal * I`, whole, from a symmetric matrix's lower triangle."""
    for i in range(size):
        for j in range(i):
            value = get(matrix, i, j) * scale
            put(matrix, i, j, value)
            put(matrix, j, i, value)
        put(matrix, i, i, get(matrix, i, i) * scale + diagonal)


@routine()
def _subtract_earlier(target: Any, row: int, start: Any, factor: Any, column: int) -> None:
    block = _block(target, row, start, column, factor, _rows_from(factor, column))
    pitch = target.shape[1] * WIDTH
    at, minus = row * pitch + column * WIDTH, filled(-1)
    first = _add_scaled(_four(target, at, WIDTH), minus, block[0])
    second = _add_scaled(_four(target, at + pitch, WIDTH), minus, block[1])
    third = _add_scaled(_four(target, at + 2 * pitch, WIDTH), minus, block[2])
    fourth = _add_scaled(_four(target, at + 3 * pitch, WIDTH), minus, block[3])
    _put_block(target, row, column, (first, second, third, fourth))


@routine()
def _factor_diagonal(matrix: Any, first: int) -> None:
    """Cholesky factor of one diagonal block, with its diagonal stored as reciprocals."""
    for j in range(first, first + BLOCK):
        scale = filled(1) / square_root(get(matrix, j, j))
        put(matrix, j, j, scale)
        for i in range(j + 1, first + BLOCK):
            value = get(matrix, i, j) * scale
            put(matrix, i, j, value)
            for k in range(j + 1, i + 1):
                put(matrix, i, k, get(matrix, i, k) - value * get(matrix, k, j))


@routine()
def _divide_by_diagonal(target: Any, start: Any, stop: int, factor: Any, j: int) -> None:
    pitch = factor.shape[1] * WIDTH
    at = j * pitch + j * WIDTH
    f0, f1 = _four(factor, at, WIDTH), _four(factor, at + pitch, WIDTH)
    f2, f3 = _four(factor, at + 2 * pitch, WIDTH), _four(factor, at + 3 * pitch, WIDTH)
    for row in range(start, stop):
        a = get(target, row, j) * f0[0]
        b = (get(target, row, j + 1) - a * f1[0]) * f1[1]
        c = (get(target, row, j + 2) - a * f2[0] - b * f2[1]) * f2[2]
        d = (get(target, row, j + 3) - a * f3[0] - b * f3[1] - c * f3[2]) * f3[3]
        _put_four(target, row, j, (a, b, c, d))


@routine()
def invert(matrix: Any, size: int, spare: Any) -> None:
    """Replace the lower triangle of a positive definite matrix by that of its inverse.

    The column steps that turn the matrix into its Cholesky factor L turn an identity matrix into
    U, the transposed inverse of L. The inverse is U times its transpose.
    """
    for column in range(0, size, BLOCK):
        end = column + BLOCK
        for row in range(end):
            for j in range(column, end):
                put(spare, row, j, filled(row == j))
        for row in range(column, size, BLOCK):
            _subtract_earlier(matrix, row, np.intp(0), matrix, column)
        for row in range(0, column, BLOCK):
            _subtract_earlier(spare, row, row, matrix, column)
        _factor_diagonal(matrix, column)
        _divide_by_diagonal(matrix, end, size, matrix, column)
        _divide_by_diagonal(spare, np.intp(0), end, matrix, column)
    row_products(spare, spare, size, size, np.bool_(True), matrix)
