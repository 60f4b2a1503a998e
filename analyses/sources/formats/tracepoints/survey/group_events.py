"""Notes the events of cgroups as a file is scanned. Source: include/trace/events/cgroup.h in Linux."""

from collections.abc import Iterator
from functools import cache

from analyses.sources.formats.tracepoints.container import Container, Decoded, column_of
from analyses.sources.formats.tracepoints.passes import class_counts
from analyses.sources.formats.tracepoints.rows import Located

_NAMES = ("cgroup_attach_task", "cgroup_transfer_tasks", "cgroup_mkdir")


def noting_groups(container: Container) -> Iterator[Decoded]:
    """The container's scan. These events are few, and their paths are too long for the trackers' names."""

    @cache
    def is_wanted(class_id: int) -> bool:
        return container.event_name(class_id).rpartition(":")[2] in _NAMES

    for decoded in container.scan():
        for class_id in filter(is_wanted, class_counts(decoded.events)):
            own = decoded.events[column_of(decoded.events, "class_id") == class_id]
            for event in (Located(*row) for row in own.tolist()):
                payload = decoded.payloads[event.at : event.at + event.size].tobytes()
                match container.fields(class_id, payload):
                    case {"dst_root": int(hierarchy), "dst_path": str(path), "pid": int(tid)}:
                        container.findings.groups.see(event.time, (int(hierarchy), path), [tid], is_move=True)
                    case {"root": int(hierarchy), "id": int(number), "path": str(path)}:
                        container.findings.groups.made(event.time, (int(hierarchy), int(number)), path)
        yield decoded
