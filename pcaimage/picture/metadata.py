"""What a page carries besides its pixels. Free of NumPy, so that `info` starts quickly."""

from dataclasses import dataclass, replace
from typing import Literal

from pcaimage.picture import describing, exif
from pcaimage.picture.axes import Stack
from pcaimage.picture.georeference import GeoTag, shifted

DPI_RANGE = (1e-6, 1e9)
Colour = Literal["grey", "rgb", "cmyk", "bands"]

# PNG chunks that say what the samples mean where no ICC profile does.
COLOUR_CHUNKS = ("cICP", "sRGB", "gAMA", "cHRM", "mDCV", "cLLI")


@dataclass(frozen=True)
class Metadata:
    colour: Colour | None = None  # None for a bare array; CMYK counts ink, so 0 is white
    bits: int | None = None  # set where fewer bits are used than the dtype has
    icc_profile: bytes | None = None
    dpi: tuple[float, float] | None = None  # across, down
    exif: bytes | None = None  # from the TIFF header on, without JPEG's "Exif" prefix
    xmp: bytes | None = None
    nodata: float | None = None  # an int where a float could not hold it exactly
    iptc: bytes | None = None
    duration: float | None = None  # of an animation's frame, in milliseconds
    plays: int | None = None  # how often an animation runs; 0 is for ever
    colour_chunks: tuple[tuple[str, bytes], ...] = ()
    text: tuple[tuple[str, str], ...] = ()  # keyword and text
    geo_tags: tuple[GeoTag, ...] = ()
    stack: Stack | None = None  # the array that this page is a part of

    def stripped(self) -> "Metadata":
        """Only what is needed to show the pixels rightly: colour, DPI, nodata, timing, axes."""
        return Metadata(
            self.colour,
            self.bits,
            self.icc_profile,
            self.dpi,
            exif=self.exif and exif.only_orientation(self.exif),
            nodata=self.nodata,
            duration=self.duration,
            plays=self.plays,
            colour_chunks=self.colour_chunks,
            stack=self.stack,
        )

    def alone(self) -> "Metadata":
        """For a page that is taken out of its file."""
        return replace(self, stack=self.stack and self.stack.of_one_page())

    def cropped(self, left: int, top: int) -> "Metadata":
        """For the part of the page that starts at this pixel: it keeps its place on the map."""
        return replace(self, geo_tags=tuple(shifted(tag, left, top) for tag in self.geo_tags))

    def describe(self) -> dict[str, str]:
        """A label and one printable line for each thing held, the GPS position included."""
        return describing.describe(self)
