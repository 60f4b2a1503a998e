"""The index of a source that never ends. Each look seals a segment of blocks, and those of old segments are dropped.

What is still going on stays with the trackers, however long ago it began.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from analyses.base.pool import Pool
from analyses.index.build import Build
from analyses.index.pipeline import merged
from analyses.index.store import Index, IndexWriter
from analyses.index.table import SpanTable
from analyses.kernel.io.abis import settle_abis
from analyses.kernel.pages import Pages
from analyses.kernel.results import add_open_delays, open_spans, table_of, take_spans
from analyses.kernel.state import OpenEnd, Thread
from analyses.model.lists import Abi, Label, ThreadFacts
from analyses.model.tables import TABLES, MessageSpan
from analyses.native.arrays import Bytes, Ints, Mask, Table, as_rows, joined, last_of_each, stable_order
from analyses.sources.formats.listing import Piece
from analyses.sources.formats.perfdata.running import RunningKernel
from analyses.sources.formats.source import FOR_EVER

# They tell which end serves, and whether its requests are long polls, however seldom it is used.
# Each look reads them again, so with many ends each keeps fewer: three requests and their answers at least.
_MESSAGES_PER_END, _FEWEST_PER_END = 16, 6
_USUAL_MESSAGES, _MOST_MESSAGES = 1 << 14, 1 << 16
# The trackers number all that they see, and forget none. This much more than at first takes some 15 MB of each.
_MOST_NEW = {"threads": 1 << 14, "ends": 1 << 16, "names": 1 << 15, "renames": 1 << 18, "groups": 1 << 13}


class RollingIndex:
    def __init__(self, source: RunningKernel) -> None:
        self._source, self._build = source, Build(source, {})
        self._build.name_calls(Abi.COMPAT)
        self._tracker, self._writer, self._pool = self._build.tracker, IndexWriter(None), Pool(1)
        self.origin = source.since
        self.kept_since = 0  # like all its times, from the origin
        self.misnamed = np.empty(0, np.int64)  # threads that turned out to be 32-bit as it was last sealed
        self._first_sizes: dict[str, int] = {}

    def close(self) -> None:
        self._writer.close()
        self._pool.close()

    @property
    def now(self) -> int:
        return self._tracker.machine.now

    @property
    def size(self) -> int:
        return self._writer.size

    @property
    def threads(self) -> Table:
        """With their open spans. This and `ends` hold until it is fed again."""
        return table_of(self._tracker.machine.threads, Thread)

    @property
    def ends(self) -> Table:
        return table_of(self._tracker.calls.channels.ends, OpenEnd)

    @property
    def longest_unchosen(self) -> int:
        """Of the waits that have ended since it was last sealed. Each end has the same for its messages."""
        return self._tracker.scheduler.longest_unchosen

    def feed(self, windows: Iterable[tuple[Bytes, int]], until: int) -> None:
        for window in windows:
            self._source.read(*window)
        batches = self._source.take(until)
        self._build.learn_names()
        for merger in merged([iter([batch]) for batch in batches], self._pool) if batches else ():
            self._tracker.feed(merger)
            self._writer.add(take_spans(self._tracker))

    def seal(self) -> Index:
        """All that is kept, with what is under way as if it ended now. It has no raw events."""
        self._tracker.scheduler.longest_unchosen = self.ends["longest_in"] = self.ends["longest_out"] = 0
        self.misnamed = settle_abis(self._tracker)
        self._source.account(self.origin + self.kept_since)
        self._writer.add(take_spans(self._tracker, everything=True))
        facts, arrays = self._build.facts(is_complete=True), self._build.arrays()
        arrays |= {"pieces": as_rows([], Piece), "resting_leaders": self._resting_leaders(arrays["threads"])}
        arrays["channel_ends"][self._is_gone()] = arrays["channel_ends"][0]
        facts = replace(facts, names=self._source.names.texts[:])
        add_open_delays(self._tracker)
        return self._writer.snapshot(facts, open_spans(self._tracker), arrays)

    def forget_before(self, time: int) -> None:
        self.kept_since = max(self.kept_since, time)
        messages = Pages(MessageSpan.width)
        messages.add_all(self._last_messages().view(np.int64).reshape(-1, MessageSpan.width))
        self._writer.drop_before(dict.fromkeys(TABLES, self.kept_since) | {"message": FOR_EVER})
        self._writer.add({"message": messages.take(everything=True)})

    def start_wearing(self) -> None:
        """What it holds at the first call is no wear, as a new index would soon hold that too."""
        self._first_sizes = self._first_sizes or self._sizes()

    @property
    def wear(self) -> float:
        """From 1 on, a new index should take its place."""
        sizes = self._sizes()
        grown = ((sizes[key] - first) / _MOST_NEW[key] for key, first in self._first_sizes.items())
        return max(grown, default=0)

    def _sizes(self) -> dict[str, int]:
        machine, source = self._tracker.machine, self._source
        return {
            "threads": machine.threads.count,
            "ends": self._tracker.calls.channels.ends.count,
            "names": len(source.names.texts),
            "renames": machine.renames.count + self._tracker.calls.programs.runs.count + source.described,
            "groups": source.groups.note_count,
        }

    def _is_gone(self) -> Mask:
        closed = self.ends["closed"]
        found: Mask = (closed >= 0) & (closed < self.kept_since)
        return found

    def _resting_leaders(self, threads: Ints) -> Ints:
        """The processes whose first thread has not run, with their names."""
        tids, pids = (threads[:, ThreadFacts.columns.index(key)] for key in ("tid", "process"))
        names = {pid: self._source.process_name(pid) for pid in set(pids[pids > 0].tolist()) - set(tids.tolist())}
        return as_rows((Label(pid, self._source.names.number(name)) for pid, name in names.items() if name), Label)

    def _last_messages(self) -> Table:
        """Of the ends that are left, in the order in which they came."""
        index = self._writer.snapshot(self._build.facts(is_complete=False), {}, {})
        is_gone = self._is_gone()
        per_end = min(max(_USUAL_MESSAGES // int((~is_gone).sum()), _FEWEST_PER_END), _MESSAGES_PER_END)
        counts = np.where(is_gone, per_end, 0)
        parts = [np.empty(0, MessageSpan.dtype)]
        for part in SpanTable(index, "message", MessageSpan).scan(None, 0, FOR_EVER, backwards=True):
            if sum(map(len, parts)) >= 2 * _MOST_MESSAGES:
                break
            parts.append(part[counts[part["channel_end"]] < per_end])
            counts += np.bincount(parts[-1]["channel_end"], minlength=len(counts))
        messages = joined(parts[::-1])
        parts.clear()
        by_end = stable_order(messages["channel_end"])
        kept = np.sort(by_end[last_of_each(messages["channel_end"][by_end], per_end)])
        return messages.take(kept[-_MOST_MESSAGES:])
