import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pcaimage
from pcaimage.reports.analysis.tables import read_table

VALUES = [[1.5, 1200], [-2.25, 30], [3, 4500.5], [0.5, 7]]
PLAIN = "grape,acid,mass\nrosé,1.5,1200\nred,-2.25,30\nrosé,3,4500.5\nred,0.5,7\n"
GERMAN = PLAIN.replace(",", ";").replace(".", ",")
AS_SAVED = {
    "plain": PLAIN.encode(),
    "excel": PLAIN.replace("\n", "\r\n").encode("utf-8-sig"),
    "unicode text": PLAIN.replace(",", "\t").encode("utf-16"),
    "german": ("sep=;\n" + GERMAN.replace("4500", "4.500")).encode("cp1252"),
    "grouped": PLAIN.replace("1200", '"1,200"').replace("-", "\N{MINUS SIGN}").encode(),
    "title and total": f"Wines of 2020,,\n\n{PLAIN}Total,2.75,5737.5\nSource: cellar\n".encode(),
    "units": PLAIN.replace("mass\n", "mass\n,g/l,mg\n").encode(),
    "spare commas": PLAIN.replace("\n", ",,\n").encode() + b",,,,\n",
    "aligned": PLAIN.replace(",", "   ").replace("\n", " \n ").encode(),
    "row names from R": "\n".join(
        f"{f'w{i},' * (i > 0)}{row}" for i, row in enumerate(PLAIN.split())
    ).encode(),
    "index from pandas": "\n".join(
        f"{i - 1 if i else ''},{row}" for i, row in enumerate(PLAIN.split())
    ).encode(),
    "minus signs behind": PLAIN.replace("-2.25", "2.25-").encode(),
    "losses in brackets": PLAIN.replace("-2.25", "(2.25)").encode(),
    "serial dates": "\n".join(
        f"{row},{44300.5 - 9 * i if i else 'Sample_Date'}" for i, row in enumerate(PLAIN.split())
    ).encode(),
    "a gap": PLAIN.replace("red,0.5", "red,NA,3\nred,0.5").encode(),
}


def read(folder, content, column=None, decimal=None):
    (folder / "t.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(folder / "t.csv", column, decimal)


@pytest.mark.parametrize("content", AS_SAVED.values(), ids=AS_SAVED)
def test_a_table_as_people_save_it(tmp_path, content):
    table = read(tmp_path, content)
    assert table.values.tolist() == VALUES
    assert (table.columns, table.labels) == (["acid", "mass"], ["rosé", "red"] * 2)


def test_a_table_without_a_header_keeps_its_first_row(tmp_path):
    table = read(tmp_path, "1,1.5,1200\n2,-2.25,30\n1,3,4500.5\n2,0.5,7", column="1")
    assert (table.values.tolist(), table.columns, table.labels) == (VALUES, None, [*"1212"])


@pytest.mark.parametrize("corner", ["", "sample,"])
def test_wavelengths_are_a_header(tmp_path, corner):
    spectra, bands = np.random.default_rng(0).random((6, 12)), range(400, 640, 20)
    rows = [f"{f's{i},' * bool(corner)}{','.join(map(str, row))}" for i, row in enumerate(spectra)]
    table = read(tmp_path, "\n".join([corner + ",".join(map(str, bands)), *rows]))
    assert np.array_equal(table.values, spectra) and table.columns == [*map(str, bands)]


@pytest.mark.parametrize(
    ("header", "columns"),
    [
        ("land,1990,2000,2010", ["1990", "2000", "2010"]),
        ("# land,a,b,c", [*"abc"]),
        ("D,2,3,4", None),
    ],
)
def test_a_header_is_told_from_a_first_row(tmp_path, header, columns):
    assert read(tmp_path, f"{header}\nA,1,5,3\nB,2,1,9\nC,3,3,1").columns == columns


def test_numbers_that_may_be_dates_are_kept_and_named(tmp_path, caplog):
    table = read(tmp_path, "taken,mass\n44259,3\n44264,1\n44300,2\n")
    assert table.columns == ["taken", "mass"]
    assert "column taken counts as a measurement" in caplog.text and "mass" not in caplog.text


def test_a_doubtful_mark_is_asked_for(tmp_path):
    content = "a;b\n1,200;3\n4;5,100\n"
    with pytest.raises(pcaimage.PictureError, match=r"line 2: 1,200 may be 1200 or 1\.2"):
        read(tmp_path, content)
    assert read(tmp_path, content, decimal="comma").values.tolist() == [[1.2, 3], [4, 5.1]]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("1.5", "about 1.5", "line 2: 'about 1.5' in column acid"),
        ("-2.25", "-2.25-", "line 3: '-2.25-' in column acid"),
        ("30", "#DIV/0!", "line 3: '#DIV/0!' in column mass"),
        ("-2.25", '"-2,25"', "line 3: '-2,25' in column acid"),
        ("-2.25,", "", "line 3 has 2 columns, not 3"),
        ("-2.25", "-2,25", "line 3 has 4 columns, not 3"),
        ("1.5,", "", "line 2 has 2 columns, not 3"),
        ("0.5,7", "0.5", "line 5 has 2 columns, not 3"),
    ],
)
def test_a_bad_cell_is_named(tmp_path, old, new, cause):
    with pytest.raises(pcaimage.PictureError, match=cause):
        read(tmp_path, PLAIN.replace(old, new))


def test_a_frame_gives_its_labels_and_names_its_loadings():
    frame = pd.DataFrame(VALUES, columns=["acid", "mass"]).assign(vat=[7, 8, 7, 8])
    result = pcaimage.analyze(frame, label_column="vat", standardize=True)
    assert result.labels == [*"7878"] and list(result.loadings) == ["acid", "mass"]
    assert_allclose(np.abs(result.loadings["mass"]), 0.5**0.5)
