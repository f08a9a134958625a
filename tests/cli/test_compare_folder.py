from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw

import pcaimage
from pcaimage.reports.folders import checking


def printed_page(seed):
    """Lines of made-up words, as grey levels from 0 for ink to 255."""
    page, rng = Image.new("L", (420, 360), 255), np.random.default_rng(seed)
    for top in range(40, 320, 22):
        words = "".join(rng.choice([*"etaoinshrdlu   "], 42))
        ImageDraw.Draw(page).text((40, top), words, 0, font_size=16)
    return page


def scanned(page, paper):
    light = np.linspace(paper, 0.7 * paper, page.width)
    grain = np.random.default_rng(0).normal(0, 4, page.size[::-1])
    return Image.fromarray(np.uint8((0.15 + np.asarray(page) / 300) * light + grain))


@pytest.fixture
def scans(scratch):
    """`dark` changed most and came out well, `turned` too; `faded` and `cut` lost text."""
    for folder in ("scans", "clean"):
        Path(folder).mkdir()
    for seed, name in enumerate(("dark", "turned", "faded", "cut")):
        page = printed_page(seed)
        fed = page.rotate(3.3 * (name == "turned"), Image.Resampling.BICUBIC, fillcolor=255)
        scanned(fed, 110 if name == "dark" else 235).save(f"scans/{name}.png")
        if name == "faded":
            page.paste(255, (0, 250, 420, 300))
        result = page.crop((9, 15, 420, 190)) if name == "cut" else page
        result.point(lambda level: 255 * (level > 170), "1").save(f"clean/{name}.denoised.tif")


def names(rows):
    return [Path(row["input"]).stem for row in rows]


def test_lost_text_ranks_worst_however_the_page_was_turned_or_cleaned(records, scans):
    rows = records("compare scans clean")
    assert names(rows)[:2] == ["cut", "faded"] and Path("scans.compare.html").exists()
    found = dict(zip(names(rows), rows, strict=True))
    assert found["cut"]["detail_lost"] == pytest.approx(6 / 13, abs=0.08)
    assert found["faded"]["detail_lost"] == pytest.approx(2 / 13, abs=0.05)
    assert found["turned"]["turned"] == pytest.approx(-3.3, abs=0.03)
    assert all(found[name]["detail_lost"] < 0.03 for name in ("dark", "turned"))


def test_a_page_left_brown_or_stained_ranks_above_the_clean_ones(records, scratch):
    for folder in ("scans", "clean"):
        Path(folder).mkdir()
    for seed, name in enumerate(("a", "b", "c", "stained", "brown")):
        page = printed_page(seed)
        if name == "stained":
            page.paste(page.crop((0, 0, 210, 180)).point(lambda level: 0.8 * level))
        scan = scanned(page, 200)
        scan.save(f"scans/{name}.png")
        (scan if name == "brown" else page).save(f"clean/{name}.png")
    rows = records("compare scans clean")
    assert names(rows)[:2] == ["brown", "stained"]
    assert [row["not_white"] for row in rows] == pytest.approx([1, 0.25, 0, 0, 0], abs=0.01)


@pytest.mark.parametrize("degrees", [0, 0.4])
def test_a_slight_turn_is_not_damage(scratch, degrees):
    page = printed_page(0)
    scanned(page.rotate(-degrees, Image.Resampling.BICUBIC, fillcolor=255), 200).save("scan.png")
    page.point(lambda level: 255 * (level > 170), "1").save("clean.png")
    (row,) = pcaimage.compare("scan.png", results="clean.png", draw=False).rows
    assert row.turned == (pytest.approx(degrees, abs=0.03) if degrees else None)
    assert row.detail_lost + row.detail_added < 0.05


def test_missing_broken_and_foreign_results_come_first(run, scans):
    Path("clean/dark.denoised.tif").unlink()
    Path("clean/cut.denoised.tif").write_bytes(b"II*\0")
    Image.open("photo.png").resize((400, 300)).save("clean/turned.denoised.tif")
    causes = run("compare scans clean", 1).stderr.splitlines()
    assert "cut.denoised.tif" in causes[0] and "no result" in causes[1]
    assert "matches no part" in causes[2] and len(causes) == 3


def test_a_batch_is_checked_from_its_folder_its_log_or_in_memory(run, records, photo):
    Path("in/sub").mkdir(parents=True)
    Image.fromarray(photo[:64, :96] // 4).save("in/calm.png")
    Path("photo.png").rename("in/sub/busy.png")
    tried = records("compare in -r -k 3 --no-figure")
    Path("log.json").write_text(run("compress in -r -k 3 --json --jobs 1").stdout, "utf-16")
    for line in ("in -r", "log.json"):
        rows = records(f"compare {line} -f -o out.png")
        assert names(rows) == names(tried) == ["busy", "calm"]
        assert [(r["psnr"], r["bytes"]) for r in rows] == [(r["psnr"], r["bytes"]) for r in tried]


def test_a_file_is_shown_by_its_worst_page(scratch):
    pages = [printed_page(seed) for seed in range(3)]
    pages[0].save("book.tif", save_all=True, append_images=pages[1:])
    pages[1].paste(255, (0, 0, 420, 100))
    pages[0].save("done.tif", save_all=True, append_images=pages[1:])
    (row,) = pcaimage.compare("book.tif", results="done.tif", draw=False).rows
    assert (row.page, row.pages) == (2, 3)


def test_the_worst_files_get_a_closer_look_at_the_damage(scans, monkeypatch):
    for name, value in {
        "_CLOSER_LOOKS": 2,
        "_CLOSER_PIXELS": 10_000,
        "_OTHERS_PIXELS": 0,
        "_LEAST_PIXELS": 900,
    }.items():
        monkeypatch.setattr(checking, name, value)
    details = [each.shown.detail for each in pcaimage.compare("scans", results="clean")._ranked()]
    assert [box.width for box in details] == [100, 100, 30, 30]
    assert 250 < details[1].y + 50 < 300


@pytest.mark.parametrize(
    ("line", "status", "cause"),
    [
        ("clean", 1, "results but no originals"),
        ("scans nowhere", 1, "does not exist"),
        ("scans -k 2,3", 2, "one value"),
        ("scans clean -k 2", 2, "cannot check given ones"),
        ("scans --peers", 2, "one picture"),
        ("scans clean -f -o scans/dark.png", 1, "is an input"),
        ("bad.json", 1, "not what a batch prints"),
    ],
)
def test_bad_input_gets_one_line(run, scans, line, status, cause):
    Path("bad.json").write_text("[1]")
    message = run(f"compare {line}", status).stderr
    assert cause in message and message.count("\n") == 1
