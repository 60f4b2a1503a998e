"""Errors that a user can act on. Each message names the cause and, where there is one, the next step."""

import errno
from pathlib import Path

SHORTAGES = {  # of the system, with what to do. No other path or permission would help
    errno.EMFILE: "raise `ulimit -n`",
    errno.ENFILE: "raise the sysctl fs.file-max",
    errno.ENOMEM: "free some memory",
}


def advice_for(error: OSError, choice: str) -> str:
    """What to do about a failed write. `choice` is what the user names the file with."""
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return f"free some space, or point the {choice} at another disk"
    return SHORTAGES.get(error.errno or 0, f"choose another {choice}")


class TraceError(Exception):
    """The trace, or what was asked of it, cannot be used."""


class MetadataError(TraceError):
    """The metadata file is broken."""


class UnsupportedError(TraceError):
    """The trace is valid, but uses a feature that the built-in decoder lacks."""


class NoSchedulingError(TraceError):
    """The trace has no switch and no wake-up."""


class Bt2Error(TraceError):
    """Babeltrace refused the trace, or crashed on it."""

    def __init__(self, root: Path, cause: str) -> None:
        self.failure = f"bt2 cannot read {root} ({cause})"
        super().__init__(f"{self.failure}; leave out --reader bt2")


class LimitError(TraceError):
    """The input is past one of the limits in `analyses.base.limits`."""


class ClosedError(TraceError):
    def __init__(self) -> None:
        super().__init__("the trace is closed; open it again")


class BrokenIndexError(TraceError):
    """The cached index does not hold what was written to it."""

    def __str__(self) -> str:
        return "the cached index was damaged and has been removed; run the command again"


class SeveralTracesError(TraceError):
    """The path holds more than one kernel trace. `choices` has each one's path and a description."""

    def __init__(self, root: Path, choices: list[tuple[Path, str]]) -> None:
        super().__init__(f"{root} holds {len(choices)} kernel traces; name one of them:")
        self.choices = choices


class CancelledError(Exception):
    """The caller no longer wants the result."""


def check_limit(shown: Path, count: int, limit: int, what: str) -> None:
    if count > limit:
        raise LimitError(f"{shown} has more than {limit:,} {what}, which is lttui's limit")
