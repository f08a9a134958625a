"""XMP that points at a gain map, a depth map or a clip, none of which a copy has."""

import re
from dataclasses import replace

from pcaimage.picture.metadata import Metadata

_PREFIXES = rb"(?:hdrgm|HDRGainMap|apdi|G?Container|GDepth|GImage|GAudio)"
_NAME = rb"(?:%b:[\w.-]+|G?Camera:(?:MotionPhoto|MicroVideo)\w*|xmpNote:HasExtendedXMP)" % _PREFIXES
_ELEMENT = re.compile(rb"<(%b)(?:\s[^<>]*)?(?:/>|(?<!/)>.*?(?:</\1>|\Z))" % _NAME, re.DOTALL)
_ATTRIBUTE = re.compile(rb"""\s(?:%b|xmlns:%b)\s*=\s*(?:"[^"<]*"|'[^'<]*')""" % (_NAME, _PREFIXES))


def without_references(metadata: Metadata) -> Metadata:
    if not metadata.xmp:
        return metadata
    return replace(metadata, xmp=_ATTRIBUTE.sub(b"", _ELEMENT.sub(b"", metadata.xmp)))
