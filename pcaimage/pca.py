"""Principal component analysis with scikit-learn's names and signs, in bounded memory."""

from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from pcaimage.errors import PictureError, SettingError
from pcaimage.storage import release

_BLOCK_BYTES = 16 * 2**20
_EPSILON = float(np.finfo(np.float64).eps)
# Bytes less 128 have products of at most 2**14, and float32 holds every integer up to 2**24. So
# sums over this many rows are exact, at twice the speed of float64.
_EXACT_BYTE_ROWS = 1024
_FLOAT_ROWS = 4096


class NotFittedError(SettingError, AttributeError):
    """A result was asked of a `PCA` that has seen no data."""


@dataclass(frozen=True)
class Fit:
    """What a decomposition finds; `PCA` documents the parts."""

    samples: int
    mean: np.ndarray
    scale: np.ndarray
    spectrum: np.ndarray
    components: np.ndarray


class PCA:
    """Principal component analysis of a table with one sample a row.

    `n_components` is a count, a share of the variance (a float up to 1.0), `"kaiser"` (components
    with more variance than one standardised variable) or None (all). `standardize` divides each
    variable by its standard deviation, so that the eigenvalues are the correlation matrix's.

    The table is read block by block and never copied, so it may be a `np.memmap` larger than
    memory. Time and memory follow its shorter side: a tall table is decomposed through its
    covariance, a wide one through its Gram matrix. Results are float64; each component's largest
    entry is positive. scikit-learn can clone it, search over it and put it in a `Pipeline`.
    """

    def __init__(
        self, n_components: int | float | str | None = None, *, standardize: bool = False
    ) -> None:
        self.n_components = n_components
        self.standardize = standardize
        self._moments: _Moments | None = None
        self._fit: Fit | None = None

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Find the components of X, forgetting earlier data."""
        table = as_table(X)
        self._check_settings(min(table.shape))
        self._moments = self._fit = None
        if len(table) < table.shape[1]:
            self._fit = self._fit_gram(table)
        else:
            moments = _Moments(table)
            moments.add(table, keep_float32=True)
            self._fit, self._moments = self._fit_covariance(moments), moments
        return self

    def partial_fit(self, X: ArrayLike, y: object = None) -> Self:
        """Add samples. The result is that of one `fit` on them all, and is found on first use."""
        table = as_table(X, len(self._moments.shift) if self._moments else None)
        self._check_settings(table.shape[1])
        if self._fit and not self._moments:
            raise SettingError("partial_fit cannot continue a fit on fewer samples than variables")
        moments = self._moments or _Moments(table)
        moments.add(table)
        self._fit, self._moments = None, moments
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        """The scores of X, shaped (samples, components); float32 if X is."""
        table = as_table(X, self.n_features_in_)
        weights = (self.components_ / self.scale_).T
        scores: np.ndarray = np.empty((len(table), self.n_components_), _float_type(table))
        for rows in spans(table):
            with np.errstate(invalid="ignore"):
                scores[rows] = (table[rows] - self.mean_) @ weights
            require_finite(scores[rows])
        return scores

    def fit_transform(self, X: ArrayLike, y: object = None) -> np.ndarray:
        table = as_table(X)
        return self.fit(table).transform(table)

    def inverse_transform(self, X: ArrayLike) -> np.ndarray:
        """The samples that have these scores. Fewer columns use only the leading components."""
        scores = as_table(X)
        if scores.shape[1] > self.n_components_:
            raise PictureError(f"{scores.shape[1]} scores for {self.n_components_} components")
        samples = scores @ (self.components_[: scores.shape[1]] * self.scale_)
        samples += self.mean_
        return samples.astype(_float_type(scores), copy=False)

    @property
    def components_(self) -> np.ndarray:
        """Orthonormal rows, shaped (components, variables), by falling variance."""
        return self._result().components

    @property
    def mean_(self) -> np.ndarray:
        return self._result().mean

    @property
    def scale_(self) -> np.ndarray:
        """What each variable is divided by: 1 unless standardised, and 1 for a constant one."""
        return self._result().scale

    @property
    def spectrum_(self) -> np.ndarray:
        """The variance of every component, kept or not; float64's rounding residue is set to 0."""
        return self._result().spectrum

    @property
    def explained_variance_(self) -> np.ndarray:
        return self.spectrum_[: self.n_components_]

    @property
    def explained_variance_ratio_(self) -> np.ndarray:
        return self.explained_variance_ / (self.spectrum_.sum() or 1)

    @property
    def singular_values_(self) -> np.ndarray:
        return np.sqrt(self.explained_variance_ * (self.n_samples_ - 1))

    @property
    def noise_variance_(self) -> float:
        """The mean variance of the components left out."""
        dropped = self.spectrum_[self.n_components_ : self.n_samples_]
        return float(dropped.mean()) if len(dropped) else 0.0

    @property
    def n_components_(self) -> int:
        return len(self.components_)

    @property
    def n_features_in_(self) -> int:
        return len(self.mean_)

    @property
    def n_samples_(self) -> int:
        return self._result().samples

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {"n_components": self.n_components, "standardize": self.standardize}

    def set_params(self, **params: Any) -> Self:
        for name, value in params.items():
            if name not in self.get_params():
                raise SettingError(f"PCA has no parameter {name!r}")
            setattr(self, name, value)
        return self

    def get_feature_names_out(self, input_features: object = None) -> np.ndarray:
        return np.array([f"pca{index}" for index in range(self.n_components_)], dtype=object)

    def __repr__(self) -> str:
        return f"PCA(n_components={self.n_components!r}, standardize={self.standardize!r})"

    def __sklearn_is_fitted__(self) -> bool:
        return bool(self._fit or self._moments)

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags, TransformerTags  # only scikit-learn calls this

        return Tags(None, TargetTags(required=False), TransformerTags(["float64", "float32"]))

    def _result(self) -> Fit:
        if self._fit is None:
            if self._moments is None:
                raise NotFittedError("this PCA is not fitted yet: call fit or partial_fit first")
            self._fit = self._fit_covariance(self._moments)
        return self._fit

    def _check_settings(self, most: int) -> None:
        wanted = self.n_components
        if wanted == "kaiser":
            if not self.standardize:
                raise SettingError("Kaiser's rule is for standardised data: set standardize=True")
        elif isinstance(wanted, Integral):
            if not 1 <= int(wanted) <= most:
                raise SettingError(f"n_components must be from 1 to {most} here, not {wanted}")
        elif wanted is not None and not (isinstance(wanted, Real) and 0 < float(wanted) <= 1):
            raise SettingError(
                f"n_components must be a count, a share up to 1.0 or 'kaiser', not {wanted!r}"
            )

    def _count(self, spectrum: np.ndarray, samples: int) -> int:
        wanted = self.n_components
        if wanted is None:
            return min(samples, len(spectrum))
        if isinstance(wanted, str):
            return count_for_kaiser(spectrum)
        return int(wanted) if isinstance(wanted, Integral) else count_for_share(spectrum, wanted)

    def _scale(self, variance: np.ndarray, mean: np.ndarray) -> np.ndarray:
        deviation = np.sqrt(np.maximum(variance, 0))
        varies = deviation > 16 * _EPSILON * np.abs(mean)
        return np.where(varies & self.standardize, deviation, 1.0)

    def _fit_covariance(self, moments: "_Moments") -> Fit:
        mean, covariance = moments.mean(), moments.covariance()
        scale = self._scale(covariance.diagonal(), mean)
        if self.standardize:
            covariance /= np.outer(scale, scale)
        spectrum, vectors = _eigen(covariance, moments.count)
        components = vectors[: self._count(spectrum, moments.count)].copy()
        return Fit(moments.count, mean, scale, spectrum, fix_signs(components))

    def _fit_gram(self, table: np.ndarray) -> Fit:
        samples, variables = table.shape
        freedom = max(samples - 1, 1)
        mean, scale = np.empty(variables), np.ones(variables)
        gram = np.zeros((samples, samples))
        with np.errstate(invalid="ignore", over="ignore"):
            for columns in spans(table, axis=1):
                # Taking the first sample off first leaves a constant variable at exactly 0.
                block = np.subtract(table[:, columns], table[0, columns], dtype=np.float64)
                offset = block.mean(axis=0)
                block -= offset
                mean[columns] = table[0, columns] + offset
                if self.standardize:
                    variance = np.einsum("ij,ij->j", block, block) / freedom
                    scale[columns] = self._scale(variance, mean[columns])
                    block /= scale[columns]
                gram += block @ block.T
        require_finite(gram.diagonal())
        gram /= freedom
        spectrum, vectors = _eigen(gram, samples)
        mixes = vectors[: self._count(spectrum, samples)].copy()
        components = np.empty((len(mixes), variables))
        for columns in spans(table, axis=1):
            components[:, columns] = mixes @ (table[:, columns] - mean[columns]) / scale[columns]
        _orthonormalise(components, spectrum[: len(mixes)])
        return Fit(samples, mean, scale, spectrum, fix_signs(components))


