"""The arguments of a call in the table of syscalls, worded as the event list words them."""

import numpy as np

from analyses.model.io.calls import CallSpan
from analyses.model.lists import Abi
from analyses.queries.events.listing import Event, Place
from analyses.queries.events.wording import Wording
from analyses.sources.formats.listing import OpenPiece
from analyses.sources.formats.values import Value, format_members
from analyses.trace import Trace


class CallArguments(dict[str, Value]):
    """As they were recorded. Only `text` words them."""

    text = ""


def arguments_of(trace: Trace, wording: Wording, opened: OpenPiece, call: CallSpan) -> CallArguments:
    """Without the syscall's number, and the lengths that CTF puts before arrays."""
    fields = opened.fields(call.row)[1]
    found = CallArguments((key, value) for key, value in fields.items() if key != "id" and not key.startswith("_"))
    abi = trace.abis(np.array([call.thread]), np.array([call.begin])).item() if len(trace.abi_changes) else Abi.NATIVE
    name = opened.name(opened.events["class_id"].item(call.row))
    entry = Event(Place(call.begin), None, name, {}, fields, wording, abi)
    if named := entry.call:
        found.text = named.partition("(")[2].removesuffix(")")
    else:
        found.text = format_members({key: value for key, value in entry.shown_fields.items() if key in found})
    return found
