"""A figure laid out in inches from its top left corner, in the one style that all reports share.

Placing panels by hand keeps pictures of any shape aligned, and spares matplotlib's layout passes.
"""

import io
import struct
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple

import imagecodecs
import numpy as np
from matplotlib import colormaps, font_manager, style, ticker
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.image import BboxImage
from matplotlib.patches import Rectangle
from matplotlib.text import Text
from matplotlib.transforms import Affine2D, Bbox, TransformedBbox
from PIL import Image

from pcaimage.files.formats import png_chunks
from pcaimage.picture.hushing import hushed
from pcaimage.reports.palette import FAINT, INK, MUTED

WIDTH = 13.4  # that of a 16:9 slide
MARGIN = 0.35
INNER = WIDTH - 2 * MARGIN
GAP = 0.1
THINNEST = 0.12  # a picture that would be thinner is stretched to this
DPI = 150
_LINE_LETTERS = 150
_PNG_HEAD_BYTES, _METRES_PER_INCH = 33, 0.0254

_FONT = "DejaVu Sans"  # ships with matplotlib, so the layout is the same everywhere
_STYLE: dict[Any, Any] = {
    "font.family": _FONT,
    "font.size": 11,
    "text.color": INK,
    "text.parse_math": False,  # a file may be called "$5 and $6.png"
    "axes.edgecolor": MUTED,
    "axes.labelcolor": INK,
    "axes.titlesize": 12,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "axes.titlepad": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e8ebef",
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "xtick.labelsize": 10,
    "ytick.labelsize": 10,
    "lines.linewidth": 1.8,
    "lines.markersize": 5,
    "legend.fontsize": 10,
    "legend.edgecolor": "none",
    "legend.framealpha": 0.85,
    "pdf.fonttype": 42,
    "svg.hashsalt": "pcaimage",  # with no dates either, the same command gives the same bytes
}
_UNDATED: dict[str, dict[str, None]] = {".svg": {"Date": None}, ".pdf": {"CreationDate": None}}


class Rect(NamedTuple):
    x: float
    y: float
    width: float
    height: float

    @property
    def right(self) -> float:
        return self.x + self.width

    @property
    def bottom(self) -> float:
        return self.y + self.height

    @property
    def middle(self) -> float:
        return self.x + self.width / 2

    def columns(self, count: int, gap: float = GAP) -> list["Rect"]:
        width = (self.width - gap * (count - 1)) / count
        return [self._replace(x=self.x + (width + gap) * i, width=width) for i in range(count)]

    def fitted(self, aspect: float) -> "Rect":
        """The largest part with this width over height, centred at the top; never a hairline."""
        width = max(min(self.width, self.height * aspect), min(self.width, THINNEST))
        height = max(min(self.height, self.width / aspect), min(self.height, THINNEST))
        return Rect(self.middle - width / 2, self.y, width, height)


class Sheet:
    """Grows downwards: `take` hands out the next band of the page."""

    def __init__(self, title: str, subtitle: str, picture_dpi: int) -> None:
        self.figure = Figure((WIDTH, 1), DPI)
        self._picture_dpi = picture_dpi
        self._bottom = MARGIN
        self._inches = self.figure.dpi_scale_trans
        # Everything is placed against the top edge, which moves when the height is settled.
        self._from_top = Affine2D().scale(1, -1)
        self.place = self._from_top + self._inches
        self._axes: list[tuple[Axes, Rect]] = []
        self.text(MARGIN, self.take(0.38).y, shortened(title, 76), size=17, weight="bold")
        self.text(MARGIN, self.take(0.36).y, subtitle, color=MUTED)

    def take(self, height: float) -> Rect:
        self._bottom += height
        return Rect(MARGIN, self._bottom - height, INNER, height)

    def heading(self, title: str, remark: str = "") -> None:
        top = self.take(0.46).y + 0.14
        self.text(MARGIN, top, title, size=12, weight="bold")
        self.text(WIDTH - MARGIN, top + 0.02, remark, size=10, color=MUTED, ha="right")

    def text(self, x: float, y: float, text: str, **look: Any) -> None:
        look.setdefault("va", "top")
        self.figure.text(x, y, text, transform=self.place, **look)

    def picture(self, rect: Rect, image: Image.Image, edge: str = FAINT, colours: str = "") -> None:
        """Enlarged pixels stay square. `colours` names a colour map for a grey image."""
        width, height = (max(1, round(side * self._picture_dpi)) for side in rect[2:])
        blocky = width >= 2 * image.width or height >= 2 * image.height
        resampling = Image.Resampling.NEAREST if blocky else Image.Resampling.BICUBIC
        corners = Bbox.from_bounds(*rect)
        artist = BboxImage(TransformedBbox(corners, self.place), interpolation="nearest")
        image = image.resize((width, height), resampling)
        pixels = np.asarray(image if colours else image.convert("RGBA"))
        artist.set_data(colormaps[colours](pixels, bytes=True) if colours else pixels)
        self.figure.add_artist(artist)
        self.frame(rect, edge, 0.6 if edge == FAINT else 1.6)

    def frame(self, rect: Rect, colour: str, thickness: float) -> None:
        look: dict[str, Any] = {"fill": False, "edgecolor": colour, "linewidth": thickness}
        self.figure.add_artist(Rectangle(rect[:2], *rect[2:], transform=self.place, **look))

    def axes(self, rect: Rect, **options: Any) -> Axes:
        axes = self.figure.add_axes((0, 0, 1, 1), **options)
        self._axes.append((axes, rect))
        return axes

    def chart(self, cell: Rect, title: str, xlabel: str, ylabel: str) -> Axes:
        """Axes that stay inside `cell` with their title and labels."""
        rect = Rect(cell.x + 0.8, cell.y + 0.45, cell.width - 0.9, cell.height - 1.0)
        return self.axes(rect, title=title, xlabel=xlabel, ylabel=ylabel)

    def finish(self) -> Figure:
        height = round((self._bottom + MARGIN / 2) * DPI) / DPI
        self.figure.set_size_inches(WIDTH, height)
        self._from_top.translate(0, height)
        for axes, rect in self._axes:
            left, bottom = rect.x / WIDTH, 1 - rect.bottom / height
            axes.set_position((left, bottom, rect.width / WIDTH, rect.height / height))
        legends = [legend for axes, _ in self._axes if (legend := axes.get_legend())]
        ticks = [label for axes, _ in self._axes for label in axes.yaxis.majorTicks]
        _lend_fonts(
            [
                *self.figure.texts,
                *(text for axes, _ in self._axes for text in axes.texts),
                *(text for legend in legends for text in legend.get_texts()),
                *(tick.label1 for tick in ticks),
            ]
        )
        return self.figure


