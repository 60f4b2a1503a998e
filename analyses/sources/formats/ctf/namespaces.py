"""Finds containers in an LTTng trace, which has no cgroups but does have namespaces.

Sources: lttng-statedump.h, sched.h and lttng-context-*.c in lttng-modules.
"""

from collections import Counter
from collections.abc import Sequence
from enum import IntEnum

import numpy as np

from analyses.base.cancel import checkpoint
from analyses.model.cgroups.log import FIRST_NAMESPACES, GroupLog, Hierarchy
from analyses.model.cgroups.names import Label
from analyses.model.records import Listed
from analyses.native.arrays import Table
from analyses.sources.formats.listing import EventReader, OpenPiece, Piece, Projection, SeekPoint
from analyses.sources.tracers.tracer import Rule


class _Told(IntEnum):
    CONTEXTS = 1
    PID_DUMP = 2
    CGROUP_DUMP = 3
    FORK = 4


_CONTEXTS = {
    "first": "context.pid_ns",
    "second": "context.vpid",
    "third": "context.cgroup_ns",
    "text_or_number": "context.hostname",
}
_LEVEL = {"first": "ns_inum", "second": "vpid", "third": "ns_level"}
_DUMPS = {
    "lttng_statedump_process_state": (_Told.PID_DUMP, _LEVEL),  # up to 2.11
    "lttng_statedump_process_pid_ns": (_Told.PID_DUMP, _LEVEL),
    "lttng_statedump_process_cgroup_ns": (_Told.CGROUP_DUMP, {"first": "ns_inum"}),
}
_EVENTS = {
    **_DUMPS,
    "sched_switch": (_Told.CONTEXTS, _CONTEXTS),
    "sched_process_fork": (_Told.FORK, {"first": "child_ns_inum", "second": "child_pid"}),
}
_RULES = {name: Rule(name, kind, Listed, fields) for name, (kind, fields) in _EVENTS.items()}


class Namespaces:
    def __init__(self, log: GroupLog, reader: EventReader, hostname: str | None) -> None:
        self._log, self._reader, self._hostname = log, reader, hostname
        self._projection = Projection(_RULES.get)
        self._levels: dict[int, list[int]] = {}  # by tid: the dump's deepest level, time, namespace and pid
        self._is_worth_reading = False

    def read(self, pieces: Sequence[tuple[Piece, SeekPoint]], counts: Counter[str]) -> None:
        """All events are decoded again only if the state dump has a container, or the switches have such contexts."""
        dumps_left, has_switched = sum(counts[name] for name in _DUMPS), not counts["sched_switch"]
        for piece, seek_point in sorted(pieces, key=lambda pair: pair[0].first_time):
            if has_switched and dumps_left <= 0 and not self._is_worth_reading:
                break
            checkpoint()
            opened = self._reader.open(piece, seek_point, self._projection)
            kinds = opened.events["kind"]
            self._read_contexts(opened.events[kinds == _Told.CONTEXTS])
            self._read_dumps(dumps := opened.events[(kinds == _Told.PID_DUMP) | (kinds == _Told.CGROUP_DUMP)])
            self._read_forks(opened)
            dumps_left, has_switched = dumps_left - len(dumps), has_switched or bool((kinds == _Told.CONTEXTS).any())
        for tid, (_, time, namespace, pid) in self._levels.items():
            self._see(time, tid, Hierarchy.PID_NAMESPACES, namespace, pid)

    def _see(self, time: int, tid: int, hierarchy: Hierarchy, namespace: int, inner_pid: int = 0) -> None:
        """A thread that is ending has left its namespaces, and shows 0."""
        if namespace > 0:
            self._log.see(time, (hierarchy, namespace), [tid])
            self._is_worth_reading |= namespace != FIRST_NAMESPACES[hierarchy]
        if namespace != FIRST_NAMESPACES[hierarchy]:
            self._log.see_inner_pid(time, tid, inner_pid)

    def _read_contexts(self, switches: Table) -> None:
        """They are those of the thread that leaves. Docker and Kubernetes give a container its own host name."""
        switches = switches[(switches["first"] >= 0) | (switches["second"] >= 0) | (switches["third"] >= 0)]
        self._is_worth_reading |= bool(len(switches))
        columns = ["first_tid", "first", "second", "third", "text_or_number"]
        switches = switches[np.unique(switches[columns], return_index=True)[1]]
        for time, tid, pids, inner_pid, cgroups, name in switches[["time", *columns]].tolist():
            self._see(time, tid, Hierarchy.PID_NAMESPACES, pids, inner_pid)
            self._see(time, tid, Hierarchy.CGROUP_NAMESPACES, cgroups)
            if name > 0 and (hostname := self._projection.names.texts[name]) != self._hostname:
                for key in ((Hierarchy.PID_NAMESPACES, pids), (Hierarchy.CGROUP_NAMESPACES, cgroups)):
                    if key[1] > 0 and key[1] != FIRST_NAMESPACES[key[0]]:
                        self._log.label(key, Label(hostname))

    def _read_dumps(self, dumps: Table) -> None:
        """A thread has an event for each of its PID namespaces."""
        rows = dumps[["kind", "time", "first_tid", "first", "second", "third"]].tolist()
        for kind, time, tid, namespace, pid, level in rows:
            if kind == _Told.CGROUP_DUMP:
                self._see(time, tid, Hierarchy.CGROUP_NAMESPACES, namespace)
            elif level >= 0:
                self._levels[tid] = max(self._levels.get(tid, []), [level, time, namespace, pid if level else 0])
                self._is_worth_reading |= level > 0

    def _read_forks(self, opened: OpenPiece) -> None:
        """`vtids` has the child's tid in each namespace, outermost first."""
        for row in np.flatnonzero(opened.events["kind"] == _Told.FORK).tolist():
            time, tid, namespace, pid = opened.events[["time", "first_tid", "first", "second"]][row].tolist()
            is_inside = tid == pid and 0 < namespace != FIRST_NAMESPACES[Hierarchy.PID_NAMESPACES]
            match opened.fields(row)[1] if is_inside else {}:
                case {"vtids": [_, *_, int(inner_pid)]}:
                    self._see(time, tid, Hierarchy.PID_NAMESPACES, namespace, inner_pid)
                case _:
                    self._see(time, tid, Hierarchy.PID_NAMESPACES, namespace)
