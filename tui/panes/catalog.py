"""Every pane, by its name. Each is imported when it is first shown, so that the app starts sooner."""

from pkgutil import resolve_name

from tui.panes.base.pane import Pane

PANES = {
    "triage": "triage.incidents:TriagePane",
    "timeline": "cpus.timeline:TimelinePane",
    "irqs": "irqs.irqs:IrqsPane",
    "noise": "irqs.noise:NoisePane",
    "threads": "threads.threads:ThreadsPane",
    "events": "events.events:EventsPane",
    "stacks": "stacks.stacks:StacksPane",
    "spans": "triage.spans:SpansPane",
    "periodic": "threads.periodic:PeriodicPane",
    "compare": "compare.compare:ComparePane",
    "processes": "threads.processes:ProcessesPane",
    "groups": "threads.groups:GroupsPane",
    "files": "io.files:FilesPane",
    "disks": "io.disks:DisksPane",
    "syscalls": "events.syscalls:SyscallsPane",
    "thread-io": "io.files:ThreadIoPane",
    "services": "requests.services:ServicesPane",
    "waterfall": "requests.waterfall:WaterfallPane",
    "breakdown": "threads.breakdown:BreakdownPane",
    "help": "help:HelpPane",
    "info": "pages:InfoPane",
    "bookmarks": "pages:BookmarksPane",
}


def pane_class(name: str) -> type[Pane]:
    found: type[Pane] = resolve_name(f"tui.panes.{PANES[name]}")
    return found
