"""Every pane, by its name. Each is imported when it is first shown, so that the app starts sooner."""

from pkgutil import resolve_name

from tui.panes.pane import Pane

PANES = {
    "triage": "triage:TriagePane",
    "timeline": "timeline:TimelinePane",
    "irqs": "irqs:IrqsPane",
    "threads": "threads:ThreadsPane",
    "events": "events:EventsPane",
    "stacks": "stacks:StacksPane",
    "spans": "spans:SpansPane",
    "periodic": "periodic:PeriodicPane",
    "compare": "compare:ComparePane",
    "processes": "processes:ProcessesPane",
    "files": "calls:FilesPane",
    "disks": "disks:DisksPane",
    "syscalls": "calls:SyscallsPane",
    "thread-io": "calls:ThreadIoPane",
    "breakdown": "breakdown:BreakdownPane",
    "help": "pages:HelpPane",
    "info": "pages:InfoPane",
    "bookmarks": "pages:BookmarksPane",
}


def pane_class(name: str) -> type[Pane]:
    found: type[Pane] = resolve_name(f"tui.panes.{PANES[name]}")
    return found
