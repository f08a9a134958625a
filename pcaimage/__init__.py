"""Compress and denoise pictures by principal component analysis."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pcaimage.errors import (
    DamagedFileError,
    FileError,
    LimitError,
    PcaImageError,
    PictureError,
    SettingError,
)

if TYPE_CHECKING:
    from pcaimage.api import compress, decompress
    from pcaimage.denoising import denoise, estimate_noise
    from pcaimage.pca import PCA

__all__ = [
    "PCA",
    "DamagedFileError",
    "FileError",
    "LimitError",
    "PcaImageError",
    "PictureError",
    "SettingError",
    "compress",
    "decompress",
    "denoise",
    "estimate_noise",
]

# Importing numba takes longer than `--help` and `info` may, so these load on first use.
_LAZY = {
    "PCA": "pcaimage.pca",
    "compress": "pcaimage.api",
    "decompress": "pcaimage.api",
    "denoise": "pcaimage.denoising",
    "estimate_noise": "pcaimage.denoising",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'pcaimage' has no attribute {name!r}")
    return getattr(import_module(_LAZY[name]), name)


def __dir__() -> list[str]:
    return __all__
