import json

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage
from skimage import data

import pcaimage
from benchmarks.defects import best_blur, dusty, grey, halftone, psnr, salted, stripes_for, to_bytes
from pcaimage.cli import main
from pcaimage.denoising.defects import windows
from pcaimage.denoising.defects.names import REMOVABLE, checked_remove, describe_defects
from pcaimage.denoising.defects.repair import remove_defects
from pcaimage.errors import SettingError
from pcaimage.picture.metadata import Metadata
from pcaimage.picture.model import Picture

SHAPE = 192, 256


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture(scope="module")
def colour(photo):
    return np.asarray(Image.fromarray(photo).resize(SHAPE[::-1], Image.LANCZOS))


@pytest.fixture(scope="module")
def scene():
    """Shading and discs from 30 to 220, as floats."""
    random, (y, x) = np.random.default_rng(1), np.indices(SHAPE)
    values = np.sin(x / 31) + np.cos(y / 23)
    for row, column, radius, tone in random.uniform([0, 0, 8, -1], [*SHAPE, 25, 1], (14, 4)):
        values += tone * (radius - np.hypot(y - row, x - column)).clip(0, 1)
    return 30 + 190 * (values - values.min()) / np.ptp(values)


def repaired(pixels, *remove, page=False, **metadata):
    picture, found = remove_defects(
        Picture(pixels, metadata=Metadata(**metadata)), remove, page=page
    )
    return picture.pixels, found


def typed(size=18, paper=255, ink=0):
    sheet, font = Image.new("L", SHAPE[::-1], paper), ImageFont.load_default(size)
    for row in range(6, SHAPE[0] - size, size + 7):
        ImageDraw.Draw(sheet).text((6, row), "It is. Mr. T. i; j: 3.1, . . . . . 7.", ink, font)
    return np.asarray(sheet)


def stars(random, width, peaks, count=60):
    points = np.zeros(SHAPE)
    points[tuple(random.integers(4, np.array(SHAPE) - 4, (count, 2)).T)] = peaks
    return ndimage.gaussian_filter(points, width) * max(2 * np.pi * width**2, 1)


@pytest.mark.parametrize("whole_pixels", [False, True])
@pytest.mark.parametrize("share", [0.004, 0.03, 0.4])
def test_salt_and_pepper_goes_far_better_than_by_a_median(colour, random, share, whole_pixels):
    noisy = salted(colour, share, random, whole_pixels)
    result, found = repaired(noisy)
    assert found["salt_and_pepper"] == pytest.approx(share, rel=0.2, abs=0.002)
    assert psnr(result, colour) > psnr(ndimage.median_filter(noisy, 3, axes=(0, 1)), colour) + 7
    assert np.array_equal(*(own[(noisy > 0) & (noisy < 255)] for own in (result, noisy)))


@pytest.mark.parametrize(
    ("dtype", "scale", "ends"),
    [
        ("uint16", 16, (0, 4095)),
        ("int16", 1, (-32768, 32767)),
        ("int64", 2**50, (-(2**63), 2**63 - 1)),
        ("float16", 1 / 255, (0, 1)),
        ("float32", 1e-30, (0, 3e-28)),
        ("float32", 1, (-3e38, 3e38)),
        ("float64", 1e300, (0, 3e302)),
    ],
)
def test_salt_and_pepper_goes_in_any_type(scene, random, dtype, scale, ends):
    truth = (scene * scale).astype(dtype)
    noisy = salted(truth, 0.03, random, ends=ends)
    result, _ = repaired(noisy)
    assert result.dtype == dtype and psnr(np.float64(result) / scale, scene) > 48
    assert np.array_equal(result[noisy == truth], truth[noisy == truth])


def test_salt_and_pepper_goes_from_under_unclipped_noise_and_from_a_flat_grey(scene, random):
    noisy = random.normal(scene, 15)
    assert psnr(repaired(salted(noisy, 0.03, random))[0], scene) > psnr(noisy, scene)
    assert (repaired(salted(np.full(SHAPE, 128, np.uint8), 0.05, random))[0] == 128).all()


