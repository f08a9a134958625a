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
from pcaimage.picture.intake import as_pages
from pcaimage.picture.metadata import Cut, Metadata
from pcaimage.picture.model import Picture

FOLDER = Path(__file__).parent
DESCRIBED = Metadata(
    "bands",
    wavelengths=(450.5, 550.0, 650.0),
    wavelength_unit="µm",
    band_names=("blue", "green", ""),
    bad_bands=(2,),
    scaling=(0.25, -3.0),
    sample_roles="...",
    home_suffix=".hdr",
    headers=(("ENVI", b"ENVI\nsensor type = x\n"), ("unknown", b"\0\1")),
    cut=Cut(300, 2, 4, "TYXS", (4, 0, 0, 0)),
    is_planar=True,
)
LABELS = Metadata("grey", is_verbatim=True)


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
        **format_2(photo, cube, terrain),
        **rare_corrections(photo[90:106, 185:209, 1]),
        **promises_and_records(photo[90:102, 185:201]),
    }


def format_2(photo, cube, terrain):
    eye, rng = photo[90:115, 185:222], np.random.default_rng(2)
    grey = eye[..., 1]
    field = (grey - 100.0 + rng.normal(0, 3, grey.shape)).astype(np.float32)
    odd = field.copy()
    odd[2, 3:7] = -3.4e38, -0.0, 1e-30, np.nan
    floats = [odd, np.exp(field / 3), field.astype("f8"), grey / np.float32(255), grey / 4]
    wide = (grey.astype("i8") << 40) + rng.integers(2**36, size=grey.shape) - 2**62
    movie = (grey * np.linspace(4, 12, 10)[:, None, None] + rng.poisson(9, (10, 25, 37))).astype(
        "u2"
    )
    frames = np.repeat(eye[None] // 64 * 85, 3, axis=0)
    frames[1, 5:9, 5:9] = frames[2, 7:11, 9:13] = 9
    animation = [Picture(frame, frame[..., 0], Metadata(duration=40.0)) for frame in frames]
    smooth = (eye @ rng.random((3, 40))).astype(np.float32)
    smooth[9, 9, 9] += 30
    stretched = eye * np.array([1, 40, 3], np.uint16)
    stretched[4, 4] = 65535
    return {
        "2-lossless-colour": ([eye], Settings(lossless=True)),
        "2-lossless-types": ([(grey // 2).astype(dtype) for dtype in DTYPES[2:]], Settings()),
        "2-lossless-floats": (floats, Settings()),
        "2-lossless-wide": ([wide, wide.view("u8"), grey * np.uint16(256)], Settings()),
        "2-long-stream": ([np.add.outer(*[np.arange(380, dtype="u2")] * 2)], Settings()),
        "2-bounded": ([eye, field, cube, terrain], Settings(max_error=3, nodata=108)),
        "2-bounded-planes": ([smooth], Settings(max_error=4)),
        "2-bounded-k": ([eye, field], Settings(k=3, patch=4, max_error=1)),
        "2-all-components": ([eye[:9, :12]], Settings(k=8, method="rows")),
        "2-stretched": ([stretched, cube], Settings(quality=70)),
        "2-group-lossless": (as_pages(movie, "TYX"), Settings()),
        "2-group-rmse": (as_pages(movie, "TYX"), Settings(rmse=9)),
        "2-group-palette": (animation, Settings()),
    }


def rare_corrections(grey):
    rng = np.random.default_rng(3)
    photons = rng.poisson(grey / 100) * rng.gamma(4, 3, grey.shape) + rng.integers(3, 5, grey.shape)
    photons[9, 9] = 900
    field = (grey - 100.0 + rng.normal(0, 3, grey.shape)).astype(np.float32)
    field[5, 5] = np.nan
    blocks = np.kron(rng.integers(4000, size=(4, 6)), np.ones((4, 4))).astype("u2")
    signed = np.where(grey > 110, np.abs(field), np.float32(-0.0))
    coarse = (np.exp(field / 2).view("u4") & 0xFFFFF000).view("f4")
    timed = Metadata(duration=40.0)
    frames = [Picture(field * gain, np.float32(grey > 60 * gain), timed) for gain in (1, 2, 3)]
    moved = np.where(grey > 110, blocks[::-1], blocks)
    tall = np.resize(grey[:, :2] // 32, (1030, 2))
    return {
        "2-photons": ([photons.astype("u2"), (photons * 60).astype("u2")], Settings()),
        "2-repeats": ([blocks + (grey > 110) * grey], Settings(max_error=2)),
        "2-scales-on-planes": (
            [field, np.exp(field / 3), grey / np.float32(255), grey, np.float16(field)],
            Settings(k=2, patch=2, lossless=True),
        ),
        "2-negative-zero": ([signed, -signed], Settings(max_error=1)),
        "2-negative-zero-planes": ([signed, -signed], Settings(psnr=25)),
        "2-corrected-tiles": ([tall.T, tall], Settings(k=1, method="rows", max_error=1)),
        "2-predicted-tiles": ([tall.T.astype("i2")], Settings()),
        "2-repeats-exact": (
            [np.dstack([blocks + (grey > 110) * grey, blocks.T.reshape(grey.shape)]), coarse],
            Settings(),
        ),
        "2-group-repeats": (as_pages(np.stack([blocks, moved]), "TYX"), Settings()),
        "2-group-stretched": (frames, Settings(quality=30)),
    }


def promises_and_records(eye):
    """Records 13 to 24, and the promises that no other vector makes."""
    cube = eye.astype(np.int16) * 9
    labels = Picture(cube[..., 0] // 300, metadata=LABELS)
    stack = np.resize(eye[:2, :3, :2], (13, 2, 10, 2, 3)) + np.arange(10, dtype="u1")[:, None, None]
    return {
        "2-records": ([Picture(cube, metadata=DESCRIBED), labels], Settings(max_error=2)),
        "2-stack": (as_pages(stack, "TCZYX"), Settings()),
        "2-promise-psnr": ([eye], Settings(psnr=30)),
        "2-promise-size": ([cube], Settings(size=200)),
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
