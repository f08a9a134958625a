"""Principal component analysis with scikit-learn's names and signs, in bounded memory."""

import sys
from dataclasses import dataclass
from importlib import import_module
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from pcaimage.errors import PictureError, SettingError
from pcaimage.pca.eigenvectors import EPSILON, eigen, fix_signs, orthonormalise
from pcaimage.pca.moments import Moments
from pcaimage.pca.rules import count_for_kaiser, count_for_share
from pcaimage.pca.tables import as_table, column_names, float_type, require_finite, spans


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
    `whiten` gives every score a variance of 1.

    The table is read block by block and never copied, so it may be a `np.memmap` larger than
    memory. Time and memory follow its shorter side: a tall table is decomposed through its
    covariance, a wide one through its Gram matrix. Results are float64; each component's largest
    entry is positive. scikit-learn can clone it, search over it and put it in a `Pipeline`.
    """

    # scikit-learn lets `__init__` set nothing but the parameters.
    _moments: Moments | None = None
    _fit: Fit | None = None
    _names: np.ndarray | None = None

    def __init__(
        self,
        n_components: int | float | str | None = None,
        *,
        standardize: bool = False,
        whiten: bool = False,
    ) -> None:
        self.n_components = n_components
        self.standardize = standardize
        self.whiten = whiten

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Find the components of X, forgetting earlier data."""
        table = as_table(X)
        self._check_settings(min(table.shape))
        self._moments = self._fit = None
        if len(table) < table.shape[1]:
            self._fit = self._fit_gram(table)
        else:
            moments = Moments(table)
            moments.add(table, keep_float32=True)
            self._fit, self._moments = self._fit_covariance(moments), moments
        self._names = column_names(X)
        return self

    def partial_fit(self, X: ArrayLike, y: object = None) -> Self:
        """Add samples. The result is that of one `fit` on them all, and is found on first use."""
        self._check_names(column_names(X))
        table = as_table(X, len(self._moments.shift) if self._moments else None)
        self._check_settings(table.shape[1])
        if self._fit and not self._moments:
            raise SettingError("partial_fit cannot continue a fit on fewer samples than variables")
        moments = self._moments or Moments(table)
        moments.add(table)
        if not self._moments:
            self._names = column_names(X)
        self._fit, self._moments = None, moments
        return self

    def transform(self, X: ArrayLike) -> Any:
        """The scores of X, shaped (samples, components); float32 if X is. See `set_output`."""
        self._check_names(column_names(X))
        return self._as_output(self.scores(as_table(X, self.n_features_in_)), X)

    def fit_transform(self, X: ArrayLike, y: object = None) -> Any:
        return self.fit(X).transform(X)

    def scores(self, table: np.ndarray) -> np.ndarray:
        """`transform` from an array to an array, whatever output is set."""
        weights = (self.components_ / self.scale_).T / self._score_units()
        scores: np.ndarray = np.empty((len(table), self.n_components_), float_type(table))
        for rows in spans(table):
            with np.errstate(invalid="ignore"):
                scores[rows] = (table[rows] - self.mean_) @ weights
            require_finite(scores[rows])
        return scores

    def inverse_transform(self, X: ArrayLike) -> np.ndarray:
        """The samples that have these scores. Fewer columns use only the leading components."""
        scores = as_table(X)
        used = scores.shape[1]
        if used > self.n_components_:
            raise PictureError(f"{used} scores for {self.n_components_} components")
        samples = scores @ (
            self.components_[:used] * self.scale_ * self._score_units()[:used, None]
        )
        samples += self.mean_
        return samples.astype(float_type(scores), copy=False)

    def set_output(self, *, transform: str | None = None) -> Self:
        """Make `transform` return a `"pandas"` or `"polars"` DataFrame, or a `"default"` array."""
        if transform not in (None, "default", "pandas", "polars"):
            raise SettingError(f"transform must be default, pandas or polars, not {transform!r}")
        if transform:
            self._sklearn_output_config = {"transform": transform}  # `sklearn.clone` copies this
        return self

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The columns of the DataFrame that was fitted. Later ones must have the same, in order."""
        if self._names is None:
            raise AttributeError("this PCA was not fitted on named columns")
        return self._names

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
        return {name: getattr(self, name) for name in ("n_components", "standardize", "whiten")}

    def set_params(self, **params: Any) -> Self:
        for name, value in params.items():
            if name not in self.get_params():
                raise SettingError(f"PCA has no parameter {name!r}")
            setattr(self, name, value)
        return self

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        if input_features is not None:
            if self._names is not None and not np.array_equal(input_features, self._names):
                raise SettingError("input_features is not equal to feature_names_in_")
            if len(input_features) != self.n_features_in_:
                raise SettingError(
                    f"input_features should have length equal to {self.n_features_in_}"
                )
        return np.array([f"pca{index}" for index in range(self.n_components_)], dtype=object)

    def __repr__(self) -> str:
        return f"PCA({', '.join(f'{name}={value!r}' for name, value in self.get_params().items())})"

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

    def _score_units(self) -> np.ndarray:
        """What the scores are divided by. A component without variance has nothing to whiten."""
        variances = self.explained_variance_
        return np.sqrt(np.where((variances > 0) & self.whiten, variances, 1.0))

    def _check_names(self, names: np.ndarray | None) -> None:
        if names is None or self._names is None or np.array_equal(names, self._names):
            return
        differences = [
            f"Feature names {words}:\n" + "".join(f"- {name}\n" for name in sorted(odd)[:5])
            for words, odd in (
                ("unseen at fit time", {*names} - {*self._names}),
                ("seen at fit time, yet now missing", {*self._names} - {*names}),
            )
            if odd
        ]
        raise PictureError(  # in scikit-learn's words, which its checks require
            "The feature names should match those that were passed during fit.\n"
            + (
                "".join(differences)
                or "Feature names must be in the same order as they were in fit."
            )
        )

    def _as_output(self, scores: np.ndarray, given: Any) -> Any:
        sklearn = sys.modules.get("sklearn")  # its global setting exists only once it is imported
        general = sklearn.get_config()["transform_output"] if sklearn else "default"
        kind = getattr(self, "_sklearn_output_config", {}).get("transform", general)
        if kind == "default":
            return scores
        library, names = import_module(kind), self.get_feature_names_out()
        if kind == "polars":
            return library.DataFrame(scores, names.tolist(), orient="row")
        index = given.index if isinstance(given, library.DataFrame) else None
        return library.DataFrame(scores, index, names, copy=False)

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
        varies = deviation > 16 * EPSILON * np.abs(mean)
        return np.where(varies & self.standardize, deviation, 1.0)

    def _fit_covariance(self, moments: Moments) -> Fit:
        mean, covariance = moments.mean(), moments.covariance()
        scale = self._scale(covariance.diagonal(), mean)
        if self.standardize:
            covariance /= np.outer(scale, scale)
        spectrum, vectors = eigen(covariance, moments.count)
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
        spectrum, vectors = eigen(gram, samples)
        mixes = vectors[: self._count(spectrum, samples)].copy()
        components = np.empty((len(mixes), variables))
        for columns in spans(table, axis=1):
            components[:, columns] = mixes @ (table[:, columns] - mean[columns]) / scale[columns]
        orthonormalise(components, spectrum[: len(mixes)])
        return Fit(samples, mean, scale, spectrum, fix_signs(components))
