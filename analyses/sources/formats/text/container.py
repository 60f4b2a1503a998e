"""Text as a container: all CPUs' events in one list, among other lines."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cache, cached_property, lru_cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from analyses.base.cancel import checkpoint
from analyses.base.errors import TraceError, check_limit
from analyses.base.limits import Limit
from analyses.base.names import Names, decode
from analyses.native.arrays import Bytes, Ints
from analyses.sources.formats.compressed import plain_copy
from analyses.sources.formats.format import Derived, start_of
from analyses.sources.formats.shapes import Search, Spelling
from analyses.sources.formats.stack_interner import StackInterner
from analyses.sources.formats.text.classes import FIRST_NAMES
from analyses.sources.formats.text.damage import refusals
from analyses.sources.formats.text.damage.faults import Margin, TimeOrder
from analyses.sources.formats.text.damage.mending import Fault, Faults, mended
from analyses.sources.formats.text.damage.others import describe_other_text
from analyses.sources.formats.text.fields import forms
from analyses.sources.formats.text.fields.fitting import Scheduling, fit_of_lines
from analyses.sources.formats.text.fields.matcher import Matcher
from analyses.sources.formats.text.fields.speller import TextSpeller
from analyses.sources.formats.text.frames import read_frames
from analyses.sources.formats.text.layouts.known import rewriter
from analyses.sources.formats.text.layouts.systrace import sections
from analyses.sources.formats.text.lines import LineLocator
from analyses.sources.formats.text.remarks import LONGEST_REMARK, Remarks
from analyses.sources.formats.text.sections import Section
from analyses.sources.formats.text.signs import COLOUR, SYSTRACE, Opening, opening_of
from analyses.sources.formats.tracepoints.container import Container, DataFile, Decoded, Described, Extent, column_of
from analyses.sources.formats.tracepoints.filler import Filler
from analyses.sources.formats.tracepoints.rows import FieldOp, FieldStep, Located
from analyses.sources.formats.tracepoints.speller import CONTEXT
from analyses.sources.formats.values import Value
from analyses.sources.formats.windows import read_window

_PIECE_BYTES = 512 << 10
_FEW_EVENTS = 16  # too few to judge their order by
_FALLING_SHARE = 3
_TID = re.compile(rb"(?:-| (?:\d+/)?)(\d+)(?= )")
# From what a line has in the place of a name, to the event's name.
_SPELLINGS = {
    r"sys_(\w+)\(": r"sys_enter_\1",
    r"sys_(\w+) ->": r"sys_exit_\1",
    r"<stack": "kernel_stack",
    r"<user": "user_stack",
    r"(\w+:\w{5,})[/:].*": r"\1",  # perf's settings for a tracepoint
    r"": "message",
}


class NeedsMending(Exception):  # noqa: N818 (it is no error)
    def __init__(self, container: "TextContainer", faults: Faults, events: int) -> None:
        self.container, self.faults, self.events = container, faults, events


class _Instance(NamedTuple):
    locator: LineLocator
    remarks: Remarks
    order: TimeOrder


class TextContainer(Container):
    kind = "a trace in text"
    advice = "enable the events of `sched` too, or see `lttui recipe`"

    def __init__(self, files: list[DataFile], derived: Derived) -> None:
        super().__init__(files)
        self._derived, self._paths = derived, dict[int, Path]()
        self._mending: NeedsMending | None = None
        self._class_names = Names()
        for name in FIRST_NAMES.values():
            self._class_names.number(name)

    @cached_property
    def _opening(self) -> Opening:
        return opening_of(self.files[0].path) or Opening(b"")

    def after(self, mending: NeedsMending) -> "TextContainer":
        """A container for a copy without those faults."""
        fresh = TextContainer(self.files, self._derived)
        fresh._mending, fresh.findings.warnings = mending, self.findings.warnings
        return fresh

    def new_locator(self, channel: int) -> LineLocator:
        return LineLocator(self._class_names, channel, b": PERF_RECORD_SWITCH" in self._opening.text)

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
        return list(_steps(self.event_name(class_id), tuple(columns.items())))

    def fields(self, class_id: int, payload: bytes) -> dict[str, Value]:
        return forms.read_fields(self.event_name(class_id), decode(payload))

    def new_speller(self, search: Search) -> TextSpeller:
        keys = Names()

        def plan(class_id: int) -> Spelling:
            name = self.event_name(class_id)
            return Spelling(name, CONTEXT, forms.FIELDS_SHAPE, list(forms.atoms_of(name, keys)))

        return TextSpeller(search, plan, keys, forms.VALUE_SHAPE)

    def content(self, extent: Extent) -> tuple[Bytes, int]:
        """An extent's `packing` is the faults that were mended in the copy that it points into."""
        return read_window(self._path(extent.packing), extent.offset, extent.size)

    def _path(self, packing: int) -> Path:
        if packing not in self._paths:
            path, shown = self.files[0]
            if packing:
                chunks = partial(mended, self._lines, Faults.unpacked(packing), shown)
                self._paths[packing] = self._copy(f"mended {packing}", chunks)
            else:
                rewritten = rewriter(path, self._opening, shown)
                self._paths[packing] = self._copy("rewritten", rewritten) if rewritten else path
        return self._paths[packing]

    def _copy(self, purpose: str, chunks: Callable[[], Iterator[bytes]]) -> Path:
        path, size = self.files[0].path, self.files[0].path.stat().st_size
        return plain_copy(path, purpose, lambda: ((chunk, size) for chunk in chunks()), self._derived)[0]

    def _lines(self) -> Iterator[bytes]:
        locator = self.new_locator(0)
        for whole in self._stretches(0):
            for decoded in self.walk(whole, _PIECE_BYTES, locator):
                checkpoint()
                yield from filter(None, self._text(decoded.extent).splitlines())

    def _text(self, extent: Extent) -> bytes:
        window, size = self.content(extent)
        return COLOUR.sub(b"", window[:size].tobytes())

    def scan(self) -> Iterator[Decoded]:
        """Raises NeedsMending at its end if the text has faults."""
        top = _Instance(self.new_locator(0), Remarks(0), TimeOrder())
        instances, shown = {0: top}, self.files[0].shown
        margin, scheduling = Margin(self._text, partial(fit_of_lines, self, instances)), Scheduling(self)
        for whole in self._stretches(self._mending.faults.packed() if self._mending else 0):
            for piece in self.walk(whole, _PIECE_BYTES, top.locator):
                extent = piece.extent
                for number in np.unique(top.locator.instances.view()).tolist():
                    if number not in instances:
                        instances[number] = _Instance(self.new_locator(number), Remarks(number), TimeOrder())
                        check_limit(shown, len(instances) - 1, Limit.INSTANCES, "instances")
                for number, (locator, remarks, order) in instances.items():
                    decoded = self.decode(extent._replace(channel=number), locator) if number else piece
                    check_limit(shown, len(self._class_names.texts), Limit.EVENT_NAMES, "names of events")
                    strays = remarks.read(decoded, extent.offset + extent.size == whole.offset + whole.size)
                    if not number:
                        margin.add(decoded, locator.widest, strays)
                    order.add(decoded)
                    self._note_threads(decoded)
                    scheduling.add(decoded)
                    yield decoded
        self._check_for_faults(margin, list(instances.values()), scheduling)
        self._conclude(list(instances.values()), scheduling)

    def _check_for_faults(self, margin: Margin, instances: list[_Instance], scheduling: Scheduling) -> None:
        events = sum(one.remarks.events for one in instances)
        if events > _FEW_EVENTS and _FALLING_SHARE * sum(one.order.falls for one in instances) > events:
            raise TraceError(f"{self.files[0].shown} {refusals.NO_ORDER}")
        kinds = Fault(0) if self._mending else margin.fault()
        has_answer = scheduling.is_found or instances[0].remarks.section.measured[0]
        if not has_answer and (other := describe_other_text(start_of(self._path(0)))):
            raise TraceError(f"{self.files[0].shown} is {other}")
        if not has_answer and kinds in Fault.CUT:  # nothing that mending would bring back
            cause = refusals.cause_of_lack(scheduling, instances[0].remarks, margin, events, _is_from_perf(instances))
            if cause:
                raise TraceError(f"{self.files[0].shown} {cause}")
        if any(one.order.may_repeat(one.remarks.events, one.remarks.dumps) for one in instances):
            kinds |= Fault.REPEATS
        if kinds and not self._mending:
            raise NeedsMending(self, Faults(kinds, margin.width), events)

    def _stretches(self, packing: int) -> Iterator[Extent]:
        path = self._path(packing)
        if packing or SYSTRACE not in start_of(path):
            yield Extent(0, 0, path.stat().st_size, packing=packing)
            return
        for begin, end in sections(path):
            window, size = self.content(Extent(0, begin, min(end - begin, LONGEST_REMARK)))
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
                before = COLOUR.sub(b"", decoded.window[max(event.at - LONGEST_REMARK, 0) : event.at].tobytes())
                line = before.splitlines()[-1]
                name = next((line[: one.start()] for one in _TID.finditer(line) if one[1] == b"%d" % tid), b"")
                name = (name.partition(b": ")[2] if decoded.extent.channel else name).strip()
                threads[tid] = Described(tid, "" if name.startswith((b"<", b":")) else decode(name), event.process)

    def _conclude(self, instances: list[_Instance], scheduling: Scheduling) -> None:
        findings, remarks = self.findings, instances[0].remarks
        events = sum(one.remarks.events for one in instances)
        is_from_perf = _is_from_perf(instances)
        self._note_tracer(remarks.section)
        is_table = remarks.section.tracer == "timehist"
        tool = "perf" if is_from_perf or is_table else "trace-cmd" if remarks.is_from_trace_cmd else "ftrace"
        findings.environment.update(remarks.environment, tracer_name=tool)
        findings.has_raw_states = False
        findings.has_stacks = any(one.locator.frame_lines or one.locator.perf_lines for one in instances)
        # perf script prints losses only if asked, and its tids are those of the recorder's PID namespace.
        findings.counts_losses = findings.starts_together = findings.has_global_tids = not is_from_perf
        findings.is_in_namespace = is_from_perf and scheduling.has_other_tids
        findings.has_global_tids |= scheduling.has_switch_records and not findings.is_in_namespace
        # People trim a long report. Only its ends count, and who ran in between is no more than likely anyway.
        is_trimmable = remarks.section.is_report and "sched_switch" not in self._class_names.texts
        if len(instances) == 1 and not is_trimmable:
            findings.missing, findings.is_missing_anywhere = remarks.missing, remarks.is_missing_anywhere
        findings.warnings += (f"{self.files[0].shown}: {problem}" for problem in self._problems(remarks, events))

    def _note_tracer(self, section: Section) -> None:
        self.findings.measured = section.measured
        tid, name = section.task
        if tid and section.is_report:
            self.findings.threads[tid] = Described(tid, name)
        if section.measured[0]:
            self.findings.blind_spot = f"{section.tracer} keeps one stretch, and not all who waited; use `lttui record`"
        elif section.tracer != "nop":
            self.kind = f"the text of the tracer {section.tracer},"
        if self._opening.is_json:
            self.findings.warnings.append(f"skipped: all of {self.files[0].shown} but its `systemTraceEvents`")

    def _problems(self, remarks: Remarks, events: int) -> Iterator[str]:
        if self._mending and Fault.CUT in self._mending.faults.kinds:
            yield f"its lines seem to be cut at column {self._mending.faults.width}; copy the file itself"
        if self._mending and Fault.REPEATS in self._mending.faults.kinds and self._mending.events > events:
            yield f"left out {self._mending.events - events:,} of its events, which repeat earlier ones"
        if remarks.unknown:
            yield remarks.describe_unknown()
        if self.findings.is_missing_anywhere:
            yield f"it lacks {remarks.missing:,} of the events that its header counts, and does not show where"


def _is_from_perf(instances: list[_Instance]) -> bool:
    return 2 * instances[0].locator.perf_lines > sum(one.remarks.events for one in instances)


@lru_cache(maxsize=1024)  # the survey, the trackers and the list of events each plan the same steps
def _steps(event: str, columns: tuple[tuple[str, int], ...]) -> tuple[FieldStep, ...]:
    return tuple(forms.steps_of(event, dict(columns)))


@cache
def _event_name(spelled: str) -> str:
    for pattern, name in _SPELLINGS.items():
        if match := re.fullmatch(pattern, spelled):
            return match.expand(name)
    return spelled
