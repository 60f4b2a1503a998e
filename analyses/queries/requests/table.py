"""The table of a trace's requests, made from the messages at both ends of each channel."""

from collections import defaultdict
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np

from analyses.base.frozen import frozen
from analyses.base.statistics import medians
from analyses.model.cgroups.readings import Growth
from analyses.model.delays.thresholds import (
    FIRST_SYN_TIMEOUT_NS,
    HABITUAL,
    MOSTLY,
    REACTION_NS,
    SHORTEST_RTO_NS,
    UNUSUAL_WAIT,
)
from analyses.model.io.requests import KnownBy, RequestFlag
from analyses.model.io.syscalls import Waits
from analyses.model.lists import Opened, Protocol
from analyses.model.tables import Change, Direction, MessageFlag, Status
from analyses.native.arrays import Ints, Mask, Table, distinct, stable_order
from analyses.queries.programs import telling_name, units_of
from analyses.queries.requests.draft import TIMES, Draft
from analyses.queries.requests.ends import Ends, ends_of
from analyses.queries.requests.messages import Messages, messages_of
from analyses.queries.requests.overflows import fullest_queue, overflows
from analyses.trace import Trace, per_trace


class Service(NamedTuple):
    """A program here, with one of its ports. Or else what a program here calls elsewhere."""

    program: str
    is_local: bool
    port: int  # or 0
    unit: str = ""  # or container: two of them may each have an nginx on port 80
    end: int = 0  # with no port to go by, each far end is a service of its own
    has_namesake: bool = False  # in another unit

    @property
    def name(self) -> str:
        return telling_name(self.program, self.unit)

    @property
    def where(self) -> str:
        return f" in {self.unit}" if self.has_namesake and self.unit not in ("", self.name) else ""

    @property
    def label(self) -> str:
        return self.name + (f" :{self.port}" if self.port else "") + self.where


@frozen
class Requests:
    rows: Table  # of Request, in the order in which they began
    services: list[Service]
    ends: Ends
    streams: Ints  # by service: its channels on which no answer can be matched with a request
    first_answers: Ints  # by end: when it had the answer to a request from before the trace, or -1
    earlier_medians: Ints  # by service: from before the trace, or 0

    def column(self, name: str) -> Ints:
        """A copy that is kept, and is several times quicker to pass over than `rows[name]`."""
        if name not in self._columns:
            self._columns[name] = self.rows[name].copy()
        return self._columns[name]

    @cached_property
    def _columns(self) -> dict[str, Ints]:
        return {}

    @cached_property
    def lengths(self) -> Ints:
        lengths: Ints = self.rows["end"] - self.rows["begin"]
        return lengths

    @cached_property
    def is_plain(self) -> Mask:
        """Answered, and overlapping no other: only these have a length that counts."""
        found: Mask = (
            self.column("flags") & (RequestFlag.UNANSWERED | RequestFlag.OVERLAPPED | RequestFlag.DROPPED) == 0
        )
        return found

    @cached_property
    def usual(self) -> Ints:
        """For each request, its service's median, or 0 with too few to tell.

        A connection or a client may do only long polls, so its own median counts if that is longer. A poll that the
        trace cuts short counts for that, with the length that is known.
        """
        rows, lengths, is_plain, count = self.rows, self.lengths, self.is_plain, len(self.services)
        service, server_end = rows["service"].copy(), rows["server_end"].copy()
        counts, of_service = medians(service[is_plain], lengths[is_plain], count)
        earlier = np.pad(self.earlier_medians, (0, count - len(self.earlier_medians)))
        of_service = np.where(earlier > 0, earlier, of_service)
        channel = np.where(server_end > 0, server_end, rows["client_end"])
        begun_before = np.flatnonzero(self.first_answers >= 0)
        channels, samples = np.append(channel, begun_before), np.append(lengths, self.first_answers[begun_before])
        on_channel, of_channel = medians(channels, samples, len(self.ends.peer), lower=True)
        callers, caller = np.unique(self.column("client") * count + service, return_inverse=True)
        by_caller, of_caller = medians(caller[is_plain], lengths[is_plain], len(callers), lower=True)
        usual = np.maximum.reduce(
            [
                of_service[service],
                np.where((on_channel[channel] > 1) & (channel > 0), of_channel[channel], 0),
                np.where(by_caller[caller] >= HABITUAL, of_caller[caller], 0),
            ]
        )
        return np.where(((counts >= HABITUAL) | (earlier > 0))[service], usual, 0)

    @cached_property
    def is_slow(self) -> Mask:
        was_resent = self.column("flags") & (RequestFlag.RESENT | RequestFlag.HANDSHAKE_RESENT) > 0
        is_judged = (self.usual > 0) & (self.column("flags") & RequestFlag.UNPROVEN == 0)
        found: Mask = was_resent | (is_judged & (self.lengths >= UNUSUAL_WAIT * self.usual))
        return found

    @cached_property
    def is_overdue(self) -> Mask:
        """Of those with no answer. With no usual time to go by, it takes as long as TCP's patience."""
        found: Mask = self.is_slow | ((self.usual == 0) & (self.lengths >= FIRST_SYN_TIMEOUT_NS))
        return found

    def during(self, begin: int, end: int) -> Ints:
        """The numbers of those that overlap this time."""
        first = self._latest_end.searchsorted(begin, "right")
        numbers = np.arange(first, max(self.rows["begin"].searchsorted(end), first))
        return numbers.compress(self.rows["end"][numbers] > begin)

    @cached_property
    def _latest_end(self) -> Ints:
        return np.maximum.accumulate(self.rows["end"])


