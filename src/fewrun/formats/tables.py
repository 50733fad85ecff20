"""Delimited text as people save it: any usual separator, titles, comments and empty rows."""

import csv
import io
import re
from dataclasses import dataclass
from pathlib import Path

from fewrun.errors import InputError
from fewrun.formats.files import read_text

MAX_BYTES = 20_000_000


@dataclass(frozen=True)
class Row:
    line: int  # in the file, from 1
    cells: tuple[str, ...]  # stripped


def read_rows(path: Path) -> list[Row]:
    """Every row that holds something, without comments and without columns that are empty throughout."""
    text = read_text(path, MAX_BYTES)
    try:
        # Titles and decimal commas mislead csv.Sniffer. The separator is the one that splits the most
        # rows; a comma or a blank loses a tie, since those also stand inside values.
        rows = max((_split(text, separator) for separator in "\t;|, "), key=_rows_with_several_cells)
    except csv.Error as error:
        raise InputError(f"{path}: is not a table ({error}); save it as CSV") from None
    used = sorted({column for row in rows for column, cell in enumerate(row.cells) if cell})
    return [Row(row.line, tuple(row.cells[c] if c < len(row.cells) else "" for c in used)) for row in rows]


def _split(text: str, separator: str) -> list[Row]:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    rows = (Row(reader.line_num, tuple(cell.strip().strip("\0") for cell in cells)) for cells in reader)
    return [row for row in rows if any(row.cells) and not re.match(r"#.|sep=", row.cells[0])]


def _rows_with_several_cells(rows: list[Row]) -> int:
    """Only rows with a number count: the words of a title say nothing about the separator."""
    return sum(sum(map(bool, r.cells)) > 1 and any(as_number(c) is not None for c in r.cells) for r in rows)


def as_number(cell: str) -> float | None:
    """The number in a cell, with a decimal point or comma, or None."""
    if re.fullmatch(r"[-+]?(\d+([.,]\d+|\.)?|[.,]\d+)([eE][-+]?\d+)?", cell):
        return float(cell.replace(",", "."))
    return None
