"""The values that the causes' templates are filled with. Text from the trace is only ever a value, never a template."""

from analyses.base.sizes import format_size, percent
from analyses.base.times import format_length
from analyses.describe import groups
from analyses.describe.explanation import Ahead, Charge, Explanation, Party, Quota
from analyses.model.cgroups.groups import Group
from analyses.model.delays.causes import About
from analyses.model.delays.thresholds import BURST_BYTES, BURST_FACTOR
from analyses.model.tables import LineKind, Reclaim, ThreadId

_RECLAIMS = {
    Reclaim.DIRECT: "direct reclaim",
    Reclaim.GROUP: "reclaim for a memory limit",
    Reclaim.COMPACTION: "memory compaction",
}
_LONGEST_SPAN_NAME = 40
_DONE_BY = {"read": "read", "write": "written", "discard": "discarded", "other": "asked for"}


def possessive(name: str) -> str:
    return f"{name}'" if name.endswith("s") else f"{name}'s"


def quoted(span: str) -> str:
    """The name of one of the application's spans, which may hold a whole command line."""
    return f'"{span}"' if len(span) <= _LONGEST_SPAN_NAME else f'"{span[: _LONGEST_SPAN_NAME - 3]}..."'


class CauseWords:
    """For a cause's name and its label."""

    def __init__(self, charge: Charge) -> None:
        self._charge = charge

    def fill(self, template: str) -> str:
        return template.format_map(self)

    def __getitem__(self, field: str) -> object:
        """A property, or else a field of the charge."""
        return getattr(self if hasattr(type(self), field) else self._charge, field)

    @property
    def name(self) -> str:
        return self.fill(self._charge.type.name)

    @property
    def tid(self) -> int | None:
        return self._charge.thread.tid if self._charge.thread else None

    @property
    def twin(self) -> str:
        """The thread, with its tid if the root cause is another of the same name."""
        return f"{self._charge.subject} ({self.tid})" if self._charge.is_twin else self._charge.subject

    @property
    def likely(self) -> str:
        return "" if self._quota[1].is_counted else "likely "

    @property
    def _quota(self) -> tuple[Group, Quota]:
        assert self._charge.group and self._charge.quota
        return self._charge.group, self._charge.quota

    @property
    def held_group(self) -> str:
        return self._quota[1].held.name

    @property
    def whose_quota(self) -> str:
        return groups.whose_quota(*self._quota)

    @property
    def used_up_by(self) -> str:
        return groups.used_up_by(*self._quota)

    @property
    def call(self) -> str:
        return self._charge.call or "the kernel"

    @property
    def span(self) -> str:
        return quoted(self._charge.span_name)

    @property
    def reclaim(self) -> str:
        return _RECLAIMS[Reclaim(self._charge.detail)]

    @property
    def disk(self) -> str:
        return f"disk {self._charge.subject}" if self._charge.is_named else self._charge.subject

    @property
    def device(self) -> str:
        charge = self._charge
        is_device = charge.type.about is About.DEVICE or charge.line_kind == LineKind.HARD
        return charge.subject if is_device and charge.is_named else "an unknown device"

    @property
    def on_disk(self) -> str:
        return f" on {self.disk}" if self._charge.is_named else ""

    @property
    def nfs_server(self) -> str:
        return f"the NFS server {self._charge.peer}" if self._charge.peer else "an NFS server"

    @property
    def peer_or_device(self) -> str:
        return self._charge.peer or self.device


def cause_name(charge: Charge) -> str:
    return CauseWords(charge).name


def label(charge: Charge) -> str:
    """A cause in a few words."""
    return CauseWords(charge).fill(charge.type.label)


class Words(CauseWords):
    """For the sentence on a delay's root cause."""

    def __init__(self, told: Explanation) -> None:
        super().__init__(told.main)
        self._told = told

    def seen_from_victim(self, thread: Party) -> str:
        """The victim may have the same name."""
        victim = self._told.victim
        if thread.id == victim.id:
            return "it"
        if thread.id == ThreadId.UNKNOWN:
            return "an unknown thread"
        return f"another {thread.label}" if thread.name == victim.name else thread.name or f"thread {thread.tid}"

    @property
    def who(self) -> str:
        thread, sufferer = self._charge.thread or self._told.victim, self._told.sufferer
        is_namesake = thread.name == sufferer.name and thread.id not in (sufferer.id, self._told.victim.id)
        return f"another {thread.label}" if is_namesake else self.seen_from_victim(thread)

    @property
    def sufferer(self) -> str:
        return self.seen_from_victim(self._told.sufferer)

    @property
    def amount(self) -> str:
        return f"{format_length(self._told.main_ns)} ({percent(self._told.main_ns, self._told.wait.length)})"

    @property
    def in_long_call(self) -> str:
        return f" in {self._told.long_call}" if self._told.long_call else ""

    @property
    def stayed(self) -> str:
        return "likely stayed" if self._told.recording.guesses_holders else "stayed"

    @property
    def in_span(self) -> str:
        """Unless the sentence has named it already, as the victim's."""
        told, name = self._told, self._charge.span_name
        is_told = self._charge.thread == told.victim and name in told.spans[-1:]
        return f" in {self.span}" if name and not is_told else ""

    @property
    def held(self) -> str:
        queued = self._told.queued
        is_here = queued is not None and queued.cpu == self._charge.cpu
        verb = f"kept {self.seen_from_victim(queued.thread)} off" if queued and is_here else "held"
        return f"likely {verb}" if self._told.recording.guesses_holders else verb

    @property
    def burst(self) -> Ahead | None:
        """The requests ahead on the disk, if they were enough to matter beside the one that waited."""
        disk = self._charge.disk
        return next(
            (one for one in (disk.behind or [])[:1] if one.bytes >= max(BURST_BYTES, BURST_FACTOR * disk.bytes)), None
        )

    @property
    def is_mostly_queued(self) -> bool:
        return (self._charge.disk.queued_ns or 0) > (self._charge.disk.service_ns or 0)

    @property
    def behind(self) -> str:
        disk = self._charge.disk
        text = f" below {disk.upper}" if disk.upper else ""
        if self.is_mostly_queued:
            queued, served = format_length(disk.queued_ns or 0), format_length(disk.service_ns or 0)
            text += f", queued for {queued} and served in {served}"
        if burst := self.burst:
            by = "itself" if burst.tid == self._told.sufferer.tid else burst.comm or "others"
            what = f"{'the writeback of ' if burst.writeback else ''}{format_size(burst.bytes)}"
            text += f", behind {what} {'likely ' if burst.likely else ''}{_DONE_BY[burst.operation]} by {by}"
        return text

    @property
    def its_groups(self) -> str:
        return possessive(self._charge.limited or "its cgroup")

    @property
    def thawed_by(self) -> str:
        return f", until {self.who} thawed it" if self._charge.is_named else ""

    @property
    def resent_to(self) -> str:
        return f" to {self._charge.peer}" if self._charge.peer else ""

    @property
    def route(self) -> str:
        sender = f" from {self._charge.peer}" if self._charge.peer else ""
        return f"a packet{sender} on {self.device}"
