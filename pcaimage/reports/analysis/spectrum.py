"""Decomposes a matrix of any size, and reads the usual choices of k from its eigenvalues."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pcaimage.errors import PictureError
from pcaimage.pca.estimator import PCA
from pcaimage.pca.leading import LeadingPCA
from pcaimage.pca.rules import count_for_kaiser, count_for_share
from pcaimage.reports import text

_PRINTED_COMPONENTS = 10
SHARES = (0.9, 0.95, 0.99)
# An exact decomposition holds several square matrices of the table's shorter side.
LARGEST_EXACT_SIDE = 4096
_LEADING_COMPONENTS = 256
# Pure noise has its largest eigenvalue within this many Tracy-Widom units 99 times in 100.
_TRACY_WIDOM_99 = 2.02


@dataclass(frozen=True)
class Spectrum:
    """Eigenvalues, largest first: all of them, or the leading ones of a huge matrix."""

    variances: np.ndarray
    total: float
    samples: int
    variables: int
    standardized: bool
    k_for_share: dict[float, int | None]  # None: beyond the eigenvalues found
    k_kaiser: int | None
    k_noise: int | None
    noise_edge: float

    @property
    def shares(self) -> np.ndarray:
        return self.variances / self.total

    @property
    def rules(self) -> dict[str, int | None]:
        """Each rule's name and its k."""
        by_share = {f"{share:.0%} of the variance": k for share, k in self.k_for_share.items()}
        return by_share | {"Kaiser's rule": self.k_kaiser, "noise edge": self.k_noise}

    def with_signal(self, k: int | np.integer) -> "Spectrum":
        """With the noise edge put after k components."""
        k = min(int(k), len(self.variances))
        edge = float(self.variances[k]) if k < len(self.variances) else 0.0
        return replace(self, k_noise=k, noise_edge=edge)

    def spelled(self, k: int | None) -> str:
        return f"k > {len(self.variances)}" if k is None else f"k = {k}"

    def table(self) -> list[str]:
        """The leading components and the rules, as lines for a terminal."""
        shares = self.shares[:_PRINTED_COMPONENTS]
        components = [
            (str(index + 1), f"{self.variances[index]:.6g}", f"{share:.2%}", f"{kept:.2%}")
            for index, (share, kept) in enumerate(zip(shares, shares.cumsum(), strict=True))
        ]
        return [
            *text.aligned([("component", "variance", "share", "cumulative"), *components]),
            *(f"{rule}: {self.spelled(k)}" for rule, k in self.rules.items()),
        ]

    def as_record(self) -> dict[str, Any]:
        return {
            "samples": self.samples,
            "variables": self.variables,
            "standardized": self.standardized,
            **{f"k_{100 * share:.0f}": k for share, k in self.k_for_share.items()},
            "k_kaiser": self.k_kaiser,
            "k_noise": self.k_noise,
            "noise_edge": self.noise_edge,
            "total_variance": self.total,
            "explained_variance": self.variances,
            "explained_variance_ratio": self.shares,
        }


def decompose(matrix: np.ndarray, k: int, standardize: bool) -> tuple[PCA, Spectrum]:
    """A fit with up to k components, and the spectrum."""
    if len(matrix) < 2:
        raise PictureError(f"an analysis needs 2 samples or more, and there is {len(matrix)}")
    pca, total = _fit(matrix, k, standardize)
    if not total:
        raise PictureError("all the samples are equal, so there is no variance to analyze")
    # Kaiser's rule speaks of correlations. Their total counts the variables that vary.
    correlations, varying = (pca, total) if standardize else _fit(matrix, 1, True, enough=1)
    is_whole = not isinstance(pca, LeadingPCA)
    variances = pca.spectrum_[: np.count_nonzero(pca.spectrum_)]

    def found(count: int) -> int | None:
        return count if is_whole or count < len(pca.spectrum_) else None

    k_noise, edge = noise_edge(variances, total, len(matrix) - 1, round(varying))
    with_rest = variances if is_whole else np.append(variances, max(total - variances.sum(), 0))
    return pca, Spectrum(
        variances=variances,
        total=total,
        samples=len(matrix),
        variables=matrix.shape[1],
        standardized=standardize,
        k_for_share={share: found(count_for_share(with_rest, share)) for share in SHARES},
        k_kaiser=found(count_for_kaiser(correlations.spectrum_)),
        k_noise=found(k_noise),
        noise_edge=edge,
    )


def noise_edge(
    variances: np.ndarray, total: float, freedom: int, variables: int
) -> tuple[int, float]:
    """How many eigenvalues stand above what white noise could give, and that level.

    Noise spreads its eigenvalues up to the Marchenko-Pastur edge. Its level is estimated from the
    components not yet counted as signal, and again until the count holds.
    """
    k = 0
    while True:
        rows, columns = freedom - k, variables - k
        rest = total - variances[:k].sum()
        if min(rows, columns) < 1 or rest <= 1e-12 * total:
            return k, 0.0
        span = math.sqrt(rows) + math.sqrt(columns)
        fluctuation = span * (rows**-0.5 + columns**-0.5) ** (1 / 3)
        level = rest / (rows * columns)
        edge = float(level * (span**2 + _TRACY_WIDOM_99 * fluctuation))
        above = int(np.count_nonzero(variances > edge))
        if above <= k:
            return k, edge
        k = above


def _fit(
    matrix: np.ndarray, k: int, standardize: bool, enough: float = math.inf
) -> tuple[PCA, float]:
    k = min(k, *matrix.shape)
    if min(matrix.shape) > LARGEST_EXACT_SIDE:
        leading = LeadingPCA(k, max(k, _LEADING_COMPONENTS), standardize, enough).fit(matrix)
        return leading, leading.total_variance_
    pca = PCA(k, standardize=standardize)
    # partial_fit keeps float32 data's small eigenvalues exact, but has no Gram route.
    (pca.fit if len(matrix) < matrix.shape[1] else pca.partial_fit)(matrix)
    return pca, float(pca.spectrum_.sum())
