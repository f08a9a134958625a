import pytest
from PIL import Image


@pytest.fixture
def small(photo):
    return photo[80:144, 170:266]


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch, small):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(small).save("photo.png")
