"""Rate-distortion curves of JPEG, WebP, AVIF and our own `--psnr` mode, from real files."""

import io
import logging
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, features

from pcaimage import metrics
from pcaimage.codec.bitstream import records
from pcaimage.codec.encoding.encoder import encode
from pcaimage.codec.measuring import measure
from pcaimage.codec.settings import Settings
from pcaimage.errors import SettingError
from pcaimage.picture.model import Picture
from pcaimage.reports.comparison.results import Comparison, Curve

_QUALITIES = (1, 5, 10, 20, 35, 50, 65, 80, 90, 96, 100)
_OWN_TARGETS = 10
_OWN_STEP = 4  # dB

Rated = tuple[float, float]  # bits per pixel, PSNR


class _Peer(NamedTuple):
    name: str
    feature: str  # Pillow's name for the library
    longest_side: int
    options: Callable[[int], dict[str, Any]]


# Each is set to do its best for PSNR, within reasonable time.
_PEERS = (
    _Peer("JPEG", "jpg", 65500, lambda q: {"optimize": True, "subsampling": 2 if q < 90 else 0}),
    _Peer("WebP", "webp", 16383, lambda q: {"method": 5}),
    _Peer("AVIF", "avif", 32768, lambda q: {"subsampling": "4:4:4", "advanced": {"tune": "psnr"}}),
)


def peer_curves(picture: Picture, comparison: Comparison, settings: Settings) -> list[Curve]:
    """Curves that span the sizes of the sweep's own files, as far as each codec reaches."""
    rates = np.concatenate([series.column("bits_per_pixel") for series in comparison.series])
    scores = np.concatenate([series.column("psnr") for series in comparison.series])
    own = _own_points(picture, settings, float(scores[rates.argmin()]), rates.max())
    curves = [_curve("psnr_mode", "pcaimage --psnr", own)]
    left_out = []
    is_plain = picture.pixels.dtype == np.uint8 and picture.bands in (1, 3)
    for peer in _PEERS:
        fits = is_plain and max(picture.pixels.shape[:2]) <= peer.longest_side
        if fits and picture.alpha is None and features.check(peer.feature):
            peak = comparison.scene.peak / picture.metadata.unit
            points = _peer_points(picture, peer, peak, rates.max())
            curves.append(_curve(peer.name.lower(), peer.name, points))
        else:
            left_out.append(peer.name)
    if left_out:
        logging.getLogger("pcaimage").info(
            "left out %s: peers take opaque 8-bit grey or RGB, within their limits on size",
            ", ".join(left_out),
        )
    return [curve for curve in curves if len(curve.psnr)]


def _own_points(
    picture: Picture, settings: Settings, start: float, most_bits: float
) -> list[Rated]:
    points = []
    for step in range(_OWN_TARGETS if np.isfinite(start) else 0):
        try:
            encoded = encode([picture], replace(settings, psnr=max(start, 10) + step * _OWN_STEP))
        except SettingError:  # beyond what the codec can reach
            break
        figures = measure([picture], encoded, data_range=settings.data_range)
        points.append((figures.bits_per_pixel, figures.psnr))
        if figures.bits_per_pixel >= most_bits or np.isinf(figures.psnr):
            break
    return points


def _peer_points(picture: Picture, peer: _Peer, peak: float, most_bits: float) -> list[Rated]:
    pixels = picture.pixels if picture.bands == 3 else np.atleast_3d(picture.pixels)[..., 0]
    image = Image.fromarray(np.ascontiguousarray(pixels))
    # Our files carry the picture's metadata, so theirs are charged for as much.
    metadata_bytes = len(records.to_bytes(picture.metadata))
    points = []
    for quality in _QUALITIES:
        file = io.BytesIO()
        image.save(file, peer.name, quality=quality, **peer.options(quality))
        bits = 8 * (len(file.getvalue()) + metadata_bytes) / (image.width * image.height)
        decoded = np.asarray(Image.open(file).convert(image.mode))
        points.append((bits, metrics.psnr(pixels, decoded, peak, picture.invalid)))
        if bits >= most_bits:
            break
    return points


def _curve(key: str, name: str, points: list[Rated]) -> Curve:
    rows = np.array(sorted(point for point in points if np.isfinite(point[1]))).reshape(-1, 2)
    return Curve(key, name, rows[:, 0], rows[:, 1])
