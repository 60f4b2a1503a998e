"""Copies evidence out, as `lttui record` would write it. A disk may be what has stalled, so a thread does it."""

import os
import shutil
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from analyses.base.errors import TraceError
from analyses.record.live.evidence import Evidence
from analyses.record.output import Destination, unwritable

_NO_LIMIT = 1 << 62  # each file is asked for


class Saver:
    def __init__(self, output: Path | None) -> None:
        """A given output is checked at once. The usual one is not, or a read-only folder would forbid looking."""
        self._output = output
        self._destination = Destination(output, _NO_LIMIT) if output else None
        self._pool = ThreadPoolExecutor(1, "save")
        self.saved: list[Path] = []
        self.failure: str | None = None  # of the last one

    def save(self, evidence: Evidence, output: Path | None = None) -> Future[Path]:
        """With another output, later files go there too."""
        return self._pool.submit(self._save, evidence, output)

    def finish(self) -> None:
        self._pool.shutdown()

    def _save(self, evidence: Evidence, output: Path | None) -> Path:
        if output:
            self._output, self._destination = output, None
        try:
            self.saved.append(self._write(evidence))
        except (TraceError, OSError) as error:
            problem = unwritable(self._output or Path(), error) if isinstance(error, OSError) else error
            self.failure = str(problem)
            raise problem from None
        self.failure = None
        return self.saved[-1]

    def _write(self, evidence: Evidence) -> Path:
        destination = self._destination = self._destination or Destination(self._output, _NO_LIMIT)
        if lack := destination.lack_of_room(evidence.size):
            raise TraceError(f"cannot write in {destination.folder.absolute()}, as {lack}")
        path, descriptor = destination.create()
        try:
            with os.fdopen(descriptor, "wb") as target, evidence.path.open("rb") as source:
                shutil.copyfileobj(source, target)
        except OSError:
            path.unlink()
            raise
        return path.absolute()
