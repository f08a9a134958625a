"""The further files that belong to an input: the other half of an ENVI pair, and sidecars."""

import os
from pathlib import Path

from pcaimage.files.sources import PathLike

ENVI_DATA_SUFFIXES = ("", ".img", ".dat", ".sli", ".hyspex", ".raw", ".bin", ".bsq", ".bil", ".bip")


def envi_pair(path: Path) -> tuple[Path, Path] | None:
    """The header and the data, given either. The header of a.img is a.hdr or a.img.hdr."""
    if path.suffix.lower() == ".hdr":
        header, data = path, _beside(path.with_suffix(""), *ENVI_DATA_SUFFIXES)
        return (header, data) if data and _is_envi_header(header) else None
    found = _beside(path, ".hdr")
    if not found and path.suffix.lower() in ENVI_DATA_SUFFIXES and path.name:
        found = _beside(path.with_suffix(""), ".hdr")
    return (found, path) if found and _is_envi_header(found) else None


def world_file(path: Path) -> Path | None:
    """That of map.tif is map.tfw, map.tifw or map.wld."""
    if len(suffix := path.suffix.lower()) < 3:
        return None
    return _beside(path.with_suffix(""), f"{suffix[:2]}{suffix[-1]}w", f"{suffix}w", ".wld")


def gdal_sidecar(path: Path) -> Path | None:
    return _beside(path, ".aux.xml")


def mask_file(path: Path) -> Path | None:
    return _beside(path, ".msk")


def companions(path: PathLike) -> list[Path]:
    """The other files that are read with this one."""
    given = Path(path)
    found = [*(envi_pair(given) or ()), world_file(given), gdal_sidecar(given), mask_file(given)]
    return [other for other in found if other and other != given]


def stored_bytes(path: PathLike) -> int:
    """The size of an input with its companions."""
    return sum(part.stat().st_size for part in (Path(path), *companions(path)))


def _beside(stem: Path, *suffixes: str) -> Path | None:
    names = (f"{stem}{cased}" for suffix in suffixes for cased in (suffix, suffix.upper()))
    return next((Path(name) for name in names if os.path.isfile(name)), None)  # noqa: PTH113 (never raises)


def _is_envi_header(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return b"ENVI" in file.read(16)
    except OSError:
        return False
