from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image
from scipy import ndimage
from skimage.metrics import peak_signal_noise_ratio as psnr

import pcaimage
from benchmarks import drawn_page
from pcaimage import PictureError, parallel
from pcaimage.denoising.paper import windows
from pcaimage.denoising.paper.cleaning import clean_page
from pcaimage.denoising.paper.lighting import fit_paper
from pcaimage.denoising.settings import DenoiseSettings
from pcaimage.picture.metadata import GeoTag, Metadata
from pcaimage.picture.model import Picture


def cleaned_page(picture, **settings):
    """The page cleaner alone, without the denoiser."""
    return clean_page(picture, DenoiseSettings(page=True, **settings), lambda page: page)


def whitened(pixels, **metadata):
    return cleaned_page(Picture(pixels, metadata=Metadata(**metadata))).picture.pixels


def part(page, box):
    left, top, right, bottom = drawn_page.PARTS.get(box, box)
    return page[top:bottom, left:right]


@pytest.fixture(scope="module")
def clean():
    return drawn_page.clean_page()


@pytest.fixture(scope="module")
def scan(clean):
    return drawn_page.dirty_scan(clean, seed=1, noise=1)


@pytest.fixture(scope="module")
def cleaned(scan):
    return whitened(scan)


@pytest.fixture(scope="module")
def text(clean):
    """A grey page of text alone."""
    return clean[200:740, :, 1]


def test_stains_shadows_show_through_and_specks_go(clean, cleaned):
    bare = ndimage.minimum_filter(clean.min(axis=2), 21) == 255
    assert np.mean(cleaned[bare] == 255) > 0.98
    assert part(cleaned, drawn_page.BLANK).min() == 255


@pytest.mark.parametrize("name", drawn_page.PARTS)
def test_what_was_put_on_the_page_stays(clean, cleaned, name):
    before, after = part(clean, name), part(cleaned, name)
    marked = before.min(axis=2) < 200
    assert psnr(before, after) > 24
    assert np.mean(after.min(axis=2)[marked] < 225) > 0.99


def marks_lost(page, result):
    """How many of the page's separate black marks are gone."""
    labels, count = ndimage.label(np.atleast_3d(page).max(axis=2) < 128)
    darkest = ndimage.minimum(np.atleast_3d(result).max(axis=2), labels, range(1, count + 1))
    assert count > 300
    return np.count_nonzero(darkest > 160)


def test_every_stop_dot_and_accent_stays(clean, cleaned):
    assert marks_lost(clean[:740], cleaned[:740]) == 0


