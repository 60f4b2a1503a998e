"""Requests as rows: one for each service, or one for each request."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from analyses.base.errors import TraceError
from analyses.base.statistics import spread
from analyses.base.times import GIGA, Range
from analyses.model.io.requests import KnownBy, Request, RequestFlag
from analyses.model.recording import Family
from analyses.native.arrays import Ints, Mask, distinct
from analyses.queries.criteria import Criteria
from analyses.queries.requests.addresses import peer_address, peer_name
from analyses.queries.requests.table import Requests
from analyses.trace import Trace

KNOWN_BY = {KnownBy.SOCKETS: "sockets", KnownBy.SYSCALLS: "syscalls", KnownBy.WAKEUPS: "wake-ups"}
_ADDRESSES_READ = 16  # of a service elsewhere, to see whether its port is that of one host
_SERVICES_LISTED = 8
_EVIDENCE = Family.SYSCALLS, Family.CONNECTIONS, Family.SOCKETS


@dataclass(frozen=True)
class ServiceRow:
    """The times, and `slow`, are of the requests that were answered and overlapped no other."""

    name: str
    server: str | None  # None if it is on another machine
    pid: int | None  # None if several processes share the work
    address: str | None
    count: int
    rate: float  # a second
    p50_ns: int | None
    p99_ns: int | None
    max_ns: int | None
    queued_ns: int | None  # in all
    unanswered: int  # for far longer than usual
    slow: int
    overlapped: int
    streams: int  # channels on which requests cannot be told
    caller: str | None  # of one on another machine: the program that asks it
    known_by: str  # the weakest evidence for any of them
    likely: bool  # which side is the server is a guess, for all of them
    id: int


@dataclass(frozen=True)
class ServedRequest:
    begin_ns: int
    duration_ns: int
    queued_ns: int | None
    service: str  # the `name` of its ServiceRow
    server: str | None
    tid: int | None
    client: str | None  # its thread's name, if it is on this machine
    peer: str | None  # the client's address; or the server's, if that is on another machine
    known_by: str
    likely: bool  # which side is the server is a guess
    unanswered: bool
    answer_unseen: bool  # so its duration is only that until it was taken
    overlapped: bool
    slow: bool
    uncertain: bool
    service_id: int
    id: int

    @property
    def asker(self) -> str | None:
        return self.client or self.peer

    @property
    def remark(self) -> str:
        remarks = {
            "unanswered": self.unanswered,
            "answer unseen": self.answer_unseen,
            "overlapped": self.overlapped,
            "uncertain": self.uncertain,
            "guess": self.known_by == KNOWN_BY[KnownBy.WAKEUPS],
            "slow": self.slow,
        }
        return next((remark for remark, applies in remarks.items() if applies), "")


def service_name(trace: Trace, requests: Requests, number: int) -> tuple[str, str | None]:
    """And its address, as far as that is known. One on another machine is named with its caller."""
    service = requests.services[number]
    address = f":{service.port}" if service.port else None
    if service.is_local:
        return service.label, address
    if service.end:
        return f"{peer_name(trace, service.end)} from {service.name}{service.where}", peer_address(trace, service.end)
    ends = distinct(requests.rows["client_end"][requests.rows["service"] == number])
    hosts = {peer_address(trace, end) for end in ends[:: len(ends) // _ADDRESSES_READ + 1].tolist()} - {None}
    address = hosts.pop() if len(hosts) == 1 else address
    return f"{address} from {service.name}{service.where}", address


def _is_listed(requests: Requests) -> Mask:
    """Leaves out what may be no request, a goodbye, and one that the trace's end cuts short before it is late."""
    flags = requests.rows["flags"]
    is_listed: Mask = (flags & (RequestFlag.UNPROVEN | RequestFlag.DROPPED) == 0) & (
        (flags & RequestFlag.UNANSWERED == 0) | requests.is_overdue
    )
    return is_listed


def chosen_services(trace: Trace, requests: Requests, criteria: Criteria) -> list[int]:
    """`criteria.names` are patterns for a service's name, program, address, host or port. Each must fit some."""
    numbers: list[int] = np.union1d(requests.rows["service"][_is_listed(requests)], requests.streams.nonzero()).tolist()
    if not criteria.names:
        return numbers
    spellings = {}
    for number in numbers:
        service, (name, address) = requests.services[number], service_name(trace, requests, number)
        host, _, port = (address or "").rpartition(":")
        programs = (service.program, service.name) if service.is_local else ()
        words = name, *programs, address, host, host.strip("[]"), port, f":{port}"
        spellings[number] = list(filter(None, words))
    chosen = set[int]()
    for wanted in criteria.names:
        pattern = Criteria(names=(" ".join(wanted.split()).replace("[", "[[]"),))  # as in an IPv6 address
        found = {number for number in numbers if any(map(pattern.takes_name, spellings[number]))}
        if not found:
            names = sorted({name for name, *_ in spellings.values()})
            known = ", ".join(names[:_SERVICES_LISTED]) + (" and more" if names[_SERVICES_LISTED:] else "")
            raise TraceError(f"the trace has no service {wanted!r}; it has {known or 'none'}")
        chosen |= found
    return sorted(chosen)