@per_trace
def requests_of(trace: Trace) -> Requests:
    messages = messages_of(trace)
    ends = ends_of(trace, messages)
    first_answers, sides = _first_answers(messages, ends), (_served(trace, messages, ends), _asked(messages, ends))
    del messages
    rows = _joined(*sides, ends)
    del sides
    _add_handshakes(rows, ends)
    rows["flags"][rows["received"] >= 0] &= ~RequestFlag.ANSWER_UNSEEN
    rows.extend(_dropped(trace, rows, ends))
    _set_extents(trace, rows, ends)
    own_end = np.where(rows["server"] > 0, rows["server_end"], rows["client_end"])
    rows["known_by"] = np.where(ends.facts["has_events"][own_end], KnownBy.SOCKETS, KnownBy.SYSCALLS)
    rows["flags"] |= np.where(ends.is_guessed[own_end], RequestFlag.ROLE_GUESSED, 0)
    services, service_of = _services(trace, ends, own_end)
    rows["service"] = service_of[own_end]
    streams = np.bincount(service_of[distinct(own_end[ends.is_stream[own_end]])], minlength=len(services))
    # Where one message went without an answer and the talk went on, the last may need none either.
    went_on = rows["flags"] & (RequestFlag.OVERLAPPED | RequestFlag.UNANSWERED) == RequestFlag.OVERLAPPED
    has_notices = (np.bincount(own_end[went_on], minlength=len(ends.peer)) > 0)[own_end] | ends.is_unproven[own_end]
    is_notice = has_notices & (rows["flags"] & RequestFlag.UNANSWERED > 0) & (rows["taken"] >= 0)
    is_notice |= _are_lone_notices(trace, rows, ends, own_end)
    rows["flags"] |= np.where(ends.is_unproven[own_end], RequestFlag.UNPROVEN, 0)
    is_tracers = trace.owners.is_tracer[rows["client"]] | trace.owners.is_tracer[rows["server"]]
    kept = np.flatnonzero(~ends.is_stream[own_end] & ~is_notice & ~is_tracers)
    table = rows.into_table(kept[stable_order(rows["begin"][kept])])
    return Requests(table, services, ends, streams, first_answers, _earlier_medians(trace, services))


def _earlier_medians(trace: Trace, services: list[Service]) -> Ints:
    """A port that only one side knows is no obstacle, if the program has no other."""
    known: dict[tuple[str, bool, str], dict[int, int]] = defaultdict(dict)
    for one in trace.baselines.services if services else ():
        known[one.program, one.is_local, one.unit][one.port] = one.median_ns
    found = np.zeros(len(services), np.int64)
    for number, service in enumerate(services):
        ports = {} if service.end else known[service.program, service.is_local, service.unit]
        is_the_only = len(ports) == 1 and service.is_local and (not service.port or 0 in ports)
        found[number] = max(ports.values()) if is_the_only else ports.get(service.port, 0)
    return found


def _are_lone_notices(trace: Trace, rows: Draft, ends: Ends, own_end: Ints) -> Mask:
    """The only datagram on its socket, unanswered, whose sender did not go on to wait for input."""
    found: Mask = (rows["flags"] & RequestFlag.UNANSWERED > 0) & (rows["server"] == 0) & (rows["sent"] >= 0)
    found &= (ends.facts["protocol"][own_end] == Protocol.UDP) & (np.bincount(own_end)[own_end] == 1)
    for row in np.flatnonzero(found).tolist():
        client, sent = rows["client"].item(row), rows["sent"].item(row)
        sleep = trace.thread_spans.neighbour(client, sent - 1, 1, lambda spans: spans["state"] == Status.SLEEPING)
        found[row] = sleep is None or trace.waits_in(sleep.syscall) not in (Waits.INPUT, Waits.READY, Waits.UNTOLD)
    return found


