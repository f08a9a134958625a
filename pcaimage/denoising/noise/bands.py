"""The noise in a table of many bands, from what the bands do not have in common."""

import numpy as np

from pcaimage.pca.estimator import PCA

_ROUNDS = 4
_LEAST_EXCESS = 1.1  # over the noise's largest eigenvalue, which is itself a little uncertain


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
    if samples < 4 * np.count_nonzero(varies):
        deviations[varies] = _low_rank_noise(table[:, varies])
        return deviations
    pca = PCA(standardize=True).fit(table[:, varies])
    vectors, variances = pca.components_, pca.explained_variance_
    correlation = vectors.T * variances @ vectors
    # A band that others give exactly, such as a copy, comes out as free of noise.
    precision = np.square(vectors).T @ (1 / (variances + 1e-14))
    noise = unexplained = samples / (samples - len(variances)) / precision
    for _ in range(_ROUNDS):
        values, axes = np.linalg.eigh(correlation / np.sqrt(np.outer(noise, noise)))
        signal = values > noise_edge(samples, len(values))
        leverage = np.square(axes[:, signal]) @ (1 - 1 / values[signal])
        noise = unexplained * np.maximum(1 - leverage, 0.25)
    deviations[varies] = np.sqrt(noise) * pca.scale_
    return deviations


def predicted_by_others(table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each value as the other bands predict it, and its noise, which is about 1 in every band."""
    samples, bands = table.shape
    variances, axes = np.linalg.eigh(table.T @ table / samples)
    count = int(np.count_nonzero(variances > noise_edge(samples, bands) * _LEAST_EXCESS))
    signal = axes[:, -int(np.clip(count, 1, min(samples, bands) // 3)) :]
    left = np.maximum(1 - np.square(signal).sum(axis=1), 0.05)  # of each band's noise
    errors = table - table @ signal @ signal.T
    return table - errors / left, errors / np.sqrt(left * (1 - signal.shape[1] / samples))


def _low_rank_noise(table: np.ndarray) -> np.ndarray:
    """For too few samples to invert the bands' covariance: what the leading components leave."""
    centred = table - table.mean(axis=0)
    deviations = centred.std(axis=0)
    for _ in range(2 * _ROUNDS):
        _, errors = predicted_by_others(centred / deviations)
        deviations = deviations * errors.std(axis=0).clip(1e-3)
    return deviations


def noise_edge(samples: int, bands: int) -> float:
    """The largest eigenvalue of noise with variance 1 (Marchenko and Pastur)."""
    return float(1 + np.sqrt(bands / samples)) ** 2
