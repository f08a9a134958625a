"""Import this, and Pillow opens and saves `.pcai` files.

`Image.save` takes the options of `pcaimage.compress`, and Pillow's usual `icc_profile`, `exif`,
`xmp`, `dpi`, `save_all`, `append_images`, `duration` and `loop`. Metadata that is not given comes
from the image.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields, replace
from itertools import count
from typing import IO, Any

import numpy as np
from PIL import Image, ImageFile, ImageSequence

from pcaimage.codec.bitstream import container
from pcaimage.codec.bitstream.header import Header
from pcaimage.codec.settings import Settings
from pcaimage.errors import DamagedFileError, PictureError
from pcaimage.picture.model import Picture
from pcaimage.picture.pillow_images import (
    from_pillow,
    info_from_metadata,
    info_of,
    metadata_from_info,
    to_pillow,
)

FORMAT = "PCAI"


class UnreadableFileError(DamagedFileError, OSError):
    """Pillow's callers expect an `OSError` from a damaged file, and ours a `DamagedFileError`."""


@contextmanager
def _as_pillow_fails() -> Iterator[None]:
    try:
        yield
    except DamagedFileError as error:
        raise UnreadableFileError(str(error)) from error


class PcaiImageFile(ImageFile.ImageFile):
    format = FORMAT
    format_description = "pcaimage picture"
    _decoded: bool
    _decoder: Any

    def _open(self) -> None:
        assert self.fp is not None
        data = self.fp.read()
        if not _accept(data):
            raise SyntaxError("not a .pcai file")
        self._hold(data)
        self._select(0)

    def _hold(self, data: bytes) -> None:
        self._data, self._decoder = data, None
        with _as_pillow_fails():
            self._head = container.read_head(data)
        self.n_frames = self._head.pages
        self.is_animated = self.n_frames > 1

    def verify(self) -> None:
        with _as_pillow_fails():
            container.verify(self._data)
        super().verify()

    def __getstate__(self) -> list[Any]:
        self.load()
        return [*super().__getstate__(), self._data, self._frame]

    def __setstate__(self, state: list[Any]) -> None:
        *usual, data, self._frame = state
        self._hold(data)
        self._decoded, self._min_frame, self._exclusive_fp, self.fp = True, 0, False, None
        super().__setstate__(usual)

    def seek(self, frame: int) -> None:
        if self._seek_check(frame):
            self._select(frame)

    def tell(self) -> int:
        return self._frame

    def load(self) -> Any:
        if not self._decoded:
            from pcaimage.codec.decoding.decoder import PageDecoder

            with _as_pillow_fails():
                self._decoder = self._decoder or PageDecoder(self._head)
                picture = self._decoder.page(self._frame)
            image = to_pillow(picture)
            # Pillow wraps some arrays instead of copying them, and then allows no drawing.
            self.im = (image.copy() if image.readonly else image).im
            self._decoded, self.readonly = True, False
            if self._exclusive_fp and self.fp:
                self.fp.close()
            self.fp = None
        return Image.Image.load(self)

    def _select(self, frame: int) -> None:
        with _as_pillow_fails():
            header = container.read_page(self._head, frame).header
        metadata = header.metadata
        self._mode, self._size = _mode(header), (header.width, header.height)
        self._frame, self._decoded, self._exif = frame, False, None
        timing = {"duration": metadata.duration, "loop": metadata.plays}
        info = info_from_metadata(metadata) | timing
        self.info = {key: value for key, value in info.items() if value is not None}


def _mode(header: Header) -> str:
    """The mode that the decoded page will have, learnt from one pixel of the same kind."""
    pixel = np.zeros((1, 1, *header.shape[2:]), header.dtype)
    opacity = (
        np.zeros((1, 1), np.promote_types(pixel.dtype, np.uint8)) if header.has_alpha else None
    )
    try:
        return to_pillow(Picture(pixel, opacity, header.metadata)).mode
    except PictureError as error:
        raise PictureError(f"{error}: pcaimage.decompress returns the array") from error


def _accept(prefix: bytes) -> bool:
    return prefix.startswith(container.MAGIC)


def _pages(image: Image.Image, options: dict[str, Any], save_all: bool) -> Iterator[Picture]:
    images = [image, *options.get("append_images", ())] if save_all else [image]
    numbers = count()
    for source in images:
        shown = source.tell()
        for frame in ImageSequence.Iterator(source) if save_all else [source]:
            picture = from_pillow(frame)
            info = info_of(frame) | options
            metadata = replace(
                metadata_from_info(info), colour=picture.colour, is_photo=picture.metadata.is_photo
            )
            if save_all and (duration := info.get("duration")) is not None:
                duration = (
                    duration[next(numbers)] if isinstance(duration, list | tuple) else duration
                )
                metadata = replace(metadata, duration=float(duration), plays=info.get("loop"))
            yield replace(picture, metadata=metadata)
        source.seek(shown)


def _save(image: Image.Image, file: IO[bytes], name: str | bytes, save_all: bool = False) -> None:
    from pcaimage.codec.encoding.encoder import encode

    options: dict[Any, Any] = dict(image.encoderinfo)
    settings = Settings(**{f.name: options[f.name] for f in fields(Settings) if f.name in options})
    file.write(encode(_pages(image, options, save_all), settings).data)


def _save_all(image: Image.Image, file: IO[bytes], name: str | bytes) -> None:
    _save(image, file, name, save_all=True)


Image.register_open(FORMAT, PcaiImageFile, _accept)
Image.register_save(FORMAT, _save)
Image.register_save_all(FORMAT, _save_all)
Image.register_extension(FORMAT, ".pcai")