def chosen_requests(trace: Trace, requests: Requests, within: Range, criteria: Criteria) -> Ints:
    """The numbers of those that begin in the range, and whose client or server is among the threads."""
    rows, lengths = requests.rows, requests.lengths
    is_chosen = trace.begins_in(rows, within) & _is_listed(requests)
    is_chosen &= np.isin(rows["service"], chosen_services(trace, requests, criteria))
    if criteria.threads:
        is_client, is_server = (criteria.takes_threads(rows[end], rows["begin"]) for end in ("client", "server"))
        is_chosen &= is_client | is_server
    if criteria.min_ns is not None:
        is_chosen &= lengths >= criteria.min_ns
    if criteria.max_ns is not None:
        is_chosen &= lengths <= criteria.max_ns
    return np.flatnonzero(is_chosen)


def service_stats(trace: Trace, requests: Requests, within: Range, criteria: Criteria) -> list[ServiceRow]:
    """Those with slow requests first, and guesses last."""
    numbers = chosen_requests(trace, requests, within, criteria)
    numbers = numbers[requests.rows["service"][numbers].argsort(kind="stable")]
    edges = requests.rows["service"][numbers].searchsorted(np.arange(len(requests.services) + 1))
    programs = trace.process_names(np.array(criteria.threads, np.int64))
    found = []
    for service in chosen_services(trace, requests, criteria):
        own = numbers[edges[service] : edges[service + 1]]
        is_wanted = not criteria.min_ns and (not programs or requests.services[service].program in programs)
        if len(own) or (requests.streams[service] and is_wanted):
            found.append(_service_row(trace, requests, service, own, within))
    guessed = KNOWN_BY[KnownBy.WAKEUPS]
    return sorted(found, key=lambda row: (row.known_by == guessed, not row.slow + row.unanswered, -(row.max_ns or 0)))


def _service_row(trace: Trace, requests: Requests, number: int, numbers: Ints, within: Range) -> ServiceRow:
    service, rows = requests.services[number], requests.rows[numbers]
    is_plain = requests.is_plain[numbers]
    times = spread(requests.lengths[numbers][is_plain & (rows["flags"] & RequestFlag.ANSWER_UNSEEN == 0)])
    queued = rows[is_plain & (rows["arrived"] >= 0) & (rows["taken"] >= 0)]
    pids = {trace.pid(thread) for thread in distinct(rows["server"]).tolist()}
    name, address = service_name(trace, requests, number)
    return ServiceRow(
        name=name,
        server=service.program if service.is_local else None,
        pid=pids.pop() if len(pids) == 1 else None,
        address=address,
        count=len(rows),
        rate=round(len(rows) * GIGA / max(within.length, 1), 3),
        p50_ns=times.p50,
        p99_ns=times.p99,
        max_ns=times.max,
        queued_ns=int((queued["taken"] - queued["arrived"]).sum()) if len(queued) else None,
        unanswered=int(np.count_nonzero(rows["flags"] & RequestFlag.UNANSWERED)),
        slow=int(np.count_nonzero(requests.is_slow[numbers] & is_plain)),
        overlapped=int(np.count_nonzero(rows["flags"] & RequestFlag.OVERLAPPED)),
        streams=int(requests.streams[number]),
        caller=None if service.is_local else service.program,
        known_by=KNOWN_BY[KnownBy(rows["known_by"].max() if len(rows) else KnownBy.SYSCALLS)],
        likely=bool(len(rows) and (rows["flags"] & RequestFlag.ROLE_GUESSED).all()),
        id=number,
    )


def slowest_first(requests: Requests, numbers: Ints) -> Ints:
    return numbers.take((-requests.lengths[numbers]).argsort(kind="stable"))


def request_rows(trace: Trace, requests: Requests, numbers: Ints) -> Iterator[ServedRequest]:
    address_of, name_of = cache(partial(peer_address, trace)), cache(partial(service_name, trace, requests))
    for number in map(int, numbers):
        request = Request.of(requests.rows[number])
        service = requests.services[request.service]
        yield ServedRequest(
            begin_ns=request.begin,
            duration_ns=request.end - request.begin,
            queued_ns=request.queued_ns,
            service=name_of(request.service)[0],
            server=service.program if service.is_local else None,
            tid=trace.tid(request.server),
            client=trace.thread_name(request.client, request.end) if request.client else None,
            peer=address_of(request.server_end if service.is_local else request.client_end),
            known_by=KNOWN_BY[KnownBy(request.known_by)],
            likely=bool(request.flags & RequestFlag.ROLE_GUESSED),
            unanswered=bool(request.flags & RequestFlag.UNANSWERED),
            answer_unseen=bool(request.flags & RequestFlag.ANSWER_UNSEEN),
            overlapped=bool(request.flags & RequestFlag.OVERLAPPED),
            slow=bool(requests.is_slow[number]),
            uncertain=bool(trace.losses_in(request.begin, request.end)),
            service_id=request.service,
            id=number,
        )


def what_to_record(trace: Trace, requests: Requests) -> str | None:
    """If the trace shows no request on any channel."""
    known_by = requests.rows["known_by"][_is_listed(requests)]
    if (known_by != KnownBy.WAKEUPS).any() or requests.streams.any():
        return None
    found = "no request on a socket was found" if len(known_by) else "no request was found"
    missing = [family for family in _EVIDENCE if not trace.has(family) and family in trace.tracer.events]
    advice = f"{found}. Run `sudo lttui record` on the server while it has clients"
    if not missing:
        return advice
    return f"{advice}, or add {', '.join(missing)}: {trace.tracer.enable_command(trace.recording, missing)}"
