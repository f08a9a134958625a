import struct
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pcaimage import DamagedFileError, LimitError, limits
from pcaimage.codec.bitstream.records import from_bytes, to_bytes, version_for
from pcaimage.picture import exif
from pcaimage.picture.georeference import DOUBLE, SHORT, GeoTag
from pcaimage.picture.metadata import Cut, Metadata

FULL = Metadata(
    colour="rgb",
    bits=12,
    icc_profile=b"profile",
    dpi=(300.0, 72.5),
    exif=b"II*\0",
    xmp=b"<xmp/>",
    nodata=-9999.0,
    iptc=b"\x1c",
    duration=40.0,
    plays=0,
    colour_chunks=(("sRGB", b"\0"),),
    text=(("Title", "é"), ("Title", "")),
    geo_tags=(GeoTag(34735, SHORT, b"\1\0"),),
)


def record(kind, payload):
    return struct.pack("<BI", kind, len(payload)) + payload


@pytest.mark.parametrize(
    "metadata", [Metadata(), FULL, Metadata(nodata=2**64 - 1), Metadata(nodata=0)]
)
def test_round_trip(metadata):
    assert from_bytes(to_bytes(metadata)) == metadata


@pytest.mark.parametrize(
    "field, value, kind, payload",
    [
        ("wavelengths", (1.5, 2.0), 14, struct.pack("<dd", 1.5, 2)),
        ("wavelength_unit", "µm", 15, b"\xc2\xb5m"),
        ("band_names", ("",), 16, b""),
        ("bad_bands", (0,), 17, bytes(4)),
        ("scaling", (-0.5, 0.0), 18, struct.pack("<dd", -0.5, 0)),
        ("is_verbatim", True, 19, b""),
        ("sample_roles", "RGBA.", 20, b"RGBA."),
        ("home_suffix", ".nii.gz", 21, b".nii.gz"),
        ("headers", (("ENVI", b"\0\xff"),), 22, b"ENVI\0\0\xff"),
        ("cut", Cut(3, 4, 0, "ZYX", (0, 0, 0)), 23, b"\3\4\1\3ZYX\0\0\0"),
        ("is_planar", True, 24, b""),
    ],
)
def test_the_records_of_format_2_are_as_specified(field, value, kind, payload):
    metadata = Metadata(**{field: value})
    assert from_bytes(b"\0" + record(kind, payload)) == metadata == from_bytes(to_bytes(metadata))
    assert (version_for(metadata), version_for(FULL)) == (2, 1)


def test_a_photo_pays_nothing_for_being_one():
    assert to_bytes(Metadata("rgb", is_photo=True)) == b"\2"


def test_a_file_cannot_choose_any_name_for_its_output():
    with pytest.raises(DamagedFileError):
        from_bytes(b"\0" + record(21, b".sh"))


def test_the_bytes_are_as_specified():
    assert to_bytes(Metadata()) == b"\0"
    assert to_bytes(Metadata("grey", bits=12)) == b"\x01\x01\x01\0\0\0\x0c"
    body = b"".join(
        record(kind, payload)
        for kind, payload in [
            (1, b"\x0c"),
            (2, b"profile"),
            (3, struct.pack("<dd", 300, 72.5)),
            (4, b"II*\0"),
            (5, b"<xmp/>"),
            (6, struct.pack("<d", -9999)),
            (7, b"\x1c"),
            (8, struct.pack("<d", 40)),
            (9, bytes(4)),
            (10, b"sRGB\0"),
            (11, b"Title\0\xc3\xa9"),
            (11, b"Title\0"),
            (12, b"\xaf\x87\x03\1\0"),
        ]
    )
    assert from_bytes(b"\x02" + body) == FULL
    assert from_bytes(b"\x82" + zlib.compress(body, wbits=-15)) == FULL


@pytest.mark.parametrize(
    "data",
    [
        b"",
        b"\x05",
        b"\x80junk",
        b"\0" + record(99, b""),
        b"\0" + record(1, b"\0"),
        b"\0" + record(2, b"ab")[:-1],
        b"\0" + record(2, b"a") * 2,
        b"\0" + record(3, struct.pack("<dd", float("nan"), 1)),
        b"\0" + record(10, b"IDAT"),
        b"\0" + record(12, b"\0\0\x0c1234"),
        pytest.param(b"\0" + record(11, b"\0") * 70_000, id="too many records"),
    ],
)
def test_malformed_bytes_are_refused(data):
    with pytest.raises(DamagedFileError):
        from_bytes(data)


@given(st.lists(st.tuples(st.integers(1, 12), st.binary(max_size=17)), max_size=4))
def test_whatever_parses_can_be_described_and_stored(records):
    try:
        metadata = from_bytes(b"\1" + b"".join(record(*r) for r in records))
    except DamagedFileError:
        return
    assert all(line.isprintable() for line in metadata.describe().values())
    assert repr(from_bytes(to_bytes(metadata))) == repr(metadata)


def test_inflating_stops_at_the_limit():
    data = to_bytes(Metadata(xmp=bytes(100_000)))
    with limits.allowing(metadata=1000), pytest.raises(LimitError):
        from_bytes(data)


def test_stripping_keeps_only_what_showing_needs():
    kept = {"colour", "bits", "colour profile", "colour space", "DPI", "nodata", "frame duration"}
    assert FULL.stripped().describe().keys() == kept


def test_stripping_keeps_a_turn_that_is_still_due():
    block = exif.build({271: exif.Tag(2, "Acme"), 274: exif.Tag(3, 6)})
    assert exif.values(exif.parse(Metadata(exif=block).stripped().exif)) == {274: 6}


def test_a_crop_keeps_its_place_on_the_map():
    def tags(tie_point, matrix):
        pairs = ((33922, tie_point), (34264, [*matrix, 0, 0, 0, 0, 0, 0, 0, 1]))
        return tuple(GeoTag(code, DOUBLE, struct.pack(f"<{len(v)}d", *v)) for code, v in pairs)

    whole = Metadata(geo_tags=tags([0, 0, 0, 500, 900, 0], [30, 1, 0, 500, 2, -30, 0, 900]))
    part = tags([-10, -4, 0, 500, 900, 0], [30, 1, 0, 804, 2, -30, 0, 800])
    assert whole.cropped(10, 4, (5, 5), (20, 20)).geo_tags == part
