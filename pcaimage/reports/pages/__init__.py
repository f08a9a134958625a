"""Puts an HTML page together as one file that needs no network."""

import base64
import hashlib
import html
import io
import json
from importlib.resources import files
from string import Template
from typing import Any

from PIL import Image

_WEBP_SIDE = 16383
_SCRIPTS = {"sweep": ("state", "viewer", "chart", "sweep"), "folder": ("state", "viewer", "folder")}


def assembled(kind: str, title: str, summary: str, data: dict[str, Any]) -> bytes:
    """The page of a "sweep" or a "folder". Its scripts find all that they show in `data`."""
    script = "\n".join(_source(f"{name}.js") for name in _SCRIPTS[kind])
    return (
        Template(_source("page.html"))
        .substitute(
            kind=kind,
            title=html.escape(title),
            summary=html.escape(summary),
            panel=_source(f"{kind}.html"),
            style=_source("style.css"),
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
            data=json.dumps(data, allow_nan=False).replace("<", "\\u003c"),
        )
        .encode()
    )


def exact_address(image: Image.Image) -> str:
    """Lossless, so that every flaw on the page is the result's own."""
    kind = "webp" if max(image.size) <= _WEBP_SIDE else "png"
    return _address(image, kind, lossless=True, method=1, quality=0)


def preview_address(image: Image.Image) -> str:
    """Small and lossy, for a copy that the page calls reduced."""
    return _address(image, "jpeg", quality=70, optimize=True)


def image_at(address: str) -> Image.Image:
    return Image.open(io.BytesIO(base64.b64decode(address.partition(",")[2])))


def _address(image: Image.Image, kind: str, **options: Any) -> str:
    file = io.BytesIO()
    image.save(file, kind, **options)
    return f"data:image/{kind};base64,{base64.b64encode(file.getvalue()).decode()}"


def _source(name: str) -> str:
    return files(__package__).joinpath(name).read_text("utf-8")