def test_salt_and_pepper_goes_from_the_struck_bands_of_a_cube(scene, random):
    truth = np.uint16(scene[:64, :64, None] * np.linspace(5, 15, 20))
    cube = truth.copy()
    cube[..., 4:7] = salted(cube[..., 4:7], 0.1, random, ends=(0, 4095))
    assert np.abs(repaired(cube)[0] * 1.0 - truth).max() < 30


def test_black_lines_and_a_burnt_out_sky_outlast_salt_and_pepper(scene, random):
    truth = to_bytes(scene)
    truth[:40], truth[100, 20:200] = 255, 0
    result, _ = repaired(salted(truth, 0.02, random))
    assert np.mean(result[:38] == 255) > 0.999 and np.mean(result[100, 20:200] < 30) > 0.9


def test_salt_and_pepper_goes_from_pure_white_paper(random):
    noisy = salted(typed(), 0.03, random)
    assert psnr(repaired(noisy)[0], typed()) > psnr(ndimage.median_filter(noisy, 3), typed()) + 7


def dithered(scene, tones):
    palette = Image.new("P", (1, 1))
    palette.putpalette(np.repeat(tones, 3).tolist())
    picture = Image.fromarray(to_bytes(scene)).convert("RGB").quantize(palette=palette)
    return np.asarray(picture.convert("L"))


LOOKALIKES = {
    "clipped noise": lambda scene, random: to_bytes(random.normal(scene, 50)),
    "very clipped noise": lambda _, random: to_bytes(random.normal(128, 110, SHAPE)),
    "half a photon": lambda scene, random: np.uint16(random.poisson(scene / 250)),
    "a few photons": lambda _, random: np.float32(random.poisson(5, SHAPE)),
    "photons with gain, clipped": lambda _, random: to_bytes(64 * random.poisson(2, SHAPE)),
    "burnt-out stars": lambda _, random: to_bytes(
        random.normal(20, 7, SHAPE) + stars(random, 0, 999)
    ),
    "glints": lambda scene, random: to_bytes(scene - 40 + stars(random, 0.5, 600, 300)),
    "1-bit dither": lambda scene, _: dithered(scene, [0, 255]),
    "dither in three tones": lambda scene, _: dithered(scene / 4 + 96, [0, 128, 255]),
    "halftone": lambda scene, random: halftone(to_bytes(scene), 3, 45, random, 0, 0, 2),
    "type on a dithered tint": lambda scene, _: np.minimum(
        dithered(scene * 0 + 245, [0, 255]), typed()
    ),
    "small type": lambda *_: typed(8),
    "a speckled mask": lambda scene, random: salted(np.uint8(scene > 128) * 255, 0.02, random),
    "labels": lambda _, random: np.uint8(random.choice(3, SHAPE, p=[0.1, 0.8, 0.1])),
}


@pytest.mark.parametrize("name", LOOKALIKES)
def test_content_is_not_taken_for_salt_and_pepper(scene, random, name):
    pixels = LOOKALIKES[name](scene, random)
    result, found = repaired(pixels)
    assert result is pixels and found == {}


def test_salt_alone_goes_only_when_specks_are_asked_for(scene, random):
    noisy = salted(to_bytes(scene), 0.04, random, ends=(255, 255))
    assert repaired(noisy)[1] == {}
    assert psnr(repaired(noisy, "specks")[0], scene) > 46


def test_dust_goes_and_the_rest_stays(scene, random):
    truth = to_bytes(random.normal(scene, 2))
    scan, places = dusty(truth, 40, random)
    result, found = repaired(scan, "specks")
    assert np.mean(np.abs(result[places] - scene[places]) < 15) > 0.85
    assert 30 <= found["specks"] <= 42
    assert np.mean(result != truth) < 0.03
    assert repaired(truth, "specks")[1] == {"specks": 0}


