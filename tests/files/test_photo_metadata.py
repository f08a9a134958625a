"""What a photo says of its pixels stays true of a copy, or is dropped by name."""

import io
import json
import shutil
import struct
import subprocess
import warnings
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import imagecodecs
import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageCms, ImageOps

from pcaimage import SettingError, files
from pcaimage.picture.hushing import hushed
from pcaimage.picture.metadata import Metadata
from pcaimage.picture.model import Picture

needs_exiftool = pytest.mark.skipif(not shutil.which("exiftool"), reason="needs exiftool")
DISPLAY = struct.pack(">8H2I", 34000, 16000, 13250, 34500, 7500, 3000, 15635, 16450, 10**7, 50)
HDR = (
    ("cICP", bytes([9, 16, 0, 1])),
    ("mDCV", DISPLAY),
    ("cLLI", struct.pack(">II", 10**7, 4 * 10**6)),
)


def exiftool(*paths):
    return json.loads(subprocess.check_output(["exiftool", "-j", "-n", *paths]))


def packet(attributes="", elements=""):
    prefixes = "tiff mwg-rs stArea stDim MPRI MPReg hdrgm Container Item GCamera dc"
    spaces = " ".join(f'xmlns:{prefix}="urn:{prefix}"' for prefix in ("rdf", *prefixes.split()))
    return f"<rdf:Description {spaces} {attributes}>{elements}</rdf:Description>".encode()


def directory(entries, start, order):
    """A TIFF directory at `start`. A value may be a function of its own place."""
    table, values = struct.pack(order + "H", len(entries)), b""
    for code, kind, value in entries:
        place = start + 6 + 12 * len(entries) + len(values)
        data = value(place) if callable(value) else value
        count, is_pointer = len(data) // (2 if kind == 3 else 1), kind == 4
        field = struct.pack(order + "I", place) if len(data) > 4 else data
        table += struct.pack(order + "HHI4s", code, kind, 1 if is_pointer else count, field)
        values += data + bytes(len(data) % 2) if len(data) > 4 else b""
    return table + bytes(4) + values


@needs_exiftool
@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("make", ["Canon", "Panasonic", "Apple", "OLYMPUS"])
def test_a_makers_note_is_readable_in_every_format(tmp_path, copied, noise, order, make):
    label, code, name = {
        "Canon": (b"", 0x95, "LensModel"),
        "Panasonic": (b"Panasonic\0\0\0", 0x51, "LensType"),
        "Apple": (b"Apple iOS\0\0\1" + (b"II" if order == "<" else b"MM"), 0x0B, "BurstUUID"),
        "OLYMPUS": (b"OLYMP\0\1\0", 0x2010, "LensModel"),
    }[make]

    def note(place):
        start = len(label) + (0 if make == "Apple" else place)
        entry = code, 2, b"18-135mm f/3.5\0"
        if make == "OLYMPUS":  # which has it in a nested directory
            text = (0x203, *entry[1:])
            entry = code, 7, lambda place: directory([text], place, order)
        # Spare room at its end must not make a note seem to count from its own start.
        return label + directory([entry], start, order) + bytes(600)

    def details(place):
        return directory(
            [(0x9000, 7, b"0230"), (0x9286, 7, bytes(60)), (0x927C, 7, note)], place, order
        )

    tags = [
        (271, 2, make.encode() + b"\0"),
        (274, 3, struct.pack(order + "H", 6)),
        (34665, 4, details),
    ]
    block = (
        (b"II*\0" if order == "<" else b"MM\0*")
        + struct.pack(order + "I", 8)
        + directory(tags, 8, order)
    )
    Image.fromarray(noise((8, 9, 3))).save(
        tmp_path / "in.jpg", exif=b"Exif\0\0" + block, dpi=(300, 300)
    )
    copies = [
        copied(tmp_path / "in.jpg", f"out.{suffix}") for suffix in ("png", "tif", "webp", "avif")
    ]
    copies += [copied(copies[1], "tif.jpg"), copied(copies[3], "avif.jpg")]
    for found in exiftool(tmp_path / "in.jpg", *copies):
        assert (found.get(name), found.get("Warning")) == ("18-135mm f/3.5", None), found[
            "FileName"
        ]


