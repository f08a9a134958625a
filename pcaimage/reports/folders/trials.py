"""Makes a page's result on the spot, for a folder that has none."""

from collections.abc import Callable
from functools import partial
from typing import Any

from pcaimage.codec.settings import Settings
from pcaimage.denoising.settings import DenoiseSettings
from pcaimage.picture.model import Picture

Trial = Callable[[Picture], tuple[Picture, int | None]]  # the result, and its size if it has one


def trial_for(denoise: bool, asked: dict[str, Any]) -> Trial:
    if denoise:
        return partial(_denoised, DenoiseSettings(**asked))
    return partial(_compressed, Settings(**asked))


def _denoised(settings: DenoiseSettings, page: Picture) -> tuple[Picture, None]:
    from pcaimage.denoising.pictures import denoise_picture

    return denoise_picture(page, settings).picture, None


def _compressed(settings: Settings, page: Picture) -> tuple[Picture, int]:
    from pcaimage.codec.decoding.decoder import decode
    from pcaimage.codec.encoding.encoder import encode

    data = encode([page.alone()], settings).data
    return decode(data), len(data)
