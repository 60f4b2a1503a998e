"""Saves text from the screen, for terminals that have no clipboard."""

from pathlib import Path

from analyses.base.errors import TraceError, advice_for
from analyses.base.folders import hand_over
from analyses.export.files import is_inside


def save_new(trace_path: Path, name: str, text: str) -> Path:
    """No file is ever replaced, and none is left half written."""
    try:
        path = Path(name).expanduser().absolute()
        if is_inside(trace_path, path):
            raise TraceError("that is inside a trace; give a path elsewhere, such as ~/finding.txt")
        _write_new(path, text + "\n")
    except FileExistsError:
        raise TraceError("that file exists; choose another name") from None
    except OSError as error:
        raise TraceError(f"cannot write it: {error.strerror}; {advice_for(error, 'path')}") from None
    except (RuntimeError, ValueError) as error:  # an unknown ~user, or a NUL
        raise TraceError(f"that is not a path: {error}") from None
    return path


def _write_new(path: Path, text: str) -> None:
    file = path.open("x", encoding="utf-8", errors="replace")
    try:
        with file:
            file.write(text)
        hand_over(path)
    except OSError:
        path.unlink()
        raise
