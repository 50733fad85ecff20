"""The studies that ship with fewrun."""

from pathlib import Path

from fewrun.errors import InputError, suggest

_FOLDER = Path(__file__).parents[1] / "examples"


def examples() -> dict[str, str]:
    """Each example's first line, by name."""
    return {path.stem: path.read_text("utf-8").splitlines()[0].lstrip("# ") for path in sorted(_FOLDER.glob("*.toml"))}


def example_path(name: str) -> Path:
    if name not in (known := examples()):
        raise InputError(f"there is no example '{name}'; {suggest(name, known)}")
    return _FOLDER / f"{name}.toml"


def copy_example(name: str, folder: Path) -> Path:
    """Never over a file that differs from the example."""
    source = example_path(name)
    target, content = folder / source.name, source.read_bytes()
    if target.exists() and target.read_bytes() != content:
        raise InputError(f"{target}: exists already and would be lost; choose another folder")
    folder.mkdir(parents=True, exist_ok=True)
    target.write_bytes(content)
    return target