def count_for_share(spectrum: np.ndarray, share: float) -> int:
    """The fewest components that keep this share of the variance."""
    kept = np.cumsum(spectrum)
    return int(np.searchsorted(kept, share * kept[-1])) + 1


def count_for_kaiser(spectrum: np.ndarray) -> int:
    """How many eigenvalues of standardised data exceed 1; at least one component is kept."""
    return max(1, int(np.count_nonzero(spectrum > 1 + 1e-9)))


class _Moments:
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


def as_table(data: ArrayLike, variables: int | None = None) -> np.ndarray:
    try:
        table = np.asarray(data)
        if table.dtype == object:
            table = table.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise PictureError(f"the data is not a table of numbers: {error}") from error
    if table.dtype.kind not in "buif":
        raise PictureError(f"the table must hold real numbers, not {table.dtype}")
    if table.ndim != 2 or not table.size:
        raise PictureError(f"the table must be shaped (samples, variables), not {table.shape}")
    if variables and table.shape[1] != variables:
        raise PictureError(f"the table has {table.shape[1]} variables, but the fit has {variables}")
    if np.ma.is_masked(data):
        raise PictureError("the table has masked values: fill them or drop their rows")
    return table


def require_finite(values: np.ndarray) -> None:
    if not np.isfinite(values).all():
        raise PictureError("the data holds NaN, infinity or values too large to square")