def test_hot_pixels_go_and_stars_keep_their_light(random):
    truth = np.float32(random.poisson(100 + stars(random, 0.9, np.geomspace(30, 9000, 60))))
    hot = stars(random, 0, 3000) * (truth < 130)
    result, _ = repaired(truth + np.float32(hot), "specks")
    assert np.array_equal(result[hot == 0], truth[hot == 0])
    assert np.mean(result[hot > 0] < 160) > 0.95


def test_the_cells_of_a_sixteen_bit_frame_are_not_dust(scene, random):
    frame = np.uint16(random.poisson(2 * scene + stars(random, 1, 300, 20)))
    assert repaired(frame, "specks")[1] == {"specks": 0}


@pytest.mark.parametrize("size", [12, 18, 30])
@pytest.mark.parametrize(("paper", "ink"), [(235, 20), (255, 0), (20, 235)])
def test_a_page_keeps_its_full_stops(size, paper, ink):
    page = typed(size, paper, ink)
    assert np.array_equal(repaired(page, *REMOVABLE, page=True)[0], page)


def test_the_dark_corner_of_a_smile_is_no_speck():
    portrait, mouth = data.astronaut()[:480, :480], np.s_[130:160, 195:255]
    assert np.array_equal(repaired(portrait, "specks")[0][mouth], portrait[mouth])


@pytest.mark.parametrize(("rows", "columns"), [(6, 0), (0, 6), (4, 8)])
def test_stripes_go_and_are_measured(scene, random, rows, columns):
    noisy = random.normal(scene, 5)
    offsets = stripes_for(SHAPE, rows, columns, random)
    result, found = repaired(to_bytes(noisy + offsets), "stripes")
    assert (result - noisy).std() < 0.35 * offsets.std()
    assert [found["row_stripes"], found["column_stripes"]] == pytest.approx([rows, columns], 0.15)


def test_a_cube_loses_the_stripes_of_each_band_around_its_gaps(scene, random):
    truth = random.normal(scene[:96, :96, None] * np.linspace(1, 2, 24), 2)
    cube = np.int16(np.rint(truth + stripes_for(truth.shape, 0, 10, random)))
    cube[:20, :30] = cube[..., 5] = -9999
    result, _ = repaired(cube, "stripes", nodata=-9999)
    assert np.array_equal(result == -9999, cube == -9999)
    assert (result - truth)[cube != -9999].std() < 3


def test_banding_that_repeats_goes_almost_entirely(scene, random):
    truth, lines = random.normal(scene, 4), np.arange(SHAPE[0])[:, None]
    banding = 5 * np.sin(lines / 2.7) + np.array([3, -4, 0, 1])[lines % 4]
    assert (repaired(truth + banding, "stripes")[0] - truth).std() < 0.4


def test_lines_of_type_are_not_banding(random):
    line = np.tile(typed(12, 230, 30)[6:25, :100], 6)
    page = random.normal(np.vstack([np.roll(line, by, 1) for by in random.permutation(99)[:12]]), 2)
    assert np.abs(repaired(page, "stripes")[0] - page).max() < 1


def test_stripes_go_where_they_clip_and_a_burnt_out_sky_stays_white(scene, random):
    truth = np.where(np.arange(SHAPE[1]) < 200, scene, 248.0)
    truth[:, 230:] = 400
    result, _ = repaired(to_bytes(truth + stripes_for(SHAPE, 12, 0, random)), "stripes")
    assert np.diff(result[:, 205:225] * 1.0, axis=0).std() < 3 and (result[:, 234:] == 255).all()


def test_wide_stripes_go(scene, random):
    truth, offsets = random.normal(scene, 4), stripes_for(SHAPE, 0, 8, random, width=3)
    assert (repaired(truth + offsets, "stripes")[0] - truth).std() < 0.5 * offsets.std()