FACES = (
    '<mwg-rs:AppliedToDimensions stDim:w="40" stDim:h="20"/><mwg-rs:RegionList><rdf:Bag><rdf:li>'
    "<mwg-rs:Area><stArea:x>0.2</stArea:x><stArea:y>0.3</stArea:y><stArea:w>0.1</stArea:w>"
    "<stArea:h>0.4</stArea:h></mwg-rs:Area></rdf:li></rdf:Bag></mwg-rs:RegionList>"
    '<MPRI:Regions><rdf:Bag><rdf:li MPReg:Rectangle="0.15, 0.1, 0.1, 0.4"/>'
    "</rdf:Bag></MPRI:Regions>"
)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("corner", [None, (3, 3)])
def test_a_face_region_stays_on_its_face(tmp_path, copied, orientation, corner):
    pixels, tags = np.zeros((20, 40), np.uint8), Image.Exif()
    pixels[2:10, 6:10] = 255
    tags[274], tags[34665] = orientation, {40962: 40, 40963: 20}
    metadata = Metadata(exif=tags.tobytes()[6:], xmp=packet(elements=FACES))
    files.write_pages(tmp_path / "in.png", [Picture(pixels, None, metadata)])
    with Image.open(copied(tmp_path / "in.png", corner=corner)) as image:
        box = np.divide(ImageOps.exif_transpose(image).getbbox(), image.size * 2)
        root, sizes = ElementTree.fromstring(image.info["xmp"]), image.getexif().get_ifd(34665)
        assert (
            (sizes[40962], sizes[40963]) == image.size == tuple(map(int, root[0].attrib.values()))
        )
    centred = [float(side.text) for side in root.find(".//{urn:mwg-rs}Area")]
    (cornered,) = root[2][0][0].attrib.values()
    extent = box[2:] - box[:2]
    np.testing.assert_allclose(centred, [*box[:2] + extent / 2, *extent], atol=1e-5)
    np.testing.assert_allclose([*map(float, cornered.split(","))], [*box[:2], *extent], atol=1e-5)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_heics_regions_turn_with_it(tmp_path, orientation):
    pixels, tags = np.zeros((20, 40), np.uint8), Image.Exif()
    pixels[2:10, 6:10], tags[274] = 255, orientation
    heif = pillow_heif.from_bytes("L", (40, 20), pixels.tobytes())
    heif.save(tmp_path / "in.heic", exif=tags.tobytes(), xmp=packet(elements=FACES), quality=-1)
    page = files.read_picture(tmp_path / "in.heic")
    face = np.argwhere(np.atleast_3d(page.pixels)[..., 0] > 128).mean(axis=0) + 0.5
    x, y, *_ = ElementTree.fromstring(page.metadata.xmp).find(".//{urn:mwg-rs}Area")
    np.testing.assert_allclose([float(y.text), float(x.text)], face / page.pixels.shape[:2])


def test_a_crop_forgets_the_faces_and_the_thumbnail_that_it_leaves_out():
    thumbnail = b"\xff\xd8 the whole picture"
    first = struct.pack("<4sIHHHIII", b"II*\0", 8, 1, 274, 3, 1, 1, 26)
    second = struct.pack("<HHHIIHHII4x", 2, 513, 4, 1, 56, 514, 4, 1, len(thumbnail))
    metadata = Metadata(exif=first + second + thumbnail, xmp=packet(elements=FACES))
    part = metadata.cropped(20, 0, (20, 20), (40, 20))
    assert b"rdf:li" not in part.xmp and b"whole" not in part.exif
    assert metadata.cropped(0, 0, (40, 20), (40, 20)) == metadata


def segment(marker, body):
    return bytes([255, marker]) + struct.pack(">H", len(body) + 2) + body


@pytest.mark.parametrize(
    "inside, after, notice",
    [
        (segment(0xE1, b"FLIR\0\1\0\0FFF\0"), b"", "FLIR's temperatures"),
        (segment(0xE3, b"thermal rows"), b"", "segment APP3"),
        (b"", b"MotionPhoto_Data\0\0\0\x18ftypmp42", "a motion clip"),
        (b"", b"PK\3\4", "data that follows"),
        (b"", bytes(100), None),
    ],
)
def test_what_else_a_jpeg_holds_is_named(tmp_path, noise, caplog, inside, after, notice):
    data = imagecodecs.jpeg8_encode(noise((8, 8, 3)))
    (tmp_path / "in.jpg").write_bytes(data[:20] + inside + data[20:] + after)
    files.read_picture(tmp_path / "in.jpg")
    assert notice in caplog.text if notice else not caplog.text


def test_xmp_does_not_outlive_its_gain_map(tmp_path, noise, caplog):
    listing = '<Container:Directory><Container:Item Item:Semantic="Map"/></Container:Directory>'
    xmp = packet('hdrgm:Version="1.0" GCamera:MotionPhoto="1" dc:title="kept"', listing)
    Image.fromarray(noise((8, 8, 3))).save(tmp_path / "in.jpg", xmp=xmp)
    root = ElementTree.fromstring(files.read_picture(tmp_path / "in.jpg").metadata.xmp)
    assert (root.attrib, len(root)) == ({"{urn:dc}title": "kept"}, 0) and "gain map" in caplog.text