class Drawing(NamedTuple):
    """A figure that is drawn on demand, whatever the user's own matplotlib settings."""

    title: str
    subtitle: str
    draw: Callable[[Sheet], None]
    conclusion: str = ""

    def figure(self, dpi: int = DPI) -> Figure:
        with _own_style():
            sheet = Sheet(self.title, self.subtitle, dpi)
            self.draw(sheet)
            for line in textwrap.wrap(self.conclusion, _LINE_LETTERS):
                sheet.text(MARGIN, sheet.take(0.24).y + 0.06, line)
            return sheet.finish()

    def rendered(self, suffix: str) -> bytes:
        """The bytes of a PNG, SVG or PDF file."""
        file = io.BytesIO()
        # Vector files are zoomed and printed, so their pictures get more pixels.
        dpi = DPI if suffix == ".png" else DPI * 3 // 2
        with _own_style():
            if suffix == ".png":
                return _as_png(self.figure(dpi))
            self.figure(dpi).savefig(file, format=suffix[1:], dpi=dpi, metadata=_UNDATED[suffix])
        return file.getvalue()


def _as_png(figure: Figure) -> bytes:
    """One fixed filter suits a chart, and takes half the time of matplotlib's search for one."""
    canvas, file = FigureCanvasAgg(figure), io.BytesIO()
    canvas.draw()
    coded = imagecodecs.png_encode(
        np.asarray(canvas.buffer_rgba()), level=2, filter=imagecodecs.PNG.FILTER.UP
    )
    file.write(coded[:_PNG_HEAD_BYTES])
    png_chunks.put(file, "pHYs", struct.pack(">IIB", *[round(DPI / _METRES_PER_INCH)] * 2, 1))
    return file.getvalue() + coded[_PNG_HEAD_BYTES:]


@contextmanager
def _own_style() -> Iterator[None]:
    with style.context(["default", _STYLE]), hushed():  # about letters that no font has
        yield


def shortened(text: str, most: int) -> str:
    """Both ends of a long name, which tell more than its start alone."""
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"


def log_axis(axes: Axes, which: str, values: Sequence[float] | np.ndarray, unit: str = "") -> None:
    """A logarithmic scale over these values, labelled in plain numbers where they are short."""
    axes.set(**{f"{which}scale": "log"})
    axis = axes.xaxis if which == "x" else axes.yaxis
    decades = np.log10(np.max(values) / np.min(values))
    if decades < 0.7:
        axis.set_major_locator(ticker.MaxNLocator(5, steps=[1, 2, 5, 10]))
    else:
        steps = (1, 2, 5) if decades < 2.7 else (1,)
        axis.set_major_locator(ticker.LogLocator(subs=steps, numticks=7))
    axis.set_minor_locator(ticker.NullLocator())
    is_plain = bool(unit) or (np.min(values) > 1e-3 and np.max(values) < 2e4)
    axis.set_major_formatter(lambda value, _: f"{value:,g}{unit}" if is_plain else _power(value))


def k_axis(axes: Axes, ks: Sequence[float] | np.ndarray) -> None:
    """Whole numbers along x, on a logarithmic scale where small k would otherwise be crowded."""
    if max(ks) > 24 * min(ks):
        log_axis(axes, "x", ks)
    else:
        axes.xaxis.set_major_locator(
            ticker.MaxNLocator(7, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1)
        )


def _power(value: float) -> str:
    raised = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
    mantissa, exponent = f"{value:.3e}".split("e")
    factor = "" if float(mantissa) == 1 else f"{float(mantissa):g}·"
    return f"{factor}10{str(int(exponent)).translate(raised)}"


def _lend_fonts(texts: Iterable[Text]) -> None:
    """Names in scripts that our font lacks borrow from an installed font that has them."""
    for text in texts:
        lenders = {_family_with(letter) for letter in text.get_text() if not letter.isascii()}
        text.set_fontfamily([_FONT, *sorted(lenders - {_FONT})])


@cache
def _family_with(letter: str) -> str:
    fonts = sorted(font_manager.fontManager.ttflist, key=lambda f: (f.name != _FONT, f.fname))
    for font in fonts:
        usable = font.weight == 400 and font.style == "normal" and "Last Resort" not in font.name
        if usable and font_manager.get_font(font.fname).get_char_index(ord(letter)):
            return font.name
    return _FONT
