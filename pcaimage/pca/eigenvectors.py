"""Eigenvectors in order, orthonormal, and with the signs that scikit-learn gives them."""

import numpy as np

EPSILON = float(np.finfo(np.float64).eps)


def eigen(symmetric: np.ndarray, samples: int) -> tuple[np.ndarray, np.ndarray]:
    """Eigenvalues, largest first, and their eigenvectors as rows."""
    values, vectors = np.linalg.eigh(symmetric)
    spectrum = values[::-1].copy()
    spectrum[spectrum <= max(spectrum[0], 0) * (len(spectrum) + 256) * EPSILON] = 0
    spectrum[samples - 1 :] = 0  # centring takes one degree of freedom
    return spectrum, vectors.T[::-1]


def orthonormalise(components: np.ndarray, variances: np.ndarray) -> None:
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
