"""Requests as rows: one for each service, or one for each request."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from analyses.base.statistics import spread
from analyses.base.times import GIGA, Range
from analyses.model.requests import KnownBy, Request, RequestFlag
from analyses.native.arrays import Ints
from analyses.queries.criteria import Criteria
from analyses.queries.requests.addresses import peer_address, peer_name
from analyses.queries.requests.table import Requests
from analyses.trace import Trace

_KNOWN_BY = {KnownBy.SOCKETS: "sockets", KnownBy.SYSCALLS: "syscalls", KnownBy.WAKEUPS: "wake-ups"}
_ADDRESSES_READ = 16  # of a service elsewhere, to see whether its port is that of one host


@dataclass(frozen=True)
class ServiceRow:
    """The figures are of the requests that were answered, and overlapped no other."""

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
    known_by: str
    id: int


@dataclass(frozen=True)
class ServedRequest:
    begin_ns: int
    duration_ns: int
    queued_ns: int | None
    server: str | None
    tid: int | None
    client: str | None  # its thread's name, if it is on this machine
    peer: str | None  # the client's address; or the server's, if that is on another machine
    known_by: str
    likely: bool  # which side is the server is a guess
    unanswered: bool
    overlapped: bool
    slow: bool
    service: int  # the `id` of its ServiceRow
    id: int


def chosen_requests(trace: Trace, requests: Requests, within: Range, criteria: Criteria) -> Ints:
    """The numbers of those that begin in the range, and whose client or server is among the threads.

    One that is still under way at the end of the trace, and is not yet late, is left out. So is a goodbye.
    """
    rows, lengths = requests.rows, requests.lengths
    is_chosen = trace.begins_in(rows, within) & ((rows["flags"] & RequestFlag.UNANSWERED == 0) | requests.is_overdue)
    if criteria.threads:
        is_chosen &= np.isin(rows["client"], criteria.threads) | np.isin(rows["server"], criteria.threads)
    if criteria.min_ns is not None:
        is_chosen &= lengths >= criteria.min_ns
    if criteria.max_ns is not None:
        is_chosen &= lengths <= criteria.max_ns
    return np.flatnonzero(is_chosen)


def service_stats(trace: Trace, requests: Requests, numbers: Ints, within: Range) -> list[ServiceRow]:
    """The slowest first."""
    numbers = numbers[requests.rows["service"][numbers].argsort(kind="stable")]
    edges = requests.rows["service"][numbers].searchsorted(np.arange(len(requests.services) + 1))
    found = [
        _service_row(trace, requests, service, numbers[edges[service] : edges[service + 1]], within)
        for service in np.flatnonzero((np.diff(edges) > 0) | (requests.streams > 0)).tolist()
    ]
    return sorted(found, key=lambda row: (-row.unanswered, -(row.max_ns or 0)))


def _service_row(trace: Trace, requests: Requests, number: int, numbers: Ints, within: Range) -> ServiceRow:
    service, rows = requests.services[number], requests.rows[numbers]
    is_plain = rows["flags"] & (RequestFlag.UNANSWERED | RequestFlag.OVERLAPPED) == 0
    times = spread(requests.lengths[numbers][is_plain])
    queued = rows[is_plain & (rows["arrived"] >= 0) & (rows["taken"] >= 0)]
    pids = {trace.pid(thread) for thread in np.unique(rows["server"]).tolist()}
    address = f":{service.port}" if service.port else None
    if not service.is_local:
        hosts = {peer_name(trace, end) for end in np.unique(rows["client_end"])[:_ADDRESSES_READ].tolist()}
        address = hosts.pop() if len(hosts) == 1 else address
    return ServiceRow(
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
        known_by=_KNOWN_BY[KnownBy(rows["known_by"].max(initial=KnownBy.SOCKETS if len(rows) else KnownBy.SYSCALLS))],
        id=number,
    )


def slowest_first(requests: Requests, numbers: Ints) -> Ints:
    return numbers.take((-requests.lengths[numbers]).argsort(kind="stable"))


def request_rows(trace: Trace, requests: Requests, numbers: Ints) -> Iterator[ServedRequest]:
    address_of = cache(partial(peer_address, trace))
    for number in numbers.tolist():
        request = Request.of(requests.rows[number])
        service = requests.services[request.service]
        yield ServedRequest(
            begin_ns=request.begin,
            duration_ns=request.end - request.begin,
            queued_ns=request.queued_ns,
            server=service.program if service.is_local else None,
            tid=trace.tid(request.server),
            client=trace.thread_name(request.client, request.end) if request.client else None,
            peer=address_of(request.server_end if service.is_local else request.client_end),
            known_by=_KNOWN_BY[KnownBy(request.known_by)],
            likely=bool(request.flags & RequestFlag.ROLE_GUESSED),
            unanswered=bool(request.flags & RequestFlag.UNANSWERED),
            overlapped=bool(request.flags & RequestFlag.OVERLAPPED),
            slow=bool(requests.is_slow[number]),
            service=request.service,
            id=number,
        )
