from pathlib import Path

import pytest

from pcaimage import FileError, SettingError
from pcaimage.batch.plan import Naming, plan_jobs

COMPRESS = Naming([".pcai"])
DENOISE = Naming([".denoised.*"])


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def touch(*names):
    for path in map(Path, names):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    return [Path(name) for name in names]


def outputs(plan, ending=".pcai"):
    return [Path(job.named_output or f"{job.stem}{ending}").as_posix() for job in plan.jobs]


def test_a_folder_gives_its_pictures_whatever_their_names():
    touch(
        "in/a b.PNG",
        "in/写真.v2.jpeg",
        "in/notes.txt",
        "in/a b.pcai",
        "in/._a b.PNG",
        "in/sub/c.png",
    )
    plan = plan_jobs([Path("in")], None, COMPRESS)
    assert outputs(plan) == ["in/a b.pcai", "in/写真.v2.pcai"]
    assert plan.ignored == {Path("in/notes.txt")}


def test_recursive_mirrors_the_tree_and_keeps_out_of_the_output():
    touch("in/a.png", "in/sub/a.png", "in/out/old.png", "in/.cache/b.png")
    Path("in/sub/loop").symlink_to("..")
    plan = plan_jobs([Path("in")], "in/out", COMPRESS, recursive=True)
    assert outputs(plan) == ["in/out/a.pcai", "in/out/sub/a.pcai"]


@pytest.mark.parametrize(
    ("output", "expected"),
    [("x.pcai", "x.pcai"), ("new", "new/a.pcai"), ("v1.0/", "v1.0/a.pcai"), (".", "a.pcai")],
)
def test_one_output_is_a_file_if_it_has_a_suffix(output, expected):
    assert outputs(plan_jobs(touch("in/a.png"), output, COMPRESS)) == [expected]


def test_several_outputs_need_a_folder():
    with pytest.raises(SettingError, match="must be a folder"):
        plan_jobs(touch("a.png", "b.png"), "x.pcai", COMPRESS)


@pytest.mark.parametrize(
    "names",
    [("a.png", "a.jpg"), ("x/a.png", "y/a.png"), ("a.png", "A.tif"), ("é.png", "e\u0301.tif")],
)
@pytest.mark.parametrize("naming", [COMPRESS, DENOISE])
def test_inputs_that_share_an_output_are_refused(names, naming):
    with pytest.raises(SettingError, match="would both be written"):
        plan_jobs(touch(*names), "out", naming)
    assert not Path("out").exists()


def test_a_file_given_twice_is_done_once():
    touch("in/a.png")
    plan = plan_jobs([Path("in"), Path("in/a.png").absolute()], None, COMPRESS)
    assert len(plan.jobs) == 1


def test_an_earlier_runs_outputs_are_not_taken_as_inputs():
    touch("in/a.png", "in/a.denoised.tif", "in/b.png")
    plan = plan_jobs([Path("in")], None, DENOISE, skip_existing=True)
    assert [job.name for job in plan.skipped] == ["in/a.png"]
    assert [job.name for job in plan.jobs] == ["in/b.png"]


def test_skipping_needs_every_output():
    touch("a.k5.pcai", "a.k9.pcai", "b.k5.pcai")
    naming = Naming([".k5.pcai", ".k9.pcai"])
    plan = plan_jobs(touch("a.png", "b.png"), None, naming, skip_existing=True)
    assert [job.name for job in plan.jobs] == ["b.png"]


def test_force_never_reaches_another_jobs_input():
    first, _ = plan_jobs(touch("a.png", "a.denoised.png"), None, DENOISE, force=True).jobs
    with pytest.raises(FileError, match="is an input"):
        first.output(".denoised.png")


@pytest.mark.parametrize("link", [Path.symlink_to, Path.hardlink_to])
def test_force_never_reaches_an_input_through_a_link(link):
    inputs = touch("a.png", "b.png")
    link(Path("a.pcai"), "b.png")
    first, _ = plan_jobs(inputs, None, COMPRESS, force=True).jobs
    with pytest.raises(FileError, match="is an input"):
        first.output(".pcai")


def test_a_folder_without_pictures_is_a_failure():
    touch("in/sub/a.png")
    (failure,) = plan_jobs([Path("in")], None, COMPRESS).failures
    assert "--recursive" in failure.error


def test_a_folder_gives_an_envi_pair_once_and_no_other_hdr():
    touch("in/cube.hdr", "in/cube.img", "in/sky.hdr")
    Path("in/cube.hdr").write_text("ENVI\n")
    plan = plan_jobs([Path("in")], None, COMPRESS)
    assert (outputs(plan), plan.ignored) == (["in/cube.pcai"], {Path("in/sky.hdr")})
