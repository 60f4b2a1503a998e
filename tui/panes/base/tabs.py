"""The tabs, and the views that share each. A tab's digit leads to its first view, and `v` to the next."""

VIEWS = {
    "Triage": {"triage": "Incidents", "spans": "Spans", "periodic": "Periodic", "compare": "Compare"},
    "CPUs": {"timeline": "CPUs"},
    "IRQs": {"irqs": "IRQs"},
    "Threads": {"threads": "Threads", "processes": "Processes", "groups": "Groups"},
    "Events": {"events": "Events"},
    "Stacks": {"stacks": "Stacks"},
    "I/O": {"files": "Files", "disks": "Disks", "syscalls": "Syscalls", "thread-io": "By thread"},
    "Requests": {"services": "Services"},
}
TABS = {next(iter(views)): title for title, views in VIEWS.items()}  # by the name of the first view's pane
OPENED_BY = {str(n): name for n, name in enumerate(TABS, 1)} | {"B": "bookmarks", "i": "info"}  # by a key


def views_beside(pane: str) -> dict[str, str]:
    """Those of its tab, by their panes' names. A pane with no tab has none."""
    return next((views for views in VIEWS.values() if pane in views), {})


def title_of(pane: str) -> str:
    return TABS.get(pane) or views_beside(pane).get(pane, pane)
