"""Our own format, read as any other picture."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import BinaryIO

from pcaimage.codec.bitstream import container
from pcaimage.codec.decoding.decoder import decode
from pcaimage.files.catalogue import Loader
from pcaimage.files.sources import mapped


@contextmanager
def pages(file: BinaryIO) -> Iterator[list[Loader]]:
    head = container.read_head(mapped(file))
    yield [partial(decode, head, page=page) for page in range(head.pages)]