def _first_answers(messages: Messages, ends: Ends) -> Ints:
    firsts = messages.at(np.flatnonzero(np.diff(messages["channel_end"], prepend=-1)))
    end, times = firsts["channel_end"], np.full(len(ends.peer), -1)
    is_answer = firsts["state"] == np.where(ends.is_server[end], Direction.OUT, Direction.IN)
    is_answer &= (ends.facts["opened"][end] < 0) & (ends.facts["established"][end] < 0)  # or it is a greeting
    times[end[is_answer]] = firsts["begin"][is_answer]
    return times


def blank_requests(count: int) -> Table:
    return Draft.blank(count).into_table(np.arange(count))


def _with_answers(messages: Messages, is_question: Mask) -> tuple[Messages, Messages, Mask]:
    """Each question, the message after it, and whether that is its answer."""
    rows = np.flatnonzero(is_question)
    questions, answers = messages.at(rows), messages.at(rows + 1)
    is_answer = (rows + 1 < len(messages)) & (answers["channel_end"] == questions["channel_end"])
    return questions, answers, is_answer & (answers["state"] != Direction.UNREAD)


def _served(trace: Trace, messages: Messages, ends: Ends) -> Draft:
    """The server's side."""
    is_question = ends.is_server[messages["channel_end"]] & (messages["state"] != Direction.OUT)
    questions, answers, is_answered = _with_answers(messages, is_question)
    is_by_ring = questions["flags"] & MessageFlag.BY_RING > 0
    is_answered &= ~is_by_ring
    rows, is_taken = Draft.blank(len(questions)), questions["state"] == Direction.IN
    rows["server_end"], rows["taker"] = questions["channel_end"], questions["thread"]
    rows["arrived"] = np.where(questions["queued"] >= 0, questions["begin"] - questions["queued"], -1)
    rows["taken"] = np.where(is_taken, questions["begin"], -1)
    rows["answered"] = np.where(
        is_answered, np.maximum(_last_writes(trace, answers, is_answered), questions["begin"]), -1
    )
    rows["server"] = np.where(is_answered, answers["thread"], questions["thread"])
    rows["flags"] = np.where(questions["flags"] & MessageFlag.PAUSED, RequestFlag.OVERLAPPED, 0)
    rows["flags"][is_by_ring] = RequestFlag.ANSWER_UNSEEN
    return rows


def _last_writes(trace: Trace, answers: Messages, is_answer: Mask) -> Ints:
    """Where a server's answers have a set number of parts, such as a head and a body, one ends with its last.

    Otherwise what follows the first write may be news that nobody asked for.
    """
    process, count = trace.owners.eldest[answers["thread"]], len(trace.threads)
    samples, usual = medians(process[is_answer], answers["parts"][is_answer], count, lower=True)
    is_as_usual = is_answer & (answers["parts"] == usual[process])
    is_set = (samples >= HABITUAL) & (np.bincount(process[is_as_usual], minlength=count) >= MOSTLY * samples)
    return np.where(is_as_usual & is_set[process], answers["begin"] + answers["lasted"], answers["begin"])


def _asked(messages: Messages, ends: Ends) -> Draft:
    """The client's side."""
    is_question = ends.is_client[messages["channel_end"]] & (messages["state"] == Direction.OUT)
    questions, answers, is_answered = _with_answers(messages, is_question)
    rows, end = Draft.blank(len(questions)), questions["channel_end"]
    rows["client_end"], rows["client"], rows["sent"] = end, questions["thread"], questions["begin"]
    rows["received"] = np.where(is_answered, np.maximum(answers["begin"], questions["begin"]), -1)
    rows["reply_arrived"] = np.where(is_answered & (answers["queued"] >= 0), answers["begin"] - answers["queued"], -1)
    # TCP repeats by itself, so a program that writes the same again there has a second request.
    is_resent = (
        (questions["flags"] & MessageFlag.REPEATED > 0) & is_answered & (ends.facts["protocol"][end] != Protocol.TCP)
    )
    is_overlapped = (questions["flags"] & MessageFlag.PAUSED > 0) & (ends.peer[end] == 0)
    rows["flags"] = np.select([is_resent, is_overlapped], [RequestFlag.RESENT, RequestFlag.OVERLAPPED], 0)
    return rows


