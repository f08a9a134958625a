"""The noise in a cube of many bands, and the components that stand above it."""

import numpy as np

from pcaimage.pca.estimator import PCA

_ROUNDS = 4
# A component that barely clears the noise brings more noise than signal, even once denoised.
_LEAST_EXCESS = 1.04


def band_noise(table: np.ndarray) -> np.ndarray:
    """Each band's noise: the part that the other bands cannot predict. A sample is a row.

    Their own noise spoils the prediction by a share that the signal's components tell, so that
    share is taken off and the components are found again, as in factor analysis.
    """
    samples = len(table)
    varies = np.ptp(table, axis=0) > 0
    deviations = np.zeros(table.shape[1])
    if np.count_nonzero(varies) < 2:
        return deviations
    pca = PCA(standardize=True).fit(table[:, varies])
    vectors, variances = pca.components_, pca.explained_variance_
    correlation = vectors.T * variances @ vectors
    # A band that others give exactly, such as a copy, comes out as free of noise.
    precision = np.square(vectors).T @ (1 / (variances + 1e-14))
    noise = unexplained = samples / (samples - len(variances)) / precision
    for _ in range(_ROUNDS):
        values, axes = np.linalg.eigh(correlation / np.sqrt(np.outer(noise, noise)))
        signal = values > _noise_edge(samples, len(values))
        leverage = np.square(axes[:, signal]) @ (1 - 1 / values[signal])
        noise = unexplained * np.maximum(1 - leverage, 0.25)
    deviations[varies] = np.sqrt(noise) * pca.scale_
    return deviations


def signal_components(table: np.ndarray, variance: float) -> np.ndarray:
    """As rows, the principal components that white noise of this variance cannot account for."""
    pca = PCA().fit(table)
    edge = variance * _noise_edge(*table.shape) * _LEAST_EXCESS
    return pca.components_[: max(1, int(np.count_nonzero(pca.explained_variance_ > edge)))]


def _noise_edge(samples: int, bands: int) -> float:
    """The largest eigenvalue of noise with variance 1 (Marchenko and Pastur)."""
    return float(1 + np.sqrt(bands / samples)) ** 2
