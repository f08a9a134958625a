"""Damage costs only the part that holds it, and salvage never gives a wrong pixel."""

import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import pcaimage
from pcaimage import DamagedFileError, LimitError, compress, decompress, limits
from pcaimage.codec.bitstream import container, mending, wire
from pcaimage.codec.bitstream.faults import Survey
from pcaimage.codec.bitstream.header import Header
from pcaimage.codec.decoding.decoder import decode_pages
from pcaimage.codec.decoding.salvage import salvage_pages
from pcaimage.picture.metadata import Metadata

VECTORS = sorted((Path(__file__).parents[1] / "vectors").glob("*.pcai"))


def pages_of(data):
    head = container.read_head(data)
    return [data[slice(*head.span(number))] for number in range(head.pages)]


@pytest.fixture(scope="module")
def book(photo):
    """Six loose pages, each of one tile."""
    singles = [compress(photo[top : top + 32, 200:248], quality=60) for top in range(0, 240, 40)]
    return container.file_bytes([pages_of(single)[0] for single in singles])


@pytest.fixture(scope="module")
def wide(photo):
    """One page of three tiles, each 704 pixels wide but the last."""
    return compress(np.tile(photo[100:132], (1, 5, 1))[:, :2100], quality=60, effort="fast")


def spoiled(data, at, length=8):
    return data[:at] + bytes(255 - byte for byte in data[at : at + length]) + data[at + length :]


def salvaged(data, **asked):
    survey = Survey(data)
    return [page.pixels for page in salvage_pages(survey, **asked)[1]], survey.faults


def assert_only_lost(data, whole, lost):
    pages, faults = salvaged(data)
    expected = decompress(whole).copy()
    expected[lost] = 0
    assert np.array_equal(pages, expected)
    return faults


def test_other_pages_decode_past_a_bad_header_or_a_cut(book):
    bad = spoiled(book, container.read_head(book).span(3)[0] + 2)
    for data, lost, message in (bad, 3, "header of page 4"), (book[:-10], 5, "short by 10 bytes"):
        for page in {*range(6)} - {lost}:
            assert np.array_equal(decompress(data, page=page), decompress(book, page=page))
        with pytest.raises(DamagedFileError, match=message):
            decompress(data, page=lost)


def test_a_region_decodes_beside_a_bad_tile_whose_place_is_named(wide):
    for data in spoiled(wide, len(wide) - 30), wide[:-10]:
        assert np.array_equal(decompress(data, region=(0, 0, 1000, 32)), decompress(wide)[:, :1000])
        with pytest.raises(DamagedFileError, match=r"tile 3 of page 1 \(region 1408,0,692,32\)"):
            decompress(data, page=0)


def test_a_lost_tile_costs_itself_and_the_reach_of_the_filter(wide):
    start, end = container.read_page(wide, 0).bounds[1:3]
    data, expected = spoiled(wide, start + 20), decompress(wide).copy()
    expected[:, 704 - 12 : 1408 + 12] = 0
    (page,), (fault,) = salvaged(data)
    assert np.array_equal(page, expected)
    assert (fault.page, fault.tile, fault.region) == (1, 2, (704, 0, 704, 32))
    assert (fault.offset, fault.bytes, fault.lost) == (start, end - start, True)
    assert np.array_equal(salvaged(data, region=(600, 5, 900, 9))[0][0], expected[5:14, 600:1500])


def test_every_fault_is_listed(book):
    head = container.read_head(book)
    data = spoiled(spoiled(book, head.span(0)[0] + 2), head.span(2)[1] - 12)[: head.span(4)[0]]
    faults = assert_only_lost(data, book, [0, 2, 4, 5])
    places = [(fault.page, fault.last_page, fault.tile) for fault in faults]
    assert places == [(None, None, None), (1, None, None), (3, None, 1), (5, 6, None)]


def test_any_one_wrong_byte_loses_nothing(book):
    two = container.file_bytes(pages_of(book)[:2])
    rng = np.random.default_rng(0)
    for at in range(len(two)):
        data = bytearray(two)
        data[at] ^= rng.integers(1, 256)
        survey = Survey(data)
        tiles = [bytes(page.tile(0)) for page in survey.pages()]
        assert tiles == [bytes(page.tile(0)) for page in container.each_page(two)], at
        assert [fault.lost for fault in survey.faults] == [False], at


def test_a_flipped_bit_is_mended_in_a_large_chunk_and_heavier_damage_is_not():
    content = np.random.default_rng(0).bytes(300_000)
    chunk = content + wire.checksum(content)
    for at in 0, 1023, 150_000, len(chunk) - 1:
        assert mending.mended(chunk[:at] + bytes([chunk[at] ^ 16]) + chunk[at + 1 :]) == chunk
        assert mending.mended(spoiled(chunk, at - 2 * (at > 1), 2)) is None


@pytest.mark.parametrize("path", VECTORS, ids=lambda path: path.stem)
def test_every_kind_of_page_is_found_without_the_head(path):
    whole = path.read_bytes()
    first = container.read_head(whole).span(0)[0]
    pages, faults = salvaged(bytes(first) + whole[first:])
    assert [page.tobytes() for page in pages] == [
        p.pixels.tobytes() for p in decode_pages(whole)[1]
    ]
    assert [(fault.bytes, fault.lost) for fault in faults] == [(first, False)]


