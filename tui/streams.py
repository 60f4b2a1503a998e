"""Standard input, output and error, whatever state the process finds them in."""

import io
import os
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

INPUT, OUTPUT, ERRORS = 0, 1, 2


class _Forgiving(io.FileIO):
    """Drops what cannot be written. A lost warning must not cost the report, or change the exit status."""

    def write(self, data: "ReadableBuffer", /) -> int:
        try:
            return os.write(self.fileno(), data)
        except OSError:
            return memoryview(data).nbytes


def prepare_streams() -> None:
    """Afterwards all three exist, any text can be printed, and writing to standard error cannot fail.

    A closed one is opened on the null device, or the next file to be opened would get its number. That is for
    reading only, so that writing a report to a closed output is still an error.
    """
    for number, stream in ((INPUT, sys.stdin), (OUTPUT, sys.stdout), (ERRORS, sys.stderr)):
        if stream is None:
            _point_at_nothing(number, os.O_RDONLY)
    sys.stdin = sys.stdin or os.fdopen(INPUT, closefd=False)
    sys.stdout = sys.stdout or os.fdopen(OUTPUT, "w", closefd=False)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    errors = io.BufferedWriter(_Forgiving(ERRORS, "w", closefd=False))
    sys.stderr = io.TextIOWrapper(errors, sys.stdout.encoding, errors="replace", line_buffering=True)


def disconnect(number: int) -> None:
    """From now on the stream gives nothing, and takes anything at once."""
    _point_at_nothing(number, os.O_RDWR)


def _point_at_nothing(number: int, mode: int) -> None:
    nothing = os.open(os.devnull, mode)
    if nothing != number:
        os.dup2(nothing, number)
        os.close(nothing)
