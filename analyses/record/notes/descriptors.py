"""Notes which file or socket each open descriptor is.

A note is of use only if every syscall since is known. So it is taken while events flow, in steps between their rounds.
"""

import os
import re
import time
from collections.abc import Callable, Iterator
from itertools import islice

from analyses.base.names import decode
from analyses.base.times import GIGA
from analyses.model.io.descriptors import Descriptor
from analyses.record.notes.sockets import find_sockets
from analyses.record.perf_file import descriptor_record
from analyses.record.system import System

STEP_PAUSE_S = 0.001  # in which other threads get the CPU
_STEP = 128  # processes, descriptors or sockets: a few milliseconds' work
# For the descriptors, and again for the sockets. The time is reached only if the recorder hardly gets a CPU.
_MOST_ITEMS, _MOST_NS = 200_000, 10 * GIGA
_MOST_BYTES = 4 << 20  # about 70,000 descriptors
_FIRST_OF_EACH = 256  # a process with a million descriptors must not crowd out the others
_NUMBERED = re.compile(r"(?:socket|pipe):\[(\d+)\]")
_INODE = re.compile(rb"(?m)^ino:\t(\d+)")


class Census:
    """One pass over all processes."""

    def __init__(self, system: System, is_wanted: bool) -> None:
        """In a PID namespace, /proc does not have the ids that the events give."""
        self._system = system
        self._work = self._take() if is_wanted and not system.has_own_pids else iter(())
        self._bytes = 0
        self.notes: list[Descriptor] = []  # their times are on CLOCK_MONOTONIC
        self.is_done = False
        self.is_partial = False

    def step(self) -> None:
        self.is_done = len(list(islice(self._work, _STEP))) < _STEP

    def run(self, take_round: Callable[[float], None]) -> None:
        """`take_round` empties the buffers after each step, and may wait as many seconds as it is given."""
        while not self.is_done:
            self.step()
            take_round(0 if self.is_done else STEP_PAUSE_S)

    def _take(self) -> Iterator[None]:
        links: list[Descriptor] = []
        sockets: dict[int, Descriptor] = {}
        yield from self._for_a_while(self._read_links(links))
        yield from self._for_a_while(self._read_sockets(links, sockets))
        for link in links:
            socket = sockets.get(link.inode, link) if link.path.startswith("socket:") else link
            self.notes.append(socket._replace(time=link.time, pid=link.pid, fd=link.fd, inode=link.inode))
            yield

    def _for_a_while(self, work: Iterator[None]) -> Iterator[None]:
        deadline = time.monotonic_ns() + _MOST_NS
        for done, _ in enumerate(work):
            if done == _MOST_ITEMS or time.monotonic_ns() > deadline:
                self.is_partial = True
                return
            yield

    def _read_links(self, links: list[Descriptor]) -> Iterator[None]:
        large = []
        for process in self._system.numbers_in("proc"):
            names = list(islice(self._system.names_in(f"proc/{process}/fd"), _FIRST_OF_EACH))
            if process != os.getpid():
                large += [process] * (len(names) == _FIRST_OF_EACH)
                yield from self._read_some(process, iter(names), links)
            yield
        for process in large:
            rest = islice(self._system.names_in(f"proc/{process}/fd"), _FIRST_OF_EACH, None)
            yield from self._read_some(process, rest, links)

    def _read_some(self, process: int, names: Iterator[str], links: list[Descriptor]) -> Iterator[None]:
        """The link is read on both sides of the clock, as its process runs on. `stat` could hang on a dead mount."""
        for name in names:
            if self._bytes > _MOST_BYTES:
                self.is_partial = True
                return
            link = f"proc/{process}/fd/{name}"
            target, now = self._system.target(link), time.monotonic_ns()
            about = self._system.read(f"proc/{process}/fdinfo/{name}") if target.startswith("/") else b""
            if target and target == self._system.target(link):
                inode = _NUMBERED.fullmatch(target) or _INODE.search(about)
                path = decode(os.fsencode(target))
                links.append(Descriptor(now, process, int(name), path, inode=int(inode[1]) if inode else 0))
                self._bytes += len(descriptor_record(links[-1]))
            yield

    def _read_sockets(self, links: list[Descriptor], sockets: dict[int, Descriptor]) -> Iterator[None]:
        own = [link for link in links if link.path.startswith("socket:")]
        wanted, seen = {link.inode for link in own}, {""}
        for process in sorted({link.pid for link in own}):
            if (namespace := self._system.target(f"proc/{process}/ns/net")) not in seen:
                seen.add(namespace)
                yield from find_sockets(self._system, process, wanted, sockets)
            yield
