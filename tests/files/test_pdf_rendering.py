"""A PDF's images are judged by a renderer that shares no code with us."""

import io
import zlib
from dataclasses import replace

import imagecodecs
import numpy as np
import pikepdf
import pypdfium2
import pytest
from pikepdf import Name
from PIL import Image

from pcaimage import files
from pcaimage.codec.bitstream import bilevel

HEIGHT, WIDTH = 64, 96
RAMP = bytes(range(256))


def saved(pixels, format, **options):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, format, **options)
    return file.getvalue()


def indexed(base, lookup, entries=256):
    return {"ColorSpace": [Name.Indexed, base, entries - 1, lookup]}


def write_pdf(path, kind, photo):
    rgb = np.ascontiguousarray(photo[100 : 100 + HEIGHT, 100 : 100 + WIDTH])
    grey = np.ascontiguousarray(rgb[..., 1])
    white = grey > np.median(grey)
    pdf = pikepdf.new()
    profile = [Name.ICCBased, pdf.make_stream(imagecodecs.cms_profile("gray", gamma=2.2), N=1)]
    colours = np.stack([np.arange(256), 255 - np.arange(256), np.full(256, 90)], 1).astype("u1")
    jpeg, jpx, colour = {"Filter": Name.DCTDecode}, {"Filter": Name.JPXDecode}, Name.DeviceRGB
    fax = {"Filter": Name.CCITTFaxDecode, "DecodeParms": {"/K": -1, "/Columns": WIDTH}}
    one_bit, deep = {"BitsPerComponent": 1}, {"BitsPerComponent": 16}
    untransformed = jpeg | {"ColorSpace": colour, "DecodeParms": {"/ColorTransform": 0}}
    data, entries = {
        "rgb": (rgb, {"ColorSpace": colour}),
        "palette reversed": (~grey, indexed(Name.DeviceGray, RAMP) | {"Decode": [255, 0]}),
        "palette of colours": (grey, indexed(colour, colours.tobytes())),
        "palette over a grey profile": (grey, indexed(profile, RAMP)),
        "palette of 4 bits": (
            grey[:, ::2] & 0xF0 | grey[:, 1::2] >> 4,
            indexed(colour, colours[::16].tobytes(), 16) | {"BitsPerComponent": 4},
        ),
        "palette of a jpeg": (saved(~grey, "JPEG"), jpeg | indexed(Name.DeviceGray, RAMP[::-1])),
        "palette of a fax": (
            bilevel.group4(white),
            fax | one_bit | indexed(colour, b"\xff" * 3 + bytes(3), 2),
        ),
        "16 bits reversed": ((~grey * np.uint16(257)).astype(">u2"), deep | {"Decode": [1, 0]}),
        "16 bits doubled": ((grey * np.uint16(128)).astype(">u2"), deep | {"Decode": [0, 2]}),
        "one band reversed": (rgb, {"ColorSpace": colour, "Decode": [0, 1, 1, 0, 0, 1]}),
        "1 bit in greys": (np.packbits(white, axis=1), one_bit | {"Decode": [0.2, 0.8]}),
        "jpeg of plain rgb": (saved(rgb, "JPEG", keep_rgb=True, quality=90), untransformed),
        "jpeg 2000": (saved(grey, "JPEG2000"), jpx),
        "jpeg 2000 reversed": (saved(~grey, "JPEG2000"), jpx | {"Decode": [1, 0]}),
        "jpeg untransformed": (saved(rgb, "JPEG"), untransformed),
        "bare jpeg untransformed": (
            b"\xff\xd8" + saved(rgb, "JPEG", subsampling=0, quality=90)[20:],
            untransformed,
        ),
    }[kind]
    described = {"Subtype": Name.Image, "Width": WIDTH, "Height": HEIGHT, "BitsPerComponent": 8}
    if not isinstance(data, bytes):
        data = zlib.compress(data.tobytes(), 0 if kind == "1 bit in greys" else 6)
        described["Filter"] = Name.FlateDecode
    image = pdf.make_stream(data, **described | {"ColorSpace": Name.DeviceGray} | entries)
    page = pdf.add_blank_page(page_size=(WIDTH, HEIGHT))
    page.Resources = {"/XObject": {"/I": image}}
    page.Contents = pdf.make_stream(b"%d 0 0 %d 0 0 cm /I Do" % (WIDTH, HEIGHT))
    pdf.save(path)
    return path


def rendered(path):
    with pypdfium2.PdfDocument(path) as pdf:
        return np.asarray(pdf[0].render().to_pil().convert("RGB")).astype(int)


def filter_of(path):
    with pikepdf.open(path) as pdf:
        return pdf.pages[0].Resources.XObject.I.Filter


def flipped(picture):
    return replace(picture, pixels=picture.pixels[::-1])


@pytest.mark.parametrize(
    "kind",
    [
        "rgb",
        "palette reversed",
        "palette of colours",
        "palette over a grey profile",
        "palette of 4 bits",
        "palette of a jpeg",
        "palette of a fax",
        "16 bits reversed",
        "16 bits doubled",
        "one band reversed",
        "1 bit in greys",
        "jpeg of plain rgb",
        "jpeg 2000",
        "jpeg 2000 reversed",
        "bare jpeg untransformed",
    ],
)
def test_a_changed_image_is_shown_as_the_old_one_was(kind, tmp_path, photo):
    source = write_pdf(tmp_path / "in.pdf", kind, photo)
    target = files.map_pages(source, tmp_path / "out.pdf", flipped)
    tolerance = 3 if filter_of(source) == "/DCTDecode" else 1
    assert np.abs(rendered(target) - rendered(source)[::-1]).mean() <= tolerance
    assert filter_of(target) == filter_of(source)


def test_an_image_on_which_viewers_differ_is_left(tmp_path, photo, caplog):
    source = write_pdf(tmp_path / "in.pdf", "jpeg untransformed", photo)
    target = files.map_pages(source, tmp_path / "out.pdf", pytest.fail)
    assert (rendered(target) == rendered(source)).all() and "different ways" in caplog.text


@pytest.mark.parametrize("kind", ["rgb", "jpeg 2000"])
def test_a_lossless_image_never_takes_a_loss(kind, tmp_path, photo, noise, caplog):
    source = write_pdf(tmp_path / "in.pdf", kind, photo)
    target = files.map_pages(source, tmp_path / "out.pdf", flipped)
    assert (rendered(target) == rendered(source)[::-1]).all()
    rough = files.map_pages(
        source, tmp_path / "rough.pdf", lambda p: replace(p, pixels=noise(p.pixels.shape))
    )
    assert (rendered(rough) == rendered(source)).all() and "left unchanged" in caplog.text


@pytest.mark.parametrize("kind", ["rgb", "palette over a grey profile", "palette of a jpeg"])
def test_any_image_can_become_one_bit(kind, tmp_path, photo, noise):
    white = noise((HEIGHT, WIDTH), "bool")
    source = write_pdf(tmp_path / "in.pdf", kind, photo)
    target = files.map_pages(source, tmp_path / "out.pdf", lambda p: type(p)(white))
    assert (rendered(target)[..., 0] == white * 255).all()
    assert filter_of(target) == "/CCITTFaxDecode"
