"""Presents a file of tracepoints as a source of records."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

from analyses.base.errors import LimitError, NoSchedulingError
from analyses.base.limits import Limit
from analyses.base.names import Names
from analyses.model.records import Kind, StackForm
from analyses.sources.formats.source import Stream, StreamLog
from analyses.sources.formats.tracepoints.container import Container
from analyses.sources.formats.tracepoints.plans import filler_maker, tracked_fillings
from analyses.sources.formats.tracepoints.reports import Report, report_lines
from analyses.sources.formats.tracepoints.survey.coverage import Coverage
from analyses.sources.formats.tracepoints.survey.guesses import completed, first_running
from analyses.sources.formats.tracepoints.survey.lanes import Lane, deal
from analyses.sources.formats.tracepoints.survey.survey import ChannelSurvey, survey
from analyses.sources.tracers.known import PERF
from analyses.sources.tracers.layout import Filling, Layout

_SHOWN_EVENTS = 3
_SURVEY_SHARE = 0.2  # of the time that indexing takes
_STACK_FORMS: dict[int, StackForm] = {
    Kind.SWITCH: StackForm.CHAIN,
    Kind.CLOCK_SAMPLE: StackForm.SAMPLE,
    Kind.CYCLES_SAMPLE: StackForm.SAMPLE,
    Kind.KERNEL_STACK: StackForm.KERNEL,
    Kind.USER_STACK: StackForm.USER,
}


class TracepointSource:
    identity = ""
    reader = "native"

    def __init__(self, container: Container, on_progress: Callable[[float], None] | None = None) -> None:
        self._container = container
        self.names = Names()
        surveys = survey(container, on_progress and (lambda done: on_progress(done * _SURVEY_SHARE))).values()
        findings = container.findings
        ranked = sorted(surveys, key=lambda one: (-self._count(one, Kind.SWITCH), -report_lines(container, one)))
        primary, *others = ranked or [ChannelSurvey()]
        report = Report(container, [primary, *others], self.names)
        counts = sum(map(self._counts_by_name, surveys), Counter())
        scheduling = self._count(primary, Kind.SWITCH, Kind.SWITCH_IN, Kind.WAKING, Kind.WAKEUP)
        if not scheduling and not (counts and report.tells_something):
            raise NoSchedulingError(self._describe_lack(counts))
        enabled = container.enabled(set(counts))
        names = {*counts, *(enabled or ())}.difference(findings.flight.shed)
        if findings.is_in_namespace:
            names = {name for name in names if not name.startswith("PERF_RECORD_")}
        if "PERF_RECORD_SWITCH_IN" in names:  # perf follows some threads, on whichever CPU they run
            findings.starts_together, findings.sees_all_switches = True, False
        self._layout = Layout(findings.environment, findings.clock_name, names)
        tracked = set(findings.flight.shed)  # an event that is enabled in two instances is tracked once
        wholes = []
        for channel in (primary, *others):
            fillings = self._fillings(channel, tracked)
            new_filler = filler_maker(container, fillings, self.names, for_trackers=True)
            forms = {class_id: _STACK_FORMS[one.kind] for class_id, one in fillings.items() if one.kind in _STACK_FORMS}
            wholes.append(Lane(container, channel.pieces, new_filler, forms if findings.has_stacks else {}))
            tracked.update(self._counts_by_name(channel))
        recording = replace(report.added_to(self._layout.recording), lists_events=enabled is not None)
        self.recording = completed(recording, findings, wholes[0])
        lanes = [replace(whole, pieces=pieces) for whole in wholes for pieces in deal(whole.pieces)]
        self._check_overlap(lanes)
        is_unnamed = not findings.has_global_tids and findings.sees_all_switches and not primary.gaps
        firsts = first_running(wholes[0], self.names) if is_unnamed else {}
        for cpu, (_, since) in firsts.items():
            primary.cpus[cpu] = primary.cpus[cpu]._replace(first_time=min(since, primary.cpus[cpu].first_time))
        coverage = Coverage(primary, others, findings, self.names)
        coverage.opening.account.counts = counts
        coverage.name_running({cpu: tid for cpu, (tid, _) in firsts.items()})
        self.streams: list[Stream] = [
            coverage.opening,
            *lanes,
            *report.streams,
            *container.other_streams(*coverage.extent),
            coverage.closing,
        ]
        self.stacks, self.code, self.groups = findings.stacks, findings.code, findings.groups
        self.epoch_offset_ns, self.warnings = findings.epoch_offset_ns, findings.warnings
        self.size = int(sum(extent.size for whole in wholes for _, extent in whole.pieces) / (1 - _SURVEY_SHARE))
        coverage.opening.account.bytes_read = int(self.size * _SURVEY_SHARE)

    def user_log(self, first_time: int, last_time: int) -> StreamLog:
        return self._container.user_log()

    def complete_groups(self, logs: Sequence[StreamLog]) -> None:
        """The survey found them all."""

    def _counts_by_name(self, channel: ChannelSurvey) -> Counter[str]:
        counts: Counter[str] = Counter()
        for class_id, count in channel.counts.items():
            counts[self._container.event_name(class_id)] += count
        return counts

    def _count(self, channel: ChannelSurvey, *kinds: Kind) -> int:
        counts = self._counts_by_name(channel).items()
        return sum(count for name, count in counts if (rule := PERF.find_rule(name)) and rule.kind in kinds)

    def _fillings(self, channel: ChannelSurvey, tracked: set[str]) -> dict[int, Filling]:
        def is_wanted(name: str) -> bool:
            rule = self._layout.rule(name)
            return rule is not None and (name not in tracked or rule.kind in (Kind.KERNEL_STACK, Kind.USER_STACK))

        classes = [class_id for class_id in channel.counts if is_wanted(self._container.event_name(class_id))]
        return tracked_fillings(self._container, self._layout, classes, self.names)

    def _check_overlap(self, lanes: list[Lane]) -> None:
        if sum(max(extent.size for _, extent in lane.pieces) for lane in lanes) > Limit.OVERLAPPING_BYTES:
            raise LimitError(
                f"{self._container.files[0].shown} is so far out of order that sorting it would take more than "
                f"{Limit.OVERLAPPING_BYTES >> 20} MiB at once, which is lttui's limit"
            )

    def _describe_lack(self, counts: Counter[str]) -> str:
        container = self._container
        names = [name for name, _ in counts.most_common(_SHOWN_EVENTS)] + ["..."] * (len(counts) > _SHOWN_EVENTS)
        holds = f"no scheduler events, only {', '.join(names)}" if names else "no events"
        cause = f" ({container.findings.warnings[0]})" if container.findings.warnings else ""
        if said := container.findings.measured[1]:
            return f"{container.files[0].shown} is only the header of a report: {said}"
        return f"{container.files[0].shown} is {container.kind} with {holds}{cause}; {container.advice}"