def _float_type(table: np.ndarray) -> type:
    return np.float32 if table.dtype == np.float32 else np.float64


def _probe(table: np.ndarray) -> np.ndarray:
    """A few rows from all over the table."""
    return table[:: max(1, len(table) // 64)]


def _row_blocks(table: np.ndarray, height: int) -> Iterator[np.ndarray]:
    return (table[rows] for rows in spans(table, step=height))


def spans(table: np.ndarray, axis: int = 0, step: int | None = None) -> Iterator[slice]:
    """Slices along an axis, of a few megabytes by default. A memmap is let go after each."""
    step = step or max(1, _BLOCK_BYTES // (8 * table.shape[1 - axis]))
    for start in range(0, table.shape[axis], step):
        yield slice(start, start + step)
        release(table)


def _eigen(symmetric: np.ndarray, samples: int) -> tuple[np.ndarray, np.ndarray]:
    """Eigenvalues, largest first, and their eigenvectors as rows."""
    values, vectors = np.linalg.eigh(symmetric)
    spectrum = values[::-1].copy()
    spectrum[spectrum <= max(spectrum[0], 0) * (len(spectrum) + 256) * _EPSILON] = 0
    spectrum[samples - 1 :] = 0  # centring takes one degree of freedom
    return spectrum, vectors.T[::-1]


def _orthonormalise(components: np.ndarray, variances: np.ndarray) -> None:
    """Mend the Gram route's rows in place: weak ones drift, and those of no variance are noise."""
    strong = components[: np.count_nonzero(variances > 1e-7 * variances[0])]
    strong /= np.sqrt(np.einsum("ij,ij->i", strong, strong))[:, None]
    weak, empty = components[len(strong) :], components[np.count_nonzero(variances) :]
    if len(weak):
        empty[:] = np.random.default_rng(0).standard_normal(empty.shape)
        weak -= (weak @ strong.T) @ strong
        weak[:] = np.linalg.qr(weak.T).Q.T


def fix_signs(components: np.ndarray) -> np.ndarray:
    for component in components:
        if component[np.abs(component).argmax()] < 0:
            component *= -1
    return components