def test_a_few_bad_lines_go_and_a_horizon_stays(scene, random):
    truth = random.normal(scene, 2) + 80 * (np.arange(SHAPE[0]) > 90)[:, None]
    striped = truth.copy()
    striped[[20, 61, 62, 140]] += [[30], [-20], [25], [15]]
    assert np.abs(repaired(striped, "stripes")[0] - truth).max() < 2


@pytest.mark.parametrize(("pitch", "angle"), [(4.2, 45), (6.5, 15)])
def test_a_halftone_goes_better_than_by_any_blur(colour, random, pitch, angle):
    truth = grey(colour)
    scan = halftone(truth, pitch, angle, random)
    result, found = repaired(scan, "screen")
    assert psnr(result, truth) > best_blur(scan, truth) + 1.5
    assert found["screen_pitch"] == pytest.approx(pitch, abs=0.1)
    assert found["screen_angle"] == pytest.approx(angle, abs=1)
    assert result.mean() == pytest.approx(scan.mean(), rel=0.005)


@pytest.mark.parametrize(("pitch", "finer"), [(4, 3), (0, 1)])
def test_shutters_outlast_regular_and_scattered_dots(scene, random, pitch, finer):
    truth = to_bytes(scene + 25 * np.sin(np.arange(SHAPE[0]) / 1.5)[:, None] * (scene > 130))
    scan = halftone(truth, pitch, 45, random, blur=0.4, finer=finer)
    assert psnr(repaired(scan, "screen")[0], truth) > best_blur(scan, truth)


def test_an_ordered_dither_goes(colour):
    truth, ranks = grey(colour), np.zeros((1, 1))
    for _ in range(3):
        ranks = np.block([[4 * ranks, 4 * ranks + 2], [4 * ranks + 3, 4 * ranks + 1]])
    scan = np.uint8(truth > np.tile(4 * ranks + 2, (24, 32))) * 255
    assert psnr(repaired(scan, "screen")[0], truth) > best_blur(scan, truth) - 0.1


def test_a_colour_halftone_goes_across_tiles(colour, random, monkeypatch):
    monkeypatch.setattr(windows, "_TILE", 128)
    scan = halftone(colour, 5, 15, random, finer=2)
    assert psnr(repaired(scan, "screen")[0], colour) > best_blur(scan, colour) + 1.5


def test_type_beside_a_halftone_stays_sharp(colour, random):
    truth = grey(colour)
    page = np.hstack([halftone(truth, 5, 45, random), typed()])
    figure, text = np.hsplit(repaired(page, "screen", page=True)[0], 2)
    assert psnr(figure, truth) > best_blur(page[:, : SHAPE[1]], truth)
    assert psnr(text[:, 32:], typed()[:, 32:]) > 40


