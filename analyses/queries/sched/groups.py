"""What the threads of a cgroup did, and how to find a group."""

from collections.abc import Iterator
from difflib import get_close_matches

import numpy as np

from analyses.base.errors import TraceError
from analyses.base.times import Range
from analyses.model.cgroups.groups import Group
from analyses.model.recording import Recording
from analyses.model.tables import Status, ThreadId
from analyses.native.arrays import Table, among, joined
from analyses.trace import Trace

_NAMES_OFFERED = 5


def scan_group(
    trace: Trace, group: Group, within: Range, *statuses: Status, controller: str | None = None
) -> Iterator[Table]:
    """The spans of its threads and of its subgroups'. A span belongs to the group that its thread was in at its end."""
    groups = trace.owners.groups
    members, is_inside = groups.members(controller), groups.under(group)
    threads = np.zeros(len(trace.threads), np.bool_)
    threads[members.threads[members.stays_in(is_inside, within.begin, within.end)]] = True
    for spans in trace.thread_spans.scan(threads, within.begin, within.end):
        spans = spans[among(spans["state"], *statuses)]
        yield spans[is_inside[members.at(spans["thread"], spans["end"] - 1)]]


def group_spans(trace: Trace, group: Group, within: Range, *statuses: Status, controller: str | None = None) -> Table:
    parts = list(scan_group(trace, group, within, *statuses, controller=controller))
    return joined(parts) if parts else trace.thread_spans.rows(ThreadId.UNKNOWN, 0, 0)[:0]


def lack_of_groups(recording: Recording) -> str:
    if recording.dialect == "lttng":
        return (
            "the trace shows no container. LTTng records no cgroups, but `lttng add-context -k -t pid_ns -t vpid "
            "-t hostname` shows containers, and `sudo lttui record` has it all"
        )
    return "the trace shows no cgroups; record with `sudo lttui record`, or add --all-cgroups to `perf record`"


def find_groups(trace: Trace, name: str) -> list[Group]:
    """It is an error if there is none."""
    groups, wanted = trace.owners.groups, name.strip()
    if found := groups.named(wanted):
        return found
    if not groups.are_known:
        raise TraceError(lack_of_groups(trace.recording))
    names = list(dict.fromkeys(group.name for group in groups))
    close = [one for one in names if wanted.lower() in one.lower()][:_NAMES_OFFERED] or get_close_matches(wanted, names)
    hint = f"did you mean {', '.join(close)}?" if close else f"`{trace.command('groups')}` lists them"
    raise TraceError(f"no group has the name or path {name!r}; {hint}")


def times_in_groups(trace: Trace, groups: list[Group]) -> dict[int, Range]:
    """For each thread that was ever in these or their subgroups: from when it came until it last left."""
    is_inside, times = trace.owners.groups.under(*groups), dict[int, Range]()
    for members in trace.owners.groups.all_members():
        stays = members.stays_in(is_inside) & (members.threads >= ThreadId.FIRST)
        columns = members.threads[stays], members.begins[stays].clip(0), members.ends[stays]
        for thread, begin, end in np.transpose(columns).tolist():
            known = times.get(thread, Range(begin, end))
            times[thread] = Range(min(known.begin, begin), max(known.end, end))
    return dict(sorted(times.items()))
