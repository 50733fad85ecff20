"""The files of an output folder. Each is replaced whole, so that a reader never meets half of one."""

import csv
import io
import json
import os
from collections.abc import Sequence
from pathlib import Path

from fewrun.analyses.result import Result, RunRow
from fewrun.errors import FewrunError, InputError
from fewrun.model import Description
from fewrun.report import page, slices
from fewrun.report.style import png

_FORMULA_STARTS = ("=", "+", "-", "@")


def write(result: Result, folder: Path, title: str) -> None:
    """Write result.json, runs.csv and report.html. The numbers go first, since they cost the most."""
    content = json.dumps(result.to_dict(), indent=2, ensure_ascii=False, allow_nan=False) + "\n"
    _replace(Path(folder, "result.json"), content.encode())
    _replace(Path(folder, "runs.csv"), _runs_csv(result.table).encode())
    _replace(Path(folder, "report.html"), page.render(result, title).encode(errors="replace"))


def draw_scene(description: Description, path: Path) -> None:
    """Write the slices through the model's materials as one PNG."""
    if not description.slices:
        raise InputError("this model has no scene to draw")
    _replace(Path(path), png(slices.scene(description.slices)))


def _replace(path: Path, content: bytes) -> None:
    temporary = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with temporary.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise FewrunError(
            f"{path}: cannot be written ({error.strerror}); check the folder's permissions and free space, "
            "and close the file in other programs"
        ) from error


def _runs_csv(rows: Sequence[RunRow]) -> str:
    outputs = [_real_columns(row) for row in rows]
    input_names = list(dict.fromkeys(name for row in rows for name in row.inputs))
    output_names = list(dict.fromkeys(name for columns in outputs for name in columns))
    header = ["run", "status", "error"]
    for role, names in (("input", input_names), ("output", output_names)):
        for name in names:
            header.insert(-2, _as_text(f"{name} ({role})" if name in header else name))
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(header)
    for number, (row, columns) in enumerate(zip(rows, outputs, strict=True), start=1):
        values = [*map(row.inputs.get, input_names), *map(columns.get, output_names)]
        writer.writerow([number, *values, "done" if row.error is None else "failed", _as_text(row.error or "")])
    return text.getvalue()


def _real_columns(row: RunRow) -> dict[str, float]:
    columns: dict[str, float] = {}
    for name, value in row.outputs.items():
        if isinstance(value, complex):
            columns |= {f"{name}.real": value.real, f"{name}.imag": value.imag}
        else:
            columns[name] = value
    return columns


def _as_text(cell: str) -> str:
    """One line that a spreadsheet will not take for a formula."""
    cell = " ".join(cell.split())
    return f"'{cell}" if cell.startswith(_FORMULA_STARTS) else cell
