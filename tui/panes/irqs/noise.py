"""What disturbs each CPU: its sources of noise, and for the chosen one its remedy and its senders."""

from textual.strip import Strip

from analyses.base.errors import TraceError
from analyses.base.times import Range, format_length
from analyses.queries import health
from analyses.queries.noise.audit import Audit, CpuNoise, NoiseRow, audit, needs
from tui import columns
from tui.drawing.lines import rule, wrapped
from tui.drawing.look import FAINT
from tui.panes.base.listing import Listing
from tui.panes.base.table_pane import Section, TablePane
from tui.reports.noise import describe_cpu, describe_senders, label_of
from tui.state.terms import Terms
from tui.timeline.moves import delayed_on
from tui.timeline.tracks import Track, TrackKind
from tui.words import plural

_SENDERS = 4


def _matching(rows: list[NoiseRow], terms: Terms) -> list[NoiseRow]:
    return [row for row in rows if terms.matches(f"{row.kind} {label_of(row)}")]


class NoisePane(TablePane):
    NAME = "noise"
    MAIN_SHARE = 0.62
    HINTS = "enter show the longest  tab CPUs  / filter  o sort  x explain  v next view  y copy  f whole trace"
    FILTER_KEYS = ("cpu", "thread", "process", "group")
    FILTER_HINT = "part of a name, cpu:N; the workload as thread:NAME, process:NAME or group:NAME"

    @property
    def _audit(self) -> Audit | None:
        trace = self.session.trace
        if not trace.facts.is_complete:  # what is built on first use must be built from the whole
            return None
        return self.ask(audit, trace, self.session.position.within, self.terms.criteria)

    def _rows(self) -> list[NoiseRow] | None:
        found = self._audit
        return found and self.ask(_matching, found.rows, self.terms)

    def main(self) -> Listing:
        return Listing(
            self.NAME,
            "Noise",
            columns.NOISE,
            self._rows,
            self._show_longest,
            sort="total_ns",
            identify=lambda row: (row.cpu, row.kind, row.number, row.name),
            note=self.session.range_name,
        )

    def preface(self, width: int) -> list[Strip]:
        trace, found = self.session.trace, self._audit
        within = self.session.position.within
        sentences = describe_cpu(found.cpus[0], within) if found and len(found.cpus) == 1 else ()
        lines = wrapped(" ".join(sentences), width)
        if missing := [family for family in needs(trace) if not trace.has(family)]:
            lines += wrapped(f"Not seen: {', '.join(missing)}. Press i to see how to record them.", width, FAINT)
        return lines + wrapped("; ".join(health.loss_warnings(trace, within)), width, FAINT)[:1]

    def summary(self, row: NoiseRow, width: int, height: int) -> list[Strip]:
        lines = [rule(f"{label_of(row)} on CPU {row.cpu}", width, note=plural(row.count, "time"))]
        senders = [] if row.senders is None else describe_senders(row, _SENDERS)
        lines += wrapped(row.advice, width)
        for place, (count, text) in enumerate(senders):
            lines += wrapped(text, width, head=f"{'' if place else 'sent by':7} {count:>7,}  ")
        return lines

    def sections(self, row: NoiseRow) -> list[Section]:
        def cpus() -> list[CpuNoise] | None:
            found = self._audit
            return found and found.cpus

        return [Listing("noise by cpu", "CPUs", columns.CPU_NOISE, cpus, self._open_cpu, identify=lambda one: one.cpu)]

    def _open_cpu(self, cpu: CpuNoise) -> None:
        """Its sources alone; or if those are shown, its longest quiet stretch."""
        if self.terms.criteria.cpus != (cpu.cpu,):
            self.use_filter(self.terms.for_cpu(cpu.cpu))
        elif cpu.quiet_ns and cpu.quiet_begin_ns is not None:
            quiet = Range(cpu.quiet_begin_ns, cpu.quiet_begin_ns + cpu.quiet_ns)
            title = f"CPU {cpu.cpu} was quiet for {format_length(quiet.length)}"
            self.session.show_stretch(quiet, title, Track(TrackKind.CPU, cpu.cpu))

    def _show_longest(self, row: NoiseRow) -> None:
        longest = _longest(row)
        title = f"{label_of(row)} took {format_length(longest.length)} of CPU {row.cpu}"
        self.session.show_stretch(longest, title, Track(TrackKind.CPU, row.cpu))

    def action_explain(self) -> None:
        """The wait of whichever thread the source's longest run held up."""
        row = self.patiently_focused().chosen
        if not isinstance(row, NoiseRow):
            raise TraceError("choose a source first")
        trace, longest = self.session.trace, _longest(row)
        middle = longest.begin + longest.length // 2
        self.explain(lambda: (delayed_on(trace, Track(TrackKind.CPU, row.cpu), middle), middle))


def _longest(row: NoiseRow) -> Range:
    if row.max_begin_ns is None or row.max_ns is None:
        raise TraceError("the trace shows only that these were sent")
    return Range(row.max_begin_ns, row.max_begin_ns + row.max_ns)
