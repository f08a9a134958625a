import json
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image
from threadpoolctl import threadpool_info, threadpool_limits

import pcaimage
from pcaimage.cli import main


def printed(line):
    result = CliRunner().invoke(main, f"{line} --json")
    assert result.exit_code == 0, result.output
    return [json.loads(line) for line in result.stdout.splitlines()]


def assert_attributes(result, record):
    for key, value in record.items():
        assert json.loads(json.dumps(getattr(result, key), default=str)) == value, key


def test_each_function_returns_what_its_command_prints():
    compressed = pcaimage.compress_file("photo.png", k=10)
    assert_attributes(compressed, *printed("compress photo.png -k 10"))
    assert_attributes(pcaimage.decompress_file("photo.pcai"), *printed("decompress photo.pcai"))
    assert_attributes(pcaimage.denoise_file("photo.png", k=9), *printed("denoise photo.png -k 9"))
    (record,) = printed("info photo.pcai")
    assert_attributes(pcaimage.info("photo.pcai").page_details[0], record.pop("page_details")[0])
    assert_attributes(pcaimage.info("photo.pcai"), record)
    rows = pcaimage.compare("photo.png", k=[5, 10]).rows
    for row, record in zip(rows, printed("compare photo.png -k 5,10 --no-figure"), strict=True):
        assert_attributes(row, record)
    assert rows[1].bytes == compressed.bytes == Path("photo.pcai").stat().st_size


def test_outputs_are_named_as_by_the_commands_and_nothing_is_lost():
    results = pcaimage.compress_file(Path("photo.png"), "out", k=[2, 4])
    assert [result.output for result in results] == [Path(f"out/photo.k{k}.pcai") for k in (2, 4)]
    with pytest.raises(pcaimage.FileError, match="`force=True` replaces it"):
        pcaimage.compress_file("photo.png", "out/photo.k2.pcai", k=3)
    with pytest.raises(pcaimage.FileError, match="never overwritten"):
        pcaimage.denoise_file("photo.png", "photo.png", force=True)
    assert pcaimage.decompress_file("out/photo.k2.pcai", format="tif").output.suffix == ".tif"


def test_reports_take_arrays_and_give_figures(small):
    comparison, analysis = pcaimage.compare(small, k=[5, 20]), pcaimage.analyze(small, k=3)
    assert [row.k for row in comparison.rows] == [5, 20]
    assert (
        analysis.scores.shape == (96, 3) and analysis.rules["90% of the variance"] == analysis.k_90
    )
    for result in (comparison, analysis):
        assert result.figure().axes and "<img" in result._repr_html_()
        assert Image.open(result.save("figure.png", force=True)).width > 1000
    assert b"<script" in comparison.save("page.html").read_bytes()


def test_a_table_takes_its_labels_from_a_list():
    table = np.random.default_rng(0).normal(size=(40, 3)) * [9, 3, 1]
    result = pcaimage.analyze(table, table=True, labels=["a", "b"] * 20)
    assert np.allclose(result.spectrum, np.linalg.eigvalsh(np.cov(table.T))[::-1])
    assert result.save_scores("scores.csv").read_text().splitlines()[2].startswith("2,b,")


def test_a_name_stays_text_in_a_notebook():
    Path("photo.png").rename("<b>.png")
    shown = pcaimage.compress_file("<b>.png", k=2)._repr_html_()
    assert "&lt;b&gt;.png" in shown and "<b>" not in shown


def test_every_command_takes_a_pcai_as_a_picture():
    pcaimage.compress_file("photo.png", k=10)
    pcaimage.decompress_file("photo.pcai", "same.png")
    for command, key in {
        "compress {} -k 5 -f -o again.pcai": "psnr",
        "denoise {} -k 5 --reference photo.png": "psnr",
        "denoise photo.png -k 5 -f -o other.png --reference {}": "psnr",
        "compare {} -k 5 --no-figure": "psnr",
        "analyze {}": "total_variance",
    }.items():
        ours, plain = (printed(command.format(name))[0] for name in ("photo.pcai", "same.png"))
        assert ours[key] == plain[key]


def test_a_float_reference_is_taken_by_denoise_and_compare_alike(small):
    np.save("clean.npy", small.astype(np.float32))
    denoised = pcaimage.denoise_file("photo.png", k=5, reference="clean.npy")
    assert pcaimage.compare("photo.png", k=5, reference="clean.npy").rows[0].psnr == denoised.psnr


def test_white_beside_alpha_is_255():
    image = Image.fromarray(np.eye(8, dtype=bool)).convert("P")
    image.info["transparency"] = 7
    expected = np.dstack([np.eye(8) * 255, np.full((8, 8), 255)])
    assert np.array_equal(pcaimage.denoise(image), expected)
    assert np.array_equal(pcaimage.decompress(pcaimage.compress(image)), expected)


def test_one_thread_holds_blas_until_the_last_block_ends():
    def counts():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    with threadpool_limits(2):
        first, second = (pcaimage.parallel.using(threads=1) for _ in range(2))
        first.__enter__(), second.__enter__()
        assert counts() == {1}
        second.__exit__(None, None, None)
        assert counts() == {1}
        first.__exit__(None, None, None)
        assert counts() == {2}


AIMS = [{}, {"quality": 50}, {"psnr": 30}, {"size": 3000}, {"max_error": 9}, {"k": 3}, {"k": 5}]


@pytest.mark.parametrize("pages", [1, 2])
@pytest.mark.parametrize("aim", AIMS, ids=str)
def test_a_file_with_another_aim_is_refused_before_the_work(
    tmp_path, monkeypatch, small, aim, pages
):
    image, source = Image.fromarray(small), tmp_path / "pages.tif"
    image.save(source, save_all=True, append_images=[image.rotate(180)] * (pages - 1))
    image.crop((0, 0, 40, 40)).save(tmp_path / "part.tif")
    first, again = (pcaimage.compress_file(source, effort="fast", **aim) for _ in range(2))
    assert first == again
    monkeypatch.setattr("pcaimage.codec.encoding.encoder.encode", None)
    others = [(source, other) for other in AIMS if other != aim] + [(tmp_path / "part.tif", aim)]
    for path, other in others:
        with pytest.raises(pcaimage.FileError, match="already exists"):
            pcaimage.compress_file(path, first.output, effort="fast", **other)


def test_denoising_holds_blas_while_its_tiles_run(small):
    seen = set()

    def note(done, total):
        seen.update(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")

    with threadpool_limits(2), pcaimage.parallel.using(progress=note):
        pcaimage.denoise(small, sigma=10, effort="fast")
    assert seen == {1}
