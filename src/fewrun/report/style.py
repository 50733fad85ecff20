"""The look that all pictures share. Nothing here touches pyplot or Matplotlib's settings."""

import io
import warnings
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

BLUE, ORANGE, GREY, INK = "#0072b2", "#d55e00", "#8a929b", "#1c2530"  # the first two: Okabe and Ito's
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}  # for any text that a user may have written
WIDTH = 4.6  # inches: small, so that the type is still legible on a phone
DOTS_PER_INCH = 170


def panel(horizontal: str, vertical: str, height: float = 3.3) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(WIDTH, height), layout="constrained")
    axes = figure.add_subplot()
    axes.spines[["top", "right"]].set_visible(False)
    name_axes(axes, horizontal, vertical)
    return figure, axes


def name_axes(axes: Axes, horizontal: str, vertical: str) -> None:
    axes.set_xlabel(horizontal, color=INK, wrap=False, **LITERAL)
    axes.set_ylabel(vertical, color=INK, wrap=False, **LITERAL)
    axes.tick_params(labelsize=9, color=GREY, labelcolor=INK)
    axes.spines[:].set_color(GREY)
    axes.locator_params(nbins=6)


def png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        # The page's captions repeat every name, in the reader's own fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(buffer, format="png", dpi=DOTS_PER_INCH, facecolor="white", bbox_inches="tight")
    return buffer.getvalue()
