"""The live view's page of help."""

from textual.strip import Strip
from textual.widget import Widget

from analyses.base.names import printable
from tui.app.keys import live_actions
from tui.drawing.lines import BLANK, rule, wrapped
from tui.drawing.look import ALERT
from tui.panes.help import in_columns

_COLUMN = 62
_MEANINGS = {
    "Incidents": "Delays, with their causes. A lock's holder shows once the wait has ended.",
    "Services": "Requests that were answered, and those that are long overdue.",
    "waiting": "Time for which threads wanted a CPU, summed: 200% is two, all the time.",
    "longest": "The longest of those waits.",
    "throttled": "Time for which a group's quota held it back, summed over CPUs.",
}
FROZEN_KEYS = [("G F", "Go on with the live view"), ("S", "Save what is frozen, as a perf.data")]


def help_lines(view: Widget, warnings: tuple[str, ...], width: int) -> list[Strip]:
    keys: dict[str, list[str]] = {}
    for action in live_actions(view):
        keys.setdefault(action.description, []).append(action.keys)
    lines = [strip for text in warnings for strip in wrapped(printable(text), width, ALERT, "Warning: ")]
    lines.append(rule("What it shows", width))
    for word, meaning in _MEANINGS.items():
        lines += wrapped(meaning, width, head=f"{word:<11}")
    own = [(" ".join(names), what) for what, names in keys.items()]
    for title, bindings in (("Keys while it is frozen", FROZEN_KEYS), ("Keys here", own)):
        lines += [BLANK, rule(title, width), *in_columns(bindings, max(width // _COLUMN, 1), width)]
    return lines
