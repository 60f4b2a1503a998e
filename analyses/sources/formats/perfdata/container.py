"""A perf.data as a container: the CPUs' records lie one behind another, in whatever order perf read their buffers."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache, cached_property, partial

import numpy as np

from analyses.base.errors import TraceError
from analyses.base.limits import Limit
from analyses.base.names import decode
from analyses.model.delays.flight import Baselines, Flight
from analyses.model.io.descriptors import Descriptor
from analyses.model.losses import Unread, Where
from analyses.model.records import Missing
from analyses.model.stacks import CopyPlace, StackCopy
from analyses.native.arrays import Ints, Mask
from analyses.sources.formats.compressed import plain_copy
from analyses.sources.formats.format import Derived
from analyses.sources.formats.perfdata.abi import OWN_VERSION, Feature, Misc, Notes, PerfRecord, Sampled
from analyses.sources.formats.perfdata.flight import read_baselines, read_flight
from analyses.sources.formats.perfdata.groups import GroupReader
from analyses.sources.formats.perfdata.header import PerfHeader
from analyses.sources.formats.perfdata.mappings import MappingReader
from analyses.sources.formats.perfdata.notes import read_descriptors, read_disks
from analyses.sources.formats.perfdata.samples import SampleIds, SampleLocator
from analyses.sources.formats.tracepoints.container import DataFile, Decoded, Described, Extent, piece_bytes
from analyses.sources.formats.tracepoints.cursor import Cursor
from analyses.sources.formats.tracepoints.locator import Locator
from analyses.sources.formats.tracepoints.passes import cpus_of_classes, rows_by
from analyses.sources.formats.tracepoints.rows import Located, Notice, Noticed, PerfSwitch
from analyses.sources.formats.tracepoints.tracefs import BinaryContainer, EventFormat, Field
from analyses.sources.tracers.known import PERF

_MEMORY_BYTES, _LARGEST_PIECE = 32 << 20, 512 << 10
_CLOCK_MONOTONIC = 1
_PAYLOADS_TO_RECOGNISE, _BYTES_TO_RECOGNISE = 500, 64 << 20


class PerfContainer(BinaryContainer):
    kind = "a perf recording"
    advice = "record with `perf sched record`, or see `lttui recipe --perf`"

    def __init__(self, files: list[DataFile], derived: Derived) -> None:
        super().__init__(files)
        with files[0].path.open("rb") as file:
            self._header = header = PerfHeader(Cursor(file, files[0].shown))
            header.read()
        self.is_big_endian = header.cursor.is_big_endian
        self._attributes, self._formats = header.attributes, header.tracefs.formats
        if len(self._attributes) > 1 and len({attribute.id_at for attribute in self._attributes} - {0}) != 1:
            raise header.cursor.broken("its samples do not say which event they are of")
        if Feature.DIR_FORMAT in header.features and len(files) == 1:
            raise TraceError(f"{files[0].shown} is only the header of a `perf record --threads`; name its whole folder")
        self._layouts = np.array([attribute.layout().values() for attribute in self._attributes], np.int64)
        self._ids = SampleIds([attribute.ids for attribute in self._attributes])
        self._id_at = max(attribute.id_at for attribute in self._attributes)
        self._stretches = [Extent(0, header.data_begin, header.data_end - header.data_begin)]
        self._stretches += (Extent(number, 0, file.path.stat().st_size) for number, file in enumerate(files) if number)
        self._note_missing_files()
        if Feature.COMPRESSED in header.features:
            self._unpack(derived)
        self._has_switches = any(attribute.has_switches for attribute in self._attributes)
        self._is_salvaged = not self._formats and any(attribute.is_tracepoint for attribute in self._attributes)
        if self._is_salvaged:
            self._formats = self._salvage()

    def _note_missing_files(self) -> None:
        """The threads of `perf record --threads` number their files from 0."""
        numbers = {int(file.shown.suffix[1:]) for file in self.files[1:]}
        for number in set(range(len(numbers))) - numbers:
            self.findings.warnings.append(Unread(f"{self.files[0].shown}.{number} is missing; copy the whole folder"))

    def _unpack(self, derived: Derived) -> None:
        """The stream can be read only from its start, so its content is kept in the cache, as one more file."""
        from analyses.sources.formats.perfdata.unpacking import inner_records

        for whole in self._stretches[:]:
            path, shown = self.files[whole.file]
            content = partial(inner_records, path, whole.offset, whole.offset + whole.size, self.is_big_endian)
            copy, problem = plain_copy(shown, "records", content, derived)
            self._stretches.append(Extent(len(self.files), 0, copy.stat().st_size))
            self.files.append(DataFile(copy, shown))
            self.findings.warnings += [problem] if problem else []

    def _salvage(self) -> dict[int, EventFormat]:
        from analyses.sources.formats.perfdata.salvage import recognise

        payloads: dict[int, list[bytes]] = defaultdict(list)
        size = 0
        for decoded in self._walk_all(self.new_locator(0)):
            for class_id, attribute in enumerate(self._attributes):
                wanted = _PAYLOADS_TO_RECOGNISE - len(payloads[attribute.config]) if attribute.is_tracepoint else 0
                own = decoded.events[decoded.events[:, Located.columns.index("class_id")] == class_id][:wanted]
                for event in (Located(*row) for row in own.tolist()):
                    payloads[attribute.config].append(decoded.payloads[event.at : event.at + event.size].tobytes())
            size += decoded.extent.size
            if size > _BYTES_TO_RECOGNISE:
                break
        return recognise(payloads, self.is_big_endian)

    @property
    def classes(self) -> range:
        return range(len(self._attributes))

    def format_of(self, class_id: int) -> EventFormat | None:
        if class_id >= len(self._attributes):
            return None
        attribute = self._attributes[class_id]
        return self._formats.get(attribute.config) if attribute.has_payload else None

    def event_name(self, class_id: int) -> str:
        if format := self.format_of(class_id):
            return f"{format.system}:{format.name}"
        if class_id >= len(self._attributes):
            return f"PERF_RECORD_{PerfSwitch(class_id - len(self._attributes)).name}"
        attribute = self._attributes[class_id]
        if attribute.is_tracepoint or not attribute.ids:
            return attribute.usual_name
        return self._header.names.get(attribute.ids[0], attribute.usual_name)

    def enabled(self, occurring: set[str]) -> set[str]:
        return set(map(self.event_name, self.classes))

    def shown_fields(self, class_id: int) -> dict[str, Field] | None:
        """A sample with no payload of its own stands as its whole record."""
        if class_id >= len(self._attributes):
            return {}
        attribute = self._attributes[class_id]
        if attribute.has_payload:
            return super().shown_fields(class_id)
        return _sample_fields(attribute.offset_of(Sampled.IP), attribute.offset_of(Sampled.PERIOD))

    def new_locator(self, channel: int) -> SampleLocator:
        return SampleLocator(self._layouts, self._ids, self._id_at, self.is_big_endian)

    def decode(self, extent: Extent, locator: Locator) -> Decoded:
        if isinstance(locator, SampleLocator):
            locator.file, locator.offset = extent.file, extent.offset
        return super().decode(extent, locator)

    def stack_copy(self, place: CopyPlace) -> StackCopy | None:
        from analyses.sources.formats.perfdata.copies import read_copy

        try:
            window, size = self.content(Extent(place.file, place.offset, place.size))
        except OSError as error:
            raise TraceError(f"{self.files[place.file].shown} can no longer be read ({error.strerror})") from None
        machine = str(self._header.environment.get("machine", ""))
        return read_copy(
            window[:size].tobytes(), self._attributes[place.class_id].user_registers, machine, self.is_big_endian
        )

    def sequences(self, decoded: Decoded) -> dict[int, Ints]:
        """An interrupt can come between a sample's time and its writing, but not in the scheduler's events."""
        return rows_by(cpus_of_classes(decoded.events, self._is_ordered))

    @cached_property
    def _is_ordered(self) -> Mask:
        """By class. With `--per-thread`, a CPU's events are spread over the threads' buffers."""
        is_by_cpu = self._header.names_cpus or self.findings.starts_together
        return np.array(
            [
                (is_by_cpu or one.is_inherited) and not one.writes_backward and PERF.is_scheduling(self.event_name(n))
                for n, one in enumerate(self._attributes)
            ]
            + [False] * len(PerfSwitch)
        )

    def _walk_all(self, locator: SampleLocator) -> Iterator[Decoded]:
        size = piece_bytes(self._header.cpu_count, _MEMORY_BYTES, _LARGEST_PIECE)
        for whole in self._stretches:
            yield from self.walk(whole, size, locator)

    def scan(self) -> Iterator[Decoded]:
        self._note_header()
        locator, unreported = self.new_locator(0), 0
        mappings = MappingReader(self.findings.code, self._attributes, self.is_big_endian)
        locator.notes_processes, locator.notes_groups = self.findings.has_stacks or self._has_switches, True
        groups = GroupReader(self.findings.groups, self.is_big_endian, mappings.time_of)
        for record in self._header.build_ids:
            mappings.read_build_id(record)
        for decoded in self._walk_all(locator):
            for noticed in decoded.notices:
                if noticed.notice == Notice.NOTE:
                    record = decoded.window[noticed.at : noticed.at + noticed.size].tobytes()
                    unreported += self._read_note(record)
                    mappings.read(record)
                    groups.read(record)
                elif noticed.notice == Notice.LOSS:
                    unreported -= noticed.size
            groups.read_samples(locator.sightings.view())
            yield decoded
        mappings.finish()
        if unreported > 0:  # the kernel reports a loss with the next event that fits, and none came
            nothing = self.decode(Extent(0, 0, 0), locator)
            yield nothing._replace(notices=[Noticed(Notice.LOSS, 0, Missing.VALUE, 0, unreported)])
        self.findings.is_in_namespace = locator.is_in_namespace
        if locator.is_in_namespace:
            self.findings.threads.clear()
        else:
            groups.add_namespaces()
        if locator.unplaced:
            warning = f"skipped: {locator.unplaced:,} samples that give no time or no CPU"
            layouts = enumerate(attribute.layout() for attribute in self._attributes)
            unplaced = [class_id for class_id, layout in layouts if not (layout.time_at and layout.cpu_at)]
            self.findings.warnings.append(self._of_skipped(warning, unplaced))

    def _of_skipped(self, warning: str, classes: list[int]) -> str:
        is_loss = any(PERF.is_scheduling(self.event_name(class_id)) for class_id in classes)
        return Unread(warning, Where.THROUGHOUT) if is_loss else warning

    def _read_note(self, record: bytes) -> int:
        """Returns how many lost samples it tells of. These totals include what the LOST records count."""
        if len(record) < PerfRecord.HEADER_BYTES + 8:
            return 0
        note = self._header.cursor.over(record)
        kind, misc, _ = note.numbers(4, 2, 2)
        if kind == PerfRecord.LOST_SAMPLES:
            return 0 if misc & Misc.IS_FILTERED else note.number(8) % (1 << 62)
        if kind == PerfRecord.COMM:
            process, tid = note.numbers(4, 4)
            self.findings.threads[tid] = Described(tid, decode(note.take(min(note.left, Limit.NAME_BYTES))), process)
        elif kind == PerfRecord.FORK and self._has_switches and note.left >= 16:  # no event may name the child
            process, _, tid, parent = note.numbers(4, 4, 4, 4)
            threads = self.findings.threads
            threads.setdefault(tid, threads.get(parent, Described(parent))._replace(tid=tid, process=process))
        return 0

    def _notes(self, feature: Notes) -> Cursor:
        offset, size = self._header.sections.get(feature, (0, 0))
        with self.files[0].path.open("rb") as file:
            cursor = Cursor(file, self.files[0].shown, self.is_big_endian)
            cursor.seek(offset)
            return cursor.part(size)

    @property
    def stacked_classes(self) -> list[int]:
        return [class_id for class_id, attribute in enumerate(self._attributes) if attribute.has_stacks]

    def descriptors(self) -> list[Descriptor]:
        runs = map(self._notes, (Notes.FIRST_DESCRIPTORS, Notes.LAST_DESCRIPTORS))
        return [note for run in runs for note in read_descriptors(run)]

    def flight(self) -> Flight:
        return read_flight(self._whole(Notes.FLIGHT)) or Flight()

    def baselines(self) -> Baselines:
        return read_baselines(self._whole(Notes.BASELINES)) or Baselines()

    def _whole(self, feature: Notes) -> bytes:
        notes = self._notes(feature)
        return notes.take(notes.left)

    def _note_flight(self) -> None:
        findings, flight = self.findings, read_flight(self._whole(Notes.FLIGHT))
        findings.flight = flight or Flight()
        if flight is None:
            findings.warnings.append("the recorder's note of its incident is damaged, so the file may open on another")
        if findings.flight.shed:
            findings.warnings.append(f"events came too fast, so the recorder shed {findings.flight.shed_words}")
        if groups := findings.flight.narrowed_to:
            findings.warnings.append(f"syscalls were recorded only in {', '.join(groups)}")

    def _note_header(self) -> None:
        header, findings, shown = self._header, self.findings, self.files[0].shown
        findings.environment = {"tracer_name": "perf", **header.environment}
        if (version := str(header.environment.get("version"))).startswith(OWN_VERSION):
            findings.environment |= {"tracer_name": "lttui", "version": version.removeprefix(OWN_VERSION)}
            findings.starts_together = True
            findings.disks = read_disks(self._notes(Notes.DISKS))
            findings.code.saved_names = self._whole(Notes.NAMES)
            self._note_flight()
        findings.code.kallsyms = header.kallsyms
        findings.has_stacks = any(attribute.has_stacks for attribute in self._attributes)
        findings.overwrites = any(attribute.writes_backward for attribute in self._attributes)
        findings.epoch_offset_ns = header.epoch_offset_ns
        findings.clock_name = "monotonic" if self._attributes[0].clock == _CLOCK_MONOTONIC else "perf"
        if "release" not in header.environment:
            findings.state_encoding = header.tracefs.state_encoding()
        unfinished = f"{shown} is unfinished: perf was killed, or the file is cut short"
        problem = unfinished if header.is_unfinished else ""
        if self._is_salvaged:
            cause = problem or f"{shown} does not describe its events"
            outcome = "only the scheduler's were recognised, by their shape" if self._formats else "none can be read"
            problem = f"{cause}. Its events have no names, and {outcome}"
            self.advice = "record again, and stop perf with Ctrl-C"
        if problem:
            findings.warnings.insert(0, Unread(problem, Where.AT_END) if header.lacks_records else problem)
        for class_id, attribute in enumerate(self._attributes):
            if self.format_of(class_id) and attribute.skips_events:
                findings.counts_losses = False
                warning = f"only some {self.event_name(class_id)} events were recorded; leave out -F and -c"
                findings.warnings.append(self._of_skipped(warning, [class_id]))


@cache
def _sample_fields(ip_at: int, period_at: int) -> dict[str, Field]:
    fields = {"ip": Field("void *", ip_at, 8, False, 0), "period": Field("u64", period_at, 8, False, 0)}
    return {name: field for name, field in fields.items() if field.offset}
