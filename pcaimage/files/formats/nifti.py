"""NIfTI-1 and NIfTI-2. The header goes through nibabel; samples are kept as they are stored.

The axes are the file's, slowest first, as in TZYX: nibabel's array is the transpose.
"""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, BinaryIO

import nibabel
import numpy as np

from pcaimage import limits
from pcaimage.errors import PictureError, SettingError
from pcaimage.files import raw_arrays
from pcaimage.files.catalogue import Loader, PageSink
from pcaimage.picture import stacks
from pcaimage.picture.axes import Stack
from pcaimage.picture.calibration import in_own_units
from pcaimage.picture.metadata import NIFTI_GEOMETRY, Metadata
from pcaimage.picture.model import Picture

_HEADER = "NIfTI"
_AXES = "QICTZYX"  # the fifth dimension holds the parts of a vector
_RGB = np.dtype([("R", "u1"), ("G", "u1"), ("B", "u1")])
_TEXT_FIELDS = ("descrip", "aux_file", "intent_name", "db_name", "data_type", "unused_str")
_LABELS, _CIFTI = (1002, 1003), range(3000, 3100)  # intent codes
_LONGEST_IN_NIFTI_1 = 2**15 - 1


@contextmanager
def pages(file: BinaryIO) -> Iterator[list[Loader]]:
    source = raw_arrays.unzipped(file)
    header = _parsed(source.read(nibabel.Nifti2Header.sizeof_hdr), with_extensions=False)
    shape, dtype = tuple(map(int, header.get_data_shape()))[::-1], header.get_data_dtype()
    if header["intent_code"] in _CIFTI or len(shape) < 2:
        raise PictureError("this NIfTI file holds no picture, but a CIFTI table or a single row")
    axes = _AXES[-len(shape) :]
    if dtype.names:
        axes, shape, dtype = axes + "S", (*shape, len(dtype.names)), np.dtype(np.uint8)
    stack = Stack.with_page_axes(axes, shape, "YXS")
    raw_arrays.check(stack, shape, dtype)
    offset = max(header.get_data_offset(), header.single_vox_offset)
    limits.check_metadata(offset)
    source.seek(0)
    whole = source.read(offset)
    _parsed(whole)  # an extension that cannot be written again is refused now
    scale, shift = header.get_slope_inter()
    for name in {*_TEXT_FIELDS} & {*header.keys()}:
        header[name] = b""
    header["vox_offset"] = header.single_vox_offset
    metadata = Metadata(
        colour="grey" if "S" not in axes else "rgb" if shape[-1] == 3 else "bands",
        scaling=None
        if scale is None or (scale, shift) == (1, 0) or "S" in axes
        else (scale, shift),
        is_verbatim=header["intent_code"] in _LABELS,
        home_suffix=".nii" if source is file else ".nii.gz",
        headers=((_HEADER, whole), (NIFTI_GEOMETRY, header.binaryblock + bytes(4))),
    )
    yield stacks.Pages(raw_arrays.read(source, offset, shape, dtype), stack, metadata).loaders()


def _parsed(data: bytes, with_extensions: bool = True) -> Any:
    kind = nibabel.Nifti2Header if data[4:7] == b"n+2" else nibabel.Nifti1Header
    if with_extensions:
        return kind.from_fileobj(io.BytesIO(data), check=False)
    return kind(data[: kind.sizeof_hdr], check=False)


@contextmanager
def writer(file: BinaryIO, count: int) -> Iterator[PageSink]:
    gatherer = stacks.Gatherer(count)
    first: list[tuple[Picture, Any]] = []

    def write(page: Picture) -> None:
        held = page.metadata.header(_HEADER) or page.metadata.header(NIFTI_GEOMETRY)
        header = first[0][1] if first else held and _parsed(held)
        if page.pixels.dtype.kind == "f" and not (header and header.get_data_dtype().kind == "f"):
            page = in_own_units(page)
        if header and header.get_data_dtype().names and page.pixels.dtype != np.uint8:
            raise SettingError(f"NIfTI cannot hold colour of {page.pixels.dtype}: use .tif")
        first.extend([] if first else [(replace(page, pixels=page.pixels[:1, :1]), header)])
        gatherer.add(page)

    yield write
    ((page, header),) = first
    if header:
        array, corner = raw_arrays.as_first_read(gatherer, page.metadata.cut)
        is_packed = bool(header.get_data_dtype().names)
    else:
        is_packed = page.colour == "rgb" and page.pixels.dtype == np.uint8
        array, corner = _in_nifti_order(gatherer, is_packed), []
    shape = array.shape[: array.ndim - is_packed][::-1]
    if not header:
        header = (
            nibabel.Nifti2Header if max(shape) > _LONGEST_IN_NIFTI_1 else nibabel.Nifti1Header
        )()
        header.set_data_dtype(_RGB)
    if not is_packed:
        header.set_data_dtype(np.uint8 if array.dtype == bool else array.dtype)
    if header.get_data_shape() != shape:
        _move(header, corner[: len(shape)][::-1], shape)
    if page.metadata.scaling or header.get_slope_inter()[0] is not None:
        header.set_slope_inter(*page.metadata.scaling or (1, 0))
    header["vox_offset"] = header.single_vox_offset + header.extensions.get_sizeondisk()
    header.write_to(file)
    stored = array.dtype if is_packed else header.get_data_dtype()
    for rows in raw_arrays.rows_of(array):
        file.write(rows.astype(stored).tobytes())


def _in_nifti_order(gatherer: stacks.Gatherer, is_packed: bool) -> np.ndarray:
    """Pages from another format. Time is the fourth dimension, also where there is no depth."""
    axes = gatherer.stack.axes
    array = raw_arrays.in_order(gatherer, "TZYXCS" if is_packed else "CSTZYX")
    return np.expand_dims(array, -3 - is_packed) if "T" in axes and "Z" not in axes else array


def _move(header: Any, corner: list[int], shape: tuple[int, ...]) -> None:
    """Keep each voxel's place in space and time, when the first voxel was at `corner`."""
    *voxel, time = [*corner, 0, 0, 0, 0][:4]
    if header["qform_code"] > 0:
        header["pixdim"][0] = header["pixdim"][0] or 1  # the standard takes 0 for 1
        for axis, value in zip("xyz", header.get_qform() @ [*voxel, 1], strict=False):
            header[f"qoffset_{axis}"] = value
    for axis in "xyz":
        header[f"srow_{axis}"][3] = header[f"srow_{axis}"] @ [*voxel, 1]
    header["toffset"] += time * header["pixdim"][4]
    across = header.get_dim_info()[2]
    if across is not None and header.get_data_shape()[across : across + 1] != shape[across:][:1]:
        for name in (
            "slice_code",
            "slice_start",
            "slice_end",
        ):  # the order in which they were taken
            header[name] = 0
    header.set_data_shape(shape)