def _joined(served: Draft, asked: Draft, ends: Ends) -> Draft:
    """What a server takes is what its peer last sent. Both tables are in order of end and time."""
    served["client_end"] = ends.peer[served["server_end"]]
    served["client"] = ends.facts["thread"][served["client_end"]]
    seen = np.where(served["taken"] >= 0, served["taken"], served["arrived"])
    match = _last_before(asked["client_end"], asked["sent"], served["client_end"], seen)
    is_matched = (match >= 0) & (np.append(asked["client_end"], -1)[match] == served["client_end"])
    is_matched[1:] &= ~is_matched[:-1] | (match[1:] != match[:-1])
    own = match[is_matched]
    for column in ("client", "sent", "reply_arrived", "received"):
        served[column][is_matched] = asked[column][own]
    # On one machine a message is there once it is written, unless an event says that it came later.
    served["arrived"][is_matched] = np.maximum(served["arrived"][is_matched], asked["sent"][own])
    served["flags"][is_matched] |= asked["flags"][own]
    rest = asked.only(np.bincount(own, minlength=len(asked)) == 0)
    rest["server_end"] = ends.peer[rest["client_end"]]
    rest["server"] = rest["taker"] = ends.facts["thread"][rest["server_end"]]
    rest["arrived"] = np.where((rest["server"] > 0) & (rest["received"] < 0), rest["sent"], -1)
    served.extend(rest)
    return served


def _last_before(ends: Ints, times: Ints, wanted_ends: Ints, wanted_times: Ints) -> Ints:
    """For each that is wanted, the last row up to its end and time, or -1. The rows are in that order."""
    low, high = ends.searchsorted(wanted_ends), ends.searchsorted(wanted_ends, "right")
    while len(open_ := np.flatnonzero(low < high)):
        middle = (low[open_] + high[open_]) // 2
        is_before = times[middle] <= wanted_times[open_]
        low[open_[is_before]], high[open_[~is_before]] = middle[is_before] + 1, middle[~is_before]
    found: Ints = low - 1
    return found


def _add_handshakes(rows: Draft, ends: Ends) -> None:
    """A connection is part of its first request if that followed at once. Else only a slow one is a request itself."""
    facts = ends.facts
    asked = np.flatnonzero(rows["sent"] >= 0)
    asked = asked[stable_order(rows["sent"][asked])]
    earliest = np.full(len(facts), len(asked))
    np.minimum.at(earliest, rows["client_end"][asked], np.arange(len(asked)))
    used = np.flatnonzero(earliest < len(asked))
    own, firsts = facts[used], asked[earliest[used]]
    is_prompt = (own["how"] == Opened.CONNECTED) & (own["opened"] >= 0) & (own["established"] >= 0)
    is_prompt &= rows["sent"][firsts] - own["established"] < own["established"] - own["opened"] + REACTION_NS
    rows["connected"][firsts[is_prompt]] = own["opened"][is_prompt]

    is_made = (facts["how"] == Opened.CONNECTED) & (facts["opened"] >= 0) & (facts["protocol"] == Protocol.TCP)
    is_late = is_made & (facts["established"] - facts["opened"] >= FIRST_SYN_TIMEOUT_NS)
    # A full queue can also drop the handshake's last ACK. Then the client sends its data again.
    is_half_open = is_made & (ends.peer > 0) & (facts["established"] >= 0)
    is_half_open &= facts["established"][ends.peer] - facts["established"] >= SHORTEST_RTO_NS
    rows["flags"][firsts] |= np.where((is_late[used] & is_prompt) | is_half_open[used], RequestFlag.HANDSHAKE_RESENT, 0)

    is_late[used[is_prompt]] = False
    alone = np.flatnonzero(is_late | (is_made & (facts["established"] < 0)))
    handshakes = Draft.blank(len(alone))
    handshakes["client_end"], handshakes["server_end"] = alone, ends.peer[alone]
    handshakes["client"], handshakes["connected"] = facts["thread"][alone], facts["opened"][alone]
    handshakes["received"], handshakes["flags"] = facts["established"][alone], RequestFlag.HANDSHAKE_RESENT
    rows.extend(handshakes)


