"""The tabs, and the views that share each. A tab's digit leads to its first view, and `v` to the next."""

from typing import NamedTuple


class Tab(NamedTuple):
    title: str
    question: str  # that it answers, for the first page of help
    views: dict[str, str]  # their titles, by their panes' names

    @property
    def first(self) -> str:
        return next(iter(self.views))


TABS = {  # by their keys
    "1": Tab("Triage", "What was late, and why?", {"triage": "Incidents", "spans": "Spans"}),
    "2": Tab("CPUs", "What ran where, moment by moment?", {"timeline": "CPUs"}),
    "3": Tab("IRQs", "What interrupts each CPU?", {"irqs": "IRQs", "noise": "Noise"}),
    "4": Tab(
        "Threads",
        "Where did a thread's time go?",
        {"threads": "Threads", "processes": "Processes", "groups": "Groups", "periodic": "Periodic"},
    ),
    "5": Tab("Events", "What exactly did the kernel record?", {"events": "Events", "syscalls": "Syscalls"}),
    "6": Tab("Stacks", "Which code ran, or waited?", {"stacks": "Stacks"}),
    "7": Tab("I/O", "Which files and disks were slow?", {"files": "Files", "disks": "Disks", "thread-io": "By thread"}),
    "8": Tab("Requests", "How quickly did each server answer?", {"services": "Services"}),
    "9": Tab("Compare", "What differs from a good run?", {"compare": "Compare"}),
}
OPENED_BY = {key: tab.first for key, tab in TABS.items()} | {"B": "bookmarks", "i": "info"}
WAYS = {pane: [key, *"v" * place] for key, tab in TABS.items() for place, pane in enumerate(tab.views)}  # keys to each


def views_beside(pane: str) -> dict[str, str]:
    """Those of its tab, by their panes' names. A pane with no tab has none."""
    return next((tab.views for tab in TABS.values() if pane in tab.views), {})


def title_of(pane: str) -> str:
    return next((tab.title for tab in TABS.values() if pane == tab.first), views_beside(pane).get(pane, pane))
