"""The running system, as /proc and /sys show it, and why it may refuse to be traced."""

import errno
import os
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from analyses.base.errors import SHORTAGES, TraceError

_FIRST_PID_NAMESPACE = "pid:[4026531836]"  # PROC_PID_INIT_INO
_IN_CONTAINER = "run lttui on the host, or use --privileged --pid=host -v /sys/kernel/tracing:/sys/kernel/tracing"
_NOT_THERE = (
    errno.ENODEV,
    errno.EOPNOTSUPP,
    errno.ENAMETOOLONG,
)  # a cgroup that is removed, has no PSI, or is too deep


@contextmanager
def _if_there(path: Path | str) -> Iterator[None]:
    """Passes over a file that is missing or forbidden, or whose process or cgroup has ended. Other errors are told."""
    try:
        yield
    except (FileNotFoundError, NotADirectoryError, PermissionError, ProcessLookupError):
        pass
    except OSError as error:
        if error.errno not in _NOT_THERE:
            raise failure(f"read {path}", error) from None


def failure(action: str, error: OSError) -> TraceError:
    remedy = f"; {SHORTAGES[error.errno]}" if error.errno in SHORTAGES else ""
    return TraceError(f"cannot {action}: {error.strerror}{remedy}")


@dataclass(frozen=True)
class System:
    root: Path = Path("/")

    def _whole(self, path: str) -> str:
        """A Path takes longer than the call that it is for."""
        return f"{str(self.root).rstrip('/')}/{path}"

    def read(self, path: str) -> bytes:
        """Nothing, for a file that is missing or forbidden, or whose process has ended."""
        with _if_there(whole := self._whole(path)), open(whole, "rb", buffering=0) as file:  # noqa: PTH123
            return file.readall()
        return b""

    def lines(self, path: str) -> Iterator[bytes]:
        with _if_there(self.root / path), (self.root / path).open("rb") as file:
            yield from file

    def target(self, link: str) -> str:
        """Nothing, if it is gone or too long for the kernel to print."""
        try:
            return os.readlink(self._whole(link))  # noqa: PTH115
        except OSError:
            return ""

    def names_in(self, folder: str) -> Iterator[str]:
        with _if_there(self.root / folder), os.scandir(self.root / folder) as entries:
            yield from (entry.name for entry in entries)

    def files_and_folders(self, folder: str) -> tuple[set[str], set[str]]:
        files: set[str] = set()
        folders: set[str] = set()
        with _if_there(whole := self._whole(folder)), os.scandir(whole) as entries:
            for entry in entries:
                (folders if entry.is_dir(follow_symlinks=False) else files).add(entry.name)
        return files, folders

    def folder_inode(self, folder: str) -> int | None:
        with _if_there(whole := self._whole(folder)):
            return os.stat(f"{whole}/").st_ino  # noqa: PTH116
        return None

    def numbers_in(self, folder: str) -> list[int]:
        return sorted(map(int, filter(str.isdecimal, self.names_in(folder))))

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
    def available_bytes(self) -> int | None:
        """Of memory."""
        found = re.search(rb"MemAvailable: *(\d+) kB", self.read("proc/meminfo"))
        return int(found[1]) << 10 if found else None

    @property
    def has_own_pids(self) -> bool:
        """Whether this process's ids are not the kernel's."""
        with _if_there(link := self.root / "proc/self/ns/pid"):
            return str(link.readlink()) != _FIRST_PID_NAMESPACE
        return False

    @property
    def is_container(self) -> bool:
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
            except (FileNotFoundError, NotADirectoryError):
                continue
            except OSError as error:
                raise failure("read tracefs", error) from None
            else:
                return self.root / path
        if self._is_locked_down or (refusal and (mounted or os.geteuid())):
            raise self.refused(refusal or OSError(errno.EPERM, os.strerror(errno.EPERM)), "read tracefs")
        if self.is_container:
            raise TraceError(f"this container has no tracefs; {_IN_CONTAINER}")
        if mounted or b"tracefs" not in self.read("proc/filesystems"):
            raise TraceError("this kernel has no tracepoints in tracefs; it needs CONFIG_EVENT_TRACING")
        raise TraceError("tracefs is not mounted; run `sudo mount -t tracefs nodev /sys/kernel/tracing`")

    def refused(self, error: OSError, action: str) -> TraceError:
        if error.errno in SHORTAGES:
            return failure(action, error)
        if self._is_locked_down:
            return TraceError(
                "the kernel is locked down for confidentiality, which forbids tracing; boot with lockdown=integrity"
            )
        if error.errno not in (errno.EACCES, errno.EPERM, errno.ENOSYS):
            return TraceError(
                f"cannot {action}: {error.strerror}; `lttui recipe --tracefs` records without perf events"
            )
        if self.is_container and (not os.geteuid() or error.errno == errno.ENOSYS):
            return TraceError(f"this container may not {action}; {_IN_CONTAINER}")
        if error.errno == errno.ENOSYS:
            return TraceError("this kernel has no perf events; `lttui recipe --tracefs` records without them")
        capability = "CAP_DAC_READ_SEARCH" if action == "read tracefs" else self._perf_capability
        if os.geteuid():
            return TraceError(f"you may not {action}; run `sudo lttui record`, or else lttui needs {capability}")
        return TraceError(
            f"root may not {action} here; `dmesg` shows if a lockdown or a security module forbids it, "
            f"and else lttui needs {capability}"
        )

    @property
    def _perf_capability(self) -> str:
        """Debian and Ubuntu add levels above 2, which CAP_PERFMON does not pass. That came with Linux 5.8."""
        paranoia = int(self.read("proc/sys/kernel/perf_event_paranoid") or 0)
        if paranoia > 2:
            return f"CAP_SYS_ADMIN, as kernel.perf_event_paranoid is {paranoia}"
        return "CAP_PERFMON, or CAP_SYS_ADMIN before Linux 5.8"
