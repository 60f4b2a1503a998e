"""Prints a report on a whole trace again from the cache, in a quarter of the time: not even NumPy is imported."""

import json
from dataclasses import replace
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import analyses
import tui
from tui.commands.options import Command, Output
from tui.request import Request

if TYPE_CHECKING:
    from analyses.locating import Identified
    from analyses.trace import Trace


def remembered(command: Command) -> Command:
    """For a command that prints one report and does nothing else, unless one of its own options is given."""

    @wraps(command)
    def with_memory(request: Request, output: Output, **choices: Any) -> None:
        given = (request.begin, request.end, request.options.kallsyms, *choices.values())
        if any(value not in (None, ()) and value is not False for value in given):
            return command(request, output, **choices)
        from analyses.index.answers import find_answer, keep_answer
        from analyses.locating import find_trace

        found = find_trace(request.path, request.options)
        question = command.__name__, output, output.room, _circumstances(found)

        def keep(trace: "Trace", warnings: list[str], lines: list[str]) -> None:
            if not _may_learn_more(trace) and not found.workspace.notes and (own := found.workspace.find(found.entry)):
                keep_answer(own, question, json.dumps([warnings, lines]))

        if (entry := found.workspace.find(found.entry)) and (answer := find_answer(entry, question)):
            return output.write(*json.loads(answer))
        return command(replace(request, found=found), replace(output, keep=keep), **choices)

    return with_memory


def _circumstances(found: "Identified") -> object:
    """What a report depends on, beside its command and the trace's own files."""
    from analyses.base.folders import last_change_under
    from analyses.index.cache import fingerprint
    from analyses.locating import explaining, symbol_search_path

    code = [last_change_under(Path(package.__path__[0]), (".py", ".so")) for package in (analyses, tui)]
    with explaining(found.location):
        return (
            fingerprint(symbol_search_path(found).kernel_lists),
            code,
            found.location,
            found.notes,
            found.options.symfs,
        )


def _may_learn_more(trace: "Trace") -> bool:
    """Names in stacks come from files all over the machine, and the user may mend what kept a list from use."""
    from analyses.queries.health import refused_symbols
    from analyses.queries.stacks.tallies import has_stacks

    if not trace.has_read_symbols:
        return False
    return has_stacks(trace, on_cpu=True) or has_stacks(trace, on_cpu=False) or bool(refused_symbols(trace))
