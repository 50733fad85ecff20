"""The look that all charts share. Nothing here touches pyplot or Matplotlib's settings."""

import textwrap
import warnings
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from PIL import Image, ImageChops

from fewrun.analyses.wording import rescaled
from fewrun.model import Array
from fewrun.report.canvas import GREY, INK

BLUE, ORANGE = "#0072b2", "#d55e00"  # Okabe and Ito's
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}  # for any text that a user may have written
WIDTH = 4.6  # inches: small, so that the type is still legible on a phone
DOTS_PER_INCH = 170
FEW_POINTS = 30  # a curve with no more than these shows each one
_ROOM = 0.9  # inches
_MARGIN = 12  # pixels


def panel(horizontal: str, vertical: str, height: float = 3.3) -> tuple[Figure, Axes]:
    """Axes with room all round for their labels, which `drawn` trims: far quicker than solving for a layout."""
    figure = Figure(figsize=(WIDTH + 2 * _ROOM, height + 2 * _ROOM))
    inches = np.array([_ROOM + 0.7, _ROOM + 0.5, WIDTH - 0.8, height - 0.7])
    left, bottom, across, up = inches / np.tile(figure.get_size_inches(), 2)
    axes = figure.add_axes((left, bottom, across, up))
    axes.spines[["top", "right"]].set_visible(False)
    name_axes(axes, horizontal, vertical)
    return figure, axes


def name_axes(axes: Axes, horizontal: str, vertical: str) -> None:
    axes.set_xlabel(horizontal, color=INK, wrap=False, **LITERAL)
    axes.set_ylabel(vertical, color=INK, wrap=False, **LITERAL)
    axes.tick_params(labelsize=9, color=GREY, labelcolor=INK)
    axes.spines[:].set_color(GREY)
    axes.locator_params(nbins=6)
    axes.set_title("", y=1)  # a fixed place saves measuring every label to find one


def scaled(name: str, unit: str, values: Array) -> tuple[float, str]:
    """A power of 1000 to divide `values` by, and the axis title that says so."""
    largest = float(np.max(np.abs(values), initial=0, where=np.isfinite(values)))
    factor, unit = (1.0, unit) if unit.startswith("dB") else rescaled(unit, largest)
    return factor, textwrap.fill(f"{name} ({unit})" if unit else name, 40, max_lines=3)


def line_style(points: int) -> str:
    return ".-" if points <= FEW_POINTS else "-"


def legend(axes: Axes, title: str | None = None, height: float = 1.0) -> None:
    """Above the axes, of whatever has a label."""
    if count := len(axes.get_legend_handles_labels()[1]):
        spacing: dict[str, Any] = {"handlelength": 1.3, "handletextpad": 0.4, "columnspacing": 1.1, "frameon": False}
        box = axes.legend(
            loc="lower center", bbox_to_anchor=(0.5, height), ncols=count if count < 5 else 3, fontsize=9, **spacing
        )
        box.set_title(textwrap.shorten(title or "", 60))
        box.get_title().set(fontsize=9, **LITERAL)


def colour_bar(axes: Axes, colours: ScalarMappable, title: str, extend: str = "neither") -> None:
    """To the right of the axes, which give up the room."""
    box = axes.get_position(original=True)
    axes.set_position((box.x0, box.y0, 0.84 * box.width, box.height))
    bar = axes.figure.colorbar(colours, cax=axes.inset_axes((1.04, 0, 0.045, 1)), extend=extend)
    bar.set_label(title, fontsize=9, color=INK, **LITERAL)
    bar.ax.tick_params(labelsize=9, color=GREY, labelcolor=INK)
    bar.ax.spines[:].set_color(GREY)


def drawn(figure: Figure) -> Image.Image:
    """Drawn once, and cut down to its content."""
    figure.set(dpi=DOTS_PER_INCH, facecolor="white")
    canvas = FigureCanvasAgg(figure)
    with warnings.catch_warnings():
        # The page's captions repeat every name, in the reader's own fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        canvas.draw()
    image = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
    left, top, right, bottom = ImageChops.invert(image).getbbox() or (0, 0, 1, 1)
    box = (
        max(left - _MARGIN, 0),
        max(top - _MARGIN, 0),
        min(right + _MARGIN, image.width),
        min(bottom + _MARGIN, image.height),
    )
    return image.crop(box)
