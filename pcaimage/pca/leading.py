"""The leading components of a table that is too large both ways for an exact decomposition."""

from collections.abc import Iterator
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from pcaimage.pca.eigenvectors import fix_signs
from pcaimage.pca.estimator import PCA, Fit
from pcaimage.pca.tables import as_table, require_finite, spans

_PASSES = 6
_BLOCK_ROWS = 64  # fewer would leave BLAS waiting for memory


class LeadingPCA(PCA):
    """Subspace iteration (Halko, Martinsson and Tropp, 2011), streaming over the table's rows.

    `spectrum_` holds only `eigenvalues` values, each at or a little below the true one. The passes
    stop early once all of them are known to exceed `enough`.
    """

    def __init__(
        self, n_components: int, eigenvalues: int, standardize: bool, enough: float
    ) -> None:
        super().__init__(n_components, standardize=standardize)
        self._kept, self._eigenvalues, self._enough = n_components, eigenvalues, enough

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        table = as_table(X)
        samples, variables = table.shape
        mean = sum(block.sum(axis=0) for block in _centred(table, table[0])) / samples + table[0]
        squares = (np.einsum("ij,ij->j", block, block) for block in _centred(table, mean))
        variance = sum(squares, np.zeros(variables)) / (samples - 1)
        require_finite(variance)
        scale = self._scale(variance, mean)
        self.total_variance_ = float((variance / scale**2).sum())
        # In these units float32 neither overflows nor underflows.
        unit = self.total_variance_ or 1.0
        weights = 1 / (scale * np.sqrt(unit))
        # The last vectors converge slowly, so a quarter more are carried than are reported.
        width = min(self._eigenvalues * 5 // 4, samples, variables)
        image = np.random.default_rng(0).standard_normal((variables, width), np.float32)
        for _ in range(_PASSES):
            basis = np.linalg.qr(image).Q
            image = np.zeros_like(basis)
            for block in _centred(table, mean):
                rows = np.multiply(block, weights, out=np.empty(block.shape, np.float32))
                image += rows.T @ (rows @ basis)
            values, vectors = np.linalg.eigh((basis.T @ image).astype(np.float64))
            spectrum = values[::-1][: self._eigenvalues] * (unit / (samples - 1))
            if spectrum[-1] > self._enough:
                break
        spectrum[spectrum < 1e-7 * spectrum[0]] = 0
        components = vectors.T[::-1][: self._kept] @ basis.T
        self._fit = Fit(samples, mean, scale, spectrum, fix_signs(components))
        return self


def _centred(table: np.ndarray, centre: np.ndarray) -> Iterator[np.ndarray]:
    for rows in spans(table, step=max(_BLOCK_ROWS, 2**22 // table.shape[1])):
        with np.errstate(invalid="ignore"):
            block = np.subtract(table[rows], centre, dtype=np.float64)
        yield block
