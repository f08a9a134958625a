"""A Zarr 3 codec named `pcaimage`, which Zarr finds by its entry point. Each chunk is a `.pcai`."""

import asyncio
import math
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from zarr.abc.codec import ArrayBytesCodec
from zarr.core.array_spec import ArraySpec
from zarr.core.buffer import Buffer, NDBuffer

from pcaimage.api.coded_arrays import compress, decompress
from pcaimage.codec.bitstream import container
from pcaimage.codec.bitstream.tiling import ALIGNMENT, LARGEST_SIDE
from pcaimage.codec.settings import Settings
from pcaimage.errors import DamagedFileError, SettingError
from pcaimage.picture.axes import Stack, checked_axes
from pcaimage.picture.model import check_array

NAME = "pcaimage"
_KEYWORDS = ("axes", *(field.name for field in fields(Settings)))
_MOST_COLOURS = 4
_FEWEST_PIXELS = 256  # in a frame that is worth a page of its own


@dataclass(frozen=True)
class PcaimageCodec(ArrayBytesCodec):
    """Takes the keywords of `pcaimage.compress`. With none that asks for loss, it is lossless.

    Without `axes`, the last two dimensions are Y and X, unless the last has at most four values
    and is not the second: then it holds the bands.
    """

    is_fixed_size = False
    options: tuple[tuple[str, Any], ...]

    def __init__(self, **options: Any) -> None:
        if unknown := sorted({*options} - {*_KEYWORDS}):
            raise SettingError(f"the {NAME} codec has no setting {unknown[0]}")
        axes = options.pop("axes", None)
        settings = Settings(**options)
        checked = {name: getattr(settings, name) for name in options}
        if checked.get("nodata") is not None and not math.isfinite(checked["nodata"]):
            del checked["nodata"]  # JSON has no word for it, and such values are always kept
        if axes is not None:
            checked["axes"] = checked_axes(axes)
        if not (settings.has_target or settings.fixes_components):
            checked["lossless"] = True  # else each chunk would be judged by its own look
        object.__setattr__(self, "options", tuple(sorted(checked.items())))

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        return cls(**data.get("configuration", {}))

    def to_dict(self) -> dict[str, Any]:
        return {"name": NAME, "configuration": dict(self.options)}

    def validate(self, *, shape: tuple[int, ...], dtype: Any, chunk_grid: Any) -> None:
        check_array((1, 1), dtype.to_native_dtype())
        if axes := dict(self.options).get("axes"):
            Stack.for_array(axes, (1,) * len(shape))

    def compute_encoded_size(self, input_byte_length: int, chunk_spec: ArraySpec) -> int:
        raise NotImplementedError

    async def _encode_single(self, chunk_data: NDBuffer, chunk_spec: ArraySpec) -> Buffer:
        data = await asyncio.to_thread(self._compress, chunk_data.as_numpy_array(), chunk_spec)
        return chunk_spec.prototype.buffer.from_bytes(data)

    async def _decode_single(self, chunk_data: Buffer, chunk_spec: ArraySpec) -> NDBuffer:
        array = await asyncio.to_thread(_decompress, chunk_data.to_bytes(), chunk_spec)
        return chunk_spec.prototype.nd_buffer.from_numpy_array(array)

    def _compress(self, array: np.ndarray, spec: ArraySpec) -> bytes:
        options = dict(self.options)
        if "axes" not in options:
            array, options["axes"] = _as_stack(array)
        # Zarr pads the chunks at an array's edge with its fill value: no mean must count it.
        is_bounded = options.get("lossless") or options.get("max_error") is not None
        if not is_bounded and array.dtype != bool and np.isfinite(spec.fill_value):
            options.setdefault("nodata", spec.fill_value.item())
        return compress(array, **options)


def _as_stack(array: np.ndarray) -> tuple[np.ndarray, str]:
    if array.ndim < 2:  # one long row would be cut into many small tiles
        widths = np.arange(1, LARGEST_SIDE + 1)
        width = widths[array.size % widths == 0][-1]
        return array.reshape(-1, width if width >= ALIGNMENT else array.size), "YX"
    page = "YXS" if array.ndim > 2 and array.shape[-1] <= _MOST_COLOURS else "YX"
    frames = array.reshape(-1, *array.shape[-len(page) :])
    if len(frames) > _FEWEST_PIXELS > math.prod(frames.shape[1:3]):  # a long series of a few places
        return frames.reshape(len(frames), -1, *frames.shape[3:]), page
    return (frames, "T" + page) if len(frames) > 1 else (frames[0], page)


def _decompress(data: bytes, spec: ArraySpec) -> np.ndarray:
    dtype, size = spec.dtype.to_native_dtype(), math.prod(spec.shape)
    held = sum(container.decoded_bytes(page.header) for page in container.each_page(data))
    if held != size * dtype.itemsize or (array := decompress(data)).dtype.name != dtype.name:
        raise DamagedFileError("the chunk is damaged: it does not fit its array")
    return array.reshape(spec.shape).astype(dtype, copy=False)
