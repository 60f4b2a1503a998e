"""The running system, as /proc and /sys show it, and why it may refuse to be traced."""

import errno
import os
import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from analyses.base.errors import TraceError

_FIRST_PID_NAMESPACE = "pid:[4026531836]"  # PROC_PID_INIT_INO
_IN_CONTAINER = "run lttui on the host, or use --privileged --pid=host -v /sys/kernel/tracing:/sys/kernel/tracing"


@dataclass(frozen=True)
class System:
    root: Path = Path("/")

    def read(self, path: str) -> bytes:
        """Nothing, for a file that is missing or forbidden, or whose process has ended."""
        with suppress(OSError):
            return (self.root / path).read_bytes()
        return b""

    def numbers_in(self, folder: str) -> list[int]:
        with suppress(OSError):
            return sorted(int(path.name) for path in (self.root / folder).iterdir() if path.name.isdecimal())
        return []

    def processes_named(self, names: Collection[str]) -> list[int]:
        """Or numbered. The kernel keeps 15 bytes of a name."""
        wanted = {os.fsencode(name)[:15] + b"\n" for name in names}
        processes = self.numbers_in("proc") if names else []
        return [pid for pid in processes if str(pid) in names or self.read(f"proc/{pid}/comm") in wanted]

    @property
    def cpus(self) -> list[int]:
        """Those that are online."""
        ranges = re.findall(rb"(\d+)(?:-(\d+))?", self.read("sys/devices/system/cpu/online"))
        if not ranges:
            raise TraceError("/sys does not list the CPUs; mount it, with `mount -t sysfs sysfs /sys`")
        return [cpu for first, last in ranges for cpu in range(int(first), int(last or first) + 1)]

    @property
    def has_own_pids(self) -> bool:
        """Whether this process's ids are not the kernel's."""
        with suppress(OSError):
            return str((self.root / "proc/self/ns/pid").readlink()) != _FIRST_PID_NAMESPACE
        return False

    @property
    def _is_container(self) -> bool:
        marks = (".dockerenv", "run/.containerenv", "run/systemd/container")
        has_own_users = self.read("proc/self/uid_map").split() not in ([], [b"0", b"0", b"4294967295"])
        return self.has_own_pids or has_own_users or any(os.path.lexists(self.root / mark) for mark in marks)

    @property
    def _is_locked_down(self) -> bool:
        """securityfs need not be mounted."""
        by_boot = b"lockdown=confidentiality" in self.read("proc/cmdline")
        return by_boot or b"[confidentiality]" in self.read("sys/kernel/security/lockdown")

    def tracefs(self) -> Path:
        """lttui does not mount it, as that would outlast the recording."""
        mounted = re.findall(rb"(?m)^\S+ /(\S+) tracefs ", self.read("proc/self/mounts"))
        refusal = None
        for path in ("sys/kernel/tracing", *map(os.fsdecode, mounted), "sys/kernel/debug/tracing"):
            try:
                (self.root / path / "events/header_page").read_bytes()
            except PermissionError as error:
                refusal = error
            except OSError:
                continue
            else:
                return self.root / path
        if self._is_locked_down or (refusal and (mounted or os.geteuid())):
            raise self.refused(refusal or OSError(errno.EPERM, os.strerror(errno.EPERM)), "read tracefs")
        if self._is_container:
            raise TraceError(f"this container has no tracefs; {_IN_CONTAINER}")
        if mounted or b"tracefs" not in self.read("proc/filesystems"):
            raise TraceError("this kernel has no tracepoints in tracefs; it needs CONFIG_EVENT_TRACING")
        raise TraceError("tracefs is not mounted; run `sudo mount -t tracefs nodev /sys/kernel/tracing`")

    def refused(self, error: OSError, action: str) -> TraceError:
        if self._is_locked_down:
            return TraceError(
                "the kernel is locked down for confidentiality, which forbids tracing; boot with lockdown=integrity"
            )
        if error.errno in (errno.EMFILE, errno.ENFILE):
            return TraceError(
                "there are too few file descriptors for all CPUs' events; raise `ulimit -n`, or lower --level"
            )
        if error.errno not in (errno.EACCES, errno.EPERM, errno.ENOSYS):
            return TraceError(
                f"cannot {action}: {error.strerror}; `lttui recipe --tracefs` records without perf events"
            )
        if self._is_container and (not os.geteuid() or error.errno == errno.ENOSYS):
            return TraceError(f"this container may not {action}; {_IN_CONTAINER}")
        if error.errno == errno.ENOSYS:
            return TraceError("this kernel has no perf events; `lttui recipe --tracefs` records without them")
        if os.geteuid():
            return TraceError(f"only root may {action}; run `sudo lttui record`")
        return TraceError(
            f"root may not {action} here; `dmesg` shows if a lockdown or a security module forbids it, "
            "and else lttui needs CAP_PERFMON"
        )
