"""Compress and denoise pictures by principal component analysis."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pcaimage import parallel  # which guards a fork, from before the first slow import
from pcaimage.errors import (
    DamagedFileError,
    FileError,
    LimitError,
    PcaImageError,
    PictureError,
    SettingError,
)

if TYPE_CHECKING:
    from pcaimage import files, limits
    from pcaimage.api.analyzing import analyze
    from pcaimage.api.coded_arrays import compress, decompress
    from pcaimage.api.comparing import compare
    from pcaimage.api.compressing import compress_file
    from pcaimage.api.decompressing import decompress_file
    from pcaimage.api.denoised_arrays import denoise, estimate_noise
    from pcaimage.api.denoising import denoise_file
    from pcaimage.api.inspecting import info
    from pcaimage.pca.estimator import PCA

__all__ = [
    "PCA",
    "DamagedFileError",
    "FileError",
    "LimitError",
    "PcaImageError",
    "PictureError",
    "SettingError",
    "analyze",
    "compare",
    "compress",
    "compress_file",
    "decompress",
    "decompress_file",
    "denoise",
    "denoise_file",
    "estimate_noise",
    "files",
    "info",
    "limits",
    "parallel",
]

# Importing numba takes longer than `--help` and `info` may, so these load on first use.
_HOMES = {
    "PCA": "pca.estimator",
    "analyze": "api.analyzing",
    "compare": "api.comparing",
    "compress": "api.coded_arrays",
    "decompress": "api.coded_arrays",
    "compress_file": "api.compressing",
    "decompress_file": "api.decompressing",
    "denoise": "api.denoised_arrays",
    "estimate_noise": "api.denoised_arrays",
    "denoise_file": "api.denoising",
    "info": "api.inspecting",
}
_MODULES = ("files", "limits")


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("pcaimage")
    if name in _MODULES:
        return import_module(f"pcaimage.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'pcaimage' has no attribute {name!r}")
    return getattr(import_module(f"pcaimage.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
