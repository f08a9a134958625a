import numpy as np
import pytest

from pcaimage import PcaImageError
from pcaimage.reports.analysis.labels import read_labels

LABELS = ["rosé", "red, dry", "rosé"]


@pytest.mark.parametrize(
    ("name", "content", "column"),
    [
        ("l.txt", "rosé\nred, dry\nrosé", None),
        ("l.txt", "\ufeffrosé \r\nred, dry\r\n\r\nrosé\r\n\r\n", None),
        ("l.txt", "wine\rrosé\rred, dry\rrosé\r", None),
        ("l.csv", 'label,\n"rosé",\n"red, dry",\nrosé,\n,\n', None),
        ("l.csv", "id;Wine\n1;rosé\n2;red, dry\n3;rosé\n", "wine"),
        ("l.csv", 'Wines, 2020\n\n"id";"wine"\n1;rosé\n2;red, dry\n3;rosé\n', "wine"),
        ("l.tsv", "1\trosé\n2\tred, dry\n3\trosé\n", "2"),
    ],
)
def test_labels_as_people_save_them(tmp_path, name, content, column):
    (tmp_path / name).write_bytes(content.encode())
    assert read_labels(tmp_path / name, 3, column) == LABELS


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig"])
def test_labels_in_the_encodings_of_spreadsheets(tmp_path, encoding):
    (tmp_path / "l.txt").write_text("\n".join(LABELS), encoding)
    assert read_labels(tmp_path / "l.txt", 3) == LABELS


def test_labels_from_an_array(tmp_path):
    np.save(tmp_path / "l.npy", [[3], [1], [3]])
    assert read_labels(tmp_path / "l.npy", 3) == ["3", "1", "3"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no labels"),
        (b"label\na\nb\n", "2 labels for 3 rows"),
        (b"a\nb\na\nb\n", "4 labels for 3 rows"),
        (b"wine\na\n\nb\n", "cannot tell"),
        (b"id,wine\n1,a\n2,b\n3,a\n", "label_column="),
        (b"a,\nb,\na\n", "line 3 has 1 columns"),
        (b'a\n"b\na\n', "cannot be read"),
        (b"wine\na\nb\n", "one label too few"),
        (b"wine\na\na\n", "one label too few"),
        (b"cultivar\n1\n2\n", "one label too few"),
        (b"sample\ns1\ns2\n", "one label too few"),
        (b"\x89PNG\0\0\0\1\0", "not text"),
    ],
)
def test_doubtful_labels_are_refused(tmp_path, content, cause):
    (tmp_path / "l.csv").write_bytes(content)
    with pytest.raises(PcaImageError, match=cause):
        read_labels(tmp_path / "l.csv", 3)
