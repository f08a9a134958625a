"""ENVI: a text header beside a file of raw samples. spectral says how those are laid out."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np
from spectral.io import envi

from pcaimage import limits
from pcaimage.errors import FileError, PictureError
from pcaimage.files import nodata, raw_arrays, sidecars, sources
from pcaimage.files.catalogue import Loader, PageSink
from pcaimage.files.formats import envi_headers
from pcaimage.picture import storage
from pcaimage.picture.axes import Stack
from pcaimage.picture.model import Picture

_AXES = {"bsq": "CYX", "bil": "YCX", "bip": "YXC"}


@contextmanager
def pages(file: BinaryIO) -> Iterator[list[Loader]]:
    pair = sidecars.envi_pair(Path(str(file.name)))
    if pair is None:
        raise FileError("this ENVI header has no file of samples beside it, such as NAME.img")
    header_path, data_path = pair
    limits.check_metadata(header_path.stat().st_size)
    entries = envi_headers.parse(header_path.read_bytes())
    entries = {"byte order": "0", "interleave": "bsq"} | entries
    try:
        envi.check_compatibility(entries | envi_headers.frame_offsets(entries))
    except envi.EnviException as error:
        raise PictureError(f"this ENVI header is not supported: {error}") from error
    layout, axes = envi.gen_params(entries), _AXES[entries["interleave"].lower()]
    sizes, dtype = (
        {"Y": layout.nrows, "X": layout.ncols, "C": layout.nbands},
        np.dtype(layout.dtype),
    )
    shape, stack = tuple(sizes[axis] for axis in axes), Stack(axes, (0, 0, 0))
    raw_arrays.check(stack, shape, dtype)
    metadata = envi_headers.to_metadata(entries, layout.nbands)
    with sources.opened(data_path) as data:
        source = raw_arrays.unzipped(data) if entries.get("file compression") == "1" else data
        cube = raw_arrays.read(source, layout.offset, shape, dtype).transpose(stack.order)
        cube = cube[..., 0] if layout.nbands == 1 else cube
        yield [lambda: nodata.settled(Picture(storage.detached(cube), None, metadata))]


@contextmanager
def writer(header_file: BinaryIO, data_file: BinaryIO, data_suffix: str) -> Iterator[PageSink]:
    def write(page: Picture) -> None:
        cube = np.atleast_3d(
            page.pixels.view(np.uint8) if page.pixels.dtype == bool else page.pixels
        )
        entries = envi_headers.describing(page)
        named = data_suffix.lower().removeprefix(".")
        interleave = named if named in _AXES else entries.get("interleave", "bsq").lower()
        codes = {np.dtype(letter): code for code, letter in envi.envi_to_dtype.items()}
        layout = dict(zip(("lines", "samples", "bands"), map(str, cube.shape), strict=True))
        layout |= {"header offset": "0", "file type": entries.get("file type", "ENVI Standard")}
        layout |= {"data type": codes[cube.dtype], "interleave": interleave, "byte order": "0"}
        header_file.write(envi_headers.text_of(layout | entries | layout))
        for rows in raw_arrays.rows_of(cube.transpose([*map("YXC".index, _AXES[interleave])])):
            data_file.write(rows.astype(cube.dtype.newbyteorder("<")).tobytes())

    yield write