def test_pages_survive_a_blank_first_sector(book):
    end = container.read_head(book).span(0)[0] + 30
    faults = assert_only_lost(bytes(end) + book[end:], book, [0])
    assert "numbered wrongly" in faults[0].message


@pytest.mark.parametrize("inserted, removed", [(b"", 9), (b"stray bytes", 0)])
def test_pages_are_found_again_after_bytes_come_or_go(book, inserted, removed):
    at = container.read_head(book).span(1)[1] - 12
    assert_only_lost(book[:at] + inserted + book[at + removed :], book, [1])


def test_a_cut_among_pages_of_one_size_moves_none(book):
    page = pages_of(book)[0]
    same = container.file_bytes([page] * 6)
    data = spoiled(same, len(same) - 5 * len(page) + 2)[: -2 * len(page)]
    assert_only_lost(data, same, [1, 4, 5])


def test_random_damage_never_gives_a_wrong_page(book):
    rng, whole, recovered = np.random.default_rng(1), decompress(book), 0
    for _ in range(40):
        data = bytearray(book)
        for at in rng.integers(len(book) - 20, size=2):
            data[at : at + 20] = rng.bytes(20)
        pages, faults = salvaged(data[: len(data) - rng.choice([0, 200])])
        if "numbered wrongly" in faults[0].message:
            continue
        lost = [n - 1 for f in faults if f.lost for n in range(f.page, (f.last_page or f.page) + 1)]
        for number, page in enumerate(pages):
            assert np.array_equal(page, whole[number] * (number not in lost))
        recovered += len(pages) - len(lost)
    assert recovered > 120


@pytest.fixture(scope="module")
def film(photo):
    """Six frames that differ little, and the two groups of three pages that hold them."""
    frames = np.stack([photo[100:140, 200:290, 1] + np.uint16(300 + step) for step in range(6)])
    halves = [compress(half, axes="TYX") for half in (frames[:3], frames[3:])]
    assert [container.read_page(half, 0).header.frames for half in halves] == [3, 3]
    pages = [page for half in halves for page in container.each_page(half)]
    loose = [
        container.page_bytes(
            replace(page.header, metadata=Metadata()),
            [bytes(page.tile(n)) for n in range(page.tile_count)],
        )
        for page in pages
    ]
    return container.file_bytes(loose)


def test_a_groups_pages_are_lost_with_its_tile_or_its_first_header(film):
    start, end = container.read_head(film).span(3)
    (fault,) = assert_only_lost(spoiled(film, end - 30), film, [3, 4, 5])
    assert (fault.page, fault.last_page) == (4, 6) and "pages 4 to 6" in fault.message
    faults = assert_only_lost(spoiled(film, start + 2), film, [3, 4, 5])
    assert [(fault.page, fault.lost) for fault in faults] == [(4, True), (5, True), (6, True)]


def test_a_groups_other_headers_cost_no_pixels(film):
    cut = film[: container.read_head(film).span(4)[0]]
    assert [fault.lost for fault in assert_only_lost(cut, film, [])] == [False] * 3
    assert np.array_equal(salvaged(cut, page=5)[0][0], decompress(film, page=5))


def test_a_page_never_takes_another_groups_pixels(film):
    (first, _), (start, _), (_, end) = map(container.read_head(film).span, (0, 1, 4))
    data = bytes(first) + film[first:start] + bytes(end - start) + film[end:]
    pages, _ = salvaged(data)
    assert np.array_equal([page for page in pages if page.any()], [decompress(film, page=0)])


@pytest.mark.parametrize("settings", [{"lossless": True}, {"max_error": 6}, {"k": 2}], ids=str)
def test_corrected_tiles_beside_a_lost_one_keep_their_values(photo, settings):
    whole = compress(np.tile(photo[100:132], (1, 3, 1))[:, :1088], method="bands", **settings)
    (page,), _ = salvaged(spoiled(whole, len(whole) - 30))
    assert np.array_equal(page[:, :532], decompress(whole)[:, :532]) and not page[:, 544:].any()


def test_nothing_intact_is_an_error(book):
    with pytest.raises(DamagedFileError, match="nothing can be salvaged: tile 1 of page 6"):
        salvaged(spoiled(book, len(book) - 12), page=5)


def test_a_newer_version_is_not_taken_for_damage(book):
    with pytest.raises(DamagedFileError, match="upgrade"):
        Survey(container.file_bytes(pages_of(book), container.VERSION + 1))


def test_the_total_over_pages_is_limited(book):
    with limits.allowing(total=5 * 32 * 48 * 3):
        container.check_total(book, page=5)
        container.check_total(book, region=(0, 0, 8, 8))
        with pytest.raises(LimitError, match=r"27,648 bytes of pixels.*allowing\(total="):
            container.check_total(book)


def test_one_pages_metadata_is_held_at_a_time():
    header = Header((1, 1), "bool", False, Metadata(xmp=bytes(10**6)), "palette")
    data = container.file_bytes([container.page_bytes(header, [b""])] * 30)
    tracemalloc.start()
    try:
        assert pcaimage.info(data).pages == 30
        assert tracemalloc.get_traced_memory()[1] < 8 * 10**6
    finally:
        tracemalloc.stop()
