"""How the user named a trace, so that every command which lttui suggests runs as it stands."""

import shlex
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from analyses.base.names import printable


@dataclass(frozen=True)
class Invocation:
    path: Path
    # The options that answers depend on:
    kallsyms: Path | None = None
    symfs: Path | None = None
    reader: str = "native"
    debuginfod: tuple[str, ...] = ()

    def absolute(self) -> Self:
        """The same from any folder."""
        kallsyms, symfs = (path and path.absolute() for path in (self.kallsyms, self.symfs))
        path = self.path if str(self.path) == "-" else self.path.absolute()
        return replace(self, path=path, kallsyms=kallsyms, symfs=symfs)

    def command(self, name: str, *arguments: str) -> str:
        """For a shell."""
        path = str(self.path)
        given = {"--kallsyms": self.kallsyms, "--symfs": self.symfs, "--reader": self.reader == "bt2" and "bt2"}
        options = [word for option, value in given.items() if value for word in (option, str(value))]
        options += (word for server in self.debuginfod for word in ("--debuginfod", server))
        looks_like_option = path.startswith("-") and path != "-"
        return printable(shlex.join(["lttui", name, f"./{path}" if looks_like_option else path, *arguments, *options]))
