import io
import struct
import zlib
from dataclasses import replace

import numpy as np
import pikepdf
import pytest
from pikepdf import Name
from PIL import Image, ImageChops

from pcaimage import PictureError, files
from pcaimage.codec.bitstream import bilevel

TEXT = b"BT 3 Tr /F 12 Tf (recognised words) Tj ET "


def saved(image, format, **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def jbig2(black):
    """A page segment, then a generic region, whose simplest coding is Group 4."""
    size = struct.pack(">II", *black.shape[::-1])
    segments = [(48, size + bytes(11)), (38, size + bytes(9) + b"\1" + bilevel.group4(black))]
    return b"".join(
        struct.pack(">IBBBI", number, kind, 0, 1, len(body)) + body
        for number, (kind, body) in enumerate(segments)
    )


@pytest.fixture(scope="module")
def scans(photo):
    """For each kind of embedded image: the pixels as shown, its bytes and its entries."""
    rgb = np.ascontiguousarray(photo[100:228, 100:260])
    grey, image = np.ascontiguousarray(rgb[..., 1]), Image.fromarray(rgb)
    white = grey > np.median(grey)
    deep = rgb.astype(np.uint16) * 257
    ink = image.convert("CMYK")
    indexed = image.quantize(256, dither=Image.Dither.NONE)
    palette = [Name.Indexed, Name.DeviceRGB, 255, bytes(indexed.getpalette())]
    fax = {"Filter": Name.CCITTFaxDecode, "DecodeParms": {"/K": -1, "/Columns": 160}}
    flate, jpeg = {"Filter": Name.FlateDecode}, {"Filter": Name.DCTDecode}
    return {
        "jpeg": (rgb, saved(image, "JPEG", quality=85), jpeg),
        "deflated jpeg": (
            grey,
            zlib.compress(saved(Image.fromarray(grey), "JPEG", quality=85)),
            {"Filter": [Name.FlateDecode, Name.DCTDecode]},
        ),
        "cmyk jpeg": (np.asarray(ink), saved(ImageChops.invert(ink), "JPEG", quality=85), jpeg),
        "adobe cmyk jpeg": (
            np.asarray(ink),
            saved(ink, "JPEG", quality=85),
            jpeg | {"Decode": [1, 0] * 4},
        ),
        "jpeg 2000": (
            rgb,
            saved(image, "JPEG2000", quality_layers=[8]),
            {"Filter": Name.JPXDecode},
        ),
        "flate": (rgb, zlib.compress(rgb.tobytes()), flate),
        "negative": (grey, zlib.compress((~grey).tobytes()), flate | {"Decode": [1, 0]}),
        "16 bits": (deep, zlib.compress(deep.astype(">u2").tobytes()), flate),
        "palette": (
            np.asarray(indexed.convert("RGB")),
            zlib.compress(indexed.tobytes()),
            flate | {"ColorSpace": palette},
        ),
        "jbig2": (white, jbig2(~white), {"Filter": Name.JBIG2Decode}),
        "fax": (white, bilevel.group4(~white), fax),
        "stencil": (white, bilevel.group4(white), fax | {"ImageMask": True, "Decode": [1, 0]}),
    }


def embed(pdf, pixels, data, entries):
    described = {"Subtype": Name.Image, "Height": len(pixels), "Width": pixels.shape[1]}
    if "ImageMask" not in entries:
        spaces = {(): Name.DeviceGray, (3,): Name.DeviceRGB, (4,): Name.DeviceCMYK}
        described["ColorSpace"] = spaces[pixels.shape[2:]]
        described["BitsPerComponent"] = 1 if pixels.dtype == bool else 8 * pixels.itemsize
    return pdf.make_stream(data, **described | entries)


def write_pdf(path, *scans, **options):
    """A page for each scan, drawn through a form, with hidden text and a bookmark."""
    pdf = pikepdf.new()
    for scan in scans:
        page = pdf.add_blank_page(page_size=(80, 64))
        resources = {"/XObject": {"/I": embed(pdf, *scan)}}
        form = pdf.make_stream(b"/I Do", Subtype=Name.Form, BBox=[0, 0, 1, 1], Resources=resources)
        page.Resources = {"/XObject": {"/I": form}}
        page.Contents = pdf.make_stream(TEXT + b"80 0 0 64 0 0 cm /I Do")
    with pdf.open_outline() as outline:
        outline.root.append(pikepdf.OutlineItem("Last", len(scans) - 1))
    pdf.save(path, **options)
    return path


def image_of(page):
    return page.Resources.XObject.I.Resources.XObject.I


def mirrored(picture):
    return replace(picture, pixels=picture.pixels[:, ::-1])


def error(actual, expected):
    assert actual.shape == expected.shape and actual.dtype == expected.dtype
    return np.abs(actual.astype(float) - expected).mean()


def test_each_kind_of_image_is_changed_in_about_its_size(scans, tmp_path, caplog):
    for kind, scan in scans.items():
        source = write_pdf(tmp_path / "in.pdf", scan)
        target = files.map_pages(source, lambda s: tmp_path / f"{kind}{s}", mirrored)  # noqa: B023
        tolerance = 4 if "jpeg" in kind else 0
        assert error(files.read_picture(source).pixels, scan[0]) <= tolerance, kind
        assert error(files.read_picture(target).pixels, scan[0][:, ::-1]) <= tolerance, kind
        assert target.stat().st_size <= 1.2 * source.stat().st_size, kind
    assert "unchanged" not in caplog.text


def test_only_the_changed_images_differ(scans, tmp_path):
    source = write_pdf(tmp_path / "in.pdf", scans["deflated jpeg"], scans["fax"], scans["jpeg"])

    def change(picture):
        return (
            mirrored(picture)
            if picture.bands == 3
            else replace(picture, pixels=picture.pixels.copy())
        )

    for _ in range(2):  # the same bytes need no force
        files.map_pages(source, tmp_path / "out.pdf", change)
    with pikepdf.open(source) as old, pikepdf.open(tmp_path / "out.pdf") as new:
        pairs = list(zip(old.pages, new.pages, strict=True))
        same = [image_of(a).read_raw_bytes() == image_of(b).read_raw_bytes() for a, b in pairs]
        assert same == [True, True, False]
        assert all(a.MediaBox == b.MediaBox and TEXT in b.Contents.read_bytes() for a, b in pairs)
        (bookmark,) = new.open_outline().root
        assert (bookmark.title, bookmark.destination[0]) == ("Last", new.pages[2].obj)


def test_an_image_that_would_swell_is_left(scans, tmp_path, noise, caplog):
    source = write_pdf(tmp_path / "in.pdf", scans["fax"])
    files.map_pages(
        source, tmp_path / "out.pdf", lambda p: replace(p, pixels=noise((128, 160), "bool"))
    )
    assert "left unchanged 1 image" in caplog.text
    assert error(files.read_picture(tmp_path / "out.pdf").pixels, scans["fax"][0]) == 0


def test_a_masked_layer_is_left(scans, tmp_path, caplog):
    pixels, data, entries = scans["flate"]
    source = write_pdf(tmp_path / "in.pdf", (pixels, data, entries | {"Mask": [0, 0] * 3}))
    files.map_pages(source, tmp_path / "out.pdf", pytest.fail)
    assert "1 image drawn through a mask" in caplog.text


def test_images_go_to_a_tiff_with_their_resolution(scans, tmp_path, caplog):
    source = write_pdf(tmp_path / "in.pdf", scans["fax"], scans["flate"])
    pages = list(files.read_pages(files.map_pages(source, tmp_path / "out.tif", mirrored)))
    assert [page.metadata.dpi for page in pages] == [(144, 144)] * 2
    assert "not its text" in caplog.text


def test_passwords(scans, tmp_path):
    source = write_pdf(tmp_path / "a.pdf", scans["fax"], encryption=pikepdf.Encryption(owner="x"))
    with pikepdf.open(files.map_pages(source, tmp_path / "out.pdf", mirrored)) as pdf:
        assert pdf.is_encrypted
    write_pdf(source, scans["fax"], encryption=pikepdf.Encryption(owner="x", user="y"))
    with pytest.raises(PictureError, match="password"):
        files.read_picture(source)


def test_a_pdf_cut_short_is_refused(scans, tmp_path):
    data = write_pdf(tmp_path / "in.pdf", scans["jpeg"], scans["fax"], scans["flate"]).read_bytes()
    for length in range(20, len(data) - 2000, 1500):
        (tmp_path / "cut.pdf").write_bytes(data[:length])
        with pytest.raises(PictureError):
            files.map_pages(tmp_path / "cut.pdf", tmp_path / "out.pdf", mirrored)


def test_one_changed_pixel_does_not_swell_a_jbig2_image(tmp_path, caplog):
    white = np.ones((400, 400), bool)
    blank_page = struct.pack(">IBBBIII11x", 0, 48, 0, 1, 19, 400, 400)
    source = write_pdf(tmp_path / "in.pdf", (white, blank_page, {"Filter": Name.JBIG2Decode}))
    speck = white.copy()
    speck[9, 9] = False
    target = files.map_pages(source, tmp_path / "out.pdf", lambda p: replace(p, pixels=speck))
    assert files.read_picture(target).pixels.all() and "left unchanged 1 image" in caplog.text
