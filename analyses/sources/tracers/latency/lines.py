"""Their events and fields. Sources: kernel/trace/trace_{output.c,entries.h} and include/trace/events/osnoise.h."""

import re
from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

from analyses.model.records import Missing

_SPAN = r"start (?P<start>\d{1,9}\.\d{9}) duration +(?P<duration>\d{1,18}) ns"
_PREV = r"(?P<prev_pid>\d{1,9}): *(?P<prev_prio>-?\d{1,3}):[\w?]{1,3} +"
_NEXT = r"(?P<next_pid>\d{1,9}): *(?P<next_prio>-?\d{1,3}):[\w?]{1,3}"
_CPU = r"\[(?P<next_cpu>\d{1,4})\]"
_TWO_THREADS = [rf"{_PREV}\S{{1,3}} {_CPU} +{_NEXT} ?(?P<comm>.*)", rf"{_PREV}\S{{3}} {_NEXT} {_CPU}"]
# As the kernel prints each, and then as trace-cmd does if that differs.
_PRINTED = {
    "timerlat": [
        r"#(?P<seqnum>\d{1,10}) +context +(?P<context>[\w-]+) timer_latency +(?P<timer_latency>\d{1,18}) ns",
        r"seq:(?P<seqnum>\d{1,10})\D{1,16}(?P<context>\d)\D{1,24}(?P<timer_latency>\d{1,18})",
    ],
    "osnoise": [
        r"\d+ +\d+ +\d+\.\d{5} +(?P<max_sample>\d{1,15})",
        r"noise:\d+\D{1,24}(?P<max_sample>\d{1,15})",
    ],
    "hwlat": [
        r"#\d+ +inner/outer\(us\): +(?P<duration>\d{1,15})/(?P<outer_duration>\d{1,15})",
        r".{0,80}inner:(?P<duration>\d{1,15})\D{1,16}(?P<outer_duration>\d{1,15})",
    ],
    "irq_noise": [rf"(?P<desc>.{{0,256}}):(?P<vector>\d{{1,9}}) {_SPAN}"],
    "softirq_noise": [rf"\w*:(?P<vector>\d{{1,9}}) {_SPAN}"],
    "nmi_noise": [_SPAN],
    "thread_noise": [rf"(?P<comm>.{{0,64}}):(?P<pid>\d{{1,9}}) {_SPAN}"],
    "sample_threshold": [rf"{_SPAN} interference (?P<interference>\d{{1,18}})"],
    "wakeup": _TWO_THREADS,
    "context_switch": _TWO_THREADS,
    "timehist": [
        r"wait (?P<wait>\d{1,18}) delay (?P<delay>\d{1,18}) run (?P<run>\d{1,18}) ns ?(?P<state>\S*)",
    ],
}
_TEXTS = ("desc", "comm", "state")
_CONTEXTS = {"irq": "0", "thread": "1", "user-ret": "2"}
_LARGEST = 1 << 60
REPORT_EVENTS = frozenset(_PRINTED)


class Line(NamedTuple):
    time: int
    cpu: int
    tid: int  # of the thread that was running
    event: str = ""  # empty for any that is not one of REPORT_EVENTS
    fields: Mapping[str, Any] = {}


@cache
def _patterns(event: str) -> list[re.Pattern[str]]:
    return list(map(re.compile, _PRINTED[event]))


def fields_of(event: str, shown: Mapping[str, Any]) -> Mapping[str, Any] | None:
    """From the fields that the event list shows. None if they are not this tracer's."""
    patterns = _patterns(event)
    if isinstance(text := shown.get("text"), str):
        found = next(filter(None, (pattern.match(text) for pattern in patterns)), None)
        if found is None:
            return None
        shown = {key: _value(key, value) for key, value in found.groupdict().items()}
    numbers = [shown.get(key) for key in patterns[0].groupindex if key not in _TEXTS]
    return shown if all(isinstance(one, int) and Missing.VALUE < one < _LARGEST for one in numbers) else None


def _value(key: str, text: str) -> str | int | None:
    if key in _TEXTS:
        return text.strip()
    digits = _CONTEXTS.get(text, text).replace(".", "")
    return int(digits) if re.fullmatch("-?[0-9]+", digits) else None