def test_a_heics_light_levels_are_kept(tmp_path, noise):
    heif = pillow_heif.from_bytes("RGB", (16, 16), noise((16, 16, 3)).tobytes())
    heif.info["content_light_level"] = {
        "max_content_light_level": 1000,
        "max_pic_average_light_level": 400,
    }
    heif.info["mastering_display_colour_volume"] = {
        "display_primaries_x": (13250, 7500, 34000),
        "display_primaries_y": (34500, 3000, 16000),
        "white_point_x": 15635,
        "white_point_y": 16450,
        "max_display_mastering_luminance": 10**7,
        "min_display_mastering_luminance": 50,
    }
    heif.save(tmp_path / "in.heic", color_primaries=9, transfer_characteristics=16)
    assert files.read_picture(tmp_path / "in.heic").metadata.colour_chunks == HDR


@pytest.mark.parametrize("bits", [8, 10, 12])
@pytest.mark.parametrize("bands", [(), (3,)])
def test_avif_holds_depth_and_colour_tags(
    tmp_path, noise, rewritten, camera_exif, caplog, bits, bands
):
    dtype, top = "u1" if bits == 8 else "u2", 2**bits - 1
    metadata = Metadata(
        bits=bits if bits > 8 else None,
        colour_chunks=HDR,
        exif=camera_exif.tobytes()[6:],
        xmp=packet(),
    )
    page = Picture(noise((9, 11, *bands), dtype, top), noise((9, 11), dtype, top), metadata)
    (back,) = rewritten(".avif", page)
    data = (tmp_path / "out.avif").read_bytes()
    expected = np.dstack([page.pixels, page.alpha])
    rounding = 2 if bits == 8 and bands else 0
    np.testing.assert_allclose(imagecodecs.avif_decode(data), expected.astype(int), atol=rounding)
    assert b"colrnclx\0\x09\0\x10" in data and not caplog.text
    assert (back.metadata.bits, back.metadata.colour_chunks) == (metadata.bits, HDR)
    with Image.open(tmp_path / "out.avif") as image:
        assert (image.getexif()[271], image.info["xmp"]) == ("Acme", packet())


def test_avif_refuses_16_bits_and_tiff_says_what_it_lacks(noise, rewritten, profile, caplog):
    with pytest.raises(SettingError, match="16-bit"):
        rewritten(".avif", Picture(noise((8, 8), "u2")))
    rewritten(
        ".tif", Picture(noise((8, 8, 3)), None, Metadata(icc_profile=profile, colour_chunks=HDR))
    )
    assert "the colour space" in caplog.text


def test_avif_is_read_with_its_pixels_before_its_description(tmp_path, noise):
    pixels = noise((9, 11, 3), "u2", 1023)
    data = imagecodecs.avif_encode(pixels, 100, bitspersample=10, speed=10)
    meta, mdat = data.index(b"meta") - 4, data.index(b"mdat") - 4
    described = data[meta:mdat].replace(struct.pack(">I", mdat + 8), struct.pack(">I", meta + 8))
    (tmp_path / "in.avif").write_bytes(data[:meta] + data[mdat:] + described)
    np.testing.assert_array_equal(files.read_picture(tmp_path / "in.avif").pixels, pixels)


def test_only_its_own_boxes_turn_an_avif(tmp_path, noise):
    Image.fromarray(noise((8, 12, 3))).save(
        tmp_path / "in.avif", xmp=packet('tiff:Orientation="6"')
    )
    page = files.read_picture(tmp_path / "in.avif")
    assert page.pixels.shape == (8, 12, 3) and b'Orientation="1"' in page.metadata.xmp


@pytest.mark.parametrize("suffix", [".webp", ".avif"])
def test_grey_keeps_its_tones_under_its_profile(tmp_path, rewritten, suffix):
    def shown(image):
        own = io.BytesIO(image.info["icc_profile"])
        return np.asarray(
            ImageCms.profileToProfile(image, own, ImageCms.createProfile("sRGB"), outputMode="RGB")
        )

    grey = Metadata(icc_profile=imagecodecs.cms_profile("gray", gamma=1.8))
    page = Picture(np.arange(256, dtype="u1").reshape(16, 16), None, grey)
    for each in (".png", suffix):
        rewritten(each, page)
    with Image.open(tmp_path / "out.png") as old, Image.open(tmp_path / f"out{suffix}") as new:
        np.testing.assert_allclose(shown(new), shown(old).astype(int), atol=2)


def test_reading_in_threads_leaves_other_warnings_alone(tmp_path, noise):
    files.write_pages(tmp_path / "in.png", [Picture(noise((64, 64)))])
    filters = [*warnings.filters]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(files.read_picture, [tmp_path / "in.png"] * 40))
        assert warnings.filters == filters
        with pytest.warns(UserWarning) as seen, hushed():
            warnings.warn("of this thread", stacklevel=1)
            pool.submit(warnings.warn, "of another").result()
    assert [str(each.message) for each in seen] == ["of another"]
