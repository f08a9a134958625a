import json

import numpy as np
import pikepdf
import pypdfium2
import pytest
import tifffile
from click.testing import CliRunner
from PIL import Image
from skimage.metrics import peak_signal_noise_ratio as psnr

import pcaimage
from benchmarks import drawn_page
from pcaimage.cli import main


@pytest.fixture(scope="module")
def drawn():
    return drawn_page.clean_page()


@pytest.fixture
def scans(tmp_path, drawn, monkeypatch):
    """Three pages, each wider than the last."""
    monkeypatch.chdir(tmp_path)
    folder = tmp_path / "scans"
    folder.mkdir()
    for name, width in [("p1.png", 400), ("P2.tif", 500), ("p10.png", 600)]:
        page = (drawn[200:500, :width] * [0.9, 0.8, 0.6]).astype(np.uint8)
        Image.fromarray(page).save(folder / name, dpi=(200, 100))
    return folder


def denoise(*arguments):
    return CliRunner().invoke(main, ["denoise", *map(str, arguments), "--effort", "fast"])


def rendered(path, dpi):
    with pypdfium2.PdfDocument(path) as pdf:
        return np.asarray(pdf[0].render(dpi / 72).to_pil().convert("RGB"))


@pytest.mark.parametrize(("option", "coding"), [("--page", "Flate"), ("--bilevel", "CCITTFax")])
def test_a_folder_becomes_a_pdf_in_natural_order_at_true_size(scans, option, coding):
    (scans / "notes.txt").write_text("not a page")
    result = denoise("scans", option, "-o", "book.pdf")
    assert result.exit_code == 0
    assert "notes.txt" in result.stderr and "3 pages" in result.stderr
    assert "page 2  paper evened  0 specks removed" in result.stdout
    with pikepdf.open("book.pdf") as pdf:
        assert pdf.check_pdf_syntax() == []
        inches = [[float(side) / 72 for side in page.MediaBox[2:]] for page in pdf.pages]
        assert np.allclose(inches, [[2, 3], [2.5, 3], [3, 3]], atol=0.001)
        assert pdf.pages[0].Resources.XObject.Im0.Filter == f"/{coding}Decode"
    assert np.median(rendered("book.pdf", 100)) == 255


def test_crisp_type_is_bound_exactly_and_a_photograph_as_jpeg(tmp_path, drawn):
    paths = [tmp_path / "1.png", tmp_path / "2.png"]
    for path, page in zip(paths, (drawn[200:500, :600], drawn[700:1250, :750]), strict=True):
        Image.fromarray(page).save(path)
    pcaimage.denoise_file(paths, tmp_path / "book.pdf", page=True, effort="fast")
    with pikepdf.open(tmp_path / "book.pdf") as pdf:
        crisp, toned = (page.Resources.XObject.Im0 for page in pdf.pages)
        assert toned.Filter == "/DCTDecode"
        bound = pikepdf.PdfImage(crisp).as_pil_image().convert("RGB")
    assert np.array_equal(bound, pcaimage.denoise(drawn[200:500, :600], page=True, effort="fast"))


def test_a_list_becomes_a_group_4_tiff(scans):
    (scans / "P2.tif").rename(scans / "p2.tif")
    book = pcaimage.denoise_file(sorted(scans.iterdir()), "book.tif", bilevel=True)
    assert [page.source[-6:] for page in book.page_details] == ["p1.png", "p2.tif", "10.png"]
    with tifffile.TiffFile("book.tif") as tiff:
        found = [(page.imagewidth, page.compression.name) for page in tiff.pages]
    assert found == [(width, "CCITTFAX4") for width in (400, 500, 600)]


def test_a_photograph_on_a_one_bit_page_keeps_its_colours(scans, drawn):
    Image.fromarray(drawn).save("page.png", dpi=(72, 72))
    assert denoise("page.png", "--bilevel", "-o", "page.pdf").exit_code == 0
    shown = rendered("page.pdf", 72)
    left, top, right, bottom = drawn_page.PARTS["photograph"]
    assert psnr(drawn[top:bottom, left:right], shown[top:bottom, left:right]) > 27
    assert np.mean((shown[:740] < 128) == (drawn[:740] < 128)) > 0.98


def test_a_page_that_is_a_photograph_is_named(scans, photo):
    Image.fromarray(photo).save(scans / "p3.png")
    result = denoise("scans", "--bilevel", "--json", "-o", "book.pdf")
    records = [json.loads(line) for line in result.stdout.splitlines()]
    assert [record["photograph"] for record in records] == [False, False, True, False]
    assert "p3.png as page 3" in result.stderr


@pytest.mark.parametrize("kept", [0, 3000])
def test_an_unreadable_page_is_named_and_fails_the_book(scans, kept):
    (scans / "p3.png").write_bytes((scans / "p1.png").read_bytes()[:kept])
    result = denoise("scans", "--page", "-o", "book.pdf")
    assert result.exit_code == 1
    assert "p3.png" in result.stderr
    assert [path.name for path in scans.parent.iterdir()] == ["scans"]


def test_a_book_never_replaces_one_of_its_pages(scans):
    before = (scans / "P2.tif").read_bytes()
    assert denoise("scans", "--page", "-fo", "scans/P2.tif").exit_code == 1
    assert (scans / "P2.tif").read_bytes() == before
