"""The work around the trackers, which any core can do: decoding before them, and packing after."""

from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from itertools import islice

from analyses.base.cancel import checkpoint
from analyses.base.pool import Job, Pool
from analyses.index.store import IndexWriter
from analyses.kernel.merge import Merger
from analyses.kernel.pages import Pages
from analyses.model.records import Kind, Record
from analyses.native.arrays import Ints
from analyses.sources.formats.source import Stream, StreamLog, column, first_kind

_MOST_WAITING = 2  # takes of spans, while the job before them runs
_MOST_BYTES_APART = 16 << 20  # of one take


def with_running_threads(stream: Stream, log: StreamLog) -> Iterator[Ints]:
    """The stream's batches, where each start of coverage names the thread that the CPU is running.

    Only the CPU's next switch tells that, which is mostly in the next batch. Else a second pass over the stream runs
    ahead to find it, so the trackers never have to go back and amend what they have output.
    """
    batches, scout, unscouted = stream.batches(log), None, 0
    for batch in batches:
        if first_kind(batch) != Kind.COVERAGE_BEGIN:
            yield batch
            continue
        unfilled, following = dict(zip(stream.cpus, batch, strict=True)), list(islice(batches, 1))
        _fill_from_next_switches(unfilled, following)
        unscouted += 1
        if unfilled:
            scout = scout or stream.batches(StreamLog())
            _pass_starts(scout, unscouted)
            _fill_from_next_switches(unfilled, scout)
            unscouted = 0
        yield batch
        if following:
            yield following.pop()


def _pass_starts(scout: Iterator[Ints], count: int) -> None:
    """Go on until just after that many starts of coverage."""
    while count and (batch := next(scout, None)) is not None:
        count -= first_kind(batch) == Kind.COVERAGE_BEGIN


def _fill_from_next_switches(unfilled: dict[int, Ints], batches: Iterable[Ints]) -> None:
    """`unfilled` has CPUs' marks for the start of coverage that these batches follow. A filled one is taken out."""
    for ahead in batches:
        switches = ahead[column(ahead, "kind") == Kind.SWITCH]
        for cpu in list(unfilled):
            own = switches[column(switches, "cpu") == cpu]
            if len(own):
                unfilled.pop(cpu)[Record.width :] = own[0, Record.width :]
        if not unfilled or first_kind(ahead) == Kind.COVERAGE_END:
            break


def merged(streams: list[Iterator[Ints]], pool: Pool) -> Iterator[Merger]:
    """Yields one merger, for the caller to take records from, again and again until it has none left."""
    merger = Merger(len(streams))

    def read_ahead(number: int) -> Job[Ints | None]:
        return pool.submit(lambda: next(streams[number], None))

    def refill(number: int) -> None:
        checkpoint()
        batch = pool.result(jobs[number])
        merger.exhausted = -1
        if batch is not None:
            merger.supply(number, batch)
            jobs[number] = read_ahead(number)

    jobs = [read_ahead(number) for number in range(len(streams))]
    for number in range(len(streams)):
        refill(number)
    while merger.has_records:
        yield merger
        if merger.exhausted >= 0:
            refill(merger.exhausted)


class Packing:
    """One job at a time appends to the index. Spans that come meanwhile wait for the next."""

    def __init__(self, writer: IndexWriter, pool: Pool) -> None:
        self._writer, self._pool = writer, pool
        self._job: Job[None] | None = None
        self._waiting: list[Mapping[str, Pages]] = []

    def add(self, spans: Mapping[str, Pages]) -> None:
        self._waiting.append(spans)
        if self._pool.is_alone:
            self.wait()  # while the spans are in the processor's cache
        elif sum(pages.finished_bytes for pages in spans.values()) > _MOST_BYTES_APART:
            self.wait()  # or the trackers would fill as many new pages meanwhile
        elif self._job is None or self._job.is_done or len(self._waiting) > _MOST_WAITING:
            self._start()

    def _start(self) -> None:
        if self._job:
            self._pool.result(self._job)
        waiting, self._waiting = self._waiting, []
        self._job = self._pool.submit(partial(self._pack, waiting)) if waiting else None

    def _pack(self, waiting: list[Mapping[str, Pages]]) -> None:
        for spans in waiting:
            self._writer.add(spans)

    def wait(self) -> None:
        while self._job or self._waiting:
            self._start()
