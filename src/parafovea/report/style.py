"""One look for every plot: journal column widths, colours safe for colour blindness, editable PDF text."""

import io
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from warnings import catch_warnings, filterwarnings

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from parafovea.compute.arrays import Floats
from parafovea.compute.forks import can_fork
from parafovea.compute.parallel import parallel_map

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#555555", "#000000")
DASHES = ("-", "--", ":", "-.")
PANEL_INCHES = (3.5, 2.7)
_STYLE: Any = {
    "font.family": ["STIXGeneral", "DejaVu Sans"],  # both come with Matplotlib; the first embeds far faster
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.titley": 1.0,  # or every drawing measures all ticks again, to place the title
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "lines.linewidth": 1.3,
    "lines.markersize": 3.5,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "pdf.fonttype": 42,
    "text.parse_math": False,  # users' names stay text
}


@contextmanager
def house_style() -> Iterator[None]:
    """Make and save figures inside this."""
    with matplotlib.rc_context(_STYLE), catch_warnings():
        filterwarnings("ignore", message="Glyph .* missing from")
        yield


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def panels(count: int, *, columns: int = 2, inches: tuple[float, float] = PANEL_INCHES) -> tuple[Figure, list[Axes]]:
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    figure = Figure((inches[0] * columns, inches[1] * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


def legend_below(figure: Figure, *, columns: int) -> None:
    """One legend for all panels, where it cannot be taken for data."""
    entries = {text: line for axes in figure.axes for line, text in zip(*axes.get_legend_handles_labels(), strict=True)}
    figure.legend(entries.values(), entries, loc="outside lower center", ncols=columns)


def log_scale(axes: Axes, which: str) -> None:
    """Logarithmic axes ("x", "y" or "xy") with plain numbers on them. Call it after plotting."""
    for name in which:
        getattr(axes, f"set_{name}scale")("log")
        axis, (low, high) = getattr(axes, f"{name}axis"), getattr(axes, f"get_{name}lim")()
        decades = math.log10(high / low)
        axis.set_major_locator(LogLocator(subs=range(1, 10) if decades < 0.7 else (1, 2, 5) if decades < 3 else (1,)))
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        axis.set_minor_formatter(NullFormatter())


def picture(axes: Axes, image: Floats, title: str, *, limits: Sequence[float], aspect: float = 1.0) -> None:
    axes.imshow(image, cmap="gray", vmin=limits[0], vmax=limits[1], aspect=aspect, interpolation="none")
    axes.set_title(title, fontsize=8.5)
    axes.set_axis_off()


def values(numbers: Sequence[float | None]) -> Floats:
    """With NaN, which plots leave out, for None."""
    return np.array(numbers, np.float64)


def _render(figure: Figure) -> dict[str, bytes]:
    """PNG at 300 dpi, and PDF."""
    png, pdf = io.BytesIO(), io.BytesIO()
    if layout := figure.get_layout_engine():
        layout.execute(figure)
        figure.set_layout_engine(None)  # or each format would be drawn twice
    figure.savefig(png, format="png", dpi=300, pil_kwargs={"compress_level": 2})
    figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return {"png": png.getvalue(), "pdf": pdf.getvalue()}


def render_all(figures: Sequence[Figure], workers: int | None) -> list[dict[str, bytes]]:
    """The largest are begun first. Matplotlib is not safe on threads."""
    order = sorted(figures, key=lambda figure: -len(figure.axes))
    rendered = parallel_map(_render, order, workers=workers if can_fork() else 1, forks=True)
    by_figure = dict(zip(order, rendered, strict=True))
    return [by_figure[figure] for figure in figures]
