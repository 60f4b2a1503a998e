"""A delay once it is explained: plain values, from which text, JSON, the app and the recorder all show it."""

from collections.abc import Sequence
from dataclasses import field, replace
from typing import NamedTuple

from analyses.base.frozen import frozen
from analyses.base.invocation import Invocation
from analyses.model.cgroups.groups import Group
from analyses.model.cgroups.limits import Limits
from analyses.model.delays.causes import Activity, CauseType, Link
from analyses.model.delays.thresholds import MAJORITY
from analyses.model.delays.waits import Wait
from analyses.model.recording import Recording
from analyses.model.tables import LineKind
from analyses.symbols.frame import Stack


class Party(NamedTuple):
    """A thread, as it was at the delay's end."""

    id: int
    name: str
    tid: int | None
    pid: int | None
    is_kernel: bool
    is_tracer: bool
    group: str | None = None
    inner_pid: int | None = None  # its process's, in a container

    @property
    def label(self) -> str:
        return f"{self.name} ({self.tid})" if self.tid else self.name


class Location(NamedTuple):
    """Where in the code a thread was."""

    stack: Stack = ()
    function: str | None = None  # the one that tells most, if the stacks agree on one
    thread: int = 0
    is_on_cpu: bool = False
    name: str = ""  # of that thread


@frozen
class Ahead:
    """The requests that were ahead on the disk for one thread's sake."""

    comm: str | None
    tid: int | None
    operation: str
    count: int
    bytes: int
    writeback: bool = False  # the kernel sent them, to clean the pages that the thread had dirtied
    likely: bool = False  # it is a guess that the pages were this thread's


@frozen
class DiskWait:
    queued_ns: int | None = None
    service_ns: int | None = None
    bytes: int = 0  # of the request in the longest wait
    behind: list[Ahead] | None = None  # most bytes first
    upper: str | None = None  # the device that passed it down


@frozen
class CrowdPart:
    """The threads of all processes with one name. Where a thread's process is not known, its own name stands in."""

    comm: str
    pid: int | None  # if there is just one process
    processes: int | None
    threads: int
    duration_ns: int


@frozen
class Crowd:
    """Threads that held one CPU in turn, of which none is to blame."""

    parts: list[CrowdPart]  # largest first
    leader: int  # the thread of the first part that ran longest

    @property
    def threads(self) -> int:
        return sum(part.threads for part in self.parts)

    @property
    def duration_ns(self) -> int:
        return sum(part.duration_ns for part in self.parts)


@frozen
class Neighbour:
    """A cgroup whose threads held the CPU that a thread of another wanted."""

    taker: Group
    loser: Group
    threads: Crowd  # the taker's
    has_idle_quota: bool  # the loser has a CPU quota, and its counters show that it did not bite
    is_version_1: bool
    rival: Group  # the taker or one around it, whose weight counts against the loser
    underdog: tuple[Group, int] | None  # its sibling on the loser's side, with its weight, if that was set low


class OtherCpus(NamedTuple):
    """While a thread queued for one."""

    idle: list[int]
    busy: int = 0  # how many the machine has, if they were all busy
    busy_with: Sequence[str] = ()


class Slowdown(NamedTuple):
    """A thread worked at a lower frequency than it usually does."""

    cpu: int
    khz: int
    usual_khz: int


class Pool(NamedTuple):
    """Threads of one group whose names differ only in digits, with their time on the CPU."""

    name: str
    threads: tuple[int, ...]
    group: Group
    duration_ns: int


class Quota(NamedTuple):
    """A CPU quota that was used up."""

    held: Group  # of the thread that waited: the one with the quota, or one inside it
    limits: Limits | None
    is_counted: bool  # by the kernel, so it is certain
    is_version_1: bool
    users: list[Pool]  # in that period, largest first

    @property
    def main_user(self) -> Pool | None:
        whole = sum(pool.duration_ns for pool in self.users)
        return next((pool for pool in self.users[:1] if pool.duration_ns > MAJORITY * whole), None)


