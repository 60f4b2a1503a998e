"""How the user ran lttui and named a trace, so that every command which lttui suggests runs as it stands."""

import os
import shlex
from dataclasses import field, replace
from pathlib import Path
from typing import Self

from analyses.base.frozen import frozen
from analyses.base.names import printable

# The bundle's launcher sets these: the file as it was typed, and a copy of each variable that it was given.
_BUNDLE, _GIVEN = "LTTUI_BUNDLE", "LTTUI_GIVEN_"
_STARTED_WITH = dict(os.environ)


def is_bundled() -> bool:
    return _BUNDLE in os.environ


def program() -> str:
    """What runs lttui from this folder, such as `lttui` or `./lttui`."""
    return os.environ.get(_BUNDLE, "lttui")


def users_environment() -> dict[str, str]:
    """For a command of the user's. lttui adds to its own environment, and the bundle takes from it."""
    if is_bundled():
        return {name.removeprefix(_GIVEN): value for name, value in os.environ.items() if name.startswith(_GIVEN)}
    return dict(_STARTED_WITH)


@frozen
class Invocation:
    path: Path
    # The options that answers depend on:
    kallsyms: Path | None = None
    symfs: Path | None = None
    reader: str = "native"
    debuginfod: tuple[str, ...] = ()
    program: str = field(default_factory=program)

    def absolute(self) -> Self:
        """The same from any folder."""
        kallsyms, symfs = (path and path.absolute() for path in (self.kallsyms, self.symfs))
        path = self.path if str(self.path) == "-" else self.path.absolute()
        program = str(Path(self.program).absolute()) if "/" in self.program else self.program
        return replace(self, path=path, kallsyms=kallsyms, symfs=symfs, program=program)

    def command(self, name: str, *arguments: str) -> str:
        """For a shell."""
        path = str(self.path)
        given = {"--kallsyms": self.kallsyms, "--symfs": self.symfs, "--reader": self.reader == "bt2" and "bt2"}
        options = [word for option, value in given.items() if value for word in (option, str(value))]
        options += (word for server in self.debuginfod for word in ("--debuginfod", server))
        looks_like_option = path.startswith("-") and path != "-"
        words = [self.program, name, f"./{path}" if looks_like_option else path, *arguments, *options]
        return printable(shlex.join(words))
