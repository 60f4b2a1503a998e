"""Text as a container: all CPUs' events in one list, among other lines."""

import re
from collections.abc import Collection, Iterator, Mapping
from functools import cache

import numpy as np

from analyses.base.errors import LimitError, TraceError
from analyses.base.limits import Limit
from analyses.base.names import Names, decode, printable
from analyses.formats.format import start_of
from analyses.formats.stack_interner import StackInterner
from analyses.formats.text import forms
from analyses.formats.text.classes import FIRST_NAMES
from analyses.formats.text.frames import read_frames
from analyses.formats.text.lines import LineLocator
from analyses.formats.text.matcher import Matcher
from analyses.formats.text.remarks import Remarks
from analyses.formats.text.signs import COLOUR, SYSTRACE
from analyses.formats.text.systrace import sections
from analyses.formats.tracepoints.container import Container, DataFile, Decoded, Described, Extent, column_of
from analyses.formats.tracepoints.filler import Filler
from analyses.formats.tracepoints.rows import FieldOp, FieldStep, Located, Notice
from analyses.formats.values import Value
from analyses.native.arrays import Ints

_PIECE_BYTES = 512 << 10
_LONGEST_REMARK = 256
# From what a line has in the place of a name, to the event's name.
_SPELLINGS = {
    r"sys_(\w+)\(": r"sys_enter_\1",
    r"sys_(\w+) ->": r"sys_exit_\1",
    r"<stack": "kernel_stack",
    r"<user": "user_stack",
    r"(\w+:\w{5,})[/:].*": r"\1",  # perf's settings for a tracepoint
    r"": "message",
}


class TextContainer(Container):
    kind = "a trace in text"
    advice = "enable the events of `sched` too, or see `lttui recipe`"

    def __init__(self, files: list[DataFile]) -> None:
        super().__init__(files)
        self._class_names = Names()
        for name in FIRST_NAMES.values():
            self._class_names.number(name)

    def new_locator(self, channel: int) -> LineLocator:
        return LineLocator(self._class_names)

    def new_filler(self, plans: Ints, steps: Ints, names: Names) -> Filler:
        return Matcher(plans, steps, names)

    def new_stack_interner(self) -> StackInterner:
        return StackInterner(self.findings.stacks, read_frames)

    def event_name(self, class_id: int) -> str:
        return _event_name(self._class_names.texts[class_id])

    def field_names(self, class_id: int) -> tuple[Collection[str], Collection[str]]:
        fields = forms.fields_in(self.event_name(class_id))
        texts = {name for name, op in fields.items() if op == FieldOp.TEXT}
        return fields.keys() - texts, texts

    def steps(self, class_id: int, columns: Mapping[str, int], names: Names) -> list[FieldStep]:
        return list(forms.steps_of(self.event_name(class_id), columns))

    def fields(self, class_id: int, payload: bytes) -> dict[str, Value]:
        return forms.read_fields(self.event_name(class_id), decode(payload))

    def scan(self) -> Iterator[Decoded]:
        locator, remarks, events = self.new_locator(0), Remarks(self.findings), 0
        for whole in self._stretches():
            for decoded in self.walk(whole, _PIECE_BYTES, locator):
                for noticed in decoded.notices:
                    if noticed.notice == Notice.NOTE:
                        line = decoded.window[noticed.at : noticed.at + min(noticed.size, _LONGEST_REMARK)].tobytes()
                        remarks.read(printable(line.decode("utf-8-sig", "replace").strip()), noticed)
                if len(self._class_names.texts) > Limit.EVENT_NAMES:
                    limit = f"{Limit.EVENT_NAMES:,} names of events, which is lttui's limit"
                    raise LimitError(f"{self.files[0].shown} has more than {limit}")
                self._note_threads(decoded)
                events += len(decoded.events)
                yield decoded
        self.findings.has_stacks = bool(locator.frame_lines or locator.perf_lines)
        self._conclude(remarks, is_from_perf=2 * locator.perf_lines > events, has_events=bool(events))

    def _stretches(self) -> Iterator[Extent]:
        path = self.files[0].path
        if SYSTRACE not in start_of(path):
            yield Extent(0, 0, path.stat().st_size)
            return
        for begin, end in sections(path):
            window, size = self.content(Extent(0, begin, min(end - begin, _LONGEST_REMARK)))
            # The others hold a list of processes, or JSON that is not the kernel's.
            if not window[:size].tobytes().lstrip().startswith((b"{", b"[", b"PROCESS DUMP", b"CGROUP DUMP")):
                yield Extent(0, begin, end - begin)

    def _note_threads(self, decoded: Decoded) -> None:
        """The name before each line's tid may be cut or stale, so it serves only threads that no event names."""
        threads = self.findings.threads
        tids, rows = np.unique(column_of(decoded.events, "tid"), return_index=True)
        for tid, row in zip(tids.tolist(), rows.tolist(), strict=True):
            if tid > 0 and tid not in threads:
                event = Located(*decoded.events[row].tolist())
                before = COLOUR.sub(b"", decoded.window[max(event.at - _LONGEST_REMARK, 0) : event.at].tobytes())
                name, found, _ = before.splitlines()[-1].partition(b"-%d " % tid)
                is_name = found and not name.strip().startswith(b"<")
                threads[tid] = Described(tid, decode(name.strip()) if is_name else "", event.process)

    def _conclude(self, remarks: Remarks, is_from_perf: bool, has_events: bool) -> None:
        findings, shown = self.findings, self.files[0].shown
        if remarks.has_counted_times and not has_events:
            raise TraceError(f"{shown} is on a clock that does not count nanoseconds; record with the clock `mono`")
        tool = "perf" if is_from_perf else "trace-cmd" if remarks.is_from_trace_cmd else "ftrace"
        findings.environment["tracer_name"] = tool
        findings.has_raw_states = False
        # perf script prints losses only if asked, and its tids are those of the recorder's PID namespace.
        findings.counts_losses = findings.starts_together = findings.has_global_tids = not is_from_perf
        if remarks.unknown:
            lines = "1 line was" if remarks.unknown == 1 else f"{remarks.unknown:,} lines were"
            findings.warnings.append(f"{shown}: {lines} not understood; the first is `{remarks.first_unknown}`")


@cache
def _event_name(spelled: str) -> str:
    for pattern, name in _SPELLINGS.items():
        if match := re.fullmatch(pattern, spelled):
            return match.expand(name)
    return spelled