@frozen
class Charge:
    """One cause's part in a delay."""

    type: CauseType
    duration_ns: int
    cpu: int | None  # where it took the most
    subject: str  # the name of its thread, interrupt, CPU, disk or device
    is_named: bool  # the trace tells which that was
    detail: int
    thread: Party | None = None
    line_kind: LineKind | None = None
    line: str = ""
    call: str | None = None
    group: Group | None = None  # that it is about
    quota: Quota | None = None
    program: str = ""  # that its thread belongs to
    span_name: str = ""  # the innermost of the application's that its thread was in
    # Where it is told as part of one delay, and not of a breakdown:
    is_twin: bool = False  # the root cause is another thread of the same name
    disk: DiskWait = field(default_factory=DiskWait)
    limited: str | None = None  # the group whose limit it is
    file: str | None = None
    peer: str | None = None
    location: Location = field(default_factory=Location)


class Queued(NamedTuple):
    """The thread on the path that waited for a CPU."""

    thread: Party
    cpu: int | None
    prio: int


@frozen
class Asked:
    """The request that a delay is."""

    service: str  # as "nginx :8080"; empty if that is on another machine
    peer: str | None  # the client's address, if it is on another machine
    held_up: int  # slow requests to that service at the time, with this one
    behind: str | None  # the client of another request, that its server spent most of the time on


@frozen
class Explanation:
    wait: Wait
    asked: Asked | None
    victim: Party
    wall_time: str | None
    syscall: str | None  # that it slept in
    location: Location  # the victim's
    spans: list[str]  # the application's that the victim was in, outermost first
    causes: list[Charge]  # largest first
    crowd: Crowd | None
    neighbour: Neighbour | None
    is_uncertain: bool
    is_unseen: bool  # most of it lies in a loss, so the thread may as well have run and begun another wait
    is_guessed: bool  # the path follows a waker that may only have been interrupted
    is_inversion: bool
    was_only_interrupted: bool
    # The root cause:
    main: Charge  # for a crowd, the thread that stands for it
    main_prio: int
    long_call: str | None  # that most of its work was
    slowdown: Slowdown | None
    other_cpus: OtherCpus | None
    sufferer: Party  # the blocked thread that it held up for longest: the victim, or one that the victim waited for
    queued: Queued | None  # unless that is the victim
    inner: "Explanation | None"  # if it is a wait for a thread: what took that thread's time
    # For advice:
    link: Link | None  # to the thread that worked, or that the root cause held up
    recording: Recording
    invocation: Invocation
    has_samples: bool

    @property
    def main_ns(self) -> int:
        return self.crowd.duration_ns if self.crowd else self.main.duration_ns

    @property
    def within(self) -> "Explanation | None":
        """The inner explanation, to be told as a part of this one. None where it adds nothing."""
        inner = self.inner
        if (
            inner is None
            or inner.main.type.kind == "unknown"
            or (self.main.type.kind == "nfs" and inner.main.type.kind == "network")
        ):
            return None
        return replace(inner, wait=replace(self.wait, blocked=None, request=None), victim=self.victim)

    @property
    def is_collectors_work(self) -> bool:
        """Whether a pause went mostly into work, on however many threads."""
        causes = self.inner.causes if self.inner and self.main.type.kind == "gc" else []
        work = sum(one.duration_ns for one in causes if one.type.activity is Activity.WORKING)
        return bool(causes) and work >= causes[0].duration_ns

    @property
    def straggler(self) -> Party | None:
        """The thread that a pause's own thread polled for, before it could begin."""
        inner = self.inner if self.main.type.activity is Activity.STOPPED else None
        is_polled = inner is not None and inner.main.type.kind == "poll" and inner.sufferer == inner.victim
        return inner.main.thread if inner and is_polled else None

    @property
    def lesser_causes(self) -> list[Charge]:
        """All but the root cause, largest first."""
        return [one for one in self.causes if one is not self.main and not (self.crowd and one.type is self.main.type)]

    @property
    def locations(self) -> list[Location]:
        """The victim's and the root cause's, where they are known and differ."""
        own, cause = self.location, self.main.location
        is_same = (cause.thread, cause.stack) == (own.thread, own.stack)
        return [location for location in ([cause] if is_same else [own, cause]) if location.stack]
