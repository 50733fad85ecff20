"""Users' files as bytes and text, with a size limit and errors that name the file."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fewrun.errors import InputError, at, suggest


@contextmanager
def opening(path: Path, limit: int) -> Iterator[None]:
    """Check that `path` is a file of at most `limit` bytes, and name it in errors raised inside."""
    with at(path):
        try:
            if not path.is_file():
                beside = [f.name for f in path.parent.glob(f"*{path.suffix}") if f.is_file()][:50]
                problem = "is a folder; name a file" if path.is_dir() else "no such file"
                raise InputError(f"{problem}; {suggest(path.name, beside)}" if beside else problem)
            if (size := path.stat().st_size) > limit:
                raise InputError(f"{size / 1e6:.0f} MB is over the limit of {limit / 1e6:.0f} MB")
            yield
        except OSError as error:
            raise InputError(f"cannot be read: {error.strerror or error}") from None


def read_text(path: Path, limit: int) -> str:
    from charset_normalizer import from_bytes

    with opening(path, limit):
        decoded = from_bytes(path.read_bytes()).best()
        if decoded is None:
            raise InputError("is not a text file; save it as plain text")
    return str(decoded)


def digest(*contents: bytes | memoryview) -> str:
    total = hashlib.sha256()
    for content in contents:
        total.update(content)
    return total.hexdigest()


def file_state(path: Path) -> tuple[int, int] | None:
    """A key for caches, which changes when the file does."""
    try:
        return path.stat().st_mtime_ns, path.stat().st_size
    except OSError:
        return None  # the reader says what is wrong
