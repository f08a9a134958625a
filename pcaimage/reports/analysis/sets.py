"""A folder of equal-sized pictures, each of which is one sample."""

from dataclasses import replace
from itertools import islice
from pathlib import Path

from pcaimage import files, limits, parallel
from pcaimage.errors import PcaImageError, PictureError
from pcaimage.files.folders import files_in
from pcaimage.picture.calibration import in_own_units
from pcaimage.picture.model import Picture
from pcaimage.picture.storage import STRIP_BYTES, new_pixels, release
from pcaimage.reports.analysis.subjects import Analysis, Names, analyze_matrix
from pcaimage.reports.display import describe


def members(folder: Path, outputs: list[Path]) -> list[Path]:
    """The folder's pictures, less what an earlier run of this command wrote among them."""
    pictures = files_in(folder)
    if all(path.stem.endswith(".analysis") for path in pictures):
        pictures = files_in(folder, {".pcai"})
    found = [path for path in pictures if not path.stem.endswith(".analysis")]
    names = {output.name: output.resolve() for output in outputs}
    written = [path for path in found if path.name in names and path.resolve() == names[path.name]]
    others = [path for path in found if path not in written]
    # An output that has the form of a member is one, and so is safe from being overwritten.
    for path in written if others else []:
        if _form(files.read_picture(path, 0)) != _form(files.read_picture(others[0], 0)):
            found.remove(path)
    return found


def analyze_set(
    folder: Path, paths: list[Path], ks: list[int] | None, standardize: bool
) -> tuple[Analysis, Picture]:
    """The analysis, and the first picture. A large set is held in a temporary file."""
    if not paths:
        raise PictureError("the folder holds no pictures")
    first = _read_member(paths[0])
    matrix = new_pixels((len(paths), first.pixels.size), first.pixels.dtype)
    allowed = limits.current()._asdict()

    def read(path: Path) -> Picture:
        with limits.allowing(**allowed):  # a thread starts with the default limits
            return _read_member(path, like=(paths[0], first))

    per_release = max(1, STRIP_BYTES // matrix[0].nbytes)
    for index, member in enumerate(parallel.map_tiles(read, paths)):
        matrix[index] = member.pixels.reshape(-1)
        if index % per_release == 0:
            release(matrix)
    names = [path.relative_to(folder) for path in paths]
    labels = [name.parent.as_posix() for name in names]
    analysis = analyze_matrix(
        matrix, ks, standardize, f"{len(paths):,} pictures of {describe(first)}"
    )
    columns: Names = {"file": [name.as_posix() for name in names]}
    return replace(
        analysis, labels=labels if set(labels) != {"."} else None, names=columns.copy
    ), first


def _read_member(path: Path, like: tuple[Path, Picture] | None = None) -> Picture:
    try:
        picture, *others = map(in_own_units, islice(files.read_pages(path), 2))
        if others:
            raise PictureError("it has several pages, but a sample is one picture")
        if like and _form(picture) != _form(like[1]):
            raise PictureError(
                f"it has {describe(picture)} ({picture.pixels.dtype}), but {like[0]} has "
                f"{describe(like[1])} ({like[1].pixels.dtype}): a set's pictures must match"
            )
        if picture.invalid() is not None:
            raise PictureError("it has missing values, so it cannot be a sample of a set")
    except PcaImageError as error:
        error.add_note(str(path))
        raise
    return picture


def _form(picture: Picture) -> tuple[object, ...]:
    return picture.pixels.shape[:2], picture.bands, picture.pixels.dtype, picture.metadata.bits
