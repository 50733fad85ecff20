"""Tables that give each label of a phantom its tissue."""

import re
from pathlib import Path

from fewrun.errors import InputError, at
from fewrun.formats.tables import Row, as_number, read_rows

_LABEL_TITLES = ("label", "id", "index", "number", "value")
_NAME_TITLES = ("tissue", "material", "name")


def read_labels(path: Path) -> dict[int, str]:
    """Names by label. Two columns need no header; among more, the header says which two count."""
    rows = read_rows(path)
    names: dict[int, str] = {}
    with at(path):
        first, label_column, name_column = _find_columns(rows)
        for row in rows[first:]:
            written, name = row.cells[label_column], row.cells[name_column]
            label = as_number(written)
            if label is None and (sum(map(bool, row.cells)) == 1 or row.cells == rows[first - 1].cells):
                continue  # a note, or the header again
            with at(f"line {row.line}"):
                if label is None or not label.is_integer():
                    raise InputError(f"the label '{written}' is not a whole number")
                if name and names.setdefault(int(label), name) != name:
                    raise InputError(f"label {written} is '{name}' and '{names[int(label)]}'; keep one")
    return names


def _find_columns(rows: list[Row]) -> tuple[int, int, int]:
    """The first row of data, the labels' column and the names' column."""
    for first, row in enumerate(rows):
        numbers = [c for c, cell in enumerate(row.cells) if as_number(cell) is not None]
        words = [c for c, cell in enumerate(row.cells) if cell and c not in numbers]
        if not (numbers and words):
            continue
        header = rows[first - 1].cells if first else ()
        label, name = _choose(numbers, header, _LABEL_TITLES), _choose(words, header, _NAME_TITLES)
        if label is None or name is None:
            raise InputError(
                f"line {row.line}: cannot tell which columns hold the label and the tissue; "
                "give them the headers 'label' and 'tissue'"
            )
        return first, label, name
    raise InputError("has no rows of a label and a tissue; write lines like '3,muscle'")


def _choose(columns: list[int], header: tuple[str, ...], titles: tuple[str, ...]) -> int | None:
    if len(columns) == 1:
        return columns[0]
    for title in titles if header else ():
        if len(found := [c for c in columns if title in re.findall(r"[a-z]+", header[c].lower())]) == 1:
            return found[0]
    return None
