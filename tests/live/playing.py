"""lttui on the stand-in kernel, whose files are under the first argument. It hurries to the first incident."""

import sys
import time
from pathlib import Path

import pytest

import tui.live.launch  # noqa: F401 (these keep the real System, for their own processes)
from analyses.record.system import System
from tests.recording.kernel import LENGTH_NS, Kernel
from tui.main import main


class PacedKernel(Kernel):
    def _wait(self, milliseconds):
        time.sleep(milliseconds / (10_000 if self.now < self.started + 2 * LENGTH_NS else 1000))
        super()._wait(milliseconds)


if __name__ == "__main__":
    root, patch = Path(sys.argv.pop(1)), pytest.MonkeyPatch()
    patch.setattr("analyses.record.system.System", lambda: System(root))
    patch.setattr("analyses.record.flight.helper.cpu_ns", lambda: 0)
    patch.setattr("analyses.symbols.kernel.RUNNING", root / "proc/kallsyms")
    kernel = PacedKernel(patch)
    main()
