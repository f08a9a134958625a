"""What a page carries besides its pixels. Free of NumPy, so that `info` starts quickly."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from pcaimage.picture import describing, exif, georeference, regions
from pcaimage.picture.axes import Stack
from pcaimage.picture.georeference import GeoTag

DPI_RANGE = (1e-6, 1e9)
Colour = Literal["grey", "rgb", "cmyk", "bands"]

# PNG chunks that say what the samples mean where no ICC profile does.
COLOUR_CHUNKS = ("cICP", "sRGB", "gAMA", "cHRM", "mDCV", "cLLI")
HOME_SUFFIXES = (".tif", ".fits", ".fits.gz", ".nii", ".nii.gz", ".hdr")
# The headers that are not stripped. They say how to read the samples, and name no one: without
# its geometry, a brain scan has no left and right.
_IMPERSONAL = (
    FITS_AXES := "FITS axes",
    NIFTI_GEOMETRY := "NIfTI geometry",
    ENVI_VALUES := "ENVI values",
    IMAGEJ_VALUES := "ImageJ values",
    IMAGEJ_PALETTE := "ImageJ palette",
    MIN_IS_BLACK := "min-is-black",
    PALETTE := "palette",
    PALETTE_TWINS := "palette twins",
)


class Cut(NamedTuple):
    """Which part a page is of the array that its `headers` describe."""

    left: int = 0
    top: int = 0
    page: int | None = None  # its number, if it was taken out of its file
    axes: str = ""  # of the stack that it was in
    place: tuple[int, ...] = ()  # its index along each of them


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
    wavelengths: tuple[float, ...] = ()  # one for each band
    wavelength_unit: str | None = None  # as the file spells it
    band_names: tuple[str, ...] = ()  # one for each band
    bad_bands: tuple[int, ...] = ()  # counted from 0; the file says that they hold no signal
    scaling: tuple[float, float] | None = None  # a sample means sample * scale + offset
    is_verbatim: bool = False  # flags, labels or uncertainties, whose values must not change
    # A TIFF's samples in their order, where that is unusual: RGB or cmyk, A for alpha, a dot
    # for data, and a last M where the alpha is a mask on a page of its own.
    sample_roles: str | None = None
    is_planar: bool = False  # a TIFF stored the bands one after the other
    home_suffix: str | None = None  # of the format that the page goes back to by default
    # What only that format can hold, by name. Those of a stack are on its first page alone.
    headers: tuple[tuple[str, bytes], ...] = ()
    cut: Cut | None = None
    is_photo: bool = field(default=False, compare=False)  # from JPEG, HEIC, AVIF or WebP; not saved

    @property
    def unit(self) -> float:
        """What a difference of 1 between two samples is in the data's own units."""
        return abs(self.scaling[0]) if self.scaling else 1.0

    def header(self, name: str) -> bytes | None:
        return dict(self.headers).get(name)

    def roles_fit(self, bands: int, has_alpha: bool) -> bool:
        roles = self.sample_roles or "." * bands + "A" * has_alpha
        return (len(roles), len(roles.replace("A", "").rstrip("M"))) == (bands + has_alpha, bands)

    def stripped(self) -> "Metadata":
        """Only what is needed to read the samples rightly: no text, and no place on the map."""
        headers = tuple(header for header in self.headers if header[0] in _IMPERSONAL)
        return replace(
            self,
            exif=self.exif and exif.only_orientation(self.exif),
            xmp=None,
            iptc=None,
            text=(),
            geo_tags=georeference.only_calibration(self.geo_tags),
            band_names=(),
            headers=headers,
        )

    def alone(self, number: int = 0, first: "Metadata | None" = None) -> "Metadata":
        """For page `number`, taken out of the file whose first page has the metadata `first`."""
        stack = self.stack if self.stack and self.stack.outer_axes else None
        shared = first.headers if first and self.home_suffix else ()
        headers, cut = tuple((dict(shared) | dict(self.headers)).items()), self.cut
        if headers and (cut is None or cut.page is None):
            place = (stack.axes, stack.place_of(number)) if stack else ("", ())
            cut = Cut(*(cut or Cut())[:2], number, *place)
        return replace(
            self, stack=self.stack and self.stack.of_one_page(), headers=headers, cut=cut
        )

    def cropped(
        self, left: int, top: int, size: tuple[int, int], whole: tuple[int, int]
    ) -> "Metadata":
        """For the part that starts at this pixel: it keeps its place on the map, and its faces.

        `size` and `whole` are the width and height of the part and of the page.
        """
        geo_tags = tuple(georeference.shifted(tag, left, top) for tag in self.geo_tags)
        cut = self.cut or Cut()
        cut = cut._replace(left=cut.left + left, top=cut.top + top)
        is_described = self.home_suffix or self.header(PALETTE_TWINS)
        part = replace(self, geo_tags=geo_tags, cut=cut if is_described else None)
        if size == whole:
            return part
        return part.moved(regions.Move.crop(left, top, size, whole))

    def moved(self, move: regions.Move) -> "Metadata":
        """With the sizes and regions in EXIF and XMP made true of turned or cropped pixels."""
        return replace(
            self,
            exif=self.exif and regions.moved_exif(self.exif, move),
            xmp=self.xmp and regions.moved_xmp(self.xmp, move),
        )

    def without_bands(self) -> "Metadata":
        """For the same values when another axis gives the bands."""
        plain = replace(self, colour=None, icc_profile=None, colour_chunks=(), sample_roles=None)
        return replace(
            plain,
            geo_tags=georeference.without_notes(self.geo_tags),
            wavelengths=(),
            wavelength_unit=None,
            band_names=(),
            bad_bands=(),
            is_planar=False,
        )

    def for_new_bands(self, names: Iterable[str] = ()) -> "Metadata":
        """For other values at the same pixels, such as scores: only the place and size hold."""
        return Metadata(
            "bands",
            dpi=self.dpi,
            geo_tags=georeference.without_notes(self.geo_tags),
            band_names=tuple(names),
        )

    def describe(self) -> dict[str, str]:
        """A label and one printable line for each thing held, the GPS position included."""
        return describing.describe(self)
