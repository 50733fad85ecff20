"""Tables and pictures for docs/validation.md, each of which is replaced in place."""

import re
from contextlib import contextmanager
from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.common import table

PAGE = Path(__file__).parents[2] / "docs" / "validation.md"
OURS, THEIRS, EXACT = "#0072b2", "#d55e00", "#222222"


def publish(name, header, rows):
    text = table(header, rows)
    print(f"{name}\n{text}\n", flush=True)
    pattern = rf"(<!-- {name} -->\n).*?(<!-- end -->)"
    PAGE.write_text(
        re.sub(pattern, lambda m: f"{m[1]}\n{text}\n\n{m[2]}", PAGE.read_text("utf-8"), flags=re.S), "utf-8"
    )


@contextmanager
def picture(name, rows=1, columns=1, height=3.0):
    figure = Figure(figsize=(8, height), layout="constrained")
    panels = figure.subplots(rows, columns, squeeze=False).ravel()
    yield panels
    for axes in panels:
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
    (PAGE.parent / "pictures").mkdir(exist_ok=True)
    figure.savefig(PAGE.parent / "pictures" / f"{name}.png", dpi=100)