def _dropped(trace: Trace, rows: Draft, ends: Ends) -> Draft:
    """One for each overflow that no client on this machine accounts for."""
    local = rows["connected"][rows["flags"] & RequestFlag.HANDSHAKE_RESENT > 0]
    from_afar = (one for one in overflows(trace) if not _is_after_any(one, local))
    found = [queue for one in from_afar if (queue := fullest_queue(ends.facts, one))]
    dropped = Draft.blank(len(found))
    dropped["server_end"], dropped["connected"] = np.array(found, np.int64).reshape(-1, 2).T
    dropped["server"] = ends.facts["thread"][dropped["server_end"]]
    dropped["received"] = dropped["connected"] + FIRST_SYN_TIMEOUT_NS
    dropped["flags"] = RequestFlag.HANDSHAKE_RESENT | RequestFlag.DROPPED
    return dropped


def _is_after_any(overflow: Growth, connects: Ints) -> bool:
    """A handshake's later tries may be dropped too."""
    return bool(((connects < overflow.end) & (connects > overflow.begin - 2 * FIRST_SYN_TIMEOUT_NS)).any())


def _set_extents(trace: Trace, rows: Draft, ends: Ends) -> None:
    """One with no answer lasts until either end is closed, or its process ends or becomes another program."""
    trace_end = trace.whole.end
    rows["begin"] = reduce(np.minimum, (np.where(rows[time] >= 0, rows[time], trace_end) for time in TIMES))
    rows["end"] = reduce(np.maximum, (rows[time] for time in TIMES))
    is_open = (rows["answered"] < 0) & (rows["received"] < 0) & (rows["flags"] & RequestFlag.ANSWER_UNSEEN == 0)
    closed = np.where(ends.facts["closed"] >= 0, ends.facts["closed"], trace_end)
    died = trace.threads["died"][trace.owners.main_threads[ends.facts["thread"]]]
    closed = np.where((died >= 0) & (ends.facts["thread"] > 0), np.minimum(closed, died), closed)
    until = np.minimum(closed[rows["client_end"]], closed[rows["server_end"]])
    for row in np.flatnonzero(is_open & (rows["client"] > 0)).tolist():
        changes = trace.changes.rows(int(rows["client"][row]), int(rows["end"][row]), int(until[row]))
        until[row] = changes["begin"][changes["state"] == Change.EXEC].min(initial=until[row])
    rows["end"][is_open] = np.maximum(until, rows["end"])[is_open]
    rows["flags"][is_open] |= RequestFlag.UNANSWERED
    is_quick = (rows["sent"] < 0) & (rows["end"] - rows["begin"] < FIRST_SYN_TIMEOUT_NS)  # refused, or just begun
    rows["flags"][is_quick] &= ~RequestFlag.HANDSHAKE_RESENT


def _services(trace: Trace, ends: Ends, used: Ints) -> tuple[list[Service], Ints]:
    """And for each of these ends, the number of its service. The workers of a server count as one."""
    used = distinct(used)
    facts, is_local = ends.facts[used], ~ends.is_client[used] & (ends.facts["thread"][used] > 0)
    ports = np.where(is_local, facts["port"], facts["peer_port"])
    # The ends of one process with one port are alike, unless they are a client's and have none.
    apart = np.where(
        (ports == 0) & ~is_local, -used, (trace.owners.eldest[facts["thread"]] << 32 | ports) << 1 | is_local
    )
    _, firsts, which = np.unique(apart, return_index=True, return_inverse=True)
    order = firsts.argsort()
    firsts, threads = firsts[order], facts["thread"][firsts[order]]
    columns = trace.process_names(threads), is_local[firsts].tolist(), ports[firsts].tolist(), units_of(trace, threads)
    found = list(map(Service, *columns))
    listening: dict[tuple[str, str], set[int]] = defaultdict(set)
    units: dict[str, set[str]] = defaultdict(set)
    for service in set(found):
        units[service.program].add(service.unit)
        if service.is_local and service.port:
            listening[service.program, service.unit].add(service.port)
    numbers: dict[Service, int] = {}
    service_of = np.zeros(len(ends.peer), np.int64)
    for end, service in zip(used[firsts].tolist(), found, strict=True):
        if not service.port and not service.is_local:
            service = service._replace(end=end)
        elif not service.port and len(only := listening[service.program, service.unit]) == 1:
            service = service._replace(port=min(only))
        service_of[end] = numbers.setdefault(service, len(numbers))
    service_of[used] = service_of[used[firsts]][order.argsort()[which]]
    return [one._replace(has_namesake=len(units[one.program]) > 1) for one in numbers], service_of