@pytest.mark.parametrize("scale", [0.5, 0.75, 1.5])
@pytest.mark.parametrize("turn", [0, 8, 90])
def test_dots_stay_at_any_resolution_and_angle_on_a_desk(text, photo, scale, turn):
    sheet = Image.fromarray(text).convert("LA")
    sheet = sheet.resize([round(scale * side) for side in sheet.size], Image.LANCZOS)
    sheet = np.pad(sheet.rotate(turn, Image.BICUBIC, expand=True), [(40, 40), (40, 40), (0, 0)])
    page, on_sheet = sheet[..., 0], sheet[..., 1] == 255
    desk = np.asarray(Image.fromarray(photo[..., 1] // 3).resize(page.shape[::-1]))
    scan = np.where(on_sheet, 0.85 * page, desk).astype(np.uint8)
    scan[np.random.default_rng(0).random(scan.shape) < 5e-4] = 0
    assert marks_lost(np.where(on_sheet, page, 255), whitened(scan)) == 0


@pytest.mark.parametrize("blur", [3, 25])
def test_the_shadow_of_a_hand_goes(text, blur):
    y, x = np.indices(text.shape)
    hand = ndimage.gaussian_filter(1.0 * (np.hypot(x - 1300, y - 500) < 450), blur)
    assert psnr(text, whitened((text * (0.9 - 0.4 * hand)).astype(np.uint8))) > 30


@pytest.mark.parametrize("effort", ["fast", "default"])
def test_a_noisy_page_is_denoised_too(text, effort):
    noise = np.random.default_rng(0).normal(0, 15, (200, 400))
    page = text[:200, 60:460]
    noisy = ((30 + 0.7 * page) * np.linspace(1, 0.6, 400) + noise).clip(0, 255).astype(np.uint8)
    assert psnr(page, pcaimage.denoise(noisy, page=True, effort=effort)) > 27


def test_a_bilevel_page_loses_its_specks_and_nothing_else(clean):
    page = clean[..., 1] > 128
    part(page, "photograph")[:] = Image.fromarray(part(clean, "photograph")).convert("1")
    part(page, "chart")[:] = Image.fromarray(part(clean, "chart") // 8 + 224).convert("1")
    room = ndimage.minimum_filter(page, 7)
    room[730:1210] = False  # among halftone dots a speck is one more dot
    specks = room & (np.random.default_rng(0).random(page.shape) < 5e-4)
    result = whitened(page & ~specks)
    assert result.dtype == bool
    assert np.mean(result[specks]) > 0.98
    lost = result & ~page
    assert not lost[:730].any()
    assert np.count_nonzero(lost) < 0.001 * np.count_nonzero(~page[730:1210])


def test_the_shading_of_an_engraving_is_no_stain(text):
    page = np.vstack([text, np.full((500, text.shape[1]), 255, np.uint8)])
    y, x = np.mgrid[-200:200, -200:200]
    lines = ((x + y) % 7 > 2) | (np.hypot(x, y) > 195)
    page[590:990, 300:700] = lines * np.interp(np.hypot(x, y), (60, 150), (110, 255))
    assert np.abs(page - whitened(page).astype(int))[590:990, 300:700].mean() < 5


def test_a_photograph_with_a_white_sky_keeps_its_soft_tones(text):
    page = np.vstack([text, np.full((500, text.shape[1]), 255, np.uint8)])
    page[600:950, 300:900] = np.linspace(255, 90, 350)[:, None]
    assert psnr(page[600:950, 300:900], whitened(page)[600:950, 300:900]) > 30


@pytest.mark.parametrize("name", ["coffee", "photo", "camera"])
@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_a_photograph_alone_is_left_as_it_is(images, name, mode):
    photo = np.asarray(Image.open(images / f"{name}.png").convert(mode))
    result = cleaned_page(Picture(photo), straighten=True, bilevel=True)
    assert result.photograph
    assert np.array_equal(result.picture.pixels, photo)


def test_white_writing_on_black_is_left_as_it_is(text):
    assert np.array_equal(whitened(255 - text), 255 - text)


@pytest.mark.parametrize("surround", [30, 255], ids=["dark desk", "white lid"])
def test_a_yellowed_sheet_is_whitened_whatever_lies_around_it(text, surround):
    scan = np.pad((0.75 * text).astype(np.uint8), 120, constant_values=surround)
    assert psnr(text[20:-20, 20:-20], whitened(scan)[140:-140, 140:-140]) > 28


def test_the_low_rank_model_carries_a_fold_behind_a_figure():
    columns = np.arange(80)
    paper = np.outer(np.linspace(230, 180, 90), 1 - 0.3 * np.exp(-(((columns - 40) / 4) ** 2)))
    bare = np.ones(paper.shape, bool)
    bare[30:60, 20:60] = False
    fitted = fit_paper((paper * bare)[None], bare)[0]
    assert np.abs(fitted / paper - 1).max() < 0.06


@pytest.mark.parametrize(
    ("dtype", "white", "metadata"),
    [
        ("u2", 65535, {}),
        ("u2", 4095, {"bits": 12}),
        ("f4", 1, {}),
        ("f8", 255, {}),
        ("i4", 255, {}),
    ],
)
def test_every_type_is_cleaned_alike(scan, dtype, white, metadata):
    grey = scan[200:740, :, 1]
    result = whitened((grey * (white / 255)).round(6).astype(dtype), **metadata)
    assert (result.dtype, result.max()) == (dtype, white)
    assert psnr(whitened(grey), result * (255 / white), data_range=255) > 40


def test_cmyk_paper_ends_with_no_ink(text):
    inks = np.dstack(
        [np.full_like(text, 10), np.full_like(text, 20), np.full_like(text, 50), 255 - text]
    )
    result = whitened(inks, colour="cmyk")
    assert not result[:15].any()
    assert psnr(255 - text, result[..., 3]) > 35


def test_gaps_alpha_and_metadata_pass_through(text):
    pixels = (0.8 * text).astype(np.uint8)
    pixels[:40, :100] = 255
    picture = Picture(pixels, alpha=text, metadata=Metadata(dpi=(200, 200), nodata=255))
    result = cleaned_page(picture).picture
    assert np.array_equal(result.invalid(), picture.invalid())
    assert np.median(result.pixels) == 254
    assert (result.alpha is text, result.metadata) == (True, picture.metadata)

    floats = replace(picture, pixels=np.where(pixels == 255, np.nan, pixels / 255))
    assert np.array_equal(np.isnan(cleaned_page(floats).picture.pixels), pixels == 255)


def test_strips_and_threads_leave_no_trace(scan, cleaned, monkeypatch):
    monkeypatch.setattr(windows, "_STRIP_PIXELS", 50_000)
    with parallel.using(threads=3):
        assert np.array_equal(whitened(scan), cleaned)


def test_faded_ink_comes_out_darker(text):
    faded = (225 - 0.15 * (255 - text)).astype(np.uint8)
    assert np.median(whitened(faded)[text < 40]) < 70
    assert marks_lost(text, whitened(faded)) == 0


@pytest.mark.parametrize("bilevel", [False, True])
@pytest.mark.parametrize("depth", [0.12, 0.25])
def test_a_faded_passage_stays_below_black_type(text, depth, bilevel):
    lines = text[:280]
    page = ndimage.gaussian_filter(np.vstack([text, 255 - depth * (255 - lines)]), 0.7)
    scan = (0.85 * page + np.random.default_rng(0).normal(0, 1.5, page.shape)).astype(np.uint8)
    result = cleaned_page(Picture(scan), bilevel=bilevel).picture.pixels[len(text) :]
    is_marked = ~result if bilevel else result < 230
    assert np.mean(is_marked[lines < 60]) > 0.98
    assert np.mean(is_marked[ndimage.minimum_filter(lines, 7) == 255]) < 0.001


def test_a_faded_passage_stays_where_the_paper_has_lost_its_grain_too(text):
    random = np.random.default_rng(0)
    page = 200 - 0.5 * ndimage.gaussian_filter(255.0 - text, 0.7)
    page += ndimage.gaussian_filter(random.normal(0, 20, page.shape), 1)
    page[:, 900:] = 205 - 0.12 * (205 - page[:, 900:])
    result = whitened((page + random.normal(0, 1, page.shape)).astype(np.uint8))
    assert np.mean(result[:330, 930:][text[:330, 930:] < 128] < 235) > 0.98


def test_a_pale_printed_tint_of_any_shape_stays(text):
    page = np.dstack([text] * 3)
    y, x = np.indices(text.shape)
    is_tinted = np.hypot(y - 270, x - 600) < 170 + 60 * np.sin(5 * np.arctan2(y - 270, x - 600))
    page[is_tinted] = page[is_tinted] * [1, 1, 0.9]
    assert np.abs(whitened(page).astype(int) - page)[is_tinted].mean() < 2


def test_black_dust_goes_from_among_grey_letters_and_their_dots_stay(text):
    page = 60 + 0.6 * ndimage.gaussian_filter(1.0 * text, 0.6)
    room = ndimage.minimum_filter(text, 9) == 255
    dust = room & (np.random.default_rng(0).random(text.shape) < 2e-4)
    page[ndimage.maximum_filter(dust, 3)] = 0
    result = whitened(page.astype(np.uint8))
    assert np.mean(result[dust] == 255) > 0.9
    assert marks_lost(text, result) == 0


def test_pale_ruling_and_a_pale_bar_stay_whole(text):
    page = np.vstack([text, np.full((400, text.shape[1]), 255.0)])
    page[600:603] = 230
    page[700:900, 300:400] = 235
    result = whitened((0.85 * ndimage.gaussian_filter(page, 1)).astype(np.uint8))
    assert result[601].max() < 248
    assert np.abs(result[705:895, 305:395] - 235.0).max() < 4


def test_bilevel_follows_the_ink_and_keeps_every_mark(clean, scan):
    ink, truth = ~pcaimage.denoise(scan[:740], bilevel=True), clean[:740, :, 1] < 128
    assert 2 * np.sum(ink & truth) / (ink.sum() + truth.sum()) > 0.9
    assert marks_lost(clean[:740], ~ink * 255) == 0


def test_bilevel_makes_a_halftone_of_a_photograph(clean, scan):
    white = cleaned_page(Picture(scan), bilevel=True).picture.pixels
    tones = [255.0 * part(white, "photograph"), part(clean, "photograph").mean(axis=2)]
    assert psnr(*(ndimage.gaussian_filter(plane, 4) for plane in tones), data_range=255) > 22


def test_small_type_white_type_and_broken_rules_stay_on_a_dirty_one_bit_page(text):
    page = np.ones((1400, 1300), bool)
    page[:540] = text > 128
    page[600:740, 100:720] = np.asarray(Image.fromarray(text[:280, 60:]).reduce(2)) > 110
    page[800:940, 100:720] = np.asarray(Image.fromarray(text[:280, 60:]).reduce(2)) < 128
    page[1000, 100:1200] = np.arange(1100) % 4 > 1
    room = ndimage.minimum_filter(page, 31)
    specks = room & (np.random.default_rng(0).random(page.shape) < 2e-4)
    result = whitened(page & ~specks)
    assert not (result & ~page).any()
    assert np.mean(result[specks]) > 0.9


@pytest.mark.parametrize("angle", [-9.7, -0.6, 0, 3.3, 92])
def test_a_turned_page_is_straightened(text, angle):
    turned = Image.fromarray(text).rotate(angle, Image.BICUBIC, expand=True, fillcolor=255)
    result = cleaned_page(Picture(np.asarray(turned) > 128), straighten=True)
    assert result.angle == pytest.approx(angle if angle < 45 else angle - 90, abs=0.1)
    assert cleaned_page(result.picture, straighten=True).angle == 0


def test_straightening_cuts_nothing_off_the_corners(text):
    turned = Image.fromarray(text).rotate(8, Image.BICUBIC, fillcolor=255)
    page = np.asarray(turned)[150:330, 200:900] > 128
    result = pcaimage.denoise(page, straighten=True)
    assert result.shape > page.shape
    assert np.sum(~result) == pytest.approx(np.sum(~page), rel=0.02)


@pytest.mark.parametrize("one_bit", [False, True])
def test_a_border_goes_and_white_type_at_the_edge_stays(text, one_bit):
    page = np.vstack([255 - text[10:120], text])
    page[110:, :45] = page[-30:] = 5
    result = cleaned_page(Picture(page > 128 if one_bit else page), straighten=True, bilevel=True)
    white = result.picture.pixels
    assert result.border_removed
    assert white[160:, :50].all() and white[-35:].all()
    assert np.mean(white[20:100, 90:1000] == (page[20:100, 90:1000] > 128)) > 0.95


def test_a_black_band_with_a_title_is_no_border(text):
    band = np.zeros((110, text.shape[1]), np.uint8)
    band[30:80, 60:400] = 255 - text[15:65, 60:400]
    page = np.vstack([band, text]) > 128
    assert np.array_equal(pcaimage.denoise(page, straighten=True), page)


def test_a_border_of_missing_data_stays_missing(text):
    page = text / 255
    page[:, :45] = np.nan
    result = cleaned_page(Picture(page), straighten=True).picture.pixels
    assert np.array_equal(np.isnan(result), np.isnan(page))


def test_a_map_with_coordinates_is_not_turned_off_them(text, caplog):
    page = np.asarray(Image.fromarray(text).rotate(3, Image.BICUBIC, fillcolor=255)) > 128
    metadata = Metadata(geo_tags=(GeoTag(33922, 12, np.arange(6, dtype="<f8").tobytes()),))
    result = cleaned_page(Picture(page, metadata=metadata), straighten=True)
    assert (result.angle, result.picture.metadata) == (0, metadata)
    assert np.mean(result.picture.pixels == page) > 0.9999
    assert "coordinates" in caplog.text


def test_writing_that_is_only_in_the_alpha_becomes_ink(text):
    page = Picture(np.zeros_like(text), alpha=255 - text)
    assert marks_lost(text, 255 * cleaned_page(page, bilevel=True).picture.pixels) == 0


def test_a_blank_noisy_page_comes_out_blank():
    page = np.random.default_rng(0).normal(200, 4, (500, 400)) * np.linspace(1, 0.7, 400)
    assert cleaned_page(Picture(page.astype(np.uint8)), bilevel=True).picture.pixels.all()


def test_a_plate_with_a_caption_is_a_page(clean, photo):
    page = np.full((1500, 1100, 3), 255, np.uint8)
    page[150:1050, 100:1000] = Image.fromarray(photo).resize((900, 900))
    page[1120:1180, 100:1000] = clean[215:275, 70:970]
    assert psnr(page, whitened((0.9 * page).astype(np.uint8))) > 30


def test_a_cube_is_refused():
    with pytest.raises(PictureError, match="6 bands"):
        whitened(np.zeros((8, 8, 6), np.uint8))


@pytest.mark.filterwarnings("error")
@given(
    st.sampled_from(["?", "u1", "u2", "i2", "f2", "f4", "f8", "u8"]).flatmap(
        lambda dtype: arrays(dtype, array_shapes(min_dims=2, max_dims=2, max_side=60))
    ),
    st.sampled_from([(), (1,), (3,)]),
)
def test_any_array_keeps_its_shape_and_type(plane, channels):
    pixels = np.multiply.outer(plane, np.ones(channels, plane.dtype))
    result = whitened(pixels)
    assert (result.shape, result.dtype) == (pixels.shape, pixels.dtype)
    assert (
        cleaned_page(Picture(pixels), straighten=True, bilevel=True).in_one_bit().pixels.dtype
        == bool
    )


@pytest.mark.parametrize("name", ["building", "portrait"])
def test_old_prints_are_only_denoised(shared_data, name):
    photo = Image.open(shared_data / "scans" / f"old_print_{name}.png")
    assert np.array_equal(pcaimage.denoise(photo, page=True), pcaimage.denoise(photo))


@pytest.mark.parametrize(("name", "gain"), [("office2", 14), ("office3", 13)])
def test_stained_pages_come_nearer_their_clean_twins(shared_data, name, gain):
    clean, stained = (
        np.asarray(Image.open(shared_data / "scans" / f"{name}_{kind}.png"))
        for kind in ("clean", "stained")
    )
    assert psnr(clean, pcaimage.denoise(stained, page=True)) - psnr(clean, stained) > gain