@pytest.mark.parametrize(("size", "leading"), [(10, 12), (16, 18), (14, 24)])
def test_a_table_of_figures_is_no_halftone(random, size, leading):
    sheet, font = Image.new("L", SHAPE[::-1], 230), ImageFont.load_default(size)
    for y, x in np.ndindex(SHAPE[0] // leading, 50):
        place = x * round(0.65 * size), y * leading
        ImageDraw.Draw(sheet).text(place, str(random.integers(10)), 20, font)
    table = to_bytes(random.normal(ndimage.gaussian_filter(np.float64(sheet), 0.6), 3))
    for page in (False, True):
        assert np.array_equal(repaired(table, "screen", page=page)[0], table)


def test_a_page_keeps_its_staves_and_bar_codes_and_loses_its_stripes(random):
    staves, bars = np.full((2, *SHAPE), 220.0)
    staves[np.add.outer(np.arange(10, 160, 40), np.arange(0, 35, 7)), 16:-16] = 30
    bars[20:-20, random.random(SHAPE[1]) < 0.5] = 30
    for drawn in staves, bars:
        scan = to_bytes(random.normal(ndimage.gaussian_filter(drawn, 0.6), 3))
        assert psnr(repaired(scan, *REMOVABLE, page=True)[0], scan) > 48
    page, offsets = random.normal(typed(18, 220, 30), 3), stripes_for(SHAPE, 0, 6, random)
    assert (repaired(page + offsets, "stripes", page=True)[0] - page).std() < 0.4 * offsets.std()


def test_a_one_bit_halftone_becomes_grey_and_one_bit_type_does_not(scene, random):
    bits = halftone(to_bytes(scene), 5, 30, random, 0, 0, 1) > 0
    assert psnr(pcaimage.denoise(bits, remove="screen"), scene) > 30
    assert np.array_equal(pcaimage.denoise(typed() > 128, remove="screen"), typed() > 128)


def test_paper_texture_goes(scene, random):
    y, x = np.indices(SHAPE)
    truth = random.normal(scene, 2)
    weave = 4 * (np.sin(1.9 * x + 0.3 * y) + np.sin(0.2 * x + 1.4 * y))
    assert (repaired(truth + weave, "screen")[0] - truth).std() < 0.25 * weave.std()


def test_all_go_together_and_gaps_stay(scene, random):
    scan = halftone(to_bytes(scene), 4.5, 45, random, blur=1.2) + stripes_for(SHAPE, 6, 0, random)
    scan = salted(np.float32(dusty(to_bytes(scan), 15, random)[0]), 0.02, random)
    scan[50:70, 60:90], scan[5, 5] = np.nan, np.inf
    result, found = repaired(scan, *REMOVABLE)
    held = np.isfinite(scan)
    assert np.array_equal(result[~held], scan[~held], equal_nan=True)
    assert all(found[key] for key in ("salt_and_pepper", "specks", "row_stripes", "screen"))
    assert psnr(result[held], scene[held]) > 33


@pytest.mark.parametrize("shape", [(1, 1), (1, 90), (90, 2), (3, 3, 3), (9, 40, 2), (30, 30, 20)])
@pytest.mark.parametrize("value", [0.0, 7.0, np.nan])
def test_blank_and_tiny_pictures_pass_through(shape, value):
    pixels = np.full(shape, value)
    assert np.array_equal(repaired(pixels, *REMOVABLE)[0], pixels, equal_nan=True)


@pytest.mark.filterwarnings("error")
def test_an_undeclared_fill_value_does_no_harm_to_the_rest(scene):
    pixels = np.float32(scene)
    pixels[50:60] = -3.4e38
    assert np.array_equal(repaired(pixels, *REMOVABLE)[0], pixels)


def test_each_frame_of_a_stack_is_repaired(scene, random):
    frames = np.stack([salted(to_bytes(scene[:96, :96]), 0.04, random) for _ in range(4)])
    result = pcaimage.denoise(frames, axes="TYX", effort="fast")
    assert min(psnr(frame, scene[:96, :96]) for frame in result) > 42


def test_names_may_be_listed_or_joined_and_wrong_ones_are_refused():
    assert checked_remove("screen, specks") == checked_remove(["specks", "screen", "specks"])
    for wrong in "dust", ["specks", 3], True:
        with pytest.raises(SettingError, match="specks, stripes, screen"):
            checked_remove(wrong)


def test_the_command_says_what_it_found(scene, random, tmp_path):
    noisy = salted(to_bytes(scene + stripes_for(SHAPE, 5, 0, random)), 0.03, random)
    Image.fromarray(noisy).save(path := tmp_path / "scan.png")
    command = ["denoise", str(path), "--force", "--effort", "fast", "--remove", "stripes,screen"]
    found = json.loads(CliRunner().invoke(main, [*command, "--json"]).stdout)["defects"]
    phrases = describe_defects(found)
    assert phrases[0].startswith("salt and pepper 3") and phrases[2] == "no screen found"
    assert found["row_stripes"] == pytest.approx(5, abs=0.7) and found["column_stripes"] == 0
    assert "  ".join(phrases) in CliRunner().invoke(main, command).output
