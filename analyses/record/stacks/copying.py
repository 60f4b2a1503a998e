"""How many user stacks the recorder can afford to copy. Each copy takes its full size, however shallow the stack."""

import os
from dataclasses import dataclass

from analyses.base.errors import TraceError
from analyses.base.times import GIGA

USUAL_BYTES_PER_S = 64 << 20
_SECONDS_IN_MEMORY = 12  # that --when needs: a check, its context on both sides, and what is kept
_BURST_NS = GIGA // 4
_REGISTERS = {"x86_64": 0xFF0FFF, "aarch64": (1 << 33) - 1}  # all that the kernel samples, as perf asks for


@dataclass(frozen=True)
class Copying:
    size: int  # of a copy, in bytes
    memory_bytes: int | None = None  # of --when

    @property
    def bytes_per_s(self) -> int:
        """For the whole recording."""
        return (
            min(self.memory_bytes // _SECONDS_IN_MEMORY, USUAL_BYTES_PER_S) if self.memory_bytes else USUAL_BYTES_PER_S
        )

    @property
    def registers(self) -> int:
        if (machine := os.uname().machine) not in _REGISTERS:
            raise TraceError(f"--copy-stacks works on x86-64 and arm64, and this is {machine}")
        return _REGISTERS[machine]

    def sample_period_ns(self, usual_ns: int, cpus: int) -> int:
        """CPU samples take at most half, with every CPU busy."""
        return max(usual_ns, 2 * self.size * cpus * GIGA // self.bytes_per_s | 1)


class Ration:
    """Switches can come at any rate. Their copies pause while the recording is ahead of its budget."""

    def __init__(self, bytes_per_s: int) -> None:
        self._bytes_per_s = bytes_per_s
        self._ahead_ns = 0
        self.is_paused = False
        self.paused_ns = 0

    def spend(self, size: int, elapsed_ns: int) -> bool:
        """Returns whether `is_paused` has changed."""
        self.paused_ns += elapsed_ns * self.is_paused
        self._ahead_ns = max(self._ahead_ns + size * GIGA // self._bytes_per_s - elapsed_ns, 0)
        self._ahead_ns = min(self._ahead_ns, 4 * _BURST_NS)  # other events are never held back, so they leave no debt
        was_paused, self.is_paused = self.is_paused, self._ahead_ns > _BURST_NS
        return self.is_paused != was_paused
