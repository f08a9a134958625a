"""CPU time and peak memory of reading and writing large files, beside the plain library call.

Each case runs in a process of its own, so its time includes start-up. The files, about 4 GB, go
to the temporary folder.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

PHOTO = """
import numpy as np
from PIL import Image
tile = np.asarray(Image.open({sample!r}).convert("RGB"))
pad = [(0, max(0, {side} - n)) for n in tile.shape[:2]] + [(0, 0)]
photo = Image.fromarray(np.pad(tile, pad, "wrap")[:{side}, :{side}])
photo.save("photo.png", compress_level=1)
photo.save("photo.tif")
photo.save("photo.jpg", quality=90)
exif = Image.Exif()
exif[274] = 6
photo.save("turned.jpg", quality=90, exif=exif)
"""
CUBE = """
import numpy as np, tifffile
tile = np.random.default_rng(0).integers(0, 256, (100, 2000, 100), np.uint16)
cube = np.lib.format.open_memmap("cube.npy", "w+", np.uint16, ({rows}, 2000, 100))
for top in range(0, len(cube), 100):
    cube[top : top + 100] = tile
options = dict(photometric="minisblack", compression="zstd")
tifffile.imwrite("tiled.tif", cube, planarconfig="contig", tile=(256, 256), **options)
tifffile.imwrite("planar.tif", np.moveaxis(cube, 2, 0), planarconfig="separate", **options)
"""
SCIENCE = """
import nibabel, numpy as np
from astropy.io import fits
from spectral.io import envi
cube = np.random.default_rng(0).normal(2000, 30, (100, 1000, 1000)).astype(np.uint16)
fits.writeto("cube.fits", cube)
for name in "cube.nii", "cube.nii.gz":
    nibabel.Nifti1Image(cube.T, np.eye(4)).to_filename(name)
envi.save_image("cube.hdr", np.moveaxis(cube, 0, 2), interleave="bil")
"""
OURS = "from pcaimage import files; page = files.read_picture({0!r})"
PILLOW = (
    "import numpy as np; from PIL import Image, ImageOps; Image.MAX_IMAGE_PIXELS = None;"
    "image = Image.open({0!r}); ImageOps.exif_transpose(image, in_place=True);"
    "page = np.asarray(image); del image"
)
PILLOW_WRITE = "; Image.fromarray(page).save({1!r}, quality=95, subsampling=0)"
TIFFFILE = "import tifffile; page = tifffile.imread({0!r})"
NUMPY = "import numpy as np, tifffile; page = np.load({0!r})"
TIFFFILE_WRITE = (
    "; tifffile.imwrite({1!r}, page, compression='zlib', predictor=True,"
    " photometric='minisblack', planarconfig='contig')"
)
OURS_COPY = "from pcaimage import files; files.map_pages({0!r}, {1!r}, lambda p: p, force=True)"
ASTROPY = "from astropy.io import fits; fits.writeto({1!r}, *fits.getdata({0!r}, header=True))"
NIBABEL = "import nibabel; nibabel.load({0!r}).to_filename({1!r})"
SPECTRAL = (
    "from spectral.io import envi;"
    "envi.save_image({1!r}, envi.open({0!r}).open_memmap(), interleave='bil')"
)
SCIENCE_CASES: list[tuple[str, str | None, str]] = [
    ("cube.fits", "a.fits", ASTROPY),
    ("cube.nii", "a.nii", NIBABEL),
    ("cube.nii.gz", "a.nii.gz", NIBABEL),
    ("cube.hdr", "a.hdr", SPECTRAL),
]
PHOTO_CASES = [
    ("photo.png", None, PILLOW),
    ("photo.jpg", None, PILLOW),
    ("turned.jpg", None, PILLOW),
    ("photo.tif", "out.png", PILLOW + PILLOW_WRITE),
    ("photo.tif", "out.jpg", PILLOW + PILLOW_WRITE),
]
CUBE_CASES = [
    ("tiled.tif", None, TIFFFILE),
    ("planar.tif", None, TIFFFILE),
    ("cube.npy", "out.tif", NUMPY + TIFFFILE_WRITE),
]


def run(script: str, folder: str) -> str:
    """The CPU time and peak resident memory of a Python script, as two table cells."""
    process = subprocess.Popen([sys.executable, "-c", script], cwd=folder)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"failed: {script}")
    return f"{usage.ru_utime + usage.ru_stime:.2f} | {usage.ru_maxrss / 1000:.0f}"


def table(title: str, setup: str, cases: list[tuple[str, str | None, str]]) -> None:
    print(f"\n{title}\n\n| Read | Write | CPU s | Peak MB | Library, CPU s | Library, peak MB |")
    print("|---|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        run(setup, folder)
        for source, target, peer in cases:
            ours = OURS_COPY if target else OURS
            scripts = ours.format(source, target), peer.format(source, f"peer-{target}")
            cells = " | ".join(run(script, folder) for script in scripts)
            print(f"| {source} | {target or ''} | {cells} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument(
        "--part", choices=["small", "photo", "cube", "science"], help="default: all"
    )
    arguments = parser.parse_args()
    sample = str(min((arguments.data / "kodak").glob("*.*")).resolve())
    parts = {
        "small": ("A 0.4 MP photo", PHOTO.format(sample=sample, side=630), PHOTO_CASES),
        "photo": ("A 100 MP photo", PHOTO.format(sample=sample, side=10_000), PHOTO_CASES),
        "cube": ("A 1 GB cube of 100 bands", CUBE.format(rows=2500), CUBE_CASES),
        "science": ("A 200 MB cube of 100 planes", SCIENCE, SCIENCE_CASES),
    }
    for name, part in parts.items():
        if arguments.part in (None, name):
            table(*part)


if __name__ == "__main__":
    main()
