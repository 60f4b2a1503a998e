"""Decodes streams ahead on spare cores, and yields their records merged by time."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, TypeVar

from analyses.base.cancel import checkpoint
from analyses.kernel.merge import Merger
from analyses.model.records import Kind, Record
from analyses.native.arrays import Ints
from analyses.sources.formats.source import Stream, StreamLog, column, first_kind

T = TypeVar("T")


class Job(Generic[T]):
    """Work for the pool. If nobody has begun it when its result is needed, the caller does it."""

    def __init__(self, pool: ThreadPoolExecutor | None, work: Callable[[], T]) -> None:
        self._work = work
        self._future = pool.submit(work) if pool else None

    @property
    def is_running(self) -> bool:
        return self._future is not None and self._future.running()

    def result(self) -> T:
        return self._work() if self._future is None or self._future.cancel() else self._future.result()


def with_running_threads(stream: Stream, log: StreamLog) -> Iterator[Ints]:
    """The stream's batches, where each start of coverage names the thread that the CPU is running.

    Only the CPU's next switch tells that. A second pass over the stream runs ahead to find it, so the
    trackers never have to go back and amend what they have output.
    """
    scout = stream.batches(StreamLog())
    for batch in stream.batches(log):
        if first_kind(batch) == Kind.COVERAGE_BEGIN:
            _fill_from_next_switches(dict(zip(stream.cpus, batch, strict=True)), scout)
        yield batch


def _fill_from_next_switches(unfilled: dict[int, Ints], scout: Iterator[Ints]) -> None:
    """`unfilled` has each CPU's mark for the start of coverage that the scout comes to next."""
    for ahead in scout:
        if first_kind(ahead) == Kind.COVERAGE_BEGIN:
            break
    for ahead in scout:
        switches = ahead[column(ahead, "kind") == Kind.SWITCH]
        for cpu in list(unfilled):
            own = switches[column(switches, "cpu") == cpu]
            if len(own):
                unfilled.pop(cpu)[Record.width :] = own[0, Record.width :]
        if not unfilled or first_kind(ahead) == Kind.COVERAGE_END:
            break


def merged(streams: list[Iterator[Ints]], pool: ThreadPoolExecutor | None) -> Iterator[Merger]:
    """Yields one merger, for the caller to take records from, again and again until it has none left."""
    merger = Merger(len(streams))

    def read_ahead(number: int) -> Job[Ints | None]:
        return Job(pool, lambda: next(streams[number], None))

    def refill(number: int) -> None:
        checkpoint()
        batch = jobs[number].result()
        merger.exhausted = -1
        if batch is not None:
            jobs[number] = read_ahead(number)
            merger.supply(number, batch)

    jobs = [read_ahead(number) for number in range(len(streams))]
    for number in range(len(streams)):
        refill(number)
    while merger.has_records:
        yield merger
        if merger.exhausted >= 0:
            refill(merger.exhausted)
