"""The keys that a pane really has, for the help page and the command palette."""

from typing import NamedTuple

from textual.keys import format_key
from textual.widget import Widget

from tui.panes.base.pane import Pane
from tui.panes.base.tabs import WAYS, title_of

_NAMES = {"pageup": "pgup", "pagedown": "pgdn", "enter": "enter", "backspace": "backspace", "delete": "delete"}


class Action(NamedTuple):
    keys: str
    description: str
    action: str


def _key_name(key: str) -> str:
    *modifiers, last = key.split("+")
    return "+".join([*modifiers, _NAMES.get(last) or format_key(last)])


def live_actions(pane: Widget) -> list[Action]:
    """The pane's own come first."""
    keys: dict[tuple[str, str], list[str]] = {}
    for active in pane.screen.active_bindings.values():
        if active.node is pane:
            binding = active.binding
            keys.setdefault((binding.description, binding.action), []).append(_key_name(binding.key))
    return sorted((Action(" ".join(names), *what) for what, names in keys.items()), key=_is_shared)


def view_actions() -> list[Action]:
    """To each view that has no key of its own, so that the palette finds it by its name."""
    return [
        Action(" ".join(keys), f"{title_of(pane)} view", f"show({pane!r})") for pane, keys in WAYS.items() if keys[1:]
    ]


def _is_shared(action: Action) -> bool:
    return any(action.description == getattr(binding, "description", None) for binding in Pane.BINDINGS)


def grouped_keys(pane: Pane) -> dict[str, list[tuple[str, str]]]:
    groups: dict[str, list[tuple[str, str]]] = {}
    for action in live_actions(pane):
        heading = "Keys in every pane" if _is_shared(action) else f"Keys in {title_of(pane.NAME)}"
        groups.setdefault(heading, []).append((action.keys, action.description))
    return groups
