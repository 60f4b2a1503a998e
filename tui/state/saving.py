"""Saves text from the screen, for terminals that have no clipboard."""

from collections.abc import Sequence
from pathlib import Path

from analyses.base.errors import TraceError, advice_for
from analyses.export.files import create, is_inside
from analyses.export.readers import hand_to_reader, widest_mode


def save_new(trace_path: Path, name: str, text: str, sources: Sequence[Path]) -> Path:
    """No file is ever replaced, and none is left half written."""
    try:
        path = Path(name).expanduser().absolute()
        if is_inside(trace_path, path):
            raise TraceError("that is inside a trace; give a path elsewhere, such as ~/finding.txt")
        _write_new(path, text + "\n", sources)
    except FileExistsError:
        raise TraceError("that file exists; choose another name") from None
    except OSError as error:
        raise TraceError(f"cannot write it: {error.strerror}; {advice_for(error, 'path')}") from None
    except (RuntimeError, ValueError) as error:  # an unknown ~user, or a NUL
        raise TraceError(f"that is not a path: {error}") from None
    return path


def _write_new(path: Path, text: str, sources: Sequence[Path]) -> None:
    file = create(path, widest_mode(path, sources))
    try:
        with file:
            file.write(text.encode(errors="replace"))
        hand_to_reader(path, sources)
    except OSError:
        path.unlink()
        raise
