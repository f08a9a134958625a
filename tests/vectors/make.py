"""Adds any missing test vector, with the hashes of its pages. It never replaces one."""

import hashlib
import json
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from pcaimage.codec.bitstream import container
from pcaimage.codec.bitstream.header import DTYPES
from pcaimage.codec.decoding.decoder import decode
from pcaimage.codec.encoding.encoder import encode
from pcaimage.codec.settings import Settings
from pcaimage.picture.metadata import Metadata
from pcaimage.picture.model import Picture

FOLDER = Path(__file__).parent


def page_hashes(data):
    """For each page, the SHA-256 of its little-endian pixels, then its alpha."""
    hashes = []
    for number in range(container.read_head(data).pages):
        page = decode(data, page=number)
        arrays = [array for array in (page.pixels, page.alpha) if array is not None]
        raw = b"".join(array.astype(array.dtype.newbyteorder("<")).tobytes() for array in arrays)
        hashes.append(hashlib.sha256(raw).hexdigest())
    return hashes


def vectors():
    photo = np.asarray(Image.open(FOLDER.parents[1] / "images" / "photo.png"))
    face, eye, rng = photo[60:190, 170:281], photo[90:115, 185:222], np.random.default_rng(0)
    text = Image.new("RGB", (160, 90), "ivory")
    ImageDraw.Draw(text).text(
        (2, 2), "principal components\n" * 5, "navy", ImageFont.load_default(14)
    )
    letters = np.asarray(text)
    cube = (eye @ rng.random((3, 12)) + rng.normal(0, 3, (*eye.shape[:2], 12))).astype(np.float32)
    cube[3:9, 5:11], cube[20, 20, 3], cube[0, 0, :2] = np.nan, np.inf, -np.inf
    terrain = eye[..., 0].astype(np.int16) * 9 - 900
    terrain[:6] = -9
    tagged = Metadata("rgb", dpi=(300.0, 300.0), xmp=b"<x/>", text=(("Title", "Eye"),))
    types = [eye.astype(dtype) // 2 for dtype in DTYPES[1:]]
    return {
        "colour-visual": ([face], Settings(quality=60)),
        "colour-psnr": ([face], Settings(psnr=30, effort="best")),
        "grey-tiles": ([np.tile(photo[200:236, :, 0], 3)[:, :1050]], Settings(quality=5)),
        "patches": ([face], Settings(k=8, patch=5)),
        "rows": ([face[:70, :40]], Settings(k=4, method="rows")),
        "copies": ([letters], Settings(psnr=40)),
        "cube-nan": ([cube], Settings(psnr=40)),
        "nodata": ([Picture(terrain, metadata=Metadata(nodata=-9))], Settings()),
        "alpha-metadata": ([Picture(eye, eye[::-1, :, 0] // 32, tagged)], Settings()),
        "cmyk-12-bit": (
            [Picture(np.dstack([eye, eye[..., 0]]) * np.uint16(16), None, Metadata("cmyk", 12))],
            Settings(),
        ),
        "exact-16-bit": ([rng.integers(2**16, size=(12, 12), dtype=np.uint16)], Settings(psnr=200)),
        "lossless-pages": (
            [letters[..., 0] > 128, *(letters[:30, :60] // cut * cut for cut in (128, 230))],
            Settings(quality=100),
        ),
        "types": ([*types, eye.astype(np.int64) << 50, eye[:1, :1]], Settings(quality=20)),
    }


if __name__ == "__main__":
    index = FOLDER / "hashes.json"
    hashes = json.loads(index.read_text()) if index.exists() else {}
    for name, (pages, settings) in vectors().items():
        if name not in hashes:
            data = encode(pages, settings).data
            (FOLDER / f"{name}.pcai").write_bytes(data)
            hashes[name] = page_hashes(data)
    index.write_text(json.dumps(hashes, indent=1) + "\n")
