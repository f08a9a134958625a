"""Tells a file's format from its first bytes."""

import re
import zlib

from pcaimage.errors import PictureError
from pcaimage.files.catalogue import (
    FITS,
    FORMATS,
    GZIP,
    HEAD_BYTES,
    NIFTI,
    RAW_REFUSAL,
    TIFF,
    Format,
)

_RAW_SUFFIX = r"\.(3fr|arw|cr[23w]|dcr|dng|erf|iiq|k25|kdc|mef|mos|nef|nrw|orf|pef|raf|rw2|sr[2fw])"
_RAW_SIGNATURE = (
    rb"II\*\0....CR|IIR[OS]|MMOR|IIU\0|FUJIFILMCCD|....ftypcrx |FOVb|II....HEAPCCDR|\0MRM"
)
_ANALYZE_SIGNATURE = rb"\x5c\x01\0\0|\0\0\x01\x5c"


def recognise(head: bytes, suffix: str = "") -> Format:
    """The format of a file, from its first `HEAD_BYTES`."""
    if not head:
        raise PictureError("the file is empty")
    candidates: tuple[Format, ...] = FORMATS
    if re.match(GZIP, head):
        candidates, head = (FITS, NIFTI), _inflated_start(head)
    found = next((f for f in candidates if re.match(f.signature, head, re.DOTALL)), None)
    if found is None and re.match(_ANALYZE_SIGNATURE, head):
        raise PictureError("Analyze and two-file NIfTI are not supported: save it as one .nii file")
    named_raw = found in (TIFF, None) and re.fullmatch(_RAW_SUFFIX, suffix.lower())
    if named_raw or (found in (TIFF, None) and re.match(_RAW_SIGNATURE, head, re.DOTALL)):
        raise PictureError(RAW_REFUSAL)
    if found is None:
        raise PictureError(
            f"not a picture in a known format ({', '.join(f.name for f in FORMATS)})"
        )
    return found


def _inflated_start(head: bytes) -> bytes:
    try:
        return zlib.decompressobj(16 + zlib.MAX_WBITS).decompress(head, HEAD_BYTES)
    except zlib.error:
        return b""
