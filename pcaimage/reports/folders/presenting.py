"""Checked files as rows, as a table, as a page and as a figure."""

from typing import TYPE_CHECKING, Any

from pcaimage.reports import pages, text
from pcaimage.reports.folders.checking import Checked
from pcaimage.wording import printable

if TYPE_CHECKING:
    from pcaimage.reports.sheet import Sheet

_KEYS = (
    "page",
    "pages",
    "detail_lost",
    "detail_added",
    "not_white",
    "psnr",
    "ssim",
    "turned",
    "input_bytes",
    "bytes",
)
_PRINTED_FILES = 20
_DRAWN_FILES = 6
_NOTES = [
    "Detail lost and added are shares of what stands out in the original, with lighting and grain "
    "left aside. Stains and borders that were rightly removed count too, so the order "
    "says where to look, not what is wrong.",
    "Of a cleaned page, the share that is not white counts as well: stains, and photographs too.",
    "A file of several pages is shown by its worst. The frame lies where most was lost or added.",
]


def record(checked: Checked) -> dict[str, Any]:
    _, original, result = checked.pair
    names = {"input": str(original), "result": result and str(result)}
    return names | {key: checked.figures.get(key) for key in _KEYS} | {"error": checked.problem}


def table(ranked: list[Checked]) -> list[str]:
    measured = [each for each in ranked if not each.problem]
    rows = [_spelled(each) for each in measured[:_PRINTED_FILES]]
    columns = [*dict.fromkeys(name for row in rows for name in row)]
    lines = text.aligned([columns, *([row.get(name, "-") for name in columns] for row in rows)])
    names = ["File", *(each.pair.name for each in measured)]
    lines = [f"{line}  {name}" for line, name in zip(lines, names, strict=False)] if rows else []
    return lines + [f"and {len(measured) - len(rows):,} better ones"] * (len(measured) > len(rows))


def page(ranked: list[Checked], title: str, summary: str) -> bytes:
    data = {"files": [*map(_entry, ranked)], "notes": [summary, *_NOTES]}
    return pages.assembled("folder", title, summary, data)


def draw(sheet: "Sheet", ranked: list[Checked]) -> None:
    """The worst files: each before and after, then the same for the place of most change."""
    from pcaimage.reports.sheet import shortened

    for checked in ranked[:_DRAWN_FILES]:
        sheet.heading(shortened(printable(checked.pair.name), 50), shortened(_caption(checked), 90))
        if shown := checked.shown:
            images = [*map(pages.image_at, shown.wholes + (shown.details or []))]
            aspect = min(image.width / image.height for image in images)
            for cell, image in zip(
                sheet.take(min(3.1 / aspect, 3.1)).columns(4), images, strict=False
            ):
                sheet.picture(cell.fitted(image.width / image.height), image)


def _spelled(checked: Checked) -> dict[str, str]:
    figures = checked.figures
    spelled = {
        "Detail lost": f"{figures['detail_lost']:.1%}",
        "Added": f"{figures['detail_added']:.1%}",
    }
    if figures["is_page"]:
        spelled["Not white"] = f"{figures['not_white']:.1%}"
    if figures["psnr"] is not None:
        spelled |= {"PSNR": text.decibels(figures["psnr"]), "SSIM": f"{figures['ssim']:.4f}"}
    if figures["bytes"]:
        spelled["Size, of the input"] = text.share(figures["bytes"] / figures["input_bytes"])
    if figures["pages"] > 1:
        spelled["Worst page"] = f"{figures['page']} of {figures['pages']:,}"
    return spelled


def _caption(checked: Checked) -> str:
    if checked.problem:
        return printable(checked.problem)
    figures = checked.figures
    ssim = "" if figures["ssim"] is None else f", SSIM {figures['ssim']:.3f}"
    dirt = f", {figures['not_white']:.1%} not white" if figures["is_page"] else ""
    return f"{figures['detail_lost']:.1%} lost, {figures['detail_added']:.1%} added{dirt}{ssim}"


def _entry(checked: Checked) -> dict[str, Any]:
    name, original, result = checked.pair
    entry = {"name": printable(name), "caption": _caption(checked)}
    if not (shown := checked.shown):
        remark = printable(f"{original}: {checked.problem}")
        return entry | {"remark": remark, "figures": {}, "scene": None, "sides": []}
    turned = checked.figures["turned"]
    names = (
        "Before" + (f", turned {abs(turned):.1f}\N{DEGREE SIGN} to match" if turned else ""),
        "After",
    )
    return entry | {
        "remark": printable(
            f"{original} \N{RIGHTWARDS ARROW} {result}" if result else str(original)
        ),
        "figures": _spelled(checked),
        "scene": {
            "whole": shown.whole._asdict(),
            "detail": shown.detail._asdict(),
            "reduction": shown.reduction,
            "opensWhole": True,
        },
        "sides": [
            {
                "name": side,
                "whole": shown.wholes[index],
                "detail": shown.details and shown.details[index],
            }
            for index, side in enumerate(names)
        ],
    }
